"""Builds the distributions, and installs each into a clean environment outside the checkout.

It needs a package index, so only ``make test-package`` runs it. It tests the last commit.
"""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from cases import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["plot"]]
OLDEST = [requirement.replace(">=", "==") for requirement in REQUIRED]
EXPORT = "import fastbspline as fb; fb.export_c(fb.interpolate([0, 1], [0, 1], 1), 'ramp', '.')"


def run(folder, *command, **settings):
    ours = ("PYTHONPATH", "FASTBSPLINE_BACKEND")
    inherited = {name: value for name, value in os.environ.items() if name not in ours}
    done = subprocess.run(
        command, cwd=folder, env=inherited | settings, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    run(clone, "git", "clone", "-q", ROOT, ".")
    run(clone, sys.executable, "-m", "build")
    (sdist,), (wheel,) = clone.glob("dist/*.tar.gz"), clone.glob("dist/*.whl")
    return {"sdist": sdist, "wheel": wheel, "git": f"git+{clone.as_uri()}"}


def test_the_wheel_has_every_module_the_headers_and_the_types(sources):
    modules = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("fastbspline/**/*.py")]
    headers = [f"fastbspline/csrc/{path.name}" for path in ROOT.glob("csrc/*.h")]
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        assert {*modules, *headers, "fastbspline/py.typed"} <= set(wheel.namelist())


@pytest.mark.parametrize(
    ("source", "has_compiler", "pins", "backend"),
    [
        ("wheel", False, OLDEST, "c"),
        ("sdist", True, [], "c"),
        ("sdist", False, [], "numba"),
        ("git", True, [], "c"),
    ],
)
def test_an_install_runs_the_quickstart(source, has_compiler, pins, backend, sources, tmp_path):
    run(tmp_path, sys.executable, "-m", "venv", "venv")
    python, compiler = (
        tmp_path / "venv" / "bin" / "python",
        {} if has_compiler else {"CC": "absent"},
    )
    install = [python, "-m", "pip", "install", "--no-cache-dir", sources[source], "matplotlib"]
    run(tmp_path, *install, *pins, **compiler)
    for name in ("quickstart.py", "mauna_loa_co2.csv"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    assert f"back end: {backend}\n" in run(tmp_path, python, "quickstart.py")
    assert (tmp_path / "quickstart.png").exists()
    run(tmp_path, python, "-c", EXPORT)
    run(tmp_path, "cc", "-c", "ramp.c")

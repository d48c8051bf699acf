import shutil
import subprocess
import sys

import pytest
from cases import ROOT, output_of, run_python, start_python

pytestmark = pytest.mark.process

EVALUATE = """
    import fastbspline as fb
    print(*(fb.BSpline([0] * (k + 1) + [1] * (k + 1), [0] * k + [4], k)(0.5) for k in {}))
"""


@pytest.fixture
def package_copy(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "fastbspline", tmp_path / "fastbspline", ignore=ignored)


def test_processes_that_start_together_fill_one_cache(tmp_path):
    orders = {(1, 2): "2.0 1.0", (2, 1): "1.0 2.0", (2,): "1.0"}
    started = [start_python(EVALUATE.format(ks), NUMBA_CACHE_DIR=str(tmp_path)) for ks in orders]
    assert [output_of(process) for process in started] == list(orders.values())
    log = run_python(EVALUATE.format((1, 2)), NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log
    assert "data saved" not in log
    assert log.endswith("2.0 1.0")


def test_no_cache_folder_is_writable(package_copy, tmp_path):
    # A file in the way stops root too, which permissions would not.
    blocked = package_copy / "kernels" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(EVALUATE.format([1]), tmp_path, **homes) == "2.0"


def test_editing_a_helper_recompiles_its_callers(package_copy, tmp_path):
    code = "import fastbspline as fb; print(fb.BSpline([0, 1], [5], 0, 'zero')(2.0))"
    assert run_python(code, tmp_path) == "0.0"
    helper = package_copy / "kernels" / "layout.py"
    helper.write_text(helper.read_text().replace("else 0.0", "else 7.0"))
    assert run_python(code, tmp_path) == "7.0"


def test_the_same_source_runs_with_the_jit_off():
    code = """
        import numpy as np, fastbspline as fb
        x = np.linspace(0, 2, 9)
        splines = [fb.interpolate(x, x**2), fb.interpolate(x, x**2, slopes=2 * x)]
        splines += [fb.fit(x, x**2, fb.BSplineBasis.uniform(0, 2, 5), solver="qr")]
        print(*(round(s([0.1, 1.2])[1], 12) for s in splines), round(splines[0](1.2, 1), 12))
    """
    assert run_python(code, NUMBA_DISABLE_JIT="1") == "1.44 1.44 1.44 2.4"


def test_without_a_compiler_the_install_succeeds_and_numba_serves(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    unwanted = shutil.ignore_patterns(".*", "*.so", "build", "*.egg-info", "__pycache__", "tests")
    shutil.copytree(ROOT, source, ignore=unwanted)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run(["env", "CC=false", *install, "-q", "--target", site, source], check=True)
    assert not list(site.rglob("*.so"))
    # An editable install would lend its own C kernel to this copy.
    alone = "import sys; sys.meta_path = [f for f in sys.meta_path if 'editable' not in repr(f)]\n"
    code = alone + "import fastbspline as fb; fb.show_config()"
    assert "back end: numba" in run_python(code, site, FASTBSPLINE_BACKEND="")
    with pytest.raises(AssertionError, match="the C kernel is not built"):
        run_python(code, site, FASTBSPLINE_BACKEND="c")

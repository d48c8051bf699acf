"""The examples in docstrings, pages and examples/ run as written."""

import doctest
import importlib
import pkgutil
import re

import pytest
from cases import ROOT, run_python

import fastbspline

MODULES = [module.name for module in pkgutil.walk_packages(fastbspline.__path__, "fastbspline.")]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_docstrings():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)


@pytest.mark.process
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    script = tmp_path / "page.py"
    script.write_text("\n".join([*blocks, "print('reached the end')"]))
    code = "import runpy; runpy.run_path('page.py', run_name='__main__')"
    assert run_python(code, tmp_path, MPLBACKEND="agg").endswith("reached the end")


@pytest.mark.process
def test_the_quickstart(tmp_path):
    script = str(ROOT / "examples" / "quickstart.py")
    printed = run_python(f"import runpy; runpy.run_path({script!r}, run_name='__main__')", tmp_path)
    assert 0.2 < float(re.search(r"RMS error: ([\d.]+)", printed)[1]) < 0.4
    assert (tmp_path / "quickstart.png").stat().st_size > 0

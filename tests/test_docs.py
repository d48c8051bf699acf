"""The examples in docstrings, pages and examples/ run as written."""

import doctest
import importlib
import pkgutil
import re

import pytest
from cases import ROOT, run_python

import fastbspline

FOUND = pkgutil.walk_packages(fastbspline.__path__, "fastbspline.")
# The C kernel has no examples, and a sanitized one cannot load beside the numba back end.
MODULES = [module.name for module in FOUND if not module.name.endswith("._simd")]
DOCS = sorted((ROOT / "docs").glob("*.md"))
BLOCKS = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    for page in [ROOT / "README.md", *DOCS]
}


def test_docstrings():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert set(listed) == {page.name for page in DOCS} - {"index.md"}


@pytest.mark.process
@pytest.mark.parametrize("page", [page for page, blocks in BLOCKS.items() if blocks])
def test_pages(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join([*BLOCKS[page], "print('reached the end')"]))
    code = "import runpy; runpy.run_path('page.py', run_name='__main__')"
    assert run_python(code, tmp_path, MPLBACKEND="agg").endswith("reached the end")


@pytest.mark.process
def test_the_quickstart(tmp_path):
    script = str(ROOT / "examples" / "quickstart.py")
    printed = run_python(f"import runpy; runpy.run_path({script!r}, run_name='__main__')", tmp_path)
    assert 0.2 < float(re.search(r"RMS error: ([\d.]+)", printed)[1]) < 0.4
    assert (tmp_path / "quickstart.png").stat().st_size > 0

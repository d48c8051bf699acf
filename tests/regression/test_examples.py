"""The examples run, and their relevance vectors beat a linear model on unseen data."""

import re

import pytest
from cases import ROOT, run_python


@pytest.mark.process
@pytest.mark.parametrize(
    ("name", "share"), [("pose_from_silhouette", 0.9), ("displacement_expert", 0.3)]
)
def test_example(name, share, tmp_path):
    script = str(ROOT / "examples" / f"{name}.py")
    code = f"import runpy; runpy.run_path({script!r}, run_name='__main__')"
    printed = run_python(code, tmp_path, MPLBACKEND="agg")
    linear, sparse = map(float, re.findall(r"RMS error.*: ([\d.]+)", printed))
    assert sparse < share * linear
    assert (tmp_path / f"{name}.png").stat().st_size > 0

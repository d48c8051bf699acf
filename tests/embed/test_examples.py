import re
import shutil

import pytest
from cases import run_example

pytestmark = pytest.mark.process


@pytest.mark.parametrize(
    ("name", "limit"),
    [("molecular_dynamics", 1e-3), ("equation_of_state", 1e-3), ("value_iteration", 1e-3)],
)
def test_simulations(name, limit, tmp_path):
    errors = re.findall(r"\d\.\de-\d+", run_example(name, tmp_path))
    assert 0 < max(map(float, errors)) < limit


@pytest.mark.parametrize(("language", "compiler"), [("c", "cc"), ("fortran", "gfortran")])
def test_exported_programs(language, compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    # The standard atmosphere at 5 km: 255.65 K, so a scale height of 255.65 / 0.0065 / 4.25588.
    expected = "density 0.7361 kg/m^3, scale height 9242 m"
    assert run_example("exported/export", tmp_path, language) == expected

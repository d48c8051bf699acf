"""Exports a table of air density, and builds and runs the C and Fortran programs beside this file.

python export.py c        # needs cc
python export.py fortran  # needs cc and gfortran
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import fastbspline as fb

HERE, OUT = Path(__file__).resolve().parent, Path("build/exported")
BUILD = {
    "c": ["cc", "-I.", HERE / "main.c", "air_density.o", "-lm"],
    "fortran": ["gfortran", "air_density_module.f90", HERE / "main.f90", "air_density.o"],
}

# The troposphere, by height in metres and temperature at sea level in kelvin.
height, ground = np.ix_(np.linspace(0, 11_000, 45), np.linspace(230, 320, 19))
temperature = ground - 0.0065 * height
density = 101_325 * (temperature / ground) ** 5.25588 / (287.053 * temperature)
table = fb.interpolate_grid([height.ravel(), ground.ravel()], density, extrapolate="constant")

fb.export_c(table, "air_density", OUT, fortran=True)
for command in [["cc", "-O2", "-c", "air_density.c"], BUILD[sys.argv[1]], ["./a.out"]]:
    subprocess.run(command, cwd=OUT, check=True)

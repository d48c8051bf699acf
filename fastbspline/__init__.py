"""Fast B-splines: evaluation, lookup tables, interpolation and fitting.

Notation, as in SciPy: ``t`` holds the knots, ``c`` the coefficients, ``k`` is the degree and
``nu`` the order of a derivative. ``len(t) = len(c) + k + 1``.
"""

from fastbspline.bases import AdditiveBasis, BSplineBasis, NaturalBasis
from fastbspline.fitting.accumulator import Accumulator
from fastbspline.bases.tensor import TensorBasis
from fastbspline.fitting.interpolation import Interpolator, interpolate, interpolate_grid
from fastbspline.fitting.least_squares import fit
from fastbspline.fitting.result import Fit
from fastbspline.fitting.smoothing import smooth
from fastbspline.runtime.backend import show_config
from fastbspline.runtime.threads import get_num_threads, set_num_threads
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.ndbspline import NdBSpline

__all__ = [
    "Accumulator",
    "AdditiveBasis",
    "BSpline",
    "BSplineBasis",
    "Fit",
    "Interpolator",
    "NdBSpline",
    "TensorBasis",
    "NaturalBasis",
    "fit",
    "get_num_threads",
    "interpolate",
    "interpolate_grid",
    "set_num_threads",
    "show_config",
    "smooth",
]

"""Fast B-splines: evaluation, lookup tables, interpolation and fitting.

Notation, as in SciPy: ``t`` holds the knots, ``c`` the coefficients, ``k`` is the degree and
``nu`` the order of a derivative. ``len(t) = len(c) + k + 1``.
"""

from fastbspline.bases import BSplineBasis
from fastbspline.fitting.interpolation import Interpolator, interpolate
from fastbspline.fitting.least_squares import fit
from fastbspline.fitting.result import Fit
from fastbspline.runtime.backend import show_config
from fastbspline.runtime.threads import get_num_threads, set_num_threads
from fastbspline.splines.bspline import BSpline

__all__ = [
    "BSpline",
    "BSplineBasis",
    "Fit",
    "Interpolator",
    "fit",
    "get_num_threads",
    "interpolate",
    "set_num_threads",
    "show_config",
]

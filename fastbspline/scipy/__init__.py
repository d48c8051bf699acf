"""SciPy's names, signatures and conventions, computed by the layers below.

The two classes derive from ours, and from SciPy's so that its functions accept them. They override
every method of SciPy's.
"""

from fastbspline.scipy.bspline import BSpline
from fastbspline.scipy.interpolation import make_interp_spline
from fastbspline.scipy.least_squares import make_lsq_spline, make_smoothing_spline
from fastbspline.scipy.ndbspline import NdBSpline

__all__ = [
    "BSpline",
    "NdBSpline",
    "make_interp_spline",
    "make_lsq_spline",
    "make_smoothing_spline",
]

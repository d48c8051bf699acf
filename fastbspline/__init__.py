"""Fast B-splines: evaluation, lookup tables, interpolation and fitting.

Notation, as in SciPy: ``t`` holds the knots, ``c`` the coefficients, ``k`` is the degree and
``nu`` the order of a derivative. ``len(t) = len(c) + k + 1``.
"""

from fastbspline.bases import AdditiveBasis, BSplineBasis, NaturalBasis
from fastbspline.bases.relu import relu_to_spline, spline_to_relu
from fastbspline.bases.tensor import TensorBasis
from fastbspline.fitting.accumulator import Accumulator
from fastbspline.fitting.inner_product import InnerProduct
from fastbspline.fitting.interpolation import Interpolator, interpolate, interpolate_grid
from fastbspline.fitting.least_squares import fit
from fastbspline.fitting.projection import Projection, orthonormalize, project
from fastbspline.fitting.result import Fit
from fastbspline.fitting.smoothing import smooth
from fastbspline.runtime.backend import show_config
from fastbspline.runtime.threads import get_num_threads, set_num_threads
from fastbspline.splines.bezier import Bezier
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.curves import arc_length, chord_length
from fastbspline.splines.lagrange import Lagrange, chebyshev_nodes
from fastbspline.splines.ndbspline import NdBSpline
from fastbspline.splines.quadrature import QuadratureWarning
from fastbspline.storage import load, save

__all__ = [
    "Accumulator",
    "AdditiveBasis",
    "BSpline",
    "BSplineBasis",
    "Bezier",
    "Fit",
    "InnerProduct",
    "Interpolator",
    "Lagrange",
    "NaturalBasis",
    "NdBSpline",
    "Projection",
    "QuadratureWarning",
    "TensorBasis",
    "arc_length",
    "chebyshev_nodes",
    "chord_length",
    "fit",
    "get_num_threads",
    "interpolate",
    "interpolate_grid",
    "load",
    "orthonormalize",
    "project",
    "relu_to_spline",
    "save",
    "set_num_threads",
    "show_config",
    "smooth",
    "spline_to_relu",
]

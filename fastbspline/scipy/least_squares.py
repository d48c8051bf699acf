"""`scipy.interpolate.make_lsq_spline` and `make_smoothing_spline`."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.fitting.options import Options
from fastbspline.fitting.result import Fit
from fastbspline.fitting.rows import require_some, rows_on
from fastbspline.fitting.selection import DECADE
from fastbspline.fitting.smoothing import smooth
from fastbspline.fitting.solvers import solve_rows
from fastbspline.kernels.scan import largest_size
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.scipy.bspline import BSpline
from fastbspline.scipy.conventions import axis_first
from fastbspline.splines import bspline as native
from fastbspline.splines.arrays import Numbers, as_choice, as_numbers, as_vector, require_finite
from fastbspline.splines.conversion import with_last_step
from fastbspline.splines.knots import Knots

# How far from the minimum of weighted GCV that of SciPy's criterion is sought.
_REACH = 4 * DECADE
_METHODS = {"qr": Options(solver="qr"), "norm-eq": Options()}


def make_lsq_spline(
    x: ArrayLike,
    y: ArrayLike,
    t: ArrayLike,
    k: int = 3,
    w: ArrayLike | None = None,
    axis: int = 0,
    check_finite: bool = True,
    *,
    method: Literal["qr", "norm-eq"] = "qr",
) -> BSpline:
    """The spline on the knots t that minimises ``sum(|w * (y - s(x))|^2)``.

    Parameters
    ----------
    x : array_like, shape (n,)
        Points in the domain.
    y : array_like, with n entries along `axis`
        Real or complex values.
    t : array_like
        All the knots, those at and beyond the ends too.
    k : int
        The degree.
    w : array_like, shape (n,), optional
        For errors of standard deviation sigma, ``1 / sigma``. `fastbspline.fit` takes the squares.
    axis : int
        The axis of y that runs over the points.
    check_finite : bool
        Has no effect: NaN and infinity are always refused.
    method : {"qr", "norm-eq"}
        ``"norm-eq"`` is faster, and gives way to QR where it would keep fewer than ten digits.

    Examples
    --------
    >>> make_lsq_spline([0, 1, 2, 3], [1, 3, 5, 7], [0, 0, 3, 3], k=1).c.round(12)
    array([1., 7.])
    """
    as_choice(method, "method", tuple(_METHODS))
    y, axis = axis_first(y, axis, "y")
    basis = BSplineBasis(with_last_step(t, k), k, "polynomial")
    rows = rows_on(basis, x, y, None if w is None else _squares(as_vector(w, "w")), "raise")
    basis._knots.refuse_outside(rows.x)
    c = solve_rows(basis, require_some(rows), _METHODS[method]).coef
    require_finite(c, "c", "Rescale y.")
    return BSpline._from_parts(basis._knots, c, axis)


def _squares(w: Floats) -> Floats:
    """Up to a common factor, which keeps them within the range of a float."""
    largest = unchecked(largest_size)(w)
    if not 1e-50 < largest < 1e50:
        require_finite(w, "w")
        w = w / (largest or 1)
    return w * w


def _continued(t: Floats, c: Numbers, k: int, axis: int) -> BSpline:
    return BSpline._from_parts(Knots(t, k, "polynomial"), np.ascontiguousarray(c), axis)


def make_smoothing_spline(
    x: ArrayLike,
    y: ArrayLike,
    w: ArrayLike | None = None,
    lam: float | None = None,
    *,
    axis: int = 0,
) -> BSpline:
    """The cubic spline that minimises ``sum(w * |y - s(x)|^2) + lam * integral(s''^2)``.

    Parameters
    ----------
    x : array_like, shape (n,)
        Points.
    y : array_like, with n entries along `axis`
        Values. Each series along `axis` is smoothed on its own.
    w : array_like, shape (n,), optional
        For errors of standard deviation sigma, ``1 / sigma**2``.
    lam : float, optional
        The strength of the penalty. By default, generalised cross-validation chooses one for each
        series. As in SciPy, that criterion does not weigh the residuals.
    axis : int
        The axis of y that runs over the points.

    Examples
    --------
    >>> make_smoothing_spline([0, 1, 2, 3, 4], [1, 3, 5, 7, 9], lam=1)([2.5]).round(12)
    array([6.])
    """
    (y, axis), x = axis_first(y, axis, "y"), as_vector(x, "x")
    if y.size == 0 and len(y):
        # A batch of no series still has knots.
        t = smooth(x, np.zeros(len(y)), weights=w, lam=lam).function.t
        return _continued(t, np.empty((len(t) - 4, *y.shape[1:])), 3, axis)
    if lam is not None or y.size == 0:
        spline = smooth(x, y, weights=w, lam=lam).function
    elif y.ndim == 1:
        spline = _by_gcv(x, y, w).function
    else:
        require_finite(as_numbers(y, "y", allow_complex=True), "y")
        splines = [_by_gcv(x, series, w).function for series in y.reshape(len(y), -1).T]
        t, c = _side_by_side(splines)
        return _continued(t, c.reshape(len(c), *y.shape[1:]), 3, axis)
    return _continued(spline.t, spline.c, 3, axis)


def _by_gcv(x: Floats, y: Numbers, w: ArrayLike | None) -> Fit:
    weighted = smooth(x, y, weights=w, lam="gcv")
    if w is None or np.ptp(weights := as_vector(w, "w")) == 0 or not 0 < weighted.lam < np.inf:
        return weighted
    counted, scale = weights > 0, float(abs(y).max()) or 1.0

    def at(offset: float) -> Fit:
        return smooth(x, y, weights=w, lam=weighted.lam * math.exp(offset))

    def score(offset: float) -> float:
        trial = at(offset)
        residuals = trial.residuals[counted] / scale
        return float(np.linalg.norm(residuals) / max(len(residuals) - trial.edf, 1e-7))

    return at(minimize_scalar(score, bounds=(-_REACH, _REACH), options={"xatol": 1e-4}).x)


def _side_by_side(splines: list[native.BSpline]) -> tuple[Floats, Numbers]:
    """Common knots, and a column of coefficients each. lam decides which near-ties are knots."""
    if any(not np.array_equal(spline.t, splines[0].t) for spline in splines):
        sites = np.unique(np.concatenate([spline.t for spline in splines]))
        splines = [spline.insert_knot(np.setdiff1d(sites, spline.t)) for spline in splines]
    return splines[0].t, np.stack([spline.c for spline in splines], axis=1)

"""Least-squares fits on a basis."""

from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis
from fastbspline.fitting.options import Constraint, Lam, checked_options
from fastbspline.fitting.penalties import Kind, Order
from fastbspline.fitting.result import Fit
from fastbspline.fitting.rows import NanPolicy, require_basis, require_some, rows_on
from fastbspline.fitting.solvers import solve_rows
from fastbspline.fitting.triangle import Solver


def fit(
    x: ArrayLike,
    y: ArrayLike,
    basis: Basis,
    *,
    weights: ArrayLike | None = None,
    intercept: bool = False,
    penalty: Kind | None = None,
    order: Order = 2,
    lam: Lam = None,
    df: float | None = None,
    constraint: Constraint | None = None,
    solver: Solver = "auto",
    nan_policy: NanPolicy = "raise",
) -> Fit:
    """The function f on `basis` that minimises ``sum(weights * |y - f(x)|^2) + lam * penalty``.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, ndim)
        Points, in any order. They may repeat.
    y : array_like, shape (n, ...)
        Real or complex values. Further axes make the function vector-valued; they share one lam.
    basis : Basis
        The functions to combine.
    weights : array_like, shape (n,), optional
        Not negative. For errors of standard deviation sigma, they are ``1 / sigma**2``.
    intercept : bool
        Add a constant that is not penalised. If the basis can form one itself, the rest sums to
        zero over the data, unless ridge settles the split.
    penalty : {None, "difference", "derivative", "ridge"}
        Squared divided differences of the coefficients (a P-spline), the integral of a squared
        derivative, or ``|coef|^2``.
    order : int, or one for each term or axis
        Of the difference or derivative.
    lam : float, one for each term or axis, "reml" or "gcv"
        The strength of the penalty, or the criterion that chooses it. The default is REML.
        If GCV is least where the fit all but interpolates, its minimum near REML's is taken.
    df : float, optional
        Choose lam so that the fit has these effective degrees of freedom.
    constraint : {None, "increasing", "decreasing", "convex", "concave", "nonnegative"}
        A shape that a spline of one variable keeps on its whole domain. lam is chosen without it.
    solver : {"auto", "cholesky", "qr", "svd"}
        ``"auto"`` takes Cholesky where that is faster and keeps about ten digits, and QR
        otherwise. Only ``"svd"`` accepts a problem with many solutions, and gives the one of least
        ``|coef|``.
    nan_policy : {"raise", "omit"}
        What to do with a row that holds NaN or infinity.

    Examples
    --------
    >>> from fastbspline import BSplineBasis
    >>> line = fit([0, 1, 2, 3], [1, 3, 5, 7], BSplineBasis.uniform(0, 3, size=2, k=1))
    >>> line.coef.round(12)
    array([1., 7.])
    """
    require_basis(basis)
    options = checked_options(intercept, penalty, order, lam, df, constraint, solver)
    rows = rows_on(basis, x, y, weights, nan_policy)
    return Fit(solve_rows(basis, require_some(rows), options), rows)

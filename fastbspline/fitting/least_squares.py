"""Least-squares fits on a basis."""

from numpy.typing import ArrayLike

from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.result import Fit
from fastbspline.fitting.rows import NanPolicy, checked_rows
from fastbspline.fitting.solvers import Solver, solve


def fit(
    x: ArrayLike,
    y: ArrayLike,
    basis: LocalBasis,
    *,
    weights: ArrayLike | None = None,
    solver: Solver = "auto",
    nan_policy: NanPolicy = "raise",
) -> Fit:
    """The function f on `basis` that minimises ``sum(weights * |y - f(x)|^2)``.

    Parameters
    ----------
    x : array_like, shape (n,)
        Points, in any order. They may repeat.
    y : array_like, shape (n, ...)
        Real or complex values. Further axes make the function vector-valued.
    basis : BSplineBasis
        The functions to combine.
    weights : array_like, shape (n,), optional
        Not negative. For errors of standard deviation sigma, they are ``1 / sigma**2``.
    solver : {"auto", "cholesky", "qr", "svd"}
        ``"auto"`` takes Cholesky where that keeps about ten digits, and QR otherwise. Only
        ``"svd"`` accepts a problem with many solutions, and gives the one of least ``|coef|``.
    nan_policy : {"raise", "omit"}
        What to do with a row that holds NaN or infinity.

    Examples
    --------
    >>> from fastbspline import BSplineBasis
    >>> line = fit([0, 1, 2, 3], [1, 3, 5, 7], BSplineBasis.uniform(0, 3, size=2, k=1))
    >>> line.coef.round(12)
    array([1., 7.])
    """
    if not isinstance(basis, LocalBasis):
        raise TypeError(
            f"basis must be a basis such as BSplineBasis(t, k), but is a {type(basis).__name__}."
        )
    points = basis._as_points(x)
    rows = checked_rows(points, y, weights, nan_policy)
    if rows.y.size == 0:
        raise ValueError(f"there is nothing to fit: the usable part of y has shape {rows.y.shape}.")
    if rows.kept is not None:
        points[~rows.kept] = float("nan")
    basis._refuse_undefined(points)
    return Fit(basis, rows, solve(basis, rows, solver))

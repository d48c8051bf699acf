"""The features that a basis gives to the rows of X."""

import functools

from fastbspline.bases.base import Basis
from fastbspline.regression.posterior import Features
from fastbspline.regression.reduction import Reduced, reduce_rows
from fastbspline.runtime.compile import Floats


def design_of(basis: Basis | None, X: Floats) -> Features:
    """The design matrix, which is X itself without a basis."""
    return X if basis is None else basis.design_matrix(points_for(basis, X))


def points_for(basis: Basis, X: Floats) -> Floats:
    """The rows of X as points at which the basis has values."""
    if not isinstance(basis, Basis):
        raise TypeError(
            f"basis must be None or a basis such as BSplineBasis(t, k), but is {basis!r}."
        )
    points = basis._as_points(X)
    basis._refuse_undefined(points)
    return points


def reduce_on(basis: Basis | None, X: Floats, y: Floats, intercept: bool) -> Reduced:
    """The rows of the linear model on that basis, reduced to at most one a feature."""
    return reduce_rows(functools.partial(design_of, basis), X, y, intercept)

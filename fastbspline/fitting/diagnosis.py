"""Finds out whether the data determine a fit, and says why not."""

import numpy as np

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.system import rank_tolerance
from fastbspline.fitting.triangle import inverse_norm
from fastbspline.kernels.dense import norm_columns
from fastbspline.kernels.scan import largest_size
from fastbspline.runtime.compile import Floats, unchecked

_SVD = 'solver="svd" for the minimum-norm fit.'
_MOST_GROWTH = 1e12


def column_norms(r: Floats) -> Floats:
    """The length of each column of a band."""
    norms = np.empty(len(r))
    unchecked(norm_columns)(r.ravel(), norms)
    return norms


def open_direction(r: Floats, count: int, scale_columns: bool) -> Floats | None:
    """The sizes of the entries of a direction that R leaves undetermined, if there is one."""
    if np.count_nonzero(r[:, 0]) < len(r):
        return np.eye(1, len(r), int(np.abs(r[:, 0]).argmin())).ravel()
    if scale_columns:
        norms = column_norms(r)
    else:
        norms = np.empty(len(r))
        norms.fill(unchecked(largest_size)(r.ravel()))
    growth, direction = inverse_norm(r, norms)
    return None if growth < rank_tolerance(count) ** -2 else np.abs(direction)


def undetermined(
    basis: Basis, function: int, empty: bool, rows: Rows | None, penalised: bool
) -> ValueError:
    """The error for a function that the data leave open. If `empty`, it is zero at every row."""
    remedy = f"Use fewer functions, a penalty, or {_SVD}"
    if isinstance(basis, LocalBasis):
        remedy = f'Use fewer knots, penalty="difference", or {_SVD}'
    if penalised:
        remedy = f"The penalty does not settle it: add points, lower its order, or use {_SVD}"
    if isinstance(basis, AdditiveBasis):
        return ValueError(f"{_within_terms(basis, function, empty)} {remedy}")
    if empty:
        return ValueError(f"{_no_data(basis, function, rows)} {remedy}")
    if rows is not None and (distinct := len(np.unique(rows.x, axis=0))) < basis.size:
        cause = f"{distinct} distinct points leave {basis.size} coefficients undetermined."
    elif isinstance(basis, LocalBasis):
        cause = (
            f"too few distinct points lie in and near {basis._support(function)} for the basis "
            f"functions there, so coefficient {function} is undetermined."
        )
    else:
        cause = (
            f"the basis is linearly dependent on these points: function {function} is a "
            "combination of the others, to rounding, so its coefficient is undetermined."
        )
    return ValueError(f"{cause} {remedy}")


def undetermined_intercept() -> ValueError:
    return ValueError(
        "on these points the basis can form a constant, so the intercept is undetermined. Pass "
        f'intercept=False, penalty="ridge", or {_SVD}'
    )


def refuse_swamping(basis: AdditiveBasis, coef: Floats) -> None:
    """Centring a term spreads its largest coefficient's rounding. `coef` is for y of size 1."""
    for at, (term, own) in enumerate(zip(basis.bases, basis._slices, strict=True)):
        if isinstance(term, LocalBasis) and np.abs(coef[own]).max(initial=0) > _MOST_GROWTH:
            raise ValueError(
                f"term {at} needs coefficients over {_MOST_GROWTH:g} times the size of y, so "
                "rounding would ruin the fit. Its column may hold a far value, such as a fill "
                "value: remove such rows, or transform the column."
            )


def _no_data(basis: Basis, function: int, rows: Rows | None) -> str:
    if not isinstance(basis, LocalBasis):
        return f"basis function {function} is zero at every point, so it is undetermined."
    weighted = "" if rows is None or rows.weights is None else " of positive weight"
    return (
        f"no data{weighted} lie in {basis._support(function)}, under basis function {function}, "
        "so its coefficient is undetermined."
    )


def _within_terms(basis: AdditiveBasis, function: int, empty: bool) -> str:
    term = next(at for at, own in enumerate(basis._slices) if function < own.stop)
    if empty:
        own = function - basis._slices[term].start
        return f"in term {term}, {_no_data(basis.bases[term], own, None)}"
    return (
        f"term {term} is undetermined: its column has too few distinct values, or other terms can "
        "form the same function on these points."
    )

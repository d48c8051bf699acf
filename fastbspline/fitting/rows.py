"""The data of a fit, copied and checked."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbspline.bases.base import Basis
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import (
    Numbers,
    as_choice,
    as_numbers,
    as_vector,
    find_outside,
    flat,
    require_finite,
)

NanPolicy = Literal["raise", "omit"]


class Rows(NamedTuple):
    """Finite points, values and weights. `kept` marks them among the caller's, if some are gone."""

    x: Floats
    y: Numbers
    weights: Floats | None
    kept: NDArray[np.bool_] | None = None

    def for_caller(self, values: Numbers) -> Numbers:
        """One value a row, read-only and in the caller's order, with NaN for omitted rows."""
        if self.kept is not None:
            spread = np.full((len(self.kept), *values.shape[1:]), np.nan, values.dtype)
            spread[self.kept] = values
            values = spread
        values.setflags(write=False)
        return values

    def counted(self) -> Rows:
        """The rows of positive weight."""
        if self.weights is None or np.count_nonzero(self.weights) == len(self.weights):
            return self
        positive = self.weights > 0
        return Rows(self.x[positive], self.y[positive], self.weights[positive])


def require_basis(basis: object) -> None:
    if not isinstance(basis, Basis):
        raise TypeError(
            f"basis must be a basis such as BSplineBasis(t, k), but is a {type(basis).__name__}."
        )


def rows_on(
    basis: Basis, x: ArrayLike, y: ArrayLike, weights: ArrayLike | None, nan_policy: NanPolicy
) -> Rows:
    """A copy of the rows, at points where the basis has values."""
    points = basis._as_points(x)
    rows = checked_rows(points, y, weights, nan_policy)
    if rows.kept is not None:
        points[~rows.kept] = np.nan
    basis._refuse_undefined(points)
    return rows


def require_some(rows: Rows) -> Rows:
    """The rows of positive weight, of which there must be one."""
    if rows.y.size == 0:
        raise ValueError(f"there is nothing to fit: the usable part of y has shape {rows.y.shape}.")
    counted = rows.counted()
    if not len(counted.x):
        raise ValueError("there is nothing to fit: there are no data of positive weight.")
    return counted


def checked_rows(x: Floats, y: ArrayLike, weights: ArrayLike | None, nan_policy: NanPolicy) -> Rows:
    """Take over the points x, and copy the rest."""
    as_choice(nan_policy, "nan_policy", ("raise", "omit"))
    columns = {"x": x, "y": as_numbers(y, "y", allow_complex=True, copy=True)}
    if weights is not None:
        columns["weights"] = as_vector(weights, "weights", copy=True)
        at = find_outside(columns["weights"], 0.0, np.inf, True)
        if at >= 0:
            raise ValueError(
                f"weights must not be negative, but weights[{at}] is {columns['weights'][at]}."
            )
    kept, suspects = None, []
    for name, column in columns.items():
        if not column.ndim or len(column) != len(x):
            raise ValueError(
                f"x has {len(x)} points, so {name} needs as many along axis 0, "
                f"but has shape {column.shape}."
            )
        if find_outside(flat(column)) >= 0:
            suspects.append(name)
    if suspects and nan_policy == "omit":
        finite = (np.isfinite(columns[name]).reshape(len(x), -1).all(axis=1) for name in suspects)
        kept = np.logical_and.reduce(list(finite))
        columns = {name: column[kept] for name, column in columns.items()}
    for name in suspects:
        require_finite(columns[name], name, 'Remove that row, or pass nan_policy="omit".')
    return Rows(columns["x"], columns["y"], columns.get("weights"), kept)

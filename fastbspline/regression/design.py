"""The features that a basis gives to the rows of X."""

import math

import numpy as np

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting import reduction as fitting
from fastbspline.fitting.band import layout_of
from fastbspline.fitting.rows import Rows, require_basis
from fastbspline.fitting.triangle import Solver, Triangle, unpacked
from fastbspline.regression.posterior import Features
from fastbspline.regression.reduction import Reduced, reduce_rows
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory

# What normal equations can leave of a column that a constant explains, as a share of its length.
_CONSTANT = 1e-6
_ENTRIES_A_SPARSE_ROW = 16


def design_of(basis: Basis | None, X: Floats) -> Features:
    """The design matrix, which is X itself without a basis."""
    return X if basis is None else basis.design_matrix(_points_for(basis, X))


def size_of(basis: Basis | None, X: Floats) -> int:
    """The number of features."""
    if basis is None:
        return int(X.shape[1])
    require_basis(basis)
    return basis.size


def floats_a_row(basis: Basis | None, size: int) -> int:
    """About how much room a row of the design matrix takes."""
    return _ENTRIES_A_SPARSE_ROW if isinstance(basis, LocalBasis | AdditiveBasis) else size


def reduce_on(
    basis: Basis | None, X: Floats, y: Floats, intercept: bool, solver: Solver = "auto"
) -> Reduced:
    """The rows of the linear model on that basis, reduced to about one a feature."""
    if basis is None:
        return reduce_rows(lambda rows: rows, X, y, intercept)
    if isinstance(basis, LocalBasis | AdditiveBasis):
        require_memory(8 * basis.size**2, "this fit", "Use fewer basis functions.")
        return _from_band(basis, triangle_on(basis, X, y, solver), intercept)
    points = _points_for(basis, X)
    return reduce_rows(basis.design_matrix, points, y, intercept)


def triangle_on(basis: Basis, X: Floats, y: Floats, solver: Solver = "auto") -> Triangle:
    """The rows on a spline basis, accumulated without a design matrix."""
    return fitting.reduce_rows(basis, Rows(_points_for(basis, X), y, None), solver)


def spans_constant(triangle: Triangle) -> bool:
    """Whether the basis forms the function 1 on these rows."""
    return bool(abs(triangle.targets[-1, -1]) < _CONSTANT * math.sqrt(triangle.row_count))


def _points_for(basis: Basis, X: Floats) -> Floats:
    """The rows of X as points at which the basis has values."""
    require_basis(basis)
    inputs = np.size(basis.domain) // 2
    if X.shape[1] != inputs:
        raise ValueError(
            f"the basis takes {inputs} feature(s), but X has {X.shape[1]}. For splines of several "
            "features, use AdditiveBasis or TensorBasis."
        )
    points = basis._as_points(X)
    basis._refuse_undefined(points)
    return points


def _from_band(basis: Basis, triangle: Triangle, intercept: bool) -> Reduced:
    features, rows = np.pad(unpacked(triangle.r), [(0, 1), (0, 0)]), triangle.row_count
    if isinstance(basis, LocalBasis) and (positions := layout_of(basis).positions) is not None:
        features = features[:, positions]
    (shift, scale), ones = triangle.units.levels, triangle.targets[:, -1:]
    targets, leftover = triangle.targets[:, :-1] * scale, triangle.squares * scale**2
    if not intercept:
        return Reduced(features, targets + ones * shift, leftover, rows, None, None)
    centre, level = ((ones * each).sum(axis=0) / (ones**2).sum() for each in (features, targets))
    centred = features - ones * centre
    centred *= np.linalg.norm(centred, axis=0) > _CONSTANT * np.linalg.norm(features, axis=0)
    return Reduced(centred, targets - ones * level, leftover, rows, centre, level + shift)

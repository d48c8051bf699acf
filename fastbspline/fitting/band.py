"""Reduces the rows of a fit on a local basis to a banded triangle, without a design matrix."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.parts import part_count, run_parts
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.triangle import (
    EPS,
    NOTHING,
    Solver,
    Triangle,
    Units,
    cholesky,
    require_no_overflow,
    substitute,
)
from fastbspline.kernels.least_squares import finish_targets, gatherer, merge_sums, merge_triangles
from fastbspline.runtime.compile import Floats, Indices, unchecked
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import flat

_MOST_UNROLLED_COLUMNS = 8
_MOST_SHARED_ENTRIES = 512


class Layout(NamedTuple):
    """Where the functions of a basis lie in its band."""

    #: The place of each function, or None if they keep their order.
    positions: Indices | None
    #: The places of each cell's functions, and the cells in order of their least.
    columns: Indices
    order: Indices
    reach: int
    #: The function 1 in band order, if the basis spans it.
    constant: Floats | None


_LAYOUTS: weakref.WeakKeyDictionary[LocalBasis, Layout] = weakref.WeakKeyDictionary()
# Small fits often come with new knots each time, and their layout does not depend on those.
_SHARED_LAYOUTS: dict[tuple[object, ...], Layout] = {}


def layout_of(basis: LocalBasis) -> Layout:
    """The layout, which is found once."""
    store: Any = _LAYOUTS
    key: Any = basis
    if type(basis) is BSplineBasis and (size := basis.size) * (basis.k + 1) <= _MOST_SHARED_ENTRIES:
        store, key = _SHARED_LAYOUTS, (size, basis.k, basis.periodic, basis._sums_to_one)
    known: Layout | None = store.get(key)
    if known is None:
        known = store[key] = _lay_out(basis)
    return known


def _lay_out(basis: LocalBasis) -> Layout:
    columns, constant = basis._cell_columns().astype(np.int32), basis._constant()
    positions: Indices | None = basis._band_positions().astype(np.int32)
    if positions is None or (positions[1:] > positions[:-1]).all():
        positions = None
    else:
        columns = positions[columns]
        constant = None if constant is None else constant[positions.argsort()]
    by_place = np.ascontiguousarray(columns.T)
    least = by_place.min(axis=0)
    reach = int((by_place.max(axis=0) - least).max()) + 1
    return Layout(
        positions, columns, least.argsort(kind="stable").astype(np.int32), reach, constant
    )


class BandedProblem:
    """Rows of positive weight on a local basis."""

    def __init__(self, basis: LocalBasis, rows: Rows) -> None:
        self._basis, self._x, self._layout = basis, rows.x, layout_of(basis)
        self._units = units = Units.of(rows)
        self._weights = NOTHING if rows.weights is None else rows.weights / units.weight
        self._y, self._levels = flat(rows.y), units.levels
        if self._layout.constant is None:
            # Otherwise the column of ones is R times the constant, and need not be carried along.
            self._y = np.c_[self._y.reshape(len(rows.x), -1), np.ones(len(rows.x))].ravel()
            self._levels = np.c_[units.levels, [0.0, 1.0]]

    def by_normal_equations(self, worst_condition: float) -> Triangle | None:
        """The triangle, unless X'WX with a unit diagonal is conditioned worse than that."""
        cells, sums, gram, z = self._gather(orthogonal=False)
        columns, reach = self._layout.columns, self._layout.reach
        width = len(sums) // 2
        evenness = unchecked(merge_sums)(
            cells, columns.ravel(), columns.shape[1], width, reach, gram.ravel(), z.ravel()
        )
        # A function that the data barely touch is for QR to judge.
        if not evenness >= EPS or (r := cholesky(gram, worst_condition)) is None:
            return None
        substitute(r, z, transposed=True)
        return self._finish(r, z, sums, "cholesky")

    def by_rotations(self) -> Triangle:
        """The triangle by QR."""
        cells, sums, r, z = self._gather(orthogonal=True)
        _, columns, order, reach, _ = self._layout
        m, merge = columns.shape[1], unchecked(merge_triangles)
        merge(cells, columns.ravel(), order, m, reach, r.ravel(), z.ravel(), sums)
        return self._finish(r, z, sums, "qr")

    def _gather(self, orthogonal: bool) -> tuple[Floats, Floats, Floats, Floats]:
        """The cells of each part of the rows, their sums, and an empty band and z to merge into."""
        (count, m), reach, size = self._layout.columns.shape, self._layout.reach, self._basis.size
        n, width, levels = len(self._x), self._levels.shape[1], self._levels.ravel()
        parts, length = part_count(n, count * m * m), count * m * (m + width)
        require_memory(parts * length + 3 * size * (reach + width), "this fit", "Use fewer knots.")
        # Threads that added into neighbouring sums would share a cache line.
        cells, sums = np.zeros(parts * length), np.zeros((parts, 2 * width + 16))
        gather = gatherer(m if m <= _MOST_UNROLLED_COLUMNS else -1, orthogonal, width == 1)
        find, y, weights = self._basis._cell_finder(self._x), self._y, self._weights

        def gather_part(part: int, start: int, stop: int) -> None:
            own = cells[part * length : (part + 1) * length], sums[part, : 2 * width]
            for at, found, values in find(start, stop):
                targets = y[at.start * width : at.stop * width]
                unchecked(gather)(m, found, values, weights[at], targets, levels, *own)

        run_parts(gather_part, parts, n, 0.4 * m * (m + width))
        if parts > 1:
            sums[0] = sums.sum(axis=0)
        z = np.zeros((size + 1, self._units.levels.shape[1] + 1))
        return cells, sums[0, : 2 * width], np.zeros((size, reach)), z

    def _finish(self, r: Floats, z: Floats, sums: Floats, solver: Solver) -> Triangle:
        constant, width = self._layout.constant, z.shape[1] - 1
        known = np.zeros(len(r)) if constant is None else constant
        finish = unchecked(finish_targets)
        require_no_overflow(finish(r.ravel(), known, solver == "cholesky", z.ravel(), sums))
        squares = sums[:width]
        if constant is None and sums[width] > 0:
            z[-1] = sums[width + 1 :] / np.sqrt(sums[width])
            squares = np.maximum(squares - z[-1, :-1] ** 2, 0)
        total = float(self._weights.sum()) if len(self._weights) else len(self._x)
        return Triangle(r, z, squares, self._units, len(self._x), total, solver)

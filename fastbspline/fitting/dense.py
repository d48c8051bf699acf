"""Reduces the rows of a fit on a global or additive basis to a dense triangle, block by block."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
lazy from scipy.linalg import lapack

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis, as_dense
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.parts import part_count, run_parts
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.triangle import (
    NOTHING,
    Solver,
    Triangle,
    Units,
    cholesky,
    close,
    packed,
    require_no_overflow,
    rotated,
    substitute,
    unpacked,
)
from fastbspline.kernels.least_squares import cross_gatherer
from fastbspline.kernels.scan import first_outside
from fastbspline.runtime.compile import Floats, Indices, unchecked
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import flat

_FLOATS_A_BLOCK = 2**17
_ROWS_A_SPARSE_BLOCK = 8192
# Reflections smear the rounding of a heavy row over the light ones. Rotations do not.
_WIDEST_WEIGHT_RATIO = 1e8
# On a unit diagonal, what rounding leaves of a pivot that is zero.
_ZERO_PIVOT = 1e-11
_HUGEST = float(np.finfo(float).max)
# On this few entries, rotations are done before LAPACK has started.
_MOST_ROTATED = 1000


class DenseProblem:
    """Rows of positive weight on any basis."""

    def __init__(self, basis: Basis, rows: Rows) -> None:
        self._basis, self._rows, self._units = basis, rows, Units.of(rows)
        self._weights = None if rows.weights is None else rows.weights / self._units.weight
        floats = 12 * basis.size * (basis.size + self._units.levels.shape[1])
        require_memory(floats, "this fit", "Use fewer basis functions.")

    def by_rotations(self) -> Triangle:
        """The triangle by QR."""
        stiff = self._weights is not None and bool(self._weights.min() * _WIDEST_WEIGHT_RATIO < 1)
        blocks = self._weighted_blocks()
        r, z, squares = _banded_triangle(*next(blocks), stiff)
        for design, targets in blocks:
            stacked = np.zeros((len(z) + len(design), len(r)), order="F")
            stacked[: len(r)], stacked[len(z) :] = unpacked(r), design
            r, z, more = _banded_triangle(stacked, np.concatenate([z, targets]), stiff)
            squares += more
        require_no_overflow(first_outside(flat(r), -_HUGEST, _HUGEST, False) < 0)
        return self._triangle(r, z, squares, "qr")

    def by_normal_equations(self, worst_condition: float) -> Triangle | None:
        """The triangle, unless X'WX with a unit diagonal is conditioned worse than that."""
        additive = isinstance(self._basis, AdditiveBasis)
        with np.errstate(over="ignore", invalid="ignore"):
            gram, moments, sums = self._sparse_sums() if additive else self._dense_sums()
        if not np.isfinite(gram).all():
            return None
        kept = self._independent_columns(gram) if additive else np.arange(len(gram))
        r = cholesky(packed(gram[kept[:, None], kept]), worst_condition)
        if r is None:
            return None
        solved = np.c_[gram[kept], moments[kept]] if additive else moments
        substitute(r, solved, transposed=True)
        z = solved[:, -moments.shape[1] :]
        squares, crossed = sums - [np.square(z).sum(axis=0), z[:, -1] @ z]
        if additive:
            r, z, _ = _banded_triangle(np.asfortranarray(solved[:, : len(gram)]), z)
        else:
            length = np.sqrt(squares[-1]) if squares[-1] > _ZERO_PIVOT * sums[0, -1] else np.inf
            z = np.r_[z, [crossed / length]]
        return self._triangle(r, z, squares[:-1] - z[-1, :-1] ** 2, "cholesky")

    def _independent_columns(self, gram: Floats) -> Indices:
        """All but the empty columns, and up to one a term that the constant makes redundant."""
        assert isinstance(self._basis, AdditiveBasis)
        live = np.flatnonzero(gram.diagonal())
        norms = np.sqrt(gram.diagonal()[live])
        unit = gram[np.ix_(live, live)] / norms / norms[:, None]
        _, pivots, rank, _ = lapack.dpstrf(unit, tol=_ZERO_PIVOT)
        count = max(rank, len(live) - len(self._basis.bases))
        return np.asarray(live[pivots[:count] - 1], np.int32)

    def _targets(self, part: slice) -> Floats:
        return self._units.columns(self._rows.y[part], ones=1)

    def _weighted_blocks(self) -> Iterator[tuple[Floats, Floats]]:
        step = max(_FLOATS_A_BLOCK // self._basis.size, 4 * self._basis.size)
        for start in range(0, len(self._rows.x), step):
            part = slice(start, start + step)
            design = as_dense(self._basis.design_matrix(self._rows.x[part]))
            targets = self._targets(part)
            if self._weights is not None:
                roots = np.sqrt(self._weights[part])[:, None]
                design, targets = design * roots, targets * roots
            yield design, targets

    def _dense_sums(self) -> tuple[Floats, Floats, Floats]:
        """X'WX, X'W[y | 1], and the squares of [y | 1] above its products with 1."""
        size, width = self._basis.size, self._units.levels.shape[1] + 1
        gram, moments, sums = np.zeros((size, size)), np.zeros((size, width)), np.zeros((2, width))
        for design, targets in self._weighted_blocks():
            gram += design.T @ design
            moments += design.T @ targets
            sums += [np.einsum("ij,ij->j", targets, targets), targets[:, -1] @ targets]
        return gram, moments, sums

    def _sparse_sums(self) -> tuple[Floats, Floats, Floats]:
        """`_dense_sums` of an additive basis, from the cells of each pair of terms."""
        basis, width = self._basis, self._units.levels.shape[1] + 1
        assert isinstance(basis, AdditiveBasis)
        terms = zip(basis.bases, basis._slices, strict=True)
        columns = [_cell_columns(term) + own.start for term, own in terms]
        n = len(self._rows.x)
        products = _PairProducts([basis.size + np.arange(width)[None], *columns], n)

        def add_part(part: int, start: int, stop: int) -> None:
            for at in range(start, stop, _ROWS_A_SPARSE_BLOCK):
                block = slice(at, min(at + _ROWS_A_SPARSE_BLOCK, stop))
                x, targets = self._rows.x[block], self._targets(block)
                cells = [_cells(term, basis._input(i, x)) for i, term in enumerate(basis.bases)]
                weights = NOTHING if self._weights is None else self._weights[block]
                products.add(part, [(np.zeros(len(x), np.int32), flat(targets)), *cells], weights)

        run_parts(add_part, products.parts, n, 4 * len(columns) ** 2)
        total, size = products.total(basis.size + width), basis.size
        total[0], total[:, 0] = total[-1], total[:, -1]
        total[0, 0] = total[-1, -1]
        sums = np.array([total.diagonal()[size:], total[-1, size:]])
        return total[:size, :size], total[:size, size:], sums

    def _triangle(self, r: Floats, z: Floats, squares: Floats, solver: Solver) -> Triangle:
        count = len(self._rows.x)
        total = count if self._weights is None else float(self._weights.sum())
        return Triangle(r, z, squares, self._units, count, total, solver)


class _PairProducts:
    """The weighted products of several sets of columns, summed for each pair of cells."""

    def __init__(self, columns: list[NDArray[np.intp]], rows: int) -> None:
        self._columns = columns
        self._pairs = list(itertools.combinations_with_replacement(range(len(columns)), 2))
        sizes = [columns[i].size * columns[j].size for i, j in self._pairs]
        self.parts = part_count(rows, sum(sizes))
        require_memory((self.parts + 2) * sum(sizes), "this fit", "Use fewer basis functions.")
        self._blocks = [np.zeros((self.parts, size)) for size in sizes]

    def add(self, part: int, cells: list[tuple[Indices, Floats]], weights: Floats) -> None:
        for (i, j), blocks in zip(self._pairs, self._blocks, strict=True):
            count, m = self._columns[j].shape
            unchecked(cross_gatherer(m == 4))(*cells[i], *cells[j], weights, count, blocks[part])

    def total(self, size: int) -> Floats:
        half = np.zeros(size * size)
        for (i, j), blocks in zip(self._pairs, self._blocks, strict=True):
            places = self._columns[i][:, None, :, None] * size + self._columns[j][:, None]
            np.add.at(half, places.ravel(), blocks.sum(axis=0) / (2 if i == j else 1))
        return half.reshape(size, size) + half.reshape(size, size).T


def _cell_columns(basis: Basis) -> NDArray[np.intp]:
    """The functions of each cell. A global basis is one cell."""
    columns = basis._cell_columns() if isinstance(basis, LocalBasis) else [np.arange(basis.size)]
    return np.asarray(columns, np.intp)


def _cells(basis: Basis, x: Floats) -> tuple[Indices, Floats]:
    """The cell of each point, and the values of its functions there."""
    if not isinstance(basis, LocalBasis):
        return np.zeros(len(x), np.int32), np.ravel(basis.design_matrix(x))
    found: list[tuple[Indices, Floats]] = []
    for part, cells, values in basis._cell_finder(x)(0, len(x)):
        if part.stop - part.start == len(x):
            return cells, values
        found.append((cells.copy(), values.copy()))
    return np.concatenate([cells for cells, _ in found]), np.concatenate([v for _, v in found])


def triangulate(matrix: Floats, targets: Floats, stiff: bool = False) -> tuple[Floats, ...]:
    """`_banded_triangle`, with R square."""
    r, z, squares = _banded_triangle(matrix, targets, stiff)
    return unpacked(r), z, squares


def _banded_triangle(matrix: Floats, targets: Floats, stiff: bool = False) -> tuple[Floats, ...]:
    """R, z and the squares that remain, as `Triangle` has them. Spoils its arguments."""
    count, size = matrix.shape
    if stiff or matrix.size <= _MOST_ROTATED:
        rows, targets = np.ascontiguousarray(matrix), np.ascontiguousarray(targets)
        r, z = rotated(np.zeros(count, np.int32), rows, np.ones(count), targets, size)
        return r, z, close(z, targets)
    upper, z = np.zeros((size, size)), np.zeros((size + 1, targets.shape[1]))
    used = min(count, size)
    factors, block, _ = lapack.dgeqrt(min(used, 32), matrix, overwrite_a=True)
    turned = lapack.dgemqrt(factors[:, :used], block, targets, trans="T")[0]
    upper[:used], z[:used] = factors[:used], turned[:used]
    return packed(upper), z, close(z, turned[used:])

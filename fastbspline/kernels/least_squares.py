"""Reduces the rows of a least-squares problem to a band, as normal equations or by QR.

Rows may come in any order, because each first joins the *cell* of the rows that share its columns.
A cell with m columns and `width` right-hand sides is an m x m matrix, then `width` m-vectors.
Only the upper triangle is used. The cells then merge into a band, whose row i holds the entries
(i, i), (i, i + 1), ... and then its right-hand sides.

QR uses Givens rotations without square roots (Gentleman, 1973): the factor is sqrt(D) U for a
unit triangular U, stored with D on the diagonal.
"""

import functools
from collections.abc import Callable

from fastbspline.kernels.primitives import constant_or, multiply_add, read, scratch, write
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, inlined, kernel

# Below this, a sum of squares has no reciprocal to speak of, and counts as zero.
_NEGLIGIBLE = 1e-290

#: (m, first, values, weights, y, units, cells). Empty weights mean 1. `units` holds a shift and a
#: factor for each column of y.
Gatherer = Callable[[int, Indices, Floats, Floats, Floats, Floats, FloatsOut], None]


@inlined
def _add(array: FloatsOut, at: int, offset: int, a: float, b: float) -> None:
    write(array, at, offset, multiply_add(a, b, read(array, at, offset)))


@inlined
def _target(y: Floats, units: Floats, p: int, width: int, o: int) -> float:
    return float((read(y, p * width, o) - read(units, 2 * o, 0)) * read(units, 2 * o, 1))


@inlined
def _rotate_row(
    r: FloatsOut, at: int, step: int, m: int, weight: float, row: FloatsOut, turns: FloatsOut
) -> None:
    """Rotate a weighted row into the triangle with entry (i, j) at r[at + i * step + j].

    `row` and `turns` are left holding what `_rotate_target` needs.
    """
    for i in range(m):
        here, entry = at + i * step, row[i]
        before = read(r, here, i)
        after = multiply_add(weight * entry, entry, before)
        if entry == 0 or after < _NEGLIGIBLE:
            row[i], turns[2 * i], turns[2 * i + 1] = 0.0, 1.0, 0.0
            continue
        inverse = 1.0 / after
        cosine, sine = before * inverse, weight * entry * inverse
        turns[2 * i], turns[2 * i + 1] = cosine, sine
        weight *= cosine
        write(r, here, i, after)
        for j in range(m):
            if j > i:
                old = read(r, here, j)
                write(r, here, j, multiply_add(cosine, old, sine * row[j]))
                row[j] = multiply_add(-entry, old, row[j])


@inlined
def _rotate_target(
    r: FloatsOut, at: int, step: int, m: int, target: float, row: Floats, turns: Floats
) -> None:
    for i in range(m):
        old = read(r, at, i * step)
        write(r, at, i * step, multiply_add(turns[2 * i], old, turns[2 * i + 1] * target))
        target = multiply_add(-row[i], old, target)


@functools.cache
def gatherer(columns: int, orthogonal: bool, scalar: bool) -> Gatherer:
    """The kernel that adds rows to their cells. `columns` is a constant, or -1 for any."""
    usual_width = 1 if scalar else -1

    @kernel
    def gather(
        any_m: int,
        first: Indices,
        values: Floats,
        weights: Floats,
        y: Floats,
        units: Floats,
        cells: FloatsOut,
    ) -> None:
        m, width = constant_or(columns, any_m), constant_or(usual_width, len(units) // 2)
        row, turns = scratch(m, 0.0), scratch(2 * m, 0.0)
        for p in range(len(first)):
            cell, weight = first[p] * m * (m + width), weights[p] if len(weights) else 1.0
            for j in range(m):
                row[j] = read(values, p * m, j)
            if orthogonal:
                _rotate_row(cells, cell, m, m, weight, row, turns)
            else:
                for i in range(m):
                    for j in range(m):
                        if j >= i:
                            _add(cells, cell, i * m + j, weight * row[i], row[j])
            for o in range(width):
                target, at = _target(y, units, p, width, o), cell + (m + o) * m
                if orthogonal:
                    _rotate_target(cells, at, 1, m, target, row, turns)
                else:
                    for i in range(m):
                        _add(cells, at, i, weight * row[i], target)

    return gather


@kernel
def merge_sums(
    cells: Floats, columns: Indices, m: int, width: int, reach: int, band: FloatsOut
) -> None:
    """Add the cells' normal equations to a band of `reach` diagonals. Cell q has columns[q, :]."""
    length = reach + width
    for q in range(len(columns) // m):
        cell = q * m * (m + width)
        for i in range(m):
            one = int(columns[q * m + i])
            for j in range(i, m):
                other = int(columns[q * m + j])
                # A short periodic basis has one function twice in a cell.
                copies = 2.0 if one == other and i != j else 1.0
                _add(
                    band,
                    min(one, other) * length,
                    abs(one - other),
                    copies,
                    read(cells, cell, i * m + j),
                )
            for o in range(width):
                _add(band, one * length, reach + o, 1.0, read(cells, cell, (m + o) * m + i))


@kernel
def merge_triangles(
    cells: Floats, columns: Indices, order: Indices, m: int, width: int, reach: int, band: FloatsOut
) -> None:
    """Rotate the cells' rows into a band. `order` sorts them by least column, so nothing fills in.

    `cells` may hold several sets of cells, one after the other.
    """
    row, turns = scratch(reach, 0.0), scratch(2 * reach, 0.0)
    length, count = reach + width, len(columns) // m
    for q in order:
        own = columns[q % count * m : (q % count + 1) * m]
        cell, least = q * m * (m + width), len(band)
        for j in range(m):
            least = min(least, int(own[j]))
        live = min(reach, len(band) // length - least)
        for i in range(m):
            weight = read(cells, cell, i * m + i)
            if weight == 0:
                continue
            for j in range(live):
                row[j] = 0.0
            for j in range(i, m):
                row[own[j] - least] += read(cells, cell, i * m + j) if j > i else 1.0
            _rotate_row(band, least * length, length - 1, live, weight, row, turns)
            for o in range(width):
                target = read(cells, cell, (m + o) * m + i)
                _rotate_target(band, least * length + reach + o, length, live, target, row, turns)

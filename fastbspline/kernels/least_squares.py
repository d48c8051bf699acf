"""Reduces the rows of a least-squares problem to a band, as normal equations or by QR.

Rows may come in any order, because each first joins the *cell* of the rows that share its columns.
A cell with m columns and `width` right-hand sides is an m x m matrix, then `width` m-vectors.
Only the upper triangle is used. The cells then merge into a band, whose row i holds the entries
(i, i), (i, i + 1), ..., and into z, which has a row of right-hand sides for each.

`sums` holds the weighted square of each right-hand side, then its product with the last one. For
QR they are those of the residuals.

QR uses Givens rotations without square roots (Gentleman, 1973): the factor is sqrt(D) U for a
unit triangular U, stored with D on the diagonal.
"""

import functools
import math
from collections.abc import Callable

from fastbspline.kernels.hints import constant_or
from fastbspline.kernels.primitives import (
    from_bits,
    if_less,
    load,
    multiply_add,
    read,
    scratch,
    store,
    to_bits,
    write,
)
from fastbspline.kernels.triangles import CANCELLED
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, inlined, kernel

# Below this, a sum of squares has no reciprocal to speak of, and counts as zero.
_NEGLIGIBLE = 1e-290
_LANES = 8
_EXPONENT_BITS = 0x7FF << 52

#: (m, first, values, weights, y, units, cells, sums). Empty weights mean 1. `units` holds the shift
#: of each column of y, and then its scale.
Gatherer = Callable[[int, Indices, Floats, Floats, Floats, Floats, FloatsOut, FloatsOut], None]


@inlined
def _column_range(y: Floats, width: int, o: int, lanes: FloatsOut) -> tuple[float, float]:
    least = most = y[o]
    done = 0
    if _LANES % width == 0 and len(y) >= _LANES:
        done, low, high = len(y) - len(y) % _LANES, load(y, 0, _LANES), load(y, 0, _LANES)
        for i in range(0, done, _LANES):
            several = load(y, i, _LANES)
            low, high = if_less(several, low, several, low), if_less(high, several, several, high)
        store(lanes, 0, low)
        store(lanes, _LANES, high)
        for lane in range(o, _LANES, width):
            least, most = min(least, lanes[lane]), max(most, lanes[_LANES + lane])
    for i in range(done + o, len(y), width):
        least, most = min(least, read(y, i, 0)), max(most, read(y, i, 0))
    return least, most


@kernel
def choose_units(y: Floats, parts: int, units: FloatsOut) -> None:
    """For each column of y, its value nearest 0, and a power of two near its spread from that.

    The `parts` columns of one complex quantity share their power.
    """
    width, lanes = len(units) // 2, scratch(2 * _LANES, 0.0)
    for first in range(0, width, parts):
        spread = 1e-300
        for o in range(first, first + parts):
            least, most = _column_range(y, width, o, lanes)
            units[o] = min(max(0.0, least), most)
            spread = max(spread, most - units[o], units[o] - least)
        for o in range(first, first + parts):
            units[width + o] = from_bits(to_bits(spread) & _EXPONENT_BITS)


@kernel
def restore_units(solution: Floats, units: Floats, level: Floats, out: FloatsOut) -> None:
    """Scale each column of a solution back, and add its shift times `level`, if there is one."""
    width, step = len(units) // 2, len(solution) // (len(out) // (len(units) // 2))
    for i in range(len(out) // width):
        for o in range(width):
            shift = level[i] * units[o] if len(level) else 0.0
            out[i * width + o] = solution[i * step + o] * units[width + o] + shift


@inlined
def _add(array: FloatsOut, at: int, offset: int, a: float, b: float) -> None:
    write(array, at, offset, multiply_add(a, b, read(array, at, offset)))


@inlined
def _target(y: Floats, units: Floats, p: int, width: int, o: int) -> float:
    return float((read(y, p * width, o) - read(units, o, 0)) / read(units, o, width))


@inlined
def _add_square(sums: FloatsOut, width: int, o: int, weight: float, a: float, last: float) -> None:
    _add(sums, o, 0, weight * a, a)
    if width > 1:
        _add(sums, o, width, weight * a, last)


@inlined
def _rotate_row(
    r: FloatsOut, at: int, step: int, m: int, weight: float, row: FloatsOut, turns: FloatsOut
) -> float:
    """Rotate a weighted row into the triangle with entry (i, j) at r[at + i * step + j].

    `row` and `turns` are left holding what `_rotate_target` needs. Returns the residual's weight.
    """
    for i in range(m):
        turns[2 * i] = CANCELLED * abs(row[i])
    for i in range(m):
        here, entry = at + i * step, row[i]
        before = read(r, here, i)
        after = multiply_add(weight * entry, entry, before)
        if abs(entry) <= turns[2 * i] or after < _NEGLIGIBLE:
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
    return weight


@inlined
def _rotate_target(
    r: FloatsOut, at: int, step: int, m: int, target: float, row: Floats, turns: Floats
) -> float:
    for i in range(m):
        old = read(r, at, i * step)
        write(r, at, i * step, multiply_add(turns[2 * i], old, turns[2 * i + 1] * target))
        target = multiply_add(-row[i], old, target)
    return target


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
        sums: FloatsOut,
    ) -> None:
        m, width = constant_or(columns, any_m), constant_or(usual_width, len(units) // 2)
        row, turns = scratch(m, 0.0), scratch(2 * m, 0.0)
        for p in range(len(first)):
            cell, weight = first[p] * m * (m + width), weights[p] if len(weights) else 1.0
            for j in range(m):
                row[j] = read(values, p * m, j)
            if orthogonal:
                weight = _rotate_row(cells, cell, m, m, weight, row, turns)
            else:
                for i in range(m):
                    for j in range(m):
                        if j >= i:
                            _add(cells, cell, i * m + j, weight * row[i], row[j])
            last = 0.0
            for o in range(width - 1, -1, -1):
                target, at = _target(y, units, p, width, o), cell + (m + o) * m
                if orthogonal:
                    target = _rotate_target(cells, at, 1, m, target, row, turns)
                else:
                    for i in range(m):
                        _add(cells, at, i, weight * row[i], target)
                last = target if o == width - 1 else last
                _add_square(sums, width, o, weight, target, last)

    return gather


@kernel
def merge_sums(
    cells: Floats, columns: Indices, m: int, width: int, reach: int, band: FloatsOut, z: FloatsOut
) -> float:
    """Add the cells' normal equations to a band of `reach` diagonals. Cell q has columns[q, :].

    `cells` may hold several sets of cells, one after the other. z has one more row than the band.
    Returns the least entry of the diagonal over the largest, or NaN if one is not finite.
    """
    count, step = len(columns) // m, len(z) // (len(band) // reach + 1)
    for q in range(len(cells) // (m * (m + width))):
        cell, own = q * m * (m + width), columns[q % count * m :]
        for i in range(m):
            one = int(own[i])
            for j in range(i, m):
                other = int(own[j])
                # A short periodic basis has one function twice in a cell.
                copies = 2.0 if one == other and i != j else 1.0
                product = read(cells, cell, i * m + j)
                _add(band, min(one, other) * reach, abs(one - other), copies, product)
            for o in range(width):
                _add(z, one * step, o, 1.0, read(cells, cell, (m + o) * m + i))
    least, most, check = math.inf, 0.0, 0.0
    for at in range(0, len(band), reach):
        least, most, check = min(least, band[at]), max(most, band[at]), check + 0 * band[at]
    return least / most + check


@kernel
def merge_triangles(
    cells: Floats,
    columns: Indices,
    order: Indices,
    m: int,
    reach: int,
    band: FloatsOut,
    z: FloatsOut,
    sums: FloatsOut,
) -> None:
    """Rotate the cells' rows into R and z, which are laid out as for `merge_sums`.

    `order` sorts one set of cells by least column, so that nothing fills in.
    """
    row, turns = scratch(reach, 0.0), scratch(2 * reach, 0.0)
    size, width = len(band) // reach, len(sums) // 2
    step, length = len(z) // (size + 1), m * (m + width)
    for q in order:
        own, least = columns[q * m : (q + 1) * m], size
        for j in range(m):
            least = min(least, int(own[j]))
        live = min(reach, size - least)
        for cell in range(q * length, len(cells), len(order) * length):
            for i in range(m):
                weight, last = read(cells, cell, i * m + i), 0.0
                if weight == 0:
                    continue
                for j in range(live):
                    row[j] = 0.0
                for j in range(i, m):
                    row[own[j] - least] += read(cells, cell, i * m + j) if j > i else 1.0
                weight = _rotate_row(band, least * reach, reach - 1, live, weight, row, turns)
                for o in range(width - 1, -1, -1):
                    target = read(cells, cell, (m + o) * m + i)
                    target = _rotate_target(z, least * step + o, step, live, target, row, turns)
                    last = target if o == width - 1 else last
                    _add_square(sums, width, o, weight, target, last)
    _take_roots(band, reach, z, step)


@inlined
def _take_roots(band: FloatsOut, reach: int, z: FloatsOut, step: int) -> None:
    for i in range(len(band) // reach):
        root = math.sqrt(band[i * reach])
        band[i * reach] = 1.0
        for j in range(i * reach, (i + 1) * reach):
            band[j] *= root
        for j in range(i * step, (i + 1) * step):
            z[j] *= root


@kernel
def finish_targets(
    r: Floats, constant: Floats, subtract: bool, z: FloatsOut, sums: FloatsOut
) -> bool:
    """Complete a reduction, and tell whether R is finite.

    Given the coefficients of the constant 1, R times them becomes the last column of z. If
    `subtract`, what z explains is taken from `sums`.
    """
    width, size = len(sums) // 2, len(constant)
    reach, step, check = len(r) // size, len(z) // (size + 1), 0.0
    for i in range(size):
        total = 0.0
        for j in range(min(reach, size - i)):
            total = multiply_add(read(r, i * reach, j), read(constant, i, j), total)
        check += 0 * total
        if step > width:
            z[i * step + width] = total
        for o in range(width if subtract else 0):
            _add_square(sums, width, o, -1.0, z[i * step + o], z[i * step + width - 1])
    return check == 0


@functools.cache
def cross_gatherer(cubic: bool) -> Callable[..., None]:
    """The kernel for X'WY, where X and Y are each given by cells. If `cubic`, Y has 4 columns."""

    @kernel
    def gather_cross(
        cell: Indices,
        values: Floats,
        other_cell: Indices,
        other_values: Floats,
        weights: Floats,
        other_count: int,
        blocks: FloatsOut,
    ) -> None:
        m, other_m = len(values) // len(cell), 4 if cubic else len(other_values) // len(cell)
        for p in range(len(cell)):
            block = (cell[p] * other_count + other_cell[p]) * m * other_m
            weight = weights[p] if len(weights) else 1.0
            for i in range(m):
                value, at = weight * read(values, p * m, i), block + i * other_m
                if cubic:
                    others = load(other_values, 4 * p, 4)
                    store(blocks, at, multiply_add(value, others, load(blocks, at, 4)))
                else:
                    for j in range(other_m):
                        _add(blocks, at, j, value, read(other_values, p * other_m, j))

    return gather_cross


@kernel
def mix_cells(cell: Indices, block_of: Indices, blocks: Floats, values: FloatsOut) -> None:
    """Multiply each point's four values by the 4 x 4 block of its cell, if that is not -1."""
    for p in range(len(cell)):
        block = block_of[cell[p]]
        if block >= 0:
            mixed = read(values, 4 * p, 0) * load(blocks, 16 * block, 4)
            for j in range(1, 4):
                row = load(blocks, 16 * block + 4 * j, 4)
                mixed = multiply_add(read(values, 4 * p, j), row, mixed)
            store(values, 4 * p, mixed)

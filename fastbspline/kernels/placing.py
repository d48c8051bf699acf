"""Places a block of points on the axes of a tensor product, in the terms of `axis_table`.

Where every axis has equally spaced knots, the coordinates go through arithmetic alone, four at a
time and just as they lie in x. Any other block is searched an axis at a time.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastbspline.kernels.axis_table import compiled_weight_row_length, place_of, placed
from fastbspline.kernels.hints import never_inline
from fastbspline.kernels.layout import (
    BLOCK,
    DEGREE,
    HI,
    LATTICE_MARGIN,
    LATTICE_ORIGIN,
    LATTICE_SCALE,
    LO,
    MAX_TABLE_DEGREE,
    PIECES,
)
from fastbspline.kernels.primitives import (
    Lanes,
    call_c,
    four_totals,
    if_less,
    load,
    multiply_add,
    read,
    read_pairs,
    read_word,
    rounded,
    scratch,
    spread,
    store,
    store_whole,
    total,
)
from fastbspline.kernels.quads import four_at
from fastbspline.kernels.search import locate_block
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    IndicesOut,
    Offsets,
    by_constants,
    inlined,
    kernel,
)

#: Entries of `firsts` past the last point, for loops that look ahead. The others have one point's.
SPARE = 8
# For fewer points, arithmetic takes longer to set up than a search takes.
_FEWEST = 16


@inlined
def _is_lattice(axes: Floats, axis: int) -> bool:
    """Whether the axis has weights in a table, and equally spaced inner knots with no repeats."""
    start, _, spans, _, _ = place_of(axes, axis, 1)
    k, count = read_word(axes, 2 * start + DEGREE), read_word(axes, 2 * start + PIECES)
    simple = read_word(axes, spans + count + 1) == k + count - 1
    return bool(simple and k <= MAX_TABLE_DEGREE and read(axes, start, LATTICE_MARGIN) > 0)


@inlined
def _pieces_by_arithmetic(
    axes: Floats,
    ndim: int,
    width: int,
    x: Floats,
    start: int,
    step: int,
    pieces: Offsets,
    moves: FloatsOut,
) -> Lanes:
    """Serve the four coordinates at `start`, and each `step` on. A lane with a doubt is not 0.

    `moves` gets how far along c each coordinate moves its point's first coefficient.
    """
    searches, lasts, strides = scratch(4, 0), scratch(4, 0.0), scratch(4, 0.0)
    first_pieces, lengths = scratch(4, 0.0), scratch(4, 0.0)
    for lane in range(4):
        search, weights, _, strides[lane], _ = place_of(axes, (start + lane) % ndim, width)
        searches[lane], lasts[lane] = search, read_word(axes, 2 * search + PIECES) - 1
        lengths[lane] = compiled_weight_row_length(read_word(axes, 2 * search + DEGREE) + 1)
        first_pieces[lane] = weights + 2 * lengths[lane]
    last, stride, own_axes = load(lasts, 0, 4), load(strides, 0, 4), four_at(searches, 0)
    first_piece, length = load(first_pieces, 0, 4), load(lengths, 0, 4)
    origin, scale = read(axes, own_axes, LATTICE_ORIGIN), read(axes, own_axes, LATTICE_SCALE)
    lo, hi = read(axes, own_axes, LO), read(axes, own_axes, HI)
    worst = sums = spread(0.0, last)
    least, most = hi, lo
    for turn in range(len(x) // step):
        at = start + turn * step
        own = load(x, at, 4)
        position = multiply_add(own - origin, scale, 0.5)
        position = if_less(position, 0.0, 0.0, position)
        position = if_less(last, position, last, position)
        cell = rounded(position)
        miss = (position - cell) * (position - cell)
        worst, sums = if_less(worst, miss, miss, worst), sums + miss
        least, most = if_less(own, least, own, least), if_less(most, own, own, most)
        store_whole(pieces, at, multiply_add(cell, length, first_piece))
        store(moves, at, cell * stride)
    margin = read(axes, own_axes, LATTICE_MARGIN)
    outside = if_less(lo, least, 0.0, 1.0) + if_less(most, hi, 0.0, 1.0)
    # NaN shows in the sums alone.
    return outside + if_less(worst, margin * margin, 0.0 * sums, 1.0)


@kernel
def _locate_column(
    _address: int, search: Floats, x: Floats, step: int, column: FloatsOut, rows: IndicesOut
) -> None:
    """Take every `step`-th of x into `column`, wrapped if periodic, and fill in their rows."""
    spare = scratch(BLOCK, 0.0)
    never_inline()
    for p in range(len(column)):
        column[p] = read(x, p * step, 0)
    if locate_block(search, column, spare, rows):
        for p in range(len(column)):
            column[p] = spare[p]


@inlined
def _locate_column_in_c(
    address: int, search: Floats, x: Floats, step: int, column: FloatsOut, rows: IndicesOut
) -> None:
    call_c(address, (search, len(column), x, step, column, rows))


_locate = by_constants(lambda in_c: _locate_column_in_c if in_c else _locate_column)


@inlined
def _place_by_search(
    in_c: bool,
    address: int,
    axes: Floats,
    ndim: int,
    width: int,
    x: Floats,
    pieces: Offsets,
    u: FloatsOut,
    firsts: Offsets,
) -> bool:
    rows, column, count = scratch(BLOCK, np.int32(0)), scratch(BLOCK, 0.0), len(x) // ndim
    signs = 0
    for axis in range(ndim):
        place = place_of(axes, axis, width)
        order = read_word(axes, 2 * place[0] + DEGREE) + 1
        _locate((in_c,), (address, axes[place[0] :], x[axis:], ndim, column[:count], rows[:count]))
        for p in range(count):
            at = np.uint64(p * ndim + axis)
            piece, u[at], move = placed(axes, place, order, int(rows[p]), column[p])
            pieces[at], firsts[p] = piece, firsts[p] + move if axis else move
            signs |= piece
    return signs >= 0


@functools.cache
def block_placer(ndim: int, in_c: bool) -> Callable[..., bool]:
    """The kernel for 1 to BLOCK points. It tells whether every u is finite.

    `pieces` and `u` are laid out like x, and `firsts` gets each point's first coefficient. If
    `in_c`, any search is by ``fbs_locate_column``, at `address`.
    """
    step, period = 4 * ndim, math.lcm(4, ndim)

    @kernel
    def place_block(
        address: int,
        axes: Floats,
        width: int,
        x: Floats,
        pieces: Offsets,
        u: FloatsOut,
        firsts: Offsets,
    ) -> bool:
        moves, count = scratch(ndim * BLOCK, 0.0), len(x) // ndim
        never_inline()
        sure = count >= _FEWEST and count % 4 == 0
        for axis in range(ndim):
            sure = sure and _is_lattice(axes, axis)
        for at in range(0, period, 4):
            if sure:
                doubts = _pieces_by_arithmetic(axes, ndim, width, x, at, period, pieces, moves)
                sure = total(doubts) == 0
        if sure:
            for quad in range(count >> 2):
                store_whole(firsts, 4 * quad, four_totals(load(moves, quad * step, step)))
                for part in range(ndim):
                    at = quad * step + 4 * part
                    centre, scale = read_pairs(axes, four_at(pieces, at))
                    store(u, at, (load(x, at, 4) - centre) * scale)
        finite = sure or _place_by_search(in_c, address, axes, ndim, width, x, pieces, u, firsts)
        for axis in range(ndim):
            pieces[len(x) + axis], u[len(x) + axis] = pieces[axis], u[axis]
        for p in range(SPARE):
            firsts[count + p] = firsts[0]
        return finite

    return place_block

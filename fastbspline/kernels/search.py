"""From x to its row of the tables, exactly, in O(1) on most knots and O(log n) on any."""

import numpy as np

from fastbspline.kernels.hints import never_inline, rarely
from fastbspline.kernels.layout import (
    BASE,
    BLOCK,
    BREAKS,
    BUCKETS,
    HI,
    HIGHEST,
    LATTICE_MARGIN,
    LATTICE_ORIGIN,
    LATTICE_SCALE,
    LO,
    LOWEST,
    ORIGIN,
    PERIODIC,
    PIECES,
    RULE,
    SHIFT,
    STEP,
    WINDOW,
)
from fastbspline.kernels.primitives import (
    count_at_most,
    exact_multiply_add,
    if_less,
    load,
    read,
    read_word,
    scratch,
    to_bits,
)
from fastbspline.runtime.compile import Floats, FloatsOut, IndicesOut, inlined, kernel

BucketMap = tuple[float, float, float, int, int]

# The largest number of periods that a float64 quotient counts exactly.
_EXACT_TURNS = 2.0**52


@inlined
def bucket_map(search: Floats) -> BucketMap:
    shift = read_word(search, SHIFT) & 63
    return search[ORIGIN], search[LOWEST], search[HIGHEST], to_bits(search[BASE]), shift


@inlined
def bucket_of(mapping: BucketMap, x: float) -> int:
    """The leading bits of x - origin: linear in x if the origin is far, logarithmic if near."""
    origin, lowest, highest, base, shift = mapping
    y = x - origin
    y = if_less(lowest, y, y, lowest)
    y = if_less(y, highest, y, highest)
    return (to_bits(y) - base) >> shift


@inlined
def breaks_reached(search: Floats, row: int, x: float) -> int:
    return count_at_most(load(search, BREAKS + row, WINDOW), x)


@inlined
def advance(search: Floats, row: int, step: int, last: int, x: float) -> int:
    """One step of a bisection: `step` rows on, if x lies at least that far."""
    ahead = min(row + step, last)
    return row + ((ahead - row) & -int(read(search, ahead, BREAKS - 1) <= x))


@inlined
def find_row(search: Floats, x: float) -> int:
    """The row of one point. NaN gets a valid row."""
    row = read_word(search, read_word(search, BUCKETS) + bucket_of(bucket_map(search), x))
    reached = breaks_reached(search, row, x)
    row += reached
    if rarely(reached == WINDOW):
        step, last = read_word(search, STEP), read_word(search, PIECES) + 3
        while step >= WINDOW:
            row = advance(search, row, step, last, x)
            step >>= 1
        row += breaks_reached(search, row, x)
    return row


@inlined
def _rows_on_lattice(search: Floats, x: Floats, rows: IndicesOut) -> bool:
    """Compute rows by arithmetic; False if a point is outside or too near a knot to be sure."""
    lo, hi, margin = search[LO], search[HI], search[LATTICE_MARGIN]
    origin, scale = search[LATTICE_ORIGIN], search[LATTICE_SCALE]
    top = read_word(search, PIECES) + 1.5
    doubts = 0
    for p in range(len(x)):
        position = (x[p] - origin) * scale + 3.0
        position = if_less(2.5, position, position, 2.5)
        position = if_less(position, top, position, top)
        row = np.int32(position)
        rows[p] = row
        sure = (abs(position - row - 0.5) < margin) & (x[p] > lo) & (x[p] < hi)
        doubts += not sure
    return doubts == 0


@kernel
def find_rows(search: Floats, x: Floats, rows: IndicesOut) -> None:
    """The rows of at most BLOCK points: `find_row`, with each stage as a loop of its own."""
    crowded = scratch(BLOCK, 0)
    never_inline()
    if search[LATTICE_MARGIN] > 0 and _rows_on_lattice(search, x, rows):
        return
    mapping, buckets = bucket_map(search), read_word(search, BUCKETS)
    for p in range(len(x)):
        rows[p] = bucket_of(mapping, x[p])
    count = 0
    for p in range(len(x)):
        row = read_word(search, buckets + int(rows[p]))
        reached = breaks_reached(search, row, x[p])
        rows[p] = row + reached
        if reached == WINDOW:
            crowded[count] = p
            count += 1
    # Points in crowded buckets bisect in step with each other, so their loads overlap.
    step, last = read_word(search, STEP), read_word(search, PIECES) + 3
    while step >= WINDOW:
        for i in range(count):
            at = np.uint32(crowded[i])
            rows[at] = advance(search, int(rows[at]), step, last, x[at])
        step >>= 1
    for i in range(count):
        at = np.uint32(crowded[i])
        rows[at] += breaks_reached(search, int(rows[at]), x[at])


@inlined
def _wrap_near(x: float, lo: float, hi: float) -> float:
    """`wrap` without a branch, for x within _EXACT_TURNS periods."""
    period = hi - lo
    phase = exact_multiply_add(-np.floor((x - lo) / period), period, x - lo)
    inside = lo + if_less(phase, 0.0, phase + period, phase)
    inside = if_less(hi, inside, hi, inside)
    return float(if_less(x, lo, inside, if_less(hi, x, inside, x)))


@kernel
def _wrap_far(x: float, lo: float, hi: float) -> float:
    never_inline()
    inside = lo + np.float64(x - lo) % (hi - lo)
    return float(if_less(hi, inside, hi, inside))


@inlined
def wrap(x: float, lo: float, hi: float) -> float:
    """lo + (x - lo) mod (hi - lo), with x unchanged inside the domain. Infinity gives NaN."""
    if abs(x - lo) < _EXACT_TURNS * (hi - lo):
        return _wrap_near(x, lo, hi)
    return _wrap_far(x, lo, hi)


@kernel
def wrap_points(lo: float, hi: float, x: Floats, wrapped: FloatsOut) -> None:
    never_inline()
    far = 0
    for p in range(len(x)):
        wrapped[p] = _wrap_near(x[p], lo, hi)
        far += abs(x[p] - lo) >= _EXACT_TURNS * (hi - lo)
    if far:
        for p in range(len(x)):
            wrapped[p] = wrap(x[p], lo, hi)


@inlined
def locate_block(search: Floats, x: Floats, spare: FloatsOut, rows: IndicesOut) -> bool:
    """Fill in the rows of at most BLOCK points. True if they were wrapped, into `spare`."""
    periodic = read_word(search, RULE) == PERIODIC
    if periodic:
        wrap_points(search[LO], search[HI], x, spare)
        x = spare[: len(x)]
    find_rows(search, x, rows)
    return periodic

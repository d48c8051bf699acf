"""Evaluates a spline from its search table and piece table."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastbspline.kernels.hints import rarely
from fastbspline.kernels.layout import (
    BLOCK,
    BREAKS,
    HI,
    LO,
    MAX_TABLE_DEGREE,
    PERIODIC,
    PIECES,
    RULE,
    compiled_row_length,
)
from fastbspline.kernels.primitives import (
    Lanes,
    call_c,
    count_at_most,
    if_less,
    load,
    multiply_add,
    read,
    read_pairs,
    read_word,
    scratch,
    spread,
    store,
)
from fastbspline.kernels.quads import four_at, times
from fastbspline.kernels.search import find_row, locate_block, wrap
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, inlined, kernel

_ORDERS = MAX_TABLE_DEGREE + 1
#: j! / (j - nu)! at [nu * _ORDERS + j]: what differentiating nu times does to u^j.
FALLING = np.array([math.perm(j, nu) for nu in range(_ORDERS + 1) for j in range(_ORDERS)], float)


@inlined
def far_values(
    pieces: Floats, row: int, k: int, width: int, output: int, count: int, x: float, nu: int
) -> Lanes:
    """`piece_values` where u is not finite: a leading zero must not turn infinity into NaN."""
    distance, scale = x - read(pieces, row, 0), read(pieces, row, 1)
    missing = load(pieces, row + 2 + output, count) * (0.0 if x == x else x)
    value = spread(0.0, missing)
    for j in range(k, nu - 1, -1):
        term = load(pieces, row + 2 + j * width + output, count) * read(FALLING, nu * _ORDERS, j)
        grown = value * scale * distance + term
        value = if_less(value, 0.0, grown, if_less(0.0, value, grown, term))
    for _ in range(nu):
        value *= scale
    return value + missing


@inlined
def horner(
    pieces: Floats, row: int, k: int, width: int, output: int, count: int, u: Lanes, nu: int
) -> Lanes:
    """`piece_values` at a finite u."""
    terms = row + 2 + output
    value = spread(load(pieces, terms + k * width, count), u)
    if nu == 0:
        for j in range(k):
            value = multiply_add(value, u, load(pieces, terms + (k - 1 - j) * width, count))
        return value
    value *= read(FALLING, nu * _ORDERS, k)
    for j in range(k - 1, 0, -1):
        if j >= nu:
            term = load(pieces, terms + j * width, count) * read(FALLING, nu * _ORDERS, j)
            value = multiply_add(value, u, term)
    for j in range(k):
        if j < nu:
            value *= read(pieces, row, 1)
    return value


@inlined
def piece_values(
    pieces: Floats, row: int, k: int, width: int, output: int, count: int, x: float, nu: int
) -> Lanes:
    """`count` outputs, from `output` on, of the row that starts at `row`, for 0 <= nu <= k + 1."""
    u = (x - read(pieces, row, 0)) * read(pieces, row, 1)
    if rarely(not abs(u) < 1e308):
        return far_values(pieces, row, k, width, output, count, x, nu)
    return horner(pieces, row, k, width, output, count, u, nu)


@inlined
def locate(search: Floats, x: float) -> tuple[int, float]:
    """The row of one point, and the point, wrapped if periodic."""
    if read_word(search, RULE) == PERIODIC:
        x = wrap(x, search[LO], search[HI])
    return find_row(search, x), x


@inlined
def _common_row(search: Floats, x: Floats) -> int:
    """The row of the one piece that holds all of x, as is usual if x is sorted; else 0."""
    row = find_row(search, x[0])
    if not 2 <= row < read_word(search, PIECES) + 2:
        return 0
    left, right = search[BREAKS + row - 1], search[BREAKS + row]
    if abs(x[-1] - x[0]) >= right - left:
        return 0
    inside = 0
    for p in range(len(x)):
        inside += (x[p] >= left) & (x[p] < right)
    return row if inside == len(x) else 0


@inlined
def _by_fours(pieces: Floats, k: int, rows: Indices, x: Floats, out: FloatsOut) -> int:
    """Values of a scalar spline, a point a lane, until one is far. Returns how many that was."""
    # The terms of four pieces, laid out as one row of four outputs.
    row, length = scratch(4 * k + 10, 0.0), compiled_row_length(k, 1)
    for quad in range(len(x) >> 2):
        p = 4 * quad
        at = times(four_at(rows, p), length)
        centre, scale = read_pairs(pieces, at)
        u = (load(x, p, 4) - centre) * scale
        if rarely(count_at_most(u * u, 1e308) < 4):
            return p
        for j in range(0, k + 1, 2):
            even, odd = read_pairs(pieces[2 + j :], at)
            store(row, 2 + 4 * j, even)
            store(row, 6 + 4 * j, odd)
        store(out, p, horner(row, 0, k, 4, 0, 4, u, 0))
    return len(x) & -4


@functools.cache
def point_evaluator(k: int) -> Callable[[Floats, Floats, float, int], float]:
    """The kernel for one point of a scalar spline of degree k."""

    @kernel
    def evaluate_point(search: Floats, pieces: Floats, x: float, nu: int) -> float:
        row, x = locate(search, x)
        start = row * compiled_row_length(k, 1)
        return float(piece_values(pieces, start, k, 1, 0, 1, x, min(nu, k + 1))[0])

    return evaluate_point


@functools.cache
def array_evaluator(
    k: int, width: int, differentiates: bool
) -> Callable[[Floats, Floats, int, Floats, FloatsOut], None]:
    """The kernel for many points of a spline of degree k. With one output, `out` may be x."""

    @kernel
    def evaluate(search: Floats, pieces: Floats, nu: int, x: Floats, out: FloatsOut) -> None:
        rows, spare = scratch(BLOCK, np.int32(0)), scratch(BLOCK, 0.0)
        length, order = compiled_row_length(k, width), min(nu, k + 1) if differentiates else 0
        for start in range(0, len(x), BLOCK):
            points = x[start : start + BLOCK]
            if width == 1 and len(points) == BLOCK:
                row = _common_row(search, points) * length
                if row:
                    for p in range(0, BLOCK, 4):
                        u = (load(points, p, 4) - read(pieces, row, 0)) * read(pieces, row, 1)
                        store(out, start + p, horner(pieces, row, k, 1, 0, 1, u, order))
                    continue
            if locate_block(search, points, spare, rows):
                points = spare[: len(points)]
            done = 0
            if width == 1 and not differentiates:
                done = _by_fours(pieces, k, rows, points, out[start:])
            for p in range(max(done, 0), len(points)):
                row = int(rows[p]) * length
                values = piece_values(pieces, row, k, width, 0, width, points[p], order)
                store(out, (start + p) * width, values)

    return evaluate


@kernel
def evaluate_in_c(
    address: int, width: int, search: Floats, pieces: Floats, nu: int, x: Floats, out: FloatsOut
) -> None:
    """``fbs_evaluate``. Arrays cross from Python sooner through numba than through cffi."""
    call_c(address, (search, pieces, np.int32(width), np.int32(nu), len(x), x, out))

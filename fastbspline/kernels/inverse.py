"""The solution of s(x) = y nearest to a guess, for a spline or along one axis of a table.

A piece stays within the range of its k + 1 coefficients. So the search walks outward from the
guess past coefficients that lie on one side of y, and solves only the pieces that may reach it.

The **bounds** of a spline let that walk take O(log n) steps. They hold the least and the greatest
of each block of 8 coefficients, then those of each block of 64, and so on.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbspline.kernels.axis_table import Orders, place_point, places_of, weigh
from fastbspline.kernels.hints import constant_or, never_inline
from fastbspline.kernels.layout import DEGREE, HI, LO, PIECES, SPANS, constant_degree
from fastbspline.kernels.primitives import if_less, multiply_add, read, read_word, scratch, write
from fastbspline.kernels.roots import root_finder
from fastbspline.kernels.scan import EPS, LARGEST
from fastbspline.kernels.search import find_row
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    by_constants,
    inlined,
    kernel,
    recursive,
)

#: The search of one piece keeps about k^2 floats on the stack.
MAX_INVERSE_DEGREE = 100

_find_roots = by_constants(root_finder)
_BITS = 3

#: c, the line's first entry in it and its stride, then the table's strides, weights and orders, and
#: the axis that the line runs along. For a spline of one variable, the three tuples are empty.
Line = tuple[Floats, int, int, Any, Any, Any, int]


def bounds_length(count: int) -> int:
    """Floats enough for the bounds of that many coefficients."""
    return 2 * (count // 7 + 12)


compiled_bounds_length = inlined(bounds_length)


@inlined
def _blocks(count: int, level: int) -> int:
    return ((count - 1) >> _BITS * level) + 1


@kernel
def build_bounds(c: Floats, bounds: FloatsOut) -> None:
    level, below, start = 0, 0, 0
    while _blocks(len(c), level) > 1:
        count = _blocks(len(c), level)
        for block in range(_blocks(len(c), level + 1)):
            least, most = np.inf, -np.inf
            for i in range(block << _BITS, min((block + 1) << _BITS, count)):
                low = read(bounds, below, 2 * i) if level else read(c, i, 0)
                high = read(bounds, below, 2 * i + 1) if level else low
                least, most = if_less(low, least, low, least), if_less(most, high, high, most)
            write(bounds, start, 2 * block, least)
            write(bounds, start, 2 * block + 1, most)
        level += 1
        below, start = start, start + 2 * _blocks(len(c), level)


@recursive
def _across(c: Floats, at: int, strides: Any, weights: Any, orders: Any, axis: int) -> Any:
    """The weighted sum of c over every axis but one, and the sum of its terms' sizes."""
    if len(orders) == 0:
        return read(c, at, 0), abs(read(c, at, 0))
    total = size = 0.0
    for i in range(1 if axis == 0 else orders[0]):
        inner = _across(c, at + i * strides[0], strides[1:], weights[1:], orders[1:], axis - 1)
        weight = 1.0 if axis == 0 else weights[0][i]
        total = multiply_add(weight, inner[0], total)
        size = multiply_add(abs(weight), inner[1], size)
    return total, size


@inlined
def _coefficient(line: Line, i: int) -> Any:
    c, start, stride, strides, weights, orders, axis = line
    return _across(c, start + i * stride, strides, weights, orders, axis)


@inlined
def _skip(c: Floats, bounds: Floats, i: int, way: int, side: float, reach: float) -> int:
    """The first index from i on, in direction `way`, with side * c <= reach; or one outside c."""
    level, start, entry = 0, 0, (1 << _BITS) - 1 if way < 0 else 0
    while 0 <= i < _blocks(len(c), level):
        nearest = read(bounds, start + 2 * i, int(side < 0)) if level else read(c, i, 0)
        if side * nearest > reach:
            i += way
            if i & ((1 << _BITS) - 1) == entry and 0 <= i < _blocks(len(c), level):
                start += 2 * _blocks(len(c), level) if level else 0
                level, i = level + 1, i >> _BITS
        elif level:
            level -= 1
            start -= 2 * _blocks(len(c), level) if level else 0
            i = min((i << _BITS) + entry, _blocks(len(c), level) - 1)
        else:
            return i
    return -1 if way < 0 else len(c)


@inlined
def _load_piece(line: Line, first: int, window: FloatsOut) -> tuple[float, float, float]:
    """Put a piece's coefficients in `window`, and return their range and the size of their terms.

    The size is NaN unless they are finite.
    """
    least, most, largest, finite = np.inf, -np.inf, 0.0, True
    for j in range(len(window)):
        entry, size = _coefficient(line, first + j)
        window[j], largest = entry, if_less(largest, size, size, largest)
        least, most = if_less(entry, least, entry, least), if_less(most, entry, entry, most)
        finite &= abs(entry) <= LARGEST
    return least, most, largest if finite else np.nan


@inlined
def _nearest_in_piece(
    degree: int, t: Floats, window: Floats, k: int, y: float, guess: float, slack: float
) -> float:
    """The nearest solution for y or, failing that, for y - slack or y + slack."""
    work, roots = scratch((k + 2) * (k + 1), 0.0), scratch(k + 2, 0.0)
    best = np.nan
    for level in (y, y - slack, y + slack):
        for i in range(_find_roots((degree,), (t, window, k, level, work, roots))):
            if not abs(best - guess) <= abs(roots[i] - guess):
                best = roots[i]
        if best == best or slack == 0:
            break
    return best


@inlined
def _find_nearest(
    degree: int, search: Floats, t: Floats, line: Line, bounds: Floats, y: float, guess: float
) -> float:
    k = constant_or(degree, read_word(search, DEGREE))
    window = scratch(k + 1, 0.0)
    if not abs(y) <= LARGEST or guess != guess:
        return np.nan
    guess, spans = min(max(guess, search[LO]), search[HI]), read_word(search, SPANS)
    first = read_word(search, spans)
    last = read_word(search, spans + read_word(search, PIECES) + 3)
    span = start = read_word(search, spans + find_row(search, guess))
    # A table's sums over its other axes round too, also where k is 0.
    rounding = 4 * (k + (len(line[5]) > 1)) * EPS
    best, distance, way, turned = np.nan, np.inf, 0, False
    while True:
        if not first <= span <= last or way * (t[span + (way < 0)] - guess) >= distance:
            if turned:
                return best
            turned, way = True, -way
            span = start + way
            continue
        least, most, size = _load_piece(line, span - k, window)
        if size != size:
            return np.nan
        if way == 0:
            # Downhill first: a root there bounds the walk the other way.
            way = 1 if (y > window[k // 2]) == (window[k] >= window[0]) else -1
        noise, left, right = rounding * size, t[span], t[span + 1]
        if least - noise <= y <= most + noise:
            if left < right:
                x = min(max(guess, left), right)
                if max(most - y, y - least) > noise:
                    # The root finder allows for the rounding of `window`, unless terms cancelled.
                    slack = noise if size > 2 * max(most, -least) else 0.0
                    near = t[span - k : span + k + 2]
                    x = _nearest_in_piece(degree, near, window, k, y, guess, slack)
                if x == right == t[span + k + 1] and span < last:
                    # The spline may jump here, and the knot belongs to the next piece.
                    x = np.nextafter(right, left)
                if abs(x - guess) < distance:
                    best, distance = x, abs(x - guess)
            span += way
            continue
        side, i = 1.0 if y < least else -1.0, span + 1 if way > 0 else span - k - 1
        if len(bounds):
            i = _skip(line[0], bounds, i, way, side, side * y + rounding * abs(y))
        else:
            while first - k <= i <= last and way * (t[i + (k + 1) * (way < 0)] - guess) < distance:
                entry, size = _coefficient(line, i)
                if not side * (entry - y) > rounding * size:
                    break
                i += way
        span = i if way > 0 else i + k if i >= 0 else -1


@functools.cache
def line_inverter(degree: int) -> Callable[..., None]:
    """The kernel for a real scalar spline, with one guess for each y or one for all."""

    @kernel
    def invert(
        search: Floats,
        t: Floats,
        c: Floats,
        bounds: Floats,
        y: Floats,
        guess: Floats,
        out: FloatsOut,
    ) -> None:
        never_inline()
        for p in range(len(y)):
            line, near = (c, 0, 1, (), (), (), 0), read(guess, min(p, len(guess) - 1), 0)
            out[p] = _find_nearest(degree, search, t, line, bounds, y[p], near)

    return invert


@functools.cache
def table_inverter(orders: Orders) -> Callable[..., None]:
    """The kernel for a real scalar table. The coordinate of each point on `axis` is its guess."""
    ndim, degree = len(orders), constant_degree(orders[0] - 1) if len(set(orders)) == 1 else -1

    @kernel
    def invert(axes: Floats, c: Floats, axis: int, y: Floats, x: Floats, out: FloatsOut) -> None:
        pieces, u = scratch(ndim, 0), scratch(ndim, 0.0)
        never_inline()
        places = places_of(axes, orders, 0, 1)
        search_start, _, _, stride, knots_start = places[axis]
        search, t = axes[search_start:], axes[knots_start:]
        for p in range(len(y)):
            moves = place_point(axes, places, orders, x[p * ndim :], 0, pieces, u)
            strides, weights, _ = weigh(axes, places, orders, 0, pieces, u, 0, False)
            line = (c, sum(moves) - moves[axis], stride, strides, weights, orders, axis)
            out[p] = _find_nearest(degree, search, t, line, c[:0], y[p], x[p * ndim + axis])

    return invert

"""The arc length of a spline: its speed, integrated piece by piece on cells that are halved.

A piece runs from u = 0 to 1. Its *hodograph* holds the k Bezier points of each output's derivative
in u, divided by k, and then their largest magnitudes. The polynomial of those bounds the speed's
terms, so it is both a unit in which no square overflows and the scale of the rounding.
"""

import math
from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.calculus import end_spans, period_part
from fastbspline.kernels.hints import never_inline
from fastbspline.kernels.layout import LINEAR, PERIODIC, POLYNOMIAL
from fastbspline.kernels.primitives import (
    Lanes,
    if_less,
    load,
    multiply_add,
    read,
    scratch,
    spread,
    store,
)
from fastbspline.kernels.refinement import bezier_form, last_at_most
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel

Order = Annotated[NDArray[np.intp], numba.types.Array(numba.intp, 1, "C", readonly=True)]

#: A quadrature is this many nodes in [0, 1], their weights, and the weights that give its error.
NODES = 24
_LANES = 8
# A cell's error may be this share of its piece's length, and this share of its terms a degree.
_AIM, _ROUNDING = 1e-14, 2e-16
_MOST_HALVINGS = 50


@inlined
def _find_hodograph(t: Floats, c: Floats, k: int, span: int, hodograph: FloatsOut) -> None:
    width, h = len(hodograph) // k - 1, t[span + 1] - t[span]
    largest = hodograph[width * k :]
    for i in range(k):
        largest[i] = 0.0
    for o in range(width):
        own = hodograph[o * k :]
        for i in range(k):
            at = (span - k + i) * width + o
            own[i] = (c[at + width] - c[at]) * (h / (t[span + i + 1] - t[span + i + 1 - k]))
        bezier_form(t, span, k - 1, own)
        for i in range(k):
            largest[i] = max(largest[i], abs(own[i]))


@inlined
def _de_casteljau(points: Floats, at: int, k: int, v: Lanes, u: Lanes, d: FloatsOut) -> Lanes:
    """The polynomial of the k points from `at` on, where v is 1 - u."""
    for i in range(k):
        store(d, i * _LANES, spread(read(points, at, i), u))
    for count in range(k - 1, 0, -1):
        for i in range(count):
            left, right = load(d, i * _LANES, _LANES), load(d, (i + 1) * _LANES, _LANES)
            store(d, i * _LANES, multiply_add(v, left, u * right))
    return load(d, 0, _LANES)


@kernel
def _mean_speed(
    hodograph: Floats, k: int, quadrature: Floats, start: float, reach: float
) -> tuple[float, float]:
    """The mean from u = `start` over `reach`, and its error beyond what rounding explains."""
    d, units, squares = scratch(k * _LANES, 0.0), scratch(NODES, 0.0), scratch(NODES, 0.0)
    never_inline()
    last = len(hodograph) - k
    for node in range(0, NODES, _LANES):
        u = start + reach * load(quadrature, node, _LANES)
        v = 1.0 - u
        sizes = if_less(v, 0.0, u - 1.0, v), if_less(u, 0.0, 0.0 - u, u)
        unit = _de_casteljau(hodograph, last, k, sizes[0], sizes[1], d)
        divisor, square = if_less(0.0, unit, unit, 1.0), spread(0.0, u)
        for at in range(0, last, k):
            share = _de_casteljau(hodograph, at, k, v, u, d) / divisor
            square = multiply_add(share, share, square)
        store(units, node, unit)
        store(squares, node, square)
    mean = error = terms = 0.0
    for node in range(NODES):
        speed = units[node] * math.sqrt(squares[node])
        mean += read(quadrature, NODES, node) * speed
        terms += read(quadrature, NODES, node) * units[node]
        error += read(quadrature, 2 * NODES, node) * speed
    return mean, abs(error) - _ROUNDING * k * terms


@inlined
def _adapted(hodograph: Floats, k: int, quadrature: Floats, start: float, reach: float) -> float:
    """The integral of the speed, over a binary tree of cells that is walked from the left."""
    length = allowed = 0.0
    cell = depth = 0
    while depth or not cell:
        step = reach / (1 << depth)
        mean, error = _mean_speed(hodograph, k, quadrature, start + cell * step, step)
        allowed = max(allowed, _AIM * mean * step)
        if error * step > allowed and depth < _MOST_HALVINGS:
            cell, depth = 2 * cell, depth + 1
            continue
        length += mean * step
        cell += 1
        while cell % 2 == 0:
            cell, depth = cell // 2, depth - 1
    return length


@kernel
def _length(
    t: Floats, c: Floats, k: int, rule: int, quadrature: Floats, a: float, b: float, work: FloatsOut
) -> float:
    """From a to b >= a. Outside the domain, only the linear and polynomial rules move on."""
    never_inline()
    (first, last), length = end_spans(t, k), 0.0
    start = last_at_most(t, first, last, a)
    for span in range(start, last_at_most(t, start, last, b) + 1):
        lo, hi = t[span], t[span + 1]
        if lo == hi:
            continue
        _find_hodograph(t, c, k, span, work)
        left = a if rule == POLYNOMIAL and span == first else max(a, lo)
        right = b if rule == POLYNOMIAL and span == last else min(b, hi)
        if left < right:
            h = hi - lo
            length += _adapted(work, k, quadrature, (left - lo) / h, (right - left) / h)
        if rule == LINEAR and span == first and a < lo:
            length += _mean_speed(work, k, quadrature, 0.0, 0.0)[0] / (hi - lo) * (min(b, lo) - a)
        if rule == LINEAR and span == last and hi < b:
            length += _mean_speed(work, k, quadrature, 1.0, 0.0)[0] / (hi - lo) * (b - max(a, hi))
    return k * length


@kernel
def measure(
    t: Floats,
    c: Floats,
    k: int,
    rule: int,
    quadrature: Floats,
    stops: FloatsOut,
    order: Order,
    work: FloatsOut,
) -> float:
    """Replace each stop by its signed distance along the curve, and return the whole length.

    Distances run both ways from the stop nearest the domain's start, so that a far one cannot
    swamp the others. `order` sorts the stops, and `work` has room for a hodograph.
    """
    lo, hi = t[k], t[-k - 1]
    pivot = 0
    for i in range(1, len(order)):
        if abs(stops[order[i]] - lo) < abs(stops[order[pivot]] - lo):
            pivot = i
    origin, whole = stops[order[pivot]], 0.0
    for way in (1, -1):
        distance, here = 0.0, origin
        for i in range(pivot + way, len(order) if way > 0 else -1, way):
            there = stops[order[i]]
            start, stop = min(here, there), max(here, there)
            for part in range(3 if rule == PERIODIC else 1):
                a, b, times = period_part(rule == PERIODIC, part, start, stop, lo, hi)
                if k and times and a < b:
                    distance += times * _length(t, c, k, rule, quadrature, a, b, work)
            here, stops[order[i]] = there, way * distance
        whole += distance
    stops[order[pivot]] = 0.0
    return whole

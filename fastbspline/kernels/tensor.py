"""Tensor-product splines: one set of weights an axis, then one contraction.

The contractions start at `at`, a point's first coefficient. They always find the gradient too;
where it is not stored, the compiler drops that work.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from fastbspline.kernels.axis_table import Orders, Weighed, places_of, weigh
from fastbspline.kernels.hints import hidden, prefetch, rarely, variable
from fastbspline.kernels.layout import BLOCK
from fastbspline.kernels.placing import SPARE, block_placer
from fastbspline.kernels.primitives import (
    Lanes,
    four_totals,
    load,
    multiply_add,
    multiply_add_each,
    scratch,
    store,
    total,
    write,
    zeros_for,
)
from fastbspline.runtime.backend import c_kernel
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    by_constants,
    inlined,
    kernel,
    recursive,
)

#: From this many outputs on, lanes run across the outputs alone.
WIDE = 8
# Unrolling more axes than this takes minutes to compile.
_UNROLLED_AXES = 3
# About so many runs of coefficients are on their way at a time, unless one point has far more.
_LINES_AHEAD, _MOST_LINES = 32, 64
# Runs within so many floats, as in strips, need one fetch: the processor brings the rest.
_NEIGHBOURS = 16
# With so few terms, the sums across lanes weigh enough to be done for four points at once.
_FEW_TERMS = 16

_place_block = by_constants(block_placer)


@recursive
def _contract(
    c: Floats, at: int, strides: Any, weights: Any, slopes: Any, orders: Orders, count: int
) -> Any:
    """Sum `count` neighbouring floats over some axes: the value, then its derivative along each."""
    if len(orders) == 0:
        return (load(c, at, count),)
    sums = zeros_for(count, orders)
    slope = sums[0]
    for i in range(orders[0] if len(orders) <= _UNROLLED_AXES else hidden(orders[0])):
        inner = _contract(c, at, strides[1:], weights[1:], slopes[1:], orders[1:], count)
        sums = multiply_add_each(weights[0][i], inner, sums)
        slope = multiply_add(slopes[0][i], inner[0], slope)
        at += strides[0]
    return (sums[0], slope) + sums[1:]


@recursive
def _totals(sums: Any, weights: Lanes) -> Any:
    if len(sums) == 0:
        return ()
    return (total(sums[0] * weights),) + _totals(sums[1:], weights)


@inlined
def _lines(c: Floats, at: int, point: Weighed, orders: Orders) -> Any:
    """`_contract` over all but the last axis of a scalar table."""
    strides, weights, slopes = point
    return _contract(c, at, strides[:-1], weights[:-1], slopes[:-1], orders[:-1], orders[-1])


@inlined
def contract_scalar(c: Floats, at: int, point: Weighed, orders: Orders) -> Any:
    """The value and then the gradient, as one tuple. Lanes run along the last axis."""
    sums, (_, weights, slopes) = _lines(c, at, point, orders), point
    return _totals(sums, weights[-1]) + _totals(sums[:1], slopes[-1])


@inlined
def contract_narrow(
    c: Floats,
    at: int,
    point: Weighed,
    orders: Orders,
    width: int,
    run: int,
    value: FloatsOut,
    gradient: FloatsOut,
    to: int,
    differentiates: bool,
) -> None:
    """Store result number `to`, with lanes along the `run` floats of the last axis and outputs."""
    line, ndim = scratch(run, 0.0), len(orders)
    strides, weights, slopes = point
    sums = _contract(c, at, strides[:-1], weights[:-1], slopes[:-1], orders[:-1], run)
    for i in range(ndim if differentiates else 1):
        store(line, 0, sums[i])
        last = _contract(line, 0, (width,), weights[-1:], slopes[-1:], orders[-1:], width)
        if i > 0:
            store(gradient, (to * ndim + i - 1) * width, last[0])
            continue
        store(value, to * width, last[0])
        if differentiates:
            store(gradient, (to * ndim + ndim - 1) * width, last[1])


@inlined
def contract_wide(
    c: Floats,
    at: int,
    point: Weighed,
    orders: Orders,
    width: int,
    count: int,
    value: FloatsOut,
    gradient: FloatsOut,
    to: int,
    differentiates: bool,
) -> None:
    """Store result number `to`, `count` <= `width` outputs at a time. The last may overlap."""
    strides, weights, slopes = point
    for chunk in range(0, width, count):
        output = min(chunk, width - count)
        sums = _contract(c, at + output, strides, weights, slopes, orders, count)
        store(value, to * width + output, sums[0])
        for axis in range(len(orders) if differentiates else 0):
            store(gradient, (to * len(orders) + axis) * width + output, sums[axis + 1])


@recursive
def _fetch_each(c: Floats, at: int, places: Any, orders: Orders) -> None:
    """Start to fetch the float at `at`, and those a whole number of steps on along some axes."""
    if len(orders) == 0:
        prefetch(c, at)
        return
    for i in range(orders[0]):
        _fetch_each(c, at + i * places[0][3], places[1:], orders[1:])


@inlined
def _fetch(c: Floats, at: int, current: int, places: Any, orders: Orders) -> None:
    """Start to fetch the coefficients of a later point than the `current` one."""
    if len(orders) == 1:
        prefetch(c, at)
    elif orders[-2] * places[-2][3] <= _NEIGHBOURS:
        _fetch_each(c, at + places[-2][3], places, orders[:-2])
    elif at != current:
        _fetch_each(c, at, places, orders[:-1])


#: (the address of ``fbs_locate_column``, axes, c, width, nu, x, value, gradient)
TensorEvaluator = Callable[[int, Floats, Floats, int, int, Floats, FloatsOut, FloatsOut], None]


@functools.cache
def tensor_evaluator(
    orders: Orders, usual_width: int, any_nu: bool, gradient_too: bool, is_cached: bool = False
) -> TensorEvaluator:
    """The kernel for many points. `usual_width` is the number of outputs, or -1 from WIDE on.

    A table that `is_cached` needs no coefficients fetched ahead.
    """
    ndim, narrow = len(orders), max(usual_width, 1)
    run, lines = orders[-1] * narrow, math.prod(orders[:-1])
    ahead = (
        min(max(_LINES_AHEAD // lines, 3), SPARE) if lines <= _MOST_LINES and not is_cached else 0
    )
    in_fours = usual_width == 1 and not gradient_too and math.prod(orders) <= _FEW_TERMS
    four_runs, in_c = 4 * run if in_fours else 4, c_kernel is not None

    @kernel
    def evaluate(
        address: int,
        axes: Floats,
        c: Floats,
        any_width: int,
        nu: int,
        x: Floats,
        value: FloatsOut,
        gradient: FloatsOut,
    ) -> None:
        pieces, u = scratch(ndim * (BLOCK + 1), 0), scratch(ndim * (BLOCK + 1), 0.0)
        firsts, terms = scratch(BLOCK + SPARE, 0), scratch(four_runs, 0.0)
        width, nu = any_width if usual_width < 0 else usual_width, nu if any_nu else 0
        places = places_of(axes, orders, variable(0), width)
        sure, unsure = variable(True), variable(False)
        for start in range(0, len(x) // ndim, BLOCK):
            block = x[start * ndim : (start + BLOCK) * ndim]
            count, done = len(block) // ndim, 0
            finite = _place_block((ndim, in_c), (address, axes, width, block, pieces, u, firsts))
            # Weights are made a point ahead, so that a contraction never waits for them.
            upcoming = weigh(axes, places, orders, nu, pieces, u, variable(0), unsure)
            if in_fours:
                for quad in range(count >> 2 if finite else 0):
                    prefetch(x, (start + BLOCK + 4 * quad) * ndim)
                    for lane in range(4):
                        p, point = 4 * quad + lane, upcoming
                        if not is_cached:
                            _fetch(c, firsts[p + ahead], -1, places, orders)
                        upcoming = weigh(axes, places, orders, nu, pieces, u, (p + 1) * ndim, sure)
                        sums = _lines(c, firsts[p], point, orders)
                        store(terms, lane * run, sums[0] * point[1][-1])
                    store(value, start + 4 * quad, four_totals(load(terms, 0, four_runs)))
                    done += 4
            for p in range(max(done, 0), count):
                at, to, point = firsts[p], start + p, upcoming
                prefetch(x, (to + BLOCK) * ndim)
                if rarely(not finite):
                    upcoming = weigh(axes, places, orders, nu, pieces, u, (p + 1) * ndim, unsure)
                else:
                    upcoming = weigh(axes, places, orders, nu, pieces, u, (p + 1) * ndim, sure)
                if usual_width == 1:
                    results = contract_scalar(c, at, point, orders)
                    write(value, to, 0, results[0])
                    for axis in range(ndim if gradient_too else 0):
                        write(gradient, to * ndim, axis, results[axis + 1])
                elif usual_width < 0:
                    contract_wide(
                        c, at, point, orders, width, WIDE, value, gradient, to, gradient_too
                    )
                else:
                    contract_narrow(
                        c, at, point, orders, narrow, run, value, gradient, to, gradient_too
                    )
                if ahead:
                    _fetch(c, firsts[p + ahead], at, places, orders)

    return evaluate

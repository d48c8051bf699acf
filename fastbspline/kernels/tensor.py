"""Tensor-product splines: one set of weights an axis, then one contraction.

`orders` is a tuple with each axis's degree + 1, as literals. The functions that recurse over it
unfold at compile time, so one source serves every dimension and degree. They always find the
gradient too; where it is not stored, the compiler drops that work.

The **axis table** is one float64 array. ``csrc/fbs_tensor.h`` reads it too::

    for each axis: search, weights, knots, stride (64-bit integers) | each axis's three tables

The first three say where an axis's tables start. `weights` is the piece table of its k + 1
B-splines, and is empty above MAX_TABLE_DEGREE. `stride` counts the values of c in one step along
the axis. The orders of a mixed derivative are packed into one integer, a byte an axis.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbspline.kernels.cox_de_boor import weights_under_rule
from fastbspline.kernels.horner import piece_values
from fastbspline.kernels.layout import BLOCK, MAX_TABLE_DEGREE, SPANS
from fastbspline.kernels.primitives import (
    Lanes,
    hidden,
    load,
    multiply_add,
    multiply_add_each,
    one_less,
    prefetch,
    read,
    read_word,
    scratch,
    store,
    to_bits,
    total,
    write,
    zeros_for,
)
from fastbspline.kernels.search import locate_column
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    Indices,
    chosen_by_types,
    inlined,
    kernel,
    recursive,
)

Orders = tuple[int, ...]
#: Where an axis's search table, weights and spans (in words) start, its stride in floats, and
#: where its knots start.
Place = tuple[int, int, int, int, int]
#: A point's first coefficient and, for each axis, its stride, weights and their slopes.
Weighed = tuple[int, tuple[int, ...], tuple[Lanes, ...], tuple[Lanes, ...]]

FIELDS = 4
#: From this many outputs on, lanes run across the outputs alone.
WIDE = 8
# Unrolling more axes than this takes minutes to compile.
_UNROLLED_AXES = 3


def weight_row_length(order: int) -> int:
    """Floats in a row of an axis's piece table, padded so that loads cross no cache line."""
    return (order * order + 5) & -4


_weight_row_length = inlined(weight_row_length)


@recursive
def places_of(axes: Floats, orders: Orders, axis: int, width: int) -> Any:
    if len(orders) == 0:
        return ()
    search, weights = to_bits(read(axes, FIELDS * axis, 0)), to_bits(read(axes, FIELDS * axis, 1))
    spans = 2 * search + read_word(axes, 2 * search + SPANS)
    knots, stride = to_bits(read(axes, FIELDS * axis, 2)), to_bits(read(axes, FIELDS * axis, 3))
    place = (search, weights, spans, stride * width, knots)
    return (place,) + places_of(axes, orders[1:], axis + 1, width)


def _from_table(axes: Floats, place: Place, order: int, row: int, x: float, nu: int) -> Lanes:
    start = place[1] + row * _weight_row_length(order)
    return piece_values(axes, start, one_less(order), order, 0, order, x, nu)


def _from_knots(axes: Floats, place: Place, order: int, row: int, x: float, nu: int) -> Lanes:
    b, span = scratch(order, 0.0), read_word(axes, place[2] + row)
    weights_under_rule(axes[place[0] :], axes[place[4] :], span, one_less(order), nu, x, b)
    return load(b, 0, order)


def _source_of_weights(order: int) -> Callable[..., Lanes]:
    return _from_table if order <= MAX_TABLE_DEGREE + 1 else _from_knots


@chosen_by_types(lambda *types: _source_of_weights(getattr(types[2], "literal_value", 0)))
def _axis_weights(axes: Floats, place: Place, order: int, row: int, x: float, nu: int) -> Lanes:
    return _source_of_weights(order)(axes, place, order, row, x, nu)


@recursive
def weigh(
    axes: Floats, places: Any, orders: Orders, nu: int, rows: Indices, x: Floats, at: int, step: int
) -> Any:
    """The `Weighed` of a point. Its rows and coordinates lie `step` apart, from `at` on."""
    if len(orders) == 0:
        return 0, (), (), ()
    place, row, order = places[0], int(rows[np.uint64(at)]), orders[0]
    weights = _axis_weights(axes, place, order, row, read(x, at, 0), min(nu & 255, order))
    slopes = _axis_weights(axes, place, order, row, read(x, at, 0), 1)
    start = (read_word(axes, place[2] + row) - order + 1) * place[3]
    rest = weigh(axes, places[1:], orders[1:], nu >> 8, rows, x, at + step, step)
    return start + rest[0], (place[3],) + rest[1], (weights,) + rest[2], (slopes,) + rest[3]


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
def contract_scalar(c: Floats, point: Weighed, orders: Orders) -> Any:
    """The value and then the gradient, as one tuple. Lanes run along the last axis."""
    at, strides, weights, slopes = point
    sums = _contract(c, at, strides[:-1], weights[:-1], slopes[:-1], orders[:-1], orders[-1])
    return _totals(sums, weights[-1]) + _totals(sums[:1], slopes[-1])


@inlined
def contract_narrow(
    c: Floats,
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
    at, strides, weights, slopes = point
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
    at, strides, weights, slopes = point
    for chunk in range(0, width, count):
        output = min(chunk, width - count)
        sums = _contract(c, at + output, strides, weights, slopes, orders, count)
        store(value, to * width + output, sums[0])
        for axis in range(len(orders) if differentiates else 0):
            store(gradient, (to * len(orders) + axis) * width + output, sums[axis + 1])


#: (in_c, axes, c, width, nu, x, value, gradient)
TensorEvaluator = Callable[[int, Floats, Floats, int, int, Floats, FloatsOut, FloatsOut], None]


@functools.cache
def tensor_evaluator(
    orders: Orders, usual_width: int, any_nu: bool, gradient_too: bool
) -> TensorEvaluator:
    """The kernel for many points. `usual_width` is the number of outputs, or -1 from WIDE on."""
    ndim, narrow = len(orders), max(usual_width, 1)
    run, looks_ahead = orders[-1] * narrow, max(orders) > 2

    @kernel
    def evaluate(
        in_c: int,
        axes: Floats,
        c: Floats,
        any_width: int,
        nu: int,
        x: Floats,
        value: FloatsOut,
        gradient: FloatsOut,
    ) -> None:
        rows, columns = scratch(ndim * BLOCK, np.int32(0)), scratch(ndim * BLOCK, 0.0)
        width, nu = any_width if usual_width < 0 else usual_width, nu if any_nu else 0
        places, n = places_of(axes, orders, 0, width), len(x) // ndim
        for start in range(0, n, BLOCK):
            count = min(BLOCK, n - start)
            for axis in range(ndim):
                own, search = slice(axis * BLOCK, axis * BLOCK + count), axes[places[axis][0] :]
                locate_column(in_c, search, x[start * ndim + axis :], ndim, columns[own], rows[own])
            upcoming = weigh(axes, places, orders, nu, rows, columns, 0, BLOCK)
            for p in range(count):
                prefetch(x, (start + BLOCK + p) * ndim)
                # Weights are made a point ahead, so that a long contraction never waits for them.
                point, after = upcoming, min(p + 1, count - 1) if looks_ahead else p
                upcoming = weigh(axes, places, orders, nu, rows, columns, after, BLOCK)
                point = point if looks_ahead else upcoming
                if usual_width == 1:
                    results = contract_scalar(c, point, orders)
                    write(value, start, p, results[0])
                    for axis in range(ndim if gradient_too else 0):
                        write(gradient, (start + p) * ndim, axis, results[axis + 1])
                elif usual_width < 0:
                    contract_wide(
                        c, point, orders, width, WIDE, value, gradient, start + p, gradient_too
                    )
                else:
                    contract_narrow(
                        c, point, orders, narrow, run, value, gradient, start + p, gradient_too
                    )

    return evaluate

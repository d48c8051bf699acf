"""The weights of a point along each axis of a tensor product.

`orders` is a tuple with each axis's degree + 1, as literals. The functions that recurse over it
unfold at compile time, so one source serves every dimension and degree.

The **axis table** is one float64 array. ``csrc/fbs_tensor.h`` reads it too::

    for each axis: search, weights, knots, stride (64-bit integers) | the axes' three tables

The first three say where an axis's tables start; equal axes share them. `weights` is the piece
table of its k + 1 B-splines, and is empty above MAX_TABLE_DEGREE. `stride` counts the values of c
in one step along the axis. The orders of a mixed derivative are packed into one integer, a byte
an axis.

A coordinate is *placed* as a `piece`, where its row of `weights` starts, and that row's `u`.
Where u would not be finite, they are minus that start and the coordinate itself. Above
MAX_TABLE_DEGREE they are the knot span and the coordinate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastbspline.kernels.cox_de_boor import weights_under_rule
from fastbspline.kernels.hints import one_less, rarely
from fastbspline.kernels.horner import far_values, horner, locate
from fastbspline.kernels.layout import (
    BREAKS,
    LATTICE_MARGIN,
    LATTICE_ORIGIN,
    LATTICE_SCALE,
    MAX_TABLE_DEGREE,
    ROWS,
    SPANS,
)
from fastbspline.kernels.primitives import (
    Lanes,
    from_bits,
    if_less,
    load,
    multiply_add,
    read,
    read_word,
    scratch,
    to_bits,
    write,
)
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    Offsets,
    chosen_by_types,
    inlined,
    kernel,
    recursive,
)

Orders = tuple[int, ...]
#: Where an axis's search table, weights and spans (in words) start, its stride in floats, and
#: where its knots start.
Place = tuple[int, int, int, int, int]
#: For each axis, its stride, the weights of a point and their slopes.
Weighed = tuple[tuple[int, ...], tuple[Lanes, ...], tuple[Lanes, ...]]

FIELDS = 4


def weight_row_length(order: int) -> int:
    """Floats in a row of an axis's piece table, padded so that loads cross no cache line."""
    return (order * order + 5) & -4


compiled_weight_row_length = inlined(weight_row_length)


@kernel
def enter_axis(
    axis: int,
    start: int,
    weights: int,
    knots: int,
    stride: int,
    search: Floats,
    t: Floats,
    axes: FloatsOut,
) -> None:
    """Write all of an axis but its weights."""
    for field, value in enumerate((start, weights, knots, stride)):
        write(axes, FIELDS * axis, field, from_bits(value))
    for i in range(len(search)):
        write(axes, start, i, search[i])
    for i in range(len(t)):
        write(axes, knots, i, t[i])


@inlined
def place_of(axes: Floats, axis: int, width: int) -> Place:
    search, weights = to_bits(read(axes, FIELDS * axis, 0)), to_bits(read(axes, FIELDS * axis, 1))
    spans = 2 * search + read_word(axes, 2 * search + SPANS)
    knots, stride = to_bits(read(axes, FIELDS * axis, 2)), to_bits(read(axes, FIELDS * axis, 3))
    return search, weights, spans, stride * width, knots


@recursive
def places_of(axes: Floats, orders: Orders, axis: int, width: int) -> Any:
    if len(orders) == 0:
        return ()
    return (place_of(axes, axis, width),) + places_of(axes, orders[1:], axis + 1, width)


@inlined
def placed(axes: Floats, place: Place, order: int, row: int, x: float) -> tuple[int, float, int]:
    """The piece and u of a coordinate, and how far along c it moves the first coefficient."""
    span = read_word(axes, place[2] + row)
    first = (span - order + 1) * place[3]
    if order > MAX_TABLE_DEGREE + 1:
        return span, x, first
    piece = place[1] + row * compiled_weight_row_length(order)
    u = (x - read(axes, piece, 0)) * read(axes, piece, 1)
    if rarely(not abs(u) < 1e308):
        return -piece, x, first
    return piece, u, first


@inlined
def _locate_by_guess(search: Floats, x: float) -> tuple[int, float]:
    """`locate`, after a guess on equally spaced knots. What follows need not wait for its check."""
    if search[LATTICE_MARGIN] > 0:
        position = multiply_add(x - search[LATTICE_ORIGIN], search[LATTICE_SCALE], 3.0)
        position, last = if_less(2.0, position, position, 2.0), search[ROWS] - 3
        row = int(if_less(position, last, position, last))
        if not rarely(not read(search, row, BREAKS - 1) <= x < read(search, row, BREAKS)):
            return row, x
    return locate(search, x)


@recursive
def place_point(
    axes: Floats, places: Any, orders: Orders, x: Floats, axis: int, pieces: Offsets, u: FloatsOut
) -> Any:
    """Place the coordinates from `axis` on, and return how far each moves the first coefficient."""
    if len(orders) == 0:
        return ()
    row, wrapped = _locate_by_guess(axes[np.uint64(places[0][0]) :], read(x, axis, 0))
    pieces[np.uint64(axis)], own, first = placed(axes, places[0], orders[0], row, wrapped)
    write(u, axis, 0, own)
    return (first,) + place_point(axes, places[1:], orders[1:], x, axis + 1, pieces, u)


def _from_table(
    axes: Floats, place: Place, order: int, piece: int, u: float, nu: int, finite: bool
) -> Lanes:
    if rarely(not finite and piece < 0):
        return far_values(axes, -piece, one_less(order), order, 0, order, u, nu)
    return horner(axes, piece, one_less(order), order, 0, order, u, nu)


def _from_knots(
    axes: Floats, place: Place, order: int, piece: int, u: float, nu: int, finite: bool
) -> Lanes:
    b = scratch(order, 0.0)
    weights_under_rule(axes[place[0] :], axes[place[4] :], piece, one_less(order), nu, u, b)
    return load(b, 0, order)


def _source_of_weights(order: int) -> Callable[..., Lanes]:
    return _from_table if order <= MAX_TABLE_DEGREE + 1 else _from_knots


@chosen_by_types(lambda *types: _source_of_weights(getattr(types[2], "literal_value", 0)))
def _axis_weights(
    axes: Floats, place: Place, order: int, piece: int, u: float, nu: int, finite: bool
) -> Lanes:
    return _source_of_weights(order)(axes, place, order, piece, u, nu, finite)


@recursive
def weigh(
    axes: Floats,
    places: Any,
    orders: Orders,
    nu: int,
    pieces: Offsets,
    u: Floats,
    at: int,
    finite: bool,
) -> Any:
    """The `Weighed` of the coordinates placed from `at` on. `finite` vouches for their u."""
    if len(orders) == 0:
        return (), (), ()
    place, order, piece, own = places[0], orders[0], pieces[np.uint64(at)], read(u, at, 0)
    weights = _axis_weights(axes, place, order, piece, own, min(nu & 255, order), finite)
    slopes = _axis_weights(axes, place, order, piece, own, 1, finite)
    rest = weigh(axes, places[1:], orders[1:], nu >> 8, pieces, u, at + 1, finite)
    return (place[3],) + rest[0], (weights,) + rest[1], (slopes,) + rest[2]

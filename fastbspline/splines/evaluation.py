"""Chooses how a spline is evaluated, and keeps its tables.

Few outputs of a usual degree go through a piece table, in C or numba. Many outputs, for which the
table would be several times the size of the coefficients, and high degrees take de Boor's way:
the k + 1 B-splines at a point, times their coefficients.
"""

import functools
from collections.abc import Callable
from typing import Any

from numpy import empty, full, int32

from fastbspline.kernels import layout
from fastbspline.kernels.cox_de_boor import combiner
from fastbspline.kernels.horner import array_evaluator, evaluate_in_c, point_evaluator
from fastbspline.kernels.layout import ROWS
from fastbspline.kernels.piece_table import piece_builder
from fastbspline.runtime.backend import c_address, c_kernel
from fastbspline.runtime.compile import Floats, FloatsOut, unchecked
from fastbspline.splines.knots import Knots

MAX_TABLE_WIDTH = 16


def is_tabulated(k: int, width: int) -> bool:
    return k <= layout.MAX_TABLE_DEGREE and width <= MAX_TABLE_WIDTH


def point_cost(k: int, width: int) -> float:
    """Roughly the nanoseconds that one point takes."""
    return 0.25 * (k + 1) * width if is_tabulated(k, width) else 0.4 * (k + 1) * (k + 0.2 * width)


@functools.cache
def _loops(k: int, width: int) -> tuple[Callable[..., None], int, Callable[..., None]]:
    """What builds a piece table, its row length, and the loop that reads it."""

    def in_numba(search: Floats, pieces: Floats, nu: int, x: Floats, out: FloatsOut) -> None:
        unchecked(array_evaluator(k, width, nu > 0))(search, pieces, nu, x, out)

    loop: Callable[..., None] = in_numba
    if c_kernel:
        loop = functools.partial(unchecked(evaluate_in_c), c_address("fbs_evaluate"), width)
    return unchecked(piece_builder(k, width == 1)), layout.row_length(k, width), loop


#: (search, pieces, loop), where ``loop(search, pieces, nu, x, out)`` evaluates flat float64 arrays.
#: On de Boor's way, `pieces` holds the coefficients.
Tables = tuple[Floats, Floats, Callable[..., None]]


def tabulate(knots: Knots, search: Floats, c: Floats, width: int) -> Tables:
    """The piece table for the rows of `search`, from flat padded coefficients."""
    build, length, loop = _loops(knots.k, width)
    pieces = empty(int(search.item(ROWS)) * length)
    build(search, knots.padded, c, width, width, length, pieces)
    return search, pieces, loop


def prepare(knots: Knots, search: Floats, c: Floats, width: int) -> Tables:
    """`tabulate` where that pays, and else de Boor's way."""
    if is_tabulated(knots.k, width):
        return tabulate(knots, search, c, width)
    return search, c, functools.partial(_by_de_boor, knots, width)


def point_function(tables: Tables, knots: Knots) -> Callable[[float, int], float]:
    """What evaluates a tabulated scalar spline at (x, nu)."""
    if c_kernel:
        value = functools.partial(
            c_kernel.lib.fbs_value, *map(c_kernel.ffi.from_buffer, tables[:2])
        )
    else:
        value = functools.partial(unchecked(point_evaluator(knots.k)), *tables[:2])

    def value_inside(x: float, nu: int) -> Any:
        if x < knots.lo or x > knots.hi:
            knots.refuse_outside(full(1, x))
        return value(x, nu)

    return value_inside if knots.rule == "raise" else value


def _by_de_boor(
    knots: Knots, width: int, search: Floats, c: Floats, nu: int, x: Floats, out: FloatsOut
) -> None:
    k, combine = knots.k, unchecked(combiner(layout.constant_degree(knots.k)))
    if len(x) <= layout.BLOCK:
        first, weights = empty(len(x), int32), empty(len(x) * (k + 1))
        knots.find_weights(search, x, nu, first, weights)
        combine(k, first, weights, c, 1, width, out)
        return
    for part, first, weights in knots.chunks(0, len(x)):
        knots.find_weights(search, x[part], nu, first, weights)
        combine(k, first, weights, c, 1, width, out[part.start * width : part.stop * width])

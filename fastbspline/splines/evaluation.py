"""Chooses how a spline is evaluated, and keeps its tables.

Few outputs of a usual degree go through a piece table, in C or numba. Many outputs, for which the
table would be several times the size of the coefficients, and high degrees take de Boor's way:
the k + 1 B-splines at a point, times their coefficients.
"""

import functools
from collections.abc import Callable

from numpy import empty

from fastbspline.kernels import layout
from fastbspline.kernels.cox_de_boor import combiner
from fastbspline.kernels.horner import array_evaluator, evaluate_in_c, point_evaluator
from fastbspline.kernels.layout import ROWS
from fastbspline.kernels.piece_table import piece_builder
from fastbspline.runtime.backend import c_address, c_kernel
from fastbspline.runtime.compile import Floats, FloatsOut, unchecked
from fastbspline.splines.knots import Knots

MAX_TABLE_WIDTH = 16

#: (nu, x, out), for flat contiguous float64 arrays.
Evaluator = Callable[[int, Floats, FloatsOut], None]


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
    return unchecked(piece_builder(k)), layout.row_length(k, width), loop


#: (search, pieces, loop), where ``loop(search, pieces, nu, x, out)`` evaluates.
Tables = tuple[Floats, Floats, Callable[..., None]]


def tabulate(knots: Knots, search: Floats, c: Floats, width: int) -> Tables:
    """The piece table for the rows of `search`, from flat padded coefficients."""
    build, length, loop = _loops(knots.k, width)
    pieces = empty(int(search.item(ROWS)) * length)
    build(search, knots.padded, c, width, width, pieces)
    return search, pieces, loop


def table_evaluator(tables: Tables) -> Evaluator:
    search, pieces, loop = tables
    return functools.partial(loop, search, pieces)


def point_function(tables: Tables, k: int) -> Callable[[float, int], float]:
    """What evaluates a scalar spline at (x, nu)."""
    if c_kernel:
        return functools.partial(c_kernel.lib.fbs_value, *map(c_kernel.ffi.from_buffer, tables[:2]))
    return functools.partial(unchecked(point_evaluator(k)), *tables[:2])


def evaluate_by_de_boor(
    knots: Knots, search: Floats, c: Floats, width: int, nu: int, x: Floats, out: FloatsOut
) -> None:
    combine = combiner(layout.constant_degree(knots.k))
    for part, first, weights in knots.chunks(0, len(x)):
        knots.find_weights(search, x[part], nu, first, weights)
        combine(knots.k, first, weights, c, 1, width, out[part.start * width : part.stop * width])

"""Chooses how a spline is evaluated, and keeps its tables.

Few outputs of a usual degree go through a piece table, in C or numba. Many outputs, for which the
table would be several times the size of the coefficients, and high degrees take de Boor's way:
the k + 1 B-splines at a point, times their coefficients.
"""

import functools
from collections.abc import Callable

import numpy as np

from fastbspline.kernels import layout
from fastbspline.kernels.cox_de_boor import combiner
from fastbspline.kernels.horner import array_evaluator, point_evaluator
from fastbspline.kernels.piece_table import piece_builder
from fastbspline.runtime.backend import c_kernel
from fastbspline.runtime.compile import Floats, FloatsOut
from fastbspline.splines.knots import Knots

MAX_TABLE_WIDTH = 16 if c_kernel else 6

#: (x, nu, out), for flat arrays and 0 <= nu <= k + 1.
Evaluator = Callable[[Floats, int, FloatsOut], None]


def is_tabulated(k: int, width: int) -> bool:
    return k <= layout.MAX_TABLE_DEGREE and width <= MAX_TABLE_WIDTH


def point_cost(k: int, width: int) -> float:
    """Roughly the nanoseconds that one point takes."""
    return 0.25 * (k + 1) * width if is_tabulated(k, width) else 0.4 * (k + 1) * (k + 0.2 * width)


def build_pieces(knots: Knots, search: Floats, c: Floats, width: int) -> Floats:
    """The piece table for the rows of `search`, from flat padded coefficients."""
    pieces = np.empty(layout.row_count(search) * layout.row_length(knots.k, width))
    piece_builder(knots.k)(search, knots.padded, c, width, pieces)
    return pieces


class NumbaTables:
    """A spline's tables, bound to the numba loops."""

    __slots__ = ("_k", "_width", "pieces", "search")

    def __init__(self, search: Floats, pieces: Floats, k: int, width: int) -> None:
        self.search, self.pieces, self._k, self._width = search, pieces, k, width

    def evaluate(self, x: Floats, nu: int, out: FloatsOut) -> None:
        array_evaluator(self._k, self._width, nu > 0)(self.search, self.pieces, nu, x, out)

    def point_function(self) -> Callable[[float, int], float]:
        return functools.partial(point_evaluator(self._k), self.search, self.pieces)


if c_kernel:
    _pointer = functools.partial(c_kernel.ffi.from_buffer, c_kernel.ffi.typeof("char[]"))
    _evaluate_in_c = c_kernel.lib.fbs_evaluate


class CTables:
    """A spline's tables, bound to the C loops."""

    __slots__ = ("_pieces", "_search", "_width", "pieces", "search")

    def __init__(self, search: Floats, pieces: Floats, k: int, width: int) -> None:
        self.search, self.pieces, self._width = search, pieces, width
        self._search, self._pieces = _pointer(search), _pointer(pieces)

    def evaluate(self, x: Floats, nu: int, out: FloatsOut) -> None:
        _evaluate_in_c(
            self._search, self._pieces, self._width, nu, len(x), _pointer(x), _pointer(out)
        )

    def point_function(self) -> Callable[[float, int], float]:
        return functools.partial(c_kernel.lib.fbs_value, self._search, self._pieces)


Tables = CTables | NumbaTables
_BoundTables = CTables if c_kernel else NumbaTables


def tabulate(knots: Knots, search: Floats, c: Floats, width: int) -> Tables:
    return _BoundTables(search, build_pieces(knots, search, c, width), knots.k, width)


def evaluate_by_de_boor(
    knots: Knots, search: Floats, c: Floats, width: int, x: Floats, nu: int, out: FloatsOut
) -> None:
    combine = combiner(layout.constant_degree(knots.k))
    for part, first, weights in knots.chunks(0, len(x)):
        knots.find_weights(search, x[part], nu, first, weights)
        combine(knots.k, first, weights, c, width, out[part.start * width : part.stop * width])

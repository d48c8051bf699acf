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
from fastbspline.runtime.compile import Floats, FloatsOut, unchecked
from fastbspline.splines.knots import Knots

MAX_TABLE_WIDTH = 16 if c_kernel else 6

#: (x, nu, out), for flat contiguous float64 arrays.
Evaluator = Callable[[Floats, int, FloatsOut], None]


def is_tabulated(k: int, width: int) -> bool:
    return k <= layout.MAX_TABLE_DEGREE and width <= MAX_TABLE_WIDTH


def point_cost(k: int, width: int) -> float:
    """Roughly the nanoseconds that one point takes."""
    return 0.25 * (k + 1) * width if is_tabulated(k, width) else 0.4 * (k + 1) * (k + 0.2 * width)


@functools.cache
def _builder(k: int, width: int) -> tuple[Callable[..., None], int]:
    return unchecked(piece_builder(k)), layout.row_length(k, width)


class NumbaTables:
    """The piece table for the rows of `search`, from flat padded c, and numba's loops."""

    __slots__ = ("_k", "_width", "pieces", "search")

    def __init__(self, knots: Knots, search: Floats, c: Floats, width: int) -> None:
        build, length = _builder(knots.k, width)
        self.search, self._k, self._width = search, knots.k, width
        self.pieces = np.empty(int(search.item(layout.ROWS)) * length)
        build(search, knots.padded, c, width, self.pieces)

    def evaluate(self, x: Floats, nu: int, out: FloatsOut) -> None:
        loop = unchecked(array_evaluator(self._k, self._width, nu > 0))
        loop(self.search, self.pieces, nu, x, out)

    def point_function(self) -> Callable[[float, int], float]:
        return functools.partial(unchecked(point_evaluator(self._k)), self.search, self.pieces)


if c_kernel:
    _pointer, _evaluate_in_c = c_kernel.ffi.from_buffer, c_kernel.lib.fbs_evaluate


class CTables(NumbaTables):
    """The same tables, and the C loops."""

    __slots__ = ("_pieces", "_search")

    def __init__(self, knots: Knots, search: Floats, c: Floats, width: int) -> None:
        NumbaTables.__init__(self, knots, search, c, width)
        self._search, self._pieces = _pointer(search), _pointer(self.pieces)

    def evaluate(self, x: Floats, nu: int, out: FloatsOut) -> None:
        _evaluate_in_c(
            self._search, self._pieces, self._width, nu, len(x), _pointer(x), _pointer(out)
        )

    def point_function(self) -> Callable[[float, int], float]:
        return functools.partial(c_kernel.lib.fbs_value, self._search, self._pieces)


Tables = CTables if c_kernel else NumbaTables


def evaluate_by_de_boor(
    knots: Knots, search: Floats, c: Floats, width: int, x: Floats, nu: int, out: FloatsOut
) -> None:
    combine = combiner(layout.constant_degree(knots.k))
    for part, first, weights in knots.chunks(0, len(x)):
        knots.find_weights(search, x[part], nu, first, weights)
        combine(knots.k, first, weights, c, width, out[part.start * width : part.stop * width])

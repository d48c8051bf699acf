"""`BSpline` in compiled code."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.core.errors import TypingError

from fastbspline.embed import arguments
from fastbspline.embed.arguments import distrusted
from fastbspline.embed.calls import Argument, Form
from fastbspline.embed.native import FLOATS, Traits, allocating_closure, attach, contents_of
from fastbspline.embed.values import (
    Values,
    contiguous,
    deliver,
    floats_of,
    is_contiguous,
    numbers_in,
    over_arrays,
)
from fastbspline.kernels.horner import array_evaluator, evaluate_in_c
from fastbspline.kernels.inverse import line_inverter
from fastbspline.kernels.layout import DEGREE, HI, LO, MAX_TABLE_DEGREE, constant_degree
from fastbspline.kernels.points import line_point
from fastbspline.kernels.primitives import read_word, scratch
from fastbspline.runtime.backend import c_address, c_kernel
from fastbspline.runtime.compile import Floats, inlined
from fastbspline.splines.arrays import flat
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.evaluation import is_tabulated, tabulate
from fastbspline.splines.inverse import bounds_of, why_not_invertible

NO_FLOATS = np.empty(0)
LOOP_IN_C = c_address("fbs_evaluate")


class Line(NamedTuple):
    """`t` and `c` are padded. Above MAX_TABLE_DEGREE, `pieces` is c again."""

    search: Floats
    t: Floats
    c: Floats
    pieces: Floats
    bounds: Floats
    loop_in_c: int
    width: int
    shape: tuple[int, ...]


@inlined
def domain(obj: Any) -> tuple[float, float]:
    search = contents_of(obj).search
    return search[LO], search[HI]


@inlined
def degree(obj: Any) -> int:
    return read_word(contents_of(obj).search, DEGREE)


@dataclass(frozen=True)
class LineTraits(Traits):
    degree: int
    values: Values
    axis: int

    CLASS = "BSpline"
    METHODS = ("call", "inverse")
    ATTRIBUTES = ("domain", "k")

    def __repr__(self) -> str:
        return f"BSpline(k={self.degree}, {self.values}{f', axis={self.axis}' * (self.axis > 0)})"

    def contents_type(self) -> Any:
        return types.NamedTuple([FLOATS] * 5 + [types.int64] * 2 + [self.values.shape_type], Line)

    def rebuilt(self, interpolator: Any, line: Line) -> BSpline:
        """The Python object for a spline that compiled code made."""
        knots = interpolator._plan.method.knots
        c = line.c.view(str(self.values.dtype)).reshape(len(line.t) - knots.k - 1, *line.shape)
        return BSpline._from_parts(knots, knots.unpad(c).copy(), self.axis)

    def domain(self) -> Form:
        return Form(domain)

    def k(self) -> Form:
        return Form(degree)

    def call(self, x: Any, nu: Any = 0, out: Any = None) -> Form:
        values, x, nu = self.values, arguments.reals(x, "x"), arguments.order(nu)
        rank, is_point = getattr(x.type, "ndim", 0), x.type is types.float64
        if out is not types.none:
            arguments.require_output(out, "out", values.dtype, rank + values.rank)
        to_number, to_array, fill = _forms(self.degree, values)
        if is_point and out is types.none and not values.rank:
            return Form(to_number, (x, nu, Argument(out)))
        is_direct = is_contiguous(out, values.dtype)
        if is_point and is_direct:
            return Form(to_array, (x, nu, arguments.room_for_a_value(out)))
        permutation = None
        if self.axis and rank:
            axes, is_direct = range(rank + values.rank), False
            permutation = (*axes[rank : rank + self.axis], *axes[:rank], *axes[rank + self.axis :])
        run = over_arrays(fill, values, rank, permutation, is_direct)
        return Form(run, (x, nu, Argument(out)), allocates=True)

    def inverse(self, y: Any, guess: Any = None) -> Form:
        if reason := why_not_invertible(self.degree, self.values.is_real_scalar):
            raise TypingError(reason)
        y = arguments.reals(y, "y")
        guess = Argument(guess) if guess is types.none else arguments.reals(guess, "guess")
        degree = constant_degree(self.degree)
        if isinstance(y.type, types.Array) or isinstance(guess.type, types.Array):
            run = _array_inverse(degree, guess.type is not types.none)
            return Form(run, (y, guess), allocates=True)
        # Optional, for a loop that starts with no guess and then passes its last result.
        return Form(_point_inverse(degree), (y, Argument(types.Optional(types.float64))))


@functools.cache
def _forms(k: int, values: Values) -> tuple[Any, Any, Any]:
    usual_width, like = values.usual_width, values.dtype(0)
    evaluate = line_point(k, usual_width)

    @inlined
    def to_number(spline: Any, x: float, nu: int, _out: None) -> Any:
        out, line = scratch(2, 0.0), contents_of(spline)
        evaluate(line.search, line.t, line.pieces, usual_width, distrusted(x), nu, out)
        return numbers_in(out, 1, like)[0]

    @inlined
    def to_array(spline: Any, x: float, nu: int, out: Any) -> Any:
        line = contents_of(spline)
        evaluate(line.search, line.t, line.pieces, line.width, distrusted(x), nu, floats_of(out))
        return out

    @inlined
    def fill_by_points(spline: Any, x: Floats, nu: int, out: Floats) -> None:
        width = contents_of(spline).width
        for p in range(len(x)):
            to_array(spline, x[p], nu, out[p * width :])

    @inlined
    def fill_in_c(spline: Any, x: Floats, nu: int, out: Floats) -> None:
        line = contents_of(spline)
        evaluate_in_c(line.loop_in_c, line.width, line.search, line.pieces, min(nu, k + 1), x, out)

    if k > MAX_TABLE_DEGREE or (values.rank and not c_kernel):
        return to_number, to_array, fill_by_points
    evaluate_many = array_evaluator(k, usual_width, True)

    @inlined
    def fill_in_numba(spline: Any, x: Floats, nu: int, out: Floats) -> None:
        line = contents_of(spline)
        evaluate_many(line.search, line.pieces, nu, x, out)

    return to_number, to_array, fill_in_c if c_kernel else fill_in_numba


@functools.cache
def _point_inverse(degree: int) -> Any:
    invert = line_inverter(degree)

    @inlined
    def at_point(spline: Any, y: float, guess: Any) -> float:
        level, near, x = scratch(1, 0.0), scratch(1, 0.0), scratch(1, 0.0)
        level[0], near[0] = distrusted(y), distrusted(-np.inf if guess is None else guess)
        line = contents_of(spline)
        invert(line.search, line.t, line.c, line.bounds, level, near, x)
        return float(x[0])

    return at_point


@functools.cache
def _array_inverse(degree: int, has_guess: bool) -> Any:
    invert = line_inverter(degree)

    @allocating_closure
    def at_many(spline: Any, y: Any, guess: Any) -> Any:
        start = contiguous(guess if has_guess else -np.inf, 0.0)
        levels, near = np.broadcast_arrays(contiguous(y, 0.0), start)
        line, x = contents_of(spline), np.empty(levels.shape)
        pair = floats_of(levels.copy()), floats_of(near.copy())
        invert(line.search, line.t, line.c, line.bounds, pair[0], pair[1], floats_of(x))
        return deliver(x, None)

    return at_many


def _describe(spline: BSpline) -> tuple[LineTraits, Line]:
    knots, values = spline._knots, Values.of(spline._c, 1)
    search, c = knots.search(), flat(knots.pad(spline._c))
    width, pieces = spline._c.nbytes // (8 * knots.size), c
    if knots.k <= MAX_TABLE_DEGREE:
        shares = width and is_tabulated(knots.k, width)
        _, pieces, _ = (
            spline._tables_for(None, width) if shares else tabulate(knots, search, c, width)
        )
    bounds = bounds_of(c) if values.is_real_scalar else NO_FLOATS
    line = Line(search, knots.padded, c, pieces, bounds, LOOP_IN_C, width, spline._c.shape[1:])
    return LineTraits(knots.k, values, spline.axis), line


attach(BSpline, _describe)

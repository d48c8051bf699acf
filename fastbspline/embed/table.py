"""`NdBSpline` in compiled code."""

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
from fastbspline.kernels.axis_table import Orders, places_of
from fastbspline.kernels.inverse import table_inverter
from fastbspline.kernels.layout import HI, LO
from fastbspline.kernels.points import table_point
from fastbspline.kernels.primitives import scratch
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, recursive
from fastbspline.splines.arrays import flat
from fastbspline.splines.inverse import why_not_invertible
from fastbspline.splines.ndbspline import NdBSpline


class Table(NamedTuple):
    """`c` is padded."""

    axes: Floats
    c: Floats
    width: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class TableTraits(Traits):
    orders: Orders
    values: Values

    CLASS = "NdBSpline"
    METHODS = ("call", "value_and_gradient", "inverse")
    ATTRIBUTES = ("domain", "k", "ndim")

    def __repr__(self) -> str:
        return f"NdBSpline(k={tuple(order - 1 for order in self.orders)}, {self.values})"

    def contents_type(self) -> Any:
        return types.NamedTuple([FLOATS, FLOATS, types.int64, self.values.shape_type], Table)

    def rebuilt(self, interpolator: Any, table: Table) -> NdBSpline:
        """The Python object for a spline that compiled code made."""
        axes = interpolator._plan.axes
        sizes = [len(knots.padded) - knots.k - 1 for knots in axes.knots]
        c = table.c.view(str(self.values.dtype)).reshape(*sizes, *table.shape)
        for axis, knots in enumerate(axes.knots):
            c = knots.unpad(c.swapaxes(0, axis)).swapaxes(0, axis)
        return NdBSpline._from_parts(axes, c.copy())

    def domain(self) -> Form:
        return Form(_attributes(self.orders)[0])

    def k(self) -> Form:
        return Form(_attributes(self.orders)[1])

    def ndim(self) -> Form:
        return Form(_attributes(self.orders)[2])

    def call(self, points: Any, nu: Any = None, out: Any = None) -> Form:
        values, ndim = self.values, len(self.orders)
        points, nu = arguments.points(points, ndim), arguments.orders(nu, ndim)
        rank = getattr(points.type, "ndim", 1) - 1
        if out is not types.none:
            arguments.require_output(out, "out", values.dtype, rank + values.rank)
        to_number, to_array, fill = _value_forms(self)
        is_direct = is_contiguous(out, values.dtype)
        if not rank and out is types.none and not values.rank:
            return Form(to_number, (points, nu, Argument(out)))
        if not rank and is_direct:
            return Form(to_array, (points, nu, arguments.room_for_a_value(out)))
        run = over_arrays(fill, values, rank, None, is_direct)
        return Form(run, (points, nu, Argument(out)), allocates=True)

    def value_and_gradient(self, points: Any, out: Any = None) -> Form:
        values, points = self.values, arguments.points(points, len(self.orders))
        rank = getattr(points.type, "ndim", 1) - 1
        to_numbers, to_arrays, fits, at_many = _gradient_forms(self, out is not types.none)
        if out is types.none:
            is_plain = not rank and not values.rank
            return Form(to_numbers if is_plain else at_many, (points, Argument(out)), not is_plain)
        if not isinstance(out, types.BaseTuple) or len(out) != 2:
            raise arguments.refusal("out", "a tuple of two arrays, (value, gradient)", out)
        for i, name in enumerate(["the value in out", "the gradient in out"]):
            arguments.require_output(out[i], name, values.dtype, rank + i + values.rank)
        if rank or not all(is_contiguous(array, values.dtype) for array in out):
            return Form(at_many, (points, Argument(out)), allocates=True)
        complaint = "out must have the shapes of one value and of (ndim,) + one value."
        return Form(to_arrays, (points, Argument(out, fits, complaint)))

    def inverse(self, y: Any, points: Any, axis: Any) -> Form:
        if reason := why_not_invertible(0, self.values.is_real_scalar):
            raise TypingError(reason)
        ndim, (at_point, is_axis) = len(self.orders), _inverse_forms(self.orders)
        y, points = arguments.reals(y, "y"), arguments.points(points, ndim)
        if y.type is not types.float64 or getattr(points.type, "ndim", 1) > 1:
            raise TypingError("in compiled code, NdBSpline.inverse takes one y and one point.")
        complaint = f"axis must be one of the table's {ndim} axes."
        axis = Argument(arguments.integer(axis, "axis").type, is_axis, complaint)
        return Form(at_point, (y, points, axis))


@recursive
def _domains(axes: Floats, places: Any) -> Any:
    if len(places) == 0:
        return ()
    start = places[0][0]
    return ((axes[start + LO], axes[start + HI]),) + _domains(axes, places[1:])


@functools.cache
def _attributes(orders: Orders) -> tuple[Any, Any, Any]:
    degrees = tuple(order - 1 for order in orders)

    def domain(table: Any) -> Any:
        axes = contents_of(table).axes
        return _domains(axes, places_of(axes, orders, 0, 1))

    return inlined(domain), inlined(lambda _: degrees), inlined(lambda _: len(degrees))


@inlined
def _take(point: Any, x: FloatsOut) -> None:
    for axis in range(len(x)):
        x[axis] = distrusted(point[axis])


@functools.cache
def _value_forms(traits: TableTraits) -> tuple[Any, Any, Any]:
    orders, ndim, like = traits.orders, len(traits.orders), traits.values.dtype(0)
    evaluate = table_point(orders, traits.values.usual_width, False)

    @inlined
    def to_array(spline: Any, point: Any, nu: Any, out: Any) -> Any:
        x, table, packed = scratch(ndim, 0.0), contents_of(spline), 0
        _take(point, x)
        if nu is not None:
            for axis in range(ndim):
                packed |= min(int(np.int64(nu[axis])), 255) << 8 * axis
        evaluate(table.axes, table.c, table.width, packed, x, floats_of(out), x)
        return out

    @inlined
    def to_number(spline: Any, point: Any, nu: Any, _out: None) -> Any:
        return numbers_in(to_array(spline, point, nu, scratch(2, 0.0)), 1, like)[0]

    @inlined
    def fill(spline: Any, x: Floats, nu: Any, out: FloatsOut) -> None:
        for p in range(len(x) // ndim):
            to_array(spline, x[p * ndim :], nu, out[p * contents_of(spline).width :])

    return to_number, to_array, fill


@functools.cache
def _gradient_forms(traits: TableTraits, has_out: bool) -> tuple[Any, Any, Any, Any]:
    ndim, like = len(traits.orders), traits.values.dtype(0)
    evaluate, dtype = table_point(traits.orders, traits.values.usual_width, True), type(like)

    @inlined
    def to_arrays(spline: Any, point: Any, out: Any) -> Any:
        x, table = scratch(ndim, 0.0), contents_of(spline)
        _take(point, x)
        evaluate(table.axes, table.c, table.width, 0, x, floats_of(out[0]), floats_of(out[1]))
        return out

    @inlined
    def to_numbers(spline: Any, point: Any, _out: None) -> Any:
        value, gradient = to_arrays(spline, point, (scratch(2, 0.0), scratch(2 * ndim, 0.0)))
        return numbers_in(value, 1, like)[0], numbers_in(gradient, ndim, like)

    @inlined
    def fits(spline: Any, out: Any) -> bool:
        shape = contents_of(spline).shape
        return bool(out[0].shape == shape and out[1].shape == (ndim,) + shape)

    @inlined
    def fill(spline: Any, x: Floats, values: FloatsOut, gradients: FloatsOut) -> None:
        for p in range(len(x) // ndim):
            to = p * contents_of(spline).width
            to_arrays(spline, x[p * ndim :], (values[to:], gradients[to * ndim :]))

    @allocating_closure
    def at_many(spline: Any, points: Any, out: Any) -> Any:
        x, shape = contiguous(points, 0.0), contents_of(spline).shape
        values, gradients = np.empty(x.shape[:-1] + shape, dtype), np.empty(x.shape + shape, dtype)
        fill(spline, floats_of(x), floats_of(values), floats_of(gradients))
        if has_out:
            return deliver(values, out[0]), deliver(gradients, out[1])
        return deliver(values, None), gradients

    return to_numbers, to_arrays, fits, at_many


@functools.cache
def _inverse_forms(orders: Orders) -> tuple[Any, Any]:
    ndim, invert = len(orders), table_inverter(orders)

    @inlined
    def at_point(spline: Any, y: float, point: Any, axis: int) -> float:
        level, x, found = scratch(1, 0.0), scratch(ndim, 0.0), scratch(1, 0.0)
        level[0], table = distrusted(y), contents_of(spline)
        _take(point, x)
        invert(table.axes, table.c, axis + ndim * (axis < 0), level, x, found)
        return float(found[0])

    return at_point, inlined(lambda _spline, axis: -ndim <= axis < ndim)


def _describe(spline: NdBSpline) -> tuple[TableTraits, Table]:
    axes, ndim = spline._axes, spline.ndim
    table = Table(axes.table(), flat(spline._padded), spline._width, spline._c.shape[ndim:])
    return TableTraits(axes.orders, Values.of(spline._c, ndim)), table


attach(NdBSpline, _describe)

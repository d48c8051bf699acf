"""One point of a spline, a basis or a table: the kernels that users' compiled code inlines.

`usual_width` is the number of floats in a value, or -1 if that is known only at run time.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numba
import numpy as np

from fastbspline.kernels.axis_table import Orders, place_point, places_of, weigh
from fastbspline.kernels.cox_de_boor import combination, drop_padding, weights_under_rule
from fastbspline.kernels.hints import constant_or
from fastbspline.kernels.horner import locate, piece_values
from fastbspline.kernels.layout import MAX_TABLE_DEGREE, RULE, SPANS, ZERO, compiled_row_length
from fastbspline.kernels.primitives import floats_at, read_word, scratch, store, to_bits, write
from fastbspline.kernels.tensor import contract_narrow, contract_scalar, contract_wide
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    Strided,
    StridedRows,
    by_constants,
    c_entry,
    inlined,
    inlined_kernel,
    kernel,
    numba_type,
)

_LANES = 4
#: Up to so many points of a table are done sooner one by one than as a block.
FEW_POINTS = 40


@inlined
def _point_weights(search: Floats, t: Floats, k: int, x: float, nu: int, b: FloatsOut) -> int:
    """Fill in the k + 1 padded B-splines at x, and return the index of the first."""
    row, x = locate(search, x)
    span = read_word(search, read_word(search, SPANS) + row)
    weights_under_rule(search, t, span, k, min(nu, k + 1), x, b)
    return span - k


@functools.cache
def basis_point(k: int) -> Callable[[Floats, Floats, float, int, FloatsOut], int]:
    """The kernel behind ``BSplineBasis.nonzero``: it fills in b and returns the first index."""

    @inlined_kernel
    def weigh_point(search: Floats, t: Floats, x: float, nu: int, b: FloatsOut) -> int:
        first = _point_weights(search, t, k, x, nu, b)
        if read_word(search, RULE) == ZERO:
            return drop_padding(first, k, len(t) - 3 * k - 1, b)
        return first

    return weigh_point


@functools.cache
def line_point(k: int, usual_width: int) -> Callable[..., None]:
    """The kernel for a spline of one variable. Above MAX_TABLE_DEGREE, `pieces` holds its c."""

    def by_table(
        search: Floats, t: Floats, pieces: Floats, any_width: int, x: float, nu: int, out: FloatsOut
    ) -> None:
        width, nu = constant_or(usual_width, any_width), min(nu, k + 1)
        row, x = locate(search, x)
        row *= compiled_row_length(k, width)
        if width < _LANES:
            for i in range(width):
                store(out, i, piece_values(pieces, row, k, width, i, 1, x, nu))
        elif usual_width < 0:
            for chunk in range(0, width, _LANES):
                i = min(chunk, width - _LANES)
                store(out, i, piece_values(pieces, row, k, width, i, _LANES, x, nu))

    def by_de_boor(
        search: Floats, t: Floats, c: Floats, width: int, x: float, nu: int, out: FloatsOut
    ) -> None:
        b = scratch(k + 1, 0.0)
        first = _point_weights(search, t, k, x, nu, b)
        for i in range(width):
            store(out, i, combination(b, 0, k, c, first * width + i, width, 1))

    return inlined_kernel(by_table if k <= MAX_TABLE_DEGREE else by_de_boor)


#: (axes, c, width, nu, x, value, gradient)
TablePoint = Callable[[Floats, Floats, int, int, Floats, FloatsOut, FloatsOut], None]


@functools.cache
def table_point(orders: Orders, usual_width: int, gradient_too: bool) -> TablePoint:
    """The kernel for a tensor product. At run time, three outputs get a path of their own."""
    ndim, narrow = len(orders), usual_width if usual_width > 0 else 3
    run = orders[-1] * narrow

    @inlined_kernel
    def evaluate_point(
        axes: Floats,
        c: Floats,
        any_width: int,
        nu: int,
        x: Floats,
        value: FloatsOut,
        gradient: FloatsOut,
    ) -> None:
        pieces, u = scratch(ndim, 0), scratch(ndim, 0.0)
        width = constant_or(usual_width, any_width)
        places = places_of(axes, orders, 0, width)
        at = sum(place_point(axes, places, orders, x, 0, pieces, u))
        point = weigh(axes, places, orders, nu, pieces, u, 0, False)
        if usual_width == 1:
            results = contract_scalar(c, at, point, orders)
            write(value, 0, 0, results[0])
            for axis in range(ndim if gradient_too else 0):
                write(gradient, axis, 0, results[axis + 1])
        elif usual_width > 1 or width == narrow:
            contract_narrow(c, at, point, orders, narrow, run, value, gradient, 0, gradient_too)
        elif width >= _LANES:
            contract_wide(c, at, point, orders, width, _LANES, value, gradient, 0, gradient_too)
        else:
            contract_wide(c, at, point, orders, width, 1, value, gradient, 0, gradient_too)

    return evaluate_point


_line_point, _table_point = by_constants(line_point), by_constants(table_point)


@functools.cache
def table_value(orders: Orders) -> Callable[[Floats, Floats, Strided], float]:
    """The kernel for one point of a real scalar table, called from Python."""
    ndim = len(orders)

    @kernel
    def evaluate_value(axes: Floats, c: Floats, point: Strided) -> float:
        x, value = scratch(ndim, 0.0), scratch(1, 0.0)
        for axis in range(ndim):
            x[axis] = point[axis]
        _table_point((orders, 1, False), (axes, c, 1, 0, x, value, value))
        return float(value[0])

    return evaluate_value


@functools.cache
def table_values(orders: Orders) -> Callable[[Floats, Floats, StridedRows, Strided], bool]:
    """The same for up to FEW_POINTS points. False, with nothing done, if a shape is wrong."""
    ndim = len(orders)

    @kernel
    def evaluate_values(axes: Floats, c: Floats, points: StridedRows, out: Strided) -> bool:
        x, value = scratch(FEW_POINTS * ndim, 0.0), scratch(1, 0.0)
        if points.shape[1] != ndim or len(out) != len(points):
            return False
        # All are read before a result is written, so out may overlap them.
        for at in range(len(out) * ndim):
            x[at] = points[at // ndim, at % ndim]
        for p in range(len(out)):
            _table_point((orders, 1, False), (axes, c, 1, 0, x[p * ndim :], value, value))
            out[p] = value[0]
        return True

    return evaluate_values


@functools.cache
def grid_values(orders: Orders) -> Callable[[Floats, Floats, tuple[Strided, ...], Any], None]:
    """The same at each combination of a few coordinates. `out` has one axis for each array."""
    ndim = len(orders)
    arrays: Any = Annotated[tuple, numba.types.UniTuple(numba_type(Strided), ndim)]
    block: Any = Annotated[np.ndarray, numba.types.Array(numba.float64, ndim, "C")]

    @kernel
    def evaluate_grid(axes: Floats, c: Floats, grid: arrays, out: block) -> None:
        x, value = scratch(ndim, 0.0), scratch(1, 0.0)
        for at in np.ndindex(out.shape):
            for axis in range(ndim):
                x[axis] = grid[axis][at[axis]]
            _table_point((orders, 1, False), (axes, c, 1, 0, x, value, value))
            out[at] = value[0]

    return evaluate_grid


@inlined
def _array_in(data: int, position: int) -> tuple[int, int]:
    """The user data of a callback is nu, and then the address and length of each of its arrays."""
    words = floats_at(data + 8 + 16 * position, 2)
    return to_bits(words[0]), to_bits(words[1])


@functools.cache
def line_callback(k: int) -> Any:
    """``double (double x, void *data)``, for a real scalar spline."""

    def call_line(x: float, data: int) -> float:
        value, nu = scratch(1, 0.0), to_bits(floats_at(data, 1)[0])
        search, t = floats_at(*_array_in(data, 0)), floats_at(*_array_in(data, 1))
        _line_point((k, 1), (search, t, floats_at(*_array_in(data, 2)), 1, x, nu, value))
        return float(value[0])

    return c_entry(call_line)


@functools.cache
def table_callback(orders: Orders) -> Any:
    """``double (int n, double *x, void *data)``, for a real scalar table. NaN unless n is ndim."""

    def call_table(n: int, x: int, data: int) -> float:
        value, nu = scratch(1, 0.0), to_bits(floats_at(data, 1)[0])
        if np.int32(n) != len(orders):
            return np.nan
        axes, c = floats_at(*_array_in(data, 0)), floats_at(*_array_in(data, 1))
        _table_point((orders, 1, False), (axes, c, 1, nu, floats_at(x, len(orders)), value, value))
        return float(value[0])

    return c_entry(call_table)

"""The evaluation of a tensor-product spline: which kernel serves a call, and what it keeps."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import empty, ndarray
from numpy.typing import ArrayLike

from fastbspline.kernels.layout import BLOCK
from fastbspline.kernels.points import FEW_POINTS, grid_values, table_value, table_values
from fastbspline.kernels.tensor import WIDE, tensor_evaluator
from fastbspline.runtime.backend import c_address
from fastbspline.runtime.compile import Floats, FloatsOut, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import (
    FLOAT,
    Numbers,
    as_numbers,
    few_floats,
    flat,
    freeze,
    is_clean,
)
from fastbspline.splines.axes import Axes, as_grid, as_orders, as_points, naming_axis
from fastbspline.splines.on_grid import evaluate_on_grid
from fastbspline.splines.output import (
    can_fill_directly,
    check_out,
    deliver,
    new_result,
    takes_floats,
)
from fastbspline.splines.strips import cut_into_strips, points_to_repay

_LOCATE = c_address("fbs_locate_column")
_NO_GRADIENT = empty(0)
# The variant of the loop with neither a derivative nor a gradient.
_VALUES = (False, False)
# Points of another dtype or layout are converted this many at a time.
_CONVERTED = 2**14
# A grid that costs less than this, at `_point_cost`, is done sooner point by point.
_SMALL_GRID = 1200
# So is one of so few points, where no kernel takes the grid and Python has to list them.
_FEW_ON_GRID = 9
# Calls shorter than this skip all that serves long ones.
_SHORT_NANOSECONDS = 30_000
# A table of so many bytes stays in the first cache, beside a block of points.
_IN_FIRST_CACHE = 2**14


class NdEvaluation:
    """The methods of `NdBSpline` that evaluate it."""

    __slots__ = (
        "_axes",
        "_c",
        "_few",
        "_grid",
        "_is_plain",
        "_knots",
        "_loops",
        "_padded",
        "_point",
        "_point_cost",
        "_point_shape",
        "_points",
        "_strips",
        "_until_strips",
        "_width",
    )

    def _adopt(self, axes: Axes, c: Numbers) -> None:
        freeze(c)
        self._axes, self._knots, self._c = axes, axes.knots, c
        self._padded = axes.pad(c)
        self._width = width = c.nbytes // (8 * math.prod(axes.shape))
        self._point_cost = axes.weight_cost + 0.08 * width * math.prod(axes.orders)
        self._few = _SHORT_NANOSECONDS / self._point_cost
        self._loops: dict[tuple[bool, bool], Callable[..., None]] = {}
        self._strips: tuple[Floats, Floats] | None = None
        self._until_strips: float | None = None
        self._is_plain = width == 1 and c.ndim == len(axes.orders) and not axes.raises
        self._point_shape = (len(axes.orders),)
        self._points: Callable[[Floats, FloatsOut], bool] | None = None
        self._grid: Callable[[Any, Floats], None] | None = None
        self._point: Callable[[Floats], float] | None = None

    def __call__(
        self, points: ArrayLike, nu: Sequence[int] | None = None, out: Numbers | None = None
    ) -> Any:
        """Evaluate the spline, or a mixed partial derivative.

        Parameters
        ----------
        points : array_like, shape (..., ndim)
            Real points. A NaN coordinate gives NaN.
        nu : sequence of int, optional
            The order of the derivative along each axis.
        out : ndarray, optional
            Receives the result, and has its shape and dtype.

        Returns
        -------
        ndarray, or a number for one point of a scalar spline
            The shape is ``points.shape[:-1]`` and then that of one value.
        """
        # Small calls of a real scalar table come first, with the fewest tests.
        if nu is None and type(points) is ndarray and points.dtype is FLOAT:
            if points.ndim != 2:
                if out is None and points.shape == self._point_shape and (value := self._point):
                    return value(points)
            elif (n := len(points)) > FEW_POINTS:
                if n < self._few and (values := self._short_call(points, n, out)) is not None:
                    return values
            elif fill := self._points or self._bind_points():
                if out is None:
                    if fill(points, values := empty(n)):
                        return values
                elif type(out) is ndarray and out.dtype is FLOAT and out.ndim == 1:  # noqa: SIM102
                    if out.flags.writeable and fill(points, out):
                        return out
        ndim = len(self._knots)
        points, packed = as_points(points, ndim), 0 if nu is None else self._packed(nu)
        shape, dtype = points.shape[:-1] + self._c.shape[ndim:], self._c.dtype
        if out is not None:
            check_out(out, shape, dtype)
        elif not shape and not packed and (value := self._point or self._bind_point()):
            return value(points if points.dtype is FLOAT else points.astype(FLOAT))
        if points.size < self._few:
            values = np.empty(shape, dtype)
        elif out is not None and out is not points and can_fill_directly(out, points):
            self._fill(points, packed, flat(out), _NO_GRADIENT)
            return out
        else:
            values = new_result(shape, dtype)
        self._fill(points, packed, flat(values), _NO_GRADIENT)
        if out is None:
            return values if shape else values.item()
        out[...] = values
        return out

    def value_and_gradient(
        self, points: ArrayLike, out: tuple[Numbers, Numbers] | None = None
    ) -> tuple[Any, Numbers]:
        """The value and the first derivatives, in one pass.

        The gradient has the shape of `points` and then that of one value. A pair of arrays in
        `out` receives the two results.
        """
        ndim = len(self._knots)
        points, value_shape = as_points(points, ndim), self._c.shape[ndim:]
        gradient = new_result(points.shape + value_shape, self._c.dtype)
        values = np.empty(points.shape[:-1] + value_shape, self._c.dtype)
        if out is not None:
            if not isinstance(out, tuple) or len(out) != 2:
                raise TypeError("out must be a tuple of two arrays: (value, gradient).")
            check_out(out[0], values.shape, values.dtype)
            check_out(out[1], gradient.shape, values.dtype)
        self._fill(points, 0, flat(values), flat(gradient))
        if out is None:
            return values if values.ndim else values.item(), gradient
        out[0][...], out[1][...] = values, gradient
        return out

    def hessian(self, points: ArrayLike) -> Numbers:
        """The second derivatives, with shape ``(..., ndim, ndim)`` and then that of one value."""
        ndim = len(self._knots)
        points = as_points(points, ndim)
        result = new_result((*points.shape, ndim, *self._c.shape[ndim:]), self._c.dtype)
        entry = np.empty(points.shape[:-1] + self._c.shape[ndim:], result.dtype)
        by_pair = np.moveaxis(result, (points.ndim - 1, points.ndim), (0, 1))
        for i, j in itertools.combinations_with_replacement(range(ndim), 2):
            self._fill(points, (1 << 8 * i) + (1 << 8 * j), flat(entry), _NO_GRADIENT)
            by_pair[i, j] = by_pair[j, i] = entry
        return result

    def on_grid(self, axes: Sequence[ArrayLike], nu: Sequence[int] | None = None) -> Numbers:
        """The spline at every combination of the coordinates in `axes`, one array an axis.

        This is far faster than a call on the same points, and equals it to rounding. The result has
        one axis for each array, and then the shape of one value.
        """
        grid: Any = tuple(axes) if type(axes) is list else axes
        ndim, shape = len(self._knots), []
        if type(grid) is tuple and len(grid) == ndim:
            shape = [
                len(x) for x in grid if type(x) is ndarray and x.dtype is FLOAT and x.ndim == 1
            ]
        if len(shape) != ndim:
            grid = as_grid(axes, ndim)
            shape = [*map(len, grid)]
        if nu is None and self._is_plain and 0 < math.prod(shape) * self._point_cost < _SMALL_GRID:
            (self._grid or self._bind_grid())(grid, values := empty(shape))
            return values
        grid = [*map(few_floats, grid)]
        for axis, knots in enumerate(self._knots):
            if knots.rule == "raise":
                with naming_axis(axis):
                    knots.refuse_outside(grid[axis])
        if 0 < math.prod(shape) <= _FEW_ON_GRID:
            listed: Numbers = NdEvaluation.__call__(self, np.array([*itertools.product(*grid)]), nu)
            return listed.reshape(*shape, *listed.shape[1:])
        return evaluate_on_grid(self._knots, self._padded, grid, as_orders(nu, ndim))

    def _packed(self, nu: Any) -> int:
        orders = zip(as_orders(nu, len(self._knots)), self._axes.orders, strict=True)
        return sum(min(order, beyond) << 8 * axis for axis, (order, beyond) in enumerate(orders))

    def _bind_point(self) -> Callable[[Floats], float] | None:
        axes = self._axes
        if self._is_plain:
            evaluate = unchecked(table_value(axes.orders))
            self._point = functools.partial(evaluate, axes.table(), flat(self._padded))
        return self._point

    def _bind_points(self) -> Callable[[Floats, FloatsOut], bool] | None:
        if self._is_plain:
            fill = unchecked(table_values(self._axes.orders))
            self._points = functools.partial(fill, self._axes.table(), flat(self._padded))
        return self._points

    def _bind_grid(self) -> Callable[[Any, Floats], None]:
        fill = unchecked(grid_values(self._axes.orders))
        self._grid = functools.partial(fill, self._axes.table(), flat(self._padded))
        return self._grid

    def _short_call(self, points: Floats, n: int, out: Numbers | None) -> Numbers | None:
        """The values at n clean points, or None if the call needs more care."""
        if not (self._is_plain and points.shape[1:] == self._point_shape and points.flags.carray):
            return None
        if n > BLOCK:
            self._count_toward_strips(n)
        loop = self._loops.get(_VALUES) or self._bind_loop(_VALUES)
        # A block is all read before a result is written, so out may overlap it.
        values = out if out is not None and n <= BLOCK and takes_floats(out, n) else empty(n)
        loop(0, points.ravel(), values, _NO_GRADIENT)
        return values if out is None or out is values else deliver(values, out)

    def _bind_loop(self, variant: tuple[bool, bool]) -> Callable[..., None]:
        """``loop(nu, x, values, gradient)``, for any nu or not, and with the gradient or not."""
        axes, width = self._axes, self._width
        table, c = self._strips or (axes.table(), flat(self._padded))
        usual_width, is_cached = width if width < WIDE else -1, c.nbytes <= _IN_FIRST_CACHE
        evaluate = unchecked(tensor_evaluator(axes.orders, usual_width, *variant, is_cached))
        loop = functools.partial(evaluate, _LOCATE, table, c, width)
        return self._loops.setdefault(variant, loop)

    def _count_toward_strips(self, points: int) -> None:
        left = self._until_strips
        if left is None:
            left = points_to_repay(self._axes, self._padded, self._width)
        self._until_strips = left - points if left > points else math.inf
        if left <= points:
            self._strips = cut_into_strips(self._axes, self._padded)
            self._loops = {}

    def _fill(self, points: Numbers, nu: int, values: FloatsOut, gradient: FloatsOut) -> None:
        axes, width, ndim = self._axes, self._width, len(self._knots)
        if axes.raises:
            points = points.reshape(-1, ndim)
            for at in range(0, len(points), _CONVERTED):
                axes.refuse_outside(as_numbers(points[at : at + _CONVERTED], "points"), at)
        if len(values) == 0:
            return
        if points.size > BLOCK * ndim:
            self._count_toward_strips(points.size // ndim)
        variant = nu > 0, len(gradient) > 0
        loop = self._loops.get(variant) or self._bind_loop(variant)
        if points.size < self._few:
            return loop(nu, few_floats(points), values, gradient)
        points = points.reshape(-1, ndim)
        step = len(points) if is_clean(points) else _CONVERTED

        def fill_slice(start: int, stop: int) -> None:
            for at in range(start, stop, step):
                x, to = flat(as_numbers(points[at : min(at + step, stop)], "points")), at * width
                loop(nu, x, values[to:], gradient[to * ndim :])

        run_sliced(fill_slice, len(points), self._point_cost)

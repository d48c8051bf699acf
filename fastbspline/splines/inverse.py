"""Solving s(x) = y for arrays of y."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels.inverse import (
    MAX_INVERSE_DEGREE,
    bounds_length,
    build_bounds,
    line_inverter,
    table_inverter,
)
from fastbspline.kernels.layout import constant_degree
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import FLOAT, Numbers, as_axis, as_numbers, flat
from fastbspline.splines.axes import Axes, as_points, naming_axis
from fastbspline.splines.knots import Knots
from fastbspline.splines.output import new_result

_FROM_THE_LEFT = np.array([-np.inf])
_POINT_COST = 100


def why_not_invertible(k: int, is_real_scalar: bool) -> str | None:
    if not is_real_scalar:
        return "inverse needs a real scalar spline. Make one from the output that you mean."
    if k > MAX_INVERSE_DEGREE:
        return f"inverse takes degrees up to {MAX_INVERSE_DEGREE}, but k is {k}. Use solve."
    return None


def bounds_of(c: Floats) -> Floats:
    """The table that `kernels.inverse` describes."""
    bounds = np.empty(bounds_length(len(c)))
    unchecked(build_bounds)(c, bounds)
    return bounds


class LineInverse:
    """The inverse of one spline, with its tables."""

    __slots__ = ("_invert", "_tables")

    def __init__(self, knots: Knots, c: Numbers) -> None:
        if reason := why_not_invertible(knots.k, c.ndim == 1 and c.dtype == FLOAT):
            raise ValueError(reason)
        c = knots.pad(c)
        self._tables = knots.search(), knots.padded, c, bounds_of(c)
        self._invert = unchecked(line_inverter(constant_degree(knots.k)))

    def __call__(self, y: ArrayLike, guess: ArrayLike | None) -> Any:
        y = as_numbers(y, "y")
        near = _FROM_THE_LEFT.reshape(()) if guess is None else as_numbers(guess, "guess")
        x = new_result(_common_shape(y.shape, near.shape, "guess") if near.ndim else y.shape, FLOAT)
        levels, found = _spread(y, x.shape), flat(x)
        guesses = _spread(near, x.shape) if near.ndim else flat(near)

        def solve(start: int, stop: int) -> None:
            own = guesses[start:stop] if len(guesses) > 1 else guesses
            self._invert(*self._tables, levels[start:stop], own, found[start:stop])

        run_sliced(solve, x.size, _POINT_COST)
        return x if x.ndim else x.item()


def invert_table(axes: Axes, padded: Numbers, y: ArrayLike, points: ArrayLike, axis: int) -> Any:
    ndim = len(axes.knots)
    if reason := why_not_invertible(0, padded.ndim == ndim and padded.dtype == FLOAT):
        raise ValueError(reason)
    y, points = as_numbers(y, "y"), as_numbers(as_points(points, ndim), "points")
    axis = as_axis(axis, ndim, "the table")
    for other, knots in enumerate(axes.knots):
        if knots.rule == "raise" and other != axis:
            with naming_axis(other):
                knots.refuse_outside(points[..., other].flatten())
    x = new_result(_common_shape(y.shape, points.shape[:-1], "points[..., axis]"), FLOAT)
    levels, places, found = _spread(y, x.shape), _spread(points, (*x.shape, ndim)), flat(x)
    invert, table, c = unchecked(table_inverter(axes.orders)), axes.table(), flat(padded)

    def solve(start: int, stop: int) -> None:
        invert(table, c, axis, levels[start:stop], places[start * ndim :], found[start:stop])

    run_sliced(solve, x.size, _POINT_COST + math.prod(axes.orders) + axes.shape[axis])
    return x if x.ndim else x.item()


def _common_shape(of_y: tuple[int, ...], other: tuple[int, ...], name: str) -> tuple[int, ...]:
    try:
        return of_y if of_y == other else np.broadcast_shapes(of_y, other)
    except ValueError:
        raise ValueError(
            f"y and {name} must broadcast together, but have shapes {of_y} and {other}."
        ) from None


def _spread(array: Floats, shape: tuple[int, ...]) -> Floats:
    return flat(array if array.shape == shape else np.broadcast_to(array, shape).copy())

"""Bezier curves: splines with no interior knots."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels import bezier as loops
from fastbspline.kernels.layout import MAX_TABLE_DEGREE
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import (
    Numbers,
    as_integer,
    as_numbers,
    flat,
    freeze,
    require_finite,
)
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.curves import arc_length
from fastbspline.splines.knots import MAX_DEGREE, Knots, as_degree
from fastbspline.splines.output import deliver, new_result
from fastbspline.splines.refinement import room_for

# Up to this degree, binomials and powers are far from the limits of a float.
_MOST_SUMMED = 500


class Bezier:
    """The curve ``B(t) = sum_i C(n, i) (1 - t)^(n - i) t^i points[i]``, for t from 0 to 1.

    It is a `BSpline` with no interior knots, whose recurrence is then de Casteljau's, and is stable
    at any degree. Degrees 10 to 500 take the sum as written, which is as stable there and faster.
    Outside [0, 1] the polynomial continues.

    Parameters
    ----------
    points : array_like, shape (n + 1, ...)
        The control points, one a row, real or complex.

    Examples
    --------
    >>> arch = Bezier([[0, 0], [1, 2], [2, 0]])
    >>> arch(0.5)
    array([1., 1.])
    """

    __slots__ = ("__weakref__", "_spline")

    def __init__(self, points: ArrayLike) -> None:
        c = as_numbers(points, "points", allow_complex=True, copy=True)
        if c.ndim == 0 or not 1 <= len(c) <= MAX_DEGREE + 1:
            raise ValueError(
                f"points must hold from 1 to {MAX_DEGREE + 1} control points, one a row, but has "
                f"shape {c.shape}."
            )
        require_finite(c, "points")
        self._spline = BSpline._from_parts(_knots_of(len(c) - 1), c)

    def _with_points(self, points: Numbers) -> Self:
        """Take over finite C-ordered points."""
        curve = object.__new__(type(self))
        curve._spline = BSpline._from_parts(_knots_of(len(points) - 1), points)
        return curve

    @property
    def points(self) -> Numbers:
        """The control points, read-only."""
        return self._spline.c

    @property
    def degree(self) -> int:
        """One less than the number of control points."""
        return self._spline.k

    @property
    def domain(self) -> tuple[float, float]:
        """``(0.0, 1.0)``."""
        return self._spline.domain

    def __call__(self, t: ArrayLike, nu: int = 0, out: Numbers | None = None) -> Any:
        """The curve, or its derivative nu, with the shape of t and then that of one point."""
        spline = self._spline
        if not MAX_TABLE_DEGREE < spline._knots.k <= _MOST_SUMMED or as_integer(nu, "nu"):
            return spline(t, nu, out)
        # With no table, the spline takes O(degree^2) a point where the sum itself takes O(degree).
        values = _summed(spline._c, as_numbers(t, "t"))
        if out is None:
            return values if values.ndim else values.item()
        return deliver(values, out)

    def derivative(self, nu: int = 1) -> Self:
        """Derivative nu, as a curve of that much lower a degree."""
        return self._with_points(self._spline.derivative(nu)._c)

    def split(self, t: float = 0.5) -> tuple[Self, Self]:
        """The curves before and after t, each with its own parameter from 0 to 1."""
        at = t if isinstance(t, float) else as_numbers(t, "t").tolist()
        if isinstance(at, list) or not 0 <= at <= 1:
            raise ValueError(f"t must be one number from 0 to 1, but is {t}.")
        before, after = np.empty_like(self._spline._c), self._spline._c.copy()
        loops.split(at, after.nbytes // (8 * len(after)), flat(before), flat(after))
        return self._with_points(before), self._with_points(after)

    def elevate_degree(self, by: int = 1) -> Self:
        """The same curve with `by` more control points."""
        # On two distinct knots a step is O(degree), where a spline's general way is its cube.
        points = self._spline._c
        degree = as_degree(len(points) - 1 + as_integer(by, "by"))
        raised, given = room_for(degree + 1, points), flat(points)
        unchecked(loops.elevate)(given, len(given) // len(points), flat(raised))
        return self._with_points(raised)

    def length(self, a: ArrayLike = 0.0, b: ArrayLike = 1.0) -> Any:
        """The arc length from parameter a to b, which broadcast."""
        return arc_length(self._spline, a, b)

    def to_bspline(self) -> BSpline:
        """The same function, as a spline on [0, 1]."""
        return self._spline

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve and its control polygon, as `BSpline.plot` does."""
        return self._spline.plot(ax)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.points,)

    def __repr__(self) -> str:
        return f"<Bezier of degree {self.degree}, point shape {self.points.shape[1:]}>"


class BezierPieces(Sequence[Bezier]):
    """A spline's pieces. Item i runs from ``breaks[i]`` to ``breaks[i + 1]`` as t goes from 0 to 1.

    A `Bezier` is made only when it is asked for; `points` has them all as one array.
    """

    __slots__ = ("_breaks", "_points")

    def __init__(self, breaks: Floats, points: Numbers) -> None:
        freeze(breaks)
        freeze(points)
        self._breaks, self._points = breaks, points

    @property
    def breaks(self) -> Floats:
        """The distinct knots of the domain, read-only."""
        return self._breaks.view()

    @property
    def points(self) -> Numbers:
        """The control points, read-only, with shape (pieces, k + 1, ...)."""
        return self._points.view()

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, index: int) -> Bezier: ...

    @overload
    def __getitem__(self, index: slice) -> list[Bezier]: ...

    def __getitem__(self, index: int | slice) -> Bezier | list[Bezier]:
        if isinstance(index, slice):
            return [Bezier(points) for points in self._points[index]]
        return Bezier(self._points[operator.index(index)])

    def __reduce__(self) -> tuple[object, ...]:
        return BezierPieces, (self._breaks, self._points)

    def __repr__(self) -> str:
        return f"<BezierPieces: {len(self)} of degree {self._points.shape[1] - 1}>"


@functools.cache
def _knots_of(degree: int) -> Knots:
    """Curves of one degree share their knots, and so their search table."""
    return Knots(np.array([0.0, 1.0]).repeat(degree + 1), degree, "polynomial")


@functools.cache
def _binomials(degree: int) -> Floats:
    return np.array([math.comb(degree, i) for i in range(degree + 1)], float)


def _summed(points: Numbers, t: Floats) -> Numbers:
    values = new_result(t.shape + points.shape[1:], points.dtype)
    binomials, c, x, out = _binomials(len(points) - 1), flat(points), flat(t), flat(values)
    width = len(c) // len(points)

    def fill(start: int, stop: int) -> None:
        unchecked(loops.bernstein_sum)(binomials, c, x[start:stop], out[start * width :])

    run_sliced(fill, len(x), 0.1 * len(points) * (2 + width))
    return values

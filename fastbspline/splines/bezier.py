"""Bezier curves: splines with no interior knots."""

import operator
from collections.abc import Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_integer, as_numbers, freeze, require_finite
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.curves import arc_length
from fastbspline.splines.knots import MAX_DEGREE, Knots, as_degree


class Bezier:
    """The curve ``B(t) = sum_i C(n, i) (1 - t)^(n - i) t^i points[i]``, for t from 0 to 1.

    It is evaluated as a `BSpline`, whose recurrence is de Casteljau's on these knots. No binomial
    is formed, so high degrees are stable. Outside [0, 1] the polynomial continues.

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
        knots = Knots(np.array([0.0, 1.0]).repeat(len(c)), len(c) - 1, "polynomial")
        self._spline = BSpline._from_parts(knots, c)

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
        return self._spline(t, nu, out)

    def derivative(self, nu: int = 1) -> Self:
        """Derivative nu, as a curve of that much lower a degree."""
        return type(self)(self._spline.derivative(nu).c)

    def split(self, t: float = 0.5) -> tuple[Self, Self]:
        """The curves before and after t, each with its own parameter from 0 to 1."""
        at = as_numbers(t, "t")
        if at.ndim or not 0 <= at <= 1:
            raise ValueError(f"t must be one number from 0 to 1, but is {t}.")
        row = self.points
        before, after = np.empty_like(row), np.empty_like(row)
        for i in range(len(before)):
            before[i], after[-1 - i] = row[0], row[-1]
            row = (1 - at) * row[:-1] + at * row[1:]
        return type(self)(before), type(self)(after)

    def elevate_degree(self, by: int = 1) -> Self:
        """The same curve with `by` more control points."""
        # On two distinct knots a step is O(degree), where a spline's general way is its cube.
        points = self.points
        for degree in range(len(points), as_degree(self.degree + as_integer(by, "by")) + 1):
            shares = (np.arange(1, degree) / degree).reshape(-1, *[1] * (points.ndim - 1))
            between = shares * points[:-1] + (1 - shares) * points[1:]
            points = np.concatenate([points[:1], between, points[-1:]])
        return type(self)(points)

    def length(self, a: ArrayLike = 0.0, b: ArrayLike = 1.0) -> Any:
        """The arc length from parameter a to b, which broadcast."""
        return arc_length(self._spline, a, b)

    def to_bspline(self) -> BSpline:
        """The same function, as a spline on [0, 1]."""
        return self._spline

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

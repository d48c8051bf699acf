"""The calculus and arithmetic of `BSpline`, as a class that it inherits."""

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels.layout import constant_degree
from fastbspline.kernels.roots import root_finder
from fastbspline.kernels.scan import LARGEST, first_outside
from fastbspline.kernels.search import wrap_points
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.splines import refinement
from fastbspline.splines.arrays import (
    FLOAT,
    Numbers,
    as_integer,
    as_numbers,
    flat,
    require_finite,
    require_moderate,
)
from fastbspline.splines.integration import (
    Integrals,
    antidifferentiate,
    differentiate,
    single_integral,
)
from fastbspline.splines.knots import MAX_KNOTS, Knots, as_degree, require_knot_count
from fastbspline.splines.refinement import Parts
lazy from fastbspline.splines.bezier import BezierPieces

_REAL = (float, int)


class Calculus:
    """Exact operations on a spline of one variable.

    A result obeys the spline's extrapolation rule: outside the domain, it is the derivative, sum or
    product of what the operands are there. Where no rule can express that, the result's rule is
    ``"raise"``.
    """

    __slots__ = ("_integrals",)
    # NumPy must leave `np.float64(2) * spline` to the spline.
    __array_ufunc__ = None

    _knots: Knots
    _c: Numbers
    _axis: int
    _integrals: Integrals

    if TYPE_CHECKING:

        @classmethod
        def _from_parts(cls, knots: Knots, c: Numbers, axis: int = 0) -> Self: ...

        def __call__(self, x: ArrayLike, nu: int = 0, out: Numbers | None = None) -> Any: ...

    def derivative(self, nu: int = 1) -> Self:
        """The spline that equals ``self(x, nu)``, of degree k - nu, or 0 if nu exceeds k.

        Examples
        --------
        >>> from fastbspline import BSpline
        >>> ramp = BSpline([0, 0, 1, 1], [0, 2], k=1, extrapolate="constant")
        >>> ramp.derivative()([0.5, 3])
        array([2., 0.])
        """
        knots, c = differentiate(self._knots, self._c, as_integer(nu, "nu"))
        return self._from_parts(knots, c, self._axis)

    def antiderivative(self, nu: int = 1) -> Self:
        """The spline whose derivative nu is this one. It and its lower ones start from 0.

        It refuses points outside the domain if this spline is periodic with a mean other than 0,
        or is continued by sloping lines and has a degree above 1. `integrate` has no such limit.
        """
        knots, c = self._knots, self._c
        as_degree(knots.k + as_integer(nu, "nu"))
        for _ in range(nu):
            knots, c = antidifferentiate(knots, c)
        return self._from_parts(knots, c, self._axis)

    def integrate(self, a: ArrayLike, b: ArrayLike) -> Any:
        """The integral from a to b, under the extrapolation rule.

        The limits broadcast, may be in either order and may be infinite. The result is shaped as
        by evaluation. A short interval keeps its relative accuracy. Arrays of limits take
        O(log n) each, after one pass over the pieces.

        Examples
        --------
        >>> from fastbspline import BSpline
        >>> line = BSpline([0, 0, 3, 3], [1, 4], k=1, extrapolate="constant")
        >>> line.integrate(0, [3, 5])
        array([ 7.5, 15.5])
        """
        knots, c = self._knots, self._c
        single = isinstance(a, _REAL) and isinstance(b, _REAL)
        if single and (area := single_integral(knots, c, a, b)) is not None:  # type: ignore[arg-type]
            return area
        if (integrals := getattr(self, "_integrals", None)) is None:
            self._integrals = integrals = Integrals(knots, c)
        limits = paired_limits(a, b)
        areas, ndim = integrals.between(limits.reshape(-1, 2), self._rows), limits.ndim - 1
        areas = areas.view(c.dtype).reshape(limits.shape[:-1] + c.shape[1:])
        if self._axis:
            return np.moveaxis(areas, range(ndim, ndim + self._axis), range(self._axis))
        return areas if areas.ndim else areas.item()

    def _rows(self, x: Floats, nu: int) -> Floats:
        values = np.ascontiguousarray(np.moveaxis(self(x, nu), self._axis, 0))
        return flat(values).reshape(len(x), -1)

    def roots(self) -> Floats:
        """Every x in the domain where the spline is 0, in ascending order. See `solve`."""
        return self.solve(0.0)

    def solve(self, y: float) -> Floats:
        """Every x in the domain where a real scalar spline equals y, in ascending order.

        A multiple root, or one on a knot, comes once; touching y within rounding counts. An
        interval on which the spline is constantly y gives its two ends. A jump across y is no root.

        Examples
        --------
        >>> from fastbspline import BSpline
        >>> BSpline([0, 0, 1, 2, 2], [0, 4, 0], k=1).solve(1)
        array([0.25, 1.75])
        """
        knots, c = self._knots, self._c
        if c.ndim > 1 or c.dtype != FLOAT:
            raise ValueError(
                f"roots need a real scalar spline, but c has shape {c.shape} and dtype {c.dtype}. "
                "Take one part, as in s.with_coefficients(s.c[:, 0]) or (s.c.real)."
            )
        c, k, level = knots.pad(c), knots.k, _as_level(y)
        work, roots = np.empty((k + 2) * (k + 1)), np.empty((k + 2) * (len(c) - k))
        find_roots = unchecked(root_finder(constant_degree(k)))
        return roots[: find_roots(knots.padded, c, k, level, work, roots)].copy()

    def insert_knot(self, x: ArrayLike, m: int = 1) -> Self:
        """The same function with m more knots at x, or at each x, in the domain.

        A periodic spline wraps x into its domain.
        """
        knots, c, m = self._knots, self._c, as_integer(m, "m")
        inside = isinstance(x, _REAL) and knots.lo <= x <= knots.hi
        if inside and m == 1 and c.ndim == 1 and c.dtype is FLOAT and len(knots.t) < MAX_KNOTS:
            knots, c = refinement.insert_one(knots, c, x)  # type: ignore[arg-type]
            return self._from_parts(knots, c)
        new = np.array((x,), FLOAT) if inside else _knots_within(knots, x)
        if not m or not len(new):
            return self
        require_knot_count(len(knots.t) + m * len(new))
        parts = refinement.insert(knots, c, new.repeat(m) if m > 1 else new)
        return self._from_parts(*parts, self._axis)

    def elevate_degree(self, by: int = 1) -> Self:
        """The same function with degree k + by, on clamped knots that each gain `by` copies."""
        if not (by := as_integer(by, "by")):
            return self
        return self._from_parts(*refinement.elevate(self._knots, self._c, by), self._axis)

    def to_bezier(self) -> BezierPieces:
        """The pieces of the domain, as a sequence of `Bezier` curves."""
        return BezierPieces(*refinement.bezier_points(self._knots, self._c))

    def __add__(self, other: Self | complex) -> Self:
        if isinstance(other, Calculus):
            return self._combine(other, refinement.add, "the sum")
        if (number := _as_scalar(other)) is None:
            return NotImplemented
        knots, c = self._knots, self._c
        if knots.rule == "zero" and number:
            # These B-splines do not sum to 1, and no rule gives the number alone outside.
            t, c = refinement.clamp(knots, c)
            knots = Knots(t, knots.k, "raise")
        return self._from_parts(knots, require_moderate(c + number, "the sum"), self._axis)

    def __mul__(self, other: Self | complex) -> Self:
        if isinstance(other, Calculus):
            return self._combine(other, refinement.multiply, "the product")
        return self._scale(np.multiply, _as_scalar(other))

    def __truediv__(self, other: complex) -> Self:
        if (number := _as_scalar(other)) == 0:
            raise ZeroDivisionError("a spline cannot be divided by zero.")
        return self._scale(np.divide, number)

    def __radd__(self, other: complex) -> Self:
        return self.__add__(other)

    def __rmul__(self, other: complex) -> Self:
        return self.__mul__(other)

    def __neg__(self) -> Self:
        return self._from_parts(self._knots, -self._c, self._axis)

    def __sub__(self, other: Self | complex) -> Self:
        if not isinstance(other, Calculus) and _as_scalar(other) is None:
            return NotImplemented
        return self + other * -1.0

    def __rsub__(self, other: complex) -> Self:
        return (-self).__add__(other)

    def _scale(self, operation: np.ufunc, number: complex | None) -> Self:
        if number is None:
            return NotImplemented  # type: ignore[no-any-return]
        with np.errstate(all="ignore"):
            c = operation(self._c, number)
        return self._from_parts(self._knots, require_moderate(c, "the multiple"), self._axis)

    def _combine(
        self,
        other: Calculus,
        operation: Callable[[Knots, Numbers, Knots, Numbers], Parts],
        result: str,
    ) -> Self:
        _require_alike(self, other, result)
        ndim = max(self._c.ndim, other._c.ndim)
        c, d = (
            v.reshape(len(v), *[1] * (ndim - v.ndim), *v.shape[1:]) for v in (self._c, other._c)
        )
        knots, c = operation(self._knots, c, other._knots, d)
        return self._from_parts(knots, require_moderate(c, result), max(self._axis, other._axis))


def paired_limits(a: ArrayLike, b: ArrayLike) -> Floats:
    """a and b, broadcast and side by side along a last axis."""
    if isinstance(a, float) and isinstance(b, float):
        return np.array((a, b))
    a, b = as_numbers(a, "a"), as_numbers(b, "b")
    try:
        limits = np.empty((*np.broadcast(a, b).shape, 2))
    except ValueError:
        raise ValueError(
            f"a and b must broadcast, but have shapes {a.shape} and {b.shape}."
        ) from None
    limits[..., 0], limits[..., 1] = a, b
    return limits


def _knots_within(knots: Knots, x: ArrayLike) -> Floats:
    """New knots, checked and in ascending order."""
    new = flat(as_numbers(x, "x", copy=True))
    require_finite(new, "x")
    if knots.rule == "periodic":
        wrap_points(knots.lo, knots.hi, new, new)
    if (at := first_outside(new, knots.lo, knots.hi, False)) >= 0:
        raise refinement.misplaced_knot(knots, new[at])
    new.sort()
    return new


def _as_level(y: float) -> float:
    if isinstance(y, _REAL) and abs(y) <= LARGEST:
        return float(y)
    level = as_numbers(y, "y")
    if level.ndim:
        raise ValueError(f"y must be one number, but has shape {level.shape}. Solve for each.")
    require_finite(level, "y")
    return float(level)


def _as_scalar(other: object) -> complex | None:
    """A finite float or complex, or None for what is not one number."""
    if isinstance(other, (np.ndarray, np.generic)) and other.ndim == 0:
        other = other.item()
    if not isinstance(other, numbers.Complex):
        return None
    if not (abs(other.real) <= LARGEST and abs(other.imag) <= LARGEST):  # type: ignore[operator]
        raise ValueError(
            f"a spline combines only with a finite number of at most {LARGEST:g}, not with {other}."
        )
    return float(other) if isinstance(other, numbers.Real) else complex(other)


def _require_alike(first: Calculus, second: Calculus, result: str) -> None:
    p, q = first._knots, second._knots
    if (p.lo, p.hi) != (q.lo, q.hi):
        raise ValueError(
            f"{result} needs splines with one domain, but they have [{p.lo}, {p.hi}] and "
            f"[{q.lo}, {q.hi}]. Build both on the same interval."
        )
    if p.rule != q.rule:
        raise ValueError(
            f"{result} needs splines with one extrapolation rule, but they have {p.rule!r} and "
            f"{q.rule!r}. Rebuild one with BSpline(*s.tck, extrapolate=...)."
        )
    ours, theirs = first._c.shape[1:], second._c.shape[1:]
    if any(1 != m != n != 1 for m, n in zip(ours[::-1], theirs[::-1], strict=False)):
        raise ValueError(
            f"{result} needs values that broadcast, but has shapes {ours} and {theirs}."
        )
    axes = first._axis, second._axis
    if ours and theirs and any(axes) and (axes[0] != axes[1] or len(ours) != len(theirs)):
        raise ValueError(
            f"{result} needs splines that lay their values out alike, but their axes are {axes} "
            f"and their values have shapes {ours} and {theirs}."
        )

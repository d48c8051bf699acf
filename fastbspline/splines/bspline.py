"""A spline function of one variable."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy import empty, float64, ndarray
from numpy.typing import ArrayLike
lazy import scipy.interpolate

from fastbspline.kernels.layout import MAX_TABLE_DEGREE
from fastbspline.plotting import draw_with_polygon, grid
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines import conversion
from fastbspline.splines.arrays import (
    FLOAT,
    Numbers,
    as_axis,
    as_integer,
    as_numbers,
    few_floats,
    flat,
    freeze,
    is_clean,
    numeric,
    require_finite,
)
from fastbspline.splines.calculus import Calculus
from fastbspline.splines.evaluation import Tables, point_cost, point_function, prepare, tabulate
from fastbspline.splines.inverse import LineInverse
from fastbspline.splines.knots import Extrapolate, Knots, Rule, greville_abscissae, partial_cost
from fastbspline.splines.output import can_fill_directly, check_out, deliver, new_result

# Fewer results than this, up to that degree, are never worth a second thread.
SHORT, _SHORT_DEGREE = 2**14, 15
# Points of another dtype or layout are converted this many at a time.
_CONVERTED = 2**15
# Fewer coefficients than this are always tabulated whole.
_SMALL = partial_cost(0)


class BSpline(Calculus):
    """The spline ``sum_i c[i] B_i(x)``, with B-splines of degree k on the knots t.

    Parameters
    ----------
    t : array_like, shape (n + k + 1,)
        Finite knots that do not decrease. The domain is ``[t[k], t[n]]``.
    c : array_like, shape (n, ...)
        Real or complex coefficients. Further axes make the spline vector-valued.
    k : int
        The degree.
    extrapolate : bool or str
        What lies outside the domain: True or ``"polynomial"``, False or ``"nan"``, ``"linear"``,
        ``"constant"``, ``"periodic"``, ``"raise"``, or ``"zero"``. Under ``"zero"`` the domain is
        ``[t[0], t[-1]]``, and each B-spline has its own value on its whole support.
    axis : int
        The axis of c that runs over the B-splines, and the place of x's axes in a result.

    Examples
    --------
    >>> s = BSpline([0, 0, 0, 1, 2, 2, 2], [0, 2, 0, 4], k=2)
    >>> s([0, 1, 2])
    array([0., 1., 4.])
    """

    __slots__ = (
        "__weakref__",
        "_axis",
        "_c",
        "_embedded",
        "_inverse",
        "_knots",
        "_plain",
        "_point",
        "_spent",
        "_tables",
    )

    def __init__(
        self, t: ArrayLike, c: ArrayLike, k: int, extrapolate: Extrapolate = True, axis: int = 0
    ) -> None:
        knots = Knots.checked(t, k, extrapolate)
        self._adopt(knots, *checked_coefficients(knots, c, axis))

    @classmethod
    def _from_parts(cls, knots: Knots, c: Numbers, axis: int = 0) -> Self:
        """Take over finite C-ordered coefficients that run along their first axis."""
        spline = cls.__new__(cls)
        spline._adopt(knots, c, axis)
        return spline

    def _adopt(self, knots: Knots, c: Numbers, axis: int) -> None:
        freeze(c)
        self._knots, self._c, self._axis = knots, c, axis
        self._spent = 0
        self._tables: Tables | None = None
        self._plain: Tables | None = None
        self._point: Callable[[float, int], float] | None = None

    @property
    def t(self) -> Floats:
        """The knots, read-only."""
        return self._knots.t.view()

    @property
    def c(self) -> Numbers:
        """The coefficients, read-only. As in SciPy, `axis` has been moved to the front."""
        return self._c.view()

    @property
    def k(self) -> int:
        """The degree."""
        return self._knots.k

    @property
    def tck(self) -> tuple[Floats, Numbers, int]:
        """``(t, c, k)``."""
        return self.t, self.c, self.k

    @property
    def domain(self) -> tuple[float, float]:
        """The closed interval outside which the extrapolation rule applies."""
        return self._knots.lo, self._knots.hi

    @property
    def extrapolate(self) -> Rule:
        """The name of the extrapolation rule."""
        return self._knots.rule

    @property
    def axis(self) -> int:
        """The place of x's axes in a result."""
        return self._axis

    def __call__(self, x: ArrayLike, nu: int = 0, out: Numbers | None = None) -> Any:
        """Evaluate the spline, or a derivative.

        Parameters
        ----------
        x : array_like
            Real points, in any shape and order. NaN gives NaN.
        nu : int
            The order of the derivative. At a knot it is the limit from the right, but for the
            right end of the domain.
        out : ndarray, optional
            Receives the result, and has its shape and dtype. It may be x.

        Returns
        -------
        ndarray, or a number for one point of a scalar spline
            The shape is that of the coefficients as given, with x's shape in place of `axis`.
        """
        if type(nu) is not int or not 0 <= nu < 8:
            nu = min(as_integer(nu, "nu"), self._knots.k + 1)
        if type(x) is not ndarray:
            is_float = type(x) is float or type(x) is float64
            if is_float and out is None and (point := self._point or self._bind_point()):
                return point(x, nu)  # type: ignore[arg-type]
            x = numeric(x, "x")
        if (n := x.size) < SHORT and (plain := self._plain or self._find_plain()):
            search, pieces, loop = plain
            if x.dtype is FLOAT:
                if x.ndim == 1 and x.flags.carray:
                    loop(search, pieces, nu, x, values := empty(n))
                    return values if out is None else deliver(values, out)
                values = x.copy()
            else:
                values = (x if x.dtype.kind in "fiu" else numeric(x, "x")).astype(FLOAT, "C")
            # The copy that converts x becomes the result.
            run = values if (ndim := x.ndim) == 1 else values.ravel()
            loop(search, pieces, nu, run, run)
            if out is not None:
                return deliver(values, out)
            return values if ndim else values.item()
        return self._evaluate(x if x.dtype is FLOAT else numeric(x, "x"), nu, out)

    def _scalar_tables(self) -> Tables | None:
        """The piece table of a real scalar spline, once it pays. Small calls go straight to it."""
        knots, c = self._knots, self._c
        if c.ndim > 1 or c.dtype is not FLOAT or knots.k > MAX_TABLE_DEGREE:
            return None
        if self._tables is None and knots.size < _SMALL:
            self._tables = tabulate(knots, knots.search(), knots.pad(c), 1)
        return self._tables

    def _find_plain(self) -> Tables | None:
        self._plain = None if self._knots.rule == "raise" else self._scalar_tables()
        return self._plain

    def _bind_point(self) -> Callable[[float, int], float] | None:
        if tables := self._scalar_tables():
            self._point = point_function(tables, self._knots)
        return self._point

    def _evaluate(self, x: Numbers, nu: int, out: Numbers | None) -> Any:
        knots, c, axis = self._knots, self._c, self._axis
        shape, width = x.shape + c.shape[1:], c.nbytes // (8 * knots.size)
        if out is not None:
            given = c.shape[1 : axis + 1] + x.shape + c.shape[axis + 1 :] if axis else shape
            check_out(out, given, c.dtype)
        if 0 < x.size * width < SHORT and knots.k <= _SHORT_DEGREE:
            points, values = few_floats(x), empty(shape, c.dtype)
            if knots.rule == "raise":
                knots.refuse_outside(points)
            search, pieces, loop = self._tables or self._tables_for(points, width)
            loop(search, pieces, nu, points, flat(values))
        elif out is not None and not axis and can_fill_directly(out, x):
            self._fill(x, nu, width, flat(out))
            return out
        else:
            values = new_result(shape, c.dtype)
            self._fill(x, nu, width, flat(values))
        if axis:
            places = range(values.ndim)
            ahead, behind = places[x.ndim : x.ndim + axis], places[x.ndim + axis :]
            values = values.transpose(*ahead, *places[: x.ndim], *behind)
        if out is None:
            return values if shape else values.item()
        out[...] = values
        return out

    def _fill(self, x: Numbers, nu: int, width: int, out: Floats) -> None:
        knots, points = self._knots, x.reshape(-1)
        clean = is_clean(points)
        if not clean and len(points) <= _CONVERTED:
            points, clean = as_numbers(points, "x"), True
        step = max(len(points), 1) if clean else _CONVERTED
        if knots.rule == "raise":
            for at in range(0, len(points), step):
                knots.refuse_outside(as_numbers(points[at : at + step], "x"), start=at)
        if len(out) == 0:
            return
        search, pieces, loop = self._tables_for(points if clean else None, width)

        def fill_slice(start: int, stop: int) -> None:
            for at in range(start, stop, step):
                end = min(at + step, stop)
                part = as_numbers(points[at:end], "x")
                loop(search, pieces, nu, part, out[at * width : end * width])

        run_sliced(fill_slice, len(points), point_cost(knots.k, width))

    def _tables_for(self, x: Floats | None, width: int) -> Tables:
        """What evaluates the points x, or any points if x is None."""
        if self._tables is None:
            knots, c = self._knots, flat(self._knots.pad(self._c))
            if x is not None:
                self._spent += partial_cost(len(x), width)
                if self._spent < knots.size:
                    return prepare(knots, knots.search_near(x), c, width)
            self._tables = prepare(knots, knots.search(), c, width)
        return self._tables

    def inverse(self, y: ArrayLike, guess: ArrayLike | None = None) -> Any:
        """For each y, the x in the domain with ``s(x) = y`` that is nearest to `guess`, or NaN.

        The spline is real and scalar, and need not be monotone. With no guess, the result is the
        smallest such x. y and `guess` broadcast together.

        Examples
        --------
        >>> tent = BSpline([0, 0, 1, 2, 2], [0, 4, 0], k=1)
        >>> tent.inverse([1, 5]), tent.inverse(1, guess=1.2)
        (array([0.25,  nan]), 1.75)
        """
        if not hasattr(self, "_inverse"):
            self._inverse = LineInverse(self._knots, self._c)
        return self._inverse(y, guess)

    def with_coefficients(self, c: ArrayLike) -> Self:
        """The spline with the same knots and rule, and new coefficients laid out like ``.c``.

        The search table is shared, so this is faster than the constructor.
        """
        c, _ = checked_coefficients(self._knots, c, 0)
        return self._from_parts(self._knots, c, min(self._axis, c.ndim - 1))

    def plot(self, ax: Any = None) -> Any:
        """Draw the spline and its control polygon, and return matplotlib's axes.

        Values with two or three coordinates, or complex ones, are drawn in the plane or in space.
        Any others are drawn against x, each coordinate as a curve.
        """
        knots, c = self._knots, self._c
        x, places = grid(self.domain, knots.size), greville_abscissae(knots.t, knots.k)
        curve = flat(np.moveaxis(self(x), self._axis, 0)).reshape(len(x), -1)
        return draw_with_polygon(x, curve.T, places, flat(c).reshape(len(c), -1).T, ax)

    def to_scipy(self) -> scipy.interpolate.BSpline[Any]:
        """The same function on the domain, as a `scipy.interpolate.BSpline`.

        SciPy has the rules ``"polynomial"``, ``"nan"`` and ``"periodic"``. Under any other, its
        spline gives NaN outside the domain, never a different number.
        """
        return conversion.to_scipy(self._knots, self._c, self._axis)

    @classmethod
    def from_scipy(cls, obj: object) -> Self:
        """Convert SciPy's ``BSpline`` or ``UnivariateSpline``, any ``PPoly``, or ``(t, c, k)``."""
        t, c, k, extrapolate, axis = conversion.from_scipy(obj)
        return cls(t, np.moveaxis(c, 0, axis), k, extrapolate, axis)

    def __reduce__(self) -> tuple[object, ...]:
        c = np.moveaxis(self._c, 0, self._axis)
        return type(self), (self.t, c, self.k, self.extrapolate, self._axis)

    def __repr__(self) -> str:
        c = self._c
        values = f", value_shape={c.shape[1:]}" if c.ndim > 1 else ""
        kind = ", complex" if c.dtype.kind == "c" else ""
        return (
            f"<BSpline k={self.k}, {len(c)} coefficients{values}{kind}, "
            f"domain={self.domain}, extrapolate={self.extrapolate!r}>"
        )


def checked_coefficients(knots: Knots, c: ArrayLike, axis: int) -> tuple[Numbers, int]:
    """A copy of c with `axis` in front, and that axis."""
    given = as_numbers(c, "c", allow_complex=True, copy=True)
    if given.ndim == 0:
        raise ValueError(f"c must be an array of {knots.size} coefficients, but is one number.")
    axis = as_axis(axis, given.ndim, "c")
    if given.shape[axis] != knots.size:
        raise ValueError(
            f"{len(knots.t)} knots and degree {knots.k} need {knots.size} coefficients "
            f"(len(t) = len(c) + k + 1), but c has {given.shape[axis]} along axis {axis}. "
            "With knots t_0..t_m and coefficients c_0..c_n, m = n + k + 1."
        )
    require_finite(given, "c")
    return (np.moveaxis(given, axis, 0).copy() if axis else given), axis

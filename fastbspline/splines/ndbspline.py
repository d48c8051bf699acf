"""A tensor-product spline of several variables."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike
lazy import scipy.interpolate

from fastbspline.runtime.compile import Floats
from fastbspline.splines import conversion
from fastbspline.splines.arrays import Numbers, as_integer
from fastbspline.splines.axes import Axes
from fastbspline.splines.inverse import invert_table
from fastbspline.splines.knots import Extrapolate, Rule
from fastbspline.splines.nd_calculus import NdCalculus
from fastbspline.splines.nd_evaluation import NdEvaluation


class NdBSpline(NdEvaluation, NdCalculus):
    """The spline ``sum c[i, j, ...] B_i(x_0) B_j(x_1) ...``, in 1 to 8 dimensions.

    Parameters
    ----------
    t : sequence of array_like
        The knots of each axis, as for `BSpline`.
    c : array_like, shape (len(t[0]) - k[0] - 1, len(t[1]) - k[1] - 1, ...)
        Real or complex coefficients. Further axes make the spline vector-valued.
    k : int, or one an axis
        The degree, at most 31.
    extrapolate : bool or str, or one an axis
        What lies outside the domain, as for `BSpline`.

    Examples
    --------
    >>> f = NdBSpline(([0, 0, 1, 1], [0, 0, 4, 4]), [[0, 0], [0, 4]], k=1)
    >>> f([0.5, 2.5]), f([0.5, 2.5], nu=(1, 0))
    (1.25, 2.5)
    """

    __slots__ = ("__weakref__", "_embedded")

    def __init__(
        self,
        t: Sequence[ArrayLike],
        c: ArrayLike,
        k: int | Sequence[int],
        *,
        extrapolate: Extrapolate | Sequence[Extrapolate] = True,
    ) -> None:
        axes = Axes.checked(t, k, extrapolate)
        self._adopt(axes, axes.checked_coefficients(c))

    @classmethod
    def _from_parts(cls, axes: Axes, c: Numbers) -> Self:
        """Take over finite C-ordered coefficients."""
        spline = cls.__new__(cls)
        spline._adopt(axes, c)
        return spline

    @property
    def ndim(self) -> int:
        """The number of variables."""
        return len(self._knots)

    @property
    def t(self) -> tuple[Floats, ...]:
        """The knots of each axis, read-only."""
        return tuple(knots.t.view() for knots in self._knots)

    @property
    def c(self) -> Numbers:
        """The coefficients, read-only."""
        return self._c.view()

    @property
    def k(self) -> tuple[int, ...]:
        """The degree of each axis."""
        return tuple(knots.k for knots in self._knots)

    @property
    def tck(self) -> tuple[tuple[Floats, ...], Numbers, tuple[int, ...]]:
        """``(t, c, k)``."""
        return self.t, self.c, self.k

    @property
    def domain(self) -> tuple[tuple[float, float], ...]:
        """``(lo, hi)`` for each axis."""
        return tuple((knots.lo, knots.hi) for knots in self._knots)

    @property
    def extrapolate(self) -> tuple[Rule, ...]:
        """The name of each axis's extrapolation rule."""
        return tuple(knots.rule for knots in self._knots)

    def inverse(self, y: ArrayLike, points: ArrayLike, axis: int) -> Any:
        """The coordinate along `axis` at which a real scalar spline equals y, or NaN.

        The other coordinates are those of `points`, and ``points[..., axis]`` is a guess: the
        result is the solution in the domain that is nearest to it.

        Examples
        --------
        >>> f = NdBSpline(([0, 0, 1, 1], [0, 0, 4, 4]), [[0, 0], [0, 4]], k=1)
        >>> f.inverse(1.25, [0.5, 0], axis=1)
        2.5
        """
        return invert_table(self._axes, self._padded, y, points, axis)

    def component(self, i: int | tuple[int, ...]) -> Self:
        """The spline of output i alone."""
        shape = self._c.shape[self.ndim :]
        index = [as_integer(j, "i", None) for j in (i if isinstance(i, tuple) else (i,))]
        if len(index) > len(shape) or any(
            not -n <= j < n for j, n in zip(index, shape, strict=False)
        ):
            raise ValueError(f"the values have shape {shape}, so there is no component {i}.")
        return self._from_parts(self._axes, self._c[(slice(None),) * self.ndim + (*index,)].copy())

    def with_coefficients(self, c: ArrayLike) -> Self:
        """The spline with the same knots and rules, and new coefficients. Tables are shared."""
        return self._from_parts(self._axes, self._axes.checked_coefficients(c))

    def to_scipy(self) -> scipy.interpolate.NdBSpline[Any]:
        """The same function on the domain, as a `scipy.interpolate.NdBSpline`.

        Unless every rule is ``"polynomial"``, it gives NaN outside, never a different number.
        """
        return conversion.to_scipy_nd(self._knots, self._padded)

    @classmethod
    def from_scipy(cls, obj: object) -> Self:
        """Convert SciPy's ``NdBSpline``, or a bivariate spline such as ``RectBivariateSpline``."""
        t, c, k, extrapolate = conversion.from_scipy_nd(obj)
        return cls(t, c, k, extrapolate=extrapolate)

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild, (type(self), *self.tck, self.extrapolate)

    def __repr__(self) -> str:
        shape = self._c.shape[self.ndim :]
        values = f", value_shape={shape}" if shape else ""
        kind = ", complex" if self._c.dtype.kind == "c" else ""
        return (
            f"<NdBSpline k={self.k}, {' x '.join(map(str, self._axes.shape))} coefficients"
            f"{values}{kind}, domain={self.domain}, extrapolate={self.extrapolate}>"
        )


def _rebuild(cls: type[NdBSpline], t: Any, c: Numbers, k: Any, extrapolate: Any) -> NdBSpline:
    return cls(t, c, k, extrapolate=extrapolate)

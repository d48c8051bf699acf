"""`scipy.interpolate.BSpline`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.interpolate
import scipy.sparse
from numpy import asarray
from numpy.typing import ArrayLike

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.runtime.compile import Floats
from fastbspline.scipy.conventions import Assignable, Extrapolate, axis_first, rule_of
from fastbspline.scipy.knots import (
    from_cubic_pieces,
    insert_periodic,
    with_wide_last_step,
    without_last_step,
)
from fastbspline.splines import bspline as native
from fastbspline.splines.arrays import (
    Numbers,
    as_axis,
    as_integer,
    as_numbers,
    as_vector,
    flat,
    freeze,
    numeric,
)
from fastbspline.splines.conversion import with_last_step
from fastbspline.splines.integration import running_integral
from fastbspline.splines.knots import Knots, Rule, as_degree

if TYPE_CHECKING:

    class _SciPys: ...
else:
    _SciPys = scipy.interpolate.BSpline

_evaluate = native.BSpline.__call__


class BSpline(Assignable, native.BSpline, _SciPys):
    """A `fastbspline.BSpline` with the interface of `scipy.interpolate.BSpline`.

    Parameters
    ----------
    t : array_like, shape (n + k + 1,)
        Finite knots that do not decrease.
    c : array_like, with at least n entries along `axis`
        Finite coefficients. Those after the first n, as ``splrep`` leaves them, have no effect.
    k : int
        The degree.
    extrapolate : bool or "periodic"
        Outside ``[t[k], t[n]]``: continue the end pieces, give NaN, or wrap x.
    axis : int
        The axis of c that runs over the B-splines, and the place of x's axes in a result.

    Examples
    --------
    >>> s = BSpline([0, 0, 2, 2], [1, 5, 0, 0], k=1)
    >>> s(3), s(3, extrapolate=False)
    (array(7.), array(nan))
    """

    __slots__ = ("_twins", "_with_surplus")

    _with_surplus: Numbers

    def __init__(
        self, t: ArrayLike, c: ArrayLike, k: int, extrapolate: Extrapolate = True, axis: int = 0
    ) -> None:
        self._take(_checked_knots(t, k, rule_of(extrapolate)), *axis_first(c, axis, "c"))

    @classmethod
    def construct_fast(
        cls, t: ArrayLike, c: ArrayLike, k: int, extrapolate: Extrapolate = True, axis: int = 0
    ) -> Self:
        """The constructor, for c laid out like ``.c``. It too copies and checks."""
        return cls._on(_checked_knots(t, k, rule_of(extrapolate)), c, axis)

    @classmethod
    def _on(cls, knots: Knots, c: ArrayLike, axis: int) -> Self:
        spline, c = cls.__new__(cls), axis_first(c, 0, "c")[0]
        spline._take(knots, c, as_axis(axis, c.ndim, "c"))
        return spline

    def _take(self, knots: Knots, c: Numbers, axis: int) -> None:
        self._adopt(knots, native.checked_coefficients(knots, c[: knots.size], 0)[0], axis)
        if len(c) > knots.size:
            self._keep_surplus(as_numbers(c, "c", allow_complex=True, copy=True))

    def _keep_surplus(self, c: Numbers) -> Self:
        freeze(c)
        self._with_surplus = c
        return self

    @classmethod
    def basis_element(cls, t: ArrayLike, extrapolate: Extrapolate = True) -> Self:
        """The one B-spline of degree ``len(t) - 2`` on the knots t."""
        t = as_vector(t, "t")
        if (k := len(t) - 2) < 0:
            raise ValueError(f"a B-spline needs at least 2 knots, but t has {len(t)}.")
        padded = np.concatenate([[t[0] - 1] * k, t, [t[-1] + 1] * k])
        c = np.zeros(len(padded))
        c[k] = 1
        return cls.construct_fast(padded, c, k, extrapolate)

    @classmethod
    def design_matrix(
        cls, x: ArrayLike, t: ArrayLike, k: int, extrapolate: Extrapolate = False
    ) -> scipy.sparse.csr_array[np.float64]:
        """The sparse matrix of ``B_j(x[i])``. Unless it extrapolates, x must lie in the domain."""
        rule = rule_of(extrapolate)
        basis = BSplineBasis(_steps_under(rule, t, k), k, "raise" if rule == "nan" else rule)
        return basis.design_matrix(x)

    @classmethod
    def from_power_basis(cls, pp: Any, bc_type: str = "not-a-knot") -> Self:
        """A ``CubicSpline`` on the knots that `make_interp_spline` gives for `bc_type`."""
        if not isinstance(pp, scipy.interpolate.CubicSpline):
            raise TypeError(
                f"pp must be a CubicSpline, but is a {type(pp).__name__}. "
                "BSpline.from_scipy takes any PPoly."
            )
        if len(pp.c) != 4:
            # A CubicSpline's derivatives and antiderivatives are of its class.
            return cls.from_scipy(pp)
        t, c = from_cubic_pieces(pp.x, pp.c, bc_type)
        return cls.construct_fast(t, c, 3, pp.extrapolate, pp.axis)

    @property
    def t(self) -> Floats:
        """The knots. Assign a new array to change them."""
        return self._knots.t.view()

    @t.setter
    def t(self, t: ArrayLike) -> None:
        self._become(self._on(_checked_knots(t, self.k, self._rule), self.c, self._axis))

    @property
    def c(self) -> Numbers:
        """The coefficients, with `axis` in front. Assign a new array to change them."""
        return getattr(self, "_with_surplus", self._c).view()

    @c.setter
    def c(self, c: ArrayLike) -> None:
        self._become(self.with_coefficients(c))

    @property
    def k(self) -> int:
        """The degree. It can be assigned, if c is long enough."""
        return self._knots.k

    @k.setter
    def k(self, k: int) -> None:
        self._become(self._on(_checked_knots(self.t, k, self._rule), self.c, self._axis))

    @property
    def axis(self) -> int:
        """The place of x's axes in a result. Assigning it leaves c as it is."""
        return self._axis

    @axis.setter
    def axis(self, axis: int) -> None:
        self._become(self._on(self._knots, self.c, axis))

    @property  # type: ignore[override]
    def extrapolate(self) -> Extrapolate:
        """True, False or ``"periodic"``. It can be assigned."""
        rule = self._knots.rule
        return "periodic" if rule == "periodic" else rule == "polynomial"

    @extrapolate.setter
    def extrapolate(self, extrapolate: Extrapolate) -> None:
        self._become(self._with_rule(rule_of(extrapolate)))

    # PPoly.from_spline reads a BSpline's array namespace.
    _xp = np

    @property
    def _rule(self) -> Rule:
        return self._knots.rule

    def _with_rule(self, rule: Rule) -> Self:
        return self._on(_checked_knots(self.t, self.k, rule), self.c, self._axis)

    def with_coefficients(self, c: ArrayLike) -> Self:
        """The spline with the same knots and rule, and new coefficients laid out like ``.c``."""
        c = axis_first(c, 0, "c")[0]
        return self._on(self._knots, c, min(self._axis, c.ndim - 1))

    def __call__(  # type: ignore[override]
        self,
        x: ArrayLike,
        nu: int = 0,
        extrapolate: Extrapolate | None = None,
        *,
        out: Numbers | None = None,
    ) -> Numbers:
        """The spline or its derivative nu at x, as an array. `extrapolate` overrides the rule."""
        spline = self if extrapolate is None else self._under(rule_of(extrapolate))
        if type(x) is int and x.bit_length() < 1000:
            x = float(x)
        elif out is None and not isinstance(x, float) and self._c.ndim == 1:
            x = numeric(x, "x")
            if x.size < native.SHORT:
                # As a flat array, a few points take the quickest way.
                values: Numbers = _evaluate(spline, flat(as_numbers(x, "x")), nu)
                return values if x.ndim == 1 else values.reshape(x.shape)
        return asarray(_evaluate(spline, x, nu, out))

    def derivative(self, nu: int = 1) -> Self:
        """Derivative nu, with c padded by zeros to the length of t."""
        if as_integer(nu, "nu", None) < 0:
            return self.antiderivative(-nu)
        return super().derivative(nu)._padded_with(0)

    def antiderivative(self, nu: int = 1) -> Self:
        """The antiderivative that starts from 0 at ``t[0]``, with c padded to the length of t.

        That of a periodic spline does not extrapolate.
        """
        if as_integer(nu, "nu", None) < 0:
            return self.derivative(-nu)
        t, c, k = self._knots.t, self._c, self.k
        if k == 0 and nu and self._rule == "polynomial":
            t = with_wide_last_step(t)
        for degree in range(k, as_degree(k + nu)):
            t, c = running_integral(t, c, degree)
        rule: Rule = "nan" if self._rule == "periodic" else self._rule
        spline = self._from_parts(Knots(t, k + nu, rule), c, self._axis)
        return spline._padded_with(c[-1] if nu else 0)

    def _padded_with(self, value: ArrayLike) -> Self:
        """FITPACK's functions take as many coefficients as knots."""
        c = np.empty((len(self._knots.t), *self._c.shape[1:]), self._c.dtype)
        c[: len(self._c)], c[len(self._c) :] = self._c, value
        return self._keep_surplus(c)

    def integrate(
        self, a: ArrayLike, b: ArrayLike, extrapolate: Extrapolate | None = None
    ) -> Numbers:
        """The integral from a to b, as an array. Without extrapolation, only the domain counts."""
        rule = self._rule if extrapolate is None else rule_of(extrapolate)
        if rule == "nan":
            return asarray(super().integrate(self._clipped(a, "a"), self._clipped(b, "b")))
        return asarray(native.BSpline.integrate(self._under(rule), a, b))

    def _clipped(self, limit: ArrayLike, name: str) -> ArrayLike:
        lo, hi = self.domain
        if isinstance(limit, (float, int)):
            return min(max(limit, lo), hi)
        return as_numbers(limit, name).clip(lo, hi)

    def insert_knot(self, x: ArrayLike, m: int = 1) -> Self:
        """The same function with m more knots at x, which lies in the domain."""
        m = as_integer(m, "m", 1)
        spline = self
        if self._rule == "periodic":
            for site in numeric(x, "x").astype(float).repeat(m).tolist():
                parts = insert_periodic(spline._knots, spline._c, site)
                spline = self._from_parts(*parts, self._axis)
        else:
            spline = super().insert_knot(x, m)
        if len(surplus := self.c[len(self._c) :]):
            spline._keep_surplus(np.concatenate([spline._c, surplus]))
        return spline

    def __reduce__(self) -> tuple[object, ...]:
        return (
            type(self).construct_fast,
            (*self.tck, self.extrapolate, self._axis),
            vars(self) or None,
        )


def _checked_knots(t: ArrayLike, k: int, rule: Rule) -> Knots:
    return Knots.checked(_steps_under(rule, t, k), k, rule)


def _steps_under(rule: Rule, t: ArrayLike, k: int) -> ArrayLike:
    """Knots on which degree 0 gives SciPy's values under that rule."""
    if rule == "periodic" and as_degree(k) == 0:
        return without_last_step(as_vector(t, "t"))
    return with_last_step(t, k)

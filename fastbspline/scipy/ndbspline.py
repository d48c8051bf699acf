"""`scipy.interpolate.NdBSpline`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.interpolate
import scipy.sparse
from numpy.typing import ArrayLike

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.tensor import TensorBasis
from fastbspline.scipy.conventions import Assignable, rule_of
from fastbspline.splines import ndbspline as native
from fastbspline.splines.arrays import Numbers
from fastbspline.splines.axes import Axes
from fastbspline.splines.conversion import with_last_steps
from fastbspline.splines.knots import Rule

if TYPE_CHECKING:

    class _SciPys: ...
else:
    _SciPys = scipy.interpolate.NdBSpline


class NdBSpline(Assignable, native.NdBSpline, _SciPys):
    """A `fastbspline.NdBSpline` with the interface of `scipy.interpolate.NdBSpline`.

    Parameters
    ----------
    t : tuple of array_like
        The knots of each of 1 to 8 axes.
    c : array_like, shape (len(t[0]) - k[0] - 1, len(t[1]) - k[1] - 1, ...)
        Finite coefficients. Further axes make the spline vector-valued.
    k : int, or one an axis
        The degree.
    extrapolate : bool, optional
        Outside the domain: continue the end pieces, which is the default, or give NaN.

    Examples
    --------
    >>> f = NdBSpline(([0, 0, 1, 1], [0, 0, 4, 4]), [[0, 0], [0, 4]], k=1)
    >>> f([2, 2.5]), f([2, 2.5], extrapolate=False)
    (array(5.), array(nan))
    """

    __slots__ = ("_twins",)

    def __init__(
        self,
        t: Sequence[ArrayLike],
        c: ArrayLike,
        k: int | Sequence[int],
        *,
        extrapolate: bool | None = None,
    ) -> None:
        rule = rule_of(extrapolate is None or extrapolate, may_wrap=False)
        super().__init__(with_last_steps(t, k), c, k, extrapolate=rule)

    @classmethod
    def design_matrix(
        cls,
        xvals: ArrayLike,
        t: Sequence[ArrayLike],
        k: int | Sequence[int],
        extrapolate: bool = True,
    ) -> scipy.sparse.csr_array[np.float64]:
        """The sparse matrix of every basis function, in the order of ``c.ravel()``, at each row."""
        rule: Rule = "raise" if rule_of(extrapolate, may_wrap=False) == "nan" else "polynomial"
        if np.ndim(xvals) != 2:
            raise ValueError(f"xvals must have shape (n, ndim), but has {np.shape(xvals)}.")
        axes = Axes.checked(with_last_steps(t, k), k, rule)
        bases = (BSplineBasis(axis.t, axis.k, rule) for axis in axes.knots)
        return TensorBasis(*bases).design_matrix(xvals)

    @property  # type: ignore[override]
    def extrapolate(self) -> bool:
        """True or False. It can be assigned."""
        return self._rule == "polynomial"

    @extrapolate.setter
    def extrapolate(self, extrapolate: bool) -> None:
        self._become(self._with_rule(rule_of(extrapolate, may_wrap=False)))

    @property
    def _rule(self) -> Rule:
        return self._knots[0].rule

    def _with_rule(self, rule: Rule) -> Self:
        return self._from_parts(Axes.checked(self.t, self.k, rule), self._c)

    def __call__(  # type: ignore[override]
        self,
        xi: ArrayLike,
        nu: Sequence[int] | None = None,
        *,
        extrapolate: bool | None = None,
        out: Numbers | None = None,
    ) -> Numbers:
        """The spline or a mixed derivative, as an array. `extrapolate` overrides the rule."""
        spline = self if extrapolate is None else self._under(rule_of(extrapolate, may_wrap=False))
        return np.asarray(native.NdBSpline.__call__(spline, xi, _as_orders(nu), out))

    def derivative(self, nu: Sequence[int]) -> Self:
        """The spline that equals ``self(xi, nu=nu)``."""
        return super().derivative(_as_orders(nu))

    def __reduce__(self) -> tuple[object, ...]:
        return *super().__reduce__(), vars(self) or None


def _as_orders(nu: Any) -> Any:
    """SciPy takes whole floats, as in a row of ``np.eye``."""
    if isinstance(nu, np.ndarray):
        nu = nu.tolist()
    if isinstance(nu, (tuple, list)):
        return [int(n) if isinstance(n, float) and n.is_integer() else n for n in nu]
    return nu

"""The parts of a fitted function, each with its band."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis, as_integers
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.options import require_flag
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers

#: From points and the order of a derivative, to the standard error at each.
Spread = Callable[[Floats, Any], Floats]


class Shifted:
    """A function plus a constant that its basis cannot form."""

    __slots__ = ("_constant", "_function")

    def __init__(self, function: Any, constant: Numbers) -> None:
        self._function, self._constant = function, constant

    @property
    def domain(self) -> Any:
        """That of the function."""
        return self._function.domain

    def __call__(self, x: ArrayLike, nu: Any = 0) -> Any:
        """The sum, or its derivative nu."""
        if any(as_integers(nu, "nu")):
            return self._function(x, nu)
        return self._function(x) + self._constant

    def __reduce__(self) -> tuple[object, ...]:
        return Shifted, (self._function, self._constant)

    def __repr__(self) -> str:
        return f"<{self._function!r} + {self._constant}>"


def function_of(basis: Basis, coef: Numbers, constant: Numbers | None) -> Any:
    """The combination plus a constant, as a function of the basis's own kind where it can be."""
    if constant is None:
        return basis.function(coef)
    one = basis._constant() if isinstance(basis, LocalBasis) else None
    if one is None:
        return Shifted(basis.function(coef), constant)
    return basis.function(coef + np.multiply.outer(one, constant))


def predict(
    function: Any, value_shape: tuple[int, ...], x: ArrayLike, nu: Any, spread: Spread | None
) -> Any:
    """The function's derivative nu at x and, given a spread, its standard error."""
    mean = function(x, nu) if any(as_integers(nu, "nu")) else function(x)
    if spread is None:
        return mean
    x, shape = as_numbers(x, "x"), np.shape(mean)
    if not np.size(mean):
        return mean, np.empty(shape)
    points = x.reshape(-1, *x.shape[len(shape) - len(value_shape) :])
    with np.errstate(over="ignore", invalid="ignore"):
        std = np.where(np.isnan(mean), np.nan, spread(points, nu).reshape(shape))
    return mean, std if shape else std.item()


class Term:
    """One term of a fit, without the intercept. `Fit.terms` makes it; call it on its own input."""

    __slots__ = ("_basis", "_edf", "_function", "_lam", "_spread", "_value_shape")

    def __init__(
        self,
        basis: Basis,
        function: Any,
        value_shape: tuple[int, ...],
        edf: float,
        lam: Any,
        spread: Spread,
    ) -> None:
        self._basis, self._function, self._value_shape = basis, function, value_shape
        self._edf, self._lam, self._spread = edf, lam, spread

    @property
    def basis(self) -> Basis:
        """The functions that it combines."""
        return self._basis

    @property
    def function(self) -> Any:
        """The fitted function. In an additive model it sums to zero over the data."""
        return self._function

    @property
    def edf(self) -> float:
        """Its effective degrees of freedom."""
        return self._edf

    @property
    def lam(self) -> Any:
        """The strength of its penalty, one an axis for a tensor product, or None."""
        return self._lam

    def __call__(self, x: ArrayLike) -> Any:
        """The term at x."""
        return self._function(x)

    def predict(self, x: ArrayLike, nu: Any = 0, *, return_std: bool = False) -> Any:
        """The term or its derivative nu at x, and with `return_std` its standard error too."""
        require_flag(return_std, "return_std")
        spread = self._spread if return_std else None
        return predict(self._function, self._value_shape, x, nu, spread)

    def __repr__(self) -> str:
        return f"<Term on {self._basis!r}, edf={self._edf:.4g}>"

"""Kernels: the prior covariance of a function's values at two points."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import as_numbers, require_finite

#: From weights W to the gradient of ``sum(W * K)`` in the log hyperparameters.
Pullback = Callable[[Floats], Floats]

# The second term of a sum starts this much finer than the first, so that twins can part.
_FINER = 0.25


class Kernel(ABC):
    """A covariance function. Kernels combine by ``+`` and ``*``, and scale by a positive number."""

    # Makes a NumPy scalar leave ``number * kernel`` to us.
    __array_ufunc__ = None

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Floats:
        """The matrix of ``k(X[i], Z[j])``. Z is X unless given."""
        left = _as_points(X, "X")
        right = left if Z is None else _as_points(Z, "Z")
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"X has {left.shape[1]} features, but Z has {right.shape[1]}.")
        require_memory(3 * len(left) * len(right), "the kernel matrix", "Take fewer points.")
        return self._matrix(left, right)

    def diagonal(self, X: ArrayLike) -> Floats:
        """``k(X[i], X[i])`` for each i."""
        return self._diagonal(_as_points(X, "X"))

    def gradient(self, X: ArrayLike, weights: ArrayLike) -> Floats:
        """The gradient of ``sum(weights * self(X))`` in `theta`."""
        points, weights = _as_points(X, "X"), as_numbers(weights, "weights")
        if weights.shape != (len(points),) * 2:
            raise ValueError(
                f"weights must have shape {(len(points),) * 2}, one for each pair of points, "
                f"but has shape {weights.shape}."
            )
        return self._linearize(points)[1]((weights + weights.T) / 2)

    @property
    @abstractmethod
    def theta(self) -> Floats:
        """The logarithms of the hyperparameters, from left to right."""

    def with_theta(self, theta: ArrayLike) -> Self:
        """The same kind of kernel with those log hyperparameters."""
        theta = as_numbers(theta, "theta")
        if theta.shape != self.theta.shape:
            raise ValueError(f"theta must have shape {self.theta.shape}, but has {theta.shape}.")
        return self._with_values(np.exp(theta))

    @abstractmethod
    def _with_values(self, values: Floats) -> Self: ...

    @abstractmethod
    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        """A new array, which the caller may overwrite."""

    @abstractmethod
    def _diagonal(self, X: Floats) -> Floats: ...

    @abstractmethod
    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        """The matrix on X, which the caller must leave alone, and its pullback for symmetric W."""

    @abstractmethod
    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        """This kernel with hyperparameters in the units of X, and lengths multiplied by `reach`."""

    def _standardised(self, X: Floats) -> Kernel:
        """This kernel with its dot products taken between the standardised columns of X."""
        return self

    def _repeatable_matrix(self, X: Floats) -> Floats:
        """The matrix on X to about seven digits, none of which depends on the units of X."""
        return self._matrix(X, X)

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        if isinstance(other, float | int | np.floating | np.integer):
            return Scaled(float(other), self)
        return NotImplemented

    __rmul__ = __mul__


@dataclass(frozen=True, repr=False)
class Scaled(Kernel):
    """``amplitude * kernel``, with the amplitude as its first hyperparameter."""

    amplitude: float
    kernel: Kernel

    def __post_init__(self) -> None:
        object.__setattr__(self, "amplitude", as_positive(self.amplitude, "a kernel's factor"))

    @property
    def theta(self) -> Floats:
        return np.append(math.log(self.amplitude), self.kernel.theta)

    def _with_values(self, values: Floats) -> Self:
        return type(self)(values[0], self.kernel._with_values(values[1:]))

    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        matrix = self.kernel._matrix(X, Z)
        matrix *= self.amplitude
        return matrix

    def _repeatable_matrix(self, X: Floats) -> Floats:
        return self.amplitude * self.kernel._repeatable_matrix(X)

    def _diagonal(self, X: Floats) -> Floats:
        return self.amplitude * self.kernel._diagonal(X)

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        inner, pull = self.kernel._linearize(X)
        return (
            self.amplitude * inner,
            lambda W: self.amplitude * np.append(np.vdot(W, inner), pull(W)),
        )

    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        inner = self.kernel._sized_to(X, reach)
        return Scaled(1 / mean_variance(inner, X), inner)

    def _standardised(self, X: Floats) -> Kernel:
        return Scaled(self.amplitude, self.kernel._standardised(X))

    def __repr__(self) -> str:
        return f"{self.amplitude!r} * {_as_factor(self.kernel)}"


@dataclass(frozen=True, repr=False)
class _Pair(Kernel):
    left: Kernel
    right: Kernel
    _combine: ClassVar[Callable[..., Floats]]

    @property
    def theta(self) -> Floats:
        return np.append(self.left.theta, self.right.theta)

    def _with_values(self, values: Floats) -> Self:
        cut = len(self.left.theta)
        return type(self)(
            self.left._with_values(values[:cut]), self.right._with_values(values[cut:])
        )

    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        return self._combine(self.left._matrix(X, Z), self.right._matrix(X, Z))

    def _repeatable_matrix(self, X: Floats) -> Floats:
        return self._combine(self.left._repeatable_matrix(X), self.right._repeatable_matrix(X))

    def _diagonal(self, X: Floats) -> Floats:
        return self._combine(self.left._diagonal(X), self.right._diagonal(X))

    def _standardised(self, X: Floats) -> Kernel:
        return type(self)(self.left._standardised(X), self.right._standardised(X))


class Sum(_Pair):
    """``left + right``"""

    _combine = operator.add

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        (left, pull_left), (right, pull_right) = self.left._linearize(X), self.right._linearize(X)
        return left + right, lambda W: np.append(pull_left(W), pull_right(W))

    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        return Sum(self.left._sized_to(X, reach), self.right._sized_to(X, reach * _FINER))

    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"


class Product(_Pair):
    """``left * right``"""

    _combine = operator.mul

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        (left, pull_left), (right, pull_right) = self.left._linearize(X), self.right._linearize(X)
        return left * right, lambda W: np.append(pull_left(W * right), pull_right(W * left))

    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        return Product(self.left._sized_to(X, reach), self.right._sized_to(X, reach))

    def __repr__(self) -> str:
        return f"{_as_factor(self.left)} * {_as_factor(self.right)}"


def with_term_amplitudes(kernel: Kernel, is_term: bool = False) -> Kernel:
    """The same function, with an amplitude on each term of a sum and nowhere else it can shed.

    Terms may differ in their units, so each needs an amplitude. The whole gets one from the model.
    """
    if isinstance(kernel, Sum):
        return Sum(*(with_term_amplitudes(term, True) for term in (kernel.left, kernel.right)))
    if isinstance(kernel, Scaled):
        inner = with_term_amplitudes(kernel.kernel)
        return Scaled(kernel.amplitude, inner) if is_term else inner
    if isinstance(kernel, Product):
        kernel = Product(with_term_amplitudes(kernel.left), with_term_amplitudes(kernel.right))
    return Scaled(1.0, kernel) if is_term else kernel


def mean_variance(kernel: Kernel, X: Floats) -> float:
    """The mean of the diagonal, or 1 where that is zero."""
    return float(kernel._diagonal(X).sum()) / len(X) or 1.0


def as_positive(value: float, name: str) -> float:
    """`value` as a positive, finite float."""
    if type(value) is float and 0 < value < math.inf:
        return value
    number = as_numbers(value, name)
    if number.ndim or not 0 < number < np.inf:
        raise ValueError(f"{name} must be a positive, finite number, but is {value!r}.")
    return float(number)


def _as_factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum) else repr(kernel)


def _as_points(values: ArrayLike, name: str) -> Floats:
    points = as_numbers(values, name)
    if points.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (points, features), but has {points.shape}.")
    require_finite(points, name)
    return points[:, None] if points.ndim == 1 else points

"""Kernels of the dot product of two points, which depends on the origin and the units of X."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastbspline.regression.covariance import Kernel, Pullback, as_positive
from fastbspline.regression.scales import means, snapped, spreads, squared_norms
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_integer


class _DotProduct(Kernel):
    def _standardised(self, X: Floats) -> Kernel:
        return Standardised(self, tuple(means(X).tolist()), tuple(spreads(X).tolist()))


@dataclass(frozen=True)
class Linear(_DotProduct):
    """``x . z``. A model that fits its own prior applies it to standardised columns."""

    @property
    def theta(self) -> Floats:
        return np.empty(0)

    def _with_values(self, values: Floats) -> Self:
        return self

    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        return X @ Z.T

    def _diagonal(self, X: Floats) -> Floats:
        return squared_norms(X)

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        return self._matrix(X, X), lambda _: np.empty(0)

    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        return self


@dataclass(frozen=True)
class Polynomial(_DotProduct):
    """``(x . z + offset) ** degree``, with the offset as its hyperparameter.

    A model that fits its own prior applies it to standardised columns.
    """

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_integer(self.degree, "degree", 1))
        object.__setattr__(self, "offset", as_positive(self.offset, "offset"))

    @property
    def theta(self) -> Floats:
        return np.log([self.offset])

    def _with_values(self, values: Floats) -> Self:
        return dataclasses.replace(self, offset=values[0])

    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        return (X @ Z.T + self.offset) ** self.degree

    def _diagonal(self, X: Floats) -> Floats:
        return (squared_norms(X) + self.offset) ** self.degree

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        base = X @ X.T + self.offset
        lower = base ** (self.degree - 1)
        return lower * base, lambda W: np.array([self.degree * self.offset * np.vdot(W, lower)])

    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        return dataclasses.replace(self, offset=reach * (squared_norms(X).mean() or 1.0))


@dataclass(frozen=True)
class Standardised(Kernel):
    """`kernel` at ``(x - origin) / unit``, which is how a fitted model holds a dot product."""

    kernel: Kernel
    origin: tuple[float, ...]
    unit: tuple[float, ...]

    @property
    def theta(self) -> Floats:
        return self.kernel.theta

    def _with_values(self, values: Floats) -> Self:
        return dataclasses.replace(self, kernel=self.kernel._with_values(values))

    def _moved(self, X: Floats) -> Floats:
        if X.shape[1] != len(self.origin):
            raise ValueError(
                f"this kernel was fitted to {len(self.origin)} features, but X has {X.shape[1]}."
            )
        return (X - np.array(self.origin, np.float64)) / np.array(self.unit, np.float64)

    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        return self.kernel._matrix(self._moved(X), self._moved(Z))

    def _repeatable_matrix(self, X: Floats) -> Floats:
        return self.kernel._repeatable_matrix(snapped(self._moved(X)))

    def _diagonal(self, X: Floats) -> Floats:
        return self.kernel._diagonal(self._moved(X))

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        return self.kernel._linearize(self._moved(X))

    def _sized_to(self, X: Floats, reach: float) -> Kernel:
        return dataclasses.replace(self, kernel=self.kernel._sized_to(self._moved(X), reach))

    def _standardised(self, X: Floats) -> Kernel:
        return self.kernel._standardised(X)

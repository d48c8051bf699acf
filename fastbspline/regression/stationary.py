"""Kernels that depend only on the distance r between two points, measured in length scales."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln, kve

from fastbspline.kernels.distances import squared_distances
from fastbspline.regression.covariance import Kernel, Pullback, as_positive
from fastbspline.regression.scales import bulk_spreads, divisors, snapped
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_numbers

# A correlation of exp(-80) is as good as none, and smaller ones breed slow subnormal numbers.
_FAINTEST = -80.0
# Beyond this, Bessel functions overflow at distances that matter.
_LARGEST_NU = 30


@dataclass(frozen=True)
class _Stationary(Kernel):
    length_scale: float | Sequence[float] | Floats = 1.0

    def __post_init__(self) -> None:
        given = as_numbers(self.length_scale, "length_scale")
        if given.ndim > 1 or given.size == 0:
            raise ValueError(
                f"length_scale must be one number or one a feature, but has shape {given.shape}."
            )
        scales = tuple(as_positive(scale, "length_scale") for scale in given.ravel().tolist())
        object.__setattr__(self, "length_scale", scales if given.ndim else scales[0])

    @abstractmethod
    def _profile(self, squares: Floats) -> Floats:
        """The kernel at r^2. It may overwrite `squares`."""

    @abstractmethod
    def _profile_and_decay(self, squares: Floats) -> tuple[Floats, Floats]:
        """The kernel, and ``-k'(r) / r``."""

    @property
    def theta(self) -> Floats:
        return np.log(self._scales)

    @property
    def _scales(self) -> Floats:
        return np.array(self.length_scale, ndmin=1)

    @property
    def _is_isotropic(self) -> bool:
        return isinstance(self.length_scale, float)

    def _with_values(self, values: Floats) -> Self:
        return dataclasses.replace(self, length_scale=values[0] if self._is_isotropic else values)

    def _scales_for(self, X: Floats) -> Floats:
        scales = self._scales
        if len(scales) not in (1, X.shape[1]):
            raise ValueError(
                f"length_scale has {len(scales)} entries, but X has {X.shape[1]} features. "
                "Give one number, or one a feature."
            )
        return scales

    def _in_lengths(self, X: Floats, origin: Floats) -> Floats:
        # Dividing first would round away the differences between points far from the origin.
        return (X - origin) / self._scales_for(X)

    def _matrix(self, X: Floats, Z: Floats) -> Floats:
        origin = _nearest_to_zero(Z) if len(Z) else np.zeros(Z.shape[1])
        left, right = self._in_lengths(X, origin), self._in_lengths(Z, origin)
        return self._profile(_squares(left, right))

    def _repeatable_matrix(self, X: Floats) -> Floats:
        # The median moves with the data's origin, and ignores a far row.
        points = snapped(self._in_lengths(X, np.median(X, axis=0)))
        return self._profile(_squares(points, points))

    def _diagonal(self, X: Floats) -> Floats:
        return np.ones(len(X))

    def _linearize(self, X: Floats) -> tuple[Floats, Pullback]:
        points = self._in_lengths(X, _nearest_to_zero(X))
        matrix, decay = self._profile_and_decay(_squares(points, points))

        def pull(weights: Floats) -> Floats:
            # sum_ij M_ij (u_i - u_j)^2 for each feature u, without a matrix for each.
            products = weights * decay
            products.flat[:: len(points) + 1] = 0.0
            moments = points * products.sum(axis=1)[:, None] - products @ points
            each: Floats = 2 * (points * moments).sum(axis=0)
            return each if len(self._scales) > 1 else each.sum(keepdims=True)

        return matrix, pull

    def _sized_to(self, X: Floats, reach: float) -> Self:
        # At reach 1, two typical points lie two lengths apart in any dimension.
        each = bulk_spreads(X)
        if len(self._scales_for(X)) > 1:
            varying = int(np.count_nonzero(each)) or 1
            return self._with_values(reach * divisors(each) * math.sqrt(varying / 2))
        return self._with_values(np.array([reach * (math.sqrt(each @ each / 2) or 1.0)]))


@dataclass(frozen=True)
class RBF(_Stationary):
    """``exp(-r**2 / 2)``, where r is the distance in units of `length_scale`.

    Parameters
    ----------
    length_scale : float or sequence of float
        One scale, or one a feature.

    Examples
    --------
    >>> (3 * RBF(2.0) + RBF(1.0))([[0.0], [2.0]]).round(3)
    array([[4.   , 1.955],
           [1.955, 4.   ]])
    """

    def _profile(self, squares: Floats) -> Floats:
        squares *= -0.5
        return _exp_in_place(squares)

    def _profile_and_decay(self, squares: Floats) -> tuple[Floats, Floats]:
        matrix = self._profile(squares)
        return matrix, matrix


@dataclass(frozen=True)
class Matern(_Stationary):
    """The kernel of functions with ``ceil(nu) - 1`` derivatives.

    Parameters
    ----------
    length_scale : float or sequence of float
        One scale, or one a feature.
    nu : float
        Positive and at most 30; `RBF` is the limit. 0.5, 1.5 and 2.5 need no Bessel function,
        and are much faster. It is not fitted.
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(as_numbers(self.nu, "nu") > _LARGEST_NU):
            raise ValueError(f"nu must be at most {_LARGEST_NU}, but is {self.nu}. Use RBF.")
        object.__setattr__(self, "nu", as_positive(self.nu, "nu"))

    def _argument(self, squares: Floats) -> Floats:
        squares *= 2 * self.nu
        return np.sqrt(squares, out=squares)

    def _profile(self, squares: Floats) -> Floats:
        return _matern(self.nu, self._argument(squares))

    def _profile_and_decay(self, squares: Floats) -> tuple[Floats, Floats]:
        nu, s = self.nu, self._argument(squares)
        if nu > 1:
            return _matern(nu, s), nu / (nu - 1) * _matern(nu - 1, s)
        # The decay has a pole at 0, where the distance that multiplies it wins.
        apart = np.where(s > 0, s, np.inf)
        decay = _matern(nu, s) / apart if nu == 0.5 else 2 * nu * _bessel_form(nu, nu - 1, s, 0.0)
        return _matern(nu, s), decay


def rbf_for(X: Floats) -> RBF:
    """The default kernel: an RBF scaled to the spread of each feature."""
    return RBF(np.ones(X.shape[1]))._sized_to(X, 1.0)


def _nearest_to_zero(X: Floats) -> Floats:
    """An origin among the rows that rounds none of them away, however far off another lies."""
    return X[np.abs(X).argmin(axis=0), np.arange(X.shape[1])]


def _squares(X: Floats, Z: Floats) -> Floats:
    """The squared distances, with the vector loop along the longer side."""
    if len(Z) < len(X):
        return _squares(Z, X).T
    out = np.empty((len(X), len(Z)))
    if X.shape[1] == 0:
        return np.zeros_like(out)
    squared_distances(X.ravel(), Z.T.ravel(), X.shape[1], out.ravel())
    return out


def _matern(nu: float, s: Floats) -> Floats:
    if nu not in (0.5, 1.5, 2.5):
        return _bessel_form(nu, nu, s, 1.0)
    values = _exp_in_place(-s)
    if nu > 1:
        near = np.minimum(s, -_FAINTEST)
        values *= 1 + (near if nu == 1.5 else near * (1 + near / 3))
    return values


def _bessel_form(nu: float, order: float, s: Floats, at_zero: float) -> Floats:
    """``2^(1 - nu) / Gamma(nu) * s^order * K_order(s)``"""
    s = np.minimum(s, -4 * _FAINTEST)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = (1 - nu) * math.log(2) - gammaln(nu) + order * np.log(s) - s + np.log(kve(order, s))
    return np.where(np.isfinite(logs), _exp_in_place(logs.copy()), at_zero)


def _exp_in_place(exponents: Floats) -> Floats:
    return np.exp(np.maximum(exponents, _FAINTEST, out=exponents), out=exponents)

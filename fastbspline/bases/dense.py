"""What the global bases share: dense design matrices, and their linear combinations."""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis
from fastbspline.kernels.dense import centre
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers, as_integer, as_numbers, flat, freeze, require_finite
from fastbspline.splines.axes import as_box, as_domain, as_orders
from fastbspline.splines.output import new_result
from fastbspline.splines.quadrature import adapt

#: The order of the derivative along each axis.
Orders = tuple[int, ...]

# Values are made about this many at a time, so that temporaries stay in the L2 cache.
_VALUES_AT_ONCE = 2**16
# Recurrences take a step in Python for each function, and for each order of a derivative.
_LARGEST_COUNT, _HIGHEST_ORDER = 100_000, 2000


class DenseBasis(Basis):
    """Functions that have a value everywhere. The domain is where their integrals are taken.

    A point is a number or, for a basis of several variables, a row of numbers.
    """

    __slots__ = ("_box", "_point_shape", "_size")

    #: The constructor's arguments but for `domain`. Each is a property too.
    _ARGUMENTS: ClassVar[tuple[str, ...]]

    def __init__(self, size: int, domain: ArrayLike, point_shape: tuple[int, ...] = ()) -> None:
        box, ndim = as_box(domain), math.prod(point_shape)
        if len(box) not in (1, ndim):
            raise ValueError(
                f"the basis has {ndim} input(s), so domain must be one pair (lo, hi) or one an "
                f"input, but has {len(box)} pairs."
            )
        self._size, self._point_shape = size, point_shape
        self._box = np.broadcast_to(box, (ndim, 2))

    @abstractmethod
    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        """Set ``out[j, i]`` to derivative nu of function j at ``x[:, i]``."""

    def _breaks(self) -> list[Floats]:
        """For each axis, where quadrature should cut: at kinks, and round narrow features."""
        return []

    def _constant(self) -> Floats | None:
        """The coefficients of the function 1, if they are known without the data."""
        return None

    @property
    def size(self) -> int:
        """The number of functions."""
        return self._size

    @property
    def domain(self) -> Any:
        """``(lo, hi)``, or one such pair an input."""
        return as_domain(self._box, self._point_shape)

    def design_matrix(self, x: ArrayLike, nu: Any = 0) -> Floats:
        """The dense matrix of function j, or of its derivative nu, at point i.

        With several inputs, x has one point a row, and nu is one order an input.
        """
        points, orders = self._as_points(x).reshape(-1, len(self._box)), self._orders(nu)
        require_memory(
            len(points) * self._size, "the design matrix", "Take fewer points at a time."
        )
        matrix = np.empty((self._size, len(points)))
        for part in self._parts(len(points)):
            self._values(points[part], orders, matrix[:, part])
        return matrix.T

    def gram(self, nu: Any = 0) -> Floats:
        """The integrals over the domain of the products of two functions, or of derivatives nu."""
        orders = self._orders(nu)
        require_memory(2 * self._size**2, "the Gram matrix", "Use fewer functions.")
        with np.errstate(all="ignore"):
            gram = self._gram(orders)
        if not np.isfinite(gram).all():
            raise ValueError(f"the Gram matrix overflows on {self.domain}. Rescale x, or lower nu.")
        return gram

    def function(self, coef: ArrayLike) -> Combination:
        """The function ``sum_j coef[j] phi_j``. Further axes of `coef` make it vector-valued."""
        return Combination(self, coef)

    def _gram(self, nu: Orders) -> Floats:
        rule = adapt(lambda x: self._values(x, nu).T ** 2, self._box, self._breaks())
        gram = np.zeros((self._size, self._size))
        for part in self._parts(len(rule.weights)):
            rows = self._values(rule.points[part], nu) * np.sqrt(rule.weights[part])
            gram += rows @ rows.T
        return gram

    def _parts(self, count: int) -> Iterator[slice]:
        # A wide basis still takes many points, to spread its steps in Python over them.
        step = max(_VALUES_AT_ONCE // self._size, min(2048, 2**22 // self._size), 1)
        return (slice(at, at + step) for at in range(0, count, step))

    def _values(self, points: Floats, nu: Orders, out: Floats | None = None) -> Floats:
        """One function a row, at points of shape (n, ndim). NaN in a point gives NaN."""
        out = np.empty((self._size, len(points))) if out is None else out
        with np.errstate(all="ignore"):
            self._fill(points.T, nu, out)
        if np.count_nonzero(missing := np.isnan(points)):
            out[:, missing.any(axis=1)] = np.nan
        return out

    def _orders(self, nu: Any) -> Orders:
        orders = tuple(as_orders(nu, len(self._box)))
        if max(orders) > _HIGHEST_ORDER:
            raise ValueError(f"nu must be at most {_HIGHEST_ORDER} on a global basis, but is {nu}.")
        return orders

    def _leading_shape(self, x: Floats) -> tuple[int, ...]:
        """The shape of x as an array of points."""
        if not self._point_shape or (self._point_shape == (1,) and x.ndim < 2):
            return x.shape
        if x.shape[-1:] != self._point_shape:
            raise ValueError(
                f"the basis has {len(self._box)} input(s), so x must have that many entries "
                f"along its last axis, but has shape {x.shape}."
            )
        return x.shape[:-1]

    def _as_points(self, x: ArrayLike) -> Floats:
        x = as_numbers(x, "x", copy=True)
        if len(self._leading_shape(x)) > 1 and (self._point_shape or x.shape[1:] != (1,)):
            wanted = f"(n, {len(self._box)})" if self._point_shape else "(n,)"
            raise ValueError(f"x must have shape {wanted}, but has shape {x.shape}.")
        return x.reshape(-1, *self._point_shape)

    def _refuse_undefined(self, x: Floats) -> None:
        """Only overflow leaves a function without a value, and that is at the extreme points."""
        points = x.reshape(-1, len(self._box))
        known = np.flatnonzero(~np.isnan(points).any(axis=1))
        if not len(known):
            return
        points = points if len(known) == len(points) else points[known]
        extremes = np.r_[points.argmin(axis=0), points.argmax(axis=0)]
        finite = np.isfinite(self._values(points[extremes], self._orders(0))).all(axis=0)
        if not finite.all():
            at = known[extremes[finite.argmin()]]
            raise ValueError(
                f"the basis has no finite value at x = {x[at]} (point {at}). Rescale x."
            )

    def __reduce__(self) -> tuple[object, ...]:
        make = functools.partial(type(self), domain=self.domain)
        return make, tuple(getattr(self, name) for name in self._ARGUMENTS)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, {self._size} functions, domain={self.domain}>"


class Combination:
    """The function ``sum_j coef[j] phi_j`` on a global basis, as ``basis.function(coef)`` gives."""

    __slots__ = ("_basis", "_coef")

    def __init__(self, basis: DenseBasis, coef: ArrayLike) -> None:
        if not isinstance(basis, DenseBasis):
            raise TypeError(f"basis must be a global basis, but is a {type(basis).__name__}.")
        self._basis, self._coef = basis, basis._checked_coef(coef)
        freeze(self._coef)

    @property
    def basis(self) -> DenseBasis:
        """The functions that are combined."""
        return self._basis

    @property
    def coef(self) -> Numbers:
        """One coefficient for each function, read-only."""
        return self._coef.view()

    @property
    def domain(self) -> Any:
        """The domain of the basis."""
        return self._basis.domain

    def __call__(self, x: ArrayLike, nu: Any = 0) -> Any:
        """The function, or its derivative nu, at points in any shape."""
        basis, x = self._basis, as_numbers(x, "x")
        shape, orders = basis._leading_shape(x) + self._coef.shape[1:], basis._orders(nu)
        result, points = new_result(shape, self._coef.dtype), x.reshape(-1, len(basis._box))
        coef = self._coef.reshape(basis.size, -1).view(np.float64)
        values = flat(result).reshape(len(points), coef.shape[1])
        with np.errstate(all="ignore"):
            for part in basis._parts(len(points)):
                np.matmul(basis._values(points[part], orders).T, coef, out=values[part])
        return result if shape else result.item()

    def _breaks(self) -> list[Floats]:
        return self._basis._breaks()

    def __reduce__(self) -> tuple[object, ...]:
        return Combination, (self._basis, self._coef)

    def __repr__(self) -> str:
        return f"<Combination of {self._basis!r}>"


def as_count(value: int, name: str, least: int = 0) -> int:
    """A constructor's argument that sets the size of the basis."""
    if (count := as_integer(value, name, least)) > _LARGEST_COUNT:
        raise ValueError(f"{name} must be at most {_LARGEST_COUNT:,}, but is {count:,}.")
    return count


def owned(values: ArrayLike, name: str, ndims: tuple[int, ...], *, empty: bool = False) -> Floats:
    """A finite, read-only copy of a constructor's argument, with one of `ndims` dimensions."""
    array = as_numbers(values, name, copy=True)
    if array.ndim not in ndims or not (array.size or empty):
        raise ValueError(
            f"{name} must have {' or '.join(map(str, ndims))} dimension(s) and not be empty, "
            f"but has shape {array.shape}."
        )
    require_finite(array, name)
    freeze(array)
    return array


def centred(x: Floats, lo: float, hi: float) -> Floats:
    """x with (lo, hi) mapped to (-1, 1), exactly at the ends."""
    u = np.empty(len(x))
    centre(x.ravel(), lo, hi, u)
    return u


def interval_round(places: Floats) -> tuple[float, float]:
    """The range of `places` and one mean spacing more each way, so that none is at an end."""
    places = np.unique(places) if len(places) else np.zeros(1)
    lo, hi = float(places[0]), float(places[-1])
    margin = (hi - lo) / (len(places) - 1) if lo < hi else max(abs(lo), 1.0)
    return lo - margin, hi + margin

"""Calling a user's function on many points, and judging what comes back."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers

#: A function of an array of points or, under a sampled inner product, its values there.
Function = Callable[[Any], ArrayLike] | ArrayLike

# Values spaced more finely than this, or than this share of their size, may have been rounded to
# that spacing. Coarser ones, such as those of a step, are taken to be exact.
_FINE, _FINE_SHARE = 2.0**-36, 2.0**-20


def values_at(f: Function, x: Floats, name: str) -> Numbers:
    """f at the points x, with one value along each step of the first axis."""
    values = as_numbers(_call(f, x) if callable(f) else f, name, allow_complex=True)
    if not values.ndim:
        return np.full(len(x), values)
    if callable(f) and values.shape == x.shape == (len(x), 1):
        # A function such as np.sin keeps the one column of its points, but is still a scalar.
        return values[:, 0]
    if len(values) != len(x):
        raise ValueError(
            f"{name} must give one value for each of {len(x)} points along axis 0, but gave "
            f"shape {values.shape}."
        )
    return values


def _call(f: Callable[[Any], ArrayLike], x: Floats) -> ArrayLike:
    """f on a copy of all the points or, if it is written for one point, on each.

    Such a function refuses an array, as `math.sin` does, or reduces it to one number, as
    `np.linalg.norm` does.
    """

    def on_each() -> list[Any]:
        return [f(point) for point in (x.tolist() if x.ndim == 1 else x.copy())]

    with np.errstate(all="ignore"):
        try:
            values = f(x.copy())
        except TypeError, ValueError:
            if hasattr(f, "domain"):
                raise
            return on_each()
        return on_each() if isinstance(values, numbers.Number) else values


def undefined_rows(values: Numbers) -> Numbers:
    """The indices of the points at which a value is NaN or infinite."""
    return np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1))


def rounding_share(values: Numbers) -> float:
    """The share of their size by which these values seem to have been rounded.

    A small difference of two nearly equal functions, like a float32, ends in zero bits. Its noise
    cannot be integrated away, and is no fault of the quadrature.
    """
    parts = values.ravel().view(np.float64)
    fractions, exponents = np.frexp(parts[parts != 0])
    if not len(fractions):
        return 0.0
    digits = np.ldexp(fractions, 53).astype(np.int64)
    spacing = float(np.median(np.ldexp((digits & -digits).astype(float), exponents - 53)))
    with np.errstate(over="ignore"):
        share = float(spacing / np.abs(parts).sum() * len(parts))
    return share if spacing < _FINE or share < _FINE_SHARE else 0.0

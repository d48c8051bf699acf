"""The points that an interpolant passes through."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbspline.kernels.collocation import first_unclosed
from fastbspline.kernels.scan import LARGEST, first_unsorted
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.splines.arrays import Numbers, as_vector, entry, flat, require_finite
from fastbspline.splines.sorting import ascending

#: The user's index of each sorted site, or None if they came sorted.
Order = NDArray[np.intp] | None


def sorted_sites(x: ArrayLike, name: str) -> tuple[Floats, Order]:
    """Distinct finite sites in ascending order. They may share memory with x."""
    x = as_vector(x, name)
    if unchecked(first_unsorted)(x, LARGEST, False) < 0:
        return x, None
    require_finite(x, name)
    x, order = ascending(x)
    at = first_unsorted(x, LARGEST, False)
    if at >= 0:
        first, second = np.sort(order[x == x[at]])[:2]
        raise ValueError(
            f"{name} must not repeat a site, but {name}[{first}] and {name}[{second}] are both "
            f"{x[at]}. Remove one, or use fit for noisy data."
        )
    return x, order


def require_count(x: Floats, fewest: int, k: int, name: str) -> None:
    if len(x) < fewest:
        raise ValueError(
            f"degree {k} with these end conditions needs at least {fewest} points, but {name} has "
            f"{len(x)}. Add points, or lower the degree."
        )


def require_closed(y: Numbers, axis: int, order: Order, outputs: int, name: str) -> None:
    """Raise ValueError unless y ends along `axis` as it starts, in each of `outputs` quantities."""
    sites, parts = y.shape[axis], y.itemsize // 8
    first, last = (0, sites - 1) if order is None else (order.item(0), order.item(-1))
    step = y[(0,) * (axis + 1)].size if y.size else 0
    at = first_unclosed(flat(y), sites, step * parts, first, last, outputs, parts)
    if at >= 0:
        require_finite(y, name)
        end = at // parts
        start = end + (first - last) * step
        raise ValueError(
            f"periodic data must close to rounding along axis {axis}, but "
            f"{entry(name, y.shape, start)} is {y.flat[start]} and {entry(name, y.shape, end)} is "
            f"{y.flat[end]}. Repeat the first value one period later."
        )

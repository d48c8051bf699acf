"""Sorts points and says how. NumPy sorts integers several times faster than it finds an order."""

import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.scan import LARGEST, first_unsorted
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.threads import get_num_threads, run_sliced

_WORTH_KEYS, _WORTH_HALVES = 2**11, 2**16


def ascending(x: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """``x[order]`` and the order that sorts it, for x within LARGEST."""
    if len(x) < _WORTH_KEYS:
        return x[order := x.argsort()], order
    # A key is the distance from the least point, with the point's index for its last bits.
    index_bits, least = (1 << len(x).bit_length()) - 1, x.min()
    order = np.empty(len(x), np.int64)

    def make_keys(start: int, stop: int) -> None:
        keys = order[start:stop]
        np.subtract(x[start:stop], least, out=keys.view(np.float64))
        keys &= np.iinfo(np.int64).max - index_bits
        keys |= np.arange(start, stop)

    run_sliced(make_keys, len(x), 3)
    if len(x) > _WORTH_HALVES and get_num_threads() > 1:
        order.partition(len(x) // 2)
        cuts = 0, len(x) // 2, len(x)
        run_sliced(lambda start, stop: order[cuts[start] : cuts[stop]].sort(), 2, 5 * len(x))
    else:
        order.sort()
    # Points that differ only in the bits that the index took are still in the order of their index.
    alike = (order[1:] ^ order[:-1]) <= index_bits
    order &= index_bits
    found = taken(x, order)
    if alike.any() and first_unsorted(found, LARGEST, True) >= 0:
        at = np.flatnonzero(np.r_[alike, False] | np.r_[False, alike])
        moved = at[found[at].argsort()]
        order[at], found[at] = order[moved], found[moved]
    return found, order


def taken(values: Floats, order: NDArray[np.integer]) -> Floats:
    """``values[order]``, by threads, which wait for memory side by side."""
    found = np.empty((len(order), *values.shape[1:]), values.dtype)

    def take(start: int, stop: int) -> None:
        # In the default mode NumPy fills a copy of `out`.
        values.take(order[start:stop], 0, found[start:stop], "clip")

    run_sliced(take, len(order), 3)
    return found

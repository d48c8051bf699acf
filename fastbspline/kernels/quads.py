"""Index arithmetic for loops that take four items at a time, one a lane."""

import numpy as np

from fastbspline.kernels.layout import SPANS
from fastbspline.kernels.primitives import read_word
from fastbspline.runtime.compile import Floats, Indices, Offsets, inlined

Quad = tuple[int, int, int, int]


@inlined
def clipped(start: int, first: int, last: int) -> Quad:
    """Four consecutive indices, each held between `first` and `last`."""
    return (
        min(max(start, first), last),
        min(max(start + 1, first), last),
        min(max(start + 2, first), last),
        min(max(start + 3, first), last),
    )


@inlined
def four_from(start: int, stop: int) -> Quad:
    """Four consecutive indices, repeating the last one before `stop` if need be."""
    last = stop - 1
    return start, min(start + 1, last), min(start + 2, last), min(start + 3, last)


@inlined
def four_at(indices: Indices | Offsets, at: int) -> Quad:
    """Four neighbouring entries of an array of indices."""
    a, b, c, d = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2), np.uint64(at + 3)
    return int(indices[a]), int(indices[b]), int(indices[c]), int(indices[d])


@inlined
def times(at: Quad, factor: int) -> Quad:
    return at[0] * factor, at[1] * factor, at[2] * factor, at[3] * factor


@inlined
def spans_of(search: Floats, rows: Quad) -> Quad:
    start = read_word(search, SPANS)
    return (
        read_word(search, start + rows[0]),
        read_word(search, start + rows[1]),
        read_word(search, start + rows[2]),
        read_word(search, start + rows[3]),
    )

"""Where results go: a new array, or the caller's `out`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import FLOAT, Numbers


def csr_index_type(entries: int, columns: int) -> np.dtype[np.integer]:
    """The narrowest index that SciPy takes for such a sparse matrix."""
    return np.dtype(np.int32 if max(entries, columns) < 2**31 else np.int64)


def check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Raise unless `out` can take a result of that shape and dtype."""
    if not isinstance(out, np.ndarray) or isinstance(out, np.ma.MaskedArray):
        raise TypeError(f"out must be a plain NumPy array, but is a {type(out).__name__}.")
    if out.dtype != dtype:
        raise TypeError(f"out must have dtype {dtype}, but has {out.dtype}.")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, but has {out.shape}.")
    if not out.flags.writeable:
        raise ValueError("out is read-only. Pass a writable array.")


def takes_floats(out: Numbers, count: int) -> bool:
    """Whether a kernel can fill `out` with one run of floats. Quicker than `check_out`."""
    return (
        type(out) is np.ndarray
        and out.dtype is FLOAT
        and out.shape == (count,)
        and out.flags.carray
    )


def require_room(shape: Iterable[int]) -> None:
    """Raise ValueError if a result of that shape cannot fit in memory."""
    require_memory(math.prod(shape), "the result", "Evaluate fewer points at a time.")


def new_result(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Numbers:
    require_room(shape)
    return np.empty(shape, dtype)


def deliver(values: Numbers, out: Numbers) -> Numbers:
    """Copy a finished result into the caller's array."""
    check_out(out, values.shape, values.dtype)
    out[...] = values
    return out


def can_fill_directly(out: Numbers, x: Numbers) -> bool:
    """Whether a kernel may write to `out` as it reads x: they are apart, or the very same."""
    return out.flags.carray and (out is x or not np.may_share_memory(out, x))

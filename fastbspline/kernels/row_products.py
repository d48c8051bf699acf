"""The rows of a tensor basis: each row of one matrix, times each entry of another's same row."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.hints import constant_or
from fastbspline.runtime.compile import kernel


@functools.cache
def row_multiplier(dtype: str, usual_right: int) -> Callable[..., None]:
    """The kernel for out[p, i, j] = a[p, i] * b[p, j] or, for indices, a[p, i] * size + b[p, j].

    Rows of a have `left` entries, and those of b have `right`, which is a constant unless -1.
    """
    indices = np.dtype(dtype).kind == "i"
    entries: Any = Annotated[NDArray[Any], numba.from_dtype(np.dtype(dtype))[::1]]

    @kernel
    def multiply_rows(
        a: entries, left: int, b: entries, any_right: int, size: int, out: entries
    ) -> None:
        right = constant_or(usual_right, any_right)
        for p in range(len(a) // left):
            for i in range(p * left, (p + 1) * left):
                first = a[np.uint64(i)]
                for j in range(right):
                    second = b[np.uint64(p * right + j)]
                    out[np.uint64(i * right + j)] = (
                        first * size + second if indices else first * second
                    )

    return multiply_rows

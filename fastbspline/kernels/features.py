"""Puts the k + 1 weights of each point among the columns of a feature matrix.

A feature's B-splines are numbered modulo `size`, and those from `kept` on are dropped. A weight of
NaN, which a missing value gives, is 0.
"""

import functools
from collections.abc import Callable
from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.hints import constant_or
from fastbspline.kernels.primitives import read, write
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, inlined, kernel


@inlined
def _entry(first: Indices, weights: Floats, k: int, size: int, p: int, j: int) -> tuple[int, float]:
    """The column and the value of weight j of point p."""
    column, weight = first[p] + j, read(weights, p * (k + 1), j)
    return column - size * (column >= size), weight if weight == weight else 0.0


@functools.cache
def dense_placer(degree: int) -> Callable[..., None]:
    """The kernel that sets out[p * row_step + column * column_step]."""

    @kernel
    def place_dense(
        any_k: int,
        first: Indices,
        weights: Floats,
        size: int,
        kept: int,
        row_step: int,
        column_step: int,
        out: FloatsOut,
    ) -> None:
        k = constant_or(degree, any_k)
        for p in range(len(first)):
            for j in range(k + 1):
                column, weight = _entry(first, weights, k, size, p, j)
                if column < kept:
                    # Reading a fresh page before writing it would fault twice.
                    if j >= size:
                        weight += read(out, p * row_step, column * column_step)
                    write(out, p * row_step, column * column_step, weight)

    return place_dense


@functools.cache
def sparse_placer(degree: int, bits: int) -> Callable[..., None]:
    """The kernel that fills k + 1 CSR entries from p * row_step on, with columns from `offset`."""

    @kernel
    def place_sparse(
        any_k: int,
        first: Indices,
        weights: Floats,
        size: int,
        kept: int,
        row_step: int,
        offset: int,
        columns: Annotated[NDArray[np.integer], numba.types.Integer.from_bitwidth(bits)[::1]],
        values: FloatsOut,
    ) -> None:
        k = constant_or(degree, any_k)
        for p in range(len(first)):
            for j in range(k + 1):
                column, weight = _entry(first, weights, k, size, p, j)
                columns[np.uint64(p * row_step + j)] = offset + min(column, kept - 1)
                write(values, p * row_step, j, weight if column < kept else 0.0)

    return place_sparse

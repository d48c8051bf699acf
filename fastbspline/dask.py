"""Fits and evaluation over Dask arrays and dataframe columns."""

import importlib
import itertools
from typing import Any

import numpy as np

from fastbspline.bases.base import Basis
from fastbspline.fitting.accumulator import Accumulator
from fastbspline.fitting.options import Constraint, Lam, checked_options
from fastbspline.fitting.penalties import Kind, Order
from fastbspline.fitting.result import Fit
from fastbspline.fitting.rows import NanPolicy, require_basis
from fastbspline.fitting.triangle import Solver

try:
    import dask.array
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError('fastbspline.dask needs Dask: pip install "fastbspline[dask]".') from error

__all__ = ["accumulate", "evaluate", "fit"]

da: Any = dask.array  # Most of it has no annotations.

_MERGED_AT_ONCE = 8


def fit(
    x: Any,
    y: Any,
    basis: Basis,
    *,
    weights: Any = None,
    intercept: bool = False,
    penalty: Kind | None = None,
    order: Order = 2,
    lam: Lam = None,
    df: float | None = None,
    constraint: Constraint | None = None,
    solver: Solver = "auto",
    nan_policy: NanPolicy = "raise",
) -> Fit:
    """`fastbspline.fit` on Dask arrays, series or dataframes, in one pass. It keeps no rows."""
    # A mistake in the options should not wait for the pass.
    checked_options(intercept, penalty, order, lam, df, constraint, solver)
    return accumulate(x, y, basis, weights=weights, nan_policy=nan_policy).fit(
        intercept=intercept,
        penalty=penalty,
        order=order,
        lam=lam,
        df=df,
        constraint=constraint,
        solver=solver,
    )


def accumulate(
    x: Any, y: Any, basis: Basis, *, weights: Any = None, nan_policy: NanPolicy = "raise"
) -> Accumulator:
    """The accumulator of all the rows, from which several fits can be had after one pass.

    No task changes its inputs, so one that the scheduler runs again counts no row twice.
    """
    require_basis(basis)
    chunks = _aligned_chunks({"x": x, "y": y} | ({} if weights is None else {"weights": weights}))
    shared = delayed(basis, traverse=False)
    parts = [delayed(_of_chunk)(shared, at, nan_policy, rows) for at, rows in enumerate(chunks)]
    while len(parts) > 1:
        groups = itertools.batched(parts, _MERGED_AT_ONCE, strict=False)
        parts = [delayed(sum)(group) for group in groups]
    total: Accumulator = parts[0].compute()
    return total


def evaluate(spline: Any, x: Any, nu: Any = 0) -> Any:
    """A spline, fitted function or `Fit` at x, or its derivative nu, as a lazy Dask collection.

    For a function of several variables, points lie along the last axis of x. A series or dataframe
    gives a series with the same index, if the function is scalar.
    """
    function = spline.function if isinstance(spline, Fit) else spline
    point_shape = np.shape(function.domain)[:-1]
    empty = _at(np.empty((0, *point_shape)), function, nu)
    if _is_frame(x) and empty.ndim == 1:
        return x.map_partitions(_at_frame, function, nu, meta=(None, empty.dtype))
    x = x.to_dask_array() if _is_frame(x) else da.asarray(x)
    if point_shape:
        if x.shape[-1:] != point_shape:
            raise ValueError(
                f"the function has {point_shape[0]} variables, so x must have that many along its "
                f"last axis, but has shape {x.shape}."
            )
        x = x.rechunk({x.ndim - 1: -1})
    leading = tuple(range(x.ndim - len(point_shape)))
    axis, value_shape = getattr(function, "axis", 0), list(empty.shape)
    del value_shape[axis]
    added = dict(zip(itertools.count(x.ndim), value_shape))
    result = (*list(added)[:axis], *leading, *list(added)[axis:])
    meta = np.empty((0,) * len(result), empty.dtype)
    given = x, tuple(range(x.ndim)), delayed(function, traverse=False), None, nu, None
    return da.blockwise(_at, result, *given, new_axes=added, concatenate=True, meta=meta)


def _at(x: Any, function: Any, nu: Any) -> Any:
    return np.asarray(function(x, nu) if np.any(nu) else function(x))


def _at_frame(frame: Any, function: Any, nu: Any) -> Any:
    series = importlib.import_module("pandas").Series
    return series(_at(frame, function, nu).reshape(len(frame)), frame.index)


def _of_chunk(basis: Basis, at: int, nan_policy: NanPolicy, columns: Any) -> Accumulator:
    try:
        return Accumulator(basis).add(*columns, nan_policy=nan_policy)
    except ValueError as error:
        raise ValueError(f"in chunk {at}, counting from its first row: {error}") from None


def _is_frame(values: Any) -> bool:
    return hasattr(values, "map_partitions")


def _aligned_chunks(columns: dict[str, Any]) -> list[Any]:
    """Delayed tuples of the columns' chunks, cut at the same rows where those are known."""
    first, *others = columns.values()
    if all(_is_frame(one) and one.npartitions == first.npartitions for one in columns.values()):
        # As one expression, the dataframe that they come from is read once.
        together = first.map_partitions(
            lambda *parts: parts, *others, meta=(None, object), enforce_metadata=False
        )
        return list(together.to_delayed())
    arrays = {
        name: values.to_dask_array() if _is_frame(values) else da.asarray(values)
        for name, values in columns.items()
    }
    for name, array in arrays.items():
        if array.ndim == 0:
            raise ValueError(f"{name} must hold one entry a row, but is a single number.")
    lengths = {name: array.shape[0] for name, array in arrays.items()}
    if np.isnan(list(lengths.values())).any():
        if len({array.numblocks[0] for array in arrays.values()}) > 1:
            raise ValueError(
                "the columns are cut into different numbers of chunks, of unknown length. Take "
                "them from one dataframe, or call compute_chunk_sizes() on arrays."
            )
        cut = {}
    elif len(set(lengths.values())) > 1:
        raise ValueError(f"the columns must have equally many rows, but have {lengths}.")
    else:
        cut = {0: max((array.chunks[0] for array in arrays.values()), key=len)}
    whole_rows = (a.rechunk(cut | dict.fromkeys(range(1, a.ndim), -1)) for a in arrays.values())
    # Optimising each column alone would fuse away the tasks that they share, and read twice.
    chunks = (array.to_delayed(optimize_graph=False).ravel() for array in whole_rows)
    return list(zip(*chunks, strict=True))

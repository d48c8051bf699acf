"""What starting values take from raw data: origins, units and fair samples."""

import numpy as np
from numpy.typing import NDArray

from fastbspline.runtime.compile import Floats

_ROWS_FOR_QUANTILES = 4096
# Far coarser than the rounding from a change of units, and finer than any noise a search resolves.
_BITS_KEPT = 22


def means(columns: Floats) -> Floats:
    """The mean of each column. That of a constant column is exact, so centring leaves zeros."""
    result: Floats = columns[0] + (columns - columns[0]).mean(axis=0)
    return result


def spreads(columns: Floats, if_constant: float = 1.0) -> Floats:
    """The standard deviation of each column."""
    deviations = (columns - columns[0]).std(axis=0)
    return np.where(deviations > 0, deviations, if_constant)


def bulk_spreads(columns: Floats) -> Floats:
    """The standard deviations, unless a few far rows make them. That of a constant column is 0."""
    some = np.sort(columns[:: 1 + len(columns) // _ROWS_FOR_QUANTILES], axis=0)
    tail, deviations = len(some) // 20, spreads(columns, if_constant=0.0)
    # The middle nine tenths of most distributions span about three standard deviations.
    middle = some[-1 - tail] - some[tail]
    return np.where((middle > 0) & (middle < deviations), middle, deviations)


def snapped(columns: Floats) -> Floats:
    """Dimensionless columns on a grid, which gives the same bits whatever units they came from."""
    # The odd factor keeps round numbers away from where the grid changes.
    powers = np.minimum(np.frexp(0.7 * np.abs(columns).max(axis=0))[1], 0) - _BITS_KEPT
    on_grid: Floats = np.ldexp(np.rint(np.ldexp(columns, -powers)), powers)
    return on_grid


def squared_norms(rows: Floats) -> Floats:
    """The sum of squares of each row."""
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def divisors(norms: Floats) -> Floats:
    """`norms`, with 1 for 0."""
    return np.where(norms > 0, norms, 1.0)


def shuffled(rows: int) -> NDArray[np.int64]:
    """A fixed permutation: the first rows of sorted or periodic data would be no fair sample."""
    return np.random.default_rng(0).permutation(rows)

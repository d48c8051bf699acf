"""A second layout of a table's coefficients, in which a point reads half as many cache lines.

A *strip* is k + 1 neighbours along the last axis, for every place along the axis before it. One
starts at each place along the last axis, so the layout takes k + 1 times the memory. A point reads
the same numbers from it, and gives the same bits.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastbspline.kernels.axis_table import FIELDS
from fastbspline.kernels.tensor import WIDE
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, aligned, flat
from fastbspline.splines.axes import Axes

# A smaller table stays in the first cache as it is. Larger strips leave the last one, and are
# then slower than the table itself.
_SMALLEST_TABLE, _LARGEST_STRIPS = 2**15, 2**23
_POINTS_A_VALUE = 4


def points_to_repay(axes: Axes, padded: Numbers, width: int) -> float:
    """After how many points strips are worth making; infinite if they never are."""
    fits = _SMALLEST_TABLE < padded.nbytes <= _LARGEST_STRIPS / axes.orders[-1]
    if not fits or width >= WIDE or len(axes.orders) == 1 or min(axes.orders[-2:]) == 1:
        return math.inf
    return _POINTS_A_VALUE * padded.nbytes / (8 * width)


def cut_into_strips(axes: Axes, padded: Numbers) -> tuple[Floats, Floats]:
    """An axis table and coefficients for `tensor_evaluator`, with fewer than WIDE outputs."""
    ndim, given = len(axes.orders), axes.table()
    c = flat(padded).reshape(*padded.shape[: ndim - 1], -1)
    width = c.shape[-1] // padded.shape[ndim - 1]
    windows = sliding_window_view(c, axes.orders[-1] * width, -1)[..., ::width, :].swapaxes(-2, -3)
    strips = aligned(windows.size).reshape(windows.shape)
    strips[...] = windows
    table = aligned(len(given))
    table[:] = given
    strides = table[: FIELDS * ndim].view(np.int64)[FIELDS - 1 :: FIELDS]
    strides[:] = np.array(strips.swapaxes(-2, -3).strides[:ndim]) // (8 * width)
    return table, strips.ravel()

"""Runs the information filters of the smoothing spline on a set of sites."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.scan import LARGEST, first_unsorted
from fastbspline.kernels.smoother import (
    BACKWARD,
    BOTH_WAYS,
    CARRY,
    ENTRIES,
    FEW_LANES,
    FORWARD,
    LANES,
    LIKELIHOOD,
    kept_length,
    sweeper,
)
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import get_num_threads, run_sliced
from fastbspline.splines.arrays import flat
from fastbspline.splines.sorting import ascending, taken

# Closer sites would underflow. They act as a tie either way.
_LEAST_GAP = 1e-35
# On more sites than this, a single pass is cut in two, by lanes or by sites.
_WORTH_HALVES = 20_000
_NO_ROWS = np.empty((0, 0))


class Ties(NamedTuple):
    """How points map to the distinct sites among them."""

    sites: Floats
    #: What sorts the points, if they are not sorted, and where each site starts, if some repeat.
    order: NDArray[np.intp] | None
    starts: NDArray[np.intp] | None

    @classmethod
    def of(cls, x: Floats) -> Ties:
        if unchecked(first_unsorted)(x.ravel(), LARGEST, False) < 0:
            return cls(x, None, None)
        x, order = (x, None) if first_unsorted(x, LARGEST, True) < 0 else ascending(x)
        if first_unsorted(x, LARGEST, False) < 0:
            return cls(x, order, None)
        starts = np.flatnonzero(np.r_[True, x[1:] > x[:-1]])
        return cls(x[starts], order, starts)

    def summed(self, values: Floats) -> Floats:
        """The sum of the points' values at each site."""
        values = values if self.order is None else taken(values, self.order)
        return values if self.starts is None else np.add.reduceat(values, self.starts)

    def spread(self, values: Floats, count: int) -> Floats:
        """The value of its site for each of the `count` points."""
        if self.starts is not None:
            values = values.repeat(np.diff(self.starts, append=count), axis=0)
        if self.order is None:
            return values
        placed = np.empty_like(values)
        placed[self.order] = values
        return placed


class Filters:
    """The smoother on ascending sites with these weights. x counts in units of `span`."""

    def __init__(self, sites: Floats, weights: Floats, span: float) -> None:
        self.weights, self.gaps = weights, np.zeros(len(sites) + 1)
        inner = np.subtract(sites[1:], sites[:-1], self.gaps[1:-1])
        inner /= span
        np.maximum(inner, _LEAST_GAP, out=inner)

    def likelihood(self, moments: Floats, lams: Floats) -> tuple[Floats, Floats]:
        """For each lam, the least penalised sum of squares and the log ratio of determinants.

        `moments` is the weight times y at each site.
        """
        squares, products, carries = self._sweep(moments, lams, LIKELIHOOD)
        return squares, np.log(products) + math.log(CARRY) * carries

    def residuals(self, moments: Floats, lams: Floats) -> Floats:
        """For each lam: the residual sum of squares, the edf, and the sites less the edf."""
        return self._sweep(moments, lams, BOTH_WAYS)

    def posterior(self, moments: Floats, lam: float, rows: int) -> tuple[Floats, Floats]:
        """The first `rows` of f, f', var f, cov(f, f') and var f' at each site, and `residuals`."""
        posterior = np.empty((rows, len(moments)))
        return posterior, self._sweep(moments, np.array([lam]), BOTH_WAYS, posterior)[:, 0]

    def _sweep(
        self, moments: Floats, lams: Floats, passes: int, posterior: Floats = _NO_ROWS
    ) -> Floats:
        given, is_long = (self.gaps, self.weights, moments), len(moments) > _WORTH_HALVES
        lanes = FEW_LANES if len(lams) <= FEW_LANES else LANES
        if is_long and lanes == FEW_LANES and passes == BOTH_WAYS:
            return self._meet_in_the_middle(moments, lams, posterior)
        if is_long and len(lams) == LANES and get_num_threads() > 1:
            # Each lane gives the same bits in a pass of any width.
            lanes //= 2
        sweep, results = _sweeper(lanes), np.empty((len(lams), 3))
        room = kept_length(len(moments), lanes)
        if len(lams) <= lanes:
            sweep(*given, lams, passes, np.empty(room), results.ravel(), posterior)
            return results.T

        def run(start: int, stop: int) -> None:
            own = slice(start * lanes, stop * lanes)
            sweep(*given, lams[own], passes, np.empty(room), results[own].ravel(), posterior)

        run_sliced(run, -(-len(lams) // lanes), len(moments) * (15 if passes == LIKELIHOOD else 40))
        return results.T

    def _meet_in_the_middle(self, moments: Floats, lams: Floats, posterior: Floats) -> Floats:
        """Each half runs inward, takes the other's state, and runs out. The right is mirrored."""
        middle, results = len(moments) // 2, np.empty((2, len(lams), 3))
        sites = slice(middle), slice(None, middle - 1, -1)
        gaps = self.gaps[: middle + 1], self.gaps[: middle - 1 : -1]
        left, right = kept = [np.empty(kept_length(len(own) - 1, FEW_LANES)) for own in gaps]

        def run(passes: int, first: int, beyond: int) -> None:
            for i in range(first, beyond):
                given = gaps[i], self.weights[sites[i]], moments[sites[i]], lams, passes
                _sweeper(FEW_LANES)(*given, kept[i], flat(results[i]), posterior[:, sites[i]])

        run_sliced(functools.partial(run, FORWARD), 2, 10 * middle)
        last = slice(-ENTRIES * FEW_LANES, None)
        left[last], right[last] = right[last], left[last].copy()
        run_sliced(functools.partial(run, BACKWARD), 2, 30 * middle)
        # In a mirror, the rows with one f' change sign.
        posterior[1::2, middle:] *= -1
        return np.asarray(results.sum(axis=0).T)


@functools.cache
def _sweeper(lanes: int) -> Callable[..., None]:
    sweep: Callable[..., None] = unchecked(sweeper(lanes))
    return sweep

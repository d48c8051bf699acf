"""Runs the information filters of the smoothing spline on a set of sites."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbspline.fitting.triangle import NOTHING
from fastbspline.kernels.scan import LARGEST, first_unsorted
from fastbspline.kernels.smoother import CARRY, FEW_LANES, LANES, kept_length, sweeper
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import get_num_threads, run_sliced
from fastbspline.splines.arrays import flat

# Closer sites would underflow. They act as a tie either way.
_LEAST_GAP = 1e-35
# On more sites than this, two threads share the lanes of a single pass.
_WORTH_HALVES = 20_000


class Ties(NamedTuple):
    """How points map to the distinct sites among them."""

    sites: Floats
    #: What sorts the points, if they are not sorted, and where each site starts, if some repeat.
    order: NDArray[np.intp] | None
    starts: NDArray[np.intp] | None

    @classmethod
    def of(cls, x: Floats) -> Ties:
        order = None if first_unsorted(x, LARGEST, True) < 0 else x.argsort()
        x = x if order is None else x[order]
        if first_unsorted(x, LARGEST, False) < 0:
            return cls(x, order, None)
        starts = np.flatnonzero(np.r_[True, x[1:] > x[:-1]])
        return cls(x[starts], order, starts)

    def summed(self, values: Floats) -> Floats:
        """The sum of the points' values at each site."""
        values = values if self.order is None else values.take(self.order, axis=0)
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
        np.maximum((sites[1:] - sites[:-1]) / span, _LEAST_GAP, out=self.gaps[1:-1])

    def likelihood(self, moments: Floats, lams: Floats) -> tuple[Floats, Floats]:
        """For each lam, the least penalised sum of squares and the log ratio of determinants.

        `moments` is the weight times y at each site.
        """
        squares, products, carries = self._sweep(moments, lams, both_ways=False)
        return squares, np.log(products) + math.log(CARRY) * carries

    def residuals(self, moments: Floats, lams: Floats) -> Floats:
        """For each lam: the residual sum of squares, the edf, and the sites less the edf."""
        return self._sweep(moments, lams, both_ways=True)

    def posterior(self, moments: Floats, lam: float, rows: int) -> tuple[Floats, Floats]:
        """The first `rows` of f, f', var f, cov(f, f') and var f' at each site, and `residuals`."""
        posterior = np.empty((rows, len(moments)))
        return posterior, self._sweep(moments, np.array([lam]), True, flat(posterior))[:, 0]

    def _sweep(
        self, moments: Floats, lams: Floats, both_ways: bool, posterior: Floats = NOTHING
    ) -> Floats:
        given = self.gaps, self.weights, np.ascontiguousarray(moments)
        lams, results = np.ascontiguousarray(lams), np.empty((len(lams), 3))
        lanes = FEW_LANES if len(lams) <= FEW_LANES else LANES
        if len(lams) == LANES and len(moments) > _WORTH_HALVES and get_num_threads() > 1:
            # Each lane gives the same bits in a pass of any width.
            lanes //= 2
        sweep, room = unchecked(sweeper(lanes)), kept_length(len(moments), lanes)
        if len(lams) <= lanes:
            sweep(*given, lams, both_ways, np.empty(room), results.ravel(), posterior)
            return results.T

        def run(start: int, stop: int) -> None:
            own = slice(start * lanes, stop * lanes)
            sweep(*given, lams[own], both_ways, np.empty(room), results[own].ravel(), posterior)

        run_sliced(run, -(-len(lams) // lanes), len(moments) * (40 if both_ways else 15))
        return results.T

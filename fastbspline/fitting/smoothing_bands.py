"""The uncertainty of a smoothing spline."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.natural import NaturalBasis
from fastbspline.fitting.covariance import Covariance
from fastbspline.fitting.filters import Filters, Ties
from fastbspline.fitting.options import Options, Smoothness
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.solvers import solve_rows
from fastbspline.kernels.smoother import LEAST_LAM
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_integer

# The band loses digits as the knots multiply. With this many, about six remain.
_MOST_BANDED_KNOTS = 5000
_CANCELLED = 1e-8


class SmootherUncertainty:
    """The `Uncertainty` of `fit` on the natural splines with these sites as knots.

    The filters describe a process that also wanders between the sites. Its variance given the
    values at the sites is taken away, which leaves that of the spline through those values.
    """

    def __init__(self, basis: BSplineBasis, sites: Floats, weights: Floats, lam: float) -> None:
        self.basis, self.sites, self.weights, self.lam = basis, sites, weights, lam
        self._span = float(sites[-1] - sites[0])
        # The banded fit takes x in this unit, since its lam goes with the cube of the span.
        self._unit = math.ldexp(1, math.frexp(self._span)[1])

    def variances(self, points: Floats, nu: Any = 0) -> Floats:
        points, nu = points.ravel(), as_integer(nu, "nu")
        if nu > 1:
            return self._banded_variances(points, nu)
        inside = np.fmin(np.fmax(points, self.sites[0]), self.sites[-1])
        ties = Ties.of(np.r_[self.sites, inside])
        weights = ties.summed(np.r_[self.weights, np.zeros(len(points))])
        filters, beyond = Filters(ties.sites, weights, self._span), (points - inside) / self._span
        needs_slopes = nu == 1 or beyond.any()

        def at(lam: float) -> Floats:
            moments = filters.posterior(0 * weights, lam, 5 if needs_slopes else 3)[0][2:]
            count = len(self.sites) + len(points)
            value, *rest = (ties.spread(row, count)[len(self.sites) :] for row in moments)
            if nu == 1:
                return rest[1]
            return value + beyond * (2 * rest[0] + beyond * rest[1]) if rest else value

        whole = at(self.lam)
        if len(ties.sites) == len(self.sites) and not needs_slopes:
            return whole
        variances: Floats = whole - at(LEAST_LAM) * (LEAST_LAM / self.lam)
        cancelled = variances < _CANCELLED * whole
        if nu:
            variances = variances / self._span / self._span
        if cancelled.any():
            variances[cancelled] = self._banded_variances(points[cancelled], nu)
        return variances

    def coef_variances(self) -> Floats:
        return self._banded.variances_of(self._natural._in_splines())

    def spreader(self, points: Floats, weights: Floats) -> Callable[[Floats], Floats]:
        ties = Ties.of(points)
        filters = Filters(ties.sites, ties.summed(weights), self._span)

        def spread(v: Floats) -> Floats:
            values = [filters.posterior(column, self.lam, 1)[0][0] for column in ties.summed(v).T]
            return ties.spread(np.transpose(values), len(points))

        return spread

    def _banded_variances(self, points: Floats, nu: int) -> Floats:
        variances = self._banded.variances(points / self._unit, nu)
        # From the fourth derivative on, they are 0 in any unit.
        for _ in range(2 * min(nu, 3)):
            variances /= self._unit
        return variances

    @cached_property
    def _natural(self) -> NaturalBasis:
        return NaturalBasis(self.basis.t[3:-3] / self._unit)

    @cached_property
    def _banded(self) -> Covariance:
        """The same model as a banded fit, for what the filters do not give."""
        if self.basis.size > _MOST_BANDED_KNOTS:
            raise ValueError(
                f"on more than {_MOST_BANDED_KNOTS} knots, smooth has standard errors only for "
                "values and slopes, and not when it all but interpolates. Use fit with a smaller "
                'NaturalBasis and penalty="derivative".'
            )
        smoothness = Smoothness(np.array([self.lam]) * (self._span / self._unit) ** 3)
        rows = Rows(self.sites / self._unit, np.zeros(len(self.sites)), self.weights)
        estimate = solve_rows(self._natural, rows, Options(False, "derivative", 2, smoothness))
        assert isinstance(estimate.uncertainty, Covariance)
        assert estimate.uncertainty.r is not None
        return Covariance(self._natural, estimate.uncertainty.r * np.sqrt(estimate.weight_unit))

    def __reduce__(self) -> tuple[object, ...]:
        return SmootherUncertainty, (self.basis, self.sites, self.weights, self.lam)

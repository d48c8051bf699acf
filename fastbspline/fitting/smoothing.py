"""The cubic smoothing spline, with a knot at every distinct x."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.fitting.estimate import Estimate, Smoothing
from fastbspline.fitting.filters import Filters, Ties
from fastbspline.fitting.options import Lam, Smoothness, checked_smoothness
from fastbspline.fitting.result import Fit
from fastbspline.fitting.rows import NanPolicy, Rows, checked_rows, require_some
from fastbspline.fitting.selection import DECADE, Method, Statistics, choose, match_edf
from fastbspline.fitting.smoothing_bands import SmootherUncertainty
from fastbspline.fitting.triangle import EPS, Units
from fastbspline.kernels.smoother import (
    LEAST_LAM,
    MOST_LAM,
    hermite_to_bspline,
    remove_line,
    thin_out,
)
from fastbspline.runtime.compile import Floats, Indices, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import as_numbers, as_vector
from fastbspline.splines.knots import clamped_knots
from fastbspline.splines.sorting import taken

# Between knots closer than this share of the range, coefficients are too alike to hold a slope.
_NEAR_TIE = 1e-10


def smooth(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    lam: Lam = None,
    df: float | None = None,
    nan_policy: NanPolicy = "raise",
) -> Fit:
    """The function f that minimises ``sum(weights * |y - f(x)|^2) + lam * integral(f''^2)``.

    It is a natural cubic spline with a knot at each distinct x, and is linear beyond the data.
    The time is O(n) after sorting.

    Parameters
    ----------
    x : array_like, shape (n,)
        Points, in any order. They may repeat, but two must differ.
    y : array_like, shape (n, ...)
        Real or complex values. Further axes make the function vector-valued; they share one lam.
    weights : array_like, shape (n,), optional
        Not negative. For errors of standard deviation sigma, they are ``1 / sigma**2``.
    lam : float, "reml" or "gcv"
        The strength of the penalty, or the criterion that chooses it. The default is REML.
        If GCV is least where the fit all but interpolates, its minimum near REML's is taken.
    df : float, optional
        Choose lam so that the fit has these effective degrees of freedom: 2 for a straight line,
        up to the number of distinct x.
    nan_policy : {"raise", "omit"}
        What to do with a row that holds NaN or infinity.

    Examples
    --------
    >>> line = smooth([0, 1, 2, 2, 3, 4], [0, 1, 1, 3, 3, 4], lam=1)
    >>> line([2.5, 10]).round(12)
    array([ 2.5, 10. ])
    """
    smoothness, points = checked_smoothness(lam, df), as_numbers(x, "x", copy=True)
    points = as_vector(points[:, 0] if points.shape[1:] == (1,) else points, "x")
    rows = checked_rows(points, y, weights, nan_policy)
    return Fit(_Smoother(require_some(rows)).estimate(smoothness), rows)


class _Smoother:
    """A `Family` in the log of lam, for x that spans 1, and y less its straight line."""

    unpenalised = 2

    def __init__(self, rows: Rows) -> None:
        ties, self.units = Ties.of(rows.x), Units.of(rows)
        self.sites, self.row_count = ties.sites, len(rows.x)
        if len(self.sites) < 2:
            raise ValueError(
                f"smoothing needs two distinct x of positive weight, but all are {self.sites[0]}."
            )
        self.span = float(self.sites[-1] - self.sites[0])
        y = self.units.columns(rows.y)
        if rows.weights is None:
            own = np.ones(len(y))
            weights, moments = own if ties.starts is None else ties.summed(own), ties.summed(y)
        else:
            own = np.maximum(rows.weights / self.units.weight, LEAST_LAM)
            weights, moments = ties.summed(own), ties.summed(y * own[:, None])
        self.total_weight, self.within_ties = float(weights.sum()), np.zeros(y.shape[1])
        if ties.starts is not None:
            self.within_ties = own @ np.square(y - ties.spread(moments / weights[:, None], len(y)))
        self.filters, self.moments = Filters(self.sites, weights, self.span), moments.T.copy()
        self.offsets = self.sites - self.sites[0]
        self.offsets /= self.span
        self.offsets -= self.offsets @ weights / self.total_weight
        # The smoother keeps a line as it is, so what it rounds is only the rest.
        self.lines = [unchecked(remove_line)(self.offsets, weights, y) for y in self.moments]

    def bounds(self) -> tuple[Floats, Floats, Floats]:
        gaps, weights = self.filters.gaps[1:-1], self.filters.weights
        # A gap h starts to matter at about lam = w h^3. The narrowest tenth are near-ties, if any.
        step = len(gaps) // 1024 + 1
        scales = np.log(weights[:-1:step]) + 3 * np.log(gaps[::step])
        scales.sort()
        high = math.log(self.total_weight) + 4 * DECADE
        low = max(scales.item(len(scales) // 10) - 5 * DECADE, math.log(LEAST_LAM))
        return np.array([low]), np.array([(low + high) / 2]), np.array([high])

    def statistics(self, logs: Floats, method: Method) -> Statistics:
        run = self.filters.likelihood if method == "reml" else self.filters.residuals
        results = [run(column, np.exp(logs[:, 0])) for column in self.moments]
        squares = np.array([result[0] for result in results]).T + self.within_ties
        repeats = 0 if method == "reml" else self.row_count - len(self.sites)
        return Statistics(self.units.pooled(squares), results[0][-1] + repeats)

    def smoothest_squares(self) -> Floats:
        """That fit is the line. Taking it away again removes what rounding left of it."""
        weights, rest = self.filters.weights, self.moments.copy()
        for column in rest:
            remove_line(self.offsets, weights, column)
        squares = np.einsum("ij,ij->i", rest, rest / weights)
        return self.units.pooled(squares + self.within_ties)

    def edf(self, logs: Floats) -> float:
        return float(self.filters.residuals(self.moments[0], np.exp(logs)).item(1))

    def reml_slopes(self, logs: Floats) -> None:
        """One lam needs none."""

    def _choose_lam(self, smoothness: Smoothness) -> tuple[float, Floats]:
        """lam in the filters' units, and in the caller's."""
        log_unit = 3 * math.log(self.span) + math.log(self.units.weight)
        if smoothness.lam is not None and len(smoothness.lam) != 1:
            raise ValueError(f"lam must be one number, but has {len(smoothness.lam)}.")
        with np.errstate(over="ignore", divide="ignore"):
            if smoothness.lam is not None:
                lam = np.exp(np.log(smoothness.lam) - log_unit)
                return lam.clip(LEAST_LAM, MOST_LAM).item(), smoothness.lam
            if smoothness.df is not None:
                logs = match_edf(self, smoothness.df, math.log(LEAST_LAM))
            else:
                logs = choose(self, smoothness.method or "reml")
            return np.exp(logs).item(), np.exp(logs + log_unit)

    def _knots_to_keep(self, lam: float) -> Indices:
        """All sites but the near-ties, unless lam is so small that the spline bends at those."""
        stiffness = lam / self.filters.weights.max() / self.filters.gaps.max() ** 2
        kept = np.empty(len(self.sites), np.int32)
        least_gap = self.span * min(_NEAR_TIE, math.sqrt(EPS * stiffness))
        return kept[: unchecked(thin_out)(self.sites, least_gap, kept)]

    def estimate(self, smoothness: Smoothness) -> Estimate:
        lam, reported = self._choose_lam(smoothness)
        kept, units, squares = self._knots_to_keep(lam), self.units, self.within_ties.copy()
        c = np.empty((len(self.moments), len(kept) + 2))
        for at, (column, (level, slope)) in enumerate(zip(self.moments, self.lines, strict=True)):
            (f, slopes), (between_sites, edf, _) = self.filters.posterior(column, lam, 2)
            f += level + slope * self.offsets
            slopes += slope
            c[at, 0], c[at, -1] = f[0], f[-1]
            fill = partial(
                unchecked(hermite_to_bspline), self.sites, self.span, kept, f, slopes, c[at]
            )
            run_sliced(fill, len(kept), 5)
            squares[at] += between_sites
        knots = self.sites if len(kept) == len(self.sites) else taken(self.sites, kept)
        basis = BSplineBasis(clamped_knots(knots[0], knots[1:-1], knots[-1], 3), 3, "linear")
        coef = units.as_values(units.restored(c.T, np.ones(basis.size)))
        uncertainty = SmootherUncertainty(basis, self.sites, self.filters.weights, lam)
        counts = self.row_count, self.total_weight, units.weight
        return Estimate(
            *(basis, coef, uncertainty, edf, len(self.sites), "filter", *counts),
            rms=units.root_mean(squares, self.total_weight),
            smoothing=Smoothing("derivative of order 2", smoothness.origin, reported, (0,)),
        )

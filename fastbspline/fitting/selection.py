"""Chooses lam by REML or GCV, or to give a number of degrees of freedom.

The search is over logs of lam, between bounds that the data set. Both criteria can have several
minima, so a scan comes before the refinement.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, override, runtime_checkable

import numpy as np
lazy from scipy.optimize import brentq, minimize

from fastbspline.fitting.penalties import Penalty
from fastbspline.fitting.ridges import Ridges, Terms
from fastbspline.fitting.system import System
from fastbspline.runtime.compile import Floats

Method = Literal["reml", "gcv"]
Scores = Callable[[Floats], Floats]

DECADE = math.log(10)
#: Beyond the search's bounds by this much, a fit is at its limit to rounding.
BEYOND = 9 * DECADE

_NODES = np.linspace(-1, 1, 8)
_THROUGH_NODES = np.linalg.inv(np.vander(_NODES))
_FINER, _NEWTON_STEPS = 8, 3
_FINE, _FINE_STEP = np.linspace(-1, 1, _FINER * (len(_NODES) - 1) + 1, retstep=True)
_AT_FINE = np.vander(_FINE, len(_NODES)) @ _THROUGH_NODES
_MOST_VALLEYS = _MOST_RESTARTS = 3
# Mean squares below these, for a y of about 1, are rounding.
_EXPLAINED, _ROUNDING = 1e-25, 1e-32
_STEP_FOR_SLOPES = 1e-3
# A fit that spends this share of the rows' degrees of freedom all but interpolates.
_ALMOST_ALL = 0.8


class Statistics(NamedTuple):
    """What the criteria need, with one row for each lam that is tried."""

    #: Residual sums of squares, one column for each quantity in y. REML's include the penalty.
    squares: Floats
    #: For REML, the log of det(X'WX + penalty) over the penalty's pseudo-determinant, up to a
    #: constant. For GCV, the number of rows less the edf.
    complexity: Floats


class Family(Protocol):
    """The fits of one problem, for any logs of lam."""

    @property
    def row_count(self) -> int: ...

    @property
    def total_weight(self) -> float: ...

    @property
    def unpenalised(self) -> int:
        """The degrees of freedom that no lam removes."""

    def bounds(self) -> tuple[Floats, Floats, Floats]:
        """For each lam: almost no smoothing, about half, and almost the limit."""

    def statistics(self, logs: Floats, method: Method) -> Statistics:
        """For each row of `logs`."""

    def smoothest_squares(self) -> Floats:
        """The residual sum of squares of each quantity in y, at the greatest lam."""

    def edf(self, logs: Floats) -> float:
        """At one log for each lam."""

    def reml_slopes(self, logs: Floats) -> tuple[Statistics, Statistics] | None:
        """The statistics at one point and their derivatives in each log, if those come cheap."""


@runtime_checkable
class _Stacked(Family, Protocol):
    """A family that shows its rows, so that a search can bring them to a better form."""

    system: System
    penalty: Penalty
    bordered: bool


def choose(family: Family, method: Method) -> Floats:
    """The logs of lam at which the criterion is least."""
    low, middle, high = family.bounds()
    # A quantity that the smoothest fit explains exactly has no say.
    noisy = family.smoothest_squares() > _EXPLAINED * family.total_weight
    # With one residual to spare, both criteria are level, and rounding would choose.
    if not noisy.any() or family.row_count <= family.unpenalised + 1:
        return high
    criterion = _Criterion(family, method, noisy)
    if len(low) > 1:
        if method == "reml" and isinstance(family, _Stacked) and not family.bordered:
            ridges = Ridges.of(family.system.triangle, family.penalty, family.unpenalised)
            criterion = criterion if ridges is None else _OnRidges(family, noisy, ridges)
        return _minimise_together(criterion, low, middle, high)
    best = _minimise(criterion, low[0], high[0])
    if method == "gcv" and family.edf(best) > _ALMOST_ALL * family.row_count:
        # There GCV rests on the few closest pairs of points, and is often least by chance.
        likely = _minimise(_Criterion(family, "reml", noisy), low[0], high[0])
        best = _minimise(criterion, low[0], high[0], start=likely[0])
    return best


def match_edf(family: Family, df: float, floor: float = math.inf) -> Floats:
    """The logs of lam, all equally far from their middles, that give that edf.

    The search reaches down to `floor`, if that lies beyond the family's bounds.
    """
    low, middle, high = family.bounds()
    lo: float = min((low - middle).tolist()) - BEYOND / 3
    hi: float = max((high - middle).tolist()) + BEYOND / 3
    known: dict[float, float] = {}

    def edf(offset: float) -> float:
        if offset not in known:
            known[offset] = family.edf(middle + offset)
        return known[offset]

    if df > edf(lo):
        lo = min(lo, floor - float(middle.min()))
    most, least = edf(lo), edf(hi)
    if not least - 1e-6 * least <= df <= most + 1e-6 * most:
        raise ValueError(
            f"df = {df:g} is out of reach: this penalty and these data allow from "
            f"{family.unpenalised} to {most:.6g} degrees of freedom."
        )
    if not least < df < most:
        return middle + (hi if df <= least else lo)

    def odds(value: float) -> float:
        """Their log is close to linear in that of lam, so the root takes few steps."""
        return (abs(value - least) + 1e-7) / (abs(most - value) + 1e-7)

    def miss(offset: float) -> float:
        # A zero ends the search, without further steps to close the bracket.
        gap = math.log(odds(edf(offset)) / odds(df))
        return gap if abs(gap) > 2e-12 else 0.0

    offset: float = brentq(miss, lo, hi, xtol=1e-11)
    return middle + offset


class _Criterion:
    """REML or GCV as a deviance. Each quantity in y has its own variance, so its units cancel."""

    def __init__(self, family: Family, method: Method, noisy: Any) -> None:
        self._family, self._method, self._shares = family, method, noisy / noisy.sum()

    def __call__(self, logs: Floats) -> Floats:
        return self._score(self._family.statistics(logs, self._method))

    def _score(self, statistics: Statistics) -> Floats:
        family, (squares, complexity) = self._family, statistics
        fit = np.log(squares + _ROUNDING * family.total_weight) @ self._shares
        if self._method == "reml":
            return np.asarray((family.row_count - family.unpenalised) * fit + complexity)
        # So close to interpolation, GCV is the ratio of two rounding errors.
        spare = np.where(complexity > 1e-7, complexity, 1e-300)
        return np.asarray(family.row_count * (fit - 2 * np.log(spare / family.row_count)))

    def _reml_slopes(self, logs: Floats) -> tuple[Statistics, Statistics] | None:
        return self._family.reml_slopes(logs) if self._method == "reml" else None

    def along(self, logs: Floats, lines: list[Floats]) -> tuple[Floats, Floats]:
        """The points at which one log is on its line and the rest at `logs`, and their scores."""
        points = _on_lines(logs, lines)
        return points, self(points)

    def with_slopes(self, logs: Floats) -> tuple[float, Floats]:
        family = self._family
        if (known := self._reml_slopes(logs)) is not None:
            here, slopes = known
            relative = slopes.squares / (here.squares + _ROUNDING * family.total_weight)
            fit = (family.row_count - family.unpenalised) * (relative @ self._shares)
            return float(self._score(here)[0]), fit + slopes.complexity
        steps = _STEP_FOR_SLOPES * np.eye(len(logs))
        scores = self(np.concatenate([[logs], logs + steps, logs - steps]))
        ahead, behind = scores[1:].reshape(2, -1)
        return float(scores[0]), (ahead - behind) / (2 * _STEP_FOR_SLOPES)


class _OnRidges(_Criterion):
    """The REML of an additive model, from a form in which whole lines of lam come cheap."""

    def __init__(self, family: _Stacked, noisy: Any, ridges: Ridges) -> None:
        super().__init__(family, "reml", noisy)
        self._ridges, self._pooled = ridges, family.system.triangle.units.pooled

    def _statistics(self, *parts: Terms) -> Statistics:
        squares, log_dets = zip(*parts, strict=True)
        return Statistics(self._pooled(np.vstack(squares)), np.hstack(log_dets))

    @override
    def __call__(self, logs: Floats) -> Floats:
        return self._score(self._statistics(*map(self._ridges.at, logs)))

    @override
    def _reml_slopes(self, logs: Floats) -> tuple[Statistics, Statistics]:
        here, slopes = self._ridges.with_slopes(logs)
        return self._statistics(here), self._statistics(slopes)

    @override
    def along(self, logs: Floats, lines: list[Floats]) -> tuple[Floats, Floats]:
        lines = [line if at in self._ridges.owners else line[:0] for at, line in enumerate(lines)]
        scores = self._score(self._statistics(*self._ridges.along(logs, lines)))
        return _on_lines(logs, lines), scores


def _on_lines(logs: Floats, lines: list[Floats]) -> Floats:
    axes = np.arange(len(logs)).repeat([len(line) for line in lines])
    points = np.tile(logs, (len(axes), 1))
    points[np.arange(len(axes)), axes] = np.concatenate(lines)
    return points


def _minimise(scores: Scores, lo: float, hi: float, start: float | None = None) -> Floats:
    """Scan in steps of about half a decade, then refine each valley that could be the deepest.

    Given a `start`, refine only the valley that it lies in.
    """
    grid = np.linspace(lo, hi, len(_NODES) * math.ceil((hi - lo) / (4 * DECADE)))
    values = scores(grid[:, None])
    left, right = np.append(values[0], values[:-1]), np.append(values[1:], values[-1])
    valleys = np.flatnonzero((values <= left) & (values <= right))
    if start is None:
        valleys = valleys[(2 * values - np.maximum(left, right))[valleys] <= values.min()]
    else:
        at = int(np.abs(grid - start).argmin())
        valleys = (
            valleys[valleys > at][:1] if right[at] < values[at] else valleys[valleys <= at][-1:]
        )
    found = []
    for at in valleys[values[valleys].argsort()][:_MOST_VALLEYS]:
        if at in (0, len(grid) - 1):
            found.append((values[at], grid[at]))
        else:
            _, rough = _refine(scores, grid[at], grid[1] - grid[0])
            found.append(_refine(scores, rough, 0.2))
    return np.array([min(found)[1]])


def _refine(scores: Scores, centre: float, radius: float) -> tuple[float, float]:
    """The least value of the polynomial through scores round a centre, and where that is."""
    values = scores(centre + radius * _NODES[:, None])
    best = int(values.argmin())
    heights = values - values[best]
    # The polynomial is trusted only between the best node's neighbours.
    near = slice(max(best - 1, 0) * _FINER, (best + 1) * _FINER + 1)
    at = float(_FINE[near][(_AT_FINE[near] @ heights).argmin()])
    lo, hi = max(at - float(_FINE_STEP), -1.0), min(at + float(_FINE_STEP), 1.0)
    polynomial, height = (_THROUGH_NODES @ heights).tolist(), 0.0
    for _ in range(_NEWTON_STEPS):
        height = slope = half_curvature = 0.0
        for coefficient in polynomial:
            half_curvature = half_curvature * at + slope
            slope, height = slope * at + height, height * at + coefficient
        if half_curvature > 0:
            at = min(max(at - slope / (2 * half_curvature), lo), hi)
    return values[best] + height, centre + radius * at


def _minimise_together(criterion: _Criterion, low: Floats, middle: Floats, high: Floats) -> Floats:
    """Scan all logs together and descend; then scan each alone, and descend from a better point."""
    offsets = np.arange((low - middle).min(), (high - middle).max() - 4 * DECADE, 1.5 * DECADE)
    candidates = np.clip(middle + np.r_[0, offsets][:, None], low, high)
    lines: list[Floats] = [np.arange(hi, lo, -1.5 * DECADE) for lo, hi in np.c_[low, high]]
    best, least = middle, math.inf
    for restart in range(_MOST_RESTARTS):
        if restart:
            candidates, scores = criterion.along(best, lines)
        else:
            scores = criterion(candidates)
        if not scores.min() < least - 1e-6:
            break
        result = minimize(
            criterion.with_slopes,
            candidates[scores.argmin()],
            jac=True,
            method="L-BFGS-B",
            bounds=list(zip(low, high, strict=True)),
            options={"ftol": 1e-15, "gtol": 1e-6, "maxls": 8, "maxfun": 300},
        )
        best, least = result.x, result.fun
    return best

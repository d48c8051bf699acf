"""Fits a Gaussian process's kernel, amplitudes and noise by marginal likelihood."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from fastbspline.regression.covariance import Kernel, mean_variance, with_term_amplitudes
from fastbspline.regression.evidence import best_noise, log_density, remove_offset
from fastbspline.regression.progress import Advance
from fastbspline.regression.scales import means, shuffled, spreads
from fastbspline.regression.whitening import Whitening, whiten
from fastbspline.runtime.compile import Floats

# The most signal for each unit of noise at which a kernel matrix still has digits to spare.
_GREATEST_GAIN = 1e11
_FIRST_GAIN = 30.0
# How far a hyperparameter may go from the data's own scale, and may be carried to more rows.
_FARTHEST, _FARTHEST_CARRIED = math.log(1e8), math.log(30)
# Starting lengths, as multiples of the data's spread.
_REACHES = (2.0, 0.5, 0.1, 0.02)
# Two more for the first rows, with multiples of the first gain: mostly noise, and a clean trend.
_EXTREMES = ((1.0, 1 / 30), (4.0, 33.0))
_ROWS_TO_EXPLORE, _GROWTH = 128, 3.5
# A climb that comes this near a summit, in each log hyperparameter, would end on it.
_SAME_HILL = 0.5
# Under a fine kernel each row is correlated with about so many, itself included.
_FEWEST_NEAR, _MOST_NEAR = 1.5, 7.5
_NEARBY = math.log(4)
# How far from the data's scale a hyperparameter is tried again, and what that must gain.
_RETURNS, _WORTH_A_CLIMB = np.log([30, 300, 3000]), 1e-3


class Tuned(NamedTuple):
    kernel: Kernel
    amplitude: Floats
    noise: Floats
    iterations: int
    converged: bool


class _Climb(NamedTuple):
    log_evidence: float
    point: Floats
    gradient: Floats
    iterations: int
    converged: bool


class _Fit(NamedTuple):
    whitening: Whitening
    gain: Floats
    noise: Floats
    residuals: Floats
    quadratic: Floats
    log_evidence: float


@dataclass(frozen=True)
class _Surface:
    """The log evidence of standardised y at a *point*: steps from `kernel.theta`, then one
    number an output. That is its log gain or, where the noise is given, its log amplitude.

    The kernel is divided by its mean variance. The mean, and noise that is not given, take their
    best values at each point, so their derivatives vanish.
    """

    kernel: Kernel
    X: Floats
    y: Floats
    noise: Floats | None

    def split(self, point: Floats) -> tuple[Kernel, Floats]:
        cut = len(point) - self.y.shape[1]
        values = np.exp(self.kernel.theta + point[:cut])
        return self.kernel._with_values(values), np.exp(point[cut:])

    def fit(self, matrix: Floats, scale: float, levels: Floats) -> _Fit:
        noise = None if self.noise is None else self.noise + levels / _GREATEST_GAIN
        gain = levels if noise is None else levels / noise
        whitening = whiten(matrix, gain / scale)
        targets, ones = whitening.coordinates(self.y)
        rest = remove_offset(targets, ones, whitening.shrinkage)[2]
        residuals = whitening.shrinkage * rest
        quadratic, rows = (residuals * rest).sum(axis=0), len(rest)
        noise = best_noise(quadratic, rows, rows) if noise is None else noise
        density = log_density(rows, whitening.log_det, quadratic, noise).sum()
        return _Fit(whitening, gain, noise, residuals, quadratic, float(density))

    def at(self, point: Floats) -> _Fit:
        kernel, levels = self.split(point)
        return self.fit(kernel._matrix(self.X, self.X), mean_variance(kernel, self.X), levels)

    def with_gradient(self, point: Floats) -> tuple[float, Floats]:
        """With C = I + gain K and a = C^-1 y, dL = gain tr((a a' / noise - C^-1) dK) / 2."""
        kernel, levels = self.split(point)
        matrix, pull = kernel._linearize(self.X)
        scale, rows = mean_variance(kernel, self.X), len(matrix)
        fit = self.fit(matrix, scale, levels)
        solved = fit.whitening.from_coordinates(fit.residuals) / np.sqrt(fit.noise)
        weights, traces = fit.whitening.excess_over_inverse(solved, fit.gain / (2 * scale))
        by_noise = (fit.quadratic / fit.noise - rows) / 2
        by_gain = by_noise - ((solved**2).sum(axis=0) - traces) / 2
        # The scale is the mean of the diagonal, so it moves with the hyperparameters too.
        weights.flat[:: rows + 1] -= by_gain.sum() / (scale * rows)
        if self.noise is not None:
            given = self.noise / fit.noise
            by_gain = by_gain * given + by_noise * (1 - given)
        return fit.log_evidence, np.append(pull(weights), by_gain)


def tune(
    kernel: Kernel, X: Floats, y: Floats, noise: Floats | None, max_iter: int, advance: Advance
) -> Tuned:
    """Climb from several starts on a few rows, then from the best on ever more of them."""
    given = with_term_amplitudes(kernel)
    sized, unit = given._sized_to(X, 1.0), spreads(y)
    standard, noise = (y - means(y)) / unit, None if noise is None else noise / unit**2
    kernels = [*(given._sized_to(X, reach) for reach in _REACHES), given]
    steps = np.clip([each.theta - sized.theta for each in kernels], -_FARTHEST, _FARTHEST)
    order, climbs = shuffled(len(X)), list[_Climb]()
    level = math.log(_FIRST_GAIN) if noise is None else 0.0
    starts = [np.append(step, [level] * y.shape[1]) for step in np.unique(steps.round(9), axis=0)]
    extremes = [
        np.append(
            given._sized_to(X, reach).theta - sized.theta, [level + math.log(more)] * y.shape[1]
        )
        for reach, more in _EXTREMES
    ]
    for rows in _stages(len(X)):
        surface = _Surface(sized, X[order[:rows]], standard[order[:rows]], noise)
        carried, tried = (climbs[0].point, starts) if climbs else (None, [*starts, *extremes])
        climbs = _summits(surface, carried, tried, max_iter, advance, rows == len(X))
    best = _revived(surface, climbs[0], max_iter, advance)
    fit, kernel = surface.at(best.point), surface.split(best.point)[0]
    noise = fit.noise * unit**2
    amplitude = fit.gain * noise / mean_variance(kernel, X)
    return Tuned(kernel, amplitude, noise, best.iterations, best.converged)


def _summits(
    surface: _Surface,
    carried: Floats | None,
    starts: list[Floats],
    max_iter: int,
    advance: Advance,
    final: bool,
) -> list[_Climb]:
    """The climbs on one set of rows, the highest first. `carried` is the best on fewer rows."""
    is_fine, climbs = np.array([_is_fine(surface, start) for start in starts]), list[_Climb]()
    coarse = np.array(starts)[~is_fine]
    for start in coarse if carried is None else [_best_start(surface, carried, starts)]:
        climbs.append(_climb(surface, start, climbs, max_iter, advance, final))
    for start in np.array(starts)[is_fine]:
        # A long step would leave a summit of fine detail for the slope of a trend.
        near = _climb(surface, start, climbs, max_iter, advance, False, _NEARBY)
        if all(near.log_evidence > climb.log_evidence for climb in climbs):
            climbs.append(_climb(surface, near.point, [], max_iter, advance, final))
    return sorted(climbs, key=lambda climb: -round(climb.log_evidence, 6))


def _revived(surface: _Surface, summit: _Climb, max_iter: int, advance: Advance) -> _Climb:
    """Bring back what a climb switched off too early, where the slope is too slight to follow."""
    stranded = (summit.point * summit.gradient < 0) & (np.abs(summit.point) > _RETURNS[0])
    stranded[len(surface.kernel.theta) :] = False
    if not (summit.converged and stranded.any()):
        return summit
    points = [np.where(stranded, summit.point.clip(-far, far), summit.point) for far in _RETURNS]
    heights = [surface.at(point).log_evidence for point in points]
    if max(heights) < summit.log_evidence + _WORTH_A_CLIMB:
        return summit
    return _climb(surface, points[np.argmax(heights)], [], max_iter, advance, True)


def _stages(rows: int) -> list[int]:
    if rows <= 1.5 * _ROWS_TO_EXPLORE:
        return [rows]
    count = math.ceil(math.log(rows / _ROWS_TO_EXPLORE, _GROWTH))
    return [round(each) for each in np.geomspace(_ROWS_TO_EXPLORE, rows, count + 1)]


def _best_start(surface: _Surface, carried: Floats, starts: list[Floats]) -> Floats:
    """More rows can reveal a feature that fewer ignored, or detail that they took for noise."""
    cut = len(surface.kernel.theta)
    carried = np.append(carried[:cut].clip(-_FARTHEST_CARRIED, _FARTHEST_CARRIED), carried[cut:])
    return max([carried, *starts], key=lambda point: surface.at(point).log_evidence)


def _is_fine(surface: _Surface, start: Floats) -> bool:
    """Whether that start's kernel is about the narrowest that these rows can tell from noise."""
    if len(surface.X) > _GROWTH * _ROWS_TO_EXPLORE:
        return False
    matrix = surface.split(start)[0]._matrix(surface.X, surface.X)
    return bool(_FEWEST_NEAR * matrix.trace() < matrix.sum() < _MOST_NEAR * matrix.trace())


def _distance(a: Floats, b: Floats) -> float:
    """Beyond a point a hyperparameter is as good as infinite, however far it has gone."""
    return float(np.abs(np.minimum(a, _FARTHEST_CARRIED) - np.minimum(b, _FARTHEST_CARRIED)).max())


def _climb(
    surface: _Surface,
    start: Floats,
    summits: list[_Climb],
    max_iter: int,
    advance: Advance,
    final: bool,
    radius: float = math.inf,
) -> _Climb:
    rows, outputs = surface.y.shape
    # In these units the curvature is near 1, which is what the first step assumes.
    stretch = math.sqrt(rows * outputs) / 2

    def loss(stretched: Floats) -> tuple[float, Floats]:
        value, gradient = surface.with_gradient(stretched / stretch)
        advance(1, f"{rows:,} rows, log evidence {value:.2f}")
        return -value, -gradient / stretch

    def stop_on_a_known_hill(intermediate_result: OptimizeResult) -> None:
        for summit in summits:
            is_lower = -intermediate_result.fun < summit.log_evidence
            if is_lower and _distance(intermediate_result.x / stretch, summit.point) < _SAME_HILL:
                raise StopIteration

    limits = np.append(
        np.full(len(start) - outputs, _FARTHEST), np.full(outputs, math.log(_GREATEST_GAIN))
    )
    box = start + np.outer([-1, 1], [radius] * (len(start) - outputs) + [math.inf] * outputs)
    result = minimize(
        loss,
        start * stretch,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*box.clip(-limits, limits) * stretch),
        callback=stop_on_a_known_hill,
        options={"maxiter": max_iter, "maxcor": 30, "ftol": 1e-10, "gtol": 1e-4 if final else 1e-2},
    )
    # Any other end than the limit on steps means that rounding hides further progress.
    point, gradient = result.x / stretch, -np.asarray(result.jac) * stretch
    return _Climb(-float(result.fun), point, gradient, result.nit, result.status != 1)

"""The marginal likelihood of a Gaussian process as a surface, and one climb on it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from fastbspline.regression.covariance import Kernel, mean_variance
from fastbspline.regression.evidence import best_noise, log_density, remove_offset
from fastbspline.regression.progress import Advance
from fastbspline.regression.whitening import Whitening, whiten
from fastbspline.runtime.compile import Floats

# The most signal for each unit of noise at which a kernel matrix still has digits to spare.
_GREATEST_GAIN = 1e11
#: How far a hyperparameter may go from the data's own scale, and where it is as good as infinite.
FARTHEST, FAR = math.log(1e8), math.log(30)
# A climb that comes this near a summit, in each log hyperparameter, would end on it.
_SAME_HILL = 0.5
# The slopes at which a final climb and a rough one end.
_FLAT, _STEEP = 1e-4, 1e-2
#: The least rise in log evidence for which to climb again.
WORTH_A_CLIMB = 1e-3


class Climb(NamedTuple):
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
class Surface:
    """The log evidence of standardised y at a *point*: steps from `kernel.theta`, then the log of
    each output's *level*. That is its gain or, where the noise is given, its amplitude.

    The kernel is divided by its mean variance. The mean, and noise that is not given, take their
    best values at each point, so their derivatives vanish.
    """

    kernel: Kernel
    X: Floats
    y: Floats
    noise: Floats | None

    def kernel_at(self, point: Floats) -> Kernel:
        """The kernel at a point, or at just its steps."""
        theta = self.kernel.theta
        return self.kernel._with_values(np.exp(theta + point[: len(theta)]))

    def _levels_at(self, point: Floats) -> Floats:
        return np.exp(point[-self.y.shape[1] :])

    def drawn_in(self, point: Floats) -> Floats:
        """The point with no hyperparameter so far out that a climb could not bring it back."""
        cut = len(point) - self.y.shape[1]
        return np.append(point[:cut].clip(-FAR, FAR), point[cut:])

    def fit(self, matrix: Floats, scale: float, levels: Floats) -> _Fit:
        """The fit under the kernel matrix ``matrix / scale``."""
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
        kernel, levels = self.kernel_at(point), self._levels_at(point)
        return self.fit(kernel._matrix(self.X, self.X), mean_variance(kernel, self.X), levels)

    def with_gradient(self, point: Floats) -> tuple[float, Floats]:
        """With C = I + gain K and a = C^-1 y, dL = gain tr((a a' / noise - C^-1) dK) / 2."""
        kernel, levels = self.kernel_at(point), self._levels_at(point)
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


def _distance(a: Floats, b: Floats) -> float:
    """Beyond a point a hyperparameter is as good as infinite, however far it has gone."""
    return float(np.abs(np.minimum(a, FAR) - np.minimum(b, FAR)).max())


def climb(
    surface: Surface,
    start: Floats,
    summits: list[Climb],
    max_iter: int,
    advance: Advance,
    final: bool,
    radius: float = math.inf,
) -> Climb:
    """Climb from `start`, and give up on nearing one of `summits` from below.

    A `final` climb goes on to a flatter slope. No log hyperparameter moves by more than `radius`.
    """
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
        np.full(len(start) - outputs, FARTHEST), np.full(outputs, math.log(_GREATEST_GAIN))
    )
    box = start + np.outer([-1, 1], [radius] * (len(start) - outputs) + [math.inf] * outputs)
    bounds, flat = Bounds(*box.clip(-limits, limits) * stretch), _FLAT if final else _STEEP
    position, height, steps = start * stretch, -math.inf, 0
    while True:
        result = minimize(
            loss,
            position,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=stop_on_a_known_hill,
            options={"maxiter": max_iter - steps, "maxcor": 30, "ftol": 1e-10, "gtol": flat},
        )
        rise, slope = -result.fun - height, np.asarray(result.jac)
        position, height, steps = result.x, -float(result.fun), steps + result.nit
        # Stale curvature can stall a climb on a slope, and a new start forgets it.
        is_steep = np.abs((position - slope).clip(bounds.lb, bounds.ub) - position).max() > _STEEP
        if not (result.success and is_steep and rise > WORTH_A_CLIMB):
            # Any other end than the limit on steps means that rounding hides further progress.
            return Climb(height, position / stretch, -slope * stretch, steps, result.status != 1)

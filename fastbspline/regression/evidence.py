"""The marginal likelihood of ``y ~ N(offset, noise * (I + gain * K))``, and its best variances."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fastbspline.runtime.compile import Floats

# The search runs from a signal this far below the noise to one this far above, in variance.
_FAINTEST, _STRONGEST = math.log(1e-10), math.log(1e24)
# A signal this far above the noise is no longer shrunk.
_CLEAR = math.log(1e3)
# Noise below this share of the variance of y is rounding.
_QUIETEST = 1e-28
_TINY = 1e-280
# Where the evidence is level, this slope picks the same end whatever the rounding.
_TILT = 1e-9
# The spacings at which parabolas close in on a maximum.
_SPACINGS = (0.3, 0.03, 0.002)
# So large a signal-to-noise ratio that the prior has no say.
_FLAT = 1e40


class Evidence(Protocol):
    """What a factorisation of K tells about the marginal likelihood."""

    @property
    def count(self) -> int:
        """The number of rows, less one if an intercept is integrated out."""

    @property
    def totals(self) -> Floats:
        """The sum of squares of each output."""

    @property
    def extent(self) -> tuple[float, float]:
        """About the least and the greatest eigenvalue of K that is not zero."""

    def terms(self, output: int, gains: Floats) -> tuple[Floats, Floats]:
        """``log det(I + gain K)`` and ``y' (I + gain K)^-1 y``, at each gain."""


class Variances(NamedTuple):
    """One of each an output."""

    gain: Floats
    noise: Floats
    log_evidence: Floats

    @property
    def prior(self) -> Floats:
        # An output that is constant has no variance to lose.
        decades = np.log10(self.gain) + np.log10(self.noise) * (self.noise > _TINY)
        if np.abs(decades).max() > 300:
            raise ValueError(
                "the features and y differ so much in scale that the variance of a weight does "
                "not fit in a float64. Rescale one of them."
            )
        return self.gain * self.noise


@dataclass(frozen=True)
class Spectrum:
    """The data along the eigenvectors of K, where they are independent.

    `targets` holds the coordinates of y, and `ones` those of a constant if the model has an
    intercept. Rows of eigenvalue 0 may stand for any number of directions.
    """

    eigenvalues: Floats
    targets: Floats
    ones: Floats | None
    rows: int

    @property
    def count(self) -> int:
        return self.rows - (self.ones is not None)

    @property
    def totals(self) -> Floats:
        totals: Floats = (self.targets**2).sum(axis=0)
        return totals

    @property
    def extent(self) -> tuple[float, float]:
        positive = self.eigenvalues[self.eigenvalues > 0]
        return (positive.min(), positive.max()) if len(positive) else (1.0, 1.0)

    def shrinkage(self, gains: Floats) -> Floats:
        """The eigenvalues of ``(I + gain K)^-1``, in one column a gain."""
        return 1 / (1 + self.eigenvalues[:, None] * gains)

    def terms(self, output: int, gains: Floats) -> tuple[Floats, Floats]:
        shrinkage = self.shrinkage(gains)
        _, weight, rest = remove_offset(self.targets[:, output, None], self.ones, shrinkage)
        log_det = -np.log(shrinkage).sum(axis=0)
        if self.ones is not None:
            log_det += np.log(weight / self.rows)
        return log_det, (shrinkage * rest**2).sum(axis=0)


def remove_offset(
    targets: Floats, ones: Floats | None, shrinkage: Floats
) -> tuple[Floats, Floats, Floats]:
    """The best constant, its precision in units of the noise's, and the targets without it."""
    if ones is None:
        return np.zeros(targets.shape[1]), np.full(targets.shape[1], np.inf), targets
    weight = ones**2 @ shrinkage
    offset = ones @ (shrinkage * targets) / weight
    return offset, weight, targets - ones[:, None] * offset


def log_density(count: int, log_det: Floats | float, quadratic: Floats, noise: Floats) -> Floats:
    """The logarithm of a normal density, from the terms that `Evidence` gives."""
    density: Floats = -0.5 * (count * np.log(2 * np.pi * noise) + log_det + quadratic / noise)
    return density


def best_noise(quadratic: Floats, total: Floats | float, count: int) -> Floats:
    """The noise variance of greatest density, which is never quite zero."""
    return np.maximum(quadratic, _QUIETEST * total + _TINY) / count


def fit_variances(evidence: Evidence, prior: Floats | None, noise: Floats | None) -> Variances:
    """For each output, the variances that are not given, by marginal likelihood."""
    fits = [
        _fit_output(
            evidence,
            output,
            None if prior is None else prior[output],
            None if noise is None else noise[output],
        )
        for output in range(len(evidence.totals))
    ]
    return Variances(*np.array(fits).T)


def maximum_likelihood(evidence: Evidence, rows: int, noise: Floats | None) -> Variances:
    """The limit of a flat prior. It has no marginal likelihood, so this gives the greatest one."""
    totals = evidence.totals
    gains = np.full(len(totals), _FLAT / evidence.extent[0])
    squares = np.concatenate([evidence.terms(j, gains[:1])[1] for j in range(len(totals))])
    noise = best_noise(squares, totals, rows) if noise is None else noise
    return Variances(gains, noise, log_density(rows, 0.0, squares, noise))


def _fit_output(
    evidence: Evidence, output: int, prior: float | None, noise: float | None
) -> tuple[float, float, float]:
    count, total = evidence.count, evidence.totals[output]

    def at(gains: Floats) -> tuple[Floats, Floats]:
        log_det, quadratic = evidence.terms(output, gains)
        if noise is not None:
            noises = np.full(len(gains), noise)
        else:
            noises = best_noise(quadratic, total, count) if prior is None else prior / gains
        return noises, log_density(count, log_det, quadratic, noises)

    def loss(logs: Floats) -> Floats:
        return _TILT * logs - at(np.exp(logs))[1]

    if prior is not None and noise is not None:
        gain = prior / noise
    else:
        gain = math.exp(_lowest(loss, *_log_gains(evidence, total, prior, noise)))
    noises, densities = at(np.array([gain]))
    return gain, noises[0], densities[0]


def _log_gains(
    evidence: Evidence, total: float, prior: float | None, noise: float | None
) -> tuple[float, float, float]:
    """The least log gain, the one beyond which there is at most one maximum, and the greatest."""
    least, greatest = np.log(evidence.extent)
    low, high = _FAINTEST - greatest, _STRONGEST - least
    # A given variance may be on any scale at all, and the other must still reach that of y.
    if prior is not None and total > 0:
        low = math.log(prior) - math.log(total)
        high = low - math.log(_QUIETEST)
    if noise is not None and total > 0:
        high = max(high, math.log(total) - math.log(noise) - least)
    return low, min(max(_CLEAR - least, low), high), high


def _lowest(loss: Callable[[Floats], Floats], low: float, settled: float, high: float) -> float:
    """A scan comes before the refinement, since the evidence can have several maxima."""
    grid = np.arange(low - 1, settled + 1)
    losses = loss(grid)
    while grid[-1] < high and losses[-1] < losses[-2]:
        more = grid[-1] + np.arange(1, 5)
        grid, losses = np.append(grid, more), np.append(losses, loss(more))
    best = int(losses.argmin())
    at = float(grid[best])
    if not 0 < best < len(grid) - 1:
        return at
    at += _to_vertex(losses[best - 1 : best + 2], 1.0)
    for spacing in _SPACINGS:
        at += _to_vertex(loss(at + np.array([-spacing, 0, spacing])), spacing)
    return at


def _to_vertex(losses: Floats, spacing: float) -> float:
    """The step from the middle of three points toward the bottom of their parabola."""
    left, middle, right = losses.tolist()
    curvature = left - 2 * middle + right
    return spacing * min(max((left - right) / (2 * curvature), -3), 3) if curvature > 0 else 0.0

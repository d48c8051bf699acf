"""A wider search for data that barely favour any kernel, whose evidence has many low summits."""

import math

import numpy as np

from fastbspline.regression.covariance import mean_variance
from fastbspline.regression.evidence import log_density
from fastbspline.regression.progress import Advance
from fastbspline.regression.surface import FAR, Climb, Surface, climb
from fastbspline.runtime.compile import Floats

# A summit this far above plain noise, for each hyperparameter, seldom has a higher rival.
_DECISIVE = 10.0
_MOST_ROUNDS, _MOST_CLIMBS, _DRAWS_A_CLIMB = 3, 8, 8
# Enough to tell which drawn start's hill is highest. Only that one is climbed to the top.
_STEPS = 15
# Beyond this the climbs are fewer, as each costs the cube of the rows.
_ROWS_AT_FULL_EFFORT = 400
# The range of a drawn hyperparameter about the data's scale, and the chance that it is far instead.
_RANGE, _CHANCE_OF_FAR = (math.log(0.03), math.log(3)), 0.4
# A start leaves some of y's variance to both signal and noise, or it would lie on a plateau.
_LEAST_AMPLITUDE, _MOST_EXPLAINED = 0.01, 0.9


def scouted(
    surface: Surface, summits: list[Climb], rivals: list[Floats], max_iter: int, advance: Advance
) -> Climb:
    """The first and highest of `summits` or, if it is in doubt, the best from further starts.

    `rivals` are tried first, such as the points where the lower climbs on fewer rows ended.
    """
    best, summits, cut = summits[0], list(summits), len(surface.kernel.theta)
    rounds = math.ceil(_MOST_ROUNDS * (1 - max(_lead(surface, best), 0) / _DECISIVE))
    if rounds <= 0 or cut == 0:
        return best
    most = math.ceil(_MOST_CLIMBS * min(1, _ROWS_AT_FULL_EFFORT / len(surface.X)) ** 3)
    rng, shape = np.random.default_rng(0), (_DRAWS_A_CLIMB * most, cut)

    def scout(starts: list[Floats], limit: int) -> Climb:
        for start in starts:
            summits.append(climb(surface, start, summits, limit, advance, False))
        return max(summits, key=lambda each: each.log_evidence)

    best = scout(rivals[:most], max_iter)
    for turn in range(rounds):
        draws = np.where(rng.random(shape) < _CHANCE_OF_FAR, FAR, rng.uniform(*_RANGE, shape))
        if turn:
            # Rival summits tend to share some of their features, so keep half of the best.
            draws = np.where(rng.random(shape) < 0.5, draws, surface.drawn_in(best.point)[:cut])
        starts = [_start_at(surface, steps) for steps in np.unique(draws, axis=0)]
        starts.sort(key=lambda each: -each[0])
        best = scout([point for _, point in starts[: min(most, 2 * cut)]], min(_STEPS, max_iter))
    top = climb(surface, best.point, [], max_iter, advance, True)
    return top._replace(iterations=max(best.iterations, top.iterations))


def _lead(surface: Surface, summit: Climb) -> float:
    """How far the summit is above independent rows of y's variance, for each hyperparameter."""
    rows, outputs = surface.y.shape
    plain = log_density(rows, 0.0, np.full(outputs, rows), np.ones(outputs)).sum()
    return (summit.log_evidence - float(plain)) / len(summit.point)


def _start_at(surface: Surface, steps: Floats) -> tuple[float, Floats]:
    """The log evidence and the point with these steps, and levels that suit their kernel.

    With K centred, ``y y' = amplitude (K - I) + I`` is solved for each amplitude by least
    squares, which needs no factorisation.
    """
    y, rows = surface.y, len(surface.y)
    kernel = surface.kernel_at(steps)
    matrix, scale = kernel._matrix(surface.X, surface.X), mean_variance(kernel, surface.X)
    centred = (matrix - matrix.mean(axis=0)) / scale
    centred -= centred.mean(axis=1)[:, None]
    variance = max(centred.trace() / rows, 1e-3)
    centred.flat[:: rows + 1] -= 1
    amplitude = (y * (centred @ y)).sum(axis=0) / (np.vdot(centred, centred) or 1.0)
    amplitude = amplitude.clip(_LEAST_AMPLITUDE, _MOST_EXPLAINED / variance)
    levels = amplitude / (1 - amplitude * variance) if surface.noise is None else amplitude
    return surface.fit(matrix, scale, levels).log_evidence, np.append(steps, np.log(levels))

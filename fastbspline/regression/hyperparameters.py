"""Fits a Gaussian process's kernel, amplitudes and noise by marginal likelihood."""

import math
from typing import NamedTuple

import numpy as np

from fastbspline.regression.covariance import Kernel, mean_variance, with_term_amplitudes
from fastbspline.regression.progress import Advance
from fastbspline.regression.scales import means, shuffled, spreads
from fastbspline.regression.scouting import scouted
from fastbspline.regression.surface import FARTHEST, WORTH_A_CLIMB, Climb, Surface, climb
from fastbspline.runtime.compile import Floats

_FIRST_GAIN = 30.0
# Starting lengths, as multiples of the data's spread.
_REACHES = (2.0, 0.5, 0.1, 0.02)
# Two more for the first rows, with multiples of the first gain: mostly noise, and a clean trend.
_EXTREMES = ((1.0, 1 / 30), (4.0, 33.0))
_ROWS_TO_EXPLORE, _GROWTH = 128, 3.5
# Under a fine kernel each row is correlated with about so many, itself included.
_FEWEST_NEAR, _MOST_NEAR = 1.5, 7.5
_NEARBY = math.log(4)
# How far from the data's scale a hyperparameter is tried again. Precise data feel one far out.
_RETURNS = np.log(np.geomspace(30, 3e5, 9))


class Tuned(NamedTuple):
    kernel: Kernel
    amplitude: Floats
    noise: Floats
    iterations: int
    converged: bool


def tune(
    kernel: Kernel, X: Floats, y: Floats, noise: Floats | None, max_iter: int, advance: Advance
) -> Tuned:
    """Climb from several starts on a few rows, then from the best on ever more of them."""
    given = with_term_amplitudes(kernel)
    sized, unit = given._sized_to(X, 1.0), spreads(y)
    standard, noise = (y - means(y)) / unit, None if noise is None else noise / unit**2
    kernels = [*(given._sized_to(X, reach) for reach in _REACHES), given]
    steps = np.clip([each.theta - sized.theta for each in kernels], -FARTHEST, FARTHEST)
    order, climbs = shuffled(len(X)), list[Climb]()
    level = math.log(_FIRST_GAIN) if noise is None else 0.0
    starts = [np.append(step, [level] * y.shape[1]) for step in np.unique(steps.round(9), axis=0)]
    noisy, clean = [
        np.append(
            given._sized_to(X, reach).theta - sized.theta, [level + math.log(more)] * y.shape[1]
        )
        for reach, more in _EXTREMES
    ]
    # Where the first rows are all the rows, the noisy start can wait until the fit is in doubt.
    stages, rivals = _stages(len(X)), [noisy]
    extremes = [noisy, clean] if len(stages) > 1 else [clean]
    for rows in stages:
        surface = Surface(sized, X[order[:rows]], standard[order[:rows]], noise)
        rivals += [surface.drawn_in(each.point) for each in climbs[1:]]
        carried, tried = (climbs[0].point, starts) if climbs else (None, [*starts, *extremes])
        climbs = _summits(surface, carried, tried, max_iter, advance, rows == len(X))
    best = scouted(surface, climbs, rivals, max_iter, advance)
    best = _revived(surface, best, max_iter, advance)
    fit, kernel = surface.at(best.point), surface.kernel_at(best.point)
    noise = fit.noise * unit**2
    amplitude = fit.gain * noise / mean_variance(kernel, X)
    return Tuned(kernel, amplitude, noise, best.iterations, best.converged)


def _summits(
    surface: Surface,
    carried: Floats | None,
    starts: list[Floats],
    max_iter: int,
    advance: Advance,
    final: bool,
) -> list[Climb]:
    """The climbs on one set of rows, the highest first. `carried` is the best on fewer rows."""
    is_fine, climbs = np.array([_is_fine(surface, start) for start in starts]), list[Climb]()
    coarse = np.array(starts)[~is_fine]
    for start in coarse if carried is None else [_best_start(surface, carried, starts)]:
        climbs.append(climb(surface, start, climbs, max_iter, advance, final))
    for start in np.array(starts)[is_fine]:
        # A long step would leave a summit of fine detail for the slope of a trend.
        near = climb(surface, start, climbs, max_iter, advance, False, _NEARBY)
        climbs.append(climb(surface, near.point, climbs, max_iter, advance, final))
    return sorted(climbs, key=lambda each: -round(each.log_evidence, 6))


def _revived(surface: Surface, summit: Climb, max_iter: int, advance: Advance) -> Climb:
    """Bring back what a climb switched off too early, where the slope is too slight to follow."""
    while summit.converged and (points := _returns(surface, summit)):
        heights = [surface.at(point).log_evidence for point in points]
        if max(heights) < summit.log_evidence + WORTH_A_CLIMB:
            break
        summit = climb(surface, points[np.argmax(heights)], [], max_iter, advance, True)
    return summit


def _returns(surface: Surface, summit: Climb) -> list[Floats]:
    """The summit, with far hyperparameters or else far levels drawn in where the slope leads in."""
    point, inward = summit.point, summit.point * summit.gradient < 0
    is_level = np.arange(len(point)) >= len(surface.kernel.theta)
    # A level is a variance, so it goes as the square of a length.
    groups = [(inward & ~is_level, _RETURNS), (inward & is_level, 2 * _RETURNS)]
    return [
        np.where(group, point.clip(-far, far), point)
        for group, limits in groups
        for far in limits
        if (np.abs(point[group]) > far).any()
    ]


def _stages(rows: int) -> list[int]:
    if rows <= 1.5 * _ROWS_TO_EXPLORE:
        return [rows]
    count = math.ceil(math.log(rows / _ROWS_TO_EXPLORE, _GROWTH))
    return [round(each) for each in np.geomspace(_ROWS_TO_EXPLORE, rows, count + 1)]


def _best_start(surface: Surface, carried: Floats, starts: list[Floats]) -> Floats:
    """More rows can reveal a feature that fewer ignored, or detail that they took for noise."""
    carried = surface.drawn_in(carried)
    return max([carried, *starts], key=lambda point: surface.at(point).log_evidence)


def _is_fine(surface: Surface, start: Floats) -> bool:
    """Whether that start's kernel is about the narrowest that these rows can tell from noise."""
    if len(surface.X) > _GROWTH * _ROWS_TO_EXPLORE:
        return False
    matrix = surface.kernel_at(start)._matrix(surface.X, surface.X)
    return bool(_FEWEST_NEAR * matrix.trace() < matrix.sum() < _MOST_NEAR * matrix.trace())

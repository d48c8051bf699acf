"""Chooses the width of the kernel that relevance vectors use by default."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fastbspline.kernels.squared_tridiagonal import density_terms
from fastbspline.regression.evidence import fit_variances
from fastbspline.regression.posterior import Posterior
from fastbspline.regression.scales import means, shuffled, spreads, squared_norms
from fastbspline.regression.sequential import Selection
from fastbspline.regression.stationary import RBF, rbf_for
from fastbspline.runtime.compile import Floats

# Multiples of the usual width, in order of preference.
_FIRST, _WIDER, _NARROWER = 2.0, 4.0, tuple(0.5**halvings for halvings in range(9))
# Shortfalls in score: one that is a tie, and one that ends the search.
_AS_GOOD, _HOPELESS = 2.0, 8.0
# Relevance vectors fit a variance for each degree of freedom, so narrow kernels overfit there.
_CHARGE_A_DEGREE, _CHARGE_A_VECTOR = 0.5, 1.5
_FEWEST_ROWS, _MOST_ROWS = 128, 384
# The scan of gains need not reach eigenvalues below this share of the greatest.
_FAINTEST = 1e-8
# With no such share of y taken for noise, rounding would choose the width for exact data.
_QUIETEST = 1e-12
# Below this share of y's variance, a narrower kernel gains at the rows but loses away from them.
_NEGLIGIBLE = 1e-6
# The relative step of a finite difference in the gain.
_NUDGE = 0.01
_LAPACK_BLOCK = 32

Fitted = tuple[Selection, Posterior]


class _DualEvidence:
    """The `Evidence` of dual regression with an intercept, without the cost of eigenvectors."""

    def __init__(self, matrix: Floats, y: Floats) -> None:
        """`matrix` is overwritten."""
        rows, greatest = len(y), float(matrix.sum(axis=0).max())
        self.count, self.totals = rows - 1, squared_norms(y.T)
        self.extent = (_FAINTEST * greatest) ** 2, greatest**2
        reflectors, self._diagonal, self._beside, tau, _ = lapack.dsytrd(
            matrix.T, lower=1, lwork=_LAPACK_BLOCK * rows, overwrite_a=True
        )
        self._sides = sides = np.ones((y.shape[1] + 1, rows))
        sides[:-1] = y.T
        turned = lapack.dormqr("L", "T", reflectors[1:, :-1], tau, sides.T[1:], len(sides))[0]
        sides[:, 1:] = turned.T

    def terms(self, output: int, gains: Floats) -> tuple[Floats, Floats]:
        terms, sides = (np.empty(len(gains)), np.empty(len(gains))), self._sides
        density_terms(self._diagonal, self._beside, sides[output], sides[-1], gains, *terms)
        return terms[0], np.maximum(terms[1], 0) + _QUIETEST * self.totals[output]

    def degrees(self, gains: Floats) -> float:
        """The degrees of freedom, summed over gains: the slope of log det in the log gain."""
        log_dets = self.terms(0, np.append(gains * (1 + _NUDGE), gains / (1 + _NUDGE)))[0]
        return float(log_dets[: len(gains)].sum() - log_dets[len(gains) :].sum()) / (2 * _NUDGE)


class _Trial(NamedTuple):
    score: float
    #: The logarithm of the noise variance, summed over the outputs.
    log_noise: float


def select_at_best_width(
    X: Floats, y: Floats, select: Callable[[RBF], Fitted]
) -> tuple[RBF, Fitted]:
    """`select` at the multiple of each feature's spread that dual regression on some rows prefers.

    All the rows can reveal detail for which a few would not pay. So a narrower kernel that found
    less noise in those few than the selection leaves there is tried on all of them too.
    So is one where a wide kernel ran out of digits, and left twice the noise that it should.
    """
    usual, some = rbf_for(X), shuffled(len(X))[: min(max(len(X) // 3, _FEWEST_ROWS), _MOST_ROWS)]
    points, live = X[some], spreads(y[some], 0.0) > 0
    if not live.any():
        return usual, select(usual)

    def kernel(reach: float) -> RBF:
        return RBF(reach * usual._scales)

    targets = (y[some] - means(y[some]))[:, live]
    trials = _trials(lambda at: kernel(at)._matrix(points, points), targets, len(some) / len(X))
    enough = max(trials.values()).score - _AS_GOOD
    reach = next(reach for reach in trials if trials[reach].score > enough)
    hopeful = {each for each in trials if trials[each].score > enough - _HOPELESS}
    best = select(kernel(reach))
    negligible = np.log(_NEGLIGIBLE * targets.var(axis=0)).sum()
    excessive = max(trials[reach].log_noise + np.log(2) * live.sum(), negligible)
    while best[0].converged:
        selection, posterior = best
        limits = [excessive] if selection.strained else []
        if len(some) < len(X) and reach / 2 in hopeful:
            limits.append(trials[reach / 2].log_noise)
        if not limits:
            break
        fitted = posterior.mean(kernel(reach)._matrix(points, X[selection.support]))
        left = squared_norms((fitted - y[some]).T[live]) / len(some)
        if not (left.all() and np.log(left).sum() > min(limits)):
            break
        rival = select(kernel(reach / 2))
        if _merit(*rival, live) < _merit(*best, live) + _AS_GOOD:
            break
        reach, best = reach / 2, rival
    return kernel(reach), best


def _merit(selection: Selection, posterior: Posterior, live: NDArray[np.bool_]) -> float:
    evidence = posterior.variances.log_evidence[live].sum()
    return float(evidence - _CHARGE_A_VECTOR * len(selection.support))


def _trials(matrix_at: Callable[[float], Floats], y: Floats, share: float) -> dict[float, _Trial]:
    """Dual regression at each multiple worth trying, in order of preference."""

    def trial(matrix: Floats) -> _Trial:
        evidence = _DualEvidence(matrix, y)
        variances = fit_variances(evidence, None, None)
        # Evidence grows with the rows, so on a share of them the charges shrink by that share.
        charge = share * _CHARGE_A_DEGREE * evidence.degrees(variances.gain)
        return _Trial(variances.log_evidence.sum() - charge, np.log(variances.noise).sum())

    trials = {_FIRST: trial(matrix_at(_FIRST))}
    for reach in _NARROWER:
        matrix = matrix_at(reach)
        # Where a row has less than one neighbour, a bump on it is the same as its noise.
        if matrix.sum() < 2 * len(matrix):
            break
        trials[reach] = trial(matrix)
        if trials[reach].score < max(trials.values()).score - _HOPELESS:
            break
    if trials[_FIRST].score > max(trials.values()).score - _AS_GOOD:
        trials[_WIDER] = trial(matrix_at(_WIDER))
    return trials

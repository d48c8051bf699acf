"""Chooses the width of the kernel that relevance vectors use by default."""

import numpy as np

from fastbspline.regression.dual import dual_spectrum
from fastbspline.regression.evidence import fit_variances
from fastbspline.regression.scales import means, shuffled, spreads
from fastbspline.regression.stationary import RBF, rbf_for
from fastbspline.runtime.compile import Floats

# Multiples of the usual width, in order of preference.
_FIRST, _WIDER, _NARROWER = 2.0, 4.0, (1.0, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
# Shortfalls in score: one that is a tie, and one that ends the search.
_AS_GOOD, _HOPELESS = 2.0, 8.0
# Relevance vectors fit a variance for each degree of freedom, so narrow kernels overfit there.
_CHARGE_A_DEGREE = 0.5
_FEWEST_ROWS, _MOST_ROWS = 128, 384


def rbf_of_best_width(X: Floats, y: Floats) -> RBF:
    """The multiple of each feature's spread at which dual regression best explains some rows."""
    usual, some = rbf_for(X), shuffled(len(X))[: min(max(len(X) // 3, _FEWEST_ROWS), _MOST_ROWS)]
    points, targets = X[some], (y[some] - means(y[some]))[:, spreads(y[some], 0.0) > 0]
    if targets.size == 0:
        return usual

    # Evidence grows with the rows, so on a share of them the charges shrink by that share.
    share = len(some) / len(X)

    def score(matrix: Floats) -> float:
        spectrum = dual_spectrum(matrix, targets, intercept=True)[0]
        variances = fit_variances(spectrum, None, None)
        degrees = np.sum(1 - spectrum.shrinkage(variances.gain))
        return float(variances.log_evidence.sum() - share * _CHARGE_A_DEGREE * degrees)

    def kernel(reach: float) -> RBF:
        return RBF(reach * usual._scales)

    scores = {_FIRST: score(kernel(_FIRST)._matrix(points, points))}
    for reach in _NARROWER:
        matrix = kernel(reach)._matrix(points, points)
        # Where a row has less than one neighbour, a bump on it is the same as its noise.
        if matrix.sum() < 2 * len(matrix):
            break
        scores[reach] = score(matrix)
        if scores[reach] < max(scores.values()) - _HOPELESS:
            break
    if scores[_FIRST] > max(scores.values()) - _HOPELESS:
        scores[_WIDER] = score(kernel(_WIDER)._matrix(points, points))
    enough = max(scores.values()) - _AS_GOOD
    return kernel(next(reach for reach in scores if scores[reach] > enough))

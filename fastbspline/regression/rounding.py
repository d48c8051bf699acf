"""Refuses a model, to be used as written, whose dot products round away what the data say."""

import numpy as np
from scipy.linalg import eigvalsh

from fastbspline.fitting.triangle import EPS
from fastbspline.regression.covariance import Kernel
from fastbspline.regression.scales import spreads
from fastbspline.runtime.compile import Floats

# Rounding is harmless below the first share of the noise, or the second of the variance of y.
_OF_NOISE, _OF_Y = 1e-3, 1e-8
# Eigenvalues above these shares of the greatest are plainly there, and have three digits left.
_PLAIN, _LEGIBLE = 1e-6, 1e3 * EPS


def require_digits(
    kernel: Kernel, X: Floats, y: Floats, prior: Floats, noise: Floats, power: int, remedy: str
) -> None:
    """Raise unless the covariance ``prior * K**power + noise`` keeps its digits in float64."""
    standard = kernel._standardised(X)
    if standard == kernel:
        return
    diagonal = kernel._diagonal(X)
    rounding = (EPS * diagonal.sum()) ** power
    matters = rounding > _OF_NOISE * noise / prior
    if not matters.any():
        return
    # A predictive variance is what the data leave of the prior's, so it inherits that rounding.
    blurred = np.isfinite(prior) & (rounding / len(X) > _OF_Y * spreads(y) ** 2 / prior)
    if (matters & blurred).any() or _rank(kernel, X, _LEGIBLE) < _rank(standard, X, _PLAIN):
        raise ValueError(
            f"{kernel!r} reaches {diagonal.max():.1e} on this X, so rounding would hide how y "
            "varies: the columns lie too far from 0, or their units are too large or too unequal. "
            f"Centre and scale X, or {remedy}."
        )


def _rank(kernel: Kernel, X: Floats, share: float) -> int:
    values = eigvalsh(kernel._matrix(X, X), overwrite_a=True, check_finite=False)
    return int(np.count_nonzero(values > share * values[-1]))

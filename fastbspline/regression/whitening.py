"""Axes P along which ``C = I + gain K`` is diagonal: ``C^-1 = P diag(shrinkage) P'``."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas, eigh, lapack

from fastbspline.fitting.triangle import EPS
from fastbspline.runtime.compile import Floats

# gain * trace(K) above which rounding in K rivals the noise, so that a factor is not to be trusted.
_TOO_SHARP = 0.1 / EPS


class Whitening(ABC):
    """Its arrays have one column, or one entry, an output."""

    shrinkage: Floats
    log_det: Floats
    #: 1 along the axes where an output learns more than rounding, else 0.
    informative: Floats

    @abstractmethod
    def to_coordinates(self, columns: Floats) -> Floats:
        """``P' columns``"""

    @abstractmethod
    def from_coordinates(self, columns: Floats) -> Floats:
        """``P columns``"""

    @abstractmethod
    def excess_over_inverse(self, columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """``sum_j weights[j] (columns_j columns_j' - C_j^-1)``, and the trace of each inverse."""

    def coordinates(self, y: Floats) -> tuple[Floats, Floats]:
        """The coordinates of y and of a constant."""
        both = np.ones((len(y), y.shape[1] + 1), order="F")
        both[:, :-1] = y
        both = self.to_coordinates(both)
        return both[:, :-1], both[:, -1]


class _ByCholesky(Whitening):
    """P is the inverse of the upper factor. It serves one gain, at a tenth of the cost."""

    def __init__(self, factor: Floats, outputs: int) -> None:
        self._factor = factor
        self.shrinkage = self.informative = np.ones((len(factor), outputs))
        self.log_det = np.full(outputs, 2 * np.log(factor.diagonal()).sum())

    def to_coordinates(self, columns: Floats) -> Floats:
        return blas.dtrsm(1.0, self._factor, columns, trans_a=True)

    def from_coordinates(self, columns: Floats) -> Floats:
        return blas.dtrsm(1.0, self._factor, columns)

    def excess_over_inverse(self, columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
        upper = lapack.dpotri(self._factor)[0]
        traces = np.full(len(weights), upper.trace())
        upper = blas.dsyrk(
            1.0, columns * np.sqrt(weights), beta=-weights.sum(), c=upper, overwrite_c=True
        )
        whole = np.add(upper, upper.T, order="C")
        whole.flat[:: len(whole) + 1] = upper.diagonal()
        return whole, traces


class ByEigenvectors(Whitening):
    """P holds the eigenvectors of K. It serves every gain, and a singular K."""

    def __init__(self, matrix: Floats, gains: Floats) -> None:
        values, self._vectors = eigh(matrix, driver="evd", check_finite=False)
        rounding = 4 * EPS * values[-1]
        self.eigenvalues = np.where(values > rounding, values, 0.0)
        self.informative = 1.0 * ((values > rounding)[:, None] | (gains * rounding < 0.1))
        self.shrinkage = 1 / (1 + self.eigenvalues[:, None] * gains)
        self.log_det = -np.log(self.shrinkage).sum(axis=0)

    def to_coordinates(self, columns: Floats) -> Floats:
        return self._vectors.T @ columns

    def from_coordinates(self, columns: Floats) -> Floats:
        return self._vectors @ columns

    def excess_over_inverse(self, columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
        half = self._vectors * np.sqrt(self.shrinkage @ weights)
        return (columns * weights) @ columns.T - half @ half.T, self.shrinkage.sum(axis=0)


def whiten(matrix: Floats, gains: Floats) -> Whitening:
    """The cheapest whitening that serves these gains."""
    if (gains == gains[0]).all() and gains[0] * matrix.trace() < _TOO_SHARP:
        shifted = gains[0] * matrix
        shifted.flat[:: len(matrix) + 1] += 1.0
        factor, failed = lapack.dpotrf(shifted.T, overwrite_a=True)
        if not failed:
            return _ByCholesky(factor, len(gains))
    return ByEigenvectors(matrix, gains)

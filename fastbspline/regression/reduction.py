"""Replaces the rows of a linear model by at most one a feature, and diagonalises those."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack, svd

from fastbspline.fitting.system import rank_tolerance
from fastbspline.regression.evidence import Spectrum, Variances, fit_variances, maximum_likelihood
from fastbspline.regression.posterior import Posterior
from fastbspline.regression.scales import divisors, means, squared_norms
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory

# Normal equations lose the square of a factor's condition number. This leaves about nine digits.
_WORST_CONDITION = 3e3
# Columns whose norms differ by more need an SVD that is accurate for each singular value.
_GRADED = 1e4
_FLOATS_A_BLOCK, _FEWEST_ROWS_A_BLOCK = 2**16, 512
_ROWS_FOR_AN_ORIGIN = 64


@dataclass(frozen=True)
class Reduced:
    """Rows with the same sums of products as the data, once `leftover` is added to the targets'.

    With an intercept the data were centred on `centre` and `level`; without, those are None.
    """

    features: Floats
    targets: Floats
    leftover: Floats
    rows: int
    centre: Floats | None
    level: Floats | None

    @property
    def norms(self) -> Floats:
        """The length of each feature's column."""
        return np.sqrt(squared_norms(self.features.T))

    def keeping(self, columns: NDArray[np.intp]) -> Reduced:
        """The same data with only those features."""
        centre = None if self.centre is None else self.centre[columns]
        return dataclasses.replace(self, features=self.features[:, columns], centre=centre)

    def _diagonalise(self, unit: Floats | None) -> tuple[Spectrum, Floats]:
        """The spectrum of ``features / unit``, and its right singular vectors as columns."""
        features = self.features if unit is None else self.features / unit
        left, values, axes = _singular_triplets(features, self.rows)
        spectrum = spectrum_along(left, values**2, self.targets, self.rows, self.leftover)
        if self.centre is None:
            return spectrum, axes
        # A constant is orthogonal to centred features, so it is the whole of a spare coordinate.
        ones = np.zeros(len(spectrum.eigenvalues))
        ones[-1] = math.sqrt(self.rows)
        return dataclasses.replace(spectrum, ones=ones), axes

    def posterior(
        self, unit: Floats | None, prior: Floats | None = None, noise: Floats | None = None
    ) -> Posterior:
        """Under one prior on the weights of ``features / unit``. A variance of None is fitted."""
        spectrum, axes = self._diagonalise(unit)
        return self._posterior(spectrum, axes, unit, fit_variances(spectrum, prior, noise))

    def _posterior(
        self,
        spectrum: Spectrum,
        axes: Floats,
        unit: Floats | None,
        variances: Variances,
        flat: bool = False,
    ) -> Posterior:
        centred = Posterior.of_weights(spectrum, axes, variances, flat)
        offset = centred.offset if self.level is None else self.level
        return dataclasses.replace(centred, offset=offset, centre=self.centre, unit=unit)

    def least_squares(self, noise: Floats | None = None) -> Posterior:
        """The posterior under a flat prior. Directions that the data leave open get nothing."""
        unit = divisors(self.norms)
        spectrum, axes = self._diagonalise(unit)
        variances = maximum_likelihood(spectrum, self.rows, noise)
        return self._posterior(spectrum, axes, unit, variances, flat=True)


def spectrum_along(
    vectors: Floats,
    eigenvalues: Floats,
    y: Floats,
    rows: int,
    leftover: Floats | float = 0.0,
    intercept: bool = False,
) -> Spectrum:
    """y along orthonormal eigenvectors, then along the rest, then along what is left of a constant.

    The last two have eigenvalue 0.
    """
    ones, lean = None, np.zeros(y.shape[1])
    along, rest = _split(vectors, y)
    if intercept:
        inside, outside = _split(vectors, np.ones((len(y), 1)))
        length = float(np.linalg.norm(outside))
        if length > rank_tolerance(rows) * math.sqrt(rows):
            lean, rest = _split(outside / length, rest)
        else:
            length = 0.0
        ones = np.append(inside, [0.0, length])
    remainder = np.sqrt(squared_norms(rest.T) + leftover)
    return Spectrum(np.append(eigenvalues, [0, 0]), np.vstack([along, remainder, lean]), ones, rows)


def centred(features: Floats, y: Floats) -> Reduced:
    """The rows as they are, less their means. `features` is overwritten."""
    first = features[0].copy()
    features -= first
    shift, level = features.mean(axis=0), means(y)
    features -= shift
    return Reduced(features, y - level, np.zeros(y.shape[1]), len(y), first + shift, level)


def reduce_rows(
    features_of: Callable[[Floats], Floats], X: Floats, y: Floats, intercept: bool
) -> Reduced:
    """Reduce ``features_of(X)``, of which a tall one is never held whole."""
    rows, size = len(X), features_of(X[:1]).shape[1]
    require_memory(6 * size * min(size, rows), "this fit", "Use fewer features, or a spline basis.")
    if rows <= size + 1:
        features = np.array(features_of(X))
        if intercept:
            return centred(features, y)
        return Reduced(features, y, np.zeros(y.shape[1]), rows, None, None)
    sample = slice(None, None, max(rows // _ROWS_FOR_AN_ORIGIN, 1))
    origin, level = means(features_of(X[sample])) * intercept, means(y) * intercept

    def blocks() -> Iterator[Floats]:
        """``[1, features, y]`` near their means, where the 1 is for an intercept."""
        width = intercept + size + y.shape[1]
        length = max(_FLOATS_A_BLOCK // width, _FEWEST_ROWS_A_BLOCK)
        space = np.ones((min(length, rows), width))
        for start in range(0, rows, length):
            part, block = slice(start, start + length), space[: rows - start]
            np.subtract(features_of(X[part]), origin, out=block[:, intercept : intercept + size])
            np.subtract(y[part], level, out=block[:, intercept + size :])
            yield block

    parts = _by_cholesky(blocks(), intercept + size) or _by_qr(blocks(), intercept + size)
    return _from_triangle(*parts, rows, (origin, level) if intercept else None)


def _from_triangle(
    r: Floats, targets: Floats, leftover: Floats, rows: int, origins: tuple[Floats, Floats] | None
) -> Reduced:
    """The rows of a QR factorisation. With `origins`, its first column was the constant."""
    if origins is None:
        return Reduced(r, targets, leftover, rows, None, None)
    centre, level = origins[0] + r[0, 1:] / r[0, 0], origins[1] + targets[0] / r[0, 0]
    return Reduced(r[1:, 1:], targets[1:], leftover, rows, centre, level)


def _by_qr(blocks: Iterator[Floats], size: int) -> tuple[Floats, Floats, Floats]:
    """R, Q'y and the residual sums of squares, from blocks of `size` features and then y."""
    top = _upper_factor(next(blocks))
    for block in blocks:
        top = _upper_factor(np.vstack([top, block]))
    return top[:size, :size], top[:size, size:], squared_norms(top[size:, size:].T)


def _upper_factor(matrix: Floats) -> Floats:
    """The R of QR, by the recursive algorithm, which is the fastest on tall blocks."""
    rank = min(matrix.shape)
    upper: Floats = np.triu(lapack.dgeqrt(min(rank, 32), matrix)[0][:rank])
    return upper


def _by_cholesky(blocks: Iterator[Floats], size: int) -> tuple[Floats, Floats, Floats] | None:
    """What `_by_qr` gives, several times faster; or None where that would cost too many digits."""
    first = next(blocks)
    gram = blas.dsyrk(1.0, first.T)
    for block in blocks:
        gram = blas.dsyrk(1.0, block.T, beta=1.0, c=gram, overwrite_c=True)
    if not np.isfinite(gram).all():
        raise ValueError("the squares of the features overflow float64. Rescale X.")
    squares = gram.diagonal()
    # A constant feature has become zeros, and must not look like a failure.
    empty = np.flatnonzero(squares[:size] == 0)
    norms = divisors(np.sqrt(squares[:size]))
    unit_gram = gram[:size, :size] / norms / norms[:, None]
    unit_gram[empty, empty] = 1.0
    r, failed = lapack.dpotrf(unit_gram)
    if failed or lapack.dpocon(r, 1.0)[0] < _WORST_CONDITION**-2:
        return None
    targets = blas.dtrsm(1.0, r, gram[:size, size:] / norms[:, None], trans_a=True)
    leftover = squares[size:] - squared_norms(targets.T)
    if (leftover < squares[size:] * _WORST_CONDITION**-2).any():
        return None
    r[empty, empty] = 0.0
    return r * norms, targets, leftover


def _split(vectors: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The coordinates of y along orthonormal columns, and the part of y that they miss."""
    along = vectors.T @ y
    return along, y - vectors @ along if vectors.shape[1] < len(y) else np.zeros_like(y)


def _singular_triplets(matrix: Floats, rows: int) -> tuple[Floats, Floats, Floats]:
    """The thin SVD as U, s and V, without the singular values that are only rounding."""
    norms = np.sqrt(squared_norms(matrix.T))
    live = np.flatnonzero(norms)
    if len(live) == 0:
        return np.zeros((len(matrix), 0)), np.zeros(0), np.zeros((len(norms), 0))
    if norms.max() > _GRADED * norms[live].min():
        left, values, right = _jacobi_svd(matrix[:, live])
        floor = np.sqrt(norms[live] ** 2 @ right**2)
    else:
        left, values, transposed = svd(matrix[:, live], full_matrices=False, check_finite=False)
        right, floor = transposed.T, values[0]
    kept = values > rank_tolerance(rows) * floor
    axes = np.zeros((len(norms), kept.sum()))
    axes[live] = right[:, kept]
    return left[:, kept], values[kept], axes


def _jacobi_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    if len(matrix) < matrix.shape[1]:
        right, values, left = _jacobi_svd(matrix.T)
        return left, values, right
    values, left, right, scaling, _, failed = lapack.dgejsv(matrix, joba=2, jobr=0, jobp=1)
    if failed:
        raise np.linalg.LinAlgError("the SVD of the features did not converge. Rescale them.")
    return left, values * (scaling[0] / scaling[1]), right

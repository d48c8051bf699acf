"""The Gaussian posterior that every probabilistic estimator predicts from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from fastbspline.regression.evidence import Spectrum, Variances, remove_offset
from fastbspline.runtime.compile import Floats

#: One row a point: a dense or a sparse matrix.
Features = Any

# Terms of the intercept this many times the size of y lose digits when they cancel.
_CANCELLING = 100.0


class Spread(Protocol):
    """The covariance of ``features @ coef`` at a known intercept."""

    def __call__(self, features: Features, joint: bool) -> Floats:
        """Shape (points, outputs), or (points, points, outputs) if `joint`."""


@dataclass(frozen=True)
class AxisSpread:
    """Independent variances along some axes, and `elsewhere` across the orthogonal ones."""

    axes: Floats
    variances: Floats
    elsewhere: Floats | None = None

    def __call__(self, features: Features, joint: bool) -> Floats:
        along = features @ self.axes
        spread = products(along, self.variances, joint)
        if self.elsewhere is not None and self.axes.shape[1] < len(self.axes):
            across = features - along @ self.axes.T
            spread += products(across, np.ones((len(self.axes), 1)), joint) * self.elsewhere
        return spread


@dataclass(frozen=True)
class Posterior:
    """The distribution of ``(features - centre) / unit @ coef + offset``, one column an output.

    An error e in the offset comes with an error of ``-e * offset_coef`` in `coef`.
    """

    coef: Floats
    offset: Floats
    spread: Spread
    offset_coef: Floats
    offset_variance: Floats
    variances: Variances
    centre: Floats | None = None
    unit: Floats | None = None

    @classmethod
    def along(
        cls,
        to_coef: Callable[[Floats], Floats],
        loadings: Floats,
        targets: Floats,
        ones: Floats | None,
        shrinkage: Floats,
        variances: Variances,
        spread: Spread,
    ) -> Self:
        """Condition on independent data, of which coordinate k informs `coef` along axis k.

        `to_coef` sums those axes. Coordinates beyond the `loadings` are noise alone.
        """
        offset, weight, rest = remove_offset(targets, ones, shrinkage)
        rank = len(loadings)
        response = loadings * variances.gain * shrinkage[:rank]
        coef = to_coef(response * rest[:rank])
        offset_coef = np.zeros_like(coef) if ones is None else to_coef(response * ones[:rank, None])
        return cls(coef, offset, spread, offset_coef, variances.noise / weight, variances)

    @classmethod
    def of_weights(
        cls, spectrum: Spectrum, axes: Floats, variances: Variances, flat: bool = False
    ) -> Self:
        """The posterior of weights, from the right singular vectors of their features.

        With fewer axes than weights this is the Woodbury form: the prior stands across the axes.
        """
        rank, shrinkage = axes.shape[1], spectrum.shrinkage(variances.gain)
        prior = variances.prior
        spread = AxisSpread(axes, prior * shrinkage[:rank], None if flat else prior)
        loadings = np.sqrt(spectrum.eigenvalues[:rank, None])
        return cls.along(
            axes.__matmul__, loadings, spectrum.targets, spectrum.ones, shrinkage, variances, spread
        )

    @cached_property
    def weights(self) -> Floats:
        """The coefficients of the features as they come."""
        return self.coef if self.unit is None else self.coef / self.unit[:, None]

    @cached_property
    def intercept(self) -> Floats:
        """The constant that goes with `weights`."""
        return self.offset if self.centre is None else self.offset - self.centre @ self.weights

    @cached_property
    def _intercept_cancels(self) -> bool:
        """Whether features lie so far from zero that only centring them keeps the digits."""
        if self.centre is None:
            return False
        terms = np.abs(self.centre) @ np.abs(self.weights)
        size_of_y = np.abs(self.offset) + np.sqrt(self.variances.noise)
        return bool((terms > _CANCELLING * size_of_y).any())

    def mean(self, features: Features) -> Floats:
        """Shape (points, outputs)."""
        if self._intercept_cancels and isinstance(features, np.ndarray):
            return np.asarray((features - self.centre) @ self.weights + self.offset)
        return np.asarray(features @ self.weights + self.intercept)

    def covariance(self, features: Features, joint: bool) -> Floats:
        """Shape (points, outputs), or (points, points, outputs) if `joint`."""
        if self.centre is not None:
            features = features - self.centre
        if self.unit is not None:
            features = features / self.unit
        lever = (1 - features @ self.offset_coef) * np.sqrt(self.offset_variance)
        covariance: Floats = self.spread(features, joint)
        covariance += lever[:, None] * lever if joint else lever**2
        return covariance


def products(rows: Floats, weights: Floats, joint: bool) -> Floats:
    """``sum_k rows[i, k] rows[j, k] weights[k, output]``, for all i and j or just for i = j."""
    if not joint:
        return rows**2 @ weights
    return np.stack([(rows * column) @ rows.T for column in weights.T], axis=-1)

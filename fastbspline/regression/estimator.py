"""What the estimators share: outputs of any shape, and prediction from a posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from fastbspline.regression.inputs import query_points, training_rows
from fastbspline.regression.posterior import Features, Posterior
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory

_FLOATS_A_BLOCK, _FEWEST_ROWS_A_BLOCK = 2**16, 256

Prediction = Floats | tuple[Floats, Floats]


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Works on one column an output, and answers in the shape that y came in."""

    def _training_rows(self, X: ArrayLike, y: ArrayLike, fewest: int = 2) -> tuple[Floats, Floats]:
        points, values = training_rows(self, X, y, fewest)
        self._y_is_vector = values.ndim == 1
        return points, values.reshape(len(values), -1)

    def _like_y(self, values: Floats) -> Any:
        """`values` without its last axis, that of the outputs, if y had none."""
        return values[..., 0][()] if self._y_is_vector else values


class ProbabilisticRegressor(Regressor):
    """A regressor whose predictions are Gaussian."""

    _posterior: Posterior

    @abstractmethod
    def _features(self, X: Floats) -> Features:
        """What the posterior's coefficients multiply."""

    def _covariance(self, X: Floats, features: Features, joint: bool) -> Floats:
        return self._posterior.covariance(features, joint)

    def _adopt(self, posterior: Posterior) -> None:
        self._posterior = posterior
        self.intercept_ = self._like_y(posterior.intercept)
        self.noise_variance_ = self._like_y(posterior.variances.noise)
        self.log_marginal_likelihood_ = float(posterior.variances.log_evidence.sum())

    def _floats_a_row(self, spread: bool) -> int:
        """The width of the arrays that a prediction goes through."""
        return len(self._posterior.coef)

    def predict(
        self, X: ArrayLike, return_std: bool = False, return_cov: bool = False, noise: bool = False
    ) -> Prediction:
        """The posterior mean at X, and on request its uncertainty.

        Parameters
        ----------
        X : array_like, shape (n, features)
        return_std : bool
            Also return standard deviations, in the shape of the mean.
        return_cov : bool
            Also return covariances, of shape (n, n) or (n, n, outputs).
        noise : bool
            Give the uncertainty of a new observation, not that of the function.
        """
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both.")
        points, posterior = query_points(self, X), self._posterior
        if not (return_std or return_cov):
            prediction: Floats = self._like_y(
                in_blocks(self._mean, points, self._floats_a_row(False))
            )
            return prediction
        added = posterior.variances.noise * bool(noise)
        # Rounding can leave a variance just below zero where the data pin the function down.
        if return_std:
            both = in_blocks(self._mean_and_variance, points, self._floats_a_row(True))
            std = np.sqrt(np.maximum(both[:, 1], 0) + added)
            return self._like_y(both[:, 0].copy()), self._like_y(std)
        floats = 3 * len(points) * (len(points) * len(added) + len(posterior.coef))
        require_memory(floats, "the covariance", "Use return_std, or fewer points.")
        features, each = self._features(points), np.arange(len(points))
        covariance = self._covariance(points, features, True)
        covariance[each, each] = np.maximum(covariance[each, each], 0) + added
        return self._like_y(posterior.mean(features)), self._like_y(covariance)

    def _mean(self, X: Floats) -> Floats:
        return self._posterior.mean(self._features(X))

    def _mean_and_variance(self, X: Floats) -> Floats:
        features = self._features(X)
        return np.stack([self._posterior.mean(features), self._covariance(X, features, False)], 1)


def in_blocks(function: Callable[[Floats], Floats], X: Floats, floats_a_row: int) -> Floats:
    """``function(X)``, taken on few enough rows at a time to stay in the cache."""
    length = max(_FLOATS_A_BLOCK // max(floats_a_row, 1), _FEWEST_ROWS_A_BLOCK)
    return np.concatenate([function(X[at : at + length]) for at in range(0, len(X), length)])

"""Regression with one normal prior on all the weights."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis
from fastbspline.bases.local import LocalBasis
from fastbspline.regression.banded import banded_posterior
from fastbspline.regression.copies import without_copies
from fastbspline.regression.design import design_of, floats_a_row, reduce_on, size_of
from fastbspline.regression.estimator import ProbabilisticRegressor
from fastbspline.regression.inputs import as_variances, is_flat, undetermined
from fastbspline.regression.posterior import AxisSpread, Features, Posterior
from fastbspline.regression.reduction import Reduced
from fastbspline.regression.scales import divisors
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_flag

# Columns whose spreads differ by less than this factor are taken to share their units.
_ALIKE = 3.0
# The log Bayes factor at which the data overrule the plain prior.
_DECISIVE = np.log(100)


class BayesianRegression(ProbabilisticRegressor):
    """``y = intercept + features @ w + noise``, with ``w ~ N(0, prior_variance I)``.

    One prior for all weights makes no sense for columns in unrelated units. So where it is fitted
    on the columns of X, the same prior on standardised columns is tried too, and is taken if its
    marginal likelihood is over 100 times as great.

    Parameters
    ----------
    basis : Basis, optional
        The features. By default, the columns of X.
    prior_variance, noise_variance : float or array_like, optional
        One, or one an output; fitted by marginal likelihood if not given. A `prior_variance` of
        ``inf`` gives maximum likelihood, whose estimate of the noise is the mean squared residual.
    fit_intercept : bool
        Add a constant with a flat prior.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (outputs, features)
    prior_variance_, noise_variance_, intercept_ : float, or ndarray of shape (outputs,)
    feature_scale_ : ndarray of shape (features,)
        The prior is on ``w * feature_scale_``. It is all ones unless columns were standardised.
    log_marginal_likelihood_ : float
        Summed over the outputs. With an intercept it is the density of the n - 1 contrasts of y
        that do not depend on it. Under a flat prior it is the greatest log likelihood.

    Examples
    --------
    >>> model = BayesianRegression().fit([[0], [1], [2], [3]], [1.1, 2.9, 5.1, 6.9])
    >>> mean, std = model.predict([[4]], return_std=True)
    >>> print(mean.round(2), std.round(2))
    [8.9] [0.15]
    """

    def __init__(
        self,
        basis: Basis | None = None,
        prior_variance: ArrayLike | None = None,
        noise_variance: ArrayLike | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.basis = basis
        self.prior_variance = prior_variance
        self.noise_variance = noise_variance
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        intercept = as_flag(self.fit_intercept, "fit_intercept")
        fits_variance = self.prior_variance is None or self.noise_variance is None
        X, y = self._training_rows(X, y, fewest=1 + (intercept and fits_variance))
        prior = as_variances(self.prior_variance, "prior_variance", y.shape[1], also=np.inf)
        noise = as_variances(self.noise_variance, "noise_variance", y.shape[1])
        self._basis, flat = self.basis, is_flat(prior)
        if noise is None and not flat:
            X, y, _ = without_copies(X, y, size_of(self.basis, X))
        if isinstance(self.basis, LocalBasis):
            posterior = banded_posterior(self.basis, X, y, prior, noise, intercept)
        elif flat:
            posterior = _without_prior(self.basis, X, y, noise, intercept)
        elif prior is None and self.basis is None:
            posterior = _in_best_units(reduce_on(None, X, y, intercept), noise)
        else:
            posterior = reduce_on(self.basis, X, y, intercept).posterior(None, prior, noise)
        self._adopt(posterior)
        self.coef_ = self._like_y(posterior.weights).T
        self.prior_variance_ = self._like_y(posterior.variances.prior if prior is None else prior)
        plain = flat or posterior.unit is None
        self.feature_scale_ = np.ones(len(posterior.coef)) if plain else posterior.unit
        return self

    def _features(self, X: Floats) -> Features:
        return design_of(self._basis, X)

    def _floats_a_row(self, spread: bool) -> int:
        size = len(self._posterior.coef)
        is_dense = spread and not isinstance(self._basis, LocalBasis)
        return size if is_dense else floats_a_row(self._basis, size)


def _in_best_units(data: Reduced, noise: Floats | None) -> Posterior:
    plain, norms = data.posterior(None, None, noise), data.norms
    if norms.max() <= _ALIKE * norms[norms > 0].min(initial=np.inf):
        return plain
    standard = data.posterior(divisors(norms / np.sqrt(data.rows)), None, noise)
    lead = standard.variances.log_evidence.sum() - plain.variances.log_evidence.sum()
    return standard if lead > _DECISIVE else plain


def _without_prior(
    basis: Basis | None, X: Floats, y: Floats, noise: Floats | None, intercept: bool
) -> Posterior:
    data = reduce_on(basis, X, y, intercept, "qr")
    posterior = data.least_squares(noise)
    assert isinstance(posterior.spread, AxisSpread)
    axes = posterior.spread.axes
    size, rank = axes.shape
    # Features that add up to a constant leave the weights open, but not the function.
    if isinstance(basis, AdditiveBasis):
        spare = len(basis.bases) + intercept
    else:
        spare = data.centre is not None and _leaves_span(axes, data.centre / divisors(data.norms))
    if rank < size - spare:
        weakest = int((axes**2).sum(axis=1).argmin())
        raise undetermined(
            f"{data.rows} rows determine only {rank} of {size} weights (feature {weakest} is "
            "zero or depends on others)"
        )
    return posterior


def _leaves_span(axes: Floats, vector: Floats) -> bool:
    return bool(np.linalg.norm(vector - axes @ (vector @ axes)) > 1e-8 * np.linalg.norm(vector))

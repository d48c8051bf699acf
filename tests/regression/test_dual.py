"""Dual regression against the textbook's formulas, and against the primal."""

import numpy as np
import pytest
from cases import assert_close
from scipy.stats import multivariate_normal

from fastbspline.regression import RBF, BayesianRegression, DualRegression, Linear, Polynomial


@pytest.mark.parametrize("kernel", [None, Polynomial(2), RBF(1.0), RBF(10.0)])
def test_given_variances_give_the_textbooks_posterior(kernel, rng):
    X, y, at = rng.normal(size=(40, 2)), rng.normal(size=40), 2 * rng.normal(size=(6, 2))
    model, k = DualRegression(kernel, 0.5, 0.2).fit(X, y), kernel or Linear()
    covariance = np.linalg.inv(k(X) @ k(X) / 0.2 + np.eye(40) / 0.5)
    psi = covariance @ k(X) @ y / 0.2
    assert_close(model.dual_coef_, psi, 1e-8)
    mean, spread = model.predict(at, return_cov=True)
    assert_close(mean, k(at, X) @ psi, 1e-8)
    assert_close(spread, k(at, X) @ covariance @ k(X, at), 1e-8)
    density = multivariate_normal(cov=0.5 * k(X) @ k(X) + 0.2 * np.eye(40)).logpdf(y)
    assert model.log_marginal_likelihood_ == pytest.approx(density)


def test_maximum_likelihood_equals_the_primal(rng):
    X, y, at = rng.normal(size=(30, 4)), rng.normal(size=30), rng.normal(size=(5, 4))
    dual = DualRegression(prior_variance=np.inf).fit(X, y)
    primal = BayesianRegression(prior_variance=np.inf, fit_intercept=False).fit(X, y)
    assert_close(X.T @ dual.dual_coef_, primal.coef_)
    assert dual.noise_variance_ == pytest.approx(primal.noise_variance_)
    for got, expected in zip(
        *(m.predict(at, return_cov=True) for m in (dual, primal)), strict=True
    ):
        assert_close(got, expected, 1e-12)


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2), RBF(0.7)])
def test_fitted_variances_equal_the_primal_on_kernel_features(kernel, rng):
    X, at = rng.normal(size=(50, 2)), rng.normal(size=(5, 2))
    y = 30 + X[:, 0] + X[:, 1] ** 2 + 0.2 * rng.normal(size=50)
    dual = DualRegression(kernel).fit(X, y)
    kernel = dual.kernel_
    primal = BayesianRegression(None, dual.prior_variance_, dual.noise_variance_).fit(kernel(X), y)
    assert dual.log_marginal_likelihood_ == pytest.approx(primal.log_marginal_likelihood_)
    pair = dual.predict(at, return_std=True), primal.predict(kernel(at, X), return_std=True)
    for got, expected in zip(*pair, strict=True):
        assert_close(got, expected, 1e-8)
    for factors in [(1.05, 1), (0.95, 1), (1, 1.05), (1, 0.95)]:
        prior, noise = np.multiply(factors, (dual.prior_variance_, dual.noise_variance_))
        nearby = BayesianRegression(None, prior, noise).fit(kernel(X), y)
        assert nearby.log_marginal_likelihood_ < dual.log_marginal_likelihood_


def test_maximum_likelihood_interpolates_with_more_features_than_rows(rng):
    X, y = rng.normal(size=(6, 20)), rng.normal(size=6)
    model = DualRegression(prior_variance=np.inf).fit(X, y)
    assert_close(X.T @ model.dual_coef_, np.linalg.pinv(X) @ y, 1e-12)

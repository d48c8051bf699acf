"""Bayesian regression against the textbook's dense formulas and scikit-learn."""

from fractions import Fraction

import numpy as np
import pytest
from cases import assert_close
from scipy.linalg import null_space
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal, norm
from sklearn.linear_model import BayesianRidge, Ridge

import fastbspline as fb
from fastbspline.bases import ArctanBasis, LinearBasis, RadialBasis
from fastbspline.regression import BayesianRegression


def textbook(F, y, new, prior, noise, intercept):
    """The predictive mean and covariance, and the log evidence."""
    contrasts = null_space(np.ones((1, len(y)))).T if intercept else np.eye(len(y))
    marginal = contrasts @ (prior * F @ F.T + noise * np.eye(len(y))) @ contrasts.T
    precisions = np.full(F.shape[1], 1 / prior)
    if intercept:
        F, new = (np.c_[np.ones(len(each)), each] for each in (F, new))
        precisions = np.r_[0, precisions]
    sigma = np.linalg.inv(F.T @ F / noise + np.diag(precisions))
    evidence = multivariate_normal(cov=marginal).logpdf(contrasts @ y)
    return new @ sigma @ F.T @ y / noise, new @ sigma @ new.T, evidence


def assert_textbook(model, F, y, at, new):
    mean, covariance, evidence = textbook(
        F, y, new, model.prior_variance_, model.noise_variance_, model.fit_intercept
    )
    assert_close(model.predict(at), mean, 1e-9)
    assert_close(new @ model.coef_ + model.intercept_, mean, 1e-9)
    assert_close(model.predict(at, return_cov=True)[1], covariance, 1e-9)
    observed = np.sqrt(covariance.diagonal() + model.noise_variance_)
    assert_close(model.predict(at, return_std=True, noise=True)[1], observed, 1e-9)
    assert model.log_marginal_likelihood_ == pytest.approx(evidence, rel=1e-9)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(40, 5), (10, 9), (10, 10), (8, 30), (1, 3)])
def test_given_variances_give_the_textbooks_posterior(shape, intercept, rng):
    X, y, at = 2 + rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=(6, shape[1]))
    model = BayesianRegression(None, 0.7, 0.2, intercept).fit(X, y)
    assert_close(model.coef_, Ridge(0.2 / 0.7, fit_intercept=intercept).fit(X, y).coef_, 1e-10)
    if len(y) > intercept:
        assert_textbook(model, X, y, at, at)


BASES = {
    "radial": RadialBasis(np.linspace(0, 1, 9), 0.15),
    "arctan": ArctanBasis(np.linspace(0, 1, 9), 0.1),
    "spline": fb.BSplineBasis.uniform(0, 1, 12),
    "more splines than rows": fb.BSplineBasis.uniform(0, 1, 150),
    "very many splines": fb.BSplineBasis.uniform(0, 1, 700, k=2),
    "periodic": fb.BSplineBasis.uniform(0, 1, 10, periodic=True),
    "many periodic": fb.BSplineBasis.uniform(0, 1, 400, periodic=True),
    "no constant": fb.BSplineBasis(np.linspace(0, 1, 12), 3, "zero"),
    "many, no constant": fb.BSplineBasis(np.linspace(0.1, 0.9, 400), 3, "zero"),
}


@pytest.mark.parametrize("variances", [(0.7, 0.2), (None, None), (None, 0.2), (0.7, None)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("basis", BASES.values(), ids=BASES)
def test_on_a_basis(basis, intercept, variances, rng):
    x, at = rng.random(40).repeat(2), rng.random(6)
    y = 1 + np.sin(6 * x) + 0.2 * rng.normal(size=80)
    model = BayesianRegression(basis, *variances, intercept).fit(x[:, None], y)
    F, new = (csr_array(basis.design_matrix(each)).toarray() for each in (x, at))
    assert_textbook(model, F, y, at[:, None], new)
    fitted = np.array([model.prior_variance_, model.noise_variance_])
    for step, variance in zip(np.eye(2), variances, strict=True):
        if variance is None:
            for factor in (0.98, 1.02):
                nearby = BayesianRegression(basis, *fitted * factor**step, intercept)
                evidence = nearby.fit(x[:, None], y).log_marginal_likelihood_
                assert evidence < model.log_marginal_likelihood_
        else:
            assert fitted @ step == pytest.approx(variance)


@pytest.mark.parametrize("shape", [(100, 8), (30, 20), (20, 60)])
def test_the_fitted_evidence_is_no_worse_than_scikit_learns(shape, rng):
    X = rng.normal(size=shape)
    y = X @ rng.normal(size=shape[1]) + 2 * rng.normal(size=shape[0])
    theirs = BayesianRidge(fit_intercept=False, tol=1e-9).fit(X, y)
    variances = 1 / theirs.lambda_, 1 / theirs.alpha_
    same = BayesianRegression(None, *variances, fit_intercept=False).fit(X, y)
    assert_close(same.predict(X), theirs.predict(X), 1e-9)
    assert_close(same.predict(X, True, noise=True)[1], theirs.predict(X, True)[1], 1e-9)
    ours = BayesianRegression(fit_intercept=False).fit(X, y)
    assert ours.log_marginal_likelihood_ >= textbook(X, y, X, *variances, False)[2] - 1e-7


@pytest.mark.parametrize("basis", [None, LinearBasis(1), BASES["spline"], BASES["no constant"]])
def test_a_flat_prior_is_maximum_likelihood(basis, rng):
    X, y = rng.random((90, 1)), rng.normal(size=90)
    design = np.c_[
        np.ones(90), X if basis is None else csr_array(basis.design_matrix(X[:, 0])).toarray()
    ]
    hat = design @ np.linalg.pinv(design, rtol=1e-10)
    noise = np.mean((y - hat @ y) ** 2)
    model = BayesianRegression(basis, np.inf).fit(X, y)
    mean, covariance = model.predict(X, return_cov=True)
    assert_close(mean, hat @ y, 1e-10)
    assert_close(covariance, noise * hat, 1e-10)
    assert model.noise_variance_ == pytest.approx(noise)
    assert model.log_marginal_likelihood_ == pytest.approx(norm(mean, noise**0.5).logpdf(y).sum())


def test_maximum_likelihood_refuses_what_it_cannot_determine(rng):
    X = rng.normal(size=(20, 2))
    for features in (np.c_[X, X[:, 0] - X[:, 1]], rng.normal(size=(20, 30))):
        with pytest.raises(ValueError, match="no unique solution"):
            BayesianRegression(prior_variance=np.inf).fit(features, X[:, 0])
    for basis in (BASES["more splines than rows"], BASES["very many splines"]):
        with pytest.raises(ValueError, match="no unique solution"):
            BayesianRegression(basis, np.inf).fit(rng.random((20, 1)), X[:, 0])


def test_columns_in_unrelated_units_all_count(rng):
    X, units = rng.normal(size=(60, 12)), np.geomspace(1e-9, 1e9, 12)
    y = X.sum(axis=1) + rng.normal(size=60)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    plain, mixed = BayesianRegression().fit(X, y), BayesianRegression().fit(X * units, y)
    assert (plain.feature_scale_ == 1).all()
    assert_close(mixed.feature_scale_ / units, np.ones(12))
    assert_close(mixed.coef_ * units, plain.coef_, 1e-6)


def test_a_given_prior_is_exact_on_graded_columns(rng):
    X = rng.normal(size=(25, 2)) * [1e12, 1e-3]
    y = X @ [1e-12, 1e3] + rng.normal(size=25)
    exact = np.vectorize(Fraction)(np.c_[X, y])
    (a, b, p), (_, d, q), _ = exact.T @ exact + np.diag([Fraction(1, 2**20)] * 3)
    expected = np.array([d * p - b * q, a * q - b * p]) / (a * d - b * b)
    model = BayesianRegression(None, 2**20, 1, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected.astype(float), rtol=1e-12)


def test_nearly_dependent_columns_and_nearly_exact_data(rng):
    x = rng.random(3000)
    X, weights = np.vander(x, 9)[:, :-1], rng.normal(size=8)
    model = BayesianRegression().fit(X, 4 + X @ weights + 1e-11 * rng.normal(size=3000))
    assert_close(model.coef_, weights, 1e-6)
    assert model.noise_variance_ == pytest.approx(1e-22, rel=0.1, abs=0)


@pytest.mark.parametrize("x_unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("y_unit", [1e-6, 1e-2, 1e6])
def test_the_slope_does_not_depend_on_units(x_unit, y_unit):
    x = np.arange(10.0)
    y = 2 * x + 0.1 * (-1) ** x
    slope = BayesianRegression().fit(x_unit * x[:, None], y_unit * y).coef_[0] * x_unit / y_unit
    assert slope == pytest.approx(1.99, abs=0.005)
    assert slope == pytest.approx(BayesianRegression().fit(x[:, None], y).coef_[0], rel=1e-9)


def test_a_far_origin_costs_predictions_no_digits():
    x = np.arange(10.0)[:, None]
    y = 2 * x[:, 0] + 0.1 * (-1) ** x[:, 0]
    near, far = (BayesianRegression().fit(x + at, y).predict(x + at, True) for at in (0, 2.0**40))
    assert_close(far, near, 1e-9)


def test_very_many_features_need_no_matrix_of_their_size(rng):
    X = rng.normal(size=(12, 100_000))
    model = BayesianRegression(None, 1.0, 0.5, fit_intercept=False).fit(X, X[:, 0])
    assert_close(model.coef_, X.T @ np.linalg.solve(X @ X.T + 0.5 * np.eye(12), X[:, 0]), 1e-10)

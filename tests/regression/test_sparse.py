"""Sparse and relevance vector regression against dense formulas and known answers."""

import numpy as np
import pytest
from cases import assert_close, seeds
from hypothesis import given, settings
from scipy.linalg import null_space
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ARDRegression

from fastbspline.bases import RadialBasis
from fastbspline.regression import RBF, Linear, Matern, RelevanceVectorRegression, SparseRegression
from fastbspline.regression.scales import shuffled
from fastbspline.regression.sequential import _SHORTLIST
from fastbspline.regression.width import _DualEvidence


def dense_evidence(features, Y, priors, noises):
    """The log density of the contrasts of each output, with one row of priors an output."""
    contrasts = null_space(np.ones((1, len(Y)))).T
    F = contrasts @ features
    return sum(
        multivariate_normal(cov=(F * prior) @ F.T + noise * np.eye(len(F))).logpdf(contrasts @ y)
        for y, prior, noise in zip(Y.T, priors, noises, strict=True)
    )


def few_of_many(rng, n=200, features=40, noise=0.3):
    X = rng.normal(size=(n, features))
    return X, 5 + X[:, [1, 7, 12]] @ [2, -1, 0.5] + noise * rng.normal(size=n)


@settings(max_examples=8)
@given(seeds)
@pytest.mark.parametrize("outputs", [1, 3])
def test_no_single_change_raises_the_dense_evidence(outputs, rng):
    X = rng.normal(size=(30, 6)) @ (np.eye(6) + 0.4 * rng.normal(size=(6, 6)))
    Y = X[:, :2] @ rng.normal(size=(2, outputs)) + rng.normal(size=(30, outputs)) / 2
    model = SparseRegression(parsimony=False).fit(X, Y)
    priors = np.zeros((outputs, 6))
    priors[:, model.support_] = model.prior_variance_
    best = dense_evidence(X, Y, priors, model.noise_variance_)
    assert model.log_marginal_likelihood_ == pytest.approx(best)
    for feature in range(6):
        inside = feature in model.support_
        for factor in (0, 0.5, 2) if inside else (1e-4, 1e-3, 1e-2, 0.1):
            changed = priors.copy()
            changed[:, feature] = factor * (priors[:, feature] if inside else priors.max(axis=1))
            assert dense_evidence(X, Y, changed, model.noise_variance_) < best + 0.01


def test_the_posterior_is_the_textbooks_on_the_support(rng):
    X, at = rng.uniform(-3, 3, (60, 2)), rng.normal(size=(5, 2))
    Y = np.c_[np.sin(X[:, 0]), 40 * X[:, 1]] + [0.05, 9] * rng.normal(size=(60, 2))
    model = RelevanceVectorRegression(RBF(2.0)).fit(X, Y)
    F, new = (np.c_[np.ones(len(p)), RBF(2.0)(p, X[model.support_])] for p in (X, at))
    mean, covariance = model.predict(at, return_cov=True)
    for j, noise in enumerate(model.noise_variance_):
        sigma = np.linalg.inv(F.T @ F / noise + np.diag(np.r_[0, 1 / model.prior_variance_[j]]))
        weights = sigma @ F.T @ Y[:, j] / noise
        assert_close(np.r_[model.intercept_[j], model.dual_coef_[j]], weights, 1e-7)
        assert_close(mean[:, j], new @ weights, 1e-7)
        assert_close(covariance[..., j], new @ sigma @ new.T, 1e-7)


def test_useless_features_are_pruned_and_never_read(rng):
    X, y = few_of_many(rng)
    model = SparseRegression().fit(X, y)
    assert list(model.support_) == [1, 7, 12]
    assert_close(model.coef_[model.support_], [2, -1, 0.5], 0.03)
    assert_close(model.predict(X * (model.coef_ != 0)), model.predict(X), 0)
    assert_close(model.predict(X), X @ model.coef_ + model.intercept_)


def test_more_features_than_rows(rng):
    model = SparseRegression().fit(*few_of_many(rng, n=50, features=600, noise=0.1))
    assert list(model.support_) == [1, 7, 12]
    assert 0.005 < model.noise_variance_ < 0.02


def test_the_evidence_is_no_worse_than_scikit_learns(rng):
    X, y = few_of_many(rng, n=80, features=15)
    theirs = ARDRegression().fit(X, y)
    priors = np.where(theirs.lambda_ < theirs.threshold_lambda, 1 / theirs.lambda_, 0)
    evidence = dense_evidence(X, y[:, None], [priors], [1 / theirs.alpha_])
    assert SparseRegression(parsimony=False).fit(X, y).log_marginal_likelihood_ >= evidence


def test_exact_data_and_dependent_features(rng):
    X, y = few_of_many(rng, noise=0)
    X = np.c_[X, np.full(200, 0.1), 3 * X[:, 1]]
    model = SparseRegression().fit(X, y)
    assert len(model.support_) == 3
    assert_close(model.predict(X), y, 1e-10)


def test_outputs_share_one_support_though_each_needs_its_own_features(rng):
    X, noises = rng.normal(size=(300, 20)), np.array([1e-3, 300, 1, 0])
    Y = np.c_[X[:, 2], 1e3 * X[:, 5], np.zeros(300), np.full(300, 7)]
    model = SparseRegression().fit(X, Y + noises * rng.normal(size=(300, 4)))
    assert list(model.support_) == [2, 5]
    np.testing.assert_allclose(model.noise_variance_**0.5, noises, rtol=0.15, atol=1e-100)
    assert_close(model.predict(X)[:, 3], Y[:, 3], 0)


def test_a_basis_keeps_the_functions_that_made_the_data(rng):
    basis, x = RadialBasis(np.arange(20.0), 0.6), rng.uniform(0, 19, (400, 1))
    y = basis.design_matrix(x)[:, [4, 13]] @ [3, -2] + 0.05 * rng.normal(size=400)
    assert list(SparseRegression(basis).fit(x, y).support_) == [4, 13]


def test_sinc_needs_few_relevance_vectors(rng):
    X, at = np.linspace(-10, 10, 100)[:, None], np.linspace(-10, 10, 1000)[:, None]
    sizes, errors = [], []
    for _ in range(25):
        y = np.sinc(X[:, 0] / np.pi) + 0.1 * rng.normal(size=100)
        model = RelevanceVectorRegression(RBF(2.0)).fit(X, y)
        sizes.append(len(model.support_))
        errors.append(np.sqrt(np.mean((model.predict(at) - np.sinc(at[:, 0] / np.pi)) ** 2)))
    assert np.mean(sizes) <= 8
    assert np.mean(errors) < 0.04


def test_wide_kernels_that_help_only_together(rng):
    X = np.linspace(-10, 10, 100)[:, None]
    f = np.sinc(X[:, 0] / np.pi)
    model = RelevanceVectorRegression(RBF(4.0)).fit(X, f + 0.1 * rng.normal(size=100))
    assert np.std(model.predict(X) - f) < 0.05


def test_the_default_width_follows_the_data(rng):
    X = rng.uniform(0, 10, (300, 1))
    f = np.sin(5 * X[:, 0])
    model = RelevanceVectorRegression().fit(X, f + 0.1 * rng.normal(size=300))
    assert np.std(model.predict(X) - f) < 0.05


def test_the_default_width_follows_hundreds_of_turns(rng):
    X = rng.uniform(0, 100, (1200, 1))
    f = np.sin(5 * X[:, 0])
    model = RelevanceVectorRegression().fit(X, f + 0.1 * rng.normal(size=1200))
    assert np.std(model.predict(X) - f) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_exact_data_get_a_wide_kernel_in_any_units(seed):
    X = np.random.default_rng(seed).normal(size=(300, 1))
    model = RelevanceVectorRegression()
    widths = [model.fit(a * X, 3 * X + a).kernel_.length_scale[0] / a for a in (1, 0.3, 7, 1e3)]
    assert_close(widths, np.full(4, widths[0]))
    assert widths[0] > X.std()


@pytest.mark.parametrize(
    "kernel_in",
    [lambda _: None, lambda a: 2 * RBF(4 * a) * Linear() + Matern(9 * a, 2.5), lambda _: Linear()],
    ids=["default", "compound", "linear"],
)
def test_relevance_vectors_do_not_depend_on_units(kernel_in, rng):
    X = rng.uniform(-3, 3, (120, 2))
    y = np.sin(X[:, 0]) * X[:, 1] + X[:, 0] + 1e-4 * rng.normal(size=120)
    plain = RelevanceVectorRegression(kernel_in(1)).fit(X, y)
    for a, origin in [(1.8, 32), (1e-6, 0), (-3e7, 1e9)]:
        moved = RelevanceVectorRegression(kernel_in(abs(a))).fit(a * X + origin, a * y - origin)
        np.testing.assert_array_equal(moved.support_, plain.support_)
        assert_close((moved.predict(a * X + origin) + origin) / a, plain.predict(X), 1e-7)


def test_a_wide_kernel_that_runs_out_of_digits_gives_way(rng):
    X = rng.uniform(-3, 3, (200, 2))
    f = np.sin(X[:, 0]) * X[:, 1]
    model = RelevanceVectorRegression().fit(X, f + 1e-4 * rng.normal(size=200))
    assert np.std(model.predict(X) - f) < 0.01


@pytest.mark.parametrize("rows", [2, 3, 50])
def test_widths_are_scored_by_the_dense_evidence(rows, rng):
    matrix, Y = RBF(1.5)(rng.normal(size=(rows, 2))), rng.normal(size=(rows, 2))
    evidence, gains = _DualEvidence(matrix.copy(), Y), np.array([1e-3, 1, 1e6])
    contrasts = null_space(np.ones((1, rows))).T
    values, vectors = np.linalg.eigh(contrasts @ matrix @ matrix @ contrasts.T)
    shrinkage = 1 / (1 + np.outer(gains, values))
    log_det, quadratic = evidence.terms(1, gains)
    assert_close(log_det, -np.log(shrinkage).sum(axis=1), 1e-7)
    assert_close(quadratic, shrinkage @ (vectors.T @ contrasts @ Y[:, 1]) ** 2, 1e-7)
    assert evidence.degrees(gains) == pytest.approx(np.sum(1 - shrinkage), rel=0.01)


@pytest.mark.parametrize("outputs", [1, 2])
def test_rows_outside_the_first_shortlist_are_found(outputs, rng):
    X, unlisted = rng.normal(size=(1000, 1)), shuffled(1000)[_SHORTLIST:]
    lone, anchors = unlisted[:5], unlisted[5:25]
    X[lone, 0] = [20, 30, 40, 50, 60]
    # Far zeros pin the intercept. Left free, it takes one lone row's value and saves its vector.
    X[anchors, 0] = -3 * np.pi * np.arange(2, 22)
    F = np.sin(X) * np.arange(1, outputs + 1)
    model = RelevanceVectorRegression(RBF(1.0)).fit(X, F + 0.02 * rng.normal(size=F.shape))
    assert set(lone) <= set(model.support_)
    assert np.abs(model.predict(X) - F).max() < 0.1


def test_shortlists_warn_of_too_few_steps_and_take_a_constant(rng):
    X = rng.normal(size=(800, 2))
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        assert RelevanceVectorRegression(max_iter=5).fit(X, np.sin(X[:, 0])).n_iter_ == 5
    assert_close(RelevanceVectorRegression().fit(X, np.full(800, 2)).predict(X[:1]), [2.0])


@pytest.mark.parametrize("seed", range(5))
def test_the_default_width_suits_all_the_rows_and_not_just_a_sample(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (1500, 4))
    f = np.sin(2 * X[:, 0]) + X[:, 1] * np.cos(X[:, 2]) + 0.3 * X[:, 3] ** 2
    model = RelevanceVectorRegression().fit(X, f + 0.1 * rng.normal(size=1500))
    assert np.std(model.predict(X) - f) < 0.08


def test_the_default_width_does_not_interpolate_noise_in_many_dimensions(rng):
    noises = []
    for _ in range(10):
        X = rng.uniform(-2, 2, (40, 10))
        model = RelevanceVectorRegression().fit(X, X[:, 0] + 0.5 * rng.normal(size=40))
        noises.append(model.noise_variance_**0.5)
    assert min(noises) > 0.15


@pytest.mark.parametrize("kernel", [None, RBF(2.0), Linear()])
def test_when_no_relevance_vector_survives_it_predicts_the_level(kernel):
    X, y = np.arange(8.0)[:, None], 3 + 0.1 * (-1.0) ** np.arange(8)
    model = RelevanceVectorRegression(kernel).fit(X, y)
    mean, std = model.predict(X + 0.5, return_std=True)
    assert len(model.support_) == 0
    assert_close(mean, np.full(8, 3.0))
    assert_close(std, np.full(8, y.std(ddof=1) / 8**0.5))


def test_too_few_steps_warn(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = SparseRegression(max_iter=2).fit(*few_of_many(rng))
    assert list(model.support_) == [1, 7]

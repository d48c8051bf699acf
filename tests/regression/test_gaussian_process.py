"""Gaussian processes against the textbook's formulas and scikit-learn."""

import numpy as np
import pytest
from cases import assert_close
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from fastbspline.regression import (
    RBF,
    BayesianRegression,
    GaussianProcessRegression,
    Linear,
    Matern,
    Polynomial,
)
from fastbspline.regression.surface import Surface


def wavy(rng, n=60, features=2, noise=0.1):
    X = rng.uniform(-2, 2, (n, features))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + noise * rng.normal(size=n)


def test_a_given_kernel_gives_scikit_learns_posterior(rng):
    (X, y), at = wavy(rng), rng.normal(size=(9, 2))
    ours = GaussianProcessRegression(2 * Matern([1, 3], 2.5), 0.03, optimize=False).fit(X, y)
    kernel = 2 * kernels.Matern([1, 3], nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.03, optimizer=None).fit(X, y)
    for spread in ({"return_std": True}, {"return_cov": True}):
        for got, expected in zip(*(m.predict(at, **spread) for m in (ours, theirs)), strict=True):
            assert_close(got, expected, 1e-10)
    assert ours.log_marginal_likelihood_ == pytest.approx(theirs.log_marginal_likelihood_value_)


def test_each_output_has_its_own_given_noise(rng):
    X, Y, at, kernel = rng.normal(size=(30, 2)), rng.normal(size=(30, 2)), np.eye(2), RBF(1.5)
    model = GaussianProcessRegression(kernel, [0.01, 2.0], optimize=False).fit(X, Y)
    mean, covariance = model.predict(at, return_cov=True, noise=True)
    for j, noise in enumerate([0.01, 2.0]):
        response = np.linalg.solve(kernel(X) + noise * np.eye(30), kernel(X, at)).T
        assert_close(mean[:, j], response @ Y[:, j], 1e-10)
        expected = kernel(at) - response @ kernel(X, at) + noise * np.eye(2)
        assert_close(covariance[..., j], expected, 1e-10)


def test_a_linear_kernel_is_bayesian_linear_regression(rng):
    (X, y), at = wavy(rng, features=4), rng.normal(size=(5, 4))
    process = GaussianProcessRegression(0.7 * Linear(), 0.2, optimize=False).fit(X, y)
    linear = BayesianRegression(None, 0.7, 0.2, fit_intercept=False).fit(X, y)
    for got, expected in zip(
        *(m.predict(at, return_cov=True) for m in (process, linear)), strict=True
    ):
        assert_close(got, expected, 1e-10)
    assert process.log_marginal_likelihood_ == pytest.approx(linear.log_marginal_likelihood_)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("noise", [None, 0.3, 1e-12])
def test_the_gradient_of_the_evidence(noise, outputs, rng):
    X, Y = rng.normal(size=(15, 2)), rng.normal(size=(15, outputs))
    given = None if noise is None else np.full(outputs, noise)
    surface = Surface(Matern([1, 2]) + 0.5 * Polynomial(2), X, Y, given)
    point = 0.3 * rng.normal(size=4 + outputs)
    expected = [
        (surface.at(point + step).log_evidence - surface.at(point - step).log_evidence) / 2e-5
        for step in 1e-5 * np.eye(len(point))
    ]
    assert_close(surface.with_gradient(point)[1], expected, 1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kernel", "same"),
    [
        (None, kernels.RBF([1, 1])),
        (Matern(1.0, 1.5), kernels.Matern(1.0)),
        (RBF(1.0) + Linear(), kernels.RBF() + 1.0 * kernels.DotProduct(1e-9, "fixed")),
    ],
)
def test_the_fitted_evidence_is_no_worse_than_scikit_learns(kernel, same, seed):
    X, y = wavy(np.random.default_rng(seed), n=50)
    # Only on standardised columns is our fitted Linear the same model as theirs.
    X = X if kernel != RBF(1.0) + Linear() else (X - X.mean(axis=0)) / X.std(axis=0)
    theirs = GaussianProcessRegressor(1.0 * same + kernels.WhiteKernel()).fit(X, y)
    ours = GaussianProcessRegression(kernel).fit(X, y)
    assert ours.log_marginal_likelihood_ >= theirs.log_marginal_likelihood_value_ - 1e-4
    covariance = ours.amplitude_ * ours.kernel_(X) + ours.noise_variance_ * np.eye(50)
    density = multivariate_normal(np.full(50, ours.intercept_), covariance).logpdf(y)
    assert ours.log_marginal_likelihood_ == pytest.approx(density, abs=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", [25, 46, 50])
def test_lesser_maxima_among_many_features_are_left(seed):
    X, y = wavy(np.random.default_rng(seed), n=30, features=6, noise=0.3)
    theirs = GaussianProcessRegressor(1.0 * kernels.RBF(np.ones(6)) + kernels.WhiteKernel())
    least = theirs.fit(X, y).log_marginal_likelihood_value_ - 1e-4
    assert GaussianProcessRegression().fit(X, y).log_marginal_likelihood_ >= least


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("seed", "n", "features", "noise", "nu"),
    [
        # Few rows a feature.
        (2, 20, 5, 1.0, np.inf),
        # Hardly any signal, also on more rows than the first climbs see.
        (25, 60, 4, 10.0, np.inf),
        (62, 60, 4, 10.0, np.inf),
        (10, 220, 3, 10.0, 1.5),
        # Precise data, which feel a feature even at a very long scale.
        (57, 30, 3, 0.01, np.inf),
        (24, 50, 6, 0.01, np.inf),
        (42, 40, 6, 0.01, 2.5),
    ],
)
def test_lesser_maxima_of_faint_or_precise_data_are_left(seed, n, features, noise, nu):
    X, y = wavy(np.random.default_rng(seed), n, features, noise)
    y, scales = (y - y.mean()) / y.std(), np.ones(features)
    theirs = GaussianProcessRegressor(1.0 * kernels.Matern(scales, nu=nu) + kernels.WhiteKernel())
    ours = GaussianProcessRegression(None if nu == np.inf else Matern(scales, nu))
    least = theirs.fit(X, y).log_marginal_likelihood_value_ - 1e-4
    assert ours.fit(X, y).log_marginal_likelihood_ >= least


def test_the_spread_includes_that_of_the_mean(rng):
    (X, y), at = wavy(rng), 3 * rng.normal(size=(6, 2))
    model = GaussianProcessRegression(Matern(1.0)).fit(X, y)

    def prior(a, b):
        return model.amplitude_ * model.kernel_(a, b)

    bordered = np.block(
        [[prior(X, X) + model.noise_variance_ * np.eye(60), np.ones((60, 1))], [np.ones(60), 0]]
    )
    sides = np.vstack([prior(X, at), np.ones(6)])
    kriging = np.linalg.solve(bordered, sides)
    mean, covariance = model.predict(at, return_cov=True)
    assert_close(mean, y @ kriging[:-1], 1e-9)
    assert_close(covariance, prior(at, at) - sides.T @ kriging, 1e-9)


def test_it_finds_detail_that_a_few_rows_take_for_noise(rng):
    X = rng.random((700, 1))
    f = np.sin(300 * X[:, 0])
    model = GaussianProcessRegression().fit(X, f + 0.2 * rng.normal(size=700))
    assert np.std(model.predict(X) - f) < 0.12


@pytest.mark.parametrize("noise", [None, 0.04])
def test_a_linear_kernel_finds_a_slope_far_from_the_origin(noise, rng):
    X = 1000 + rng.random((150, 2))
    model = GaussianProcessRegression(Linear(), noise).fit(X, X[:, 0] + 0.2 * rng.normal(size=150))
    assert np.std(model.predict(X) - X[:, 0]) < 0.06


def test_it_finds_a_season_beside_a_strong_trend(rng):
    t = np.linspace(0, 44, 440)
    f = 1.3 * t + 3 * np.sin(2 * np.pi * t)
    model = GaussianProcessRegression().fit(t[:, None], f + 0.5 * rng.normal(size=440))
    assert np.std(model.predict(t[:, None]) - f) < 0.5


def test_it_ignores_useless_features(rng):
    X, y = wavy(rng, n=120, features=4)
    scales = GaussianProcessRegression().fit(X, y).kernel_.length_scale
    assert min(scales[1:3]) > 20 * scales[0]


def test_given_noise_is_kept_and_missing_noise_is_fitted(rng):
    X, y = wavy(rng, n=150)
    assert GaussianProcessRegression(None, 0.5).fit(X, y).noise_variance_ == pytest.approx(0.5)
    model = GaussianProcessRegression(RBF(1.0), optimize=False).fit(X, y)
    assert (model.kernel_, model.amplitude_, model.intercept_) == (RBF(1.0), 1, 0)
    assert 0.007 < model.noise_variance_ < 0.014


@pytest.mark.parametrize("optimize", [False, True])
def test_no_noise_interpolates_also_repeated_points(optimize):
    X = np.r_[np.linspace(0, 5, 12), 0, 5][:, None]
    model = GaussianProcessRegression(RBF(1.0), 0, optimize).fit(X, np.sin(X[:, 0]))
    mean, std = model.predict(X, return_std=True)
    assert_close(mean, np.sin(X[:, 0]), 1e-4)
    assert std.max() < 1e-4


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("noise", [1e-6, 1e-10, 1e-14, None])
def test_variances_are_never_negative(noise, optimize):
    X, at = np.linspace(0, 100, 8)[:, None], np.linspace(0, 100, 41)[:, None]
    model = GaussianProcessRegression(Polynomial(2), noise, optimize).fit(X, X[:, 0] ** 2)
    mean, covariance = model.predict(at, return_cov=True)
    assert_close(mean, at[:, 0] ** 2, 1e-6)
    assert 0 <= covariance.diagonal().min() <= covariance.diagonal().max() < 0.1


def test_samples_follow_the_posterior(rng):
    (X, y), at = wavy(rng, n=20), rng.normal(size=(4, 2))[[0, 1, 2, 3, 3]]
    model = GaussianProcessRegression().fit(X, np.c_[y, 100 * rng.normal(size=20)])
    draws = model.sample_y(at, 40_000, random_state=1)
    mean, covariance = model.predict(at, return_cov=True)
    assert draws.shape == (5, 2, 40_000)
    for j in range(2):
        assert_close(np.cov(draws[:, j]), covariance[..., j], 0.03)
        assert (
            np.abs(draws[:, j].mean(axis=1) - mean[:, j]).max()
            < 0.03 * covariance[..., j].max() ** 0.5
        )
    single = GaussianProcessRegression().fit(X, y)
    assert single.sample_y(at, 3, rng).shape == (5, 3)
    assert_close(single.sample_y(at), single.sample_y(at), 0)


def test_too_few_steps_warn(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GaussianProcessRegression(max_iter=1).fit(*wavy(rng))

"""What all the estimators promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cases import assert_close
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastbspline as fb
from fastbspline.bases import RadialBasis
from fastbspline.regression import (
    RBF,
    BayesianRegression,
    DualRegression,
    GaussianProcessRegression,
    ProjectionNetwork,
    RelevanceVectorRegression,
    SparseRegression,
    SplineRegressor,
    SplineTransformer,
)

ON_KERNELS = [DualRegression, GaussianProcessRegression, RelevanceVectorRegression]
PROBABILISTIC = [BayesianRegression, SparseRegression, *ON_KERNELS]
REGRESSORS = [*PROBABILISTIC, ProjectionNetwork, SplineRegressor]


def sample(rng, n=60):
    X = rng.uniform(-2, 2, (n, 2))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.2 * rng.normal(size=n)


@pytest.mark.parametrize("kind", [*REGRESSORS, SplineTransformer])
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("kind", REGRESSORS)
def test_frames_pipelines_and_pickles(kind, rng):
    X, y = sample(rng)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = kind().fit(frame, pd.Series(y))
    assert_close(pickle.loads(pickle.dumps(model)).predict(frame), kind().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])
    assert make_pipeline(StandardScaler(), clone(model)).fit(frame, y).score(frame, y) > 0.6


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (BayesianRegression(), "basis", [None, fb.BSplineBasis.uniform(-2, 2, 12)]),
        (SparseRegression(), "basis", [None, fb.BSplineBasis.uniform(-2, 2, 12)]),
        (DualRegression(), "kernel", [None, RBF(1.0)]),
        (GaussianProcessRegression(optimize=False), "kernel", [RBF(100.0), RBF(1.0)]),
        (RelevanceVectorRegression(), "kernel", [RBF(1e-3), RBF(1.0)]),
        (SplineRegressor(degree=1), "n_splines", [2, 20]),
        (ProjectionNetwork(), "n_layers", [0, 3]),
    ],
)
def test_a_grid_search_finds_the_better_setting(model, name, values, rng):
    X = rng.uniform(-2, 2, (120, 1))
    y = np.cos(2 * X[:, 0]) + 0.1 * rng.normal(size=120)
    search = GridSearchCV(model, {name: values}, cv=3, error_score="raise").fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (1e6, 0), (1, 1000), (1e30, 1e33)])
def test_units_and_origins_do_not_matter(kind, unit, origin, rng):
    (X, y), at = sample(rng), rng.normal(size=(7, 2))
    plain, moved = kind().fit(X, y), kind().fit(unit * X + origin, (y - origin / unit) / unit)
    assert_close(moved.predict(unit * at + origin) * unit + origin / unit, plain.predict(at), 1e-5)
    if kind in PROBABILISTIC:
        std = moved.predict(unit * at + origin, return_std=True)[1] * unit
        assert_close(std, plain.predict(at, return_std=True)[1], 1e-4)


@pytest.mark.parametrize("kind", ON_KERNELS)
def test_a_fill_value_in_the_first_row_spoils_no_other(kind, rng):
    X = rng.uniform(-3, 3, (60, 1))
    f = np.sin(X[:, 0])
    X[0] = 1e20
    model = kind(RBF(1.0)).fit(X, f + 0.05 * rng.normal(size=60))
    assert np.std(model.predict(X[1:]) - f[1:]) < 0.05


@pytest.mark.parametrize("kind", REGRESSORS[1:])
def test_each_column_and_output_may_have_its_own_unit(kind, rng):
    X, y = sample(rng)
    Y, units = np.c_[y, X[:, 1] + rng.normal(size=60)], np.array([1e-7, 1e5])
    moved = kind().fit(X * units, Y * units).predict(X * units)
    assert_close(moved / units, kind().fit(X, Y).predict(X), 1e-4)


@pytest.mark.parametrize("kind", PROBABILISTIC)
def test_each_output_has_its_own_noise_and_amplitude(kind, rng):
    X, noises = rng.normal(size=(200, 2)), np.array([0.05, 1e3, 1e-4])
    F = X @ [[1, 2e3, 0], [1, 0, 1e-3]]
    model = kind().fit(X, F + noises * rng.normal(size=(200, 3)))
    np.testing.assert_allclose(model.noise_variance_**0.5, noises, rtol=0.2)
    mean, std = model.predict(X[:5], return_std=True)
    covariance = model.predict(X[:5], return_cov=True, noise=True)[1]
    assert (mean.shape, std.shape, covariance.shape) == ((5, 3), (5, 3), (5, 5, 3))
    np.testing.assert_allclose(covariance.diagonal().T, std**2 + model.noise_variance_, rtol=1e-5)
    assert (np.std(model.predict(X) - F, axis=0) < noises / 2).all()


@pytest.mark.parametrize("kind", PROBABILISTIC)
def test_intervals_cover_95_percent(kind, rng):
    observations, functions = [], []
    for _ in range(20 if kind is GaussianProcessRegression else 100):
        X = rng.uniform(-2, 2, (200, 1 if kind in ON_KERNELS[1:] else 3))
        f = X @ rng.normal(size=X.shape[1])
        if kind in ON_KERNELS[1:]:
            waves = np.cos(X * rng.normal(size=30) + rng.uniform(0, 7, 30))
            f = waves @ rng.normal(size=30) / 4
        y = f + 0.3 * rng.normal(size=200)
        model = kind().fit(X[:100], y[:100])
        for noise, truth, hits in [(True, y, observations), (False, f, functions)]:
            mean, std = model.predict(X[100:], return_std=True, noise=noise)
            hits.append(np.abs(mean - truth[100:]) < 1.96 * std)
    assert np.mean(observations) == pytest.approx(0.95, abs=0.015)
    # A sparse model is sure of what it pruned, so only its observations' intervals are calibrated.
    if kind not in (SparseRegression, RelevanceVectorRegression):
        assert np.mean(functions) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_constant_columns_constant_outputs_and_two_rows(kind, rng):
    X, y = sample(rng)
    padded = np.c_[X, np.full(60, 0.1)]
    assert kind().fit(padded, y).score(padded, y) > 0.6
    assert_close(kind().fit(X, np.full(60, 0.3)).predict(X), np.full(60, 0.3))
    assert_close(kind().fit(padded[:, 2:], y).predict(padded[:, 2:]), np.full(60, y.mean()), 1e-6)
    assert np.isfinite(kind().fit(X[:2], y[:2]).predict(X)).all()


@pytest.mark.parametrize(
    "model",
    [
        BayesianRegression(RadialBasis(np.linspace(-2, 2, 60), 0.1)),
        SparseRegression(RadialBasis(np.linspace(-2, 2, 60), 0.1)),
        DualRegression(RBF(0.2)),
        GaussianProcessRegression(),
        RelevanceVectorRegression(),
        SplineRegressor(),
    ],
)
def test_copied_rows_do_not_hide_the_noise(model, rng):
    X = np.linspace(-2, 2, 18)[:, None]
    y, copies = np.sin(2 * X[:, 0]) + 0.2 * rng.normal(size=18), np.sort(np.r_[:18, 3:15])
    plain, copied = clone(model).fit(X, y), clone(model).fit(X[copies], y[copies])
    assert copied.noise_variance_ == pytest.approx(plain.noise_variance_)
    assert_close(copied.predict(X), plain.predict(X))
    if isinstance(model, RelevanceVectorRegression):
        assert_close(X[copies][copied.support_], copied.relevance_vectors_, 0)
    if isinstance(model, DualRegression):
        rebuilt = model.kernel(X, X[copies]) @ copied.dual_coef_ + copied.intercept_
        assert_close(rebuilt, plain.predict(X))


@pytest.mark.parametrize("kind", [GaussianProcessRegression, SplineRegressor])
@pytest.mark.parametrize(("points", "repeats"), [(12, 10), (3, 2)])
def test_equal_repeats_of_few_points_mean_that_there_is_no_noise(kind, points, repeats, rng):
    X, y = np.arange(points).repeat(repeats)[:, None], rng.normal(size=points).repeat(repeats)
    assert_close(kind().fit(X, y).predict(X), y, 1e-4)


@pytest.mark.parametrize("kind", [GaussianProcessRegression, RelevanceVectorRegression])
def test_a_far_row_or_a_constant_column_does_not_set_the_length_scale(kind, rng):
    (X, y), (at, truth) = sample(rng, 100), sample(rng)
    padded = kind().fit(np.pad(X, [(0, 0), (0, 8)]), y).predict(np.pad(at, [(0, 0), (0, 8)]))
    assert_close(padded, kind().fit(X, y).predict(at), 1e-3)
    X[0] = 1e6
    assert kind().fit(X, y).score(at, truth) > 0.9


@pytest.mark.parametrize("kind", [BayesianRegression, SplineTransformer])
@pytest.mark.parametrize(
    ("column", "cause"), [(pd.date_range("2020", periods=3), "dates"), (list("123"), "text")]
)
def test_a_frames_unfit_column_is_named(kind, column, cause):
    with pytest.raises(TypeError, match=f"column 'b' of X.*holds {cause}"):
        kind().fit(pd.DataFrame({"a": [0.0, 1, 2], "b": column}), [0, 1, 2])


def test_a_refit_on_an_array_forgets_the_frame(rng):
    X, y = sample(rng)
    model = BayesianRegression().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_model_owns_its_data(kind, rng):
    (X, y), at = sample(rng), rng.normal(size=(4, 2))
    given = X.copy(), y.copy()
    model = kind().fit(*given)
    assert (given[0] == X).all()
    assert (given[1] == y).all()
    before = model.predict(at)
    given[0][:], given[1][:] = 0, 0
    assert_close(model.predict(at), before, 0)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_bad_data(kind, rng):
    X, y = sample(rng, 6)
    with pytest.raises(ValueError, match=r"X\[3, 1\] is nan"):
        kind().fit(np.ma.masked_equal(X, X[3, 1]), y)
    with pytest.raises(ValueError, match=r"y\[0\] is inf"):
        kind().fit(X, np.r_[np.inf, y[1:]])
    with pytest.raises(ValueError, match="6 rows, but y has 5"):
        kind().fit(X, y[1:])
    with pytest.raises(TypeError, match="timedelta64"):
        kind().fit(np.arange(6).astype("M8[D]")[:, None], y)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (BayesianRegression(prior_variance=-1), ValueError, "prior_variance must be positive"),
        (BayesianRegression(noise_variance=0), ValueError, "noise_variance must be positive"),
        (DualRegression(noise_variance=[1, 2]), ValueError, "one for each of 1 outputs"),
        (BayesianRegression("spline"), TypeError, "basis must be a basis"),
        (SparseRegression(fb.BSplineBasis.uniform(0, 1, 5)), ValueError, "outside the domain"),
        (BayesianRegression(fit_intercept="False"), TypeError, "fit_intercept must be True or"),
        (SparseRegression(parsimony="no"), TypeError, "parsimony must be True or False"),
        (GaussianProcessRegression(optimize=None), TypeError, "optimize must be True or False"),
        (GaussianProcessRegression("rbf"), TypeError, "kernel must be"),
        (GaussianProcessRegression(RBF([1, 2])), ValueError, "2 entries, but X has 1"),
    ],
)
def test_bad_parameters(model, error, message):
    with pytest.raises(error, match=message):
        model.fit([[0], [1], [2]], [0, 1, 3])


@pytest.mark.parametrize(
    "kind", [GaussianProcessRegression, SparseRegression, RelevanceVectorRegression]
)
def test_a_convergence_warning_points_at_the_caller(kind, rng):
    X = rng.normal(size=(60, 3))
    with pytest.warns(ConvergenceWarning) as caught:
        kind(max_iter=1).fit(X, X.sum(axis=1) + 0.1 * rng.normal(size=60))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("kind", ON_KERNELS)
def test_a_huge_kernel_matrix_is_refused(kind, rng):
    x = rng.random(2_000_000)
    with pytest.raises(ValueError, match=r"GiB.*basis model"):
        kind().fit(x[:, None], x)


@pytest.mark.parametrize(
    "kind",
    [GaussianProcessRegression, SparseRegression, RelevanceVectorRegression, ProjectionNetwork],
)
def test_progress_is_shown_only_on_request(kind, rng, capsys):
    kind().fit(*sample(rng))
    assert capsys.readouterr() == ("", "")
    kind(verbose=True).fit(*sample(rng))
    assert kind.__name__ in capsys.readouterr().err

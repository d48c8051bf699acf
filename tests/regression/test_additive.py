"""SplineRegressor on raw columns."""

import numpy as np
import pytest
from cases import assert_close

import fastbspline as fb
from fastbspline.regression import SplineRegressor


def raw_table(rng, n):
    """Smooth, skewed, binary, three-level, constant, timestamp and useless columns."""
    X = np.c_[
        rng.uniform(0, 1e-5, n),
        rng.lognormal(0, 1.5, n),
        rng.integers(0, 2, n),
        rng.choice([1, 2, 10], n),
        np.full(n, 7.0),
        1.7e9 + rng.random(n),
        rng.normal(size=n),
    ]
    parts = np.sin(6e5 * X[:, 0]), np.log1p(X[:, 1]), X[:, 2], X[:, 3] == 2, X[:, 5] - 1.7e9
    return X, np.sum(parts, axis=0)


def test_raw_columns_need_no_tuning(rng):
    (X, f), (at, truth) = raw_table(rng, 2000), raw_table(rng, 500)
    model = SplineRegressor().fit(X, f + 0.2 * rng.normal(size=2000))
    mean, std = model.predict(at, return_std=True)
    assert np.median(np.abs(mean - truth)) < 0.025
    assert np.mean(np.abs(mean - truth) < 1.96 * std) > 0.88
    assert model.noise_variance_ == pytest.approx(0.04, rel=0.1)
    edf = [term.edf for term in model.fit_.terms]
    assert_close(edf[2:5], [1, 2, 0], 0.01)
    assert edf[0] > 6
    assert max(edf[5:]) < 3


def test_reml_by_dense_formulas(rng):
    x = np.linspace(0, 1, 60)
    y = np.sin(6 * x) + 0.3 * rng.normal(size=60)
    model = SplineRegressor(12, degree=1).fit(x[:, None], y)
    B = np.array([np.interp(x, np.linspace(0, 1, 12), hat) for hat in np.eye(12)]).T
    D = np.diff(np.eye(12), 2, axis=0)

    def criterion_and_fit(lam):
        A = B.T @ B + lam * D.T @ D
        fitted = B @ np.linalg.solve(A, B.T @ y)
        return 58 * np.log(y @ (y - fitted)) + np.linalg.slogdet(A)[1] - 10 * np.log(lam), fitted

    best = min(map(criterion_and_fit, np.geomspace(1e-2, 1e2, 2000)), key=lambda pair: pair[0])
    assert_close(model.predict(x[:, None]), best[1], 1e-3)


def test_dummies_and_copies_of_a_column(rng):
    group, x = rng.integers(0, 3, 300), rng.random(300)
    X, f = np.c_[np.eye(3)[group], x, 1000 * x + 5], group**2 + np.cos(5 * x)
    model = SplineRegressor().fit(X, f + 0.1 * rng.normal(size=300))
    assert np.std(model.predict(X) - f) < 0.03


def test_more_columns_than_rows(rng):
    X, y = rng.normal(size=(6, 9)), rng.normal(size=6)
    assert_close(SplineRegressor().fit(X, y).predict(X), y, 1e-6)


def test_few_rows_of_many_columns_are_not_interpolated(rng):
    for _ in range(5):
        X = rng.uniform(-2, 2, (30, 10))
        assert SplineRegressor().fit(X, X[:, 0] + rng.normal(size=30)).noise_variance_ > 0.1


def test_it_is_linear_beyond_the_data(rng):
    x = rng.random((100, 1))
    far = SplineRegressor().fit(x, x[:, 0] ** 2).predict([[2], [3], [4]])
    assert_close(np.diff(far), [2, 2], 0.02)


def test_each_output_has_its_own_smoothness(rng):
    x = rng.random((400, 1))
    Y = np.c_[x, np.sin(15 * x)] + [1, 0.05] * rng.normal(size=(400, 2))
    model = SplineRegressor().fit(x, Y)
    assert model.edf_[0] < 4 < 12 < model.edf_[1]
    std = model.predict(x[:3], return_std=True, noise=True)[1]
    np.testing.assert_allclose(std, [[1, 0.05]] * 3, rtol=0.15)


@pytest.mark.parametrize(
    ("options", "message"), [({"degree": 0}, "degree"), ({"n_splines": 3}, "n_splines must be 4")]
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        SplineRegressor(**options).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("fill", [-1e20, 1e20, 9.97e36])
def test_a_fill_value_leaves_the_other_rows_right(fill, rng):
    X = rng.normal(size=(1000, 2))
    f = np.sin(2 * X[:, 0]) + X[:, 1]
    X[0, 1] = fill
    model = SplineRegressor().fit(X, f + 0.1 * rng.normal(size=1000))
    assert np.std(model.predict(X[1:]) - f[1:]) < 0.03
    assert abs(model.predict(X[:1])[0] - f[0]) < 0.5


@pytest.mark.parametrize("penalty", [None, "difference", "derivative"])
def test_knots_out_to_a_fill_value_are_refused(penalty, rng):
    X = rng.normal(size=(1000, 2))
    y = X.sum(axis=1) + 0.1 * rng.normal(size=1000)
    X[0, 1] = 1e20
    basis = fb.AdditiveBasis(*(fb.BSplineBasis.quantile(column, 20) for column in X.T))
    with pytest.raises(ValueError, match="term 1 needs coefficients"):
        fb.fit(X, y, basis, penalty=penalty)

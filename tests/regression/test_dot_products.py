"""`Linear` and `Polynomial` on raw columns: right where fitted, right or refused where given."""

from fractions import Fraction

import numpy as np
import pytest
from cases import assert_close

from fastbspline.regression import (
    RBF,
    DualRegression,
    GaussianProcessRegression,
    Linear,
    Polynomial,
    RelevanceVectorRegression,
)

FITTING = [DualRegression, GaussianProcessRegression, RelevanceVectorRegression]
MOVES = [(1, 1e3), (1, 1e6), (1, 1e9), (1e-6, 0), (1e6, 0), ([1e-6, 1e6], [0, 1e9])]


def plane(rng, n):
    """Points on a grid so coarse that a shift by 1e9 is exact."""
    X = np.round(1024 * rng.normal(size=(n + 3, 2))) / 1024
    return X[:n], X[:n] @ [1, -0.5] + 0.1 * rng.normal(size=n), X[n:]


def exact_posterior(degree, dual, X, y, at, noise):
    """The textbook's mean and standard deviation, in rational arithmetic."""
    exact, n = np.vectorize(Fraction, otypes=[object]), len(X)
    points = exact(np.vstack([X, at]))
    prior = (points @ points.T + (degree > 1)) ** degree
    prior = prior[:, :n] @ prior[:n] if dual else prior
    prior[range(n), range(n)] += Fraction(noise)
    table = np.c_[prior, exact(np.pad(-y, (0, len(at))))]
    for i in range(n):
        table[i + 1 :] -= np.outer(table[i + 1 :, i] / table[i, i], table[i])
    return table[n:, -1].astype(float), table.diagonal()[n:].astype(float) ** 0.5


@pytest.mark.parametrize("kind", FITTING)
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2), 3 * Linear() + Linear() * Linear()])
def test_fitted_models_do_not_depend_on_origin_or_units(kind, kernel, rng):
    X, y, at = plane(rng, 40)
    plain = kind(kernel).fit(X, y)
    assert np.std(plain.predict(X) - y) < 0.15
    for unit, origin in MOVES:
        moved = kind(kernel).fit(X * unit + origin, y)
        pair = moved.predict(at * unit + origin, True), plain.predict(at, True)
        for got, expected in zip(*pair, strict=True):
            assert_close(got, expected, 1e-4)


@pytest.mark.parametrize("noise", [None, 0.01])
def test_a_trend_beside_detail_on_timestamps(noise, rng):
    X = rng.uniform(0, 6, (80, 1))
    f = 2 * X[:, 0] + np.sin(3 * X[:, 0])
    model = GaussianProcessRegression(RBF() + Linear(), noise)
    model.fit(X + 1.7e9, f + 0.1 * rng.normal(size=80))
    assert np.std(model.predict(X + 1.7e9) - f) < 0.06


def test_the_fitted_kernel_takes_raw_columns_and_can_be_fitted_again(rng):
    X, y, _ = plane(rng, 30)
    model = DualRegression().fit(X + 1e6, y)
    assert_close(
        model.kernel_(X + 1e6) @ model.dual_coef_ + model.intercept_, model.predict(X + 1e6)
    )
    assert DualRegression(model.kernel_).fit(X, y).kernel_ == DualRegression().fit(X, y).kernel_
    with pytest.raises(ValueError, match="fitted to 2 features, but X has 1"):
        model.kernel_([1.0])


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(("unit", "origin"), [(1, 30), (1, 1e5), (1e3, 0), *MOVES])
def test_given_models_are_the_textbooks_or_refused(dual, degree, unit, origin, rng):
    X, y, at = plane(rng, 10)
    X, at, kernel = X * unit + origin, at * unit + origin, [Linear(), Polynomial(2)][degree - 1]
    process = GaussianProcessRegression(kernel, 0.01, optimize=False)
    model = DualRegression(kernel, 1.0, 0.01) if dual else process
    try:
        model.fit(X, y)
    except ValueError as error:
        refusal = str(error)
    else:
        pair = model.predict(at, True), exact_posterior(degree, dual, X, y, at, 0.01)
        np.testing.assert_allclose(*pair, atol=1e-3)
        return
    assert "rounding would hide" in refusal
    assert np.abs(X).max() ** degree > 1e4


@pytest.mark.parametrize(
    "model",
    [DualRegression(prior_variance=np.inf), GaussianProcessRegression(Linear(), None, False)],
)
def test_a_lost_slope_is_not_taken_for_noise(model, rng):
    X, y, _ = plane(rng, 30)
    with pytest.raises(ValueError, match=r"too far from 0.*Centre and scale X"):
        model.fit(X + 1e9, y)

"""The projection network."""

import numpy as np
import pytest
from cases import assert_close, seeds
from hypothesis import given, settings

from fastbspline.regression import ProjectionNetwork


def curved(X):
    return np.c_[np.sin(2 * X[:, 0]) * X[:, 1], np.abs(X[:, 0] - X[:, 1])]


@settings(max_examples=15)
@given(seeds)
def test_the_training_error_never_rises(rng):
    X = rng.integers(-3, 4, (rng.integers(3, 80), 2)) * rng.choice([1, 0.37])
    Y = curved(X) + rng.normal(size=(len(X), 2)) * rng.choice([0, 1])
    model = ProjectionNetwork(6, rng.integers(1, 30)).fit(X, Y)
    assert (np.diff(model.training_errors_, axis=0) <= 1e-12 * Y.var(axis=0)).all()
    errors = ((model.predict(X) - Y) ** 2).mean(axis=0)
    np.testing.assert_allclose(model.training_errors_[-1], errors, atol=1e-12)


@pytest.mark.parametrize(("depth", "rows"), [(0, 30), (4, 10)])
def test_without_layers_or_rows_to_spare_it_is_least_squares(depth, rows, rng):
    X, y = rng.normal(size=(rows, 3)), rng.normal(size=rows)
    design = np.c_[np.ones(rows), X]
    expected = design @ np.linalg.lstsq(design, y)[0]
    assert_close(ProjectionNetwork(depth).fit(X, y).predict(X), expected)


def test_each_result_is_an_orthogonal_projection(rng):
    X = rng.normal(size=(200, 2))
    Y = curved(X)
    before, after = (ProjectionNetwork(depth).fit(X, Y).predict(X) for depth in (2, 3))
    assert np.abs(np.c_[np.ones(200), X, before, after].T @ (Y - after)).max() < 1e-8


def test_it_learns_what_a_line_cannot(rng):
    X, at = rng.uniform(-2, 2, (1500, 2)), rng.uniform(-2, 2, (500, 2))
    model = ProjectionNetwork().fit(X, curved(X) + 0.1 * rng.normal(size=(1500, 2)))
    assert model.score(at, curved(at)) > 0.98
    np.testing.assert_allclose(model.noise_variance_, 0.01, rtol=0.4)


def test_the_seed_decides(rng):
    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    one, same, other = (ProjectionNetwork(random_state=s).fit(X, y).predict(X) for s in (1, 1, 2))
    assert (one == same).all()
    assert not np.allclose(one, other)


@pytest.mark.parametrize("options", [{"n_layers": -1}, {"width": 0}])
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ProjectionNetwork(**options).fit([[0], [1]], [0, 1])

"""SplineTransformer against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from cases import assert_close
from scipy.sparse import issparse
from sklearn import preprocessing

from fastbspline.regression import SplineTransformer

RULES = ["constant", "linear", "continue", "periodic"]


def dense(matrix):
    return matrix.toarray() if issparse(matrix) else matrix


def both(X, weights=None, **options):
    """Ours, and scikit-learn's dense one."""
    theirs = preprocessing.SplineTransformer(**options | {"sparse_output": False})
    return (each.fit(X, sample_weight=weights) for each in (SplineTransformer(**options), theirs))


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize("include_bias", [False, True])
@pytest.mark.parametrize("knots", ["uniform", "quantile"])
@pytest.mark.parametrize("extrapolation", RULES)
@pytest.mark.parametrize("degree", [2, 3, 5])
def test_it_gives_scikit_learns_features(degree, extrapolation, knots, include_bias, sparse_output):
    rng = np.random.default_rng(degree)
    X = rng.normal(size=(50, 3)) * [1, 1e-3, 50]
    options = {"knots": knots, "include_bias": include_bias, "sparse_output": sparse_output}
    ours, theirs = both(X, n_knots=6, degree=degree, extrapolation=extrapolation, **options)
    points = np.vstack([X, 2 * X])
    assert_close(dense(ours.transform(points)), theirs.transform(points), 1e-11)
    assert ours.n_features_out_ == theirs.n_features_out_
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("extrapolation", RULES)
@pytest.mark.parametrize("degree", [0, 1])
def test_low_degrees(degree, extrapolation, rng):
    X = rng.normal(size=(40, 1))
    ours, theirs = both(X, degree=degree, extrapolation=extrapolation)
    inside = rng.uniform(X.min(), X.max(), (30, 1))
    assert_close(ours.transform(inside), theirs.transform(inside))
    assert_close(ours.transform(3 * X).sum(axis=1), np.ones(40))


@pytest.mark.parametrize("knots", ["uniform", "quantile"])
def test_weights(knots, rng):
    X, weights = rng.normal(size=(60, 2)), rng.integers(0, 4, 60)
    ours, theirs = both(X, weights, knots=knots)
    assert_close(ours.transform(X), theirs.transform(X))


def test_given_knots_and_the_splines_attribute(rng):
    X, knots = rng.random((20, 2)), [[0, -1], [0.3, 0], [0.5, 0.1], [1, 2]]
    ours, theirs = both(X, knots=knots)
    assert_close(ours.transform(X), theirs.transform(X))
    assert_close(ours.bsplines_[1].t, theirs.bsplines_[1].t)
    assert_close(ours.bsplines_[1](X[:, 1]), theirs.bsplines_[1](X[:, 1]))


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize("extrapolation", RULES)
def test_missing_values_and_constant_columns_give_zeros(extrapolation, sparse_output, rng):
    X = np.c_[rng.random(20), np.full(20, 2.0), np.full(20, np.nan), rng.random(20)]
    X[[3, 7], [0, 3]] = np.nan
    options = {"extrapolation": extrapolation, "sparse_output": sparse_output}
    ours, theirs = both(X, handle_missing="zeros", **options)
    assert_close(dense(ours.transform(X)), theirs.transform(X))


@pytest.mark.parametrize("sparse_output", [False, True])
def test_tied_quantiles_still_sum_to_one(sparse_output):
    X = np.c_[[0, 1, 2, 3, 3, 3, 3, 3]]
    ours = SplineTransformer(4, 2, knots="quantile", sparse_output=sparse_output)
    assert_close(dense(ours.fit_transform(X)).sum(axis=1), np.ones(8))


@pytest.mark.parametrize("options", [{}, {"order": "F"}, {"sparse_output": True}])
def test_many_rows_on_several_threads(options, rng, set_threads):
    set_threads(3)
    X = rng.random((30_011, 4))
    ours, theirs = both(X, **options)
    assert_close(dense(ours.transform(X)), theirs.transform(X))


def test_the_kind_of_result(rng):
    X = rng.random((9, 2))
    assert SplineTransformer(order="F").fit_transform(X).flags.f_contiguous
    assert SplineTransformer().fit_transform(X.astype(np.float32)).dtype == np.float32
    assert SplineTransformer().fit_transform((9 * X).astype(int)).dtype == np.float64
    for interface in ("spmatrix", "sparray"):
        with sklearn.config_context(sparse_interface=interface):
            ours, theirs = (
                kind(sparse_output=True).fit_transform(X)
                for kind in (SplineTransformer, preprocessing.SplineTransformer)
            )
        assert type(ours) is type(theirs)


def test_data_frames(rng):
    frame = pd.DataFrame(rng.random((9, 2)), columns=["age", "dose"], index=range(10, 19))
    ours, theirs = (each.set_output(transform="pandas") for each in both(frame))
    pd.testing.assert_frame_equal(ours.transform(frame), theirs.transform(frame))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_knots": 1}, "n_knots must be 2 or more"),
        ({"degree": -1}, "degree"),
        ({"knots": "even"}, 'knots must be "uniform" or'),
        ({"knots": [[0, 1], [1, 2]]}, "one column for each of 1 features"),
        ({"knots": [[0], [2], [2]]}, r"knots\[2, 0\]"),
        ({"extrapolation": "periodic", "n_knots": 3}, "degree < n_knots"),
        ({"extrapolation": "error", "knots": [[0], [1]]}, r"X\[2, 0\] = 2.0 is outside"),
        ({"order": "K"}, 'order must be "C" or "F"'),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        SplineTransformer(**options).fit_transform([[0], [1], [2]])


def test_bad_values_are_named():
    with pytest.raises(ValueError, match=r"X\[1, 0\] is nan.*handle_missing"):
        SplineTransformer().fit([[0], [np.nan], [2]])
    with pytest.raises(ValueError, match=r"X\[2, 0\] is inf"):
        SplineTransformer(handle_missing="zeros").fit([[0], [np.nan], [np.inf]])


@pytest.mark.parametrize("name", ["include_bias", "sparse_output"])
def test_text_is_not_a_flag(name):
    with pytest.raises(TypeError, match=f"{name} must be True or False"):
        SplineTransformer(**{name: "no"}).fit([[0.0], [1.0]])

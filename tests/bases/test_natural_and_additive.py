import pickle

import numpy as np
import pytest
from cases import assert_close, from_r, seeds
from dense_fits import cardinal_splines, design
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb
from fastbspline.bases import FourierBasis, RadialBasis, ReLUBasis, TruncatedPowerBasis

CUBIC = fb.BSplineBasis.uniform(0, 2, 6)
SEASON = fb.BSplineBasis.uniform(0, 0.5, 5, periodic=True)


def assert_within_span(columns, matrix, tolerance):
    assert_close(matrix @ np.linalg.lstsq(matrix, columns)[0], columns, tolerance)


def test_matches_r():
    data = from_r("bs_ns_basis")
    x, points = data["inputs"]["x"], np.r_[data["inputs"]["x"], data["inputs"]["x_new"]]
    for case, result in zip(data["inputs"]["cases"], data["expected"]["cases"], strict=True):
        if case["fun"] != "ns":
            continue
        basis = fb.NaturalBasis.quantile(x, case["df"] + (not case["intercept"]))
        assert_close(basis.knots[1:-1], result["interior_knots"], data["tolerance"]["knots"])
        ours, theirs = design(basis, points), np.r_[result["matrix"], result["matrix_new"]]
        assert_within_span(theirs, ours, data["tolerance"]["matrix_new"])
        if case["intercept"]:
            assert_close(ours @ ours.T, theirs @ theirs.T, data["tolerance"]["matrix_new"])


@given(seeds, st.integers(2, 10), st.integers(0, 2))
def test_spans_the_natural_splines_orthonormally(rng, size, nu):
    knots = np.cumsum(0.1 + rng.random(size))
    basis, x = fb.NaturalBasis(knots), rng.uniform(-1, knots[-1] + 1, 50)
    expected = cardinal_splines(knots, x, nu) @ design(basis, knots)
    np.testing.assert_allclose(design(basis, x, nu), expected, atol=1e-11)
    spline = basis.function(np.eye(size))
    np.testing.assert_allclose(spline(x, nu), expected, atol=1e-11)
    assert_close(spline.c.T @ spline.c, np.eye(size))
    assert np.diff(basis.design_matrix(x).indptr).max() <= 4


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_truncated_powers_span_the_b_splines(k, rng):
    inner, x = np.array([0.2, 0.45, 0.7]), rng.random(80)
    powers = design(TruncatedPowerBasis(inner, k), x)
    splines = design(fb.BSplineBasis(np.pad(np.r_[0, inner, 1], k, mode="edge"), k), x)
    assert powers.shape == splines.shape
    assert_within_span(powers, splines, 1e-12)
    assert_within_span(splines, powers, 1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fb.NaturalBasis([1]), "both boundaries"),
        (lambda: fb.NaturalBasis([0, 2, 1]), r"knots\[1\] = 2.0 is followed"),
        (lambda: fb.NaturalBasis([0, 0, 1]), "each boundary once"),
        (lambda: fb.NaturalBasis([0, np.nan, 1]), r"knots\[1\] is nan"),
        (lambda: fb.NaturalBasis.quantile([0, 1, 2], 1), "size must be 2"),
        (lambda: fb.NaturalBasis.quantile([0, 0, 0, 0, 0, 1, 2], 4), "ties"),
        (lambda: fb.AdditiveBasis(), "at least one"),
        (lambda: fb.AdditiveBasis(CUBIC, columns=(0, 1)), "each of 1 terms"),
        (lambda: fb.AdditiveBasis(CUBIC, columns=(-1,)), "0 or more"),
        (lambda: fb.AdditiveBasis(fb.TensorBasis(CUBIC, CUBIC), columns=(0,)), "reads 2"),
        (lambda: fb.AdditiveBasis(CUBIC, CUBIC).design_matrix(np.ones((4, 3))), "read 2 columns"),
        (lambda: fb.AdditiveBasis(CUBIC, CUBIC).design_matrix([[1, 1]], 1), "one order for each"),
    ],
)
def test_bad_input_names_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("nu", [0, (1, 0, 0), (0, 1, 1), (1, 1, 0)])
def test_an_additive_function_is_its_design_times_its_coefficients(nu, rng):
    basis = fb.AdditiveBasis(FourierBasis(1), fb.TensorBasis(CUBIC, SEASON))
    x, coef = rng.random((20, 3)), rng.normal(size=(basis.size, 2))
    for function in (basis.function(coef), pickle.loads(pickle.dumps(basis.function(coef)))):
        assert_close(function(x, nu), design(basis, x, nu) @ coef)
        assert function(x.reshape(4, 5, 3), nu).shape == (4, 5, 2)


@pytest.mark.parametrize("nu", [0, 1])
def test_gram_matrices(nu):
    nodes, weights = np.polynomial.legendre.leggauss(5)
    x = (np.arange(60)[:, None] + (nodes + 1) / 2).ravel() / 30
    w = np.tile(weights, 60) / 60
    for basis in (
        fb.NaturalBasis([0, 0.5, 1.2, 2]),
        fb.AdditiveBasis(CUBIC, SEASON, columns=(0, 0)),
    ):
        gram, matrix = basis.gram(nu), design(basis, x, nu)
        assert_close(gram @ np.eye(basis.size), matrix.T * w @ matrix, 1e-12)
    basis, w = fb.AdditiveBasis(CUBIC, CUBIC), np.outer(w, w).ravel()
    matrix = design(basis, np.stack(np.meshgrid(x, x), axis=-1).reshape(-1, 2), (nu, 0))
    assert_close(basis.gram((nu, 0)), matrix.T * w @ matrix, 1e-12)


@pytest.mark.parametrize(
    "term",
    [
        RadialBasis([0.3137, 0.77], 1e-6, domain=(0, 1)),
        RadialBasis([[0.31, 0.4]], 1e-4, domain=(0, 1)),
        ReLUBasis([1, -1], [-0.3, 0.7], domain=(0, 1)),
    ],
)
def test_the_gram_matrix_sees_the_narrow_features_and_kinks_of_a_term(term):
    own = term.gram()
    assert_close(fb.AdditiveBasis(term).gram()[1:, 1:] / own.max(), own / own.max(), 1e-10)


def test_an_inner_product_sees_the_narrow_features_of_terms_in_one_variable():
    spikes, inner = RadialBasis([0.3137, 0.77], 1e-6), fb.InnerProduct((0, 2))
    basis = fb.AdditiveBasis(CUBIC, SEASON, spikes, columns=(0, 0, 0))
    square = 1e-6 * np.sqrt(np.pi)
    assert_close(inner.gram(basis)[-2:, -2:] / square, np.eye(2), 1e-8)
    assert inner.norm(basis.function(np.eye(basis.size)[-1])) ** 2 == pytest.approx(square)

import pickle

import exact
import numpy as np
import pytest
import scipy.interpolate as si
import scipy.sparse
from cases import EPS, RULES, SPACINGS, assert_close, from_r, knots, points_inside, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb


def test_the_worked_example():
    t, x = [0, 0.25, 0.5, 0.75, 1], np.linspace(-0.5, 1.5, 65)
    steps, hats, bumps = (fb.BSplineBasis(t, k, "zero") for k in range(3))
    assert (steps.size, hats.size, bumps.size) == (4, 3, 2)
    np.testing.assert_array_equal(steps.design_matrix([0, 0.3, 0.5, 1]).toarray(), np.eye(4))
    first_hat = np.maximum(np.minimum(4 * x, 2 - 4 * x), 0)
    np.testing.assert_array_equal(hats.design_matrix(x).toarray()[:, 0], first_hat)
    assert_close(bumps.design_matrix([0.125, 0.5]).toarray(), [[0.125, 0], [0.5, 0.5]])


def test_matches_r_spline_design():
    data = from_r("spline_design")
    for case, result in zip(data["inputs"]["cases"], data["expected"]["cases"], strict=True):
        t, k, x, nu = case["knots"], case["degree"], np.array(case["x"]), case["deriv"]
        expected = np.array(result["matrix"], float)
        got = fb.BSplineBasis(t, k, "zero" if case["outer_ok"] else "raise").design_matrix(x, nu)
        # R has a zero row at the last knot for the top derivative, where we take the left limit.
        compared = (x != t[-1]) | (nu < k) | (k == 0) | ("last_row_left_limit" in result)
        expected[-1] = result.get("last_row_left_limit", expected[-1])
        assert_close(got.toarray()[compared], expected[compared], data["tolerance"]["matrix"])


def test_quantile_knots_match_r_bs():
    data = from_r("bs_ns_basis")
    x, x_new = data["inputs"]["x"], data["inputs"]["x_new"]
    for case, result in zip(data["inputs"]["cases"][:3], data["expected"]["cases"], strict=False):
        dropped = int(not case["intercept"])
        basis = fb.BSplineBasis.quantile(x, case["df"] + dropped, case["degree"], extrapolate=True)
        assert_close(basis.design_matrix(x).toarray()[:, dropped:], result["matrix"], 1e-12)
        assert_close(basis.design_matrix(x_new).toarray()[:, dropped:], result["matrix_new"], 1e-12)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("k", [0, 1, 2, 3, 5, 11])
def test_weights_match_rational_arithmetic(k, spacing, rng):
    t = knots(spacing, k, rng, pieces=6)
    x = points_inside(t, k, rng)
    for nu in (0, 1, k):
        for point, first, values in zip(x, *fb.BSplineBasis(t, k).nonzero(x, nu), strict=True):
            assert first == exact.span_of(t, k, point) - k
            truth = np.array(exact.weights(t, k, first + k, point, nu), float)
            assert_close(values, truth, (8 if nu == 0 else 64) * EPS)


@given(seeds, st.integers(0, 12), st.sampled_from(SPACINGS))
def test_a_partition_of_unity(rng, k, spacing):
    t = knots(spacing, k, rng)
    _, values = fb.BSplineBasis(t, k).nonzero(points_inside(t, k, rng))
    assert values.min() >= 0
    assert np.abs(values.sum(axis=1) - 1).max() <= (k + 1) * EPS


def test_a_long_design_matrix_is_scipys(rng):
    t, x = knots("random", 3, rng, 500), rng.random(100_003)
    got, expected = fb.BSplineBasis(t, 3).design_matrix(x), si.BSpline.design_matrix(x, t, 3)
    assert isinstance(got, scipy.sparse.csr_array)
    got.check_format()
    np.testing.assert_array_equal(got.indices, expected.indices)
    np.testing.assert_array_equal(got.indptr, expected.indptr)
    assert_close(got.data, expected.data)


@pytest.mark.parametrize("pieces", [1, 8])
@pytest.mark.parametrize("k", [0, 1, 3, 11])
@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "raise"])
def test_the_matrix_and_the_function_obey_one_rule(rule, k, pieces, rng):
    t = knots("unclamped", k, rng, pieces)
    basis = fb.BSplineBasis(t[: k + 1 + pieces] if rule == "zero" else t, k, rule)
    c, x = rng.normal(size=basis.size), np.r_[rng.uniform(-4, 4, 100), t, np.nan]
    for nu in (0, 1, 2, k + 1):
        matrix = basis.design_matrix(x, nu)
        matrix.check_format()
        assert_close(matrix @ c, basis.function(c)(x, nu), 1e-11)
    first, _ = basis.nonzero([np.nan, np.inf, -np.inf, 1e308, -1e308])
    assert ((first >= 0) & (first < basis.size)).all()


@pytest.mark.parametrize("size", [1, 2, 3, 10])
@pytest.mark.parametrize("k", [0, 1, 2, 3, 5])
def test_a_periodic_basis_wraps_smoothly(k, size, rng):
    basis = fb.BSplineBasis.uniform(1, 3.5, size, k, periodic=True)
    assert basis.size == size == len(basis.t) - 2 * k - 1
    c, x = rng.normal(size=size), rng.uniform(-9, 9, 100)
    expected = si.BSpline(basis.t, np.resize(c, size + k), k, "periodic")(x)
    first, values = basis.nonzero(x)
    assert_close((values * c[(first[:, None] + np.arange(k + 1)) % size]).sum(axis=1), expected)
    assert_close(pickle.loads(pickle.dumps(basis)).design_matrix(x) @ c, expected)
    s = basis.function(c)
    assert_close(s(x), expected)
    for nu in range(k):
        assert s(1.0, nu) == pytest.approx(s(3.5, nu), rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("nu", [0, 1, 3, 4])
@pytest.mark.parametrize(
    "basis",
    [
        fb.BSplineBasis([0, 0, 0, 0, 1, 1, 2.5, 4, 4, 4, 4], 3),
        fb.BSplineBasis([0, 0.5, 1, 2.5, 3, 4], 3, "zero"),
        fb.BSplineBasis.uniform(0, 4, 2, periodic=True),
    ],
    ids=repr,
)
def test_gram_matches_fine_quadrature_at_any_origin(basis, nu):
    nodes, weights = np.polynomial.legendre.leggauss(6)
    x = np.add.outer(np.arange(0.25, 4, 0.5), nodes / 4).ravel()
    matrix = basis.design_matrix(x, nu).toarray()
    moved = fb.BSplineBasis(basis.t + 1e12, 3, basis.extrapolate, periodic=basis.periodic)
    assert_close(moved.gram(nu).toarray(), matrix.T * np.tile(weights / 4, 8) @ matrix)


def test_ties_in_quantile_knots():
    x = [0, 1, 2, 3, 3, 3, 3, 3]
    assert_close(fb.BSplineBasis.quantile(x, 5, 2).design_matrix(x).sum(axis=1), np.ones(8))


def test_nonzero_keeps_the_shape_of_x():
    basis = fb.BSplineBasis.uniform(0, 1, 6, 2)
    assert [part.shape for part in basis.nonzero(np.zeros((2, 5)))] == [(2, 5), (2, 5, 3)]
    first, values = basis.nonzero(1.0)
    assert (first, list(values)) == (3, [0, 0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fb.BSplineBasis.uniform(0, 1, 3), "size of at least 4"),
        (lambda: fb.BSplineBasis.uniform(1, 1, 5), "less than hi"),
        (lambda: fb.BSplineBasis.uniform(0, np.inf, 5), "finite"),
        (lambda: fb.BSplineBasis.uniform(0, 1, 10**12), "at most 536,870,912 knots"),
        (lambda: fb.BSplineBasis.quantile([2, 2], 5), "two distinct"),
        (lambda: fb.BSplineBasis.quantile([0, np.nan, 1], 5), r"x\[1\] is nan"),
        (lambda: fb.BSplineBasis([0, 0, 1, 2, 2], 1, periodic=True), r"t\[0\] must be -1.0"),
        (lambda: fb.BSplineBasis.uniform(0, 1, 5).design_matrix([0, 2]), "outside the domain"),
        (lambda: fb.BSplineBasis.uniform(0, 1, 5).design_matrix(np.eye(2)), "one-dimensional"),
        (lambda: fb.BSplineBasis.uniform(0, 1, 5).function([1, 2]), "5 entries"),
    ],
)
def test_bad_requests_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

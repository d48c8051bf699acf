import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, knots, published, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb

SOLVERS = ["auto", "cholesky", "qr", "svd"]
BASES = {
    **{f"degree {k}": fb.BSplineBasis.uniform(0, 1, 14, k) for k in (0, 1, 3, 5, 9)},
    **{f"periodic {n}": fb.BSplineBasis.uniform(0, 0.7, n, periodic=True) for n in (1, 3, 8, 21)},
    "linear outside": fb.BSplineBasis.uniform(0.2, 0.8, 7, extrapolate="linear"),
    "zero outside": fb.BSplineBasis(np.linspace(0.1, 0.9, 9), 3, "zero"),
    "one bump": fb.BSplineBasis(np.linspace(0.1, 0.9, 5), 3, "zero"),
}
GAP_X = np.array([0, 0.2, 0.4, 0.6, 3.4, 3.6, 3.8, 4])
GAP_BASIS = fb.BSplineBasis([0, 0, 1, 2, 3, 4, 4], 1)


def dense_fit(x, y, basis, weights=None):
    root = np.ones(len(x)) if weights is None else np.sqrt(weights)
    matrix = basis.design_matrix(x).toarray() * root[:, None]
    return np.linalg.lstsq(matrix, (y.T * root).T, rcond=1e-12)[0]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", BASES)
def test_matches_the_dense_solution(name, solver, rng):
    basis, x = BASES[name], rng.random(500)
    weights = rng.random(500) * (rng.random(500) > 0.1)
    for y, w in [(3 + rng.random(500), None), (rng.normal(size=(500, 3)) * [1, 1j, 2], weights)]:
        r, expected = fb.fit(x, y, basis, weights=w, solver=solver), dense_fit(x, y, basis, w)
        assert_close(r.coef, expected, 1e-10)
        assert_close(r.fitted, basis.design_matrix(x) @ expected, 1e-11)
        np.testing.assert_array_equal(r.residuals, y - r(x))
        assert r.rank == basis.size
        assert solver in ("auto", r.solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_titanium(solver):
    data = published("titanium")
    x, y, tolerance = data["inputs"]["x"], data["inputs"]["y"], data["tolerance"]["all"]
    for case, result in zip(data["inputs"]["cases"], data["expected"]["cases"], strict=True):
        r = fb.fit(x, y, fb.BSplineBasis(case["knots"], case["degree"]), solver=solver)
        assert_close(r.coef, result["coefficients"], tolerance)
        assert_close(r.fitted, result["fitted"], tolerance)
        assert_close(r.residuals @ r.residuals, result["rss"], tolerance)


@pytest.mark.parametrize("solver", ["auto", "qr"])
def test_many_rows_match_scipy_on_any_number_of_threads(solver, rng, set_threads):
    t, x = knots("random", 3, rng, 40), rng.random(300_000)
    y, order = np.sin(9 * x) + rng.normal(size=len(x)), x.argsort()
    results = []
    for threads in (1, 3):
        set_threads(threads)
        results.append(fb.fit(x, y, fb.BSplineBasis(t, 3), solver=solver).coef)
    np.testing.assert_array_equal(*results)
    assert_close(results[0], si.make_lsq_spline(x[order], y[order], t).c, 1e-11)


def test_auto_keeps_ten_digits_as_the_problem_worsens(rng):
    basis, c, chosen = fb.BSplineBasis.uniform(0, 1, 4), rng.normal(size=4), []
    for reach in (1, 0.5, 0.2, 0.1, 0.05):
        x = 0.5 + reach * rng.uniform(-0.5, 0.5, 1000)
        r = fb.fit(x, basis.function(c)(x), basis)
        assert_close(r.coef, c, 1e-10)
        chosen.append(r.solver)
    assert (chosen[0], chosen[-1]) == ("cholesky", "qr")


@pytest.mark.parametrize("heavy", [1e8, 1e40])
def test_a_heavy_weight_pins_its_point(heavy, rng):
    x, y, basis = rng.random(60), rng.normal(size=60), BASES["degree 3"]
    r = fb.fit(x, y, basis, weights=np.where(np.arange(60) == 30, heavy, 1))
    matrix = basis.design_matrix(x).toarray()
    pinned = np.block([[matrix.T @ matrix, matrix[30:31].T], [matrix[30], 0]])
    expected = np.linalg.solve(pinned, np.r_[matrix.T @ y, y[30]])[:-1]
    assert_close(r.coef, expected, max(100 / heavy, 1e-10))


@given(seeds, st.sampled_from(SOLVERS), *[st.integers(-250, 250)] * 3)
def test_units_do_not_matter(rng, solver, x_power, y_power, weight_power):
    x, y, weights = rng.random(200), rng.normal(size=200), rng.random(200)
    plain = fb.fit(x, y, fb.BSplineBasis.uniform(0, 1, 8), weights=weights, solver=solver)
    a, b, w = 10.0**x_power, 10.0**y_power, 10.0**weight_power
    basis = fb.BSplineBasis.uniform(0, a, 8)
    assert_close(
        fb.fit(a * x, b * y, basis, weights=w * weights, solver=solver).coef / b, plain.coef, 1e-11
    )


def test_a_large_mean_costs_no_digits(rng):
    x, y, basis = rng.random(5000), rng.integers(0, 9, 5000), BASES["degree 5"]
    moved = fb.fit(x, y + 1e12, basis).coef - 1e12
    assert np.abs(moved - fb.fit(x, y, basis).coef).max() <= np.spacing(1e12)


@pytest.mark.parametrize("solver", SOLVERS[:3])
def test_singular_problems_are_refused_with_their_cause(solver):
    with pytest.raises(ValueError, match=r"no data lie in \(1.0, 3.0\), under basis function 2"):
        fb.fit(GAP_X, 2 * GAP_X + 1, GAP_BASIS, solver=solver)
    x = np.repeat([0.1, 0.5, 0.9], 1000)
    with pytest.raises(ValueError, match="3 distinct points leave 4 coefficients undetermined"):
        fb.fit(x, x, fb.BSplineBasis.uniform(0, 1, 4), solver=solver)
    x = np.r_[0.1, 0.2, 0.3, 0.4, np.full(50, 2.7), 3.3]
    with pytest.raises(ValueError, match=r"too few distinct points lie in and near \([123].0, "):
        fb.fit(x, x, GAP_BASIS, solver=solver)


@given(seeds, st.integers(1, 5), st.integers(2, 40), st.booleans())
def test_svd_gives_the_minimum_norm(rng, k, n, periodic):
    basis = fb.BSplineBasis.uniform(0, 1, 30, k, periodic=periodic)
    x, y = rng.integers(0, 21, n) / 20, 5 + rng.normal(size=n)
    r = fb.fit(x, y, basis, solver="svd")
    assert_close(r.coef, dense_fit(x, y, basis), 1e-10)
    assert r.rank == len(set(x % 1 if periodic else x))


def test_omitted_rows_keep_their_places(rng):
    x, y, weights = rng.random((3, 100))
    x[3], y[5], weights[7], x[5] = np.nan, np.inf, np.nan, 99
    kept = ~np.isin(np.arange(100), [3, 5, 7])
    r = fb.fit(x, y, BASES["degree 1"], weights=weights, nan_policy="omit")
    clean = fb.fit(x[kept], y[kept], BASES["degree 1"], weights=weights[kept])
    np.testing.assert_array_equal(r.residuals[kept], clean.residuals)
    assert np.isnan(r.fitted[~kept]).all()


def test_a_fit_owns_its_rows_and_pickles(rng):
    x, y = rng.random((2, 100))
    r = fb.fit(x, y, BASES["degree 3"])
    expected = y - r.function(x)
    x[:], y[:] = 0, 0
    for result in (r, pickle.loads(pickle.dumps(r))):
        np.testing.assert_array_equal(result.residuals, expected)
        assert not result.coef.flags.writeable
        assert not result.fitted.flags.writeable


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [0, np.nan, 1]}, r"x\[1\] is nan"),
        ({"y": [[0], [1], [np.inf]]}, r"y\[2, 0\] is inf"),
        ({"y": [0, 1]}, "3 points, so y"),
        ({"x": [], "y": []}, "nothing to fit"),
        ({"x": [0, 0.5, 2]}, "outside the domain"),
        ({"x": [0, 0.5, 2], "basis": fb.BSplineBasis([0, 1], 0, False)}, "outside the domain"),
        ({"x": [0, 1, 1e200], "basis": fb.BSplineBasis([0, 0, 1, 1], 1, True)}, "overflows"),
        ({"weights": [1, -1, 1]}, r"weights\[1\] is -1.0"),
        ({"weights": [1, 1]}, "3 points, so weights"),
        ({"weights": [0, 0, 0]}, "no data of positive weight"),
        ({"solver": "lu"}, "solver must be"),
        ({"nan_policy": "skip"}, "nan_policy must be"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    good = {"x": [0, 0.5, 1], "y": [1, 2, 3], "basis": fb.BSplineBasis.uniform(0, 1, 2, 1)}
    with pytest.raises(ValueError, match=message):
        fb.fit(**good | change)


def test_a_number_is_not_taken_for_a_flag():
    x, basis = np.linspace(0, 1, 9), fb.BSplineBasis.uniform(0, 1, 4)
    with pytest.raises(TypeError, match="intercept must be True or False, but is 2"):
        fb.fit(x, x, basis, intercept=2)
    with pytest.raises(TypeError, match="noise must be True or False, but is 2"):
        fb.fit(x, x, basis).predict(x, return_std=True, noise=2)

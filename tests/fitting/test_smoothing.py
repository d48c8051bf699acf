import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, seeds
from dense_fits import cardinal_splines, curvature_penalty, reml_score, solve_densely
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb

TIED_X, TIED_Y = np.array([0, 1, 2, 2, 3, 4.0]), [0, 1, 1, 3, 3, 4]


def in_many_digits(x, y, lam):
    """The values at distinct, sorted x, by Reinsch's five-diagonal system in 80 digits."""
    with localcontext(prec=80):
        x, y = (np.array([Decimal(value) for value in column]) for column in (x, y))
        h, lam = np.diff(x), Decimal(lam)
        a, c = 1 / h[:-1], 1 / h[1:]
        b = -a - c
        main, right = (h[:-1] + h[1:]) / 3 + lam * (a * a + b * b + c * c), np.diff(np.diff(y) / h)
        near = np.r_[h[1:-1] / 6 + lam * (b[:-1] * a[1:] + c[:-1] * b[1:]), 0, 0]
        far, n = np.r_[lam * c[:-2] * a[2:], 0, 0], len(main)
        main, right, second = np.r_[main, 1, 1], np.r_[right, 0, 0], np.zeros(n + 2, object)
        for i in range(n):
            for j, entry in ((i + 1, near[i]), (i + 2, far[i])):
                main[j] -= entry * entry / main[i]
                right[j] -= entry * right[i] / main[i]
            near[i + 1] -= near[i] * far[i] / main[i]
        for i in reversed(range(n)):
            second[i] = (right[i] - near[i] * second[i + 1] - far[i] * second[i + 2]) / main[i]
        jumps = np.diff(np.r_[0, np.diff(np.r_[0, second[:n], 0]) / h, 0])
        return (y - lam * jumps).astype(float)


@given(seeds, st.integers(3, 70), st.integers(-5, 1))
def test_reports_match_the_dense_formulas(rng, count, power):
    sites, lam = np.cumsum(0.2 + rng.random(count)) / 8, 10.0**power
    x = rng.permutation(np.r_[sites, rng.choice(sites, 5), rng.uniform(-1, sites[-1] + 1, 3)])
    weights = np.isin(x, sites) * (0.5 + 3 * rng.random(len(x)))
    y, points = rng.normal(size=(len(x), 2)), rng.uniform(-1, sites[-1] + 1, 20)
    r = fb.smooth(x, y, weights=weights, lam=lam)
    dense = solve_densely(cardinal_splines(sites, x), y, lam * curvature_penalty(sites), weights)
    for name in ("fitted", "edf", "sigma", "gcv"):
        assert_close(getattr(r, name), getattr(dense, name), 1e-8)
    assert_close(r.leverage, dense.hat.diagonal(), 1e-8)
    assert_close(r.hat @ np.eye(len(x)), dense.hat, 1e-8)
    assert_close(
        r.hat.T @ sites[0:1].repeat(len(x)) * weights, dense.hat.sum(0) * sites[0] * weights, 1e-6
    )
    for nu in (0, 1, 2):
        rows = cardinal_splines(sites, points.clip(sites[0], sites[-1]) if nu == 2 else points, nu)
        mean, std = r.predict(points, nu, return_std=True)
        np.testing.assert_allclose(mean, rows @ dense.coef, rtol=1e-7, atol=1e-7)
        np.testing.assert_allclose(std, dense.std(rows), rtol=1e-7, atol=1e-7)
    to_splines = fb.interpolate(sites, np.eye(count), bc="natural").c
    assert_close(r.coef_std, dense.std(to_splines), 1e-7)


def test_matches_scipy_and_the_banded_fit(rng):
    x = np.sort(rng.random(60))
    y, weights = np.sin(6 * x) + 0.2 * rng.normal(size=60), 1 + rng.random(60)
    r = fb.smooth(x, y, weights=weights, lam=1e-4)
    assert_close(r.fitted, si.make_smoothing_spline(x, y, weights, 1e-4)(x), 1e-9)
    for method in ("reml", "gcv"):
        r = fb.smooth(x, y, weights=weights, lam=method)
        banded = fb.fit(x, y, fb.NaturalBasis(x), weights=weights, penalty="derivative", lam=method)
        assert_close([r.lam / banded.lam, r.loocv / banded.loocv], [1, 1], 1e-6)


def test_reml_is_the_dense_optimum(rng):
    sites = np.linspace(0, 1, 40)
    x = np.r_[sites, sites[::3]]
    y = np.sin(6 * x) + 0.2 * rng.normal(size=len(x))
    matrix, penalty, lam = cardinal_splines(sites, x), curvature_penalty(sites), fb.smooth(x, y).lam
    scores = [
        reml_score(matrix, y, lam * step * penalty, 38) for step in (1, 0.999, 1.001, 1e-3, 1e3)
    ]
    assert np.argmin(scores) == 0


@pytest.mark.parametrize("lam", [1e-20, 1e-12, 1e-3, 1e4, 1e15])
def test_near_ties_and_any_lam_cost_no_digits(lam, rng):
    x = np.sort(rng.random(5000))
    x = np.sort(np.r_[x, x[[0, 700, -1]] + [1e-13, 1e-9, 1e-12]])
    y = np.sin(9 * x) + rng.normal(size=len(x))
    assert_close(fb.smooth(x, y, lam=lam).fitted, in_many_digits(x, y, lam), 1e-9)


def test_a_million_random_points(rng):
    x = rng.random(10**6)
    y = np.sin(9 * x) + rng.normal(size=len(x))
    r = fb.smooth(x, y)
    # With so few degrees of freedom, fewer knots hold the same function. The variance of an end
    # slope converges only as the spacing there, so they crowd toward the ends.
    shares = np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, 2000)) ** 2) ** 2
    knots = np.unique(x.min() + np.ptp(x) * shares.round(6))
    small = fb.fit(x, y, fb.NaturalBasis(knots), penalty="derivative", lam=r.lam)
    points = np.linspace(-0.2, 1.2, 50)
    assert_close(r.predict(points, return_std=True), small.predict(points, return_std=True), 1e-5)
    assert_close(r.leverage.sum(), r.edf, 1e-10)
    assert max(abs(r.residuals.mean()), abs((r.residuals * x).mean())) < 1e-12
    assert_close(fb.smooth(x, y, lam=1e20).fitted, np.polyval(np.polyfit(x, y, 1), x), 1e-11)


@pytest.mark.parametrize("lam", [0, 1e-9, 1, 1e15, 1e300, "gcv", None])
def test_ties_and_lines(lam):
    points = np.linspace(-2, 6, 17)
    assert_close(fb.smooth(TIED_X, TIED_Y, lam=lam)(points), points, 1e-12)
    x = np.linspace(0, 1, 30)
    assert_close(fb.smooth(x, 3 * x + 1, lam=lam).fitted, 3 * x + 1, 1e-13)
    assert_close(fb.smooth([1, 0], [5, 3], lam=lam)(points), 3 + 2 * points)


def test_gcv_interpolates_only_what_is_free_of_noise(rng):
    """On random x, the limit of GCV at lam = 0 is below its valley in about one draw of ten."""
    by_chance = 0
    for x in rng.random((40, 100)):
        y = np.sin(6 * x) + 0.3 * rng.normal(size=100)
        r = fb.smooth(x, y, lam="gcv")
        assert r.edf < 40
        assert r.gcv <= min(fb.smooth(x, y, lam=r.lam * step).gcv for step in (0.99, 1.01))
        by_chance += fb.smooth(x, y, df=99.9).gcv < r.gcv
    assert by_chance > 0
    assert fb.smooth(x, np.sin(60 * x), lam="gcv").edf > 80


def test_a_near_tie():
    r = fb.smooth(TIED_X + np.array([0, 0, 0, 1e-15, 0, 0]), TIED_Y, lam=1)
    assert_close([r(2.0), r.predict(2.0, 1)], [2, 1], 1e-12)


def test_no_smoothing_interpolates(rng):
    x, y, points = np.sort(rng.random(20)), rng.normal(size=20), rng.uniform(-1, 2, 30)
    for options in ({"lam": 0}, {"df": 20}):
        assert_close(fb.smooth(x, y, **options)(points), cardinal_splines(x, points) @ y, 1e-9)
    r = fb.smooth(np.r_[x, x], np.r_[y + 1, y - 1], lam=1e-22)
    expected = np.linalg.norm(cardinal_splines(x, points), axis=1)
    assert_close(r.predict(points, return_std=True)[1], expected, 1e-7)


@pytest.mark.parametrize("method", ["gcv", "reml"])
def test_units_do_not_matter(method, rng):
    u = np.linspace(0, 1, 60)
    y = np.sin(6 * u) + 0.2 * rng.normal(size=60)
    plain = fb.smooth(u, y, lam=method)
    for a in (1e-90, 1e-6, 1e6, 1e90):
        r = fb.smooth(a * (u + 3), (y + 1e4) / a, weights=np.full(60, 7.0), lam=method)
        assert_close(r.fitted * a - 1e4, plain.fitted, 1e-9)
        assert_close(r.lam / a**3 / 7, plain.lam, 1e-7)


@pytest.mark.parametrize("unit", [1e-120, 1e-6, 1e120])
def test_standard_errors_of_coefficients_do_not_depend_on_units(unit, rng):
    u = np.linspace(0, 1, 60)
    y = np.sin(6 * u) + 0.2 * rng.normal(size=60)
    assert_close(fb.smooth(unit * u, y, df=6).coef_std, fb.smooth(u, y, df=6).coef_std, 1e-7)


@pytest.mark.parametrize("nu", [2, 3, 4])
def test_standard_errors_of_high_derivatives_match_those_of_fit(nu, rng):
    x, y, at = np.linspace(5, 305, 30), rng.normal(size=30), [0, 17, 200, 304]
    peer = fb.fit(x, y, fb.NaturalBasis(x), penalty="derivative", lam=1e4)
    _, std = fb.smooth(x, y, lam=1e4).predict(at, nu, return_std=True)
    np.testing.assert_allclose(std, peer.predict(at, nu, return_std=True)[1], 1e-7)


@pytest.mark.parametrize("method", ["gcv", "reml"])
def test_three_points_give_their_line_in_any_units(method, rng):
    for a in (1e-6, 0.3, 1, 7, 1e6):
        x, y = a * rng.random((2, 3))
        assert fb.smooth(x, y, lam=method).edf == pytest.approx(2, abs=1e-4)


def test_omitted_rows_and_pickles(rng):
    x, y = rng.random((2, 30))
    x[3] = np.inf
    r = pickle.loads(pickle.dumps(fb.smooth(x, y, df=5, nan_policy="omit")))
    assert_close(np.nansum(r.leverage), 5, 1e-9)
    assert np.isnan([r.fitted[3], r.predict(np.nan, return_std=True)[1]]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones(6)}, "two distinct x"),
        ({"weights": [0, 0, 1, 1, 0, 0]}, "two distinct x of positive weight"),
        ({"weights": [1, 1, 1, -2, 1, 1]}, r"weights\[3\]"),
        ({"y": [0, 1, np.nan, 3, 4, 5]}, r"y\[2\] is nan"),
        ({"df": 5.5}, "from 2 to 5 degrees"),
        ({"df": 1.9}, "out of reach"),
        ({"df": 3, "lam": 1}, "only one"),
        ({"lam": [1, 2]}, "one number"),
        ({"x": np.ones((6, 2))}, "one-dimensional"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        fb.smooth(**{"x": TIED_X, "y": TIED_Y} | change)


@pytest.mark.parametrize("n", [20_001, 48 * 500, 48 * 500 + 1, 48 * 500 - 1])
@pytest.mark.parametrize("lam", [1e-14, 1e-3, 1e9])
def test_two_halves_that_meet_give_what_one_pass_does(n, lam, rng, monkeypatch):
    x, weights, at = rng.random(n), rng.lognormal(0, 2, n), rng.uniform(-0.2, 1.2, 50)
    y = np.sin(9 * x) + rng.normal(size=n)

    def report():
        fit = fb.smooth(x, y, weights=weights, lam=lam)
        return fit.coef, fit.edf, fit.sigma, fit.leverage, *fit.predict(at, return_std=True)

    halves = report()
    monkeypatch.setattr("fastbspline.fitting.filters._WORTH_HALVES", np.inf)
    for found, expected in zip(halves, report(), strict=True):
        assert_close(found, expected, 1e-10)


@pytest.mark.parametrize("lam", ["reml", "gcv"])
def test_neither_threads_nor_an_exact_line_change_the_choice_of_lam(lam, rng, set_threads):
    x, weights = rng.random(30_000), rng.lognormal(0, 2, 30_000)
    y = np.sin(9 * x) + rng.normal(size=len(x))
    set_threads(1)
    alone = fb.smooth(x, y, weights=weights, lam=lam)
    set_threads(2)
    np.testing.assert_array_equal(fb.smooth(x, y, weights=weights, lam=lam).coef, alone.coef)
    beside_a_line = fb.smooth(x, np.c_[y, 0.3 * x - 0.1], weights=weights, lam=lam)
    assert beside_a_line.lam == pytest.approx(alone.lam, rel=1e-9)

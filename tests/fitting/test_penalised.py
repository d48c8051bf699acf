"""Penalties, intercepts and everything that a fit reports, against dense formulas."""

import pickle

import numpy as np
import pytest
import scipy.linalg
from cases import EPS, assert_close, seeds
from dense_fits import dense_gram, design, difference_penalty, reml_score, solve_densely
from hypothesis import given, settings
from hypothesis import strategies as st

import fastbspline as fb
from fastbspline.bases import FourierBasis, LegendreBasis, RadialBasis

EVEN = fb.BSplineBasis(np.arange(-3, 13) / 9, 3)
PERIODIC = fb.BSplineBasis.uniform(0, 0.7, 11, periodic=True)
BUMPS = fb.BSplineBasis(np.linspace(0.1, 0.9, 11), 2, "zero")
BASES = {
    "even": EVEN,
    "periodic": PERIODIC,
    "short periodic": fb.BSplineBasis.uniform(0, 1, 3, periodic=True),
    "bumps": BUMPS,
    "uneven": fb.BSplineBasis(np.pad([0, 0.1, 0.15, 0.5, 0.5, 0.8, 1], 4, mode="edge"), 4),
    "natural": fb.NaturalBasis([0.1, 0.2, 0.4, 0.5, 0.7, 0.9]),
    "large natural": fb.NaturalBasis([0, 1e-3, 0.2, 0.3, 0.4, 0.4, 0.5, 0.6, 0.7, 0.9, 0.9, 1]),
    "small natural": fb.NaturalBasis([0.1, 0.4, 0.9]),
    "legendre": LegendreBasis(6, (0, 1)),
    "fourier": FourierBasis(3, (0, 1)),
    "radial": RadialBasis(np.linspace(0, 1, 6), 0.15),
}
PENALTIES = [
    *[(name, None, 0, np.zeros((basis.size,) * 2)) for name, basis in BASES.items()],
    *[(name, "ridge", 0, np.eye(basis.size)) for name, basis in BASES.items()],
    *[(name, "derivative", nu, dense_gram(BASES[name], nu)) for name in BASES for nu in (1, 2)],
    *[("even", "difference", order, difference_penalty(12, order)) for order in (1, 2, 5)],
    *[("periodic", "difference", n, difference_penalty(11, n, periodic=True)) for n in (1, 2, 3)],
    ("bumps", "difference", 2, difference_penalty(8, 2)),
]
each_penalty = pytest.mark.parametrize(
    ("name", "penalty", "order", "matrix"),
    PENALTIES,
    ids=[f"{n}-{p}-{o}" for n, p, o, _ in PENALTIES],
)


def noisy(rng, n=120, noise=0.3):
    x = rng.random(n)
    return x, 2 + np.sin(7 * x) + noise * rng.normal(size=n)


def check_report(r, dense, matrix, slopes, points, tolerance=1e-9):
    for name in ("fitted", "edf", "sigma", "gcv"):
        assert_close(getattr(r, name), getattr(dense, name), tolerance)
    identity = np.eye(len(dense.hat))
    assert_close(r.leverage, dense.hat.diagonal(), tolerance)
    assert_close(r.hat @ identity, dense.hat, tolerance)
    assert_close(r.hat.T @ identity[0], dense.hat[0], tolerance)
    assert_close(r.predict(points, return_std=True)[1], dense.std(matrix), tolerance)
    assert_close(
        r.predict(points, 1, return_std=True), [slopes @ dense.coef, dense.std(slopes)], tolerance
    )


@each_penalty
def test_reports_match_the_dense_formulas(name, penalty, order, matrix, rng):
    (x, y), basis, points = noisy(rng), BASES[name], rng.random(9)
    weights = 5 * rng.random(120) * (rng.random(120) > 0.1)
    lam = None if penalty is None else 3 / np.abs(matrix).max()
    dense = solve_densely(design(basis, x), y, (lam or 0) * matrix, weights)
    for solver in ("auto", "cholesky", "svd"):
        r = fb.fit(
            x, y, basis, weights=weights, penalty=penalty, order=order, lam=lam, solver=solver
        )
        check_report(r, dense, design(basis, points), design(basis, points, 1), points)
        assert_close(r.coef, dense.coef, 1e-9)
        assert_close(r.coef_std, dense.std(np.eye(basis.size)), 1e-9)
        assert (r.lam, r.intercept, r.rank) == (lam, 0, basis.size)


@each_penalty
def test_the_sparse_penalties_of_large_bases(name, penalty, order, matrix, rng, monkeypatch):
    monkeypatch.setattr("fastbspline.fitting.penalties._MOST_DENSE", 0)
    (x, y), lam = noisy(rng), None if penalty is None else 3 / np.abs(matrix).max()
    r = fb.fit(x, y, BASES[name], penalty=penalty, order=order, lam=lam)
    assert_close(r.coef, solve_densely(design(BASES[name], x), y, (lam or 0) * matrix).coef, 1e-9)


@each_penalty
def test_an_intercept(name, penalty, order, matrix, rng):
    (x, y), basis, points, weights = noisy(rng), BASES[name], rng.random(9), 1 + rng.random(120)
    lam = None if penalty is None else 3 / np.abs(matrix).max()
    r = fb.fit(x, y, basis, weights=weights, intercept=True, penalty=penalty, order=order, lam=lam)
    free = np.eye(basis.size + 1)
    if name not in ("bumps", "radial") and penalty != "ridge":
        free = scipy.linalg.null_space([np.r_[weights @ design(basis, x), 0]])
        assert_close(r.intercept, np.average(y, weights=weights))

    def rows(at, nu=0, level=1):
        return np.c_[design(basis, at, nu), np.full(len(at), level * (nu == 0))] @ free

    dense = solve_densely(rows(x), y, free.T @ np.pad((lam or 0) * matrix, (0, 1)) @ free, weights)
    check_report(r, dense, rows(points), rows(points, 1), points)
    assert_close(np.r_[r.coef, r.intercept], free @ dense.coef, 1e-9)
    np.testing.assert_allclose(r.coef_std**2, dense.std(free[:-1]) ** 2, rtol=1e-8, atol=1e-16)
    term = rows(points, level=0)
    assert_close(
        r.terms[0].predict(points, return_std=True), [term @ dense.coef, dense.std(term)], 1e-9
    )


def test_the_least_norm_leaves_the_intercept_free(rng):
    (x, y), basis = noisy(rng, 6), EVEN
    r, matrix = fb.fit(x, y, basis, intercept=True, solver="svd"), design(basis, x)
    assert_close(r.coef, np.linalg.pinv(matrix - matrix.mean(axis=0), 1e-12) @ (y - y.mean()), 1e-9)
    assert_close(r.fitted, y, 1e-9)
    assert np.isnan(r.sigma)
    with pytest.raises(ValueError, match="interpolates its 6 rows"):
        r.predict(x, return_std=True)


def test_leave_one_out_and_new_observations(rng):
    (x, y), weights = noisy(rng, 30), 1 + rng.random(30)
    options = {"penalty": "difference", "lam": 0.5}
    r = fb.fit(x, y, EVEN, weights=weights, **options)
    errors = [
        y[i] - fb.fit(x, y, EVEN, weights=weights * (x != x[i]), **options)(x[i]) for i in range(30)
    ]
    assert_close(r.loocv, np.average(np.square(errors), weights=weights), 1e-11)
    (_, std), (_, wider) = (r.predict(0.3, return_std=True, noise=flag) for flag in (False, True))
    assert_close(wider**2, std**2 + r.sigma**2)
    assert r.predict(np.full((2, 3), np.nan), return_std=True)[1].shape == (2, 3)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("method", ["reml", "gcv"])
@pytest.mark.parametrize(
    ("name", "penalty", "rank"),
    [
        ("even", "difference", 10),
        ("periodic", "derivative", 10),
        ("natural", "derivative", 4),
        ("bumps", "derivative", 8),
        ("radial", "ridge", 6),
        ("legendre", "derivative", 5),
    ],
)
def test_lam_is_the_best_on_a_fine_grid(name, penalty, rank, method, intercept, rng):
    (x, y), basis = noisy(rng), BASES[name]
    roughness = next(m for n, p, order, m in PENALTIES if (n, p) == (name, penalty) and order != 1)
    matrix = design(basis, x)
    if intercept and name in ("bumps", "radial"):
        matrix, roughness = np.c_[matrix, np.ones(120)], np.pad(roughness, (0, 1))

    def score(lam):
        if method == "gcv":
            return solve_densely(matrix, y, lam * roughness).gcv
        return reml_score(matrix, y, lam * roughness, rank)

    lam = fb.fit(x, y, basis, intercept=intercept, penalty=penalty, lam=method).lam
    others = np.r_[np.geomspace(1e-6, 1e6, 49) / np.abs(roughness).max(), lam * 0.999, lam * 1.001]
    assert score(lam) <= min(map(score, others)) + 1e-9


def test_the_deeper_of_two_valleys_is_found():
    x, basis = np.linspace(0, 1, 300), fb.BSplineBasis(np.arange(-3, 84) / 80, 3)
    noise, found = np.random.default_rng(1).normal(size=300), []
    for ripple in (0.8, 1.1):
        y = 3 * np.sin(5 * x) + ripple * np.sin(100 * x) + noise
        fits = [
            fb.fit(x, y, basis, penalty="difference", lam=lam)
            for lam in np.geomspace(1e-3, 1e5, 50)
        ]
        scores = np.array([r.gcv for r in fits])
        assert np.count_nonzero(np.diff(np.sign(np.diff(scores))) > 0) == 2
        found.append(fb.fit(x, y, basis, penalty="difference", lam="gcv"))
        assert found[-1].gcv <= scores.min()
    assert found[0].edf < 15 < 30 < found[1].edf


@pytest.mark.parametrize("df", [2, 2.001, 5.5, 11.99, 12])
def test_df_is_met(df, rng):
    x, y = noisy(rng)
    r = fb.fit(x, y, EVEN, penalty="derivative", df=df)
    assert_close(r.edf, df, 1e-8)
    assert_close(fb.fit(x, y, EVEN, penalty="derivative", lam=r.lam).fitted, r.fitted, 1e-10)


@settings(max_examples=15)
@given(seeds, st.sampled_from(["reml", "gcv"]), *[st.integers(-40, 40)] * 3)
def test_chosen_smoothness_does_not_depend_on_units(rng, method, x_power, y_power, weight_power):
    (x, y), weights = noisy(rng), 1 + rng.random(120)
    a, b, w = 10.0**x_power, 10.0**y_power, 10.0**weight_power
    plain, scaled = (
        fb.fit(
            at,
            values,
            fb.BSplineBasis.quantile(at, 15),
            weights=own,
            penalty="derivative",
            lam=method,
        )
        for at, values, own in [(x, y, weights), (a * (x + 100), b * (y + 1e4), w * weights)]
    )
    assert_close(scaled.fitted / b - 1e4, plain.fitted, 1e-8)
    assert_close(scaled.lam / a**3 / w, plain.lam, 1e-6)
    assert_close(scaled.sigma / b / np.sqrt(w), plain.sigma, 1e-8)


@pytest.mark.parametrize("penalty", ["difference", "derivative"])
@pytest.mark.parametrize("lam", [1e-12, 1, 1e8, 1e15, 1e100, "reml", "gcv"])
def test_a_line_is_kept_at_any_lam(penalty, lam, rng):
    x = np.r_[0, np.sort(rng.random(28)) ** 2, 1]
    clamped, quantile = fb.BSplineBasis.uniform(0, 1, 10), fb.BSplineBasis.quantile(x, 12)
    for basis in (clamped, quantile, fb.NaturalBasis.quantile(x, 9)):
        assert_close(fb.fit(x, 3 * x + 1, basis, penalty=penalty, lam=lam).fitted, 3 * x + 1, 1e-12)


@pytest.mark.parametrize("size", [10, 300])
@pytest.mark.parametrize("penalty", ["difference", "derivative"])
def test_a_huge_lam_gives_the_regression_line(penalty, size, rng):
    x, y = noisy(rng)
    r = fb.fit(x, y, fb.BSplineBasis.uniform(0, 1, size), penalty=penalty, lam=1e25)
    matrix, points = np.c_[np.ones(120), x], x[:7]
    dense = solve_densely(matrix, y, 0)
    check_report(r, dense, matrix[:7], np.tile([0, 1], (7, 1)), points, 1e-7)


@pytest.mark.parametrize("lam", [1e-8, 1e-14, 1e-22, 1e-30])
def test_a_tiny_lam_interpolates_the_means_at_ties(lam, rng):
    x = np.repeat(np.arange(12) / 11, 3)
    y, basis = rng.normal(size=36), fb.BSplineBasis(np.arange(-3, 44) / 40, 3)
    r, matrix = fb.fit(x, y, basis, penalty="difference", lam=lam), design(basis, x[::3])
    system = np.block([[difference_penalty(43, 2), matrix.T], [matrix, np.zeros((12, 12))]])
    expected = np.linalg.solve(system, np.r_[np.zeros(43), y.reshape(12, 3).mean(axis=1)])[:43]
    assert_close(r.coef, expected, 1e-7)
    assert_close(r.edf, 12, 1e-7)
    # A leverage holds the square of its row's rounding over lam.
    assert_close(r.leverage, np.full(36, 1 / 3), 1e-7 + EPS**2 / lam)


def test_a_penalty_bridges_a_gap():
    x = np.array([0, 0.2, 0.4, 0.6, 3.4, 3.6, 3.8, 4])
    for lam in (None, 1e-9, 1, 1e9):
        r = fb.fit(
            x, 2 * x + 1, fb.BSplineBasis([0, 0, 1, 2, 3, 4, 4], 1), penalty="difference", lam=lam
        )
        assert_close(r.coef, [1, 3, 5, 7, 9], 1e-12)


def test_ties_in_quantile_knots_are_bridged():
    x = np.r_[0:8, np.full(14, 8.0)]
    r = fb.fit(x, 2 * x + 1, fb.BSplineBasis.quantile(x, 9), penalty="difference", lam=10)
    assert_close(r.fitted, 2 * x + 1, 1e-12)


def test_columns_share_one_lam_whatever_their_units(rng):
    x, y = noisy(rng)
    other = np.cos(4 * x) + rng.normal(size=120)
    r = fb.fit(x, np.c_[y, other], EVEN, penalty="difference")
    scaled = fb.fit(x, np.c_[1e9 * y, other, np.ones(120)], EVEN, penalty="difference")
    assert_close(scaled.lam, r.lam, 1e-8)
    alone = fb.fit(x, other, EVEN, penalty="difference", lam=r.lam)
    assert_close(
        r.predict(x, return_std=True)[1][:, 1], alone.predict(x, return_std=True)[1], 1e-10
    )
    turned = [
        fb.fit(x, (y + 1j * other) * turn, EVEN, penalty="difference") for turn in (1, 0.6 + 0.8j)
    ]
    assert_close(turned[1].fitted, turned[0].fitted * (0.6 + 0.8j), 1e-8)
    assert_close(turned[0].hat @ (y + 1j * other), turned[0].fitted, 1e-12)


def test_bands_cover_the_truth():
    rng, x, covered = np.random.default_rng(3), np.linspace(0, 1, 200), []
    for _ in range(30):
        r = fb.fit(x, np.sin(7 * x) + 0.3 * rng.normal(size=200), EVEN, penalty="difference")
        mean, std = r.predict(x, return_std=True)
        covered.append(np.abs(mean - np.sin(7 * x)) < 1.96 * std)
    assert 0.92 < np.mean(covered) < 0.985


def test_omitted_rows_and_pickles(rng):
    x, y = noisy(rng)
    y[4] = np.nan
    r = pickle.loads(
        pickle.dumps(fb.fit(x, y, PERIODIC, penalty="ridge", intercept=True, nan_policy="omit"))
    )
    assert np.flatnonzero(np.isnan(r.leverage)).tolist() == [4]
    assert_close(r.hat @ y, r.fitted, 1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": 1}, "lam sets the strength of a penalty, but there is none"),
        ({"df": 4}, "df sets the strength"),
        ({"penalty": "ridge", "lam": 1, "df": 4}, "Pass only one"),
        ({"penalty": "lasso"}, "penalty must be"),
        ({"penalty": "ridge", "lam": -1}, "not negative"),
        ({"penalty": "ridge", "lam": np.nan}, "must be finite"),
        ({"penalty": "ridge", "lam": "aic"}, '"reml" or "gcv"'),
        ({"penalty": "ridge", "lam": [1, 2]}, "one number, but has 2"),
        ({"penalty": "difference", "df": 1.5}, "from 2 to 12 degrees"),
        ({"penalty": "difference", "df": 12.5}, "out of reach"),
        ({"penalty": "difference", "order": -1}, "order must be 0 or more"),
        ({"penalty": "difference", "order": 17}, "order must be at most 16"),
        ({"penalty": "derivative", "order": 4}, "degree 3 is zero"),
        ({"penalty": "difference", "basis": BASES["radial"]}, "needs a spline basis"),
        ({"penalty": "difference", "x": np.full(120, 0.5)}, "penalty does not settle"),
        ({"penalty": "difference", "lam": 0, "x": np.linspace(0, 0.5, 120)}, "undetermined"),
        ({"penalty": "difference", "lam": 1e18, "solver": "cholesky"}, "too ill-conditioned"),
        (
            {"intercept": True, "basis": BASES["radial"], "x": np.arange(120) % 6 / 5},
            "intercept is undet",
        ),
    ],
)
def test_bad_options_name_the_cause(options, message, rng):
    x, y = noisy(rng)
    with pytest.raises(ValueError, match=message):
        fb.fit(**{"x": x, "y": y, "basis": EVEN} | options)

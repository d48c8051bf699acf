"""Fits and accumulators in files, also in those that earlier releases wrote."""

import numpy as np
import pytest
from cases import ROOT, assert_close

import fastbspline as fb
from fastbspline import bases
from fastbspline.fitting import archive

CUBIC = fb.BSplineBasis.uniform(0, 1, 6)
SEASON = fb.BSplineBasis.uniform(0, 0.7, 5, periodic=True)
NATURAL = fb.NaturalBasis(np.linspace(0.1, 0.9, 9))
GLOBAL = [
    bases.MonomialBasis(2, (0, 2)),
    bases.LegendreBasis(3, (0, 1)),
    bases.BernsteinBasis(3),
    bases.FourierBasis(2, (0, 1)),
    bases.TruncatedPowerBasis([0.5], 2),
    bases.LinearBasis(1),
    bases.RadialBasis([0.2, 0.8], 0.3),
    bases.ArctanBasis([0.2, 0.8], 0.3),
    bases.ReLUBasis([1, -1], [-0.3, 0.5], 0.1),
    fb.orthonormalize(bases.MonomialBasis(2)),
    fb.orthonormalize(CUBIC),
]
LOCAL = [CUBIC, SEASON, NATURAL, fb.NaturalBasis([0, 0.4, 1]), fb.TensorBasis(SEASON, NATURAL)]
EVERY_TERM = fb.AdditiveBasis(*LOCAL, *GLOBAL)

# The saved files hold fits to these rows, which no random generator may change.
X = np.arange(1, 301)[:, None] * np.sqrt([p for p in range(2, 60) if pow(2, p, p) == 2 % p]) % 1
Y = 10 + np.sin(5 * X[:, 0]) + X[:, 1] + 0.3 * np.cos(np.arange(300) ** 2)
WEIGHTS = 1.0 + np.arange(300) % 7


def points_for(basis):
    return X[:, : len(basis.domain)] if np.ndim(basis.domain) == 2 else X[:, 0]


def fit_on(basis, y=Y, **options):
    return fb.fit(points_for(basis), y, basis, weights=WEIGHTS, **options)


def accumulator_on(basis, y=Y):
    return fb.Accumulator(basis).add(points_for(basis), y, WEIGHTS)


SAVED = {
    "fit_additive": lambda: fit_on(EVERY_TERM, penalty="ridge", lam=0.5),
    "fit_tensor": lambda: fit_on(LOCAL[-1], penalty="difference", lam=[1, 2], intercept=True),
    "fit_constrained": lambda: fit_on(CUBIC, constraint="concave"),
    "fit_smooth": lambda: fb.smooth(X[:, 0].round(1), np.c_[Y, 1j * Y], weights=WEIGHTS, df=5),
    "accumulator_tensor": lambda: accumulator_on(LOCAL[-1], Y * (1 + 2j)),
    "accumulator_additive": lambda: accumulator_on(fb.AdditiveBasis(CUBIC, GLOBAL[1])),
}


def reloaded(obj, tmp_path):
    fb.save(tmp_path / "saved.npz", obj)
    return fb.load(tmp_path / "saved.npz")


def assert_same(got, expected, tolerance=1e-14):
    x = points_for(expected.basis)
    if isinstance(expected, fb.Accumulator):
        got, expected = (each.add(x[:50], each.fit()(x[:50]) + 1).fit() for each in (got, expected))
    assert got.summary() == expected.summary()
    assert_close(got.coef, expected.coef, tolerance)
    assert_close(got(x), expected(x), tolerance)
    if "constraint" not in expected.summary():
        assert_close(got.coef_std, expected.coef_std, tolerance)
        spreads = [r.predict(x, return_std=True, noise=True)[1] for r in (got, expected)]
        assert_close(*spreads, tolerance)
        for terms in zip(got.terms, expected.terms, strict=True):
            at = points_for(terms[1].basis)
            assert_close(*(term.predict(at, return_std=True) for term in terms), tolerance)


def test_the_saved_files_cover_every_kind_of_basis():
    assert {type(basis) for basis in [EVERY_TERM, *EVERY_TERM.bases]} == {*archive._BASES.values()}


@pytest.mark.parametrize("basis", LOCAL + GLOBAL, ids=lambda basis: type(basis).__name__)
def test_round_trips(basis, tmp_path):
    for obj in (
        fit_on(basis),
        fit_on(basis, np.c_[Y, 1j * Y], penalty="ridge", intercept=True),
        fb.fit(points_for(basis)[:40].round(), Y[:40], basis, solver="svd", intercept=True),
        accumulator_on(basis),
    ):
        assert_same(reloaded(obj, tmp_path), obj)
    assert (reloaded(fb.Accumulator(basis), tmp_path) + accumulator_on(basis)).count == 300


@pytest.mark.parametrize("name", SAVED)
def test_files_of_the_first_format_still_open(name, tmp_path):
    assert_same(fb.load(ROOT / "tests" / "fixtures" / f"{name}_format_1.npz"), SAVED[name](), 1e-8)
    assert_same(reloaded(SAVED[name](), tmp_path), SAVED[name]())


def test_rows_are_not_saved(tmp_path):
    with pytest.raises(ValueError, match="needs the rows"):
        _ = reloaded(fit_on(CUBIC), tmp_path).residuals


def test_a_basis_of_the_users_own_is_refused(tmp_path):
    class Mine(fb.BSplineBasis):
        pass

    with pytest.raises(TypeError, match="Mine cannot be saved"):
        fb.save(tmp_path / "mine.npz", fit_on(Mine(CUBIC.t, 3)))


@pytest.mark.parametrize("name", SAVED)
def test_a_damaged_entry_is_refused(name, tmp_path):
    with np.load(ROOT / "tests" / "fixtures" / f"{name}_format_1.npz") as file:
        entries = dict(file)
    for key, good in entries.items():
        numbers = good.dtype.kind in "fc" and good.size and not key.startswith("basis_")
        damage = [np.array("{}"), np.array(str(good)[:-5])] if key == "basis" else []
        if numbers:
            damage = [np.full_like(good, np.nan), np.stack([good, good]), np.array("text")]
        for bad in damage:
            np.savez(tmp_path / "bad.npz", **entries | {key: bad})
            with pytest.raises(ValueError, match="damaged"):
                fb.load(tmp_path / "bad.npz")

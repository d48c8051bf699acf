"""Additive and tensor models with several lam, against dense formulas."""

import numpy as np
import pytest
import scipy.linalg
from cases import assert_close
from dense_fits import dense_gram, design, reml_score, solve_densely

import fastbspline as fb
from fastbspline.bases import LegendreBasis, RadialBasis

CUBIC = fb.BSplineBasis.uniform(0, 1, 8)
SEASON = fb.BSplineBasis.uniform(0, 1, 6, periodic=True)
TERMS = CUBIC, SEASON, fb.NaturalBasis(np.linspace(0, 1, 9)), LegendreBasis(4, (0, 1))


def rows(rng, n, columns):
    x = rng.random((n, columns))
    y = np.sin(2 * np.pi * x).sum(axis=1) + x[:, 0] * np.cos(2 * np.pi * x[:, 1])
    return x, y + 0.3 * rng.normal(size=n)


def centred_model(x, weights):
    """The design in terms that sum to zero over the data, and the penalty of each term."""
    blocks, penalties = [np.ones((len(x), 1))], [np.zeros((1, 1))]
    for basis, column in zip(TERMS, x.T, strict=True):
        free = scipy.linalg.null_space([weights @ design(basis, column)])
        blocks.append(design(basis, column) @ free)
        penalties.append(free.T @ dense_gram(basis, 2) @ free)
    return blocks, lambda lam: scipy.linalg.block_diag(
        *map(np.multiply, [0, *lam], penalties, strict=True)
    )


@pytest.mark.parametrize("solver", ["auto", "cholesky", "svd"])
def test_terms_match_the_dense_formulas(solver, rng):
    (x, y), weights, lam = rows(rng, 200, 4), 1 + rng.random(200), [1e-3, 0, 1e-2, 1e-4]
    basis, (blocks, penalty) = fb.AdditiveBasis(*TERMS), centred_model(x, weights)
    r = fb.fit(x, y, basis, weights=weights, penalty="derivative", lam=lam, solver=solver)
    dense = solve_densely(np.hstack(blocks), y, penalty(lam), weights)
    for name in ("fitted", "edf", "sigma", "gcv"):
        assert_close(getattr(r, name), getattr(dense, name), 1e-9)
    assert_close(r.hat @ np.eye(200), dense.hat, 1e-9)
    assert_close(r.leverage, dense.hat.diagonal(), 1e-9)
    assert_close(r.intercept, np.average(y, weights=weights), 1e-10)
    assert_close(1 + sum(term.edf for term in r.terms), r.edf, 1e-10)
    for at, term in enumerate(r.terms):
        own = np.hstack([block * (i == at + 1) for i, block in enumerate(blocks)])
        expected = own @ dense.coef, dense.std(own)
        assert_close(term.predict(x[:, at], return_std=True), expected, 1e-9)
        assert term.lam == lam[at]


def test_many_rows_take_the_normal_equations_and_agree(rng):
    (x, y), basis = rows(rng, 20_000, 5), fb.AdditiveBasis(*TERMS, RadialBasis([0.2, 0.7], 0.2))
    x[:, 0] *= 0.7
    options = {"weights": rng.random(len(x)), "penalty": "derivative"}
    fast, exact = (fb.fit(x, y + 1j * y**2, basis, solver=s, **options) for s in ("auto", "qr"))
    assert fast.solver == "cholesky"
    assert_close(*(r.predict(x[:50], return_std=True) for r in (fast, exact)), 1e-6)


@pytest.mark.parametrize("method", ["reml", "gcv"])
@pytest.mark.parametrize("model", ["additive", "tensor"])
def test_no_lam_alone_can_be_bettered(model, method, rng):
    x, y = rows(rng, 150, 4 if model == "additive" else 2)
    if model == "additive":
        basis, (blocks, penalty) = fb.AdditiveBasis(*TERMS), centred_model(x, np.ones(150))
        matrix, free = np.hstack(blocks), 4
    else:
        basis = fb.TensorBasis(CUBIC, SEASON)
        matrix, free = design(basis, x), 2

        def penalty(lam):
            return lam[0] * dense_gram(basis, (2, 0)) + lam[1] * dense_gram(basis, (0, 2))

    def score(lam):
        if method == "gcv":
            return solve_densely(matrix, y, penalty(lam)).gcv
        return reml_score(matrix, y, penalty(lam), matrix.shape[1] - free)

    r = fb.fit(x, y, basis, penalty="derivative", lam=method)
    assert_close(r.fitted, solve_densely(matrix, y, penalty(r.lam)).fitted, 1e-7)
    steps = [step**axis for step in (0.01, 0.9, 1.1, 100) for axis in np.eye(len(r.lam))]
    assert score(r.lam) <= min(score(r.lam * step) for step in steps) + 1e-7


@pytest.mark.parametrize("kind", [fb.AdditiveBasis, fb.TensorBasis])
def test_units_of_each_column_do_not_matter(kind, rng):
    x, y = rows(rng, 200, 2)
    plain = fb.fit(x, y, kind(CUBIC, CUBIC), penalty="derivative")
    basis = kind(fb.BSplineBasis.uniform(0, 1e-6, 8), fb.BSplineBasis.uniform(1e9, 1.001e9, 8))
    moved = fb.fit(x * [1e-6, 1e6] + [0, 1e9], 1e5 * y + 1e9, basis, penalty="derivative")
    assert_close((moved.fitted - 1e9) / 1e5, plain.fitted, 1e-7)


def test_terms_that_overlap_are_refused(rng):
    (x, y), basis = rows(rng, 100, 2), fb.AdditiveBasis(CUBIC, CUBIC, columns=(0, 0))
    with pytest.raises(ValueError, match=r"term \d is undetermined"):
        fb.fit(x[:, 0], y, basis, penalty="difference")


def test_many_rows_fit_as_their_chunks_do_on_any_threads(rng, set_threads):
    (x, y), basis = rows(rng, 270_001, 4), fb.AdditiveBasis(*TERMS)
    options = {"penalty": "ridge", "lam": 1.0}
    chunks = fb.Accumulator(basis)
    for start in range(0, len(y), 30_000):
        chunks.add(x[start : start + 30_000], y[start : start + 30_000])
    set_threads(1)
    alone = fb.fit(x, y, basis, **options)
    assert_close(alone(x[:50]), chunks.fit(**options)(x[:50]), 1e-9)
    set_threads(3)
    np.testing.assert_array_equal(fb.fit(x, y, basis, **options).coef, alone.coef)


def test_one_point_outside_among_many_is_named(rng):
    x, y = rows(rng, 5003, 2)
    x[5001, 1] = 1.5
    with pytest.raises(ValueError, match=r"in column 1, x = 1.5 \(point 5001\)"):
        fb.fit(x, y, fb.AdditiveBasis(CUBIC, CUBIC))

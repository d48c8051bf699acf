"""Fits on global bases, against NIST's certified regressions and LAPACK."""

import numpy as np
import pytest
from cases import assert_close, published
from dense_fits import design

import fastbspline as fb
from fastbspline import bases

POLYNOMIALS = ["nist_norris", "nist_wampler1", "nist_wampler4", "nist_filip"]
BASES = {
    "monomial": bases.MonomialBasis(5),
    "legendre": bases.LegendreBasis(9),
    "bernstein": bases.BernsteinBasis(6, (-1, 1)),
    "fourier": bases.FourierBasis(4, (-1, 1)),
    "truncated powers": bases.TruncatedPowerBasis([-0.3, 0.4]),
    "arctan": bases.ArctanBasis([-0.5, 0, 0.5], 0.2),
    "linear": bases.LinearBasis(3),
}


def check_certified(data, **ours):
    """Each element within its relative tolerance; zeros and fitted values against the largest."""
    largest = np.abs(data["expected"]["fitted"]).max()
    for name, value in ours.items():
        certified = np.array(data["expected"][name])
        scale = largest if name == "fitted" else np.where(certified, abs(certified), largest)
        assert (np.abs(value - certified) <= data["tolerance"][name] * scale).all(), name


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_nist_polynomials(name):
    data = published(name)
    x, y, degree = (data["inputs"][key] for key in ("x", "y", "degree"))
    r = fb.fit(x, y, bases.MonomialBasis(degree))
    check_certified(data, coefficients=r.coef, coefficient_sd=r.coef_std)
    r = fb.fit(x, y, bases.LegendreBasis(degree, (min(x), max(x))))
    r_squared = 1 - np.mean(r.residuals**2) / np.var(y)
    check_certified(data, fitted=r.fitted, residual_sd=r.sigma, r_squared=r_squared)
    assert len(x) - r.edf == data["expected"]["df_residual"]


def test_nist_longley():
    data = published("nist_longley")
    r = fb.fit(data["inputs"]["X"], data["inputs"]["y"], bases.LinearBasis(6))
    check_certified(
        data, coefficients=r.coef, coefficient_sd=r.coef_std, fitted=r.fitted, residual_sd=r.sigma
    )


@pytest.mark.parametrize("solver", ["auto", "cholesky", "qr", "svd"])
@pytest.mark.parametrize("name", BASES)
def test_complex_weighted_fits_match_lapack(name, solver, rng):
    basis = BASES[name]
    x, roots = rng.uniform(-1, 1, (200, *np.shape(basis.domain)[:-1])), rng.random((200, 1))
    y = 5 + rng.normal(size=(200, 2)) + 1j * rng.normal(size=(200, 2))
    r = fb.fit(x, y, basis, weights=roots[:, 0] ** 2, solver=solver)
    assert_close(r.coef, np.linalg.lstsq(roots * design(basis, x), roots * y)[0], 1e-9)


@pytest.mark.parametrize(("origin", "solver"), [(0, "cholesky"), (20, "qr")])
def test_many_rows_take_cholesky_only_where_it_keeps_the_digits(origin, solver, rng):
    x, c = origin + rng.uniform(-1, 1, 700_000), np.array([1, -2, 0.5, 3])
    r = fb.fit(x, np.polyval(c[::-1], x), bases.MonomialBasis(3))
    assert r.solver == solver
    assert_close(r.coef, c, 1e-8)


def test_the_scale_of_a_column_does_not_matter(rng):
    x, y, scales = rng.random((50, 3)), rng.random(50), np.array([1e-100, 1, 1e100])
    plain, scaled = (fb.fit(at, y, bases.LinearBasis(3)) for at in (x, x * scales))
    assert_close(scaled.coef * np.r_[1, scales], plain.coef, 1e-12)


def test_dependent_functions_are_refused_unless_the_least_norm_is_asked_for(rng):
    x, y, basis = rng.random((50, 2)) @ [[1, 0, 1], [0, 1, 1]], rng.random(50), bases.LinearBasis(3)
    with pytest.raises(ValueError, match="linearly dependent on these points"):
        fb.fit(x, y, basis)
    r = fb.fit(x, y, basis, solver="svd")
    assert r.rank == 3
    assert_close(r.coef, np.linalg.lstsq(design(basis, x), y)[0], 1e-11)

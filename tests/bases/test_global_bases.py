"""The global bases, against their formulas, finite differences and SciPy's quadrature."""

import math
import pickle

import numpy as np
import pytest
import scipy.integrate
import scipy.special
from cases import assert_close

import fastbspline as fb
from fastbspline import bases

DOMAIN = (1.0, 4.0)
PLACES = np.array([1.5, 2.25, 3.5])
J = np.arange(6)


def unit(x):
    return (x - 1) / 3


def waves(x):
    u = (2 * unit(x) - 1) * np.pi
    return np.hstack([u**0, np.cos(u), np.sin(u), np.cos(2 * u), np.sin(2 * u)])


def leaky(z):
    return np.where(z > 0, z, 0.1 * z)


FORMULAS = {
    bases.MonomialBasis(5, domain=DOMAIN): lambda x: x**J,
    bases.LegendreBasis(5, domain=DOMAIN): lambda x: scipy.special.eval_legendre(
        J, 2 * unit(x) - 1
    ),
    bases.BernsteinBasis(5, domain=DOMAIN): lambda x: (
        scipy.special.comb(5, J) * unit(x) ** J * (1 - unit(x)) ** (5 - J)
    ),
    bases.FourierBasis(2, domain=DOMAIN): waves,
    bases.TruncatedPowerBasis(PLACES, domain=DOMAIN): lambda x: np.hstack(
        [x ** J[:4], np.maximum(x - PLACES, 0) ** 3]
    ),
    bases.RadialBasis(PLACES, 0.5, domain=DOMAIN): lambda x: np.exp(-2 * (x - PLACES) ** 2),
    bases.ArctanBasis(PLACES, [1, 2, 0.5], domain=DOMAIN): lambda x: np.arctan(
        (x - PLACES) / [1, 2, 0.5]
    ),
    bases.ReLUBasis([2, -4, 0], [-3, 9, 1], 0.1, domain=DOMAIN): lambda x: leaky(
        x * [2, -4, 0] + [-3, 9, 1]
    ),
    bases.LinearBasis(1, domain=DOMAIN): lambda x: x ** J[:2],
}
PLANE = np.array([[0.2, 1.0], [0.7, 1.5], [0.5, 2.5]])
BOX = ((0.0, 1.0), (1.0, 3.0))
IN_THE_PLANE = {
    bases.LinearBasis(2, domain=BOX): lambda x: np.c_[np.ones(len(x)), x],
    bases.RadialBasis(PLANE, 0.5, domain=BOX): lambda x: np.exp(
        -2 * ((x[:, None] - PLANE) ** 2).sum(axis=2)
    ),
    bases.ReLUBasis(PLANE, [-2, -3, -4], 0.1, domain=BOX): lambda x: leaky(x @ PLANE.T - [2, 3, 4]),
}


def each(table):
    return pytest.mark.parametrize("basis", table, ids=lambda basis: type(basis).__name__)


@each(FORMULAS)
def test_values_and_derivatives(basis, rng):
    x, h = rng.uniform(0, 5, 50), 1e-6
    assert_close(basis.design_matrix(x), FORMULAS[basis](x[:, None]))
    for nu in range(7):
        slopes = (basis.design_matrix(x + h, nu) - basis.design_matrix(x - h, nu)) / (2 * h)
        assert_close(basis.design_matrix(x, nu + 1), slopes, 1e-7)


@each(IN_THE_PLANE)
def test_several_inputs(basis, rng):
    x, h = rng.uniform(0, 3, (40, 2)), np.array([0, 1e-6])
    assert_close(basis.design_matrix(x), IN_THE_PLANE[basis](x))
    for i in range(2):
        slopes = (basis.design_matrix(x + h, (i, 0)) - basis.design_matrix(x - h, (i, 0))) / 2e-6
        assert_close(basis.design_matrix(x, (i, 1)), slopes, 1e-7)
    assert basis.function(np.ones(basis.size))(x.reshape(5, 8, 2)).shape == (5, 8)
    with pytest.raises(ValueError, match=r"2 input.*shape \(40, 1\)"):
        basis.design_matrix(x[:, :1])
    with pytest.raises(ValueError, match="one order for each of 2"):
        basis.design_matrix(x, 1)


@each(FORMULAS)
@pytest.mark.parametrize("nu", [0, 1, 2])
def test_gram(basis, nu):
    def products(x):
        row = basis.design_matrix(x, nu)
        return row.T @ row

    expected, _ = scipy.integrate.quad_vec(products, *DOMAIN, points=PLACES, epsrel=1e-13)
    assert_close(basis.gram(nu), expected, 1e-12)


@each(list(IN_THE_PLANE)[:2])
@pytest.mark.parametrize("nu", [0, (0, 1)])
def test_gram_on_a_box(basis, nu):
    u, w = np.polynomial.legendre.leggauss(40)
    x = np.stack(np.meshgrid((u + 1) / 2, u + 2), axis=-1).reshape(-1, 2)
    rows = basis.design_matrix(x, nu)
    assert_close(basis.gram(nu), rows.T * np.outer(w, w / 2).ravel() @ rows, 1e-12)


def test_gram_finds_narrow_functions():
    gram = bases.RadialBasis([0.123, 0.777], 1e-6, domain=(0, 1)).gram()
    assert_close(gram, np.eye(2) * math.sqrt(math.pi) * 1e-6, 1e-9)


def test_orthogonal_bases_have_diagonal_grams():
    assert_close(bases.FourierBasis(3).gram(), np.diag([2 * np.pi] + [np.pi] * 6))
    assert_close(bases.LegendreBasis(5).gram(), np.diag(2 / (2 * J + 1)))


@each(FORMULAS)
def test_function_and_pickle(basis, rng):
    coef = rng.normal(size=(basis.size, 2)) + 1j * rng.normal(size=(basis.size, 2))
    x = np.r_[rng.uniform(0, 5, 40_000), np.nan]
    function = pickle.loads(pickle.dumps(basis.function(coef)))
    assert function.domain == basis.domain
    assert_close(function(x, 1), basis.design_matrix(x, 1) @ coef)
    assert np.isnan(basis.design_matrix(x)[-1]).all()
    assert function([]).shape == (0, 2)
    assert isinstance(basis.function(coef[:, 0].real)(2), float)


@pytest.mark.parametrize("k", range(5))
@pytest.mark.parametrize("repeats", [1, 2])
def test_truncated_powers_span_the_b_splines(k, repeats):
    knots = np.repeat([0.2, 0.45, 0.8], [1, min(repeats, k + 1), 1])
    x = np.r_[np.linspace(0, 1, 101), knots]
    powers = bases.TruncatedPowerBasis(knots, k).design_matrix(x)
    splines = fb.BSplineBasis(np.pad(np.r_[0, knots, 1], k, "edge"), k).design_matrix(x).toarray()
    assert powers.shape == splines.shape
    for a, b in [(powers, splines), (splines, powers)]:
        assert_close(a @ np.linalg.lstsq(a, b)[0], b, 1e-11)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bases.MonomialBasis(-1), "degree must be 0 or more"),
        (lambda: bases.LegendreBasis(2, domain=(1, 1)), "lo < hi"),
        (lambda: bases.FourierBasis(2, domain=(0, np.inf)), r"domain\[1\] is inf"),
        (lambda: bases.LinearBasis(3, domain=BOX), "has 2 pairs"),
        (lambda: bases.RadialBasis([0, 1], 0), "width must be positive"),
        (lambda: bases.RadialBasis([0, 1], [1, 2, 3]), "each of the 2 centres"),
        (lambda: bases.ArctanBasis([0, np.nan], 1), r"centres\[1\] is nan"),
        (lambda: bases.ReLUBasis([1, 2], [0]), "one row for each of the 1 biases"),
        (lambda: bases.TruncatedPowerBasis([1, 1, 1], 1), "1.0 occurs more often"),
        (lambda: bases.MonomialBasis(2).design_matrix(np.eye(2)), r"shape \(n,\)"),
        (lambda: bases.MonomialBasis(2).function([1, 2]), "needs 3 entries"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()

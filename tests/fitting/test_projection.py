"""Inner products, best approximation and Gram-Schmidt, against results in closed form."""

import math
import pickle

import numpy as np
import pytest
import scipy.integrate
import scipy.sparse
import scipy.special
from cases import assert_close, seeds
from hypothesis import given

import fastbspline as fb
from fastbspline import bases

UNIT = (0, 1)
BASES = [
    bases.MonomialBasis(4, UNIT),
    bases.LegendreBasis(4, UNIT),
    bases.BernsteinBasis(4),
    bases.FourierBasis(2, UNIT),
    bases.LinearBasis(1, UNIT),
    bases.TruncatedPowerBasis([0.3, 0.7], 2, UNIT),
    bases.RadialBasis([0.1, 0.5, 0.9], 0.2, UNIT),
    bases.ArctanBasis([0.1, 0.5, 0.9], 0.2, UNIT),
    bases.ReLUBasis([1, -1, 2], [-0.3, 0.7, 1], 0.1, UNIT),
    fb.BSplineBasis.uniform(0, 1, 7),
    fb.BSplineBasis.uniform(0, 1, 5, periodic=True),
]
SITES = np.random.default_rng(1).random(60)
INNERS = {
    "plain": fb.InnerProduct(UNIT),
    "weighted": fb.InnerProduct(UNIT, np.sqrt),
    "sampled": fb.InnerProduct.sampled(SITES, 1 + SITES),
}
each_basis = pytest.mark.parametrize("basis", BASES, ids=lambda basis: type(basis).__name__)


def spiral(x):
    return np.exp((1 + 5j) * x)


def dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def sum_for(name):
    """Points and weights for each of INNERS. With x = u^2, the root of x is smooth."""
    if name == "sampled":
        return SITES, (1 + SITES) / (1 + SITES).sum()
    cuts, (u, w) = np.sqrt(np.linspace(0, 1, 21)), np.polynomial.legendre.leggauss(20)
    u = (cuts[:-1, None] + np.diff(cuts)[:, None] * (u + 1) / 2).ravel()
    return u**2, np.outer(np.diff(cuts), w).ravel() * u * (u if name == "weighted" else 1)


@each_basis
@pytest.mark.parametrize("name", INNERS)
def test_the_residual_is_orthogonal_and_obeys_pythagoras(basis, name):
    inner, (x, w) = INNERS[name], sum_for(name)
    best, design = fb.project(spiral, basis, inner), dense(basis.design_matrix(x))
    residual = best.residual(x).ravel()
    assert best.converged
    assert_close(residual, spiral(x) - design @ best.coef)
    assert np.abs(design.T @ (w * residual)).max() < 1e-12
    assert best.error == pytest.approx(np.sqrt(w @ np.abs(residual) ** 2), rel=1e-11)
    assert inner.norm(best) ** 2 + best.error**2 == pytest.approx(w @ np.exp(2 * x), rel=1e-11)
    assert_close(dense(inner.gram(basis)), design.T * w @ design, 1e-12)


@each_basis
@pytest.mark.parametrize("name", INNERS)
def test_orthonormalize_is_gram_schmidt(basis, name):
    (x, w), result = sum_for(name), fb.orthonormalize(basis, INNERS[name])
    result = pickle.loads(pickle.dumps(result))
    q, design = result.design_matrix(x), dense(basis.design_matrix(x))
    r = q.T * w @ design
    assert_close(q.T * w @ q, np.eye(basis.size), 1e-11)
    assert_close(r, np.triu(r), 1e-11)
    assert (r.diagonal() > 0).all()
    assert_close(result.design_matrix(x, 1) @ r, dense(basis.design_matrix(x, 1)), 1e-10)


def test_gram_schmidt_turns_monomials_into_legendre_polynomials():
    x, n = np.linspace(0, 1, 50)[:, None], np.arange(81)
    result = fb.orthonormalize(bases.MonomialBasis(80, UNIT))
    expected = np.sqrt(2 * n + 1) * scipy.special.eval_legendre(n, 2 * x - 1)
    assert_close(result.design_matrix(x), expected, 1e-11)
    assert_close(result.gram(), np.eye(81), 1e-12)
    assert not result.design_matrix(x, 200).any()


def test_other_weights_give_chebyshev_and_hermite_polynomials():
    x, n, monomials = np.linspace(-1, 1, 9)[:, None], np.arange(21), bases.MonomialBasis(20)
    result = fb.orthonormalize(monomials, fb.InnerProduct((-1, 1), lambda x: (1 - x * x) ** -0.5))
    expected = np.cos(n * np.arccos(x)) * np.sqrt(np.where(n, 2, 1) / np.pi)
    assert_close(result.design_matrix(x), expected, 1e-9)
    result = fb.orthonormalize(monomials, fb.InnerProduct((-30, 30), lambda x: np.exp(-x * x / 2)))
    norms = np.sqrt(np.sqrt(2 * np.pi) * scipy.special.factorial(n))
    assert_close(result.design_matrix(x), scipy.special.eval_hermitenorm(n, x) / norms, 1e-11)


def test_fourier_coefficients_of_a_square_wave():
    best, odd = fb.project(np.sign, bases.FourierBasis(9)), np.arange(1, 10, 2)
    expected = np.zeros(19)
    expected[2 * odd] = 4 / (np.pi * odd)
    assert_close(best.coef, expected)
    assert best.error**2 == pytest.approx(2 * np.pi - np.pi * expected @ expected, rel=1e-12)
    gram = fb.InnerProduct((0, 2 * np.pi)).gram(bases.FourierBasis(9))
    assert_close(gram, np.diag([2 * np.pi] + [np.pi] * 18))


@given(seeds)
def test_quadrature_finds_a_jump_or_kink_anywhere(rng):
    at, inner = rng.uniform(0.001, 0.999), fb.InnerProduct(UNIT)
    assert inner(lambda x: x > at, 1) == pytest.approx(1 - at, abs=1e-11)
    assert inner(lambda x: abs(x - at), 1) == pytest.approx(at * at - at + 0.5, abs=1e-11)


@pytest.mark.parametrize(
    ("f", "domain", "integral"),
    [
        (np.log, UNIT, -1),
        (lambda x: x**-0.75, UNIT, 4),
        (lambda x: np.log(1 - x), UNIT, -1),
        (lambda x: np.abs(x) ** -0.5, (-1, 1), 4),
        (lambda x: np.sin(x) / x, (-1, 1), 2 * scipy.special.sici(1)[0]),
        (lambda x: np.sin(1000 * x) ** 2, (0, np.pi), np.pi / 2),
        (lambda x: np.exp(-1e6 * (x - 0.4) ** 2), UNIT, np.sqrt(np.pi) / 1000),
        (lambda x: np.log(abs(x - 0.3)), UNIT, 0.3 * np.log(0.3) + 0.7 * np.log(0.7) - 1),
        (lambda x: np.sign(np.sin(301 * x)), (0, np.pi), np.pi / 301),
        (math.exp, UNIT, math.e - 1),
        (lambda x: 1 if x > 0.25 else 0, UNIT, 0.75),
        (lambda p: np.exp(p[:, 0] * 3 - p[:, 1]), [UNIT, UNIT], np.expm1(3) * -np.expm1(-1) / 3),
    ],
)
def test_hard_integrals(f, domain, integral):
    assert fb.InnerProduct(domain)(f, 1) == pytest.approx(integral, abs=1e-11)


def test_quadrature_tells_when_it_fails():
    with pytest.warns(fb.QuadratureWarning, match="near x = 0.3"):
        best = fb.project(lambda x: np.abs(x - 0.3) ** -0.6, bases.LegendreBasis(2))
    assert not best.converged
    with pytest.warns(fb.QuadratureWarning, match="did not converge"):
        fb.InnerProduct(UNIT)(lambda x: 1 / x, 1)
    with pytest.warns(fb.QuadratureWarning, match="did not converge"):
        fb.InnerProduct(UNIT).norm(lambda x: x**-2)


def test_rounding_noise_is_no_failure():
    inner = fb.InnerProduct((-1, 1))
    assert inner.norm(lambda x: np.sin(x) ** 2 + np.cos(x) ** 2 - 1) < 1e-15
    assert inner.norm(lambda x: (np.exp(x) + 1e-12 * x) - np.exp(x)) == pytest.approx(
        1e-12 * (2 / 3) ** 0.5, rel=1e-4, abs=0
    )
    best = fb.project(lambda x: np.exp(x.astype(np.float32)), bases.LegendreBasis(12))
    assert best.converged
    assert 1e-9 < best.error < 1e-6
    best = fb.project(np.exp, bases.MonomialBasis(20))
    assert abs(inner(best.residual, np.cos)) < 1e-14


def test_a_tensor_basis():
    axis = fb.BSplineBasis.uniform(0, 1, 6)
    best = fb.project(lambda p: np.exp(p[:, 0]) * np.sin(3 * p[:, 1]), fb.TensorBasis(axis, axis))
    factors = [fb.project(f, axis).coef for f in (np.exp, lambda y: np.sin(3 * y))]
    assert_close(best.coef, np.kron(*factors), 1e-12)


@each_basis
def test_fit_is_projection_on_the_data(basis):
    result = fb.fit(SITES, spiral(SITES), basis, weights=1 + SITES)
    assert_close(result.coef, fb.project(spiral, basis, INNERS["sampled"]).coef, 1e-10)
    assert fb.project(np.exp, basis).coef.shape == (basis.size,)


def test_a_function_written_for_one_point_is_not_taken_for_a_constant():
    square = fb.InnerProduct([(0, 1), (0, 1)])
    assert square(lambda point: np.sum(point**2), 1) == pytest.approx(2 / 3)
    assert fb.InnerProduct((0, 1))(lambda x: np.max([x, 1 - x]), lambda x: 2) == pytest.approx(1.5)


def test_the_second_argument_is_conjugated():
    assert fb.InnerProduct(UNIT)(1, lambda x: 2j * x) == pytest.approx(-1j)
    assert fb.InnerProduct.sampled([0, 1, 2])([1j, 0, 2], lambda x: 1j + x) == pytest.approx(
        (5 - 2j) / 3
    )


def test_sampled_projection_is_least_squares(rng):
    x, y, basis = rng.normal(size=(50, 3)), rng.normal(size=(50, 2)), bases.LinearBasis(3)
    best = pickle.loads(pickle.dumps(fb.project(y, basis, fb.InnerProduct.sampled(x))))
    coef, squares, *_ = np.linalg.lstsq(np.c_[np.ones(50), x], y)
    assert_close(best.coef, coef)
    assert_close(best.residual, y - best(x))
    assert best.error**2 == pytest.approx(squares.sum() / 50)


def test_a_small_error_is_not_lost_to_cancellation():
    n = np.arange(11, 30)
    tail = np.sqrt(np.sum(2 * (2 * n + 1) * scipy.special.spherical_in(n, 1) ** 2))
    for basis in (bases.LegendreBasis(10), bases.MonomialBasis(10)):
        assert fb.project(np.exp, basis).error == pytest.approx(tail, rel=1e-4, abs=0)
    assert fb.project(np.square, fb.BSplineBasis.uniform(0, 1, 300)).error < 1e-15


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(scale):
    plain = fb.project(np.abs, bases.LegendreBasis(3, (-1, 2)))
    scaled = fb.project(lambda x: scale * np.abs(x / 1e9), bases.LegendreBasis(3, (-1e9, 2e9)))
    assert_close(scaled.coef / scale, plain.coef, 1e-11)
    assert scaled.error / scale == pytest.approx(plain.error * 1e9**0.5, rel=1e-11)


def test_a_spline_gram_stays_sparse():
    gram = fb.InnerProduct(UNIT, np.exp).gram(fb.BSplineBasis.uniform(0, 1, 2000), nu=1)
    assert gram.nnz <= 7 * 2000
    assert np.abs(gram.sum(axis=0)).max() < 1e-10


@pytest.mark.parametrize("act", [lambda *given: fb.project(np.exp, *given), fb.orthonormalize])
@pytest.mark.parametrize(
    ("basis", "inner", "message"),
    [
        (bases.RadialBasis([0, 1, 2, 1], 1), None, r"function 3 is.*functions \[1\]"),
        (bases.ReLUBasis([1, 1], [0, -5], domain=UNIT), None, "function 1 is 0"),
        (bases.MonomialBasis(3), fb.InnerProduct.sampled([0, 1, 2, 2]), "function 3 is"),
        (fb.BSplineBasis.uniform(0, 4, 5, k=1), fb.InnerProduct((0, 3)), "function 4"),
    ],
)
def test_dependent_bases_are_named(act, basis, inner, message):
    with pytest.raises(ValueError, match=f"linearly dependent.*{message}"):
        act(basis, inner)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: fb.project(np.sqrt, BASES[3], fb.InnerProduct((-1, 1))), r"is nan at x = -0\."),
        (lambda: fb.InnerProduct.sampled([4, 5]).norm([1, np.nan]), r"x = 5.0 \(point 1\)"),
        (lambda: fb.InnerProduct((-1, 1), np.sin).norm(np.cos), "negative, but is"),
        (lambda: fb.InnerProduct(UNIT).norm(lambda x: [x, x]), "one value for each"),
        (lambda: bases.MonomialBasis(200, (0, 1000)).gram(), "overflows near x"),
        (lambda: fb.InnerProduct((0, np.inf)), "finite ends"),
        (lambda: fb.InnerProduct.sampled([1, 2], [0, 0]), "all be zero"),
        (lambda: fb.project(np.sin, BASES[-2], fb.InnerProduct((0, 2))), "outside the domain"),
    ],
)
def test_bad_input(act, message):
    with pytest.raises(ValueError, match=message):
        act()


@pytest.mark.parametrize("width", [1e-3, 1e-5])
def test_narrow_terms_on_several_columns_are_integrated(width):
    bumps = [bases.RadialBasis([centre], width, UNIT) for centre in (0.3137, 0.7211)]
    best = fb.project(lambda x: x[:, 0] + 2 * x[:, 1], fb.AdditiveBasis(*bumps))
    mass, square = width * math.sqrt(2 * math.pi), width * math.sqrt(math.pi)
    gram = [[1, mass, mass], [mass, square, mass**2], [mass, mass**2, square]]
    moments = [1.5, mass * (0.3137 + 1), mass * (0.5 + 2 * 0.7211)]
    assert best.converged
    assert_close(best.coef, np.linalg.solve(gram, moments), 1e-9)


def test_a_term_with_too_many_periods_is_not_cut_at_each():
    long, season = (fb.BSplineBasis.uniform(0, hi, 8, periodic=hi == 1) for hi in (1e9, 1))
    with pytest.raises(ValueError, match=r"repeats 1e\+09 times"):
        fb.AdditiveBasis(long, season, columns=(0, 0)).gram()
    basis = fb.AdditiveBasis(long, season, season, columns=(0, 0, 1))
    assert fb.InnerProduct([UNIT] * 2).norm(basis.function(np.ones(25))) == pytest.approx(4)

"""Lagrange polynomials, against rational arithmetic, SciPy and known functions."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.interpolate as si
from cases import EPS, assert_close, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb


def exact_cardinals(nodes, x):
    nodes, x = list(map(Fraction, nodes)), Fraction(x)
    return [math.prod((x - i) / (j - i) for i in nodes if i != j) for j in nodes]


@given(seeds, st.integers(1, 24))
def test_it_is_backward_stable_on_any_nodes_and_outside_them(rng, n):
    nodes, y = rng.normal(size=(2, n))
    x = np.r_[rng.normal(size=3), 40, -1e6, np.nextafter(nodes[0], 9)]
    p = fb.Lagrange(nodes, y)
    for point, value, row in zip(x, p(x), p.cardinal(x), strict=True):
        cardinals = exact_cardinals(nodes, point)
        terms = [weight * Fraction(height) for weight, height in zip(cardinals, y, strict=True)]
        assert abs(value - sum(terms)) <= 64 * EPS * sum(map(abs, terms))
        np.testing.assert_allclose(row, np.array(cardinals, float), rtol=64 * EPS)


@pytest.mark.parametrize("shape", [(), (3,), (4, 5)])
def test_values_and_derivatives_of_any_shape(shape, rng):
    nodes = rng.permutation(fb.chebyshev_nodes(12, 2, 5))
    y, x = (
        rng.normal(size=(12, *shape)) + 1j * rng.normal(size=(12, *shape)),
        rng.uniform(2, 5, (3, 7)),
    )
    p, oracle = (
        pickle.loads(pickle.dumps(fb.Lagrange(nodes, y))),
        si.BarycentricInterpolator(nodes, y),
    )
    np.testing.assert_array_equal(p(nodes), y)
    np.testing.assert_array_equal(p.cardinal(nodes), np.eye(12))
    assert_close(p(x), oracle(x))
    for nu in (1, 2):
        assert_close(p(x, nu), oracle.derivative(x, nu), 1e-11)
        assert_close(np.tensordot(p.cardinal(x, nu), y, 1), oracle.derivative(x, nu), 1e-11)
    assert not p(x, 12).any()
    assert p([]).shape == (0, *shape)
    assert np.isnan(p([np.nan, 3])).reshape(2, -1).all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_weights_do_not_overflow(scale):
    x = fb.chebyshev_nodes(1501)
    p = fb.Lagrange(x * scale, x**2)
    assert p(0.3 * scale) == pytest.approx(0.09, abs=1e-14)
    assert p(0.3 * scale, 1) * scale == pytest.approx(0.6, abs=1e-11)
    assert p(5e-324) == pytest.approx(0, abs=1e-14)


def test_derivatives_lose_a_degree_and_so_stay_right_far_outside():
    p = fb.Lagrange([0, 1, 2.3], [0.1, 1, 4])
    curvature = 2 * (3 / 1.3 - 0.9) / 2.3
    assert [p.derivative(nu).degree for nu in range(4)] == [2, 1, 0, 0]
    assert_close(p([0, 1e8], 2), [curvature, curvature])
    assert p(1e8, 1) == pytest.approx(0.9 + curvature * (1e8 - 0.5), rel=1e-14)


def test_large_values_next_to_a_node():
    assert fb.Lagrange([0, 1, 2], [1e250, 0, 0])(1e-100) == pytest.approx(1e250)


def test_threads_give_the_same_bits(rng, set_threads):
    p, x = fb.Lagrange(fb.chebyshev_nodes(64), rng.normal(size=64)), rng.uniform(-1.1, 1.1, 30_001)
    set_threads(3)
    np.testing.assert_array_equal(p(x)[::-1000], [p(point) for point in x[::-1000]])


def test_chebyshev_nodes():
    assert_close(fb.chebyshev_nodes(9), np.polynomial.chebyshev.chebpts1(9))
    assert_close(fb.chebyshev_nodes(8, 1, 5, kind=2), 3 + 2 * np.polynomial.chebyshev.chebpts2(8))
    assert fb.chebyshev_nodes(1, 0, 3).tolist() == [1.5]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: fb.Lagrange([3, 1, 2, 1], [0, 1, 2, 3]), r"x\[1\] and x\[3\] are both 1.0"),
        (lambda: fb.Lagrange([0, 1], [0, np.nan]), r"y\[1\] is nan"),
        (lambda: fb.Lagrange([0, 1], [0, 1, 2]), "2 nodes"),
        (lambda: fb.Lagrange([], []), "at least one"),
        (lambda: fb.Lagrange(range(1500), range(1500)), "chebyshev_nodes"),
        (lambda: fb.chebyshev_nodes(0), "n must be 1 or more"),
        (lambda: fb.chebyshev_nodes(3, 2, 1), "lo < hi"),
    ],
)
def test_bad_input(act, message):
    with pytest.raises(ValueError, match=message):
        act()

"""The accuracy contract, against rational arithmetic."""

from fractions import Fraction

import exact
import numpy as np
import pytest
from cases import EPS, SPACINGS, assert_close, knots, points_inside, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb

# The first takes the piece table and the second de Boor's recurrence.
WIDTHS = [1, 40]


def widened(c, width):
    return c if width == 1 else np.repeat(c[:, None], width, axis=1)


def assert_within_contract(t, c, k, x):
    got = [fb.BSpline(t, widened(c, width), k)(x).reshape(len(x), -1)[:, -1] for width in WIDTHS]
    for point, *values in zip(x, *got, strict=True):
        span, truth = exact.span_of(t, k, point), exact.value(t, c, k, point)
        bound = 32 * EPS * np.abs(c[span - k : span + 1]).max()
        assert max(abs(Fraction(value) - truth) for value in values) <= bound


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("k", range(8))
def test_values_are_within_32_eps(k, spacing, rng):
    t = knots(spacing, k, rng, pieces=12)
    size = len(t) - k - 1
    for c in [(-1.0) ** np.arange(size), rng.normal(size=size) * 10 ** rng.uniform(-6, 6, size)]:
        assert_within_contract(t, c, k, points_inside(t, k, rng))


@pytest.mark.parametrize("k", range(2, 8))
def test_alternating_bezier_coefficients_are_within_32_eps(k, rng):
    c = (-1.0) ** np.arange(k + 1) * rng.uniform(0.9, 1, k + 1)
    x = np.r_[0.1 + rng.random(100) * 1e-3, 0.73 - rng.random(100) * 1e-3]
    assert_within_contract(np.repeat([0.1, 0.73], k + 1), c, k, x)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("k", [0, 1, 2, 3, 5, 7, 9, 11])
def test_clamped_ends_are_exact(k, width, rng):
    t = knots("random", k, rng)
    c = widened(rng.normal(size=len(t) - k - 1), width)
    np.testing.assert_array_equal(fb.BSpline(t, c, k)([t[0], t[-1]]), c[[0, -1]])


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("spacing", ["uniform", "log", "unclamped"])
def test_a_linear_spline_is_exact_at_its_knots(spacing, width, rng):
    t = knots(spacing, 1, rng)
    c = widened(rng.normal(size=len(t) - 2), width)
    np.testing.assert_array_equal(fb.BSpline(t, c, 1)(t[1:-1]), c)


@pytest.mark.parametrize("pieces", [1, 2, 3, 1000, 30_000])
@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_piece_is_the_one_searchsorted_names(mirrored, spacing, pieces, rng):
    t = knots(spacing, 0, rng, pieces)
    t = -t[::-1] if mirrored else t
    x = points_inside(t, 0, rng)
    expected = np.minimum(np.searchsorted(t, x, "right"), np.searchsorted(t, t[-1])) - 1
    s = fb.BSpline(t, np.arange(len(t) - 1), 0)
    np.testing.assert_array_equal(s(x), expected)
    np.testing.assert_array_equal(s(np.sort(x)), np.sort(expected))
    assert [s(point) for point in x[:300]] == list(expected[:300])
    np.testing.assert_array_equal(fb.BSplineBasis(t, 0).nonzero(x)[0], expected)


def test_nearly_uniform_knots_are_taken_as_given():
    t = np.linspace(0, 1, 1001)
    t[500] += 1e-9
    x = np.r_[np.full(300, 0.5 + 5e-10), np.full(300, 0.5 + 2e-9)]
    np.testing.assert_array_equal(fb.BSpline(t, np.arange(1000), 0)(x), np.repeat([499, 500], 300))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("scale", [1e-300, 1e-100, 1e100, 1e300])
def test_powers_of_the_spacing_do_not_overflow(scale, width, rng):
    t = knots("random", 5, rng)
    c, x = widened(rng.normal(size=len(t) - 6), width), rng.random(100)
    plain, scaled = fb.BSpline(t, c, 5), fb.BSpline(t * scale, c, 5)
    assert_close(scaled(x * scale), plain(x), 1e-12)
    assert_close(scaled(x * scale, 1) * scale, plain(x, 1), 1e-12)


@pytest.mark.parametrize("k", [1, 3, 7])
def test_the_shortest_piece_beside_long_ones(k, rng):
    t = np.pad([-1e3, 0, 5e-324, 1e3], k, mode="edge")
    assert_within_contract(t, rng.normal(size=k + 3), k, np.array([-1, 0, 5e-324, 1]))


def test_a_high_degree_is_stable():
    s = fb.BSpline(np.repeat([0, 1], 26), np.arange(26) / 25, 25)
    assert s(0.3) == pytest.approx(0.3, abs=4 * EPS)


@given(seeds, st.integers(1, 9), st.sampled_from(SPACINGS))
def test_greville_abscissae_reproduce_a_line(rng, k, spacing):
    t = knots(spacing, k, rng)
    c = np.convolve(t[1:-1], np.ones(k), "valid") / k
    x = points_inside(t, k, rng)
    assert_close(fb.BSpline(t, c, k)(x), x, 1e-14)


@given(seeds, st.integers(0, 9), st.integers(-200, 200), st.integers(-200, 200))
def test_binary_units_change_no_bit(rng, k, x_power, y_power):
    t = knots("random", k, rng)
    c, x = rng.normal(size=len(t) - k - 1), rng.uniform(-0.1, 1.1, 50)
    scaled = fb.BSpline(np.ldexp(t, x_power), np.ldexp(c, y_power), k)(np.ldexp(x, x_power))
    np.testing.assert_array_equal(scaled, np.ldexp(fb.BSpline(t, c, k)(x), y_power))


@pytest.mark.parametrize("width", [1, 2, 5, 40])
@pytest.mark.parametrize("spacing", ["uniform", "random"])
@pytest.mark.parametrize(("k", "nu"), [(1, 0), (3, 0), (3, 2), (11, 1)])
def test_a_point_has_the_same_bits_in_any_batch(k, nu, spacing, width, rng, set_threads):
    t = knots(spacing, k, rng, pieces=5000)
    c, x = widened(rng.normal(size=len(t) - k - 1), width), rng.uniform(-1.1, 2.1, 300_001 // width)
    s, order = fb.BSpline(t, c, k), x.argsort()
    set_threads(1)
    whole = s(x, nu)
    set_threads(3)
    np.testing.assert_array_equal(s(x, nu), whole)
    np.testing.assert_array_equal(s(x[order], nu), whole[order])
    for count in (1, 3, 7, 257):
        np.testing.assert_array_equal(s(x[:count], nu), whole[:count])
        # A new spline makes only the pieces under so few points.
        np.testing.assert_array_equal(fb.BSpline(t, c, k)(x[:count], nu), whole[:count])
    np.testing.assert_array_equal([s(point, nu) for point in x[:50]], whole[:50])


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 8, 9])
@pytest.mark.parametrize("nu", [0, 1, 4])
def test_long_runs_in_one_piece_match_scipy_and_shuffled_points(nu, width, rng):
    t = knots("random", 3, rng, pieces=6)
    s = fb.BSpline(t, rng.normal(size=(len(t) - 4, width)), 3)
    x, order = np.sort(np.r_[t, rng.uniform(-1.1, 2.1, 3001)]), rng.permutation(len(t) + 3001)
    x[1500] = np.nan
    np.testing.assert_array_equal(s(x, nu)[order], s(x[order], nu))
    assert_close(s(x[:1500], nu), s.to_scipy()(x[:1500], nu))


@pytest.mark.parametrize("rule", ["polynomial", "periodic", "zero"])
@pytest.mark.parametrize("spacing", ["repeated", "unclamped"])
def test_tables_of_a_few_pieces_hold_the_right_ones(spacing, rule, rng):
    t = knots(spacing, 3, rng, pieces=3000)
    c = rng.normal(size=len(t) - 4)
    x = np.r_[rng.choice(points_inside(t, 3, rng), 60), t[:9], t[-9:], -9, 9, np.nan, np.inf]
    whole = fb.BSpline(t, c, 3, rule)(np.resize(x, 50_000))[: len(x)]
    np.testing.assert_array_equal(fb.BSpline(t, c, 3, rule)(x), whole)
    np.testing.assert_array_equal([fb.BSpline(t, c, 3, rule)(point) for point in x], whole)

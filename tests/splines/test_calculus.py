"""Calculus and arithmetic on splines, against SciPy, quadrature and rational arithmetic."""

import operator
import pickle
from fractions import Fraction

import exact
import numpy as np
import pytest
import scipy.integrate
from cases import EPS, RULES, SPACINGS, assert_close, by_rule, knots, points_inside, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb

spacings, rules = st.sampled_from(SPACINGS), st.sampled_from(RULES)


def random_spline(rng, k, rule=True, spacing="random", shape=(), pieces=6):
    t = knots(spacing, k, rng, pieces)
    return fb.BSpline(t, rng.normal(size=(len(t) - k - 1, *shape)), k, rule)


def points_for(s, rng, outside=True):
    lo, hi = s.domain
    inside = points_inside(s._knots.padded, s.k, rng)
    beyond = lo + (hi - lo) * np.array([-1.3, -0.01, 1.02, 2.6])
    # A polynomial continued from a short end piece magnifies rounding without limit.
    return np.r_[inside, beyond] if outside and s.extrapolate in CALM else inside


CALM = ("nan", "constant", "periodic", "zero")


def assert_same_function(result, values, x, tolerance=1e-13):
    assert_close(by_rule(*result.tck, result.extrapolate, x), values, tolerance)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("spacing", ["uniform", "repeated", "unclamped"])
def test_derivatives_obey_the_rule(rule, spacing, rng):
    for k in range(5):
        s = random_spline(rng, k, rule, spacing, (2,))
        x = np.r_[points_for(s, rng), s.domain[0] - 0.3, s.domain[1] + 0.4]
        for nu in range(k + 3):
            d = s.derivative(nu)
            assert (d.k, d.domain) == (max(k - nu, 0), s.domain)
            assert_same_function(d, by_rule(*s.tck, rule, x, nu), x, 1e-11)


def quadrature(s, a, b):
    """Gauss's rule between all the places, in any period, where s can be rough."""
    lo, hi = s.domain
    cuts = np.r_[a, b, (s.t.clip(lo, hi) + (hi - lo) * np.arange(-4, 5)[:, None]).ravel()]
    cuts = np.unique(cuts.clip(min(a, b), max(a, b)))
    u, w = np.polynomial.legendre.leggauss(s.k + 1)
    x = cuts[:-1, None] + np.diff(cuts)[:, None] * (u + 1) / 2
    weights = np.outer(np.diff(cuts), w / 2).ravel()
    return np.sign(b - a) * weights @ by_rule(*s.tck, s.extrapolate, x.ravel())


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "raise"])
@pytest.mark.parametrize("spacing", ["uniform", "repeated", "unclamped"])
@pytest.mark.parametrize("k", [0, 1, 3, 11])
def test_integrals_obey_the_rule(rule, spacing, k, rng):
    s = random_spline(rng, k, rule, spacing, (2,))
    lo, hi = s.domain
    for reach in (0, 2):
        a, b = lo + (hi - lo) * rng.uniform(-reach, 1 + reach, (2, 12))
        a[0], b[0] = lo, hi
        expected = np.array([quadrature(s, *pair) for pair in zip(a, b, strict=True)])
        assert_close(s.integrate(a, b), expected, 1e-9 if reach else 1e-13)
        for mix in ([1, 0], [1, 1j], np.eye(2)):
            one = s.with_coefficients(s.c @ mix)
            singly = [one.integrate(*pair) for pair in zip(a, b, strict=True)]
            assert_close(singly, expected @ mix, 1e-9 if reach else 1e-13)
        primitive = s.antiderivative()
        if reach and primitive.extrapolate == "raise":
            assert rule == "periodic" or (rule == "linear" and k > 1)
            with pytest.raises(ValueError, match="outside the domain"):
                primitive(hi + 1)
        else:
            ends = [by_rule(*primitive.tck, primitive.extrapolate, x) for x in (a, b)]
            assert_close(ends[1] - ends[0], expected, 1e-7 if reach else 1e-13)


def test_calculus_follows_constant_extrapolation():
    s = fb.interpolate([0, 1, 2, 3], [1, 2, 3, 4], k=1, extrapolate="constant")
    assert s.integrate(0, 5) == s.antiderivative()(5) == 15.5
    assert s.derivative()(5) == 0


def test_antiderivatives_keep_a_rule_where_they_can():
    x = np.linspace(0, 2 * np.pi, 41)
    primitive = fb.interpolate(x, np.cos(x), bc="periodic").antiderivative()
    assert primitive(100.0) == pytest.approx(np.sin(100), abs=1e-5)
    level = fb.interpolate(x, np.cos(x), bc="clamped", extrapolate="linear")
    assert level.antiderivative()(-3.0) == pytest.approx(-3)


def test_repeated_antiderivatives_start_from_zero(rng):
    s = random_spline(rng, 2, spacing="unclamped")
    primitive, x = s.antiderivative(3), points_for(s, rng)
    assert [primitive(s.domain[0], nu) for nu in range(3)] == pytest.approx([0, 0, 0], abs=1e-14)
    assert_close(primitive.derivative(3)(x), s(x), 1e-10)


def test_endless_and_missing_limits():
    inf, t = np.inf, [0, 1, 2, 3]
    assert fb.BSpline(t, [2], 2, "zero").integrate(-inf, inf) == pytest.approx(2)
    for rule in ("constant", "linear", "polynomial"):
        ramp = fb.BSpline([0, 0, 1, 2, 2], [0, 0, -1], 1, rule)
        got = ramp.integrate([-inf, 0, inf, np.nan, 0, inf], [2, inf, 0, 1, np.nan, inf])
        np.testing.assert_array_equal(got, [-0.5, -inf, inf, np.nan, np.nan, 0])
    with pytest.raises(ValueError, match=r"b = 4.0 \(point 1\) is outside"):
        fb.BSpline([0, 1], [1], 0, "raise").integrate(0, [1, 4])
    with pytest.raises(ValueError, match="must broadcast"):
        ramp.integrate([1, 2], [1, 2, 3])


def test_short_intervals_and_small_tails_keep_their_digits():
    x = np.linspace(0, 45, 4001)
    decay = fb.interpolate(x, np.exp(-x), k=5)
    for end in (40, [40]):
        assert decay.integrate(35, end) == pytest.approx(
            np.exp(-35) - np.exp(-40), rel=1e-12, abs=0
        )
    a, b = x[1000] - 1e-12, x[1000] + 1e-12
    assert decay.integrate(a, b) == pytest.approx((b - a) * np.exp(-x[1000]), rel=1e-12, abs=0)


@pytest.mark.parametrize(("lo", "hi"), [(0, 1), (-1, 0), (0.1, 0.7), (1, 7.3)])
def test_short_periodic_intervals_keep_their_digits(lo, hi):
    steps = fb.BSpline([lo, (lo + hi) / 2, hi], [2, 5], 0, "periodic")
    for x in (lo, hi, lo - 0.3 * (hi - lo), lo + 100.7 * (hi - lo)):
        for width in (max(abs(np.spacing(x)), 1e-20), 1e-12):
            a, b = x - width, x + width
            expected = 5 * (x - a) + (2 if x in (lo, hi) else 5) * (b - x)
            got = [steps.integrate(a, b), -steps.integrate([b], a)[0]]
            assert got == pytest.approx([expected] * 2, rel=1e-14, abs=0)


def test_a_periodic_integral_across_a_far_seam_keeps_its_digits():
    period, a, b = 2 * np.pi, 1.7e9 + 2, 1.7e9 + 7
    s = fb.BSpline(np.r_[0, np.linspace(0, period, 5), period], [2, 3, 2, 1, 2], 1, "periodic")
    expected = s.integrate(a % period, period) + s.integrate(0, b % period)
    assert s.integrate(a, b) == pytest.approx(expected, rel=1e-14)
    length = fb.arc_length(s, a % period, period) + fb.arc_length(s, 0, b % period)
    assert fb.arc_length(s, a, b) == pytest.approx(length, rel=1e-14)


@pytest.mark.parametrize("spacing", ["random", "repeated"])
def test_one_integral_over_any_number_of_pieces(spacing, rng):
    s = random_spline(rng, 3, spacing=spacing, pieces=30)
    x = np.r_[np.unique(s.t), rng.random(10)]
    expected = [quadrature(s, 0.01, b) for b in x]
    assert_close([s.integrate(0.01, b) for b in x], expected)


def test_integrals_at_a_far_origin(rng):
    s = random_spline(rng, 3, spacing="far")
    near = fb.BSpline(s.t - 1.7e9, s.c, 3)
    a, b = rng.uniform(*s.domain, (2, 20))
    assert_close(s.integrate(a, b), near.integrate(a - 1.7e9, b - 1.7e9))


def test_complex_values_and_axis(rng):
    t, c = knots("random", 3, rng, 5), rng.normal(size=(2, 8, 3)) + 1j * rng.normal(size=(2, 8, 3))
    s, x = fb.BSpline(t, c, 3, "constant", axis=1), rng.uniform(-1, 2, (4, 5))
    assert_close(s.integrate(0, x), s.antiderivative()(x))
    assert_close(s.integrate(0.2, 0.7), scipy.integrate.quad_vec(s, 0.2, 0.7, points=t)[0], 1e-12)
    assert_close(s.derivative()(x), s(x, 1))
    assert_close((s * s - s.insert_knot(0.5).elevate_degree())(x), s(x) ** 2 - s(x))
    assert s.integrate(0, []).shape == (2, 0, 3)
    assert_close(pickle.loads(pickle.dumps(s)).integrate(0, x), s.integrate(0, x), 0)


@given(seeds, spacings, rules, st.integers(0, 6), st.integers(1, 3))
def test_refinement_keeps_the_function(rng, spacing, rule, k, m):
    s = random_spline(rng, k, rule, spacing, (2,))
    x = points_for(s, rng)
    new = rng.choice(points_for(s, rng, outside=False), rng.integers(1, 4))
    expected, refined, raised = by_rule(*s.tck, rule, x), s.insert_knot(new, m), s.elevate_degree(m)
    assert (len(refined.t), raised.k) == (len(s.t) + m * len(new), k + m)
    for result in (refined, raised):
        assert (result.domain, result.extrapolate) == (s.domain, rule)
        assert_same_function(result, expected, x)
        assert np.abs(result.c).max() <= np.abs(s.c).max() * (1 + 16 * EPS)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_a_knot_one_subnormal_from_the_end_keeps_the_function(k, rng):
    s = random_spline(rng, k)
    x, refined = points_for(s, rng), s.insert_knot(5e-324)
    expected = [float(exact.value(*s.tck, at)) for at in x]
    assert_close(refined(x), expected)
    assert_same_function(refined, expected, x)


@given(seeds, spacings, rules, st.integers(0, 6))
def test_one_float_is_inserted_as_an_array_of_one_is(rng, spacing, rule, k):
    s = random_spline(rng, k, rule, spacing)
    for x in (*s.domain, float(rng.choice(points_for(s, rng, outside=False)))):
        alone, listed = s.insert_knot(x), s.insert_knot([x])
        np.testing.assert_equal((alone.tck, alone.extrapolate), (listed.tck, rule))


def test_refinement_matches_scipy(rng):
    s = random_spline(rng, 3)
    ours, theirs = s.insert_knot(0.4, 2), s.to_scipy().insert_knot(0.4, 2)
    assert_close(ours.t, theirs.t, 0)
    assert_close(ours.c, theirs.c)
    assert_close(s.elevate_degree(2).t, np.sort(np.r_[s.t, np.unique(s.t).repeat(2)]), 0)
    with pytest.raises(ValueError, match=r"domain \[0.0, 1.0\], but x holds 1.5"):
        s.insert_knot([0.5, 1.5])


@given(seeds, spacings, rules, st.integers(0, 6))
def test_bezier_pieces(rng, spacing, rule, k):
    s = random_spline(rng, k, rule, spacing, (2,))
    pieces = s.to_bezier()
    assert_close(pieces.breaks, np.unique(s.t.clip(*s.domain)), 0)
    x = pieces.breaks[:-1] + 0.3 * np.diff(pieces.breaks)
    shares = (x - pieces.breaks[:-1]) / np.diff(pieces.breaks)
    got = [piece(share) for piece, share in zip(pieces, shares, strict=True)]
    assert_close(got, by_rule(*s.tck, rule, x))


@given(seeds, spacings, rules, st.integers(0, 4), st.integers(0, 4))
def test_sums_and_products(rng, spacing, rule, p, q):
    f = random_spline(rng, p, rule, spacing)
    lo, hi = f.domain
    inner = np.sort(np.r_[rng.uniform(lo, hi, 3), rng.choice(f.t.clip(lo, hi), 2)])
    t = np.pad(np.r_[lo, inner, hi], q, "edge")
    g = fb.BSpline(t, rng.normal(size=(len(t) - q - 1, 2)), q, rule)
    x = np.r_[points_for(f, rng), points_for(g, rng)]
    at_f, at_g = by_rule(*f.tck, rule, x)[:, None], by_rule(*g.tck, rule, x)
    for operation in (operator.add, operator.sub, operator.mul):
        assert_same_function(operation(f, g), operation(at_f, at_g), x)
    assert ((f + g).k, (f * g).k) == (max(p, q), p + q)


def test_a_product_is_exact_on_very_uneven_knots(rng):
    f, g = (random_spline(rng, k, spacing="clustered") for k in (3, 5))
    product = f * g
    for x in points_for(product, rng)[:12]:
        expected = exact.value(*f.tck, x) * exact.value(*g.tck, x)
        assert abs(exact.value(*product.tck, x) - expected) < Fraction(32 * EPS)


def test_arithmetic_outside_the_domain(rng):
    x = np.array([-2.0, 0.5, 3.0])
    line, cubic = (random_spline(rng, k, "linear", "uniform") for k in (1, 3))
    assert_close((line + cubic)(x), line(x) + cubic(x))
    assert_close((line * line)(x), line(x) ** 2)
    bump = random_spline(rng, 2, "zero", "unclamped")
    for refusing in (line * cubic, bump + 1):
        with pytest.raises(ValueError, match="outside the domain"):
            refusing(100.0)
    inside = points_for(bump, rng, outside=False)
    assert_close((bump + 1)(inside), bump(inside) + 1)
    assert sum([bump, bump])(100.0) == 0


def test_numbers_as_operands(rng):
    s, x = random_spline(rng, 3), rng.random(9)
    assert_close((1 - np.float64(2) * s / 4 + -s * 1j)(x), 1 - s(x) / 2 - 1j * s(x))
    for other in ("2", np.ones(3), None):
        with pytest.raises(TypeError):
            s * other
    with pytest.raises(ZeroDivisionError):
        s / 0


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda s: s + fb.BSpline([0, 2], [1], 0), r"one domain.*\[0.0, 2.0\]"),
        (lambda s: s * fb.BSpline([0, 1], [1], 0, "nan"), "'polynomial' and 'nan'"),
        (lambda s: s + fb.BSpline([0, 1], [[1, 2, 3]], 0), r"\(2,\) and \(3,\)"),
        (lambda s: s * np.nan, "finite number"),
        (lambda s: s * 1e300 * 1e300, "overflow"),
        (lambda s: fb.BSpline(s.t * 1e-200, s.c, 3).derivative(2), "overflow"),
        (lambda s: s.derivative(-1), "nu must be 0 or more"),
        (lambda s: s.elevate_degree(5000), "at most 2000"),
        (lambda s: s.elevate_degree(200) * s.elevate_degree(200), "steps for each piece"),
        (lambda s: s.insert_knot(np.nan), "must be finite"),
        (lambda s: s.roots(), "real scalar spline"),
    ],
)
def test_refusals(act, message, rng):
    with pytest.raises(ValueError, match=message):
        act(random_spline(rng, 3, shape=(2,)))

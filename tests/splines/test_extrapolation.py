import numpy as np
import pytest
from cases import RULES, assert_close, by_rule, knots, points_inside

import fastbspline as fb

ODD_POINTS = np.array([np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, -0.0])


@pytest.mark.parametrize("shape", [(), (2,), (40,)])
@pytest.mark.parametrize("spacing", ["uniform", "repeated", "unclamped"])
@pytest.mark.parametrize("k", [0, 1, 3, 11])
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matches_its_definition(rule, k, spacing, shape, rng):
    t = knots(spacing, k, rng)
    c = rng.normal(size=(len(t) - k - 1, *shape))
    s = fb.BSpline(t, c, k, rule)
    lo, hi = s.domain
    samples = [points_inside(t, k, rng), rng.uniform(lo, hi, 50)]
    if rule != "raise":
        samples.append(rng.uniform(3 * lo - 2 * hi, 3 * hi - 2 * lo, 100))
    for x in samples:
        for nu in {0, 1, 2, k, k + 1, 50}:
            assert_close(s(x, nu), by_rule(t, c, k, rule, x, min(nu, k + 1)), 1e-11)


@pytest.mark.parametrize("shape", [(), (3,), (5,), (40,)])
@pytest.mark.parametrize("spacing", ["uniform", "log"])
@pytest.mark.parametrize("k", [0, 1, 3, 11])
@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "raise"])
def test_odd_points_spoil_no_other(rule, k, spacing, shape, rng):
    t = knots(spacing, k, rng)
    s = fb.BSpline(t, rng.normal(size=(len(t) - k - 1, *shape)), k, rule)
    x = np.stack([np.full(len(ODD_POINTS), 0.5), ODD_POINTS], axis=1)
    for nu in (0, 1, k + 1):
        values = s(x, nu)
        assert (values[:, 0] == s(0.5, nu)).all()
        assert np.isnan(values[0, 1]).all()
        np.testing.assert_array_equal([s(point, nu) for point in ODD_POINTS], values[:, 1])


@pytest.mark.parametrize("shape", [(), (40,)])
@pytest.mark.parametrize(("rule", "ends"), [("constant", [1, 4]), ("zero", [0, 0])])
def test_flat_rules_hold_out_to_infinity(rule, ends, shape):
    c = np.multiply.outer([1.0, 2, 3, 4], np.ones(shape))
    s = fb.BSpline(np.repeat([0, 1e-3], 4), c, 3, rule)
    for far in (1e308, np.inf):
        np.testing.assert_array_equal(s([-far, far]), np.multiply.outer(ends, np.ones(shape)))
        assert not s([-far, far], 1).any()


def test_a_periodic_phase_is_exact_far_away():
    s = fb.BSpline([0, 0, 3, 3], [0, 3], 1, "periodic")
    x = np.array([1e15 + 0.25, -1e15 - 0.25, 2.0**80, -1e300])
    assert_close(s(x), x % 3, 1e-15)


def test_raise_names_the_point_and_lets_nan_pass():
    s = fb.BSpline([0, 0, 1, 1], [0, 1], 1, "raise")
    np.testing.assert_array_equal(s([0, np.nan, 1]), [0, np.nan, 1])
    x = np.array([0.5, 1.5])
    with pytest.raises(ValueError, match=r"x = 1.5 \(point 1\) is outside the domain \[0.0, 1.0\]"):
        s(x, out=x)
    np.testing.assert_array_equal(x, [0.5, 1.5])
    with pytest.raises(ValueError, match="outside the domain"):
        s(-1e-300)


def test_one_b_spline_reaches_its_right_end():
    s = fb.BSpline([1, 2, 2, 2], [1], 2, "zero")
    np.testing.assert_array_equal(s([0.5, 1, 1.5, 2, 2.5]), [0, 0, 0.25, 1, 0])


def test_an_end_knot_repeated_too_often_gives_the_inner_limit():
    np.testing.assert_array_equal(fb.BSpline([0, 0, 0, 1, 1, 1], [1, 5, 2, 7], 1)([0, 1]), [5, 2])

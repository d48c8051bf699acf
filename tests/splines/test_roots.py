"""Roots of splines, against SciPy's polynomials and roots that are known."""

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, knots, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb


@given(seeds, st.sampled_from(["uniform", "random", "log", "unclamped"]), st.integers(1, 5))
def test_against_scipy(rng, spacing, k):
    t, y = knots(spacing, k, rng), 0.3 * rng.normal()
    s = fb.BSpline(t, rng.normal(size=len(t) - k - 1), k)
    expected = si.PPoly.from_spline(s.to_scipy()).solve(y, extrapolate=False)
    expected = np.sort(expected[(expected >= s.domain[0]) & (expected <= s.domain[1])])
    assert_close(s.solve(y), expected, 1e-9)


@given(seeds, st.sampled_from([2, 3, 5, 12, 40, 110]))
def test_every_change_of_sign_is_found(rng, k):
    t = knots("random", k, rng, 5)
    s = fb.BSpline(t, rng.normal(size=len(t) - k - 1), k).to_scipy()
    roots, grid = fb.BSpline.from_scipy(s).roots(), np.linspace(0, 1, 2001)
    assert (np.abs(s(roots)) <= 1e-14 * (1 + np.abs(s(roots, 1)))).all()
    np.testing.assert_array_equal(np.diff(roots.searchsorted(grid)) % 2, np.diff(s(grid) > 0))


def test_a_root_on_a_knot_comes_once():
    x = np.arange(6) / 10
    assert_close(fb.interpolate(x, (x - x[3]) * (1 + x)).roots(), [0.3], 1e-15)


@given(seeds, st.sampled_from([1, 2, 3, 5, 9]))
def test_values_at_knots_are_found_once(rng, k):
    t = knots("random", k, rng)
    s = fb.BSpline(t, np.cumsum(rng.uniform(0.1, 1, len(t) - k - 1)), k)
    for knot in np.unique(t):
        assert s.solve(s(knot)) == pytest.approx([knot], abs=1e-12)


@pytest.mark.parametrize("root", [0.0, 0.3, 0.37, 1.0])
@pytest.mark.parametrize(("power", "tolerance"), [(2, 1e-13), (3, 1e-6), (4, 1e-4)])
def test_a_multiple_root_comes_once(root, power, tolerance):
    line = fb.BSpline([0, 0, 0.3, 0.6, 1, 1], np.array([0, 0.3, 0.6, 1]) - root, 1)
    s = line
    for _ in range(power - 1):
        s = s * line
    assert s.roots() == pytest.approx([root], abs=tolerance)
    assert len(s.solve(-1e-12)) == (power == 3 and root > 0)


def test_close_roots_are_told_apart():
    x = np.linspace(0, 1, 8)
    assert_close(fb.interpolate(x, (x - 0.5) ** 2).solve(1e-12), [0.5 - 1e-6, 0.5 + 1e-6], 1e-9)


def test_roots_at_the_ends_but_none_outside():
    x = np.linspace(0, 2 * np.pi, 41)
    assert_close(fb.interpolate(x, np.sin(x), bc="periodic").roots(), [0, np.pi, 2 * np.pi])
    assert fb.interpolate([0, 1], [1, 2], k=1).roots().shape == (0,)
    assert fb.BSpline([0, 1e-9, 1, 2, 3], [1], 3, "zero").roots().tolist() == [0, 3]


def test_constant_stretches_give_their_ends():
    shelf = fb.interpolate(range(7), [1, 0, 0, 0, -1, 1, 0], k=1)
    assert shelf.roots().tolist() == [1, 3, 4.5, 6]
    assert (shelf * 0).roots().tolist() == [0, 6]
    steps = fb.BSpline([0, 1, 2, 3, 4], [1, 0, 0, -1], 0)
    assert steps.roots().tolist() == [1, np.nextafter(3, 0)]


def test_a_jump_is_no_root():
    t = [0, 0, 1, 1, 2, 2]
    for c, expected in [([1, 1, -1, -1], []), ([1, 0, 1, 2], []), ([1, 2, 0, 1], [1])]:
        assert fb.BSpline(t, c, 1).roots().tolist() == expected


def test_knots_of_full_multiplicity_without_a_jump():
    x = np.arange(9.0)
    s = fb.BSpline.from_scipy(si.CubicSpline(x, (x - 2) * (x - 5) * (x + 1) / 7))
    assert_close(s.roots(), [2, 5])


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_units_do_not_matter(scale, rng):
    t = knots("random", 5, rng)
    c = rng.normal(size=len(t) - 6)
    assert_close(fb.BSpline(t * scale, c / scale, 5).roots() / scale, fb.BSpline(t, c, 5).roots())


def test_all_roots_of_one_piece():
    nodes = fb.chebyshev_nodes(20, 0, 1)
    s = fb.Bezier([1.0]).to_bspline()
    for node in nodes:
        s = s * fb.Bezier([-node, 1 - node]).to_bspline()
    assert_close(s.roots(), nodes, 1e-10)


@pytest.mark.parametrize(("y", "message"), [([1, 2], "one number"), (np.nan, "finite")])
def test_bad_levels(y, message):
    with pytest.raises(ValueError, match=message):
        fb.BSpline([0, 1], [1], 0).solve(y)

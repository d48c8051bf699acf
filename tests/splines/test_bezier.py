"""Bezier curves and lengths, against the Bernstein sum and lengths in closed form."""

import itertools
import math
import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, seeds
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import fastbspline as fb

T = np.linspace(0, 1, 17)


def bernstein_sum(points, t):
    n = len(points) - 1
    return sum(
        np.multiply.outer(math.comb(n, i) * (1 - t) ** (n - i) * t**i, point)
        for i, point in enumerate(points)
    )


@given(seeds, st.sampled_from([(0, ()), (1, (2,)), (3, (2,)), (7, ()), (12, ()), (12, (2, 3))]))
def test_operations_against_the_definition(rng, kind):
    n, shape = kind
    points, at = rng.normal(size=(n + 1, *shape)), rng.choice([0, 1, rng.random()])
    curve = pickle.loads(pickle.dumps(fb.Bezier(points)))
    assert_close(curve(T), bernstein_sum(points, T))
    assert_close(curve.to_bspline()(T), bernstein_sum(points, T))
    before, after = curve.split(at)
    assert_close(bernstein_sum(before.points, T), bernstein_sum(points, at * T))
    assert_close(bernstein_sum(after.points, T), bernstein_sum(points, at + (1 - at) * T))
    assert curve.elevate_degree(3).degree == n + 3
    assert_close(bernstein_sum(curve.elevate_degree(3).points, T), bernstein_sum(points, T))
    slope = si.BPoly(points[:, None], [0, 1]).derivative(2)(T)
    assert_close(bernstein_sum(curve.derivative(2).points, T), slope)
    np.testing.assert_array_equal(curve([0, 1]), points[[0, -1]])


@pytest.mark.parametrize("n", [10, 500])
def test_high_degrees_are_the_same_curve_as_their_spline(n, rng, set_threads):
    curve = fb.Bezier(1e300 * (rng.normal(size=(n + 1, 2)) + 1j))
    t, out = np.r_[0, rng.random(11), np.nan, 1], np.empty((14, 2), complex)
    assert curve(t, out=out) is out
    assert_close(out, curve.to_bspline()(t))
    np.testing.assert_array_equal(out[[0, -1]], curve.points[[0, -1]])
    set_threads(3)
    np.testing.assert_array_equal(curve(np.tile(t, 4000))[-14:], out)


@pytest.mark.parametrize("shape", [(), (2,), (3,), (5,)])
def test_plot(shape, rng):
    plt = pytest.importorskip("matplotlib.pyplot")
    points = rng.normal(size=(4, *shape))
    ax = fb.Bezier(points).plot()
    drawn = [
        np.transpose(line.get_data_3d()) if shape == (3,) else line.get_xydata()
        for line in ax.lines
    ]
    plt.close(ax.figure)
    if shape not in [(2,), (3,)]:
        assert len(drawn) == 2 * points[0].size
        points = np.c_[np.arange(4) / 3, points.reshape(4, -1)[:, 0]]
    assert_close(drawn[0], bernstein_sum(points, np.linspace(0, 1, len(drawn[0]))))
    assert_close(drawn[1], points)


def test_binomials_do_not_overflow():
    curve = fb.Bezier(np.arange(1101) / 1100)
    assert curve(0.5) == pytest.approx(0.5, abs=1e-14)
    assert curve.split(0.25)[1].elevate_degree()(0.5) == pytest.approx(0.625, abs=1e-13)
    assert curve.to_bspline().solve(0.3) == pytest.approx([0.3], abs=1e-13)


def test_lengths_in_closed_form():
    parabola, t = fb.Bezier([[0, 0], [0.5, 0], [1, 1]]), np.array([0, 0.3, 1, 2, -1])
    assert_close(parabola.length(0, t), t * np.hypot(1, 2 * t) / 2 + np.arcsinh(2 * t) / 4)
    assert fb.Bezier([0, 0.5, 1 + 1j]).length() == pytest.approx(parabola.length(), rel=1e-14)
    cusp = fb.Bezier([[0, 0], [1, 1], [0, 1], [1, 0]]).split(0.9)[0]
    assert cusp.length() == pytest.approx((2**1.5 + 1.64**1.5 - 2) / 2, rel=1e-12)
    assert fb.Bezier([[1, 2]]).length() == 0
    assert fb.Bezier([[0, 0], [3e200, 4e200]]).length() == pytest.approx(5e200)


def test_length_does_not_depend_on_the_origin(rng):
    points = rng.integers(-9, 9, (13, 2))
    assert fb.Bezier(points + 1e15).length() == fb.Bezier(points).length()
    assert fb.Bezier(np.full(99, 0.5)).length() == 0


def test_the_length_of_a_closed_spline():
    angle = np.linspace(0, 2 * np.pi, 101)
    points = np.c_[np.cos(angle), np.sin(angle)]
    circle = fb.interpolate(fb.chord_length(points), points, k=5, bc="periodic")
    assert fb.arc_length(circle) == pytest.approx(2 * np.pi, rel=1e-10)
    assert fb.arc_length(circle, -0.25, 2) == pytest.approx(4.5 * np.pi, rel=1e-10)


def test_chord_length():
    assert fb.chord_length([[0, 0], [3, 4], [3, 4], [3, 9]]).tolist() == [0, 0.5, 0.5, 1]
    assert fb.chord_length([0, 1e-300j, 4e-300j]) == pytest.approx([0, 0.25, 1])


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: fb.Bezier([]), "from 1 to"),
        (lambda: fb.Bezier([[0, 1], [np.nan, 2]]), r"points\[1, 0\] is nan"),
        (lambda: fb.Bezier([0, 1]).split(1.5), "from 0 to 1"),
        (lambda: fb.Bezier([0, 1]).length(0, np.inf), "b must be finite"),
        (lambda: fb.chord_length([[1, 2]]), "two or more"),
        (lambda: fb.chord_length([[1, 2], [1, 2]]), "coincide"),
    ],
)
def test_bad_input(act, message):
    with pytest.raises(ValueError, match=message):
        act()


@pytest.mark.parametrize("rule", ["polynomial", "linear", "constant", "periodic", "zero"])
@pytest.mark.parametrize("k", [1, 2, 5])
def test_lengths_obey_the_rule(rule, k, rng):
    t = np.sort(np.r_[rng.random(2 * k + 4), 0.5, 0.5])
    curve = fb.BSpline(t, rng.normal(size=(len(t) - k - 1, 2)), k, rule)
    lo, hi = curve.domain
    stops = lo + (hi - lo) * np.array([-1.5, -1.2, 0.3, 0.3, 0.6, 1.1, 3.7])
    shifts = (hi - lo) * np.arange(-2, 4)[:, None]
    edges = np.unique(np.r_[stops, (t + shifts).ravel().clip(stops[0], stops[-1])])
    parts = [
        quad(lambda x: np.hypot(*curve(x, 1)), a, b, epsabs=0, epsrel=1e-11, full_output=1)[0]
        for a, b in itertools.pairwise(edges)
    ]
    expected = np.r_[0, np.cumsum(parts)][edges.searchsorted(stops)]
    np.testing.assert_allclose(fb.arc_length(curve, stops[0], stops), expected, rtol=1e-9)
    assert fb.arc_length(curve, stops[-1], stops[0]) == pytest.approx(-expected[-1], rel=1e-9)


@given(seeds, st.integers(1, 40))
def test_the_length_of_a_scalar_curve_is_its_variation(rng, n):
    points = rng.normal(size=n + 1)
    curve = si.BPoly(points[:, None], [0, 1])
    slope = np.polynomial.Chebyshev.interpolate(curve.derivative(), n - 1, (0, 1))
    # A point that is no turn adds nothing to the sum, so complex roots may stay.
    turns = np.sort(np.r_[0, slope.roots().real.clip(0, 1), 1])
    variation = np.abs(np.diff(curve(turns))).sum()
    assert fb.Bezier(points).length() == pytest.approx(variation, rel=1e-11)


def test_a_far_limit_does_not_swamp_the_other_lengths():
    curve = fb.Bezier([[0, 0], [1, 2], [3, 2], [5, 0]])
    a, b = [-1e6, 0, -0.5, 0.25, 1e6], [0, 1, -0.25, 1e6, -2]
    alone = [curve.length(*pair) for pair in zip(a, b, strict=True)]
    np.testing.assert_allclose(curve.length(a, b), alone, rtol=1e-12)


def test_extreme_lengths():
    power = fb.Bezier(np.eye(31)[-1])
    assert power.length(0, 3) == pytest.approx(3.0**30, rel=1e-13)
    assert power.length(0, 1e-3) == pytest.approx(1e-90, rel=1e-12, abs=0)
    assert power.length([], 1).shape == (0,)
    with pytest.raises(ValueError, match="overflows"):
        power.length(0, 1e20)

import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, from_r, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb


def uneven(rng, n):
    return np.cumsum(rng.uniform(0.3, 1, n))


def assert_same_spline(s, peer, tolerance=1e-11):
    assert_close(s.t, peer.t, 1e-15)
    assert_close(s.c, peer.c, tolerance)


@pytest.mark.parametrize("extra", [0, 1, 2, 5, 300])
@pytest.mark.parametrize("k", range(1, 12))
def test_not_a_knot_matches_scipy(k, extra, rng):
    x, y = uneven(rng, k + 1 + extra), rng.normal(size=k + 1 + extra)
    assert_same_spline(fb.interpolate(x, y, k), si.make_interp_spline(x, y, k), 1e-10)


@pytest.mark.parametrize("n", [2, 3, 4, 7, 100])
@pytest.mark.parametrize("k", range(1, 10))
def test_periodic_interpolates_and_closes_smoothly(k, n, rng):
    x, y = uneven(rng, n), rng.normal(size=(n, 2))
    y[-1] = y[0]
    s = fb.interpolate(x, y, k, bc="periodic")
    assert_close(s(x), y)
    assert_close(s(x + 3 * (x[-1] - x[0])), y, 1e-11)
    np.testing.assert_array_equal(s.c[-k:], s.c[:k])
    if n > 4 and k > 1:
        assert_same_spline(s, si.make_interp_spline(x, y, k, bc_type="periodic"), 1e-10)


@pytest.mark.parametrize("n", [4, 5, 50])
@pytest.mark.parametrize(
    ("k", "bc"),
    [
        (2, ([(1, 0.5)], None)),
        (2, (None, [(2, 0.5)])),
        (3, "natural"),
        (3, "clamped"),
        (3, ("natural", [(1, -2.0)])),
        (3, ([(3, 1.0)], [(3, 0.0)])),
        (4, ([(2, 1.0), (1, 3.0)], [(3, 0.5)])),
        (5, ([(1, 1.0), (4, 3.0)], [(3, 0.5), (2, 0.0)])),
        (7, ([(1, 1.0), (2, 3.0), (3, 0.0)], [(4, 0.5), (5, 0.0), (6, 1.0)])),
        (9, ([(nu, 0.1) for nu in (1, 2, 3, 4)], [(nu, 0.2) for nu in (1, 2, 3, 4)])),
    ],
)
def test_fixed_derivatives_match_scipy(k, bc, n, rng):
    x, y = uneven(rng, n), rng.normal(size=n)
    peer = si.make_interp_spline(x, y, k, bc_type=bc)
    assert_same_spline(fb.interpolate(x, y, k, bc=bc), peer, 1e-10)


@pytest.mark.parametrize("bc", [([(1, 1.0), (2, 0.0)], None), (None, [(1, 1.0), (2, 0.0)])])
def test_conditions_at_one_end_work_until_they_are_unstable(bc, rng):
    x, y = uneven(rng, 100), rng.normal(size=100)
    peer = si.make_interp_spline(x[:6], y[:6], bc_type=bc)
    assert_same_spline(fb.interpolate(x[:6], y[:6], bc=bc), peer, 1e-10)
    with pytest.raises(ValueError, match="evenly"):
        fb.interpolate(x, y, bc=bc)


@pytest.mark.parametrize(("bc", "orders"), [("natural", [3, 4]), ("clamped", [1, 2])])
def test_named_conditions_of_a_quintic(bc, orders, rng):
    x, y, zeros = uneven(rng, 12), rng.normal(size=12), [(nu, 0.0) for nu in orders]
    peer = si.make_interp_spline(x, y, 5, bc_type=(zeros, zeros))
    assert_same_spline(fb.interpolate(x, y, 5, bc=bc), peer)


def test_matches_r_splinefun_beyond_the_data_too():
    data = from_r("splinefun")
    for case, result in zip(data["inputs"]["cases"], data["expected"]["cases"], strict=True):
        s = fb.interpolate(case["x"], case["y"], bc=case["method"])
        for nu, name in enumerate(["value", "deriv1", "deriv2"]):
            assert_close(s(case["x_new"], nu), result[name], data["tolerance"]["all"])


def test_degree_zero_holds_each_value_until_the_next_site():
    s = fb.interpolate([0, 1, 3], [5, 6, 7], 0)
    np.testing.assert_array_equal(s([-1, 0, 0.9, 1, 2.9, 3, 4]), [5, 5, 5, 6, 6, 7, 7])
    s = fb.interpolate([0, 1, 3], [5, 6, 5], 0, bc="periodic")
    np.testing.assert_array_equal(s([0, 1, 2.9, 3, 4]), [5, 6, 6, 5, 6])


def test_steps_wrap_with_the_period_of_their_sites():
    x, y, at = [0, 1, 3], [5, 6, 7], np.array([-3, -2, 0, 1, 2.9, 3, 4, 6, 7, 301])
    expected = [5, 6, 5, 6, 6, 7, 6, 5, 6, 6]
    s = fb.interpolate(x, y, 0, extrapolate="periodic")
    assert s.domain == (0, 3)
    np.testing.assert_array_equal(s(at), expected)
    f = fb.interpolate_grid([x], y, 0, extrapolate="periodic")
    np.testing.assert_array_equal(f(at[:, None]), expected)
    touching = [0, 1, np.nextafter(1, 2)]
    s = fb.interpolate(touching, y, 0, extrapolate="periodic")
    np.testing.assert_array_equal(s(touching), y)


def test_a_periodic_line_wraps():
    assert fb.interpolate([0, 1, 3], [2, 6, 2], 1, bc="periodic")(4) == 6


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_vector_and_complex_values(axis, rng):
    x, slope = uneven(rng, 9), rng.normal(size=(2, 3)) * 1j
    y = np.moveaxis(rng.normal(size=(9, 2, 3)), 0, axis)
    peer = si.make_interp_spline(x, y + 0j, bc_type=([(1, slope)], "natural"), axis=axis)
    assert_close(fb.interpolate(x, y, bc=([(1, slope)], [(2, 0)]), axis=axis)(x / 2), peer(x / 2))


@pytest.mark.parametrize(
    "options", [{}, {"bc": "natural"}, {"bc": "periodic"}, {"slopes": "monotone"}, {"k": 1}]
)
def test_a_plan_refits_unsorted_sites(options, rng):
    x, order = uneven(rng, 30), rng.permutation(30)
    shuffled = x[order]
    plan = fb.Interpolator(shuffled, **options)
    shuffled[:] = 0
    for shape in [(), (3,), ()]:
        y = rng.normal(size=(30, *shape))
        y[-1] = y[0]
        expected = fb.interpolate(x, y, **options).c
        np.testing.assert_array_equal(plan(y[order]).c, expected)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(plan))(y[order]).c, expected)


def test_hermite_matches_scipy(rng):
    x, order = uneven(rng, 15), rng.permutation(15)
    y, slopes = rng.normal(size=(2, 15)), rng.normal(size=(2, 15)) * 1j
    s = fb.interpolate(x[order], y[:, order], slopes=slopes[:, order], axis=1)
    at = rng.uniform(0, 12, 100)
    assert_close(s(at), si.CubicHermiteSpline(x, y, slopes, axis=1)(at))


@given(seeds, st.integers(2, 30))
def test_monotone_is_pchip(rng, n):
    x, y = uneven(rng, n), rng.integers(-2, 3, (n, 2)) * 1.0
    at = rng.uniform(x[0], x[-1], 100)
    assert_close(fb.interpolate(x, y, slopes="monotone")(at), si.PchipInterpolator(x, y)(at))


def test_periodic_monotone_is_pchip_on_repeated_data(rng):
    x, y = np.array([0, 1, 2.5, 3, 4]), np.array([1, 2, 5, 0, 1])
    peer = si.PchipInterpolator(np.r_[x[:-1] - 4, x, x[1:] + 4], np.r_[y[:-1], y, y[1:]])
    at = rng.uniform(-1, 5, 100)
    assert_close(fb.interpolate(x, y, slopes="monotone", bc="periodic")(at), peer(at))


@given(seeds, st.integers(1, 7))
def test_polynomials_are_reproduced(rng, k):
    x, p = uneven(rng, 20), np.polynomial.Polynomial(rng.normal(size=k + 1), domain=(0, 15))
    at = rng.uniform(x[0], x[-1], 50)
    assert_close(fb.interpolate(x, p(x), k)(at), p(at), 1e-12)


@given(
    seeds,
    st.sampled_from(["not-a-knot", "natural", "clamped", "periodic"]),
    st.integers(-150, 150),
    st.integers(-150, 150),
)
def test_units_do_not_matter(rng, bc, x_power, y_power):
    x, y = uneven(rng, 12), np.resize(rng.normal(size=11), 12)
    scaled = fb.interpolate(x * 10.0**x_power, y * 10.0**y_power, 5, bc=bc)
    assert_close(scaled.c / 10.0**y_power, fb.interpolate(x, y, 5, bc=bc).c, 1e-11)


@pytest.mark.parametrize("bc", ["not-a-knot", "natural", "periodic"])
@pytest.mark.parametrize("k", [3, 5])
def test_very_uneven_sites_are_met_to_rounding(k, bc, rng):
    x = np.cumsum(10 ** rng.uniform(-5, 0, 3000))
    y = np.sin(2 * np.pi * (x - x[0]) / (x[-1] - x[0]))
    assert_close(fb.interpolate(x, y, k, bc=bc)(x), y, 1e-13)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [0, 1, 1, 2, 3]}, r"x\[1\] and x\[2\] are both 1.0"),
        ({"x": [3, 1, 0, 2, 3]}, r"x\[0\] and x\[4\] are both 3.0"),
        ({"x": [0, 1, np.nan, 2, 3]}, r"x\[2\] is nan"),
        ({"x": []}, "at least 4 points"),
        ({"y": [0, 1, 2, np.nan, 0]}, r"y\[3\] is nan"),
        ({"y": [0, 1, 2, np.inf, 0], "k": 1}, r"y\[3\] is inf"),
        ({"y": [0, 1, 2, 3, np.nan], "bc": "periodic"}, r"y\[4\] is nan"),
        ({"y": [0, np.nan, 2, 3, 0], "slopes": "monotone"}, r"y\[1\] is nan"),
        ({"y": [1e305, -1e305, 1e305, -1e305, 1e305]}, "overflow"),
        ({"y": [1, 2]}, r"5 points.*shape \(2,\)"),
        ({"y": 1.0}, r"5 points.*shape \(\)"),
        ({"y": [0, 1, 2, 3, 1e-9], "bc": "periodic"}, r"close.*y\[0\] is 0.0 and y\[4\] is 1e-09"),
        ({"y": np.c_[np.full(5, 1e15), np.arange(5)], "bc": "periodic"}, r"close.*y\[4, 1\]"),
        ({"k": 5}, "at least 6 points"),
        ({"k": 2, "bc": "natural"}, "odd degree"),
        ({"bc": "free"}, "bc must be"),
        ({"bc": ([(9, 0.0)], [(1, 0.0)])}, "derivative 9"),
        ({"bc": ([(1, 0.0), (1, 2.0)], None)}, "twice"),
        ({"bc": ([(1, 0.0)], None)}, "takes 2 end conditions"),
        ({"bc": ((1, 0.0), (1, 0.0))}, r"list of \(order, value\)"),
        ({"bc": ([(1, np.nan)], "natural")}, "finite"),
        ({"bc": ([(1, [1, 2])], "natural")}, r"shape \(2,\)"),
        ({"x": [0, 1], "y": [0, 1], "k": 5, "bc": "natural"}, "degree 2 undetermined"),
        ({"slopes": [1, 2]}, "slopes needs as many"),
        ({"slopes": np.ones((5, 2))}, "shape of y"),
        ({"slopes": "akima"}, '"monotone"'),
        ({"slopes": "monotone", "k": 2}, "cubic"),
        ({"slopes": "monotone", "bc": "natural"}, "settle the ends"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        fb.interpolate(**{"x": [0, 1, 2, 3, 4], "y": [0, 1, 2, 3, 0]} | change)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_monotone_slopes_that_no_float_holds(scale):
    x, points = np.linspace(0, 1, 9), np.linspace(0, 1, 50)
    s = fb.interpolate(x * scale, np.cos(3 * x) / scale, slopes="monotone")
    assert_close(s(points * scale) * scale, si.PchipInterpolator(x, np.cos(3 * x))(points))


def test_a_spline_that_would_miss_its_data_is_refused():
    x = np.array([0, 1e-16, 1, 2, 3])
    with pytest.raises(ValueError, match="merge sites that almost coincide"):
        fb.interpolate(x, [0, 1, 0, 1, 0])
    assert_close(fb.interpolate(x, x**2)(1.5), 2.25)


def test_natural_ends_continue_as_lines_however_they_are_written():
    for bc in ("natural", ("natural", "natural"), ["natural", "natural"]):
        assert fb.interpolate([0, 1, 2], [0, 1, 0], bc=bc).extrapolate == "linear"


def test_a_zero_end_derivative_never_overflows(rng):
    x, y = np.arange(9.0), rng.random(9)
    wide = fb.interpolate(x * 1e200, y, 5, bc="natural")
    assert_close(wide.c, fb.interpolate(x, y, 5, bc="natural").c, 1e-12)

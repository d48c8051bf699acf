import numpy as np
import pytest
import scipy.interpolate as si
from cases import RULES, assert_close, knots, points_inside

import fastbspline as fb

X = np.array([0, 0.7, 1, 2.2, 3, 3.1, 4.5, 6])
Y = np.cos(X * 2 * np.pi / 6)


@pytest.mark.parametrize(
    "peer",
    [
        si.make_interp_spline(X, Y, 5),
        si.make_interp_spline(X, Y, 3, bc_type="periodic"),
        si.CubicSpline(X, np.stack([Y, Y * 1j]), axis=1),
        si.CubicSpline(X, Y, bc_type="periodic"),
        si.PchipInterpolator(X, Y),
        si.Akima1DInterpolator(X, Y),
        si.PPoly.from_spline(si.splrep(X, Y)),
        si.PPoly([[1.0, 2], [3, -4]], [0, 1, 6]),
        si.PPoly([[1.0, 2], [0.5, 1], [3, -4]], [6, 1, 0]),
    ],
    ids=lambda peer: type(peer).__name__,
)
def test_from_scipy_gives_the_same_function(peer, rng):
    x = rng.uniform(-1, 7, 200)
    assert_close(fb.BSpline.from_scipy(peer)(x), peer(x), 1e-12)


def test_from_fitpack_tuples(rng):
    x = rng.random(50)
    for tck in (si.splrep(X, Y), si.splprep([X, Y], s=0)[0]):
        assert_close(fb.BSpline.from_scipy(tck)(x), np.transpose(si.splev(x, tck)))


def test_the_last_site_of_a_step_function_keeps_its_value():
    steps, y = si.make_interp_spline(X, X + 1, k=0), X + 1
    for peer in (steps, steps.tck, si.PPoly.from_spline(steps)):
        np.testing.assert_array_equal(fb.BSpline.from_scipy(peer)(X), y)
    table = fb.NdBSpline.from_scipy(si.NdBSpline((steps.t,), y, 0))
    np.testing.assert_array_equal(table.on_grid([X]), y)


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="has 2 items"):
        fb.BSpline.from_scipy(si.splprep([X, Y]))
    with pytest.raises(TypeError, match="but is a function"):
        fb.BSpline.from_scipy(lambda x: x)


@pytest.mark.parametrize("spacing", ["repeated", "unclamped"])
@pytest.mark.parametrize("rule", RULES)
def test_to_scipy_agrees_or_gives_nan(rule, spacing, rng):
    t = knots(spacing, 3, rng)
    s = fb.BSpline(t, rng.normal(size=len(t) - 4), 3, rule)
    x = points_inside(t, 3, rng)
    x, outside = x[x < s.domain[1]] if rule == "periodic" else x, np.add(s.domain, [-0.1, 0.1])
    assert_close(s.to_scipy()(x), s(x))
    expected = s(outside) if rule in ("polynomial", "periodic") else [np.nan] * 2
    assert_close(s.to_scipy()(outside), expected, 1e-11)


@pytest.mark.parametrize("ext", ["extrapolate", "zeros", "const"])
def test_from_a_univariate_spline(ext):
    x, points = np.linspace(0, 1, 30), np.linspace(-0.2, 1.2, 50)
    theirs = si.UnivariateSpline(x, np.cos(9 * x), k=4, s=0.01, ext=ext)
    assert_close(fb.BSpline.from_scipy(theirs)(points), theirs(points))


@pytest.mark.parametrize("ext", [0, 1, 3])
def test_from_a_univariate_spline_on_periodic_knots(ext):
    points = np.linspace(-2, 8, 50)
    periodic = si.UnivariateSpline._from_tck(si.splrep(X, Y, per=True), ext)
    for theirs in (periodic, periodic.derivative(), periodic.antiderivative()):
        assert_close(fb.BSpline.from_scipy(theirs)(points), theirs(points), 1e-12)

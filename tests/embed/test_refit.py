import gc

import numba
import numpy as np
import pytest
from cases import assert_close

import fastbspline as fb

X = np.array([0.3, 1.0, 0.0, 0.55, 0.1, 0.8, 0.7])

refit = numba.njit(lambda plan, y: plan(y))


@numba.njit
def refit_and_call(plan, y, x):
    s = plan(y)
    return s, s(x)


@pytest.mark.parametrize(
    ("options", "shape", "unit"),
    [
        ({}, (7,), 1),
        ({"bc": "periodic"}, (7,), 1),
        ({"bc": ([(1, 2.0)], [(2, -1.0)]), "extrapolate": "zero"}, (7,), 1),
        ({"bc": ([(1, [2j, 3])], [(2, 1.0)]), "axis": -1}, (2, 7), 1),
        ({"k": 9, "bc": "natural"}, (7,), 1),
        ({"slopes": "monotone"}, (7,), 1),
        ({"slopes": "monotone", "bc": "periodic"}, (7,), 1),
        ({"slopes": np.arange(7)}, (7,), 1 - 2j),
    ],
)
def test_a_line_as_in_python(options, shape, unit, rng):
    plan, y, x = fb.Interpolator(X, **options), unit * rng.random(shape), rng.uniform(-0.2, 1.2, 20)
    y[..., 2] = y[..., 1]
    (s, values), expected = refit_and_call(plan, y, x), plan(y)
    assert repr(s) == repr(expected)
    np.testing.assert_equal((s.tck, s.axis), (expected.tck, expected.axis))
    assert_close(values, expected(x))


def test_a_grid_as_in_python(rng):
    bc = [([(1, [1, 2])], [(1, 0.5)]), "periodic"]
    plan = fb.Interpolator((X[:5], X), bc=bc, extrapolate=["zero", "zero"])
    y, points = rng.integers(0, 9, (5, 7, 2)), rng.uniform(-0.1, 1.1, (20, 2))
    y[:, 2] = y[:, 1]
    f, values = refit_and_call(plan, y, points)
    np.testing.assert_equal(f.tck, plan(y).tck)
    assert_close(values, plan(y)(points))


def test_a_loop_replaces_its_spline_and_inverts_it():
    @numba.njit
    def iterate(plan, s, x):
        for _ in range(3):
            s = plan(2 * s(x))
        return s.inverse(4.0)

    assert iterate(fb.Interpolator(X), fb.interpolate(X, X), X) == pytest.approx(0.5)


def test_a_new_spline_outlives_its_plan():
    listed = numba.njit(lambda plan, y: numba.typed.List([plan(y)]))(fb.Interpolator(X), X**2)
    gc.collect()
    litter = [np.full(n, np.nan) for n in range(400)]
    assert numba.njit(lambda splines: splines[0](0.5))(listed) == pytest.approx(0.25), litter


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.ones(6), "one value for each site"),
        ({}, np.r_[X[1:], np.nan], "must be finite"),
        ({"slopes": "monotone"}, np.r_[X[1:], np.inf], "must be finite"),
        ({"bc": "periodic"}, X, "close to rounding"),
        ({"bc": ([(1, [1, 2])], [(1, 0)])}, X, "shape of those in bc"),
    ],
)
def test_bad_values(options, y, message):
    with pytest.raises(ValueError, match=message):
        refit(fb.Interpolator(X, **options), y)

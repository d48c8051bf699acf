import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, knots, seeds
from hypothesis import given, strategies

import fastbspline as fb


def nearest_by_scipy(s, y, guess):
    roots = si.PPoly.from_spline(s.to_scipy()).solve(y, discontinuity=False, extrapolate=False)
    return roots[np.abs(roots - guess).argmin()] if len(roots) else np.nan


@given(seeds, strategies.sampled_from([1, 3]), strategies.sampled_from([1, 7, 8, 64, 70, 600]))
def test_the_nearest_of_all_roots(rng, k, pieces):
    t = knots("random", k, rng, pieces)
    s = fb.BSpline(t, np.cumsum(rng.normal(size=pieces + k)), k)
    y, guess = rng.uniform(s.c.min() - 1, s.c.max() + 1, 12), rng.uniform(-0.2, 1.2, 12)
    expected = [nearest_by_scipy(s, *pair) for pair in zip(y, guess, strict=True)]
    np.testing.assert_allclose(s.inverse(y, guess), expected, atol=1e-9)
    np.testing.assert_allclose(s.inverse(y), [nearest_by_scipy(s, v, 0) for v in y], atol=1e-9)


@pytest.mark.parametrize("k", [3, 9])
@pytest.mark.parametrize("scale", [1e-100, -1, 1e100])
def test_round_trip_up_to_both_ends(k, scale):
    x = np.linspace(1, 2, 41)
    s, points = fb.interpolate(x, scale * np.exp(x), k), np.linspace(1, 2, 201)
    for guess in (None, -np.inf, 1.5, np.inf, points):
        assert_close(s.inverse(s(points), guess), points)


def test_a_steep_step():
    s = fb.interpolate([0, 1, 1 + 1e-9, 3], [0, 1e-3, 1e6, 1e6 + 1], slopes="monotone")
    y = np.array([5e-4, 1, 5e5, 1e6 + 0.5])
    for guess in (0, 1, 3):
        x = s.inverse(y, guess)
        assert (s(x - 1e-15) <= y * (1 + 1e-15)).all()
        assert (s(x + 1e-15) >= y * (1 - 1e-15)).all()


def test_plateaus_jumps_and_missing_values():
    ramp = fb.BSpline([0, 0, 1, 2, 3, 3], [0, 1, 1, 2], 1)
    assert ramp.inverse(1, [0, 1.25, 3]).tolist() == [1, 1.25, 2]
    assert np.isnan(ramp.inverse([-1, 3, np.nan, np.inf, 1], [0, 0, 0, 0, np.nan])).all()
    jump = fb.BSpline([0, 0, 1, 1, 2, 2], [0, 1, 3, 4], 1)
    np.testing.assert_equal(jump.inverse([1, 2, 3], 2), [np.nextafter(1, 0), np.nan, 1])
    assert fb.BSpline([0, 1, 2], [4], 1, "zero").inverse(1, 2) == 1.75
    assert ramp.inverse(np.empty((0, 2)), [1, 2]).shape == (0, 2)


@pytest.mark.parametrize(("k", "axis"), [(3, 0), (3, 1), (3, -1), ((1, 3), 0), ((1, 3), 1)])
def test_along_an_axis_of_a_table(k, axis, rng):
    axes = [np.sort(np.r_[0, 1, rng.random(n)]) for n in (9, 14, 6)[: 3 if k == 3 else 2]]
    t = [np.pad(x, degree, "edge") for x, degree in zip(axes, np.resize(k, len(axes)), strict=True)]
    c = rng.normal(size=np.add([len(x) for x in axes], k) - 1).cumsum(axis)
    f = fb.NdBSpline(t, c, k)
    points, y = rng.uniform(-0.01, 1.01, (60, f.ndim)), rng.normal(size=60)
    for point, level, found in zip(points, y, f.inverse(y, points, axis), strict=True):
        line = np.moveaxis(c, axis, -1)
        for other in np.delete(np.arange(f.ndim), axis):
            line = si.BSpline(t[other], line, f.k[other])(point[other])
        expected = nearest_by_scipy(fb.BSpline(t[axis], line, f.k[axis]), level, point[axis])
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("end", [0, 1])
def test_the_edge_of_a_steep_table_is_found_from_the_other_edge(end, rng):
    x = np.linspace(0, 1, 12)
    f = fb.interpolate_grid(
        [x] * 3, np.exp(12 * abs(1 - end - x)[:, None, None] + np.add.outer(x, x))
    )
    others = rng.random((200, 2))
    y = f(np.insert(others, 0, end, axis=1))
    np.testing.assert_allclose(
        f.inverse(y, np.insert(others, 0, 1 - end, axis=1), 0), end, 0, 1e-14
    )


@pytest.mark.parametrize("k", [(1, 3), (0, 3)])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_tables_own_values_are_found_where_its_terms_cancel(k, slope, rng):
    t = [knots("random", degree, rng, 5) for degree in k]
    c = slope * np.arange(5 + k[0])[:, None] + 1000 * (-1) ** np.arange(8)
    f = fb.NdBSpline(t, c, k)
    points = np.c_[rng.choice([0, 0.5, 1], 3000), rng.random(3000)]
    np.testing.assert_allclose(f.inverse(f(points), points, 0), points[:, 0], 0, 1e-11)


def test_a_plateau_is_found_from_where_the_values_are_small():
    x = np.arange(40.0)
    s = fb.BSpline(np.pad(x, 3, "edge"), np.r_[np.zeros(20), np.full(22, 0.1)], 3)
    assert s.inverse(np.nextafter(0.1, 1), [0, 30]).tolist() == pytest.approx([20, 30], abs=1e-3)


def test_a_table_broadcasts_and_obeys_its_rules(set_threads):
    x = np.linspace(1, 2, 6)
    f = fb.interpolate_grid([x] * 3, np.einsum("i,j,k", x, x**2, x), extrapolate="raise")
    set_threads(2)
    y = np.linspace(2, 8, 5001)
    assert_close(f.inverse(y, [2, 99, 1], 1), np.sqrt(y / 2))
    assert np.isnan(f.inverse([3, 9], [[np.nan, 1, 1], [2, 1, 1]], 1)).all()
    with pytest.raises(ValueError, match=r"axis 2: x = 3\.0"):
        f.inverse(3, [2, 1, 3], 1)
    with pytest.raises(ValueError, match="axis is 3"):
        f.inverse(3, [2, 1, 1], 3)


def test_refusals():
    with pytest.raises(ValueError, match="real scalar"):
        fb.BSpline([0, 1], [1j], 0).inverse(1)
    with pytest.raises(ValueError, match="real scalar"):
        fb.NdBSpline([[0, 1]], [[1, 2]], 0).inverse(1, [0], 0)
    with pytest.raises(ValueError, match="degrees up to 100"):
        fb.BSpline([0] * 102 + [1] * 102, np.arange(102), 101).inverse(1)
    with pytest.raises(ValueError, match=r"shapes \(2,\) and \(3,\)"):
        fb.BSpline([0, 0, 1, 1], [0, 1], 1).inverse([0, 1], [0, 0, 0])

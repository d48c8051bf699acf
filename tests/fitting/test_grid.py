import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb


def uneven_axes(rng, *lengths):
    return tuple(np.cumsum(rng.uniform(0.3, 1, n)) for n in lengths)


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize(
    ("k", "bc"),
    [
        ((3, 3, 3), ["not-a-knot"] * 3),
        ((1, 5, 2), ["not-a-knot"] * 3),
        ((3, 3, 3), ["natural", "periodic", "clamped"]),
        ((3, 4, 3), [([(1, 2.0)], [(2, -1.0)]), "periodic", "not-a-knot"]),
    ],
)
def test_matches_scipy_along_each_axis(k, bc, shape, rng):
    axes, values = uneven_axes(rng, 7, 9, 8), rng.normal(size=(7, 9, 8, *shape))
    values[:, -1] = values[:, 0]
    f, c = fb.interpolate_grid(axes, values, k, bc=bc), values
    for axis, ends in enumerate(bc):
        c = np.moveaxis(c, axis, 0)
        if isinstance(ends, tuple):
            ends = [[(nu, np.full(c.shape[1:], value))] for [(nu, value)] in ends]
        peer = si.make_interp_spline(axes[axis], c, k[axis], bc_type=None if k[axis] < 2 else ends)
        assert_close(f.t[axis], peer.t)
        c = np.moveaxis(peer.c, 0, axis)
    assert_close(f.c, c, 1e-12)
    assert_close(f.on_grid(axes), values)


def test_default_rules_follow_the_end_conditions():
    bc = ["natural", "periodic", "clamped"]
    f = fb.interpolate_grid([np.arange(4)] * 3, np.ones((4, 4, 4)), bc=bc)
    assert f.extrapolate == ("linear", "periodic", "polynomial")


def test_a_plan_refits_descending_and_shuffled_axes(rng):
    (x, y), order = uneven_axes(rng, 6, 7), rng.permutation(7)
    plan = pickle.loads(pickle.dumps(fb.Interpolator((x[::-1], y[order]))))
    for values in rng.normal(size=(2, 6, 7)) * 1j:
        given = values[::-1, order].copy()
        np.testing.assert_array_equal(plan(given).c, fb.interpolate_grid((x, y), values).c)
        np.testing.assert_array_equal(given, values[::-1, order])


@given(seeds, st.integers(-100, 100), st.integers(-100, 100))
def test_polynomials_are_reproduced_at_any_scale(rng, x_power, y_power):
    (x, y), terms, points = (
        uneven_axes(rng, 6, 7),
        rng.normal(size=(4, 4)),
        rng.uniform(1, 2, (9, 2)),
    )
    values = np.polynomial.polynomial.polygrid2d(x, y, terms)
    f = fb.interpolate_grid((x * 10.0**x_power, y), values * 10.0**y_power)
    got = f(points * [10.0**x_power, 1]) / 10.0**y_power
    assert_close(got, np.polynomial.polynomial.polyval2d(*points.T, terms), 1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e6), (1e-9, 0)])
def test_nodes_are_met_in_any_units(scale, shift):
    x = np.arange(8.0)
    values = scale * np.outer(np.sin(x), np.cos(x)) + shift
    points = np.stack(np.meshgrid(x, x, indexing="ij"), axis=-1)
    assert_close(fb.interpolate_grid((x, x), values)(points), values, 2e-15)


@pytest.mark.parametrize(
    ("shape", "bc", "copies"), [((12,) * 4, "not-a-knot", 2), ((64,) * 3, "natural", 2.5)]
)
def test_memory_is_a_few_copies_of_the_data(shape, bc, copies, rng):
    axes, values = uneven_axes(rng, *shape), rng.random(shape)
    fb.interpolate_grid(axes, values, bc=bc)
    tracemalloc.start()
    fb.interpolate_grid(axes, values, bc=bc)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < copies * values.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": np.ones((4, 4))}, r"axes\[1\] has 5 nodes.*axis 1"),
        ({"values": np.ones(4)}, r"axes\[1\] has 5 nodes"),
        (
            {"values": np.where(np.arange(20).reshape(4, 5) == 13, np.nan, 0)},
            r"values\[2, 3\] is nan",
        ),
        ({"k": (3, 5)}, r"axis 1: .* at least 6 points, but axes\[1\] has 5"),
        ({"axes": ([0, 1, 1, 2], range(5))}, r"axes\[0\]\[1\] and axes\[0\]\[2\] are both"),
        ({"axes": [range(2)] * 9}, "1 to 8 axes"),
        ({"bc": ["natural", "periodic"]}, r"close to rounding along axis 1.*values\[0, 0\]"),
        ({"bc": ["natural", "free"]}, "axis 1: bc must be"),
        ({"bc": ["natural"] * 3}, "bc needs one entry for each of 2 axes"),
    ],
)
def test_bad_input_names_the_axis(change, message):
    with pytest.raises(ValueError, match=message):
        fb.interpolate_grid(**{"axes": (range(4), range(5)), "values": np.eye(4, 5)} | change)


SLOPED = ([(1, 2.0)], [(2, -1.0)])


@pytest.mark.parametrize("bc", ["not-a-knot", SLOPED], ids=["in place", "with slopes"])
@pytest.mark.parametrize(
    ("lengths", "shape"),
    [((301, 250), ()), ((41, 37, 45), ()), ((90, 130), (3,)), ((5, 9001), ()), ((2500, 6), (2,))],
)
def test_large_grids_match_scipy_on_any_threads(lengths, shape, bc, rng, set_threads):
    axes, values = uneven_axes(rng, *lengths), rng.normal(size=lengths + shape)
    c = values = values + 1j * values[::-1] if shape else values
    for axis, x in enumerate(axes):
        c = np.moveaxis(c, axis, 0)
        ends = [[(nu, np.full(c.shape[1:], value))] for [(nu, value)] in SLOPED]
        peer = si.make_interp_spline(x, c, bc_type=ends if bc == SLOPED else None)
        c = np.moveaxis(peer.c, 0, axis)
    plan = fb.Interpolator(axes, bc=[bc] * len(axes))
    set_threads(1)
    alone = plan(values).c
    assert_close(alone, c, 1e-12)
    set_threads(3)
    np.testing.assert_array_equal(plan(values).c, alone)


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e306])
@pytest.mark.parametrize(("k", "bc"), [(0, "not-a-knot"), (3, "natural"), (3, "periodic")])
@pytest.mark.parametrize("count", [7, 250])
def test_one_bad_value_anywhere_is_named(count, k, bc, bad):
    for i, j in [(0, 0), (3, 5), (count - 1, 2), (count - 1, count - 1)]:
        values = np.ones((count, count))
        values[i, j] = bad
        with pytest.raises(ValueError, match=rf"^values must be finite, but values\[{i}, {j}\]"):
            fb.interpolate_grid([np.arange(count)] * 2, values, k, bc=bc)


def test_a_swing_in_small_values_counts_against_the_whole_grid():
    axes, values = (np.r_[0, 1e-15, 1:299], np.arange(300)), np.ones((300, 300))
    values[0, 150:], values[1:, 150:] = 0, 1e-6
    assert_close(fb.interpolate_grid(axes, values, (3, 1)).on_grid(axes), values, 1e-8)

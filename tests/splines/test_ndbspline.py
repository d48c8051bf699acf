import itertools
import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from cases import RULES, SPACINGS, assert_close, by_rule, knots, points_inside

import fastbspline as fb

BILINEAR = fb.NdBSpline(([0, 0, 1, 1], [0, 0, 4, 4]), [[0, 0], [0, 4]], 1)


def random_spline(rng, k, shape=(), pieces=5, spacing="random", extrapolate=True):
    t = tuple(knots(spacing, degree, rng, pieces + axis % 2) for axis, degree in enumerate(k))
    sizes = [len(vector) - degree - 1 for vector, degree in zip(t, k, strict=True)]
    return fb.NdBSpline(t, rng.normal(size=(*sizes, *shape)), k, extrapolate=extrapolate)


@pytest.mark.parametrize(
    ("k", "shape"),
    [
        ((3,), ()),
        ((3, 3), ()),
        ((3, 3), (3,)),
        ((3, 3), (2, 4)),
        ((3, 3), (19,)),
        ((0, 5), ()),
        ((10, 2), ()),
        ((3, 3, 3), ()),
        ((1, 2, 3, 1), ()),
        ((1, 1, 2, 1, 0, 1, 1, 1), ()),
    ],
)
def test_values_and_derivatives_match_scipy(k, shape, rng):
    f = random_spline(rng, k, shape, pieces=2 if len(k) > 4 else 5)
    peer, ndim = si.NdBSpline(*f.tck), len(k)
    points, unit = rng.uniform(-0.02, 1.02, (3, 50, ndim)), np.eye(ndim, dtype=int)
    assert_close(f(points), peer(points), 1e-12)
    assert_close(f(points[0, 0]), peer(points[0, 0]), 1e-12)
    value, gradient = f.value_and_gradient(points)
    np.testing.assert_array_equal(value, f(points))
    assert_close(gradient, np.stack([peer(points, nu=nu) for nu in unit], 2), 1e-12)
    second = [np.stack([peer(points, nu=i + j) for j in unit], 2) for i in unit]
    assert_close(f.hessian(points), np.stack(second, 2), 1e-12)


def test_complex_coefficients(rng):
    f = random_spline(rng, (3, 3), (2,))
    z, points = f.with_coefficients(f.c @ [1, 1j]), rng.random((20, 2))
    for got, parts in zip(z.value_and_gradient(points), f.value_and_gradient(points), strict=True):
        np.testing.assert_array_equal(got, parts @ [1, 1j])
    assert type(z(points[0])) is complex
    assert_close(z.on_grid(points.T).diagonal(), z(points))


@pytest.mark.parametrize("spacing", SPACINGS)
def test_pieces_are_chosen_exactly(spacing, rng):
    f = random_spline(rng, (3, 3), pieces=40, spacing=spacing)
    points = np.stack([rng.choice(points_inside(t, 3, rng), 500) for t in f.t], axis=1)
    for nu in [(0, 0), (3, 0), (1, 3)]:
        assert_close(f(points, nu), f.to_scipy()(points, nu=nu), 1e-12)


@pytest.mark.parametrize("k", [(3, 3), (10, 2)])
@pytest.mark.parametrize("rules", list(itertools.pairwise([*RULES, RULES[0]])))
def test_each_axis_obeys_its_own_rule(rules, k, rng):
    f = random_spline(rng, k, spacing="uniform", extrapolate=rules)
    axes = [
        np.r_[rng.uniform(*((-1, 2) if rule == "raise" else (-2, 3)), 15), -1, 2, np.nan]
        for rule in rules
    ]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    basis = fb.TensorBasis(*map(fb.BSplineBasis, f.t, k, rules, strict=True))
    for nu in [(0, 0), (1, 0), (2, 1), (0, 4)]:
        expected = f.c
        for axis in (0, 1):
            expected = by_rule(f.t[axis], expected, k[axis], rules[axis], axes[axis], nu[axis]).T
        expected[-1] = expected[:, -1] = np.nan
        expected[(abs(axes[0] - 0.5) > 1.5) & (rules[0] == "nan")] = np.nan
        assert_close(f(points, nu), expected, 1e-11)
        assert_close(f.on_grid(axes, nu), expected, 1e-11)
        matrix = basis.design_matrix(points.reshape(-1, 2), nu)
        assert_close(matrix @ f.c.ravel(), expected.ravel(), 1e-11)


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "raise"])
def test_odd_points_spoil_no_other(rule, rng):
    f = random_spline(rng, (3, 3), extrapolate=rule)
    odd = [np.nan, np.inf, -np.inf, 1e308, -1e308, 0.5]
    values = f(list(itertools.product(odd, odd))).reshape(6, 6)
    assert values[-1, -1] == f([0.5, 0.5])
    assert np.isnan([values[0], values[:, 0]]).all()
    if rule == "constant":
        np.testing.assert_array_equal(values[1:3, 1:3], f.c[[-1, 0]][:, [-1, 0]])


def test_derivatives_at_and_above_the_degree():
    assert [BILINEAR([0.5, 2.5], nu) for nu in [(1, 0), (50, 0), (0, 10**30)]] == [2.5, 0, 0]


def test_a_point_has_the_same_bits_in_any_batch(rng, set_threads):
    f, points = random_spline(rng, (3, 3), spacing="uniform"), rng.uniform(-1, 2, (200_000, 2))
    set_threads(1)
    whole, gradient = f.value_and_gradient(points)
    set_threads(3)
    np.testing.assert_array_equal(f(points), whole)
    np.testing.assert_array_equal(f.value_and_gradient(np.asfortranarray(points))[1], gradient)
    np.testing.assert_array_equal([f(point) for point in points[:20]], whole[:20])


@pytest.mark.parametrize("lengths", [(2, 30, 1), (40, 3, 25), (0, 2, 2), (90, 80, 70)])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_on_grid_matches_scipy(shape, lengths, rng):
    f, axes = random_spline(rng, (3, 1, 2), shape), [rng.random(n) for n in lengths]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    got = f.on_grid(axes, (1, 0, 0))
    assert got.shape == lengths + shape
    if got.size:
        assert_close(got[::7], f.to_scipy()(points[::7], nu=(1, 0, 0)))


def test_out_may_be_the_points(rng):
    f, points = random_spline(rng, (3, 3), (2,)), rng.random((1000, 2))
    expected = f(points)
    assert_close(f(points, out=np.empty((1000, 2))), expected, 0)
    assert f(points, out=points) is points
    np.testing.assert_array_equal(points, expected)


def test_components_pickles_and_conversions(rng):
    f, points = random_spline(rng, (3, 3), (2, 4), extrapolate=(True, "zero")), rng.random((10, 2))
    assert_close(f.component((1, -1))(points), f(points)[:, 1, 3])
    assert f.component(0).c.shape == (*f.c.shape[:2], 4)
    twin = pickle.loads(pickle.dumps(f))
    assert (twin.extrapolate, repr(twin)) == (("polynomial", "zero"), repr(f))
    np.testing.assert_array_equal(twin(points), f(points))
    assert_close(fb.NdBSpline.from_scipy(f.to_scipy())(points), f(points))
    peer = si.RectBivariateSpline(np.arange(5) / 9, np.arange(6) / 9, rng.random((5, 6)))
    assert_close(fb.NdBSpline.from_scipy(peer)(points), peer.ev(*points.T))


def test_a_spline_owns_its_data():
    c = np.ones((2, 2))
    f = fb.NdBSpline(BILINEAR.t, c, 1)
    c[:] = 0
    assert f([0, 0]) == 1
    assert not f.c.flags.writeable


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fb.NdBSpline([[0, 1]] * 9, np.ones([1] * 9), 0), "1 to 8 axes"),
        (lambda: fb.NdBSpline([0, 1], [1], 0), "one array an axis"),
        (
            lambda: fb.NdBSpline(BILINEAR.t, np.ones((2, 3)), 1),
            "axis 1: 4 knots and degree 1 need 2",
        ),
        (lambda: fb.NdBSpline(BILINEAR.t, np.ones(2), 1), "axis 1"),
        (lambda: fb.NdBSpline(BILINEAR.t, np.ones((2, 2)), (1, 2)), "axis 1: degree 2 needs"),
        (lambda: fb.NdBSpline(BILINEAR.t, np.ones((2, 2)), (1, 1, 1)), "each of 2 axes"),
        (lambda: fb.NdBSpline(BILINEAR.t, np.ones((2, 2)), (1, 32)), "axis 1: .* at most 31"),
        (lambda: BILINEAR.with_coefficients([[0, 1], [np.nan, 0]]), r"c\[1, 0\] is nan"),
        (lambda: BILINEAR(np.ones((2, 3))), r"2 coordinates.*\(2, 3\)"),
        (lambda: BILINEAR(0.5), "2 coordinates"),
        (lambda: BILINEAR([0, 0], 1), "each of 2 axes"),
        (lambda: BILINEAR([0, 0], (0, -1)), r"nu\[1\] must be 0 or more"),
        (lambda: BILINEAR.on_grid([[0, 1]]), "each of 2 axes"),
        (lambda: BILINEAR.on_grid([np.zeros(10**7)] * 2), "GiB"),
        (lambda: BILINEAR.component(0), "no component 0"),
        (
            lambda: fb.NdBSpline(*BILINEAR.tck, extrapolate="raise")([[0, 0], [1, 5]]),
            r"axis 1: x = 5.0 \(point 1\) is outside",
        ),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("count", [0, 1, 30])
def test_short_calls_give_the_bits_of_long_ones(count, shape, rng):
    f = fb.interpolate_grid([np.linspace(0, 1, 6)] * 2, rng.random((6, 6, *shape)))
    many = rng.random((50_000, 2))
    few, expected = many[:count].copy(), f(many)[:count]
    np.testing.assert_array_equal(f(few), expected, strict=True)
    out = few[:, 1].reshape(expected.shape)
    assert f(few, out=out) is out
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(ValueError, match="out must have shape"):
        f(few, out=np.empty((2, *expected.shape)))


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("lengths", [(1, 1, 1), (2, 1, 3), (50, 1, 1), (1, 30, 20)])
@pytest.mark.parametrize("rule", ["polynomial", "zero"])
def test_a_small_grid_on_a_large_table(rule, lengths, shape, rng):
    f = random_spline(rng, (3, 1, 2), shape, pieces=40, extrapolate=rule)
    axes = [rng.uniform(0.4, 0.6, n) for n in lengths]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    assert_close(f.on_grid(axes, (1, 0, 0)), f.to_scipy()(points, nu=(1, 0, 0)))


@pytest.mark.parametrize("count", [0, 1, 40, 41, 257])
def test_few_points_and_their_out_may_have_any_layout(count, rng):
    f, points = random_spline(rng, (3, 2)), rng.random((300, 2))
    expected, points = f(points)[:count], points[:count]
    unaligned = np.frombuffer(b"." + points.tobytes(), offset=1).reshape(-1, 2)
    for given in (points, points[::-1].copy()[::-1], np.asfortranarray(points), unaligned):
        np.testing.assert_array_equal(f(given), expected)
        np.testing.assert_array_equal([f(point) for point in given], expected)
        np.testing.assert_array_equal(f(given, out=np.empty(2 * count)[::-2]), expected)
    np.testing.assert_array_equal(f(points, out=points[::-1, 0]), expected)
    with pytest.raises(ValueError, match="out must have shape"):
        f(points, out=np.empty(count + 1))
    with pytest.raises(ValueError, match="read-only"):
        f(points, out=np.broadcast_to(0.0, count))
    with pytest.raises(ValueError, match="2 coordinates"):
        f(np.ones((count, 3)))


@pytest.mark.parametrize("rule", ["polynomial", "nan", "linear", "constant", "periodic", "zero"])
@pytest.mark.parametrize("degrees", [(3,), (1, 2), (0, 3, 2), (10, 1)])
def test_a_small_grid_in_any_layout_gives_the_values_of_a_call(degrees, rule, rng):
    nodes = [np.sort(rng.random(12)) for _ in degrees]
    f = fb.interpolate_grid(nodes, rng.random((12,) * len(degrees)), degrees, extrapolate=rule)
    axes = [np.r_[np.nan, rng.uniform(-0.1, 1.1, 2 + i)] for i in range(len(degrees))]
    expected = f(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))
    for form in (
        lambda x: x,
        lambda x: x[::-1].repeat(2)[::-2],
        lambda x: np.frombuffer(b"." + x.tobytes(), offset=1),
        lambda x: x.astype(">f8"),
        lambda x: np.ma.array(np.nan_to_num(x), mask=np.isnan(x)),
        np.ndarray.tolist,
    ):
        for container in (list, tuple, iter):
            np.testing.assert_array_equal(f.on_grid(container(map(form, axes))), expected)
        by_axes = f.on_grid([*map(form, axes)], nu=0)
        np.testing.assert_allclose(by_axes, expected, rtol=1e-9, atol=1e-9)

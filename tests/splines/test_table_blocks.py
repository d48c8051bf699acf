"""Long calls on tables: points placed by arithmetic, and coefficients in strips."""

import numpy as np
import pytest
from cases import RULES, assert_close, run_python

import fastbspline as fb


def even_table(rng, k, pieces, shape=(), rule=True):
    """Equally spaced inner knots, longer end pieces, and another range on each axis."""
    t = [
        np.pad(np.r_[-1.5, np.arange(n - 1.0), n] * 0.1 * (axis + 1) - axis, degree, mode="edge")
        for axis, (degree, n) in enumerate(zip(k, pieces, strict=True))
    ]
    return fb.NdBSpline(t, rng.normal(size=(*np.add(k, pieces), *shape)), k, extrapolate=rule)


def inside(f, rng, count):
    return rng.uniform(*np.transpose(f.domain), (count, f.ndim))


def by_search(f, points, nu=None):
    """Calls this short never take the arithmetic, nor sum four points at once."""
    return np.concatenate([f(points[at : at + 3], nu) for at in range(0, len(points), 3)])


@pytest.mark.parametrize("k", [(3,), (3, 3), (0, 5), (10, 2), (3, 3, 3), (1, 2, 3, 1)])
def test_even_knots_match_scipy_and_short_calls(k, rng):
    f = even_table(rng, k, [7, 2, 5, 4][: len(k)])
    for count, nu in [(600, None), (271, None), (20, [1] * len(k))]:
        points = inside(f, rng, count)
        assert_close(f(points, nu), f.to_scipy()(points, nu=nu), 1e-12)
        np.testing.assert_array_equal(f(points, nu), by_search(f, points, nu))


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "raise"])
@pytest.mark.parametrize("axis", [0, 1])
def test_one_awkward_coordinate_in_a_block(axis, rule, rng):
    f = even_table(rng, (3, 3), (9, 6), rule=rule)
    (lo, hi), knot = f.domain[axis], f.t[axis][6]
    beside = np.nextafter([[lo], [knot], [hi]], [-9, 9]).ravel()
    for awkward in [lo, hi, knot, *beside, lo - 1, hi + 1, np.nan, np.inf, -np.inf, 1e308]:
        points = inside(f, rng, 24)
        points[rng.integers(24), axis] = awkward
        for nu in [None, (3, 3)]:
            np.testing.assert_array_equal(f(points, nu), by_search(f, points, nu))


@pytest.mark.parametrize("count", [1, 24])
def test_a_line_reaches_the_largest_floats(count):
    f = fb.NdBSpline([[0, 0, 1, 1]] * 2, [[0, 0], [1, 1]], 1, extrapolate="linear")
    assert f([1e308, 0.5]) == 1e308
    np.testing.assert_array_equal(f(np.tile([1e308, 0.5], (count, 1))), 1e308)


@pytest.mark.parametrize("repeated", [0, 5])
def test_even_knots_with_a_repeat(repeated, rng):
    t = np.sort(np.r_[np.pad(np.arange(10.0), 3, mode="edge"), repeated])
    f = fb.NdBSpline((t, t), rng.normal(size=(13, 13)), 3)
    points = inside(f, rng, 256)
    assert_close(f(points), f.to_scipy()(points), 1e-12)


def test_axes_with_the_same_knots_keep_their_own_rules():
    f = fb.NdBSpline([[0, 0, 1, 1]] * 2, [[0, 0], [0, 1]], 1, extrapolate=("linear", "constant"))
    np.testing.assert_array_equal(f([[3, 0.5], [0.5, 3]]), [1.5, 0.5])


@pytest.mark.parametrize(
    ("k", "pieces", "shape", "rule"),
    [
        ((3, 3), (70, 61), (), True),
        ((3, 3), (40, 43), (3,), "zero"),
        ((3, 3, 3), (12, 14, 17), (), "periodic"),
        ((1, 2, 3, 1), (9, 5, 6, 9), (), "linear"),
    ],
)
def test_strips_give_the_same_bits(k, pieces, shape, rule, rng):
    f = even_table(rng, k, pieces, shape, rule)
    points = np.r_[inside(f, rng, 1024), 1.2 * inside(f, rng, 999)]
    before = f(points), *f.value_and_gradient(points), f.hessian(points)
    assert f._strips is None
    for _ in range(40):
        f(inside(f, rng, 1000))
    assert f._strips is not None
    np.testing.assert_equal((f(points), *f.value_and_gradient(points), f.hessian(points)), before)


def test_a_table_whose_strips_would_pass_8_mib_keeps_none(rng):
    f = even_table(rng, (3, 3), (520, 520))
    f(inside(f, rng, 5 * f.c.size))
    assert f._strips is None


@pytest.mark.parametrize("count", [2, 256, 300])
def test_out_may_overlap_the_points(count, rng):
    f = even_table(rng, (3, 3), (5, 5))
    points = inside(f, rng, count)
    expected, out = f(points), points.ravel()[count:]
    assert f(points, out=out) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.process
def test_a_block_runs_with_the_jit_off():
    code = """
        import numpy as np, fastbspline as fb
        x, points = np.linspace(0, 1, 7), np.random.default_rng(0).random((20, 2))
        f = fb.interpolate_grid((x, x), np.outer(x, x**2))
        print(np.allclose(f(points), points[:, 0] * points[:, 1] ** 2))
    """
    assert run_python(code, NUMBA_DISABLE_JIT="1") == "True"

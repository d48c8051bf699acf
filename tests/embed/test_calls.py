"""Calls in compiled code mean what they mean in Python."""

import numba
import numpy as np
import pytest
from cases import RULES, assert_close, by_rule, knots, points_inside
from numba.core.errors import TypingError

import fastbspline as fb

WILD = [np.nan, np.inf, -np.inf, 1e308, -1e308]
X = np.linspace(0, 1, 9)
SQUARE = fb.interpolate(X, X**2)
PAIR = fb.interpolate(X, np.c_[X, X**2])
PRODUCT = fb.interpolate_grid([X, X], np.outer(X, X**2))
FIELD = PRODUCT.with_coefficients(np.multiply.outer(PRODUCT.c, [1, 2, 3]))

call = numba.njit(lambda s, *args: s(*args))
gradient = numba.njit(lambda f, *args: f.value_and_gradient(*args))
inverse = numba.njit(lambda s, *args: s.inverse(*args))
nonzero = numba.njit(lambda basis, *args: basis.nonzero(*args))


def random_spline(rng, k, rule, shape=(), spacing="random", unit=1):
    t = knots(spacing, k, rng)
    s = fb.BSpline(t, unit * rng.normal(size=(len(t) - k - 1, *shape)), k, rule)
    return s, np.r_[points_inside(t, k, rng), t[0] - 0.3, t[-1] + 0.1]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("k", [0, 3, 10])
def test_points_against_scipy(k, rule, rng):
    for spacing in ("uniform", "repeated", "clustered"):
        s, x = random_spline(rng, k, rule, spacing=spacing)
        for nu in (0, 1, 300):
            expected = by_rule(s.t, s.c, k, rule, x, min(nu, k + 1))
            assert_close([call(s, point, nu) for point in x], expected, 1e-10)
        if rule != "raise":
            np.testing.assert_allclose([call(s, point, 0) for point in WILD], s(WILD), 1e-12)


@pytest.mark.parametrize(("k", "unit"), [(3, 1), (3, 1 + 2j), (10, 1)])
def test_vectors_fill_the_callers_array(k, unit, rng):
    for width in (0, 1, 3, 4, 7, 20):
        s, x = random_spline(rng, k, "linear", (width,), unit=unit)
        out = np.empty((len(x), width), s.c.dtype)
        for point, row in zip(x, out, strict=True):
            call(s, point, 1, row)
        assert_close(out, by_rule(s.t, s.c, k, "linear", x, 1), 1e-11)
        assert_close(call(s, x, 1), out)


def test_numbers_of_other_types():
    calls = numba.njit(lambda s, z: (s(1), s(np.float32(0.5), nu=np.uint8(1)), s(x=True), z(0.5)))
    assert calls(SQUARE, SQUARE * 4j) == pytest.approx((1, 1, 1, 1j))
    assert_close(call(PAIR, 0.5), [0.5, 0.25])


def test_arrays_of_any_layout(rng):
    x = rng.random((4, 6)).astype(np.float32)
    assert_close(call(SQUARE, x.T[::2]), x.T[::2].astype(float) ** 2)
    assert call(SQUARE, np.array(0.5)) == pytest.approx(0.25)
    turned = fb.interpolate(X, rng.random((2, 9)), axis=1)
    out = np.empty((5, 2)).T
    assert call(turned, X[:5], 1, out) is out
    assert_close(out, turned(X[:5], 1))


@pytest.mark.parametrize("shift", [-3, 0, 3])
def test_out_may_overlap_x(shift, rng):
    room = rng.random(1000)
    x, out = room[10:-10], room[10 + shift : shift - 10]
    expected = x**2
    call(SQUARE, x, 0, out)
    assert_close(out, expected)


@pytest.mark.parametrize("rule", RULES)
def test_nonzero(rule, rng):
    s, x = random_spline(rng, 2, rule, spacing="unclamped")
    x = np.r_[x, WILD]
    basis, expected = (
        fb.BSplineBasis(s.t, 2, name) for name in (rule, rule.replace("raise", "nan"))
    )
    for nu in (0, 1):
        first, values = zip(*(nonzero(basis, point, nu) for point in x), strict=True)
        np.testing.assert_equal((np.array(first), np.array(values)), expected.nonzero(x, nu))
        np.testing.assert_equal(nonzero(basis, x, nu), expected.nonzero(x, nu))


def random_table(rng, k, shape=(), unit=1):
    t = [knots("random", degree, rng, 5) for degree in k]
    c = unit * rng.normal(size=(*(5 + degree for degree in k), *shape))
    f = fb.NdBSpline(t, c, k, extrapolate=["periodic", "zero", "linear"][: len(k)])
    return f, rng.uniform(-0.1, 1.1, (30, len(k)))


@pytest.mark.parametrize(("k", "unit"), [((3, 1, 2), 1), ((10,), 1j)])
def test_a_scalar_table(k, unit, rng):
    f, points = random_table(rng, k, unit=unit)
    points[:5, 0], nu = WILD, (1, 0, 1)[: len(k)]
    assert_close([call(f, tuple(point)) for point in points], f(points))
    assert_close([call(f, point, np.uint64(nu)) for point in points], f(points, nu))
    found = zip(*(gradient(f, tuple(point)) for point in points), strict=True)
    for got, expected in zip(found, f.value_and_gradient(points), strict=True):
        assert_close(got, expected)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 9])
def test_a_vector_valued_table(width, rng):
    f, points = random_table(rng, (3, 3), (width,))
    values, slopes = np.empty((30, width)), np.empty((30, 2, width))
    for p, point in enumerate(points):
        assert_close(call(f, tuple(point), (0, 1), values[p]), f(point, (0, 1)))
        gradient(f, tuple(point), (values[p], slopes[p]))
    for got in [(values, slopes), gradient(f, points)]:
        assert_close(got[0], f(points))
        assert_close(got[1], np.stack([f(points, (1, 0)), f(points, (0, 1))], axis=1))
    assert_close(call(f, points), values)


def test_inverses():
    assert inverse(SQUARE, 0.25) == pytest.approx(0.5)
    assert np.isnan(inverse(SQUARE, 2, 0.5))
    assert_close(inverse(SQUARE - 0.5 * fb.interpolate(X, X), np.zeros(2), X[2:4] - 0.1), [0, 0.5])
    assert [inverse(PRODUCT, 0.125, (0.5, 0.5), axis) for axis in (0, -1)] == pytest.approx(
        [0.5] * 2
    )


def test_variables_that_start_as_none():
    @numba.njit
    def track(s, other):
        last = x = None
        for y in (0.04, 0.25):
            x = s.inverse(y, x)
            if last is not None:
                return last(x), s is s, s is other
            last = s

    assert track(SQUARE, 2 * SQUARE) == (pytest.approx(0.25), True, False)


def test_attributes():
    describe = numba.njit(lambda s, f, b: (s.domain, s.k, f.domain, f.k, f.ndim, b.domain, b.size))
    basis = fb.BSplineBasis.uniform(2, 3, 7, periodic=True)
    expected = (0, 1), 3, ((0, 1), (0, 1)), (3, 3), 2, (2, 3), 7
    assert describe(SQUARE, PRODUCT, basis) == expected


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (call, (SQUARE, 1j), "x must be a real number or an array"),
        (call, (SQUARE, 0.5, 1.0), "nu must be an integer"),
        (call, (SQUARE, 0.5, 1, None, 2), r"BSpline takes \(x, nu=0, out=None\)"),
        (call, (PAIR, 0.5, 0, np.empty(2, int)), "writable 1-dimensional array of float64"),
        (call, (PRODUCT, 0.5, 0.5), "a point must be a tuple of 2 real numbers"),
        (call, (PRODUCT, (1, 2, 3)), "a point must be a tuple of 2 real numbers"),
        (call, (PRODUCT, (1, 2), 1), "nu must be a tuple of 2 integers"),
        (call, (fb.BSplineBasis([0, 1], 0), 0.5), "cannot be called.*offers .nonzero"),
        (call, (fb.Interpolator(X), 0.5), "y must be an array"),
        (gradient, (SQUARE, 0.5), "value_and_gradient is for Python only"),
        (gradient, (FIELD, (1, 1), X), "a tuple of two arrays"),
        (inverse, (PAIR, 0.5), "real scalar spline"),
        (inverse, (PRODUCT, X, (1, 1), 0), "one y and one point"),
    ],
)
def test_misuse_is_a_typing_error(function, arguments, message):
    with pytest.raises(TypingError, match=message):
        function(*arguments)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (call, (SQUARE, 0.5, -1), "nu must be 0 or more"),
        (call, (PAIR, 0.5, 0, np.empty(1)), "shape of one value"),
        (call, (SQUARE, X, 0, np.empty(8)), "shape of the result"),
        (call, (PRODUCT, np.ones(1)), "needs 2 coordinates"),
        (call, (FIELD, (1.0, 1.0), (0, -1), np.empty(3)), "an order of 0 or more"),
        (gradient, (FIELD, (1.0, 1.0), (np.empty(3), np.empty((3, 2)))), "shapes of one value"),
        (inverse, (PRODUCT, 0.5, (1.0, 1.0), 2), "one of the table's 2 axes"),
    ],
)
def test_wrong_sizes_are_value_errors(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)

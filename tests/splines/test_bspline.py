import copy
import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from cases import RULES, assert_close, knots

import fastbspline as fb

T, C = [0, 0, 0, 0, 1, 2, 2, 2, 2], [1.0, -2, 3, 0, 5]


@pytest.mark.parametrize("shape", [(), (1,), (2,), (3,), (4,), (7,), (2, 3), (17,), (64,), (0,)])
@pytest.mark.parametrize("kind", [1, 1 + 0.5j])
def test_values_of_any_shape_match_scipy(kind, shape, rng):
    t, x = knots("random", 3, rng), rng.uniform(-0.1, 1.1, (5, 61))
    c = rng.normal(size=(len(t) - 4, *shape)) * kind ** rng.integers(0, 4, (len(t) - 4, *shape))
    s = fb.BSpline(t, c, 3)
    for nu in range(3):
        expected = si.BSpline(t, c, 3)(x, nu) if c.size else np.empty((5, 61, 0))
        assert_close(s(x, nu), expected)
        assert_close(s(x[0, 0], nu), expected[0, 0])


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_axis_follows_scipy(axis, rng):
    c, x = np.moveaxis(rng.normal(size=(5, 2, 3)), 0, axis), rng.random((4, 6))
    s, peer = fb.BSpline(T, c, 3, axis=axis), si.BSpline(T, c, 3, axis=axis)
    assert_close(s(x), peer(x))
    assert_close(s(x, out=np.empty(peer(x).shape)), peer(x))
    np.testing.assert_array_equal(s.c, peer.c)
    for twin in (s.to_scipy(), fb.BSpline.from_scipy(peer), s.with_coefficients(s.c), copy.copy(s)):
        assert_close(twin(x), peer(x))


def test_one_point_gives_a_float_before_and_after_the_table_is_made():
    s = fb.BSpline(T, C, 3)
    assert [type(s(x)) for x in (0.5, 0.5, 1, np.float32(0.5), np.array(0.5))] == [float] * 5


@pytest.mark.parametrize(
    ("t", "c", "k", "message"),
    [
        (T, [*C, 1], 3, r"9 knots and degree 3 need 5 coefficients.*c has 6.*m = n \+ k \+ 1"),
        ([0], [], 0, r"at least 2 knots, but t has 1.*m = n \+ k \+ 1"),
        ([0, 1, 1, 2], [1, 2], 1, "domain is empty"),
        ([0, 2, 1, 3], [1, 2], 1, r"t\[1\] = 2.0 is followed by t\[2\] = 1.0"),
        ([0, np.nan, 1], [1, 2], 0, r"t\[1\] is nan"),
        ([0, 1, np.inf], [1, 2], 0, r"t\[2\] is inf"),
        ([-1e308, 1e308], [1], 0, "at most 1e\\+305"),
        ([[0, 1]], [1], 0, "one-dimensional"),
        ([0, 1, 2], [1, np.nan], 0, r"c\[1\] is nan"),
        ([0, 1], 1, 0, "one number"),
        (T, C, -1, "0 or more"),
        (T, C, 10**9, "at most 2000"),
    ],
)
def test_bad_splines_are_refused_with_the_cause(t, c, k, message):
    with pytest.raises(ValueError, match=message):
        fb.BSpline(t, c, k)


def test_bad_options_are_refused():
    s = fb.BSpline(T, C, 3)
    s(0.5)
    with pytest.raises(TypeError, match="k must be an integer"):
        fb.BSpline(T, C, 2.5)
    with pytest.raises(ValueError, match=r"extrapolate must be.*'clip'"):
        fb.BSpline(T, C, 3, "clip")
    with pytest.raises(ValueError, match="axis is 1"):
        fb.BSpline(T, C, 3, axis=1)
    with pytest.raises(ValueError, match="nu must be 0 or more"):
        s(0.5, -1)
    with pytest.raises(TypeError, match="nu must be an integer"):
        s(0.5, 1.0)
    with pytest.raises(ValueError, match="GiB"):
        s(np.broadcast_to(0.5, 10**14))


def test_a_spline_owns_its_data():
    t, c = np.array(T, float), np.array(C)
    s = fb.BSpline(t, c, 3)
    other = s.with_coefficients(c)
    t[:], c[:] = 0, 0
    assert s(2.0) == other(2.0) == 5
    for array in (s.t, s.c, pickle.loads(pickle.dumps(s)).c):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.setflags(write=True)
    with pytest.raises(AttributeError):
        s.c = c


def test_new_coefficients_leave_the_old_spline_alone():
    s = fb.BSpline(T, C, 3, "constant")
    assert s(9.0) == 5
    np.testing.assert_array_equal(s.with_coefficients(np.outer(C, [2, 1j]))(9.0), [10, 5j])
    assert s(9.0) == 5


@pytest.mark.parametrize("rule", RULES)
def test_pickling_keeps_the_function_and_its_rule(rule):
    s = fb.BSpline(T, C, 3, rule)
    before = s([0.3, 1.7])
    twin = pickle.loads(pickle.dumps(s))
    np.testing.assert_array_equal(twin([0.3, 1.7]), before)
    assert repr(twin) == f"<BSpline k=3, 5 coefficients, domain=(0.0, 2.0), extrapolate='{rule}'>"


class TestOut:
    @pytest.fixture(params=[3, 9])
    def s(self, request, rng):
        t = knots("random", request.param, rng)
        s = fb.BSpline(t, rng.normal(size=len(t) - request.param - 1), request.param, "periodic")
        s(0.5)
        return s

    @pytest.mark.parametrize("n", [5, 1000, 400_000])
    def test_may_be_x_or_overlap_it(self, s, n, rng):
        for source, target in [(0, 0), (0, 1), (1, 0), (0, 3)]:
            memory = rng.uniform(-1, 2, n + 3)
            x = memory[source : source + n]
            out = x if source == target else memory[target : target + n]
            expected = s(x)
            assert s(x, out=out) is out
            np.testing.assert_array_equal(out, expected)

    def test_may_be_strided(self, s, rng):
        x, memory = rng.random(50), np.zeros(100)
        s(x, out=memory[::2])
        np.testing.assert_array_equal(memory, np.stack([s(x), 0 * x], axis=1).ravel())

    @pytest.mark.parametrize(
        ("out", "error", "message"),
        [
            (np.empty(4), ValueError, "shape"),
            (np.empty((3, 1)), ValueError, "shape"),
            (np.empty(3, np.float32), TypeError, "dtype"),
            (np.empty(3, ">f8"), TypeError, "dtype"),
            (np.frombuffer(bytes(24)), ValueError, "read-only"),
            ([0.0] * 3, TypeError, "NumPy array"),
        ],
    )
    def test_that_does_not_fit_is_refused(self, s, out, error, message):
        with pytest.raises(error, match=message):
            s(np.zeros(3), out=out)

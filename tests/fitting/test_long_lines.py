"""Lines long enough to be interpolated in windows."""

import tracemalloc

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close

import fastbspline as fb

N = 100_003
SEAM = N // 3
ENDS = [(k, "not-a-knot") for k in (2, 3, 4, 9)] + [
    (3, "natural"),
    (3, "clamped"),
    (2, ([(1, 0.5)], None)),
    (2, (None, [(1, 0.5)])),
    (5, ([(1, 2.0), (3, -1.0)], [(1, 0.0), (2, 7.0)])),
]


@pytest.fixture
def x(rng):
    return np.cumsum(rng.uniform(0.3, 1, N))


def assert_solved_whole(x, y, k=3, **options):
    s, whole = fb.interpolate(x, y, k, **options), fb.Interpolator(x, k, **options)(y)
    assert (s.extrapolate, s.axis, s.c.dtype) == (whole.extrapolate, whole.axis, whole.c.dtype)
    np.testing.assert_array_equal(s.t, whole.t)
    np.testing.assert_allclose(s.c, whole.c, rtol=1e-13, atol=1e-320)


@pytest.mark.parametrize(("k", "bc"), ENDS)
def test_a_long_line_matches_scipy(k, bc, x, rng):
    y = rng.normal(size=N)
    s, peer = fb.interpolate(x, y, k, bc=bc), si.make_interp_spline(x, y, k, bc_type=bc)
    assert_close(s.t, peer.t, 1e-15)
    assert_close(s.c, peer.c, 1e-10)


@pytest.mark.parametrize(("k", "bc"), ENDS)
def test_a_long_line_is_the_interpolators(k, bc, x, rng):
    assert_solved_whole(x, rng.normal(size=N), k, bc=bc)


@pytest.mark.parametrize("shape", [(0,), (3,), (2, 2), (20,)])
def test_shuffled_sites_and_several_outputs(shape, x, rng):
    assert_solved_whole(rng.permutation(x), 1j * rng.normal(size=(*shape, N)), axis=-1)


def test_complex_ends_make_a_real_line_complex(x, rng):
    assert_solved_whole(x, rng.normal(size=(N, 2)), bc=([(1, [1j, 2])], "natural"))


def test_ends_may_be_read_only_once(x):
    s = fb.interpolate(x, np.sin(x), bc=(iter([(1, 3.0)]), iter([(1, 4.0)])))
    assert_close(s(x[[0, -1]], 1), [3, 4], 1e-9)


@pytest.mark.parametrize("distance", [-900, -673, -672, -1, 0, 671, 672, 900])
def test_a_spike_reaches_across_a_seam(distance, x):
    y = np.full(N, 1e-290)
    y[SEAM + distance] = 1e290
    assert_solved_whole(x, y)


def test_gaps_that_grow_fast_carry_across_a_seam(rng):
    gaps = np.full(N, 1e300)
    gaps[: SEAM + 700] = np.exp(np.arange(-SEAM, 700).clip(-700) * np.log(2.6))
    assert_solved_whole(np.cumsum(gaps), rng.normal(size=N))


def test_errors_name_places_in_the_whole_line(x):
    y = np.ones(N)
    y[-5] = np.nan
    with pytest.raises(ValueError, match=rf"y\[{N - 5}\] is nan"):
        fb.interpolate(x, y)
    with pytest.raises(ValueError, match="Share the conditions evenly"):
        fb.interpolate(x, np.sin(x), bc=([(1, 0), (2, 0)], None))
    with pytest.raises(ValueError, match=r"a value in bc has shape \(2,\)"):
        fb.interpolate(x, np.sin(x), bc=([(1, [0, 0])], "natural"))


def test_threads_change_no_bit(x, rng, set_threads):
    y, found = rng.normal(size=N), []
    for count in (1, 3):
        set_threads(count)
        found.append(fb.interpolate(x, y, 5).c)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(("k", "share"), [(3, 1), (2, 1e-3), (3, 1e-3), (7, 1e-4)])
def test_a_long_line_keeps_no_factors_even_among_zeros(k, share, rng, set_threads):
    set_threads(1)
    x, y = np.arange(1e6), rng.normal(size=10**6) * (rng.random(10**6) < share)
    fb.interpolate(x, y, k)
    tracemalloc.start()
    fb.interpolate(x, y, k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * x.nbytes

"""On equally spaced knots rows come from arithmetic, which must notice each doubtful point."""

import numpy as np
import pytest

import fastbspline as fb

EVEN = np.linspace(0, 1, 201)
LATTICES = {
    "even": EVEN,
    "one piece": np.array([0.1, 0.7]),
    "two pieces": np.array([-3e12, 1e12, 2e12]),
    "whole numbers": np.arange(-70.0, 70),
    "far origin": 1e6 + EVEN,
    "tiny": 1e-300 * EVEN,
    "huge": 1e300 * (EVEN - 0.3),
    "jittered": EVEN + 2e-7 * np.sin(1e3 * EVEN),
    "uneven ends": np.r_[-0.0123, EVEN, 1.0004],
    "long ends": np.r_[-2e6, EVEN, 3e6],
    "ends beyond 32 bits": np.r_[-4e7, EVEN, 5e9],
    "many": np.linspace(-1, 3, 2**20 + 7),
}


def doubtful_points(t, rng):
    chosen = np.r_[t[:2], t[-2:], rng.choice(t, 8)]
    nudges = np.diff(t).min() * np.array([0, 1e-9, 5e-7, 2e-6, 5e-6, 1e-4, 0.01])
    beside = np.add.outer(chosen, np.r_[nudges, -nudges]).ravel()
    neighbours = np.nextafter(chosen, [[-np.inf], [np.inf]]).ravel()
    nan_with_payload = np.array([0x7FF8_0000_0008_0000]).view(float)
    return np.r_[beside, neighbours, np.nan, nan_with_payload, np.inf, -np.inf, 1e308, -1e308]


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("name", LATTICES)
def test_one_doubtful_point_among_sure_ones_gets_its_own_piece(name, width, rng):
    t = LATTICES[name]
    s = fb.BSpline(t, np.arange(len(t) - 1).repeat(width).reshape(-1, width), 0, False)
    s(np.zeros(len(t)))
    pieces = np.r_[0, rng.integers(len(t) - 1, size=138), len(t) - 2]
    sure = t[pieces] + np.diff(t)[pieces] * rng.uniform(0.1, 0.9, 140)
    for point in doubtful_points(t, rng):
        x = sure.copy()
        x[rng.integers(len(x))] = point
        expected = np.searchsorted(t[1:-1], x, "right")
        np.testing.assert_array_equal(
            s(x)[:, -1], np.where((x >= t[0]) & (x <= t[-1]), expected, np.nan)
        )


@pytest.mark.parametrize("count", [31, 32, 63, 64, 100, 20_011])
@pytest.mark.parametrize(("k", "nu"), [(1, 0), (2, 1), (3, 0), (3, 3), (4, 0), (9, 10)])
def test_an_array_has_the_bits_of_single_points_also_in_place(k, nu, count, rng):
    s, x = fb.interpolate(EVEN, rng.normal(size=len(EVEN)), k), rng.random(count)
    x[count * 2 // 3] = np.nan
    expected = [s(point, nu) for point in x]
    np.testing.assert_array_equal(s(x, nu), expected)
    np.testing.assert_array_equal(s(x, nu, out=x), expected)

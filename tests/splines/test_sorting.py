import numpy as np
import pytest

from fastbspline.splines.arrays import find_outside
from fastbspline.splines.axes import bounding_box
from fastbspline.splines.sorting import ascending

KINDS = {
    "signed": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(-3, 4, n) * rng.choice([-1.0, 1.0], n),
    "zeros": lambda rng, n: rng.choice([-0.0, 0.0, 5e-324], n),
    "an ulp apart": lambda rng, n: np.r_[-1e9, 1 + rng.integers(0, 99, n - 1) * 2.0**-52],
    "clustered": lambda rng, n: rng.integers(0, 50, n) + 1e-11 * rng.random(n),
    "of any size": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-320, 305, n),
    "descending": lambda rng, n: -np.arange(n, dtype=float),
}


@pytest.mark.parametrize("n", [2047, 2048, 2049, 2**17, 150_001])
@pytest.mark.parametrize("kind", KINDS)
def test_ascending_sorts_and_says_how_on_any_threads(kind, n, rng, set_threads):
    x = KINDS[kind](rng, n)
    set_threads(1)
    found, order = ascending(x)
    np.testing.assert_array_equal(found, np.sort(x))
    np.testing.assert_array_equal(x[order], found)
    np.testing.assert_array_equal(np.sort(order), np.arange(n))
    set_threads(3)
    np.testing.assert_array_equal(ascending(x)[1], order)


def test_threads_find_the_first_fault_and_the_whole_box(rng, set_threads):
    set_threads(3)
    x = rng.random(3 * 10**6)
    assert find_outside(x) == -1
    x[[1_500_000, 2_999_999, 5]] = 7, -7, np.nan
    assert (find_outside(x, 0, 1, allow_nan=True), find_outside(x, 0, 1)) == (1_500_000, 5)
    points = x.reshape(-1, 3)
    expected = [np.nanmin(points, axis=0), np.nanmax(points, axis=0)]
    np.testing.assert_array_equal(bounding_box(points), expected)

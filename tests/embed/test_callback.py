import gc

import numpy as np
import pytest
from scipy.integrate import nquad, quad

import fastbspline as fb

X = np.linspace(0, 2, 12)


@pytest.mark.parametrize("k", [3, 10])
def test_quad_outlives_the_spline(k):
    value, slope = (fb.low_level_callable(fb.interpolate(X, X**3, k), nu) for nu in (0, 1))
    gc.collect()
    assert (quad(value, 0, 2)[0], quad(slope, 1, 2)[0]) == pytest.approx((4, 7), 1e-12)


def test_nquad():
    f = fb.interpolate_grid([X, X], np.outer(X, X**3))
    assert nquad(fb.low_level_callable(f), [(0, 1), (0, 2)])[0] == pytest.approx(2, 1e-12)
    assert nquad(fb.low_level_callable(f, (1, 0)), [(0, 1), (0, 2)])[0] == pytest.approx(4, 1e-12)
    assert np.isnan(quad(fb.low_level_callable(f), 0, 1, full_output=True)[0])


def test_refusals():
    with pytest.raises(ValueError, match="one real number"):
        fb.low_level_callable(fb.interpolate(X, 1j * X))
    with pytest.raises(TypeError, match="but is a function"):
        fb.low_level_callable(lambda x: x)

"""Networks and linear splines, against a forward pass written out."""

import numpy as np
import pytest
from cases import assert_close, knots, seeds
from hypothesis import given
from hypothesis import strategies as st

import fastbspline as fb
from fastbspline.bases import ReLUBasis

X = np.linspace(-9, 9, 181)


def forward(basis, coef, intercept, x=X):
    z = np.outer(x, basis.weights) + basis.biases
    return np.where(z > 0, z, basis.slope * z) @ coef + intercept


@given(seeds, st.integers(1, 30), st.sampled_from([0, 0.2]), st.sampled_from([None, (0, 1)]))
def test_there_and_back(rng, units, slope, domain):
    # Small integers bring dead units, shared kinks, and kinks at the ends of the domain.
    weights, biases = rng.integers(-2, 3, (2, units)) if units % 2 else rng.normal(size=(2, units))
    network = ReLUBasis(weights, biases, slope, domain), rng.normal(size=(units, 2)), [1, -2]
    spline = fb.relu_to_spline(*network)
    assert spline.k == 1
    assert np.isin(-biases[weights != 0] / weights[weights != 0], spline.t).all()
    assert_close(spline(X), forward(*network))
    assert_close(forward(*fb.spline_to_relu(spline)), forward(*network), 1e-11)


def test_a_far_kink_costs_no_digits():
    network = ReLUBasis([1, -1, 1e-13, -1e-11], [0.3, 0.2, 1, 1]), np.array([1, 0.7, 1, 1]), 0
    assert_close(fb.relu_to_spline(*network)(X), forward(*network))


@pytest.mark.parametrize("rule", ["polynomial", "linear", "constant", "zero"])
def test_the_rule_carries_over(rule, rng):
    spline = fb.BSpline(knots("unclamped", 1, rng, 7), rng.normal(size=8) * 1j, 1, rule)
    assert_close(forward(*fb.spline_to_relu(spline)), spline(X), 1e-12)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: fb.relu_to_spline(ReLUBasis([[1, 2]], [0]), [1]), "network has 2"),
        (lambda: fb.relu_to_spline(ReLUBasis([1], [0]), [1], [1, 2]), "intercept must be"),
        (lambda: fb.spline_to_relu(fb.BSpline([0, 1], [1], 0)), "degree 0"),
        (lambda: fb.spline_to_relu(fb.BSpline([0, 0, 1, 1], [1, 1], 1, "periodic")), "periodic"),
        (lambda: fb.spline_to_relu(fb.BSpline([0, 0, 1, 1], [0, 1], 1, "zero")), "at x = 1.0"),
        (lambda: fb.spline_to_relu(fb.BSpline([0, 0, 1, 1, 2, 2], range(4), 1)), "1.0 to 2.0"),
    ],
)
def test_refusals(act, message):
    with pytest.raises(ValueError, match=message):
        act()

"""Derivatives and integrals in several variables, on sums of products of 1-D splines."""

import numpy as np
import pytest
import scipy.interpolate as si
from cases import RULES, assert_close, by_rule, knots

import fastbspline as fb


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "raise"])
def test_each_axis_obeys_its_rule(rule, rng):
    k, rules = (1, 3, 2), ("constant", rule, "periodic")
    t = [knots("unclamped", degree, rng, 4) for degree in k]
    factors = [rng.normal(size=(4 + degree, 3)) for degree in k]
    f = fb.NdBSpline(t, np.einsum("ir,jr,kr->ijk", *factors), k, extrapolate=rules)
    axes = list(zip(t, factors, k, rules, strict=True))
    a, b = rng.normal(size=(2, 30, 3))
    a[10:, 0], b[10:, 0] = -3, 1
    areas = [fb.BSpline(*axis).integrate(a[:, i], b[:, i]) for i, axis in enumerate(axes)]
    assert_close(f.integrate(a, b), np.prod(areas, axis=0).sum(axis=1), 1e-11)
    for nu in [(0, 0, 0), (1, 1, 0), (0, 2, 1), (2, 0, 0)]:
        values = [by_rule(*axis, a[:, i], nu[i]) for i, axis in enumerate(axes)]
        d = f.derivative(nu)
        got = np.einsum(
            "ijk,pi,pj,pk->p",
            d.c,
            *(
                by_rule(d.t[i], np.eye(d.c.shape[i]), d.k[i], d.extrapolate[i], a[:, i])
                for i in range(3)
            ),
        )
        assert_close(got, np.prod(values, axis=0).sum(axis=1), 1e-10)


def test_against_fitpack_with_complex_vectors(rng):
    x, y = np.sort(rng.random((2, 9)))
    oracle = si.RectBivariateSpline(x, y, rng.normal(size=(9, 9)))
    f = fb.NdBSpline.from_scipy(oracle)
    f = f.with_coefficients(f.c[..., None] * [1, 2j])
    expected = oracle.integral(x[1], x[7], y[0], y[4])
    assert_close(f.integrate([x[1], y[0]], [x[7], y[4]]), [expected, 2j * expected])
    assert f.integrate(0, np.empty((0, 2))).shape == (0, 2)


def test_refusals():
    f = fb.NdBSpline(([0, 1], [0, 1]), [[1]], 0, extrapolate="raise")
    with pytest.raises(ValueError, match=r"axis 1: b = 2.0 \(point 1\)"):
        f.integrate(0, [[1, 1], [0.5, 2]])
    with pytest.raises(ValueError, match="2 coordinates"):
        f.integrate(0, 1)

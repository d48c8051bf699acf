"""Fits against R's lm, ginv, smooth.spline and mgcv, within each file's own tolerances."""

import numpy as np
import pytest
from cases import assert_close, from_r

import fastbspline as fb


def cases_of(name):
    data = from_r(name)
    pairs = zip(data["inputs"]["cases"], data["expected"]["cases"], strict=True)
    return [(data["inputs"], case, result, data["tolerance"]) for case, result in pairs]


def each_case(name):
    return pytest.mark.parametrize(("given", "case", "expected", "bounds"), cases_of(name))


@each_case("lm_splines")
@pytest.mark.parametrize("intercept", [False, True])
def test_lm(given, case, expected, bounds, intercept):
    x, size = given["x"], case["df"] + 1
    if case["fun"] == "ns":
        basis = fb.NaturalBasis.quantile(x, size)
    else:
        basis = fb.BSplineBasis.quantile(x, size, case["degree"], extrapolate=True)
    weights = given["w"] if case["weighted"] else None
    r = fb.fit(x, given["y"], basis, weights=weights, intercept=intercept)
    mean, std = r.predict(given["grid"], return_std=True)
    ours = {"fitted": r.fitted, "hatvalues": r.leverage, "sigma": r.sigma}
    ours |= {"df_residual": len(x) - r.edf, "grid_fit": mean, "grid_se": std}
    for name, value in ours.items():
        assert_close(value, expected[name], bounds["all"])


def test_minimum_norm():
    given, _, expected, bounds = cases_of("min_norm")[2]
    basis = fb.NaturalBasis.quantile(given["x"], given["df"])
    r = fb.fit(given["x"], given["y"], basis, solver="svd")
    assert r.rank == expected["rank"]
    assert_close(np.linalg.norm(r.coef), expected["coefficient_norm"], bounds["all"])
    assert_close(r.fitted, expected["fitted"], bounds["all"])
    assert_close(r(given["grid"]), expected["grid_fit"], bounds["all"])
    design = np.array(expected["design"])
    ridge = design @ np.linalg.solve(design.T @ design + 0.1 * np.eye(36), design.T @ given["y"])
    r = fb.fit(given["x"], given["y"], basis, penalty="ridge", lam=0.1)
    assert_close(r.fitted, ridge, bounds["all"])


@each_case("smooth_spline")
def test_smooth_spline(given, case, expected, bounds):
    options = {"df": case["df"]} if "df" in case else {"lam": case.get("lambda", "gcv")}
    r = fb.smooth(
        given["x"], given["y"], weights=given["w"] if case["weighted"] else None, **options
    )
    sites, site = np.unique(given["x"], return_inverse=True)
    ours = {"lambda": r.lam, "df": r.edf, "gcv": r.gcv, "fitted": r(sites)}
    ours |= {"leverage": np.bincount(site, r.leverage), "grid_fit": r(given["grid"])}
    exact = bounds["exact_gcv" if case["mode"] == "gcv" else "exact_fixed"]
    for name, value in ours.items():
        assert_close(value, expected[name], bounds[name])
        assert_close(value, expected["exact"][name], exact)


def check_gam(x, y, basis, grid, order, method, lam, expected, bounds):
    """Yields the fit at R's lam and the one that chooses its own, each with its tolerances."""
    for choice, within in [
        (lam, dict.fromkeys(bounds, bounds["at_given_lambda"])),
        (method, bounds),
    ]:
        r = fb.fit(x, y, basis, penalty="difference", order=order, lam=choice)
        mean, std = r.predict(grid, return_std=True)
        assert_close(r.lam, lam, within["lambda"])
        assert_close(r.edf, expected["edf"], within["edf"])
        assert_close(r.sigma**2, expected["scale"], within["scale"])
        assert_close(r.fitted, expected["fitted"], within["fitted"])
        assert_close(mean, expected["grid_fit"], within["fitted"])
        assert_close(std, expected["grid_se"], within["se"])
        yield r, within


METHODS = {"REML": None, "GCV.Cp": "gcv"}


@each_case("gam_pspline")
def test_p_splines(given, case, expected, bounds):
    basis = fb.BSplineBasis(expected["knots"], case["degree"])
    problem = given["x"], given["y"], basis, given["grid"], case["penalty_order"]
    for r, within in check_gam(
        *problem, METHODS[case["method"]], expected["lambda"], expected, bounds
    ):
        if case["method"] == "GCV.Cp":
            assert_close(r.gcv, expected["score"], within["scale"])


@each_case("gam_tensor")
def test_tensor_products(given, case, expected, bounds):
    basis = fb.TensorBasis(*(fb.BSplineBasis(expected[f"knots_{axis}"], 3) for axis in "xz"))
    x, grid = np.c_[given["x"], given["z"]], np.c_[given["grid_x"], given["grid_z"]]
    method = METHODS[case["method"]]
    for r, _ in check_gam(
        x, given["y"], basis, grid, 2, method, expected["lambda"], expected, bounds
    ):
        assert_close(r.leverage.sum(), r.edf, 1e-9)


def test_additive_model():
    data = from_r("gam_additive")
    given, expected, bounds = data["inputs"], data["expected"], data["tolerance"]
    basis = fb.AdditiveBasis(*(fb.BSplineBasis(term["knots"], 3) for term in expected["terms"]))
    lam, grid = [term["lambda"] for term in expected["terms"]], np.array(given["grid"])
    for r, within in check_gam(given["X"], given["y"], basis, grid, 2, None, lam, expected, bounds):
        assert_close(r.intercept, expected["intercept"], 1e-12)
        for term, theirs, column in zip(r.terms, expected["terms"], grid.T, strict=True):
            effect, std = term.predict(column, return_std=True)
            assert_close(term.lam, theirs["lambda"], within["lambda"])
            assert_close(term.edf, theirs["edf"], within["edf"])
            assert_close(effect, theirs["grid_effect"], within["fitted"])
            assert_close(std, theirs["grid_effect_se"], within["se"])

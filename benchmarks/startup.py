"""Times new processes: to a first value beside SciPy, and to the first result of each feature."""

import os
import subprocess
import sys
import tempfile
import time

from results import keep

FIRST_VALUE = "import {0}; {0}.BSpline([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 4, 3], 3)([0.25, 0.5])"
SETUP = """
import time, numba, numpy as np, fastbspline as fb
x = np.linspace(0, 1, 300); y = np.sin(9 * x) + 0.1 * np.cos(700 * x); X = np.c_[x, y]
many = lambda n: np.outer(x, np.ones(n))
basis = lambda: fb.BSplineBasis.uniform(-2, 2, 12)
line = lambda k=3: fb.BSpline(np.arange(-12.0, 13), y[: 24 - k], k)
table = lambda n, k=3: fb.NdBSpline([np.arange(-k, k + 2.0)] * n, np.ones((k + 1,) * n), k)
"""
FEATURES = {
    "evaluate": "line()(x)",
    "evaluate, degree 9": "line(9)(x)",
    "design matrix": "basis().design_matrix(x)",
    "interpolate": "fb.interpolate(x, y)(x)",
    "interpolate, periodic quintic": "fb.interpolate(x, np.cos(2 * np.pi * x), 5, bc='periodic')",
    "interpolate a 3-D grid": "fb.interpolate_grid([x[:5]] * 3, np.ones((5, 5, 5)))(many(3))",
    "gradient, 4-D quintic": "table(4, 5).value_and_gradient(x[:4])",
    "evaluate, 8-D": "table(8)(many(8))",
    "one point, 8-D": "table(8)(x[:8])",
    "calculus": "s = line(); (s * s).integrate(0, 1)",
    "roots": "line().roots()",
    "inverse": "line().inverse(y)",
    "inverse, 3-D": "table(3).inverse(1, x[:3], 0)",
    "Bezier and Lagrange": "fb.Bezier(X[:4])(x), fb.Lagrange(x[:5], y[:5])(x)",
    "approximate": "fb.approximate(np.exp, 0, 1)",
    "least squares": "fb.fit(x, y, fb.BSplineBasis.quantile(x, 9))",
    "P-spline": "fb.fit(x, y, basis(), penalty='difference').predict(x, return_std=True)",
    "additive model": "fb.fit(X, y, fb.AdditiveBasis(basis(), basis()), penalty='difference')",
    "smooth": "fb.smooth(x, y)(x)",
    "project": "fb.project(np.sin, basis())",
    "in @njit": "numba.njit(lambda s: s(0.5))(line())",
    "in @njit, 3-D": "numba.njit(lambda f: f.value_and_gradient((0.5, 0.5, 0.5)))(table(3))",
    "in @njit, refit": "numba.njit(lambda plan, y: plan(y)(0.5))(fb.Interpolator(x), y)",
    "SplineTransformer": "regression.SplineTransformer().fit_transform(X)",
    "SplineRegressor": "regression.SplineRegressor().fit(X, y)",
    "Gaussian process": "regression.GaussianProcessRegression().fit(X[:, :1], y)",
    "relevance vectors": "regression.RelevanceVectorRegression().fit(X[:, :1], y)",
}


def run(code, cache):
    """The seconds that a process takes, and what it prints."""
    # Both libraries start from bytecode, as they do once installed.
    settings = {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings)
    return time.perf_counter() - start, printed


def first_value():
    ours, theirs = FIRST_VALUE.format("fastbspline"), FIRST_VALUE.format("scipy.interpolate")
    with tempfile.TemporaryDirectory() as cache:
        run("import fastbspline", cache)
        cold = run(ours, cache)[0]
        pairs = [(run(ours, cache)[0], run(theirs, cache)[0]) for _ in range(7)]
    warm, scipy = map(min, zip(*pairs, strict=True))
    return {"cold": cold, "warm": warm, "scipy": scipy}


def first_result(call):
    imports = "from fastbspline import regression" if "regression" in call else ""
    code = f"{SETUP}{imports}\nstart = time.perf_counter()\n{call}\n"
    code += "print(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as cache:
        cold = float(run(code, cache)[1])
        files = list(os.walk(cache))
        warm = float(run(code, cache)[1])
        assert list(os.walk(cache)) == files, "a second process compiled a kernel"
    return {"cold": cold, "warm": warm}


if __name__ == "__main__":
    found = {"first value": first_value(), "features": {}}
    print("first value:", found["first value"])
    for name, call in FEATURES.items():
        found["features"][name] = times = first_result(call)
        print(f"{name:32}{times['cold']:6.1f} s cold{times['warm']:6.2f} s cached")
    keep("startup", found)

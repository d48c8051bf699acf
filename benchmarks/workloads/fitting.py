"""Interpolation and least squares in one variable."""

from functools import partial

import numpy as np
import scipy.interpolate as si
from table import Race, add, sites

import fastbspline as fb


def through_points(rng, n, points=100, refit=False, **options):
    x, at = (np.arange(n) + 0.8 * rng.random(n)) / n, rng.uniform(0.1, 0.9, points)
    y = np.sin(2 * np.pi * (x - x[0]) / (x[-1] - x[0]))
    y[-1] = y[0]
    if refit:
        plan = fb.Interpolator(x)
        return Race(lambda: plan(y)(at), (x, y, at))
    return Race(lambda: fb.interpolate(x, y, **options)(at), (x, y, at))


def built_by(make, **options):
    return lambda x, y, at: lambda: make(x, y, **options)(at)


CUBICS = {
    "SciPy CubicSpline": built_by(si.CubicSpline),
    "SciPy make_interp_spline": built_by(si.make_interp_spline),
}
# FITPACK searches its knots one by one, so it enters only the short races.
SHORT = CUBICS | {"SciPy FITPACK": built_by(si.InterpolatedUnivariateSpline)}
add("interpolate 10^6, evaluate 100", 2, through_points, CUBICS, n=10**6)
add("interpolate 10^6, evaluate 10^5", 2, through_points, CUBICS, n=10**6, points=10**5)
add("interpolate 3,000, evaluate 100", 1, through_points, SHORT, n=3000)
add("interpolate 20, evaluate 100", 2, through_points, SHORT, n=20)
add("refit 200, evaluate 100", 8, through_points, SHORT, n=200, refit=True)
for n in (20, 10**5):
    for bc in ("natural", "periodic"):
        peers = {"SciPy CubicSpline": built_by(si.CubicSpline, bc_type=bc)}
        add(f"interpolate {n:,}, {bc}", 1, through_points, peers, n=n, bc=bc)
    peers = {"SciPy PCHIP": built_by(si.PchipInterpolator)}
    add(f"interpolate {n:,}, monotone", 1, through_points, peers, n=n, slopes="monotone")


def least_squares(rng, solver, n=10**6, knots=200):
    x, t = sites("random", n, rng), np.pad(np.linspace(0, 1, knots), 3, mode="edge")
    y, basis = np.sin(9 * x) + rng.normal(size=n), fb.BSplineBasis(t, 3)
    return Race(lambda: fb.fit(x, y, basis, solver=solver).coef, (x, y, t))


def normal_equations(x, y, t):
    return lambda: si.make_lsq_spline(x, y, t, method="norm-eq").c


def fitpack(x, y, t):
    make = partial(si.LSQUnivariateSpline, x, y, t[4:-4])
    return lambda: make().get_coeffs()


BY_QR = {"SciPy FITPACK": fitpack}
ANY = BY_QR | {"SciPy norm-eq": normal_equations}
add("least squares, 10^6 rows, 200 knots", 6, least_squares, ANY, solver="auto")
add("least squares by QR", 3, least_squares, BY_QR, solver="qr")
add("least squares, 10^6 rows, 50,000 knots", 1, least_squares, ANY, solver="auto", knots=50_000)
add("least squares, 5,000 rows, 30 knots", 1, least_squares, ANY, solver="auto", n=5000, knots=30)
add("least squares, 100 rows, 8 knots", 1, least_squares, ANY, solver="auto", n=100, knots=8)

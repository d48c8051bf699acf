"""Smoothing splines, P-splines and additive models."""

import numpy as np
import pytest
import scipy.interpolate as si
from elsewhere import InR
from table import Race, add, sites

import fastbspline as fb


def smoothing(rng, n, tolerance, **options):
    # Peers lose their digits on sites that are random, so these are only jittered.
    x = (np.arange(n) + 0.5 * rng.random(n)) / n
    y = np.sin(CYCLES[n] * 2 * np.pi * x) + 0.3 * rng.normal(size=n)
    return Race(lambda: fb.smooth(x, y, **options).fitted, (x, y, options), tolerance=tolerance)


# Enough that the best lam lies within the range that the peers search.
CYCLES = {100: 1, 10**5: 100}


def smooth_spline(x, y, options):
    lam = options.get("lam")
    choice = f"df = {options['df']}" if lam is None else f"lambda = {lam} / diff(range(x))^3"
    choice = "cv = FALSE" if lam == "gcv" else choice
    return InR(f"smooth.spline(x, y, all.knots = TRUE, {choice})", "r$y", x=x, y=y)


def scatter_smooth(x, y, options):
    make, lam = pytest.importorskip("scatter_smooth").SplineSmoother, options.get("lam")

    def run():
        if lam == "gcv":
            (smoother := make(x, all_knots=True)).solve_gcv(y)
        else:
            (smoother := make(x, all_knots=True, lamval=lam, df=options.get("df"))).smooth(y)
        return smoother.predict(x)

    return run


def scipy_smoothing(x, y, options):
    return lambda: si.make_smoothing_spline(x, y, lam=options["lam"])(x)


PEERS = {"R smooth.spline": smooth_spline, "scatter-smooth": scatter_smooth}
for (name, peer), target in zip(PEERS.items(), (3, 20), strict=True):
    row = f"smooth 10^5 by GCV, against {name.split()[0]}"
    add(row, target, smoothing, {name: peer}, n=10**5, tolerance=0.02, lam="gcv")
add("smooth 100 by GCV", 1, smoothing, PEERS, n=100, tolerance=1e-3, lam="gcv")
add("smooth 100 to 8 df", 1, smoothing, PEERS, n=100, tolerance=1e-3, df=8)
AT_LAM = PEERS | {"SciPy": scipy_smoothing}
add("smooth 100 at one lam", 1, smoothing, AT_LAM, n=100, tolerance=1e-3, lam=1e-3)


def additive(rng, n, terms, lam=None):
    # On a lattice of 500 values, bam's discretisation changes nothing.
    x = rng.choice(sites("uniform", 500, rng), (n, terms))
    y = np.sin(x * np.arange(5, 5 + 2 * terms, 2)).sum(axis=1) + 0.5 * rng.normal(size=n)
    t = np.arange(-3, 21) / 17
    term = fb.BSplineBasis(t, 3)
    basis = fb.AdditiveBasis(*[term] * terms) if terms > 1 else term

    def ours():
        return fb.fit(x, y, basis, penalty="difference", lam=lam).fitted

    return Race(ours, (x, y, t), tolerance=1e-4)


def mgcv(function, options):
    def peer(x, y, t):
        columns = {f"x{j}": column for j, column in enumerate(x.T)}
        formula = " + ".join(f's({name}, bs = "ps", k = 20)' for name in columns)
        knots = ", ".join(f"{name} = t" for name in columns)
        call = f"{function}(y ~ {formula}, knots = list({knots}), {options})"
        return InR(call, "fitted(r)", "mgcv", y=y, t=t, **columns)

    return {f"mgcv {function}": peer}


BAM, GAM = mgcv("bam", "discrete = TRUE"), mgcv("gam", 'method = "REML"')
add("additive, 10^5 rows, 4 terms of 20, REML", 4, additive, BAM, n=10**5, terms=4)
add("additive, 300 rows, 4 terms of 20, REML", 1, additive, BAM | GAM, n=300, terms=4)
add("P-spline, 100 rows, 20 functions, REML", 1, additive, BAM | GAM, n=100, terms=1)

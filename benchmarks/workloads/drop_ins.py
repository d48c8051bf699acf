"""The names of `fastbspline.scipy`, against SciPy's own and against our native calls.

A program is a function of the module that it takes its names from.
"""

from functools import partial

import numpy as np
import scipy.interpolate as si
from table import Race, add

import fastbspline as fb
import fastbspline.scipy as drop_in


def data(rng, n):
    x = (np.arange(n) + 0.8 * rng.random(n)) / n
    return x, np.sin(9 * x) + 0.1 * rng.normal(size=n)


def clamped(x, count):
    return np.pad(np.linspace(x[0], x[-1], count), 3, mode="edge")


def points_in(rng, x, shape):
    return rng.uniform(x[0], x[-1]) if shape == 1 else rng.uniform(x[0], x[-1], shape)


def race(program, native, **options):
    return Race(partial(program, drop_in), (program, native), **options)


def evaluation(make, at, reuse):
    if not reuse:
        return race(lambda m: make(m)(at), lambda: make(fb)(at))
    made = {m: make(m) for m in (drop_in, si, fb)}
    return race(lambda m: made[m](at), lambda: made[fb](at))


def line(rng, size, points, reuse=False):
    x, _ = data(rng, size)
    t, c = np.pad(x, 3, mode="edge"), rng.normal(size=size + 2)
    return evaluation(lambda m: m.BSpline(t, c, 3), points_in(rng, x, points), reuse)


def table(rng, size, points, reuse=False):
    x, _ = data(rng, size)
    t, c = (np.pad(x, 3, mode="edge"),) * 2, rng.normal(size=(size + 2, size + 2))
    return evaluation(lambda m: m.NdBSpline(t, c, 3), points_in(rng, x, (points, 2)), reuse)


def interpolation(rng, size, points, own_knots=False):
    x, y = data(rng, size)
    at = points_in(rng, x, points)
    t = np.pad(np.r_[x[0], x[2:-2] + 0.1 / size, x[-1]], 3, mode="edge") if own_knots else None
    return race(lambda m: m.make_interp_spline(x, y, t=t)(at), lambda: fb.interpolate(x, y)(at))


def least_squares(rng, size, points, rows):
    x, y = data(rng, rows)
    t, w, at = clamped(x, size), rng.uniform(0.5, 2, rows), points_in(rng, x, points)
    return race(
        lambda m: m.make_lsq_spline(x, y, t, w=w)(at),
        lambda: fb.fit(x, y, fb.BSplineBasis(t, 3), weights=w * w, solver="qr")(at),
    )


def smoothing(rng, size, points, lam):
    x, y = data(rng, size)
    # SciPy finds GCV's minimum only if it lies well between 1e-5 and len(x).
    x *= 10
    at = points_in(rng, x, points)
    return race(
        lambda m: m.make_smoothing_spline(x, y, lam=lam)(at),
        lambda: fb.smooth(x, y, lam=lam or "gcv")(at),
        tolerance=1e-3 if lam is None else 1e-6,
    )


SCIPY = {"SciPy": lambda program, _: partial(program, si)}
NATIVE = {"native call": lambda _, native: native}


def add_row(name, make, size, points, peers=SCIPY, **options):
    against, target = (", against native", 0.9) if peers is NATIVE else ("", 1)
    title = f"drop-in {name}, {size:,} knots, {points:,} points{against}"
    add(title, target, make, peers, size=size, points=points, **options)


# Unless it says "built", a row builds the spline and evaluates it once. SciPy walks from knot to
# knot, so it would take minutes for many points on many knots.
for size, points in [(10, 1), (10, 30), (1000, 10**4), (10, 10**6), (10**5, 1), (10**5, 30)]:
    add_row("BSpline", line, size, points)
    add_row("BSpline built", line, size, points, reuse=True)
    add_row("interp", interpolation, size, points)
for size, points in [(10, 1), (10, 30), (300, 1), (300, 30), (300, 10**4), (10, 10**6)]:
    add_row("NdBSpline", table, size, points)
    add_row("NdBSpline built", table, size, points, reuse=True)
for size in (10, 1000, 10**5):
    add_row("interp on given t", interpolation, size, 30, own_knots=True)
for size, rows in [(10, 30), (100, 10**4), (200, 10**6), (10**4, 10**5)]:
    add_row(f"lsq of {rows:,}", least_squares, size, 30, rows=rows)
for size in (10, 1000):
    add_row("smoothing", smoothing, size, 30, lam=1e-3)
    add_row("GCV", smoothing, size, 30, lam=None)

add_row("BSpline", line, 1000, 10**6, NATIVE)
add_row("NdBSpline", table, 128, 10**6, NATIVE)
add_row("interp", interpolation, 10**6, 30, NATIVE)
add_row("lsq of 1,000,000", least_squares, 200, 30, NATIVE, rows=10**6)
add_row("GCV", smoothing, 10**5, 30, NATIVE, lam=None)

"""Evaluating splines and bases of one variable."""

from functools import partial

import numpy as np
import pytest
import scipy.interpolate as si
from table import Race, add, sites

import fastbspline as fb

MILLION = 10**6
# The end conditions of interpn's cubic.
FLAT_THIRD = ([(3, 0.0)], [(3, 0.0)])


def spline_at_points(
    rng, spacing="random", knots=1000, n=MILLION, k=3, nu=0, outputs=(), rule=True, bc=FLAT_THIRD,
    order=lambda x: x, reuse=False,
):  # fmt: skip
    grid = sites(spacing, knots, rng)
    y = np.sin(np.multiply.outer(grid, 7 + rng.random(outputs)))
    s = fb.interpolate(grid, y, k, bc=bc if k == 3 else "not-a-knot", extrapolate=rule)
    # Points fall where the knots are, as they do in a table that is worth its knots.
    x = (
        np.interp(rng.random(n), np.linspace(0, 1, knots), grid)
        if spacing == "log"
        else rng.random(n)
    )
    x = order(x if rule in (True, "raise") else 1.4 * x - 0.2)
    ours = partial(s, x, nu, np.empty((n, *outputs))) if reuse else partial(s, x, nu)
    return Race(ours, (s, grid, y, x, nu), items=n if n > 1000 else 1, tolerance=1e-7)


def eval_cubic(s, grid, y, x, nu):
    splines = pytest.importorskip("interpolation.splines")
    axes, out = splines.UCGrid((0.0, 1.0, len(grid))), np.empty(len(x))
    c, points = splines.filter_cubic(axes, y), x[:, None]
    return lambda: (splines.eval_cubic(axes, c, points, out), out)[1]


def interpn(s, grid, y, x, nu):
    table = pytest.importorskip("interpn").MultiBsplineRectilinear.new([grid], y)
    return partial(table.eval, [x], np.empty(len(x)))


def ppoly(s, grid, y, x, nu):
    """With the least work that gives the rules which it lacks."""
    spline, breaks, rule = s.to_scipy(), np.unique(s.t), s.extrapolate
    terms = [spline(breaks[:-1], j) / np.prod(range(1, j + 1)) for j in range(s.k, -1, -1)]
    mode = {"periodic": "periodic", "nan": False, "zero": False}.get(rule, True)
    p = si.PPoly(np.array(terms), breaks, mode)
    if rule == "constant":
        return lambda: p(x.clip(0, 1))
    if rule == "zero":
        return lambda: np.nan_to_num(p(x), copy=False)
    if rule == "linear":
        p.extend(np.array([[0], [0], [s(0, 1)], [s(-1)]]), np.array([-1.0]))
        p.extend(np.array([[0], [0], [s(1, 1)], [s(1)]]), np.array([2.0]))
    return partial(p, x, nu)


def bspline(s, grid, y, x, nu):
    return partial(s.to_scipy(), x, nu)


def interp(s, grid, y, x, nu):
    return partial(np.interp, x, grid, y)


PPOLY, INTERPN = {"SciPy PPoly": ppoly}, {"interpn": interpn}
SCIPY = PPOLY | {"SciPy BSpline": bspline}


def row(name, target, peers, **options):
    add(f"evaluate {name}", target, spline_at_points, peers, **options)


row(
    "1,000 uniform knots",
    6,
    {"interpolation.py": eval_cubic},
    spacing="uniform",
    bc="natural",
    reuse=True,
)
for spacing in ("random", "log", "clustered"):
    row(f"1,000 {spacing} knots", 15, INTERPN | PPOLY, spacing=spacing, reuse=True)
row("sorted points", 5, PPOLY, order=np.sort)
row("100,000 random knots", 15, INTERPN, knots=100_000, reuse=True)
row("64 outputs", 5, PPOLY, outputs=(64,), n=MILLION // 10)
for width in (2, 3, 8, 20):
    row(f"{width} outputs", 5, PPOLY, outputs=(width,), n=MILLION // 4)
row("degree 1", 10, PPOLY | {"numpy.interp": interp}, k=1)
for k in (2, 4, 5, 7):
    row(f"degree {k}", 10, PPOLY, k=k)
row("degree 9", 1, PPOLY, k=9)
for nu in (1, 2):
    row(f"derivative {nu}", 10, PPOLY, nu=nu)
for rule in ("nan", "linear", "constant", "periodic", "raise", "zero"):
    row(f"rule {rule}", 10, PPOLY, rule=rule)
row("one float", 8, SCIPY, n=1, order=lambda x: x.item())
row("100 points", 4, SCIPY, n=100)
row("7,000 points, 37 knots", 1, SCIPY | INTERPN, n=7000, knots=37)
row("float32 points", 1, PPOLY, order=np.float32)


def design_matrix(rng, order, n=MILLION):
    t, x = np.pad(sites("random", 1000, rng), 3, mode="edge"), order(rng.random(n))
    ours = partial(fb.BSplineBasis(t, 3).design_matrix, x)
    return Race(ours, (x, t), items=n, result=lambda matrix: matrix.data)


DESIGN = {"SciPy": lambda x, t: partial(si.BSpline.design_matrix, x, t, 3, extrapolate=True)}
add("design matrix, sorted", 6, design_matrix, DESIGN, order=np.sort)
add("design matrix, shuffled", 18, design_matrix, DESIGN, order=np.asarray)
add("design matrix, 50 points", 1, design_matrix, DESIGN, order=np.sort, n=50)

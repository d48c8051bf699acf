"""The whole surface on inputs that nothing was tuned to. The target is never to be behind."""

from functools import partial

import numpy as np
import pytest
import scipy.interpolate as si
from table import Race, add, sites

import fastbspline as fb
from workloads.evaluation import DESIGN, SCIPY, design_matrix, interp, spline_at_points
from workloads.tables import EVEN, UNEVEN, lookup, ndbspline, smooth_values


def row(name, make, peers, **options):
    add(f"sweep: {name}", 1, make, peers, **options)


def evaluation(name, peers=SCIPY, **options):
    row(f"evaluate {name}", spline_at_points, peers, **options)


FAST = {"SciPy PPoly": SCIPY["SciPy PPoly"]}
LINEAR = FAST | {"numpy.interp": interp}
for n in (1, 30, 10**4):
    for knots in (5, 10**6):
        evaluation(f"{n:,} points, {knots:,} knots", FAST, n=n, knots=knots)
    for k in (0, 1, 6, 9):
        evaluation(f"{n:,} points, degree {k}", LINEAR if k == 1 else FAST, n=n, k=k)
    for width in (1, 3, 17, 1000):
        evaluation(f"{n:,} points, {width:,} outputs", n=n, knots=50, outputs=(width,))
    evaluation(f"{n:,} points, out", n=n, reuse=True)
    evaluation(f"{n:,} points, rule raise", n=n, rule="raise")
    for form, order in {
        "float32": np.float32,
        "integer": lambda x: x.round().astype(int),
        "strided": lambda x: x.repeat(2)[::2],
        "listed": np.ndarray.tolist,
        "column of": lambda x: x[:, None],
    }.items():
        evaluation(f"{n:,} {form} points", n=n, order=order)
        evaluation(f"{n:,} {form} points, degree 1", LINEAR, n=n, k=1, order=order)
evaluation("one float, 3 outputs", n=1, order=np.ndarray.item, outputs=(3,))
evaluation("one float, degree 1", LINEAR, n=1, order=np.ndarray.item, k=1)
evaluation("one int", n=1, order=lambda _: 1)
evaluation("10^7 points", FAST, n=10**7, knots=50)
for k in (1, 3, 9):
    peers = LINEAR if k == 1 else FAST
    evaluation(f"sorted points, degree {k}", peers, n=10**5, k=k, order=np.sort)
    evaluation(f"clustered points, degree {k}", peers, n=10**5, k=k, order=lambda x: x**40)
evaluation("points mostly outside", FAST, n=10**5, knots=20, order=lambda x: 9 * x - 4)


def once(rng, knots, n, k=3, outputs=()):
    t, x = np.pad(sites("random", knots, rng), k, "edge"), np.sort(rng.random(n))
    c = rng.random((knots + k - 1, *outputs))
    return Race(lambda: fb.BSpline(t, c, k)(x), (t, c, k, x))


ONCE = {"SciPy BSpline": lambda t, c, k, x: lambda: si.BSpline(t, c, k)(x)}
for knots in (5, 1000, 30_000, 10**6):
    for n in (1, 30, 10**4):
        row(f"build on {knots:,} knots, evaluate {n:,}", once, ONCE, knots=knots, n=n)
row("build on 1,000 knots with 8 outputs, evaluate 30", once, ONCE, knots=1000, n=30, outputs=(8,))
row("build on 1,000 knots of degree 7, evaluate 30", once, ONCE, knots=1000, n=30, k=7)


def through(rng, count, k=3, outputs=(), n=30):
    x, at = (np.arange(count) + 0.8 * rng.random(count)) / count, rng.uniform(0.3, 0.7, n)
    y = smooth_values([x], outputs)
    return Race(lambda: fb.interpolate(x, y, k)(at), (x, y, k, at))


THROUGH = {"SciPy": lambda x, y, k, at: lambda: si.make_interp_spline(x, y, k)(at)}
for count in (12, 1000, 10**5):
    for k in (0, 1, 2, 5, 9):
        row(f"interpolate {count:,}, degree {k}", through, THROUGH, count=count, k=k)
for width in (3, 1000):
    row(f"interpolate 200, {width:,} outputs", through, THROUGH, count=200, outputs=(width,))

for n in (1, 30, 10**4):
    row(f"design matrix, {n:,} points", design_matrix, DESIGN, order=np.sort, n=n)

ANY = {"SciPy NdBSpline": ndbspline}
for n in (1, 30, 10**4):
    for nodes, ndim, k in [(30, 2, 1), (30, 2, 3), (20, 3, 3)]:
        name = f"table {nodes}^{ndim}, degree {k}, {n:,} points"
        row(name, lookup, EVEN | ANY, nodes=nodes, ndim=ndim, k=k, n=n)
        row(f"{name}, uneven", lookup, UNEVEN, nodes=nodes, ndim=ndim, k=k, n=n, spacing="random")
row("table 6^6, linear", lookup, UNEVEN, nodes=6, ndim=6, k=1, n=10**4, spacing="random")
row("table 6^6", lookup, ANY, nodes=6, ndim=6, n=300)
row("table 30^2, 1,000 outputs", lookup, EVEN, nodes=30, ndim=2, outputs=(1000,), n=300)
row("table 30^2, degree 9", lookup, ANY, nodes=30, ndim=2, k=9, n=10**4)


def on_table(rng, method, nodes=30, n=30):
    axes = [sites("random", nodes, rng) for _ in range(2)]
    values, points = smooth_values(axes), np.sort(rng.random((n, 2)), axis=0)
    f = fb.interpolate_grid(axes, values)
    ours = {
        "tuple": partial(f, tuple(points[0].tolist())),
        "gradient": lambda: f.value_and_gradient(points)[1],
        "hessian": partial(f.hessian, points),
        "on_grid": partial(f.on_grid, list(points.T.copy())),
        "build": lambda: fb.interpolate_grid(axes, values)(points),
    }[method]
    return Race(ours, (method, axes, values, points), tolerance=1e-6)


def fitpack(method, axes, values, points):
    f, (x, y) = si.RectBivariateSpline(*axes, values), points.T.copy()
    return {
        "tuple": partial(f.ev, x[0], y[0]),
        "gradient": lambda: np.array([f.ev(x, y), f.ev(x, y, 1), f.ev(x, y, 0, 1)])[1:].T,
        "hessian": lambda: np.array([f.ev(x, y, 2 - i, i) for i in range(3)])[[0, 1, 1, 2]].T,
        "on_grid": partial(f, x, y),
        "build": lambda: si.RectBivariateSpline(*axes, values).ev(x, y),
    }[method]


FITPACK = {"SciPy RectBivariateSpline": fitpack}
row("table 30^2, one tuple", on_table, FITPACK, method="tuple")
for method in ("gradient", "hessian", "on_grid"):
    for n in (1, 30, 1000):
        row(f"table 30^2, {method}, {n:,} points", on_table, FITPACK, method=method, n=n)
for nodes in (8, 30, 500):
    row(f"build a {nodes}^2 table, evaluate 30", on_table, FITPACK, method="build", nodes=nodes)


def in_dask(rng, work):
    da, ours = pytest.importorskip("dask.array"), pytest.importorskip("fastbspline.dask")
    x, basis = rng.random(2 * 10**6), fb.BSplineBasis.uniform(0, 1, 50)
    s, lazy = basis.function(rng.random(50)), da.from_array(x, 250_000, name=False)
    calls = {
        "evaluate": lambda: ours.evaluate(s, lazy).compute(scheduler="synchronous"),
        "fit": lambda: ours.fit(lazy, lazy, basis).coef,
    }
    return Race(calls[work], (s, x, lazy), len(x))


def scipy_blocks(s, x, lazy):
    return partial(lazy.map_blocks(s.to_scipy()).compute, scheduler="synchronous")


def scipy_in_memory(s, x, lazy):
    return lambda: si.make_lsq_spline(*[np.sort(x)] * 2, s.t, method="norm-eq").c


row("Dask, evaluate", in_dask, {"SciPy in map_blocks": scipy_blocks}, work="evaluate")
row("Dask, fit", in_dask, {"SciPy, in memory": scipy_in_memory}, work="fit")

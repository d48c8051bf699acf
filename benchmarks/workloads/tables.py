"""Tensor-product splines."""

from functools import partial

import numpy as np
import pytest
import scipy.interpolate as si
import scipy.ndimage
from table import Race, add, sites

import fastbspline as fb

FLAT_THIRD = ([(3, 0.0)], [(3, 0.0)])


def smooth_values(axes, outputs=()):
    total = sum((axis + 2) * x for axis, x in enumerate(np.ix_(*axes)))
    return np.sin(np.multiply.outer(total, 1 + np.arange(np.prod(outputs)).reshape(outputs) / 9))


def lookup(
    rng, nodes, ndim, spacing="uniform", k=3, outputs=(), path=False, gradient=False, n=200_000
):
    axes = [sites(spacing, nodes, rng) for _ in range(ndim)]
    bc = "not-a-knot" if k != 3 else "natural" if spacing == "uniform" else [FLAT_THIRD] * ndim
    values = smooth_values(axes, outputs)
    f, points = fb.interpolate_grid(axes, values, k, bc=bc), rng.random((n, ndim))
    if path:
        points = (1 + np.sin(np.cumsum(points, axis=0) / nodes * (1 + np.arange(ndim)) / 9)) / 2
    given = (f, axes, values, points)
    if gradient:
        return Race(lambda: f.value_and_gradient(points)[1], given, n, tolerance=1e-7)
    return Race(partial(f, points, None, np.empty((n, *outputs))), given, n, tolerance=1e-7)


def interpolation_py(f, axes, values, points):
    splines = pytest.importorskip("interpolation.splines")
    grid = splines.UCGrid(*[(0.0, 1.0, len(x)) for x in axes])
    out = np.empty((len(points), *values.shape[len(axes) :]))
    evaluate = splines.eval_cubic if f.k[0] == 3 else splines.eval_linear
    c = splines.filter_cubic(grid, values) if f.k[0] == 3 else values
    return lambda: (evaluate(grid, c, points, out), out)[1]


def interpolation_py_gradient(f, axes, values, points):
    splines = pytest.importorskip("interpolation.splines")
    grid = splines.UCGrid(*[(0.0, 1.0, len(x)) for x in axes])
    orders = str(tuple(map(tuple, np.eye(len(axes) + 1, dtype=int)[:, 1:].tolist())))
    numba, c = pytest.importorskip("numba"), splines.filter_cubic(grid, values)
    evaluate = splines.eval_spline

    # Called from Python, it compiles again on each call.
    @numba.njit
    def call(c, points):
        return evaluate(grid, c, points, out=None, k=3, diff=orders, extrap_mode="linear")[:, 1:]

    return partial(call, c, points)


def interpn(f, axes, values, points):
    peer = pytest.importorskip("interpn")
    kind = peer.MultiBsplineRectilinear if f.k[0] == 3 else peer.MultilinearRectilinear
    table = kind.new(axes, values.ravel())
    return partial(table.eval, list(points.T.copy()), np.empty(len(points)))


def ndbspline(f, axes, values, points):
    return partial(f.to_scipy(), points)


EVEN, UNEVEN = {"interpolation.py": interpolation_py}, {"interpn": interpn}


def row(nodes, ndim, words, target, peers, **options):
    add(f"table {nodes}^{ndim}, {words}", target, lookup, peers, nodes=nodes, ndim=ndim, **options)


for nodes, ndim in [(128, 2), (48, 3)]:
    row(nodes, ndim, "uniform", 2.5, EVEN)
    row(nodes, ndim, "uneven", 6, UNEVEN, spacing="random")
    row(nodes, ndim, "gradient", 1, {"interpolation.py": interpolation_py_gradient}, gradient=True)
    row(nodes, ndim, "linear", 1, EVEN, k=1)
    row(nodes, ndim, "linear, uneven", 1, UNEVEN, k=1, spacing="random")
    row(nodes, ndim, "quintic", 1, {"SciPy NdBSpline": ndbspline}, k=5, n=50_000)
for nodes, ndim in [(256, 3), (40, 4)]:
    row(nodes, ndim, "large", 1, EVEN)
    row(nodes, ndim, "large, along a path", 1, EVEN, path=True)
for width in (2, 3, 6, 16):
    row(48, 3, f"{width} outputs", 1, EVEN, outputs=(width,), n=50_000)
row(20, 3, "one point", 1, EVEN | {"SciPy NdBSpline": ndbspline}, n=1)


def resample(rng):
    axes, fine = [sites("random", 128, rng)] * 2, [np.linspace(0, 1, 2000)] * 2
    values = smooth_values(axes)
    ours = partial(fb.interpolate_grid(axes, values).on_grid, fine)
    return Race(ours, (axes, values, fine), 2000**2)


def fitpack_grid(axes, values, fine):
    return partial(si.RectBivariateSpline(*axes, values), *fine)


add("table 128^2 onto a 2000^2 grid", 5, resample, {"SciPy RectBivariateSpline": fitpack_grid})


def build(rng):
    axes, values = [np.arange(128)] * 3, rng.random((128,) * 3)

    def middle(c):
        """End conditions differ, but have no reach this far in."""
        return c[40:-40, 40:-40, 40:-40]

    return Race(lambda: fb.interpolate_grid(axes, values).c, (values,), result=middle)


FILTER = {"SciPy ndimage": lambda values: partial(scipy.ndimage.spline_filter, values)}
add("table built from a 128^3 grid", 2, build, FILTER)

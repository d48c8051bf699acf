"""One point a call, from compiled loops."""

import ctypes
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.integrate
import scipy.interpolate as si
import scipy.optimize
from table import Race, add, sites

import fastbspline as fb
from workloads.tables import EVEN, lookup

N = 200_000


@numba.njit
def each_point(s, x, out):
    for i in range(len(x)):
        out[i] = s(x[i])
    return out


def in_numba(rng, spacing="random", knots=1000):
    x, points = sites(spacing, knots, rng), rng.random(N)
    y = np.sin(9 * x)
    return Race(partial(each_point, fb.interpolate(x, y), points, np.empty(N)), (x, y, points), N)


def scijit(x, y, points):
    spline = pytest.importorskip("scijit.interpolate").CubicSpline(x, y)
    return partial(each_point, spline, points, np.empty(N))


add("in @njit, one point a call, random knots", 15, in_numba, {"scijit": scijit})
add("in @njit, 30 log knots", 1, in_numba, {"scijit": scijit}, spacing="log", knots=30)
add("in @njit, 3,000 random knots", 1, in_numba, {"scijit": scijit}, knots=3000)


@numba.njit
def each_of_two(f, x, out):
    for i in range(len(x)):
        out[i] = f((x[i, 0], x[i, 1]))
    return out


@numba.njit
def each_of_three(f, x, out):
    for i in range(len(x)):
        out[i] = f((x[i, 0], x[i, 1], x[i, 2]))
    return out


@numba.njit
def each_vector(f, x, out):
    for i in range(len(x)):
        f(x[i], out=out[i])
    return out


def table_in_numba(rng, ndim, outputs=(), **options):
    race = lookup(rng, ndim=ndim, outputs=outputs, **options)
    loop = each_vector if outputs else {2: each_of_two, 3: each_of_three}[ndim]
    race.ours = partial(loop, race.given[0], race.given[-1], np.empty((race.items, *outputs)))
    return race


add("in @njit, table 128^2", 1, table_in_numba, EVEN, nodes=128, ndim=2)
add("in @njit, table 48^3", 1, table_in_numba, EVEN, nodes=48, ndim=3)
add("in @njit, table 48^3, 3 outputs", 1, table_in_numba, EVEN, nodes=48, ndim=3, outputs=(3,))


@numba.njit
def refit_often(plan, y, points):
    for _ in range(99):
        plan(y)(points)
    return plan(y)(points)


def refit_in_numba(rng):
    x, points = sites("random", 200, rng), rng.random(100)
    y = np.sin(9 * x)
    return Race(partial(refit_often, fb.Interpolator(x), y, points), (x, y, points), 100)


def scijit_refit(x, y, points):
    cubic = pytest.importorskip("scijit.interpolate").CubicSpline
    plan = numba.njit(lambda y: cubic(x, y))
    return partial(refit_often, plan, y, points)


add("in @njit, refit 200 values, evaluate 100", 1, refit_in_numba, {"scijit": scijit_refit})


def c_loop(source, *files, folder=None, libraries=()):
    """Compile ``void loop(size_t n, const double *x, double *out)`` apart from what it calls."""
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    (folder / "loop.c").write_text(source)
    command = [
        "gcc",
        "-O2",
        "-shared",
        "-fPIC",
        "-Wl,-Bsymbolic",
        "loop.c",
        *files,
        "-o",
        "loop.so",
    ]
    if subprocess.run([*command, *libraries, "-lm"], cwd=folder, check=False).returncode:
        pytest.skip(f"the loop does not build with {libraries}")
    return ctypes.CDLL(str(folder / "loop.so"))


def timed_in_c(library, points):
    out = np.empty(len(points))
    return lambda: (library.loop(ctypes.c_size_t(len(out)), points.ctypes, out.ctypes), out)[1]


LOOP = "void loop(size_t n, const double *x, double *out) {{ while (n--) *out++ = {}; }}\n"


def exported(spline, call, points):
    with tempfile.TemporaryDirectory() as folder:
        fb.export_c(spline, "ours", folder)
        source = '#include "ours.h"\n' + LOOP.format(call)
        return timed_in_c(c_loop(source, "ours.c", folder=Path(folder)), points)


def in_c(rng):
    x, points = sites("random", 1000, rng), rng.random(N)
    y = np.sin(9 * x)
    return Race(
        exported(fb.interpolate(x, y, bc="natural"), "ours(*x++)", points), (x, y, points), N
    )


GSL = """#include <gsl/gsl_spline.h>
static gsl_spline *s;
static gsl_interp_accel *cache;
void prepare(int n, const double *x, const double *y) {
    s = gsl_spline_alloc(gsl_interp_cspline, n), cache = gsl_interp_accel_alloc();
    gsl_spline_init(s, x, y, n);
}
"""


def gsl(x, y, points):
    with tempfile.TemporaryDirectory() as folder:
        source = GSL + LOOP.format("gsl_spline_eval(s, *x++, cache)")
        library = c_loop(source, folder=Path(folder), libraries=["-lgsl", "-lgslcblas"])
    library.prepare(len(x), x.ctypes, y.ctypes)
    return timed_in_c(library, points)


def table_in_c(rng, nodes, ndim):
    race = lookup(rng, nodes, ndim)
    race.ours = exported(race.given[0], f"ours((x += {ndim}) - {ndim})", race.given[-1])
    return race


add("exported, one point a call, random knots", 10, in_c, {"GSL": gsl})
add("exported, table 128^2", 1, table_in_c, EVEN, nodes=128, ndim=2)
add("exported, table 48^3", 1, table_in_c, EVEN, nodes=48, ndim=3)


def inverse(rng, n):
    x = sites("random", 1000, rng)
    s, y = fb.interpolate(x, np.exp(x)), rng.uniform(1, np.e, n)
    return Race(partial(s.inverse, y), (s, y), n)


def newton(s, y):
    spline = si.PPoly.from_spline(s.to_scipy())
    slope = spline.derivative()
    start = partial(np.interp, y, spline(spline.x), spline.x)
    return lambda: scipy.optimize.newton(lambda x: spline(x) - y, start(), slope)


for n in (30, 100_000):
    add(f"inverse, {n:,} values", 1, inverse, {"SciPy newton on PPoly": newton}, n=n)


def integral(rng):
    x = sites("random", 100, rng)
    s = fb.interpolate(x, np.sin(90 * x))
    quad = partial(scipy.integrate.quad, a=0, b=1, limit=1000, epsabs=1e-6)
    return Race(partial(quad, fb.low_level_callable(s)), (quad, s), result=lambda found: found[0])


add("quad", 1, integral, {"SciPy BSpline": lambda quad, s: partial(quad, s.to_scipy())})

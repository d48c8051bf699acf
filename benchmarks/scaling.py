"""Time and peak memory at ten times the size, the gain from two threads, and the copy floor."""

import timeit
import tracemalloc
from functools import partial

import numpy as np
from results import keep
from table import sites
from threadpoolctl import threadpool_limits

import fastbspline as fb

rng = np.random.default_rng(0)
BASIS = fb.BSplineBasis(np.pad(sites("random", 1000, rng), 3, "edge"), 3)
SMALL = fb.BSplineBasis.uniform(0, 1, 20)
LINE = BASIS.function(rng.random(BASIS.size))
TABLE = fb.interpolate_grid([np.linspace(0, 1, 32)] * 3, rng.random((32,) * 3))


def noisy(n, *columns):
    x = rng.random((n, *columns))
    return x, np.sin(9 * x).reshape(n, -1).sum(axis=1) + rng.normal(size=n)


def grid(n):
    side = round(n ** (1 / 3))
    return partial(fb.interpolate_grid, [np.arange(side)] * 3, rng.random((side,) * 3))


#: The usual size, and what makes the call for a size.
JOBS = {
    "evaluate": (10**6, lambda n: partial(LINE, rng.random(n), 0, np.empty(n))),
    "evaluate a 3-D table": (10**6, lambda n: partial(TABLE, rng.random((n, 3)), out=np.empty(n))),
    "design matrix": (10**6, lambda n: partial(BASIS.design_matrix, rng.random(n))),
    "inverse": (10**5, lambda n: partial(LINE.antiderivative().inverse, 0.4 * rng.random(n))),
    "interpolate": (10**6, lambda n: partial(fb.interpolate, np.arange(n) / n, rng.random(n))),
    "interpolate a 3-D grid": (119**3, grid),
    "least squares": (10**6, lambda n: partial(fb.fit, *noisy(n), SMALL)),
    "Accumulator.add": (10**6, lambda n: partial(fb.Accumulator(SMALL).add, *noisy(n))),
    "smooth": (10**5, lambda n: partial(fb.smooth, *noisy(n))),
    "additive model": (
        10**5,
        lambda n: partial(
            fb.fit, *noisy(n, 4), fb.AdditiveBasis(*[SMALL] * 4), penalty="difference"
        ),
    ),
}


def seconds(call, threads=1):
    fb.set_num_threads(threads)
    return min(timeit.repeat(call, number=1, repeat=7))


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(n, make):
    usual, large = make(n), make(10 * n)
    small, one = seconds(usual), seconds(large)
    return {
        "size": n,
        "time": one / small,
        "bytes": [peak_bytes(usual) / n, peak_bytes(large) / (10 * n)],
        "threads": one / seconds(large, threads=2),
    }


def over_the_floor():
    x, out = rng.random(10**6), np.empty(10**6)
    uniform = fb.BSplineBasis.uniform(0, 1, 1002).function(LINE.c)
    floor = seconds(partial(np.copyto, out, x))
    splines = {"uniform": uniform, "random": LINE}
    return {name: seconds(partial(s, x, 0, out)) / floor for name, s in splines.items()}


if __name__ == "__main__":
    with threadpool_limits(1):
        found = {"floor": over_the_floor(), "jobs": {}}
        print("time over that of a copy:", found["floor"])
        for name, job in JOBS.items():
            found["jobs"][name] = growth(*job)
            print(name, found["jobs"][name])
    keep("scaling", found)

"""Huge arrays, many calls, interrupts and start-up."""

import sys
import tracemalloc

import numpy as np
import pytest
from cases import run_python

import fastbspline as fb

pytestmark = pytest.mark.process
X = np.linspace(0, 1, 9)


def test_an_array_of_more_than_two_gibibytes():
    code = """
        import numpy as np, fastbspline as fb
        x = np.linspace(0, 1, 2**28 + 1001)
        marks = np.r_[0 : len(x) : 10**6, -2000:0]
        given, nodes = x[marks], np.linspace(0, 1, 9)
        rows = x[:-1].reshape(-1, 2)
        sums = fb.interpolate_grid([nodes] * 2, nodes[:, None] + nodes, 1)(rows)
        assert np.allclose(sums[marks // 2], rows[marks // 2].sum(axis=1), 0, 1e-15)
        del sums
        fb.interpolate(nodes, nodes**3)(x, out=x)
        print(np.abs(x[marks] - given**3).max())
    """
    assert float(run_python(code)) < 1e-15


def test_a_million_calls_leak_nothing():
    s, f = fb.interpolate(X, X**2), fb.interpolate_grid([X, X], np.outer(X, X))
    plan, point = fb.Interpolator(X), X[:2]

    def call(rounds):
        for _ in range(rounds):
            s(0.5), s(X), s([0.5], 1), f(point), plan(X)

    call(10)
    references = sys.getrefcount(X), sys.getrefcount(s)
    tracemalloc.start()
    call(200_000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 100_000
    assert (sys.getrefcount(X), sys.getrefcount(s)) == references


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_call_and_leaves_the_library_usable(threads):
    code = """
        import signal, threading, numpy as np, fastbspline as fb
        signal.signal(signal.SIGINT, signal.default_int_handler)
        s = fb.BSpline(np.repeat([0.0, 1], 301), np.linspace(0, 1, 301), 300)
        x, out = np.full(10**6, 0.5), np.zeros(10**6)
        s(x[:2])

        def interrupt_once_started():
            while not out[0]:
                pass
            signal.raise_signal(signal.SIGINT)

        threading.Thread(target=interrupt_once_started).start()
        try:
            s(x, out=out)
        except KeyboardInterrupt:
            print(out[-1], np.allclose(s(x[:500]), 0.5))
    """
    assert run_python(code, FASTBSPLINE_NUM_THREADS=str(threads)) == "0.0 True"


def test_evaluating_imports_no_optional_or_heavy_module():
    code = """
        import sys, fastbspline as fb
        fb.BSpline([0, 0, 1, 1], [1, 2], 1)([0.5])
        print(*sys.modules)
    """
    heavy = {"dask", "matplotlib", "sklearn", "scipy.interpolate", "scipy.optimize", "scipy.sparse"}
    assert heavy & set(run_python(code).split()) == set()

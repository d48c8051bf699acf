"""Where a spline can be used in compiled code, and what that costs."""

import gc
import re
import sys
import weakref

import numba
import numpy as np
import pytest
from cases import ROOT, assert_close, run_python
from numba.core.runtime import _nrt_python, rtsys

import fastbspline as fb

X = np.linspace(0, 1, 9)
INSIDE = X[2:]
SQUARE = fb.interpolate(X, X**2)
PAIR = fb.interpolate(X, np.c_[X, X**2])
PRODUCT = fb.interpolate_grid([X, X], np.outer(X, X**2))
FIELD = PRODUCT.with_coefficients(np.multiply.outer(PRODUCT.c, [1, 2]))
BASIS = fb.BSplineBasis.uniform(0, 1, 5, 2)


@numba.njit
def slope(s, x):
    return s(x, 1)


@numba.njit
def every_point_form(s, pair, f, field, basis, x, values, gradient):
    total = 0.0
    for i in range(len(x)):
        point, nu = (x[i], 0.5), i % 2
        total += s(x[i]) + slope(s, x[i]) + SQUARE(x[i], nu) + s.inverse(x[i], 0.5) + s.domain[1]
        total += f(point) + f(point, (nu, 0)) + f.value_and_gradient(point)[1][1]
        total += f.inverse(0.1, point, 1) + basis.nonzero(x[i], nu)[1][0]
        pair(x[i], nu, values)
        field(point, out=values)
        field.value_and_gradient(point, (values, gradient))
    return total


@numba.njit
def allocating(pair, x):
    total = 0.0
    for point in x:
        total += pair(point)[0]
    return total


def runtime_calls_in_loops(function):
    """The calls to numba's memory manager in blocks that can reach themselves."""
    (code,) = function.inspect_llvm().values()
    body = re.search(rf"^define [^\n]*@_ZN[^\n]*{function.__name__}.*?^}}", code, re.M | re.S)[0]
    parts = re.split(r'^"?([\w.$-]+)"?:', body, flags=re.M)
    blocks = dict(zip(parts[1::2], parts[2::2], strict=True))
    onward = {name: set(re.findall(r'label %"?([\w.$-]+)', text)) for name, text in blocks.items()}
    calls = []
    for name, text in blocks.items():
        if found := re.findall(r"call [^\n]*@(NRT_\w+)", text):
            reached, frontier = set(), onward[name]
            while frontier:
                reached |= frontier
                frontier = set().union(*(onward[block] for block in frontier)) - reached
            calls += found * (name in reached)
    return calls


@pytest.mark.skipif(numba.config.BOUNDSCHECK == 1, reason="bounds checks add paths for errors")
def test_a_point_neither_allocates_nor_counts_references():
    every_point_form(SQUARE, PAIR, PRODUCT, FIELD, BASIS, X, np.empty(2), np.empty((2, 2)))
    assert runtime_calls_in_loops(every_point_form) == []
    allocating(PAIR, X)
    assert runtime_calls_in_loops(allocating) != []


def test_a_like_spline_does_not_recompile():
    others = [fb.interpolate(X[:6] ** 3, X[:6], extrapolate=rule) for rule in ("zero", "periodic")]
    assert {numba.typeof(s) for s in others} == {numba.typeof(SQUARE)}
    assert numba.typeof(fb.interpolate(X, np.ones((9, 30)))) is numba.typeof(PAIR)
    assert numba.typeof(fb.interpolate_grid([X[:4], -X], np.ones((4, 9)))) is numba.typeof(PRODUCT)
    assert numba.typeof(fb.interpolate(X, X, 2)) is not numba.typeof(SQUARE)


def test_containers_and_callbacks():
    splines = (SQUARE, 2 * SQUARE)

    @numba.njit
    def gather(listed, mixed):
        return [s(0.5) for s in listed] + [splines[i](0.5) for i in range(2)] + [mixed[1]((1, 1))]

    listed = numba.typed.List([3 * SQUARE, 4 * SQUARE])
    gc.collect()
    assert gather(listed, (SQUARE, PRODUCT)) == pytest.approx([0.75, 1, 0.25, 0.5, 1])
    assert numba.njit(lambda s: (s, SQUARE))(PAIR) == (PAIR, SQUARE)
    assert numba.cfunc("f8(f8)")(lambda x: SQUARE(x)).ctypes(0.5) == pytest.approx(0.25)


def test_nothing_leaks():
    @numba.njit
    def churn(plan, s, y):
        kept = s
        for _ in range(5):
            kept, s = s, plan(y + s(0.5))
        return kept, kept(y)

    plan, s = fb.Interpolator(X), fb.interpolate(X, X)
    churn(plan, s, X)
    _nrt_python.memsys_enable_stats()
    before, counts = rtsys.get_allocation_stats(), (sys.getrefcount(plan), sys.getrefcount(s))
    churn(plan, s, X)
    after = rtsys.get_allocation_stats()
    assert after.mi_alloc - before.mi_alloc == after.mi_free - before.mi_free > 0
    assert (sys.getrefcount(plan), sys.getrefcount(s)) == counts
    watch = weakref.ref(s)
    del s
    assert watch() is None


def test_a_callers_fastmath_cannot_make_a_wild_index():
    @numba.njit(fastmath=True)
    def reckless(s, f, basis, x, out):
        for i in range(len(x)):
            y = 3 * x[i] + 1
            out[i, 0], out[i, 1], out[i, 2] = s(y), f((y, y)), basis.nonzero(y)[0]

    x, out = np.array([np.nan, -np.nan, np.inf, -np.inf, 1e308, -1e308]), np.empty((6, 3))
    for rule in ("polynomial", "periodic", "zero"):
        s, f = fb.BSpline(*SQUARE.tck, rule), fb.NdBSpline(*PRODUCT.tck, extrapolate=rule)
        reckless(s, f, fb.BSplineBasis(BASIS.t, 2, rule), x, out)
        assert np.isnan(out[:2, :2]).all()
        assert set(out[:, 2]) <= {0, 1, 2}


@pytest.mark.process
def test_under_prange():
    code = """
        import numba, numpy as np, fastbspline as fb
        x = np.linspace(0, 1, 9)
        s = fb.interpolate(x, x**2, extrapolate="raise")
        f = fb.interpolate_grid([x, x], np.outer(x, x))

        @numba.njit(parallel=True)
        def together(f, plan, x):
            out = np.empty(len(x))
            for i in numba.prange(len(x)):
                out[i] = s(x[i]) + f.value_and_gradient((x[i], 0.5))[1][0] + plan(x[:2])(1.0)
            return out

        print(together(f, fb.Interpolator([0, 1], 1), np.array([0.0, 0.5, 2.0])).round(12).tolist())
    """
    assert run_python(code) == "[1.0, 1.25, nan]"


CACHED = """
import sys, numba, fastbspline as fb
level = float(sys.argv[1])
FIXED = fb.BSpline([0, 0, 1, 1], [level, level], 1)

@numba.njit
def inner(x):
    return FIXED(x)

@numba.njit(cache=True)
def by_global(x):
    return inner(x)

@numba.njit(cache=True)
def by_argument(s, x):
    return s(x)

print(by_global(0.5), by_argument(FIXED, 0.5), sum(by_argument.stats.cache_hits.values()))
"""


@pytest.mark.process
def test_a_users_cache_is_never_stale(tmp_path):
    (tmp_path / "user.py").write_text(CACHED)
    start = "import sys; sys.argv[1:] = ['{}']; import user"
    assert run_python(start.format(1), tmp_path) == "1.0 1.0 0"
    assert run_python(start.format(2), tmp_path) == "2.0 2.0 1"
    other_release = (
        "import fastbspline.embed.native as native; native.source_digest = lambda _: 'newer'\n"
    )
    assert run_python(other_release + start.format(3), tmp_path) == "3.0 3.0 0"


REFITS = """
import os, numba, numpy as np, fastbspline as fb
x = np.arange(4.0)

@numba.njit(cache=True)
def refit(plan, y):
    return plan(y)(0.5)

for slopes in eval(os.environ["SLOPES"]):
    plan = fb.Interpolator(x, slopes=slopes)
    assert abs(refit(plan, x**2) - plan(x**2)(0.5)) < 1e-14
print(sum(refit.stats.cache_hits.values()))
"""


@pytest.mark.process
def test_refits_compiled_by_two_processes_keep_their_own_code(tmp_path):
    (tmp_path / "user.py").write_text(REFITS)
    assert run_python("import user", tmp_path, SLOPES="['monotone']") == "0"
    assert run_python("import user", tmp_path, SLOPES="[x, 'monotone']") == "1"


@pytest.mark.process
def test_the_same_source_runs_with_the_jit_off():
    code = f"""
        import runpy, sys, numpy as np
        sys.path.append({str(ROOT / "tests" / "support")!r})
        given = runpy.run_path({__file__!r})
        objects = (given[name] for name in "SQUARE PAIR PRODUCT FIELD BASIS INSIDE".split())
        print(given["every_point_form"](*objects, np.empty(2), np.empty((2, 2))))
    """
    objects = SQUARE, PAIR, PRODUCT, FIELD, BASIS, INSIDE
    expected = every_point_form(*objects, np.empty(2), np.empty((2, 2)))
    assert np.isfinite(expected)
    assert_close(float(run_python(code, NUMBA_DISABLE_JIT="1")), expected)

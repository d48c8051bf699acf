import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cases import assert_close, run_python
from dense_fits import design, solve_densely

import fastbspline as fb
from fastbspline.bases import LegendreBasis, RadialBasis

CUBIC = fb.BSplineBasis.uniform(0, 1, 9)
SEASON = fb.BSplineBasis.uniform(0, 0.7, 6, periodic=True)
BASES = {
    "cubic": CUBIC,
    "periodic": SEASON,
    "bumps": fb.BSplineBasis(np.linspace(0.1, 0.9, 9), 3, "zero"),
    "natural": fb.NaturalBasis(np.linspace(0.1, 0.9, 10)),
    "legendre": LegendreBasis(5, (0, 1)),
    "radial": RadialBasis(np.linspace(0, 1, 6), 0.15),
    "tensor": fb.TensorBasis(SEASON, fb.BSplineBasis.uniform(0, 1, 5)),
    "additive": fb.AdditiveBasis(CUBIC, SEASON),
}


def rows_for(basis, rng, n=400):
    x = rng.random((n, *np.shape(basis.domain)[:-1]))
    return x, 3 + np.sin(5 * x).reshape(n, -1).sum(axis=1) + 0.2 * rng.normal(size=n)


def in_chunks(basis, *columns, cuts=(0, 1, 1, 4, 150)):
    total = fb.Accumulator(basis)
    for chunk in zip(*(np.split(column, cuts) for column in columns), strict=True):
        total.add(*chunk)
    return total


@pytest.mark.parametrize("name", BASES)
def test_chunks_give_the_dense_fit(name, rng):
    basis = BASES[name]
    (x, y), weights = rows_for(basis, rng), np.geomspace(1e-2, 1e3, 400)
    weights[::7] = 0
    total = in_chunks(basis, x, y, weights)
    assert total.count == np.count_nonzero(weights)
    matrix = design(basis, x)
    independent = np.delete(matrix, [1, -1], axis=1) if name == "additive" else matrix
    dense, r = solve_densely(independent, y, 0, weights), total.fit()
    assert_close(r.predict(x, return_std=True), [dense.fitted, dense.std(independent)], 1e-9)
    assert_close([r.edf, r.sigma, r.gcv], [dense.edf, dense.sigma, dense.gcv], 1e-10)


@pytest.mark.parametrize("name", BASES)
@pytest.mark.parametrize(
    "options", [{"penalty": "derivative"}, {"penalty": "ridge", "lam": "gcv", "intercept": True}]
)
def test_any_penalty_can_follow(name, options, rng):
    basis = BASES[name]
    x, y = rows_for(basis, rng)
    halves = in_chunks(basis, x[:200], y[:200]), in_chunks(basis, x[200:], y[200:])
    r = sum(pickle.loads(pickle.dumps(halves))).fit(**options)
    whole = fb.fit(x, y, basis, **options)
    assert_close(r.predict(x, return_std=True), whole.predict(x, return_std=True), 1e-6)
    assert_close(r.edf, whole.edf, 1e-6)


@pytest.mark.parametrize("name", ["cubic", "legendre", "additive"])
def test_a_large_mean_costs_no_digits(name, rng):
    basis = BASES[name]
    x, y = rows_for(basis, rng)
    y = np.round(y * 64)
    plain, moved = (in_chunks(basis, x, y + mean).fit(penalty="derivative") for mean in (0, 1e12))
    assert_close([moved.sigma, moved.edf], [plain.sigma, plain.edf], 1e-7)
    assert np.abs(moved(x) - 1e12 - plain(x)).max() <= 8 * np.spacing(1e12)


def test_chunks_may_differ_in_scale_and_type(rng):
    x, y = rng.random(300), rng.normal(size=(300, 2)) * [1e-100, 1e100] + 0j
    y[:100] *= 1e-9
    y[200:] *= 1 + 2j
    total = fb.Accumulator(CUBIC).add(x[:100], y[:100].real).add(x[100:200], y[100:200].real)
    coef = total.add(x[200:], y[200:]).fit().coef
    for column in range(2):
        assert_close(coef[:, column], np.linalg.lstsq(design(CUBIC, x), y[:, column])[0], 1e-11)


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (([0.1, 0.2], [1, np.nan]), r"y\[1\] is nan"),
        (([0.1, 2], [1, 1]), "outside the domain"),
        (([0.1, 0.2], [1, 1], [1, -1]), "negative"),
        (([0.1, 0.2], np.ones((2, 3))), r"so far has shape \(\)"),
    ],
)
def test_a_refused_chunk_changes_nothing(chunk, message, rng):
    total = in_chunks(CUBIC, *rows_for(CUBIC, rng))
    before = pickle.dumps(total)
    with pytest.raises(ValueError, match=message):
        total.add(*chunk)
    assert pickle.dumps(total) == before
    assert total.add([0.1, np.nan], [1, 1], nan_policy="omit").count == 401


def test_sums_and_fits_are_snapshots(rng):
    x, y = rows_for(CUBIC, rng)
    a, empty = in_chunks(CUBIC, x, y), fb.Accumulator(fb.BSplineBasis.uniform(0, 1, 9))
    both, r = a + empty, a.fit()
    a.add(x, -y)
    assert (a.count, both.count, empty.count) == (800, 400, 0)
    np.testing.assert_array_equal(both.fit().coef, r.coef)
    with pytest.raises(ValueError, match="equal bases"):
        a + fb.Accumulator(fb.BSplineBasis.uniform(0, 1.001, 9))
    with pytest.raises(ValueError, match="nothing to fit"):
        empty.fit()
    for name in ("fitted", "residuals", "leverage", "hat", "loocv"):
        with pytest.raises(ValueError, match=f"{name} needs the rows"):
            getattr(r, name)


def test_threads_lose_no_chunk(rng):
    (x, y), total = rows_for(CUBIC, rng, 4000), fb.Accumulator(CUBIC)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(total.add, np.split(x, 100), np.split(y, 100)))
    assert total.count == 4000
    assert_close(total.fit().coef, fb.fit(x, y, CUBIC).coef, 1e-12)


@pytest.mark.parametrize("name", ["cubic", "additive"])
def test_memory_does_not_grow_with_the_rows(name, rng):
    x, y = rows_for(BASES[name], rng, 20_000)
    total = fb.Accumulator(BASES[name]).add(x, y).add(x, y)
    tracemalloc.start()
    try:
        for _ in range(10):
            total.add(x, y)
        assert tracemalloc.get_traced_memory()[0] < y.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.process
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's peak memory")
def test_a_hundred_million_rows_fit_in_300_megabytes():
    code = """
        import re
        import numpy as np
        import fastbspline as fb

        x, noise = np.random.default_rng(0).random((2, 10**6))
        total = fb.Accumulator(fb.BSplineBasis.uniform(0, 1, 200))
        for chunk in range(CHUNKS):
            total.add(x, 1e9 + x + (-1) ** chunk * noise)
        r = total.fit(penalty="difference")
        peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
        print(total.count, r(0.25) - 1e9, r.sigma**2, int(peak) * 1024e-6)
    """
    # The compiler takes memory of its own, so a first run fills the cache.
    run_python(code.replace("CHUNKS", "2"))
    *results, megabytes = map(float, run_python(code.replace("CHUNKS", "100")).split())
    assert results == pytest.approx([10**8, 0.25, 1 / 3], rel=2e-3)
    assert megabytes < 300

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import knots, run_python

import fastbspline as fb
from fastbspline.runtime.threads import _pool, run_sliced


def test_callers_share_a_spline_from_its_first_use(rng, set_threads):
    set_threads(3)
    t = knots("random", 3, rng, 20_000)
    c, x = rng.normal(size=len(t) - 4), rng.random(400_000)
    expected, shared = fb.BSpline(t, c, 3)(x), fb.BSpline(t, c, 3)
    counts = [1, 400_000, 5, 3000] * 8
    with ThreadPoolExecutor(8) as pool:
        for count, values in zip(counts, pool.map(lambda n: shared(x[:n]), counts), strict=True):
            np.testing.assert_array_equal(values, expected[:count])


def test_slices_cover_the_range_once_and_errors_reach_the_caller(set_threads):
    set_threads(3)
    visits = np.zeros(1001, int)

    def visit(start, stop):
        visits[start:stop] += 1

    run_sliced(visit, 1001, 1e5)
    assert (visits == 1).all()
    with pytest.raises(ZeroDivisionError):
        run_sliced(lambda start, stop: 1 / (1001 - stop), 1001, 1e5)


def test_the_thread_count_is_checked(set_threads):
    with pytest.raises(ValueError, match="1 or more"):
        set_threads(0)


@pytest.mark.process
@pytest.mark.parametrize(("ours", "openmp", "count"), [("5", "3", "5"), ("", "3,2", "3")])
def test_the_environment_sets_the_thread_count(ours, openmp, count):
    code = "import fastbspline as fb; print(fb.get_num_threads())"
    assert run_python(code, FASTBSPLINE_NUM_THREADS=ours, OMP_NUM_THREADS=openmp) == count


@pytest.mark.process
def test_threads_work_after_fork_and_at_exit():
    code = """
        import atexit, multiprocessing, numpy as np, fastbspline as fb
        s = fb.BSpline([0, 0, 1, 1], [0, 2], 1)
        def total(_=None):
            return float(s(np.full(2_000_000, 0.5)).sum())
        total()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(total, range(2)), total())
        atexit.register(lambda: print(total()))
    """
    assert run_python(code, FASTBSPLINE_NUM_THREADS="3").split() == ["2000000.0"] * 4


def test_a_busy_pool_does_not_keep_a_finished_job_alive(set_threads):
    set_threads(2)
    release = threading.Event()
    _pool(1).submit(release.wait)

    def work(start, stop):
        pass

    try:
        run_sliced(work, 2, 1e6)
        watched = weakref.ref(work)
        del work
        assert watched() is None
    finally:
        release.set()

"""A lazily made thread pool that runs slices of a job on kernels that release the GIL.

numba's own ``parallel=True`` aborts under concurrent callers or after ``fork``.
"""

import contextlib
import functools
import numbers
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

# In nanoseconds of work. Waking a thread pays only for a long slice; Ctrl-C waits for one slice.
_SHORTEST_SLICE = 100_000
_LONGEST_SLICE = 4_000_000


def _default_count() -> int:
    if setting := os.environ.get("FASTBSPLINE_NUM_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"FASTBSPLINE_NUM_THREADS must be 1 or more, but is {setting!r}.")
        return int(setting)
    # OpenMP allows one count for each level of nesting. The variable is not ours to reject.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    return os.process_cpu_count() or 1


_count = _default_count()


def get_num_threads() -> int:
    """Return the most threads that one call uses."""
    return _count


def set_num_threads(n: int) -> None:
    """Set the most threads that one call uses, for the whole process. Results do not change."""
    global _count
    if not isinstance(n, numbers.Integral):
        raise TypeError(f"n must be an integer, but is {n!r}.")
    if n < 1:
        raise ValueError(f"n must be 1 or more threads, but is {n}.")
    _count = int(n)


@functools.lru_cache(maxsize=1)
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="fastbspline")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_sliced(work: Callable[[int, int], object], n: int, cost: float) -> None:
    """Call ``work(start, stop)`` on slices that cover ``range(n)``, at `cost` ns an item."""
    total = int(n * cost)
    if total < 2 * _SHORTEST_SLICE:
        work(0, n)
        return
    count = _count
    threads = min(count, total // _SHORTEST_SLICE)
    slices = min(n, threads * -(-total // (threads * _LONGEST_SLICE)))
    # Only the queue refers to `work`, or a helper that is slow to wake would keep its arrays alive.
    pending = deque((work, n * i // slices, n * (i + 1) // slices) for i in range(slices))

    def drain() -> None:
        while True:
            try:
                job, start, stop = pending.popleft()
            except IndexError:
                return
            job(start, stop)

    helpers = []
    try:
        # The pool refuses work once the interpreter is exiting; the caller then does it all.
        with contextlib.suppress(RuntimeError):
            for _ in range(threads - 1):
                helpers.append(_pool(count - 1).submit(drain))
        drain()
    finally:
        pending.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()

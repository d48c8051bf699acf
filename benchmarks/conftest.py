"""Prints the fastest peer's time over ours for each workload."""

from collections import defaultdict

import pytest
from threadpoolctl import threadpool_limits

import fastbspline as fb
from fastbspline.runtime.backend import c_kernel

# Workload name -> contestant -> best nanoseconds an item, and workload name -> target.
TIMES, TARGETS = defaultdict(dict), {}


@pytest.fixture(autouse=True)
def one_thread():
    fb.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture
def record():
    def add(workload, contestant, nanoseconds):
        TIMES[workload.name][contestant] = nanoseconds
        TARGETS[workload.name] = workload.target if c_kernel else max(workload.target / 2, 1)

    return add


def duration(nanoseconds):
    unit, size = (
        ("ms", 1e6) if nanoseconds >= 1e6 else ("us", 1e3) if nanoseconds >= 1e3 else ("ns", 1)
    )
    return f"{nanoseconds / size:.3g} {unit}"


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section(f"ratios, back end {'c' if c_kernel else 'numba'}")
    write(
        f"{'workload':52}{'ours':>9}  {'fastest peer':28}{'its time':>9}{'ratio':>8}{'target':>7}"
    )
    for name, times in TIMES.items():
        peers = {peer: time for peer, time in times.items() if peer != "ours"}
        if peers and "ours" in times:
            peer = min(peers, key=peers.get)
            ratio = peers[peer] / times["ours"]
            write(
                f"{name:52}{duration(times['ours']):>9}  {peer:28}{duration(peers[peer]):>9}"
                f"{ratio:8.2f}{TARGETS[name]:7g}{'' if ratio >= TARGETS[name] else '  short'}"
            )

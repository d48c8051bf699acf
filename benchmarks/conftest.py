"""Prints the fastest peer's time over ours for each workload, and keeps it for `report`."""

from collections import defaultdict

import pytest
from results import BACKEND, duration, keep
from threadpoolctl import threadpool_limits

import fastbspline as fb

# Workload -> contestant -> best nanoseconds an item.
TIMES = defaultdict(dict)


@pytest.fixture(autouse=True)
def one_thread():
    fb.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture
def record():
    def add(workload, contestant, nanoseconds):
        times = TIMES[workload]
        times[contestant] = min(nanoseconds, times.get(contestant, nanoseconds))

    return add


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section(f"ratios, back end {BACKEND}")
    write(
        f"{'workload':60}{'ours':>9}  {'fastest peer':28}{'its time':>9}{'ratio':>8}{'target':>7}"
    )
    rows = {}
    for workload, times in TIMES.items():
        peers = {peer: time for peer, time in times.items() if peer != "ours"}
        if peers and "ours" in times:
            peer, ours, target = min(peers, key=peers.get), times["ours"], workload.target
            target = target if BACKEND == "c" else max(target / 2, min(target, 1))
            ratio = peers[peer] / ours
            rows[workload.name] = {"ours": ours, "peer": peer, "ratio": ratio, "target": target}
            write(
                f"{workload.name:60}{duration(ours):>9}  {peer:28}{duration(peers[peer]):>9}"
                f"{ratio:8.2f}{target:7g}{'' if ratio >= target else '  short'}"
            )
    keep(BACKEND, rows)

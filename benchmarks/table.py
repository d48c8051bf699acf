"""The table of workloads and peers. Each module of `workloads` adds its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

WORKLOADS = []


@dataclass
class Race:
    """Our call, and the arguments from which each peer prepares its own.

    `result` turns what any of the calls returns into an array, to be equal within `tolerance`.
    """

    ours: Callable
    given: tuple
    items: int = 1
    result: Callable = np.asarray
    tolerance: float = 1e-9


@dataclass(eq=False)
class Workload:
    name: str
    target: float
    peers: dict[str, Callable]
    prepare: Callable


def add(name, target, make, peers, **options):
    """Add a row. ``make(rng, **options)`` returns a `Race`; ``peer(*race.given)``, a call to time.

    A peer that may be absent imports itself with `pytest.importorskip`.
    """
    WORKLOADS.append(
        Workload(name, target, peers, lambda: make(np.random.default_rng(0), **options))
    )


def sites(spacing, count, rng):
    """Ascending points from 0 to 1."""
    if spacing == "random":
        return np.r_[0, np.sort(rng.random(count - 2)), 1]
    if spacing == "log":
        return np.r_[0, np.geomspace(1e-6, 1, count - 1)]
    if spacing == "clustered":
        return (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    return np.linspace(0, 1, count)

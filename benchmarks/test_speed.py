"""Times each contestant of each workload, after checking that their results agree."""

import functools
import importlib
import pkgutil

import numpy as np
import pytest
import workloads
from table import WORKLOADS

for module in pkgutil.iter_modules(workloads.__path__):
    importlib.import_module(f"workloads.{module.name}")

# Contestants take turns, so that a slow spell of the machine falls on all of them.
TURNS = 3
ENTRIES = [
    pytest.param(row, name, id=f"{row.name}: {name}, turn {turn}")
    for row in WORKLOADS
    for turn in range(TURNS)
    for name in ["ours", *row.peers]
]


@functools.lru_cache(maxsize=1)
def race_of(row):
    """The race, what it should give, and the calls that have been checked."""
    race = row.prepare()
    return race, np.array(race.result(race.ours())), {}


def checked_call(row, contestant):
    race, expected, calls = race_of(row)
    if contestant not in calls:
        call = race.ours if contestant == "ours" else row.peers[contestant](*race.given)
        difference = np.abs(np.reshape(race.result(call()), expected.shape) - expected)
        assert np.nanmax(difference) <= race.tolerance * np.nanmax(np.abs(expected))
        calls[contestant] = call
    return calls[contestant]


@pytest.mark.parametrize(("row", "contestant"), ENTRIES)
def test_speed(row, contestant, benchmark, record):
    benchmark.group = row.name
    benchmark(checked_call(row, contestant))
    record(row, contestant, 1e9 * benchmark.stats["min"] / race_of(row)[0].items)

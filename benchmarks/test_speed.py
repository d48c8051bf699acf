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

ENTRIES = [
    pytest.param(row, name, id=f"{row.name}: {name}")
    for row in WORKLOADS
    for name in ["ours", *row.peers]
]


@functools.lru_cache(maxsize=1)
def race_of(row):
    return row.prepare()


@pytest.mark.parametrize(("row", "contestant"), ENTRIES)
def test_speed(row, contestant, benchmark, record):
    race = race_of(row)
    call = race.ours if contestant == "ours" else row.peers[contestant](*race.given)
    expected = np.array(race.result(race.ours()))
    difference = np.abs(np.reshape(race.result(call()), expected.shape) - expected)
    assert np.nanmax(difference) <= race.tolerance * np.nanmax(np.abs(expected))
    benchmark.group = row.name
    benchmark(call)
    record(row, contestant, 1e9 * benchmark.stats["min"] / race.items)

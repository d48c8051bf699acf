import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastbspline as fb

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_threads():
    before = fb.get_num_threads()
    yield fb.set_num_threads
    fb.set_num_threads(before)

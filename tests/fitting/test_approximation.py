import numpy as np
import pytest
import scipy.special

import fastbspline as fb

CASES = {
    "Lennard-Jones": (lambda r: 4 * (r**-12 - r**-6), 0.1, 3),
    "waves": (lambda x: np.sin(64 * np.pi * x), 0, 8),
    "root": (np.sqrt, 0, 2),
    "kink": (lambda x: np.abs(x - 0.3), 0, 1),
    "spike": (lambda x: 1 + np.exp(-(((x - 0.4321) / 3e-4) ** 2)), 0, 1),
    "steep step": (lambda x: np.tanh(1e4 * x), -1, 2),
    "mostly zero": (lambda x: np.maximum(x - 0.8, 0) ** 3, 0, 1),
    "tiny": (lambda x: 1e-200 * scipy.special.j0(1e9 * x), 0, 3e-8),
    "complex pair": (lambda x: np.c_[np.exp(5j * x), 1e-9 * np.exp(x)], -2, 2),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("k", "rtol"), [(5, 1e-10), (3, 1e-7), (2, 1e-4)])
def test_the_tolerance_holds_on_new_points(name, k, rtol, rng):
    f, lo, hi = CASES[name]
    s = fb.approximate(f, lo, hi, k=k, rtol=rtol)
    sizes = np.abs(f(rng.uniform(lo, hi, 50_001)))
    atol = rtol * np.median(sizes[sizes > 0] if name == "mostly zero" else sizes, axis=0)
    x = np.r_[
        rng.uniform(lo, hi, 50_000), rng.uniform(s.t[:-1], s.t[1:], (5, len(s.t) - 1)).ravel()
    ]
    assert (np.abs(s(x) - f(x)) <= atol + rtol * np.abs(f(x))).all()
    assert (s.domain, s.k, s.extrapolate) == ((lo, hi), k, "raise")


def test_knots_go_where_they_are_needed_and_no_point_is_paid_for_twice():
    seen = []
    s = fb.approximate(lambda x: seen.append(x) or np.tanh(1e4 * x), -1, 2, rtol=0, atol=1e-8)
    assert len(s.t) < 600
    assert np.mean(np.abs(s.t) < 0.01) > 1 / 3
    assert len(np.unique(np.concatenate(seen))) == sum(map(len, seen)) < 8000


@pytest.mark.parametrize("k", [3, 5])
def test_refinement_does_not_creep_along_a_tail(k):
    calls = []
    fb.approximate(lambda x: calls.append(x) or scipy.special.erfc(x), 0, 20, k=k)
    assert len(calls) < 20


def test_a_range_of_many_decades():
    s, x = fb.approximate(np.log, 1e-60, 1, rtol=1e-6), np.geomspace(1e-60, 0.5, 999)
    np.testing.assert_allclose(s(x), np.log(x), 2e-6)


def test_a_range_of_too_few_floats():
    with pytest.raises(ValueError, match="too few floats for degree 5"):
        fb.approximate(np.exp, 1, 1 + 4e-16)


@pytest.mark.parametrize("level", [0, 3])
def test_a_constant(level):
    assert fb.approximate(lambda _: level, 0, 1)(0.3) == pytest.approx(level, abs=1e-15)


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        (lambda x: x > 0.3, {}, r"near x = 0\.3: f jumps"),
        (np.sign, {}, "near x = .*: f jumps"),
        (lambda x: np.where(x > 0.75, np.nan, x), {}, r"is nan at x = 0\.75"),
        (lambda x: x + 1e-6 * np.random.default_rng(len(x)).random(len(x)), {}, "near x = .*noisy"),
        (lambda x: x[:-1], {}, "one value for each point"),
        (np.exp, {"rtol": 0}, "cannot both be 0"),
        (np.exp, {"atol": -1}, "atol must be"),
        (np.exp, {"k": 0}, "from 1 to 15"),
    ],
)
def test_what_cannot_be_done_is_named(f, options, message):
    with pytest.raises(ValueError, match=message):
        fb.approximate(f, -1, 1, **options)

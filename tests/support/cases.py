"""Knots, points, reference files and comparisons that the tests share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import scipy.interpolate as si
from hypothesis import strategies

ROOT = Path(__file__).parents[2]
EPS = np.finfo(float).eps
RULES = ["polynomial", "nan", "linear", "constant", "periodic", "raise", "zero"]
SPACINGS = ["uniform", "random", "log", "clustered", "repeated", "far", "unclamped"]
seeds = strategies.integers(0, 2**32).map(np.random.default_rng)


def knots(spacing, k, rng, pieces=24):
    unit = np.r_[0, np.sort(rng.random(pieces - 1)), 1]
    if spacing == "unclamped":
        return np.sort(rng.normal(size=pieces + 2 * k + 1))
    breaks = {
        "uniform": np.linspace(-1, 2, pieces + 1),
        "random": unit,
        "log": np.geomspace(1e-6, 1e3, pieces + 1),
        "clustered": np.r_[unit[:-1] * 1e-9, 1],
        "repeated": np.repeat(unit, rng.integers(1, k + 3, pieces + 1)),
        "far": 1.7e9 + 1e-3 * np.arange(pieces + 1),
    }[spacing]
    return np.pad(breaks, k, mode="edge")


def points_inside(t, k, rng):
    """A point in each piece, each knot, and its neighbours one ulp away."""
    breaks = np.unique(t[k : len(t) - k])
    between = breaks[:-1] + rng.random(len(breaks) - 1) * np.diff(breaks)
    near = np.r_[np.nextafter(breaks[1:], -np.inf), np.nextafter(breaks[:-1], np.inf)]
    return rng.permutation(np.r_[breaks, between, near])


def by_rule(t, c, k, rule, x, nu=0):
    """An extrapolation rule, spelled out on SciPy's spline."""
    if rule == "zero":
        t = np.pad(t, k, mode="edge")
        c = np.pad(c, [(k, k)] + [(0, 0)] * (np.ndim(c) - 1))
    lo, hi = t[k], t[-k - 1]
    first, stop = np.searchsorted(t, lo, "right") - 1 - k, np.searchsorted(t, hi)
    # SciPy overflows on a subnormal gap. A power of two widens it without rounding.
    stretch = 2.0**64 if np.diff(np.unique(t)).min() < 1e-305 else 1.0
    stretched = si.BSpline(stretch * np.asarray(t[first : stop + k + 1]), c[first:stop], k)

    def spline(at, order=0):
        return np.asarray(stretched(stretch * np.asarray(at), order) * stretch**order)

    edge, outside = np.clip(x, lo, hi), (x < lo) | (x > hi)
    if rule == "periodic":
        return spline(np.where(outside, lo + (x - lo) % (hi - lo), x), nu)
    values = spline(x if rule == "polynomial" else edge, nu)
    if rule == "linear" and nu == 0:
        return values + ((x - edge) * spline(edge, 1).T).T
    if rule in ("nan", "raise"):
        values[outside] = np.nan
    elif nu >= {"polynomial": np.inf, "linear": 2, "constant": 1, "zero": 0}[rule]:
        values[outside] = 0
    return values


def assert_close(got, expected, tolerance=1e-13):
    """The same shape, and no entry off by more than `tolerance` times the largest."""
    expected = np.asarray(expected)
    assert np.shape(got) == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale)


def from_r(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def published(name):
    path = ROOT.parent / "shared" / "reference" / "published" / f"{name}.json"
    if not path.exists():
        pytest.skip(f"{path.name} is not beside the checkout")
    return json.loads(path.read_text())


def start_python(code, cwd=None, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    out, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return out.strip()


def run_python(code, cwd=None, **environment):
    return output_of(start_python(code, cwd, **environment))


def run_example(name, folder, *arguments):
    """What a script in examples/ prints."""
    command = [str(ROOT / "examples" / f"{name}.py"), *arguments]
    code = (
        f"import runpy, sys; sys.argv = {command!r}; runpy.run_path(sys.argv[0], None, '__main__')"
    )
    return run_python(code, folder, MPLBACKEND="agg")

"""The form in which REML searches an additive model, against the general one."""

import numpy as np
import pytest
from cases import assert_close

import fastbspline as fb
from fastbspline.fitting import selection
from fastbspline.fitting.system import System
from fastbspline.regression import SplineRegressor

CUBIC, LINE = fb.BSplineBasis.uniform(0, 1, 9), fb.BSplineBasis.uniform(0, 1, 2, 1)
SEASON = fb.BSplineBasis.uniform(0, 1, 6, periodic=True)


@pytest.mark.parametrize("penalty", ["difference", "derivative", "ridge"])
@pytest.mark.parametrize("rows", [15, 120])
@pytest.mark.parametrize("dependent", [False, True])
def test_scores_slopes_and_lines_are_the_general_ones(penalty, rows, dependent, rng, monkeypatch):
    x = rng.random((rows, 5))
    x[:, 4] = x[:, 1] if dependent else x[:, 4]
    y = np.sin(5 * x[:, :2]) + 1j * x[:, 2:4] ** 2 + 0.1 * rng.normal(size=(rows, 2))
    basis, seen = fb.AdditiveBasis(CUBIC, LINE, SEASON, CUBIC, LINE), []

    def compare(quick, low, middle, high):
        general = selection._Criterion(quick._family, "reml", np.ones(2, bool))
        logs, lines = middle + rng.normal(size=5), list(np.linspace(middle - 9, middle + 9, 4).T)
        (score, slopes), expected = quick.with_slopes(logs), general.with_slopes(logs)
        assert_close(slopes, expected[1], 1e-7)
        points, scores = quick.along(logs, lines)
        assert_close(scores, quick(points), 1e-10)
        assert_close(scores - score, general(points) - expected[0], 1e-7)
        seen.append(type(quick))
        return middle

    monkeypatch.setattr(selection, "_minimise_together", compare)
    fb.fit(
        x,
        y,
        basis,
        penalty=penalty,
        order=[2, 1, 2, 2, 1] if penalty == "derivative" else 2,
        solver="svd" if dependent else "auto",
    )
    assert seen == [selection._OnRidges]


def test_the_search_does_not_solve_the_stacked_system(rng, monkeypatch):
    calls, solve = [], System.solve
    monkeypatch.setattr(System, "solve", lambda *given: calls.append(1) or solve(*given))
    X = rng.random((150, 8))
    SplineRegressor(8).fit(X, np.sin(5 * X[:, 0]) + 0.1 * rng.normal(size=150))
    assert len(calls) <= 3

"""What the examples on double descent and on the CO2 record claim."""

import runpy
import types

import numpy as np
import pytest
from cases import ROOT, assert_close, run_python

SCRIPTS = [str(ROOT / "examples" / f"{n}.py") for n in ("double_descent", "co2_trend_and_season")]
descent, co2 = (types.SimpleNamespace(**runpy.run_path(script)) for script in SCRIPTS)


def test_the_error_peaks_at_interpolation_unless_there_is_ridge():
    data = descent.draws(200)
    plain = {size: descent.errors(data, size) for size in (4, 6, 19, 20, 21, 36)}
    test = {size: errors["test"] for size, errors in plain.items()}
    assert test[6] < test[4] < test[36] < test[20] < min(test[19], test[21])
    assert [test[20], test[36]] == pytest.approx([0.7, 0.17], rel=0.3)
    assert plain[20]["training"] < 1e-20 < plain[19]["training"]
    assert plain[20]["variance"] > 100 * plain[20]["squared bias"]
    ridge = [descent.errors(data[:50], n, penalty="ridge", lam=0.1)["test"] for n in (19, 20, 21)]
    assert max(ridge) < test[36]


def test_gradient_descent_reaches_the_least_norm():
    # Close points slow the descent, so this is the draw that has them furthest apart.
    x, y = max(descent.draws(50), key=lambda draw: np.diff(np.sort(draw[0])).min())
    assert_close(
        descent.gradient_descent(x, y, 36, 10_000), descent.spline_fit(x, y, 36).coef, 1e-9
    )


def test_trend_season_and_forecast():
    year, ppm = co2.monthly_means()
    past = year < co2.LAST_YEAR_FITTED + 1
    model = co2.trend_and_season(year[past], ppm[past])
    trend, season = model.terms
    months = np.arange(12) / 12 + 1 / 24
    assert (season(months).argmax(), 5.5 < np.ptp(season(months)) < 7) == (4, True)
    assert trend.predict(year, 1).min() > 0
    mean, std = model.predict(year[~past], return_std=True)
    assert np.abs(mean - ppm[~past]).max() < 3.5
    assert std[-1] > 1.5 * std[0]


@pytest.mark.process
def test_the_examples_draw_their_figures(tmp_path):
    code = f"""
        import runpy
        runpy.run_path({SCRIPTS[0]!r})["main"](count=3, sizes=[4, 6, 20, 36])
        runpy.run_path({SCRIPTS[1]!r}, run_name="__main__")
    """
    run_python(code, tmp_path, MPLBACKEND="agg")
    assert len(list(tmp_path.glob("*.png"))) == 2

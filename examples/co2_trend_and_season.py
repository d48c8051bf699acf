"""Split the Mauna Loa CO2 record into a trend and a season, and forecast its last three years.

The bands assume independent errors. Those of successive weeks are alike, so the model is fitted to
monthly means, and even so its bands are too narrow. Beyond the data they also leave out any change
in the trend's slope: CO2 rose unusually fast in 1998, and the forecast that continues it runs high.

Data: weekly CO2 in ppm, 1958-2001. Public domain; Keeling and Whorf (2004), Carbon Dioxide
Information Analysis Center.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastbspline as fb

LAST_YEAR_FITTED = 1998


def monthly_means():
    """The mean time in years, and the mean CO2, of each month that has data."""
    path = Path(__file__).with_name("mauna_loa_co2.csv")
    weeks = np.genfromtxt(path, delimiter=",", names=True, dtype=["M8[D]", float])
    weeks = weeks[np.isfinite(weeks["co2"])]
    year = 1970 + (weeks["date"] - np.datetime64("1970-01-01")) / np.timedelta64(1, "D") / 365.2425
    _, month, count = np.unique(
        weeks["date"].astype("M8[M]"), return_inverse=True, return_counts=True
    )
    return np.bincount(month, year) / count, np.bincount(month, weeks["co2"]) / count


def trend_and_season(year, co2):
    # Natural splines go on in a straight line. Knots four years apart steady its slope.
    trend = fb.NaturalBasis(np.linspace(year.min(), year.max(), 11))
    season = fb.BSplineBasis.uniform(0, 1, size=12, periodic=True)
    return fb.fit(year, co2, fb.AdditiveBasis(trend, season, columns=(0, 0)), penalty="derivative")


if __name__ == "__main__":
    year, co2 = monthly_means()
    past = year < LAST_YEAR_FITTED + 1
    model = trend_and_season(year[past], co2[past])
    print(model.summary())
    error = np.sqrt(np.mean((model(year[~past]) - co2[~past]) ** 2))
    print(f"\nRMS error of the forecast: {error:.2f} ppm")

    figure, panels = plt.subplot_mosaic("ab;cc", figsize=(10, 7), layout="constrained")
    model.plot([panels["a"], panels["b"]])
    panels["a"].set(title="trend", xlabel="year", ylabel="ppm")
    panels["b"].set(title="season", xlabel="share of the year")
    grid, ax = np.linspace(LAST_YEAR_FITTED - 5, year.max(), 500), panels["c"]
    mean, std = model.predict(grid, return_std=True, noise=True)
    ax.plot(grid, mean, label="fit and forecast")
    ax.fill_between(grid, mean - 1.96 * std, mean + 1.96 * std, alpha=0.25, label="95% band")
    shown = past & (year > grid[0])
    ax.plot(year[shown], co2[shown], ".", color="0.5", label="fitted months")
    ax.plot(year[~past], co2[~past], "k.", label="months held out")
    ax.set(title="CO$_2$ at Mauna Loa (Keeling and Whorf, 2004)", xlabel="year", ylabel="ppm")
    ax.legend()
    figure.savefig("co2_trend_and_season.png", dpi=130)
    print("Saved co2_trend_and_season.png")

"""Fit a spline to the Mauna Loa CO2 record, and evaluate it at ten million points.

Data: weekly CO2 in ppm, 1958-2001. Public domain; Keeling and Whorf (2004), Carbon Dioxide
Information Analysis Center.
"""

import timeit
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastbspline as fb

path = Path(__file__).with_name("mauna_loa_co2.csv")
weeks = np.genfromtxt(path, delimiter=",", names=True, dtype=["M8[D]", float])
weeks = weeks[np.isfinite(weeks["co2"])]
year = 1970 + (weeks["date"] - np.datetime64("1970-01-01")) / np.timedelta64(1, "D") / 365.2425
co2 = weeks["co2"]

# Knots at quantiles follow the data across its gaps. Six a year resolve the seasons.
result = fb.fit(year, co2, fb.BSplineBasis.quantile(year, size=260))
spline = result.function
fb.show_config()
print(f"\nFitted {len(co2):,} weeks with {len(result.coef)} coefficients, by {result.solver}.")
print(f"RMS error: {np.sqrt(np.mean(result.residuals**2)):.3f} ppm")

points = np.random.default_rng(0).uniform(*spline.domain, 10_000_000)
peer = spline.to_scipy()
difference = np.abs(spline(points) - peer(points)).max()
ours, theirs = (
    min(timeit.repeat(lambda f=f: f(points), number=1, repeat=2)) for f in (spline, peer)
)
print(f"\n{len(points):,} points, with results that differ by at most {difference:.1e} ppm:")
print(f"  fastbspline    {1e3 * ours:6.0f} ms")
print(f"  SciPy BSpline  {1e3 * theirs:6.0f} ms ({theirs / ours:.0f} times as long)")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), height_ratios=[3, 1])
grid = np.linspace(*spline.domain, 4000)
top.plot(year, co2, ".", markersize=3, color="0.6", label="weekly mean")
top.plot(grid, spline(grid), linewidth=1, label="cubic spline")
top.set(title="CO$_2$ at Mauna Loa (Keeling and Whorf, 2004)", ylabel="ppm")
top.legend()
bottom.plot(year, result.residuals, ".", markersize=2)
bottom.set(xlabel="year", ylabel="residual, ppm")
figure.savefig("quickstart.png", dpi=130, bbox_inches="tight")
print("\nSaved quickstart.png")

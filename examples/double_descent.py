"""Double descent: test error peaks where a model can just interpolate its data, then falls again.

Each draw is 20 points of sin(x) plus noise, fitted by natural splines on quantile knots. Beyond 20
functions many splines interpolate, and the one with the least coefficients is taken.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastbspline as fb

ROWS, NOISE = 20, 0.3


def draws(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-5, 5, (count, ROWS))
    return list(zip(x, np.sin(x) + NOISE * rng.normal(size=x.shape), strict=True))


def spline_fit(x, y, size, **options):
    return fb.fit(x, y, fb.NaturalBasis.quantile(x, size), solver="svd", **options)


def errors(data, size, **options):
    """Mean squared errors, as medians over the draws: near the peak their means do not converge.

    The test error is measured against sin(x), over the range of the data. Given x, a fit is linear
    in y, so the expected test error is exactly the squared bias plus the variance.
    """
    parts = []
    for x, y in data:
        # The fit to the identity matrix holds the weight of each y in each prediction.
        r = spline_fit(x, np.c_[y, np.eye(ROWS)], size, **options)
        points = np.linspace(x.min(), x.max(), 200)
        curve, weights = np.split(r(points), [1], axis=1)
        parts.append(
            [
                np.mean(r.residuals[:, 0] ** 2),
                np.mean((curve[:, 0] - np.sin(points)) ** 2),
                np.mean((weights @ np.sin(x) - np.sin(points)) ** 2),
                NOISE**2 * np.mean(np.sum(weights**2, axis=1)),
            ]
        )
    names = "training", "test", "squared bias", "variance"
    return dict(zip(names, np.median(parts, axis=0), strict=True))


def gradient_descent(x, y, size, steps):
    """From zero it never leaves the span of the design's rows, so it ends at the least norm."""
    design = fb.NaturalBasis.quantile(x, size).design_matrix(x).toarray()
    coef, rate = np.zeros(size), 1 / np.linalg.norm(design, 2) ** 2
    for _ in range(steps):
        coef += rate * design.T @ (y - design @ coef)
    return coef


def main(count=200, sizes=range(2, 51)):
    data, grid = draws(count), np.linspace(-5, 5, 401)
    plain = {size: errors(data, size) for size in sizes}
    ridge = {size: errors(data, size, penalty="ridge", lam=0.1) for size in sizes}
    # Two points that almost coincide throw every interpolant off the page, so show a typical draw.
    typical = sorted(data, key=lambda draw: errors([draw], 36)["test"])[count // 2]
    figure, panels = plt.subplot_mosaic("abcd;eeee;eeee", figsize=(10, 8), layout="constrained")
    for name, size in zip("abcd", (4, 6, 20, 36), strict=True):
        print(f"{size:2} degrees of freedom: median test error {plain[size]['test']:.2f}")
        panels[name].plot(grid, np.sin(grid), color="0.7")
        panels[name].plot(grid, spline_fit(*typical, size)(grid))
        panels[name].plot(*typical, "k.")
        panels[name].set(title=f"{size} degrees of freedom", ylim=(-3, 3))
    ax = panels["e"]
    for name, style in zip(plain[20], ["-", "-", ":", ":"], strict=True):
        ax.plot(sizes, [plain[size][name] for size in sizes], style, label=name)
    ax.plot(sizes, [ridge[size]["test"] for size in sizes], "--", label="test, ridge at lam = 0.1")
    ax.set(xlabel="degrees of freedom", ylabel="median of the mean squared error", yscale="log")
    ax.set(ylim=(3e-3, 30))
    ax.legend(loc="upper left")
    note = "The peaks are at 19 and 21:\nat exactly 20 the knots fall on the data."
    ax.text(0.98, 0.95, note, ha="right", va="top", transform=ax.transAxes)
    figure.savefig("double_descent.png", dpi=130)
    print("Saved double_descent.png")


if __name__ == "__main__":
    main()

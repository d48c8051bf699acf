"""Runge's phenomenon, and three ways round it, for f(x) = 1 / (1 + 25 x^2) on [-1, 1]."""

import matplotlib.pyplot as plt
import numpy as np

import fastbspline as fb
from fastbspline.bases import LegendreBasis


def runge(x):
    return 1 / (1 + 25 * x**2)


even, chebyshev, many = np.linspace(-1, 1, 11), fb.chebyshev_nodes(11), np.linspace(-1, 1, 41)
on_many = fb.InnerProduct.sampled(many)
APPROXIMATIONS = {
    "Polynomial, 11 equispaced nodes": (even, fb.Lagrange(even, runge(even))),
    "Polynomial, 11 Chebyshev nodes": (chebyshev, fb.Lagrange(chebyshev, runge(chebyshev))),
    "Cubic spline, 11 equispaced nodes": (even, fb.interpolate(even, runge(even))),
    "Least squares, degree 10, 41 points": (many, fb.project(runge, LegendreBasis(10), on_many)),
}

if __name__ == "__main__":
    grid = np.linspace(-1, 1, 2001)
    figure, axes = plt.subplots(2, 2, sharex=True, sharey=True, figsize=(9, 7), layout="tight")
    for panel, (name, (nodes, function)) in zip(axes.flat, APPROXIMATIONS.items(), strict=True):
        error = np.abs(function(grid) - runge(grid)).max()
        print(f"{name}: maximum error {error:.3f}")
        panel.plot(grid, runge(grid), color="0.6", label="$1 / (1 + 25 x^2)$")
        panel.plot(grid, function(grid), label="approximation")
        panel.plot(nodes, runge(nodes), "k.", label="data")
        panel.set_title(f"{name}\nmaximum error {error:.3f}")
    axes[0, 1].set_xticks([-1, -0.5, 0, 0.5, 1])
    axes[0, 1].legend()
    figure.savefig("runge.png", dpi=130)
    print("Saved runge.png")

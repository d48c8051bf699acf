"""Smooth open and closed curves through points, and equal steps along one of them."""

import matplotlib.pyplot as plt
import numpy as np

import fastbspline as fb

POINTS = np.array([[0, 0], [1, 2], [1.6, 2.3], [4, 2], [5, -1], [3.5, -1.5], [2.5, 0.2]])


def open_curve(points):
    return fb.interpolate(fb.chord_length(points), points, bc="natural")


def closed_curve(points):
    loop = np.vstack([points, points[:1]])
    return fb.interpolate(fb.chord_length(loop), loop, bc="periodic")


def equal_steps(curve, count):
    """The parameters that cut a curve into `count` arcs of one length."""
    t = np.linspace(*curve.domain, 1000)
    distance = fb.arc_length(curve, t[0], t)
    parameter_at = fb.interpolate(distance, t, slopes=1 / np.linalg.norm(curve(t, 1), axis=1))
    return parameter_at(np.linspace(0, distance[-1], count + 1))


if __name__ == "__main__":
    path, loop, t = open_curve(POINTS), closed_curve(POINTS), np.linspace(0, 1, 500)
    steps = equal_steps(loop, 40)
    print(f"Lengths: open {fb.arc_length(path):.4f}, closed {fb.arc_length(loop):.4f}")

    figure, axes = plt.subplots(1, 3, sharex=True, sharey=True, figsize=(12, 3.3), layout="tight")
    for piece in path.to_bezier():
        piece.plot(axes[0])
    for panel in axes[1:]:
        panel.plot(*loop(t).T)
    panels = {
        "Open, as Bezier pieces": POINTS,
        "Closed": POINTS,
        "40 equal steps of arc length": loop(steps),
    }
    for panel, (title, marks) in zip(axes, panels.items(), strict=True):
        panel.plot(*marks.T, "ko", markersize=4)
        panel.set(title=title, aspect="equal")
    figure.savefig("curves.png", dpi=130)
    print("Saved curves.png")

"""Draws arrays with matplotlib, which is imported only when something is drawn."""

import math
from typing import Any

import numpy as np

from fastbspline.runtime.compile import Floats

Axes = Any  # matplotlib's

# More points than this only paint the same pixels again.
_MOST_POINTS = 20_000
_PANELS_A_ROW = 3


def panels(count: int, given: Any) -> list[Axes]:
    """`count` axes: the caller's, or those of a new figure."""
    if given is not None:
        axes = list(np.ravel(given))
        if len(axes) != count:
            raise ValueError(f"this plot needs {count} axes, but ax holds {len(axes)}.")
        return axes
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError('plots need matplotlib: pip install "fastbspline[plot]".') from error
    rows = math.ceil(count / _PANELS_A_ROW)
    columns = math.ceil(count / rows)
    size = (6.4, 4.4) if count == 1 else (4.2 * columns, 3.4 * rows)
    figure = plt.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def grid(domain: Any, breaks: int = 0) -> Floats:
    """Points to draw a function at: a line, or an (m, m, 2) square. `breaks` counts its pieces."""
    box = np.reshape(domain, (-1, 2))
    if len(box) == 1:
        return np.linspace(box[0, 0], box[0, 1], min(max(400, 8 * breaks), _MOST_POINTS))
    if len(box) > 2:
        raise ValueError(f"only functions of one or two variables are drawn, not of {len(box)}.")
    return np.stack(np.meshgrid(*(np.linspace(lo, hi, 80) for lo, hi in box)), axis=-1)


def draw_functions(basis: Any, ax: Axes = None) -> Axes:
    """Each function of a basis: a curve or, in two variables, the contour at half its peak."""
    points = grid(basis.domain, basis.size)
    (ax,) = panels(1, ax)
    values = basis.design_matrix(points if points.ndim == 1 else points.reshape(-1, 2))
    if not isinstance(values, np.ndarray):
        values = values.tocsc()
    for j in range(basis.size):
        column = values[:, j] if isinstance(values, np.ndarray) else values[:, [j]].toarray()[:, 0]
        if points.ndim == 1:
            ax.plot(points, column)
        elif np.ptp(column) > 0:
            level, heights = (column.min() + column.max()) / 2, column.reshape(points.shape[:2])
            ax.contour(points[..., 0], points[..., 1], heights, [level], colors=f"C{j % 10}")
    return ax


def draw_with_polygon(t: Floats, curve: Floats, places: Floats, polygon: Floats, ax: Axes) -> Axes:
    """A curve at t, and its control points, which act at `places`. Both have a row a coordinate."""
    lines: list[Any] = [(curve, polygon)]
    if not (in_space := len(curve) in (2, 3)):
        lines = [((t, y), (places, corners)) for y, corners in zip(curve, polygon, strict=True)]
    ax = _axes_for(len(curve) == 3, ax)
    for path, corners in lines:
        (drawn,) = ax.plot(*path, zorder=3)
        ax.plot(*corners, "o--", color=drawn.get_color(), alpha=0.5, linewidth=1, markersize=4)
    if in_space:
        ax.set_aspect("equal")
    return ax


def _axes_for(three_dimensions: bool, given: Axes) -> Axes:
    (ax,) = panels(1, given)
    if not three_dimensions or ax.name == "3d":
        return ax
    if given is not None:
        raise ValueError('a curve in space needs axes that were made with projection="3d".')
    figure = ax.figure
    ax.remove()
    return figure.add_subplot(projection="3d")


def draw_data(ax: Axes, x: Floats, y: Floats) -> None:
    """Points, thinned evenly if there are very many."""
    step = len(x) // _MOST_POINTS + 1
    size = 4 if len(x) < 1000 else 1.5
    ax.plot(x[::step], y[::step], ".", color="0.6", markersize=size, zorder=1)


def draw_curves(ax: Axes, x: Floats, y: Floats, margin: Floats | None) -> None:
    """A curve for each column of y, within a band of that half-width."""
    for at, curve in enumerate(y.T):
        (line,) = ax.plot(x, curve, zorder=3)
        if margin is not None:
            low, high = curve - margin[:, at], curve + margin[:, at]
            ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, lw=0, zorder=2)


def draw_surface(ax: Axes, points: Floats, heights: Floats, margin: Floats | None) -> None:
    """Filled contours on a square grid, and dashed contours of the band's half-width."""
    x, y = points[..., 0], points[..., 1]
    ax.figure.colorbar(ax.contourf(x, y, heights, 16), ax=ax)
    if margin is not None and np.ptp(margin) > 0:
        lines = ax.contour(x, y, margin, 4, colors="white", linestyles="dashed", linewidths=0.7)
        ax.clabel(lines, fmt="±%.2g", fontsize=7)

"""Lengths along curves: of the polygon through points, and of a spline."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers, require_finite
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.calculus import paired_limits
from fastbspline.splines.quadrature import adapt


def chord_length(points: ArrayLike) -> Floats:
    """Parameters from 0 to 1 for a curve through ordered points, spaced as the points are.

    `points` has one point a row. For a closed curve, repeat the first point last. Neighbours that
    coincide get the same parameter, which `fit` accepts and `interpolate` does not.

    Examples
    --------
    >>> chord_length([[0, 0], [3, 0], [3, 1]])
    array([0.  , 0.75, 1.  ])
    """
    points = as_numbers(points, "points", allow_complex=True)
    if points.ndim == 0 or len(points) < 2 or not points.size:
        raise ValueError(f"points must hold two or more rows, but has shape {points.shape}.")
    require_finite(points, "points")
    chords = _norms(np.diff(points, axis=0))
    if not chords.any():
        raise ValueError("all the points coincide, so the curve has no length to share out.")
    distances = np.concatenate([[0], np.cumsum(chords / chords.max())])
    parameters: Floats = distances / distances[-1]
    return parameters


def arc_length(curve: BSpline, a: ArrayLike | None = None, b: ArrayLike | None = None) -> Any:
    """The length of a curve from parameter a to b, which default to the ends of its domain.

    The limits broadcast, and the length is negative where b < a. Jumps add nothing.

    Examples
    --------
    >>> corner = BSpline([0, 0, 1, 2, 2], [[0, 0], [3, 0], [3, 1]], k=1)
    >>> arc_length(corner, 0, [0.5, 2]).round(12)
    array([1.5, 4. ])
    """
    if not isinstance(curve, BSpline):
        raise TypeError(f"curve must be a BSpline, but is a {type(curve).__name__}.")
    limits = paired_limits(curve.domain[0] if a is None else a, curve.domain[1] if b is None else b)
    require_finite(limits[..., 0].copy(), "a")
    require_finite(limits[..., 1].copy(), "b")
    stops = np.unique(limits)
    if curve.extrapolate in ("raise", "nan"):
        curve._knots.refuse_outside(stops, "a limit")
    distances = np.zeros(len(stops))
    if len(stops) > 1:
        # Differences of the coefficients keep a far origin's rounding out of the speed.
        velocity = curve.derivative()

        def speed(t: Floats) -> Floats:
            return _norms(velocity._rows(t[:, 0], 0))[:, None]

        rule = adapt(speed, stops[None, [0, -1]], [np.append(stops, curve.t)])
        lengths = (rule.weights * speed(rule.points)[:, 0]).reshape(len(rule.cells), -1).sum(axis=1)
        distances[1:] = np.add.reduceat(lengths, rule.cells[:, 0, 0].searchsorted(stops[:-1]))
    ends = distances.cumsum()[stops.searchsorted(limits)]
    length = ends[..., 1] - ends[..., 0]
    return length if length.ndim else length.item()


def _norms(vectors: Numbers) -> Floats:
    """The length of each vector along the first axis, with no square that could overflow."""
    rows = np.abs(vectors).reshape(len(vectors), -1)
    scale = rows.max(initial=0) or 1.0
    rows /= scale
    norms: Floats = scale * np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return norms

"""Lengths along curves: of the polygon through points, and of a spline."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels.lengths import NODES, measure
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.splines.arrays import Numbers, as_numbers, find_outside, flat, require_finite
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.calculus import paired_limits
from fastbspline.splines.knots import RULES
from fastbspline.splines.quadrature import rule_at_roots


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
    knots, c = curve._knots, curve._c
    limits = paired_limits(knots.lo if a is None else a, knots.hi if b is None else b)
    stops = limits.ravel()
    if find_outside(stops) >= 0:
        require_finite(limits[..., 0].copy(), "a")
        require_finite(limits[..., 1].copy(), "b")
    if knots.rule in ("raise", "nan"):
        knots.refuse_outside(stops, "a limit")
    if len(stops):
        spline = knots.padded, flat(knots.pad(c)), knots.k, RULES[knots.rule]
        work = np.empty(knots.k * (c.nbytes // (8 * len(c)) + 1))
        if not unchecked(measure)(*spline, _quadrature(), stops, stops.argsort(), work) < np.inf:
            raise ValueError("the length overflows. Rescale the curve, or narrow the limits.")
    return limits[..., 1] - limits[..., 0] if limits.ndim > 1 else stops.item(1) - stops.item(0)


@functools.cache
def _quadrature() -> Floats:
    """Gauss's rule, checked by Lobatto's, whose nodes at the ends leave a cusp nowhere to hide."""
    gauss, weights = np.polynomial.legendre.leggauss(NODES // 2)
    lobatto, others = rule_at_roots(NODES // 2 - 1, -1, 0, 1)
    return np.concatenate([gauss + 1, lobatto + 1, weights, 0 * others, weights, -others]) / 2


def _norms(vectors: Numbers) -> Floats:
    """The length of each vector along the first axis, with no square that could overflow."""
    rows = np.abs(vectors).reshape(len(vectors), -1)
    scale = rows.max(initial=0) or 1.0
    rows /= scale
    norms: Floats = scale * np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return norms

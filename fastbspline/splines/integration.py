"""Derivatives, antiderivatives and integrals under each extrapolation rule.

Coefficients run along their first axis here. None of these functions changes its arguments.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbspline.kernels.calculus import (
    accumulate,
    cut_periods,
    difference,
    integrator,
    piece_summer,
    single_integrator,
)
from fastbspline.kernels.layout import constant_degree
from fastbspline.kernels.scan import LARGEST, first_outside
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import FLOAT, Numbers, flat, require_moderate
from fastbspline.splines.knots import Knots, Rule
from fastbspline.splines.output import new_result
from fastbspline.splines.refinement import Parts, clamp

# What is left of a sum that should vanish, as a share of the sum of its terms' magnitudes.
_ROUNDING = 64 * float(np.finfo(float).eps)
_EVERYWHERE, _NO_ROOM = (-LARGEST, LARGEST), np.empty(0)
_LOWER_RULE: dict[Rule, Rule] = {"linear": "constant", "constant": "zero"}
_HIGHER_RULE = {lower: higher for higher, lower in _LOWER_RULE.items()}


def differentiate(knots: Knots, c: Numbers, nu: int) -> Parts:
    """Derivative nu, piece by piece. It equals the spline's own outside the domain too."""
    rule = knots.rule
    for _ in range(min(nu, 2)):
        rule = _LOWER_RULE.get(rule, rule)
    if nu > knots.k:
        return Knots(np.array([knots.lo, knots.hi]), 0, rule), np.zeros_like(c[:1])
    t, c, k = knots.padded, knots.pad(c), knots.k - nu
    for degree in range(knots.k, k, -1):
        lower = np.empty((len(c) - 1, *c.shape[1:]), c.dtype)
        unchecked(difference)(t, flat(c), degree, flat(lower))
        t, c = t[1:-1], lower
    require_moderate(c, "the derivative")
    if knots.rule == "zero":
        t, c = knots.t, c[k : len(c) - k]
    elif rule == "zero":
        # This rule's domain is all of the knots, so they must end where the spline's did.
        t, c = clamp(Knots(t, k, "nan"), c)
    return Knots(t, k, rule), c


def antidifferentiate(knots: Knots, c: Numbers) -> Parts:
    """The antiderivative that is 0 at the left end of the domain."""
    t, c = clamp(knots, c)
    longer, sums = running_integral(t, c, knots.k)
    return Knots(longer, knots.k + 1, _higher_rule(knots, t, c, sums[-1])), sums


def running_integral(t: Floats, c: Numbers, k: int) -> tuple[Floats, Numbers]:
    """The knots and coefficients, of degree k + 1, of the integral from t[0]."""
    sums = np.empty((len(c) + 1, *c.shape[1:]), c.dtype)
    accumulate(t, flat(c), k, flat(sums))
    return np.concatenate([t[:1], t, t[-1:]]), require_moderate(sums, "the antiderivative")


def _higher_rule(knots: Knots, t: Floats, c: Numbers, total: Numbers) -> Rule:
    """The rule that the antiderivative obeys, or "raise" if there is none."""
    k = knots.k
    if knots.rule == "periodic":
        magnitude = np.abs(c).T @ (t[k + 1 :] - t[: -k - 1]) / (k + 1)
        return "periodic" if (np.abs(total) <= _ROUNDING * magnitude.T).all() else "raise"
    if knots.rule == "linear":
        if k <= 1:
            return "polynomial"
        starts = [t.searchsorted(knots.lo, "right") - k - 1, t.searchsorted(knots.hi) - 2]
        ends, inner = c[starts], c[np.add(starts, 1)]
        return "linear" if (np.abs(ends - inner) <= _ROUNDING * np.abs(ends)).all() else "raise"
    return _HIGHER_RULE.get(knots.rule, knots.rule)


def _reach(knots: Knots) -> tuple[float, float]:
    """The interval on which the spline is just its pieces, the end ones continued."""
    return _EVERYWHERE if knots.rule == "polynomial" else (knots.lo, knots.hi)


@functools.cache
def _single_loop(k: int) -> Callable[..., float]:
    loop: Callable[..., float] = unchecked(single_integrator(constant_degree(k)))
    return loop


def single_integral(knots: Knots, c: Numbers, a: float, b: float) -> Any:
    """One integral, in the shape of a value, or None if it takes in more than pieces."""
    k, periodic = knots.k, knots.rule == "periodic"
    lo, hi = _EVERYWHERE if periodic else _reach(knots)
    if not (lo <= a <= hi and lo <= b <= hi):
        return None
    if c.ndim == 1 and c.dtype is FLOAT:
        return _single_loop(k)(knots.padded, knots.pad(c), k, periodic, a, b, _NO_ROOM)
    area = np.empty(c.shape[1:], c.dtype)
    _single_loop(k)(knots.padded, flat(knots.pad(c)), k, periodic, a, b, flat(area))
    return area if area.ndim else area.item()


@functools.cache
def _loops(k: int) -> tuple[Callable[..., None], Callable[..., None]]:
    degree = constant_degree(k)
    return unchecked(piece_summer(degree)), unchecked(integrator(degree))


class Integrals:
    """The integrals of one spline. After one pass over its pieces, each takes O(log n)."""

    __slots__ = ("_c", "_integrate", "_knots", "_sums", "_width")

    def __init__(self, knots: Knots, c: Numbers) -> None:
        t, k = knots.padded, knots.k
        self._knots, self._c = knots, flat(knots.pad(c))
        self._width = len(self._c) // (len(t) - k - 1)
        self._sums = np.empty(2 * (len(t) - 2 * k - 1) * self._width)
        sum_pieces, self._integrate = _loops(k)
        sum_pieces(t, self._c, k, self._sums)

    def between(self, limits: Floats, evaluate: Callable[[Floats, int], Floats]) -> Floats:
        """One row of floats for each row (a, b). `evaluate` gives such rows of the spline."""
        knots = self._knots
        if first_outside(flat(limits), *_reach(knots), True) < 0:
            return self._of_pieces(limits)
        if knots.rule == "raise":
            knots.refuse_outside(limits[:, 0].copy(), "a")
            knots.refuse_outside(limits[:, 1].copy(), "b")
        with np.errstate(all="ignore"):
            if knots.rule == "periodic":
                return self._of_periods(limits)
            inside = limits.clip(knots.lo, knots.hi)
            if knots.rule == "polynomial":
                inside = np.where(np.isinf(limits), inside, limits)
            areas = self._of_pieces(inside)
            for end, beyond in [(knots.lo, limits < inside), (knots.hi, limits > inside)]:
                rows = np.flatnonzero(beyond.any(axis=1))
                if len(rows) and knots.rule != "zero":
                    part = np.where(beyond[rows], limits[rows], end)
                    areas[rows] += self._of_tails(part, end, evaluate)
            return areas

    def _of_pieces(self, limits: Floats) -> Floats:
        knots, width = self._knots, self._width
        areas = new_result((len(limits), width), FLOAT)

        def fill(start: int, stop: int) -> None:
            pairs, out = limits[start:stop].ravel(), areas[start:stop].ravel()
            self._integrate(knots.padded, self._c, knots.k, self._sums, pairs, out)

        run_sliced(fill, len(limits), 20 + width * (knots.k + 1) ** 2)
        return areas

    def _of_tails(
        self, limits: Floats, end: float, evaluate: Callable[[Floats, int], Floats]
    ) -> Floats:
        """Integrals beyond one end, where the spline is a line or the interval is endless."""
        a, b = limits[:, :1], limits[:, 1:]
        if self._knots.rule == "linear":
            # From the end, since a far midpoint would be rounded.
            value, slope = (evaluate(np.array([end]), nu) for nu in (0, 1))
            mean = value + np.where(slope == 0, 0, slope * ((a - end) / 2 + (b - end) / 2))
        else:
            mean = evaluate(np.where(a == end, b, a).ravel(), 0)
        return np.where((mean == 0) | ((a == b) & ~np.isnan(mean)), 0, mean * (b - a))

    def _of_periods(self, limits: Floats) -> Floats:
        parts, counts = np.empty((3 * len(limits), 2)), np.empty((len(limits), 3))
        cut_periods(self._knots.lo, self._knots.hi, flat(limits), flat(parts), flat(counts))
        areas = self._of_pieces(parts).reshape(len(limits), 3, self._width)
        sums: Floats = np.einsum("ij,ijo->io", counts, areas)
        return sums

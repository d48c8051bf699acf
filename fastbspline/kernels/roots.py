"""All the roots of a scalar spline of any degree.

A piece in Bezier form is monotone between the roots of its derivative, whose Bezier points are
the differences of its own. Differences are taken until they keep one sign, and the roots of each
level then bracket those of the level above.
"""

import numpy as np

from fastbspline.kernels.primitives import read
from fastbspline.kernels.refinement import bezier_form
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel

_EPS = float(np.finfo(float).eps)
_MOST_STEPS = 100
# What the last point looked at belongs to: no root, a lone root, or an interval of roots.
_APART, _TOUCHING, _FLAT = range(3)


@inlined
def _value_and_slope(b: Floats, u: float) -> tuple[float, float]:
    """A Bezier polynomial in O(degree): weights spread from the largest, so none overflows."""
    n = len(b) - 2
    peak = min(int(u * (n + 1)), n)
    weight, total, low, high = 1.0, 1.0, read(b, peak, 0), read(b, peak, 1)
    for i in range(peak + 1, n + 1):
        weight *= (n - i + 1) * u / (i * (1 - u))
        total, low, high = (
            total + weight,
            low + weight * read(b, i, 0),
            high + weight * read(b, i, 1),
        )
    weight = 1.0
    for i in range(peak - 1, -1, -1):
        weight *= (i + 1) * (1 - u) / ((n - i) * u)
        total, low, high = (
            total + weight,
            low + weight * read(b, i, 0),
            high + weight * read(b, i, 1),
        )
    return ((1 - u) * low + u * high) / total, (n + 1) * (high - low) / total


@inlined
def _crossing(b: Floats, lo: float, hi: float, at_lo: float, at_hi: float) -> float:
    """The root in a bracket, by Newton's steps while they shrink fast, and else by bisection."""
    u, last_step = min(lo + (hi - lo) * (at_lo / (at_lo - at_hi)), hi), 2 * (hi - lo)
    for _ in range(_MOST_STEPS):
        value, slope = _value_and_slope(b, u)
        lo, hi = (u, hi) if (value < 0) == (at_lo < 0) else (lo, u)
        step = value / slope
        if value == 0 or abs(step) <= _EPS * u or hi - lo <= _EPS * u:
            break
        if not (lo < u - step < hi and abs(step) < last_step / 2):
            step = u - (lo + hi) / 2
        u, last_step = u - step, abs(step)
    return u


@inlined
def _turning_points(k: int, levels: FloatsOut, turns: FloatsOut) -> int:
    """Find where the polynomial in levels[:k + 1] turns, in ascending order, and count them."""
    order, depth = k + 1, 0
    while depth < k - 1:
        rises = falls = False
        for at in range(depth * order, depth * order + k - depth):
            # Halving keeps the differences of a high degree from overflowing.
            levels[at + order] = change = (levels[at + 1] - levels[at]) / 2
            rises, falls = rises | (change > 0), falls | (change < 0)
        if not (rises and falls):
            break
        depth += 1
    count = 0
    for level in range(depth, 0, -1):
        b = levels[level * order : (level + 1) * order - level]
        found, lo, at_lo = 0, 0.0, b[0]
        for i in range(count + 1):
            hi = turns[i] if i < count else 1.0
            at_hi = _value_and_slope(b, hi)[0]
            if at_lo < 0 <= at_hi or at_lo > 0 >= at_hi:
                turns[found] = _crossing(b, lo, hi, at_lo, at_hi)
                found += 1
            lo, at_lo = hi, at_hi
        count = found
    return count


@inlined
def _range_of(c: Floats, start: int, count: int) -> tuple[float, float]:
    least = most = read(c, start, 0)
    for i in range(1, count):
        least, most = min(least, read(c, start, i)), max(most, read(c, start, i))
    return least, most


@inlined
def _jumps_after(t: Floats, c: Floats, k: int, span: int, noise: float) -> bool:
    """Whether the spline jumps, by more than rounding, at the right end of a piece."""
    if t[span + 1] < t[span + k + 1] or t[span + 1] == t[len(c)]:
        return False
    following = span + 1
    while t[following] == t[following + 1]:
        following += 1
    return bool(abs(c[following - k] - c[span]) > 4 * noise)


@inlined
def _drop_repeats(roots: FloatsOut, count: int) -> int:
    """Roots in pieces a few ulps long can round to the same float."""
    kept = min(count, 1)
    for i in range(1, count):
        roots[kept] = roots[i]
        kept += roots[i] > roots[kept - 1]
    return kept


@kernel
def find_roots(t: Floats, c: Floats, k: int, y: float, work: FloatsOut, roots: FloatsOut) -> int:
    """Find where the spline equals y, in ascending order, and return the count.

    A knot or turning point whose value is within rounding of y is a root, and a run of such points
    is one root, the best. A run of constant pieces gives its two ends. `work` has (k + 2) (k + 1)
    floats, and `roots` room for k + 2 a piece.
    """
    b, turns = work[: k + 1], work[(k + 1) * (k + 1) :]
    count, state, best = 0, _APART, 0.0
    # Pieces that meet share one value there, so that they cannot disagree about its sign.
    joined, value = False, 0.0
    for span in range(k, len(c)):
        left, right = read(t, span, 0), read(t, span, 1)
        if left == right:
            continue
        least, most = _range_of(c, span - k, k + 1)
        noise = 4 * k * _EPS * max(most, -least)
        above, below = least - y > noise, most - y < -noise
        if (above and (value >= 0 or not joined)) or (below and (value <= 0 or not joined)):
            state, value = _APART, c[span] - y
            joined = not _jumps_after(t, c, k, span, noise)
            continue
        jumps = _jumps_after(t, c, k, span, noise)
        if max(most - y, y - least) <= noise:
            if state != _FLAT:
                count += state == _APART
                roots[count - 1] = left
                count += 1
            roots[count - 1] = np.nextafter(right, left) if jumps else right
            state, joined, value = _FLAT, not jumps, 0.0
            continue
        for i in range(k + 1):
            b[i] = read(c, span - k, i) - y
        bezier_form(t, span, k, b)
        last, u = _turning_points(k, work, turns), 0.0
        for node in range(0 if joined else -1, last + 1):
            before, at_before = u, value
            u = 0.0 if node < 0 else turns[node] if node < last else 1.0
            exact = _value_and_slope(b, u)[0]
            value = exact if abs(exact) > noise else 0.0
            if value != 0:
                state = _APART
                if node >= 0 and at_before != 0 and (at_before < 0) != (value < 0):
                    share = _crossing(b, before, u, at_before, value)
                    roots[count] = min(left + share * (right - left), right)
                    count += 1
                continue
            is_better = state == _APART or (state == _TOUCHING and abs(exact) < best)
            if is_better and not (jumps and u == 1):
                count += state == _APART
                roots[count - 1] = right if u == 1 else min(left + u * (right - left), right)
                state, best = _TOUCHING, abs(exact)
        joined = not jumps
    return _drop_repeats(roots, count)

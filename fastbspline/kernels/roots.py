"""All the roots of a scalar spline of any degree.

A piece in Bezier form is monotone between the roots of its derivative, whose Bezier points are
the differences of its own. Differences are taken until they keep one sign, and the roots of each
level then bracket those of the level above.
"""

import functools
from collections.abc import Callable

import numpy as np

from fastbspline.kernels.hints import constant_or, variable
from fastbspline.kernels.primitives import if_less, multiply_add, read, write
from fastbspline.kernels.refinement import bezier_form
from fastbspline.kernels.scan import EPS
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel

_BLIND_STEPS, _MOST_STEPS = 2, 100
# Up to this degree, binomials and powers are far from the limits of a float.
_PLAIN_DEGREE = 100
# What the last point looked at belongs to: no root, a lone root, or an interval of roots.
_APART, _TOUCHING, _FLAT = range(3)


@inlined
def _last_pair(b: Floats, k: int, u: float) -> tuple[float, float]:
    """The last two points of de Casteljau's recursion, in O(k), as sums of Bernstein terms."""
    low, high, weight = read(b, 0, 0), read(b, 0, 1), 1.0
    if k <= _PLAIN_DEGREE:
        for i in range(1, k):
            weight *= u * ((k - i) / i)
            low = multiply_add(low, 1 - u, weight * read(b, i, 0))
            high = multiply_add(high, 1 - u, weight * read(b, i, 1))
        return low, high
    # Weights spread from the largest, so that none overflows.
    peak = min(int(u * k), k - 1)
    low, high, total = read(b, peak, 0), read(b, peak, 1), 1.0
    for i in range(peak + 1, k):
        weight *= (k - i) * u / (i * (1 - u))
        total, low, high = total + weight, low + weight * b[i], high + weight * b[i + 1]
    weight = 1.0
    for i in range(peak - 1, -1, -1):
        weight *= (i + 1) * (1 - u) / ((k - 1 - i) * u)
        total, low, high = total + weight, low + weight * b[i], high + weight * b[i + 1]
    return low / total, high / total


@inlined
def _value(b: Floats, k: int, u: float) -> float:
    low, high = _last_pair(b, k, u)
    return (1 - u) * low + u * high


@inlined
def _range_of(c: Floats, start: int, k: int) -> tuple[float, float]:
    """The least and the greatest of k + 1 entries."""
    least = most = read(c, start, 0)
    for i in range(k):
        entry = read(c, start, i + 1)
        least, most = if_less(entry, least, entry, least), if_less(most, entry, entry, most)
    return least, most


@inlined
def _crossing(b: Floats, k: int, lo: float, hi: float, at_lo: float, at_hi: float) -> float:
    """The root in a bracket, by Newton's steps while they shrink fast, and else by bisection."""
    least, most = _range_of(b, 0, k)
    # At least half the second derivative, so a step leaves an error below bend step^2 / slope.
    bend, side = k * (k - 1) * (most - least), if_less(at_lo, 0.0, -1.0, 1.0)
    u, last_step = min(lo + (hi - lo) * (at_lo / (at_lo - at_hi)), hi), 2 * (hi - lo)
    # Nearly every root needs these steps, and without tests they cost no mispredicted branch.
    for _ in range(_BLIND_STEPS):
        low, high = _last_pair(b, k, u)
        ahead = u - multiply_add(u, high - low, low) / (k * (high - low))
        u = if_less(lo, ahead, if_less(ahead, hi, ahead, u), u)
    for _ in range(_MOST_STEPS):
        low, high = _last_pair(b, k, u)
        value, slope = (1 - u) * low + u * high, k * (high - low)
        lo, hi = if_less(0.0, side * value, u, lo), if_less(0.0, side * value, hi, u)
        step = value / slope
        if bend * step * step <= EPS * u * abs(slope):
            return min(max(u - step, lo), hi)
        if value == 0 or hi - lo <= EPS * u:
            break
        if not ((lo < u - step) & (u - step < hi) & (abs(step) < last_step / 2)):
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
            change = (read(levels, at, 1) - read(levels, at, 0)) / 2
            write(levels, at, order, change)
            rises, falls = rises | (change > 0), falls | (change < 0)
        if not (rises & falls):
            break
        depth += 1
    count = 0
    for level in range(depth, 0, -1):
        b, degree = levels[level * order :], k - level
        found, lo, at_lo = 0, 0.0, b[0]
        for i in range(count + 1):
            hi, at_hi = (turns[i], _value(b, degree, turns[i])) if i < count else (1.0, b[degree])
            if at_lo < 0 <= at_hi or at_lo > 0 >= at_hi:
                turns[found] = _crossing(b, degree, lo, hi, at_lo, at_hi)
                found += 1
            lo, at_lo = hi, at_hi
        count = found
    return count


@inlined
def _crosses_once(b: Floats, k: int, noise: float) -> bool:
    """Whether the Bezier points clearly change sign just once. Then so does the polynomial."""
    changes, clear = 0, abs(read(b, k, 0)) > noise
    for i in range(k):
        changes += (read(b, i, 0) < 0) != (read(b, i, 1) < 0)
        clear &= abs(read(b, i, 0)) > noise
    return bool(clear & (changes == 1))


@inlined
def _jumps_after(t: Floats, c: Floats, k: int, span: int, noise: float) -> bool:
    """Whether the spline jumps, by more than rounding, at the right end of a piece."""
    if read(t, span, 1) < read(t, span, k + 1) or t[span + 1] == t[len(c)]:
        return False
    following = span + 1
    while t[following] == t[following + 1]:
        following += 1
    return bool(abs(c[following - k] - c[span]) > 4 * noise)


@inlined
def _keeps_side(c: Floats, start: int, k: int, y: float, noise: float, before: float) -> bool:
    """Whether k + 1 coefficients are all clear of y, on the side that the spline came from."""
    least, most = _range_of(c, start, k)
    return ((least - y > noise) & (before >= 0)) | ((most - y < -noise) & (before <= 0))


@inlined
def _drop_repeats(roots: FloatsOut, count: int) -> int:
    """Roots in pieces a few ulps long can round to the same float."""
    kept = min(count, 1)
    for i in range(1, count):
        roots[kept] = roots[i]
        kept += roots[i] > roots[kept - 1]
    return kept


#: The number of roots so far, the state, how near the last root came, and the last value.
_Progress = tuple[int, int, float, float]


@inlined
def _search_piece(
    k: int,
    work: FloatsOut,
    ends: tuple[float, float],
    joins: tuple[bool, bool],
    noise: float,
    progress: _Progress,
    roots: FloatsOut,
) -> _Progress:
    """Walk from turning point to turning point of the Bezier piece in work[:k + 1]."""
    (left, right), (count, state, best, value) = ends, progress
    turns = work[(k + 1) * (k + 1) :]
    last, u = 0 if _crosses_once(work, k, noise) else _turning_points(k, work, turns), 0.0
    for node in range(0 if joins[0] else -1, last + 1):
        before, at_before = u, value
        if 0 <= node < last:
            u, exact = turns[node], _value(work, k, turns[node])
        else:
            u, exact = (0.0, work[0]) if node < 0 else (1.0, work[k])
        value = exact if abs(exact) > noise else 0.0
        if value != 0:
            state = _APART
            if (at_before != 0) & ((at_before < 0) != (value < 0)):
                share = _crossing(work, k, before, u, at_before, value)
                write(roots, count, 0, min(left + share * (right - left), right))
                count += 1
            continue
        is_better = state == _APART or (state == _TOUCHING and abs(exact) < best)
        if is_better and (u < 1 or joins[1]):
            count += state == _APART
            roots[count - 1] = right if u == 1 else min(left + u * (right - left), right)
            state, best = _TOUCHING, abs(exact)
    return count, state, best, value


@functools.cache
def root_finder(degree: int) -> Callable[[Floats, Floats, int, float, FloatsOut, FloatsOut], int]:
    """The kernel that finds where a spline equals y, in ascending order, and returns the count.

    A knot or turning point whose value is within rounding of y is a root, and a run of such points
    is one root, the best. A run of constant pieces gives its two ends. `work` has (k + 2) (k + 1)
    floats, and `roots` room for k + 2 a piece.
    """

    @kernel
    def find_roots(
        t: Floats, c: Floats, any_k: int, y: float, work: FloatsOut, roots: FloatsOut
    ) -> int:
        k = constant_or(degree, any_k)
        # Pieces that meet share one value there, so that they cannot disagree about its sign.
        count, state, best, value, leaves = variable(0), variable(_APART), 0.0, 0.0, variable(False)
        for span in range(k, len(c)):
            left, right = read(t, span, 0), read(t, span, 1)
            if left == right:
                continue
            least, most = _range_of(c, span - k, k)
            noise = 4 * k * EPS * max(most, -least)
            enters, leaves = leaves, not _jumps_after(t, c, k, span, noise)
            value *= enters
            if _keeps_side(c, span - k, k, y, noise, value):
                state, value = _APART, read(c, span, 0) - y
            elif max(most - y, y - least) <= noise:
                if state != _FLAT:
                    count += 1 + (state == _APART)
                    roots[count - 2] = left
                roots[count - 1] = right if leaves else np.nextafter(right, left)
                state, value = _FLAT, 0.0
            else:
                for i in range(k + 1):
                    write(work, i, 0, read(c, span - k, i) - y)
                bezier_form(t, span, k, work)
                if _keeps_side(work, 0, k, 0.0, noise, value):
                    state, value = _APART, work[k]
                    continue
                progress = count, state, best, value
                count, state, best, value = _search_piece(
                    k, work, (left, right), (enters, leaves), noise, progress, roots
                )
        return _drop_repeats(roots, count)

    return find_roots

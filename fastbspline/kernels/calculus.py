"""Derivatives and integrals of a spline, from its flat coefficients."""

import functools
from collections.abc import Callable

import numpy as np

from fastbspline.kernels.hints import constant_or
from fastbspline.kernels.primitives import (
    At,
    Lanes,
    if_less,
    load,
    read,
    scratch,
    spread,
    total,
    write,
)
from fastbspline.kernels.quads import four_from, times
from fastbspline.kernels.refinement import last_at_most
from fastbspline.kernels.scan import EPS
from fastbspline.kernels.search import wrap
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel

_LANES = 8


@kernel
def difference(t: Floats, c: Floats, k: int, out: FloatsOut) -> None:
    """out[i] = k (c[i+1] - c[i]) / (t[i+k+1] - t[i+1]), or 0 for a B-spline with no support."""
    size = len(t) - k - 1
    width = len(c) // size
    if width == 1:
        for i in range(size - 1):
            gap = read(t, i, k + 1) - read(t, i, 1)
            write(out, i, 0, if_less(0.0, gap, k * (read(c, i, 1) - read(c, i, 0)) / gap, 0.0))
        return
    for i in range(size - 1):
        gap = read(t, i, k + 1) - read(t, i, 1)
        for at in range(i * width, (i + 1) * width):
            write(
                out, at, 0, if_less(0.0, gap, k * (read(c, at, width) - read(c, at, 0)) / gap, 0.0)
            )


@inlined
def _add_exactly(so_far: Lanes, lost: Lanes, term: Lanes) -> tuple[Lanes, Lanes]:
    """Add to a sum that keeps in `lost` what its roundings dropped (Knuth's two-sum)."""
    rounded = so_far + term
    taken = rounded - so_far
    return rounded, lost + ((so_far - (rounded - taken)) + (term - taken))


@kernel
def accumulate(t: Floats, c: Floats, k: int, out: FloatsOut) -> None:
    """out[i] is the sum of the integrals of the first i terms c[j] B_j."""
    size = len(t) - k - 1
    width = len(c) // size
    for o in range(width):
        so_far = lost = out[o] = 0.0
        for i in range(size):
            mass = (read(t, i, k + 1) - read(t, i, 0)) / (k + 1)
            so_far, lost = _add_exactly(so_far, lost, mass * read(c, i * width, o))
            write(out, (i + 1) * width, o, so_far + lost)


@inlined
def _piece_integral(t: Floats, span: At, k: int, a: Lanes, b: Lanes, d: Lanes) -> Lanes:
    """The integral from a to b of the piece whose coefficients are d[:k + 1].

    Its mean is that of its k + 1 blossoms at (a, ..., a, b, ..., b). De Boor's recurrence at a runs
    in the first half of d, and the sum of the blossoms that have moved on to b in the second.
    No antiderivative is subtracted, so a short interval keeps all its digits.
    """
    sums = k + 1
    for i in range(k + 1):
        d[sums + i] = d[i]
    for stage in range(k):
        for i in range(k):
            if i >= k - stage:
                break
            left = read(t, span, i + 1 - k + stage)
            gap = read(t, span, i + 1) - left
            d[i] = d[i] + (a - left) / gap * (d[i + 1] - d[i])
            d[sums + i] = d[sums + i] + (b - left) / gap * (d[sums + i + 1] - d[sums + i]) + d[i]
    return (b - a) * d[sums] / (k + 1)


@inlined
def end_spans(t: Floats, k: int) -> tuple[int, int]:
    """The first and the last span of the domain that are not empty."""
    last = len(t) - k - 2
    while t[last] == t[-k - 1]:
        last -= 1
    return last_at_most(t, k, last, t[k]), last


@inlined
def _ascending(a: float, b: float) -> tuple[float, float, float]:
    """Two limits in order, and the sign that this gives their integral."""
    return if_less(b, a, b, a), if_less(b, a, a, b), if_less(b, a, -1.0, 1.0)


@inlined
def _stretched(
    start: float, stop: float, length: float, lo: float, hi: float
) -> tuple[float, float, float]:
    """Wrapped limits, and the count that restores the `length` that wrapping rounded."""
    if start >= stop:
        grain = EPS * max(abs(lo), abs(hi))
        stop = min(start + grain, hi)
        start = max(stop - grain, lo)
    return start, stop, length / (stop - start)


@inlined
def period_part(
    periodic: bool, part: int, a: float, b: float, lo: float, hi: float
) -> tuple[float, float, float]:
    """One of the three parts of the way from a to b >= a, as limits and how often it counts.

    They are the rest of a's period, the start of b's, and the whole periods between. If not
    `periodic`, part 0 is all of it.
    """
    if not periodic:
        return a, b, 1.0
    start, stop = wrap(a, lo, hi), wrap(b, lo, hi)
    turns = np.rint((b - stop) / (hi - lo)) - np.rint((a - start) / (hi - lo))
    if turns == 0 and part == 0:
        return _stretched(start, stop, b - a, lo, hi)
    if turns == 1 and part < 2:
        # Lengths on either side of the seam, whose own place would round far from the domain.
        after = b - hi if a == start else min(stop - lo, b - a)
        if part == 0:
            return _stretched(start, hi, hi - a if a == start else (b - a) - after, lo, hi)
        return _stretched(lo, stop, after, lo, hi)
    if part == 0:
        return start, hi if turns > 0 else stop, 1.0
    return (lo, stop, min(turns, 1.0)) if part == 1 else (lo, hi, max(turns - 1, 0.0))


@inlined
def _whole_terms(t: Floats, c: Floats, k: int, width: int, start: int, stop: int) -> float:
    """The sum of the integrals of c[j * width] B_j, for j from `start` to before `stop`."""
    rows = times((0, 1, 2, 3), width) + times((4, 5, 6, 7), width)
    so_far = lost = spread(0.0, read(t, (0, 0, 0, 0, 0, 0, 0, 0), 0))
    while start + _LANES <= stop:
        support = load(t, start + k + 1, _LANES) - load(t, start, _LANES)
        terms = load(c, start, _LANES) if width == 1 else read(c, rows, start * width)
        so_far, lost = _add_exactly(so_far, lost, support * terms)
        start += _LANES
    area = total(so_far) + total(lost)
    for j in range(start, stop):
        area += (read(t, j, k + 1) - read(t, j, 0)) * read(c, j * width, 0)
    return area / (k + 1)


@inlined
def _one_integral(
    t: Floats, c: Floats, k: int, width: int, a: float, b: float, d: FloatsOut
) -> float:
    """B-splines that lie between the pieces of a and b count whole, and the rest piece by piece."""
    first, last = end_spans(t, k)
    span = i = last_at_most(t, first, last, a)
    j = last_at_most(t, i, last, b)
    area = _whole_terms(t, c, k, width, i + 1, j - k)
    while span <= j:
        if t[span] < t[span + 1]:
            for r in range(k + 1):
                d[r] = 0.0 if i < span - k + r < j - k else c[(span - k + r) * width]
            start, stop = a if span == i else t[span], b if span == j else t[span + 1]
            area += _piece_integral(t, span, k, start, stop, d)
        span = span + 1 if span < i + k else max(span + 1, j - k)
    return area


@functools.cache
def single_integrator(degree: int) -> Callable[..., float]:
    """The kernel for one integral of each output, which needs no table of sums.

    It returns the last, so that a scalar spline can leave `out` empty.
    """

    @kernel
    def integrate_one(
        t: Floats, c: Floats, any_k: int, periodic: bool, given: float, other: float, out: FloatsOut
    ) -> float:
        k = constant_or(degree, any_k)
        d, lo, hi = scratch(2 * k + 2, 0.0), t[k], t[-k - 1]
        a, b, sign = _ascending(given, other)
        width, area = len(c) // (len(t) - k - 1), 0.0
        for o in range(width):
            area = 0.0
            for part in range(3 if periodic else 1):
                start, stop, count = period_part(periodic, part, a, b, lo, hi)
                if count:
                    area += sign * count * _one_integral(t, c[o:], k, width, start, stop, d)
            if len(out):
                out[o] = area
        return area

    return integrate_one


@kernel
def cut_periods(lo: float, hi: float, limits: Floats, parts: FloatsOut, counts: FloatsOut) -> None:
    """For each pair of limits, the three `period_part`s. Counts are negative if it descends."""
    for p in range(len(limits) // 2):
        a, b, sign = _ascending(limits[2 * p], limits[2 * p + 1])
        for part in range(3):
            at = 3 * p + part
            parts[2 * at], parts[2 * at + 1], count = period_part(True, part, a, b, lo, hi)
            counts[at] = sign * count


@functools.cache
def piece_summer(degree: int) -> Callable[[Floats, Floats, int, FloatsOut], None]:
    """The kernel for the integral up to each knot of the domain, as a sum and what it lost."""

    @kernel
    def sum_pieces(t: Floats, c: Floats, any_k: int, sums: FloatsOut) -> None:
        k = constant_or(degree, any_k)
        d, areas = scratch(2 * k + 2, read(t, (0, 0, 0, 0), 0)), scratch(4, 0.0)
        size = len(t) - k - 1
        width = len(c) // size
        for o in range(width):
            so_far = lost = 0.0
            for start in range(k, size, 4):
                spans = four_from(start, size)
                for i in range(k + 1):
                    d[i] = read(c, times(spans, width), (i - k) * width + o)
                a, b = read(t, spans, 0), read(t, spans, 1)
                area = if_less(a, b, _piece_integral(t, spans, k, a, b, d), 0.0)
                write(areas, (0, 1, 2, 3), 0, area)
                for lane in range(min(4, size - start)):
                    at = 2 * ((start + lane - k) * width + o)
                    write(sums, at, 0, so_far)
                    write(sums, at, 1, lost)
                    so_far, lost = _add_exactly(so_far, lost, read(areas, lane, 0))

    return sum_pieces


@functools.cache
def integrator(degree: int) -> Callable[[Floats, Floats, int, Floats, Floats, FloatsOut], None]:
    """The kernel for integrals between pairs of limits, continuing the end pieces outside."""

    @kernel
    def integrate(
        t: Floats, c: Floats, any_k: int, sums: Floats, limits: Floats, out: FloatsOut
    ) -> None:
        k = constant_or(degree, any_k)
        d, ends = scratch(2 * k + 2, read(t, (0, 0), 0)), scratch(6, 0.0)
        width, (first, last) = len(c) // (len(t) - k - 1), end_spans(t, k)
        for p in range(len(limits) // 2):
            a, b, sign = _ascending(read(limits, 2 * p, 0), read(limits, 2 * p, 1))
            i = last_at_most(t, first, last, a)
            j = max(last_at_most(t, first, last, b), i)
            # One lane runs from a to the end of its piece, the other from the start of b's.
            ends[0], ends[1] = a, (read(t, j, 0) if i < j else b)
            ends[2], ends[3] = (read(t, i, 1) if i < j else b), b
            for o in range(width):
                for r in range(k + 1):
                    d[r] = read(c, (i * width, j * width), (r - k) * width + o)
                starts, stops = read(ends, (0, 1), 0), read(ends, (2, 3), 0)
                write(ends, (4, 5), 0, _piece_integral(t, (i, j), k, starts, stops, d))
                after, until = 2 * ((min(i + 1, j) - k) * width + o), 2 * ((j - k) * width + o)
                between = read(sums, until, 0) - read(sums, after, 0)
                between += read(sums, until, 1) - read(sums, after, 1)
                write(out, p * width, o, sign * (ends[4] + between + ends[5]))

    return integrate

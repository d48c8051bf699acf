"""Builds the search table that `layout` describes."""

import numpy as np

from fastbspline.kernels import layout
from fastbspline.kernels.hints import variable
from fastbspline.kernels.layout import BREAKS, WINDOW
from fastbspline.kernels.primitives import from_bits, read_word, to_bits, write, write_word
from fastbspline.kernels.search import BucketMap, bucket_of
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, IndicesOut, inlined, kernel

_EXPONENT = 0x7FF << 52
_SPARE_BUCKETS = 64
_SAMPLES = 64
# Knots within this share of a cell of their lattice points leave few points in doubt.
_LATTICE_TOLERANCE = 1e-4
# The C kernel counts cells in 32 bits.
_MOST_CELLS = 2.0**30


def search_length(pieces: int) -> int:
    """Floats in the search table of at most that many pieces."""
    words = (pieces + 4) + (2 * pieces + _SPARE_BUCKETS + 3)
    return BREAKS + pieces + 3 + WINDOW + (words + 1) // 2


@inlined
def _fit_buckets(origin: float, lo: float, hi: float, budget: int) -> BucketMap:
    """The finest map from `origin` with `budget` buckets in the domain, and one beyond each end."""
    near, far = to_bits(abs(lo - origin)), to_bits(abs(hi - origin))
    if far < near:
        near, far = far, near
    shift = 0
    while (far - near) >> shift >= budget:
        shift += 1
    inner = from_bits(max(near - (1 << shift), 1))
    outer = from_bits(min(far, _EXPONENT - (1 << shift)) + (1 << shift))
    if origin < lo:
        return origin, inner, outer, to_bits(inner), shift
    return origin, -outer, -inner, to_bits(-inner), shift


@inlined
def _crowding(mapping: BucketMap, breaks: Floats) -> int:
    """About the number of bisection steps that a sample of the pieces would need."""
    steps = 0
    for i in range(1, len(breaks), len(breaks) // _SAMPLES + 1):
        bucket, reach = bucket_of(mapping, breaks[i]), WINDOW - 1
        while i + reach < len(breaks) and bucket_of(mapping, breaks[i + reach]) == bucket:
            steps += 1
            reach *= 2
    return steps


@inlined
def _choose_buckets(breaks: Floats, pieces: int) -> BucketMap:
    """The least crowded of three maps: linear, and logarithmic from either end."""
    lo, hi = breaks[0], breaks[pieces + 1]
    first_gap = breaks[2] - lo
    last_gap = hi - breaks[pieces]
    # From this far off, the whole domain has one exponent, in which bit patterns are linear.
    far_off = 2 * from_bits((to_bits(hi - lo) & _EXPONENT) + (1 << 52))
    origins = (lo - far_off, lo - 4 * first_gap, hi + 4 * last_gap)
    best, least = (0.0, 0.0, 0.0, 0, 0), 1 << 62
    for origin in origins:
        mapping = _fit_buckets(origin, lo, hi, 2 * pieces + _SPARE_BUCKETS)
        steps = _crowding(mapping, breaks)
        if steps < least:
            best, least = mapping, steps
        if least <= 2:
            break
    return best


@inlined
def _fill_buckets(search: FloatsOut, start: int, mapping: BucketMap, breaks: Floats) -> int:
    """Give each bucket the number of breaks before it, and return the most in one bucket."""
    low, high = bucket_of(mapping, -np.inf), bucket_of(mapping, np.inf)
    count = max(low, high) + 1
    for bucket in range(count):
        write_word(search, start + bucket, 0)
    for i in range(len(breaks)):
        write_word(search, start + bucket_of(mapping, breaks[i]), i + 1)
    before, most, direction = 0, 0, 1 if low <= high else -1
    for i in range(count):
        at = start + low + i * direction
        through = max(before, read_word(search, at))
        write_word(search, at, before)
        most = max(most, through - before)
        before = through
    return most


@inlined
def _fit_lattice(search: FloatsOut, lo: float, inner: Floats, hi: float) -> None:
    """Measure how near the inner breaks are to equal spacing. The end pieces may be longer."""
    origin = inner[0] if len(inner) else lo
    scale = (len(inner) - 1) / (inner[-1] - origin) if len(inner) > 1 else 1 / (hi - lo)
    worst = 0.0 if (hi - lo) * scale < _MOST_CELLS else 1.0
    for i in range(len(inner)):
        miss = abs((inner[i] - origin) * scale - i)
        if not miss < _LATTICE_TOLERANCE:
            worst = 1.0
            break
        worst = max(worst, miss)
    search[layout.LATTICE_ORIGIN] = origin
    search[layout.LATTICE_SCALE] = scale
    # A point is sure of its row within this distance of the middle of a cell.
    search[layout.LATTICE_MARGIN] = 0.5 - worst - 1e-15 * (len(inner) + 8)


@kernel
def clamp_ends(lo: float, inner: Floats, hi: float, t: FloatsOut) -> None:
    """Put `inner` in the middle of t, and fill the rest with the ends."""
    copies = (len(t) - len(inner)) // 2
    for i in range(copies):
        t[i], t[len(t) - 1 - i] = lo, hi
    for i in range(len(inner)):
        write(t, copies, i, inner[i])


@kernel
def spans_under(t: Floats, k: int, x: Floats, spans: IndicesOut) -> int:
    """List the end spans and those under sorted points, in order and once each, and count them."""
    first, last = k, len(t) - k - 2
    while t[first] == t[first + 1]:
        first += 1
    while t[last] == t[last + 1]:
        last -= 1
    spans[0], count, span = first, 1, first
    for p in range(len(x) + 1):
        point = x[p] if p < len(x) else np.inf
        if span < last and t[span + 1] <= point:
            reach = 1
            while span + reach <= last and t[span + reach] <= point:
                span, reach = span + reach, 2 * reach
            while reach > 1:
                reach >>= 1
                ahead = min(span + reach, last)
                span = ahead if t[ahead] <= point else span
            spans[count] = span
            count += 1
    return count


@kernel
def build_search(t: Floats, k: int, rule: int, chosen: Indices, search: FloatsOut) -> None:
    """Index the non-empty spans among `chosen` (ascending), or among all if it is empty."""
    candidates = len(chosen) if len(chosen) else len(t) - 2 * k - 1
    spans = 2 * (BREAKS + candidates + 3 + WINDOW)
    buckets = spans + candidates + 4
    breaks = search[BREAKS:]
    pieces = variable(0)
    for i in range(candidates):
        span = int(chosen[i]) if len(chosen) else k + i
        if t[span] < t[span + 1]:
            breaks[pieces + 1] = t[span]
            write_word(search, spans + pieces + 2, span)
            pieces += 1
    lo, hi = t[k], t[len(t) - k - 1]
    breaks[0], breaks[1] = lo, np.nextafter(lo, np.inf)
    breaks[pieces + 1], breaks[pieces + 2] = hi, np.nextafter(hi, np.inf)
    for i in range(WINDOW):
        breaks[pieces + 3 + i] = np.nan
    for i in range(2):
        write_word(search, spans + i, read_word(search, spans + 2))
        write_word(search, spans + pieces + 2 + i, read_word(search, spans + pieces + 1))

    mapping = _choose_buckets(breaks[: pieces + 3], pieces)
    most = _fill_buckets(search, buckets, mapping, breaks[: pieces + 3])
    step = 1
    while 2 * step + WINDOW <= most:
        step *= 2
    _fit_lattice(search, lo, breaks[2 : pieces + 1], hi)

    search[layout.LO], search[layout.HI], search[layout.ROWS] = lo, hi, pieces + 4
    search[layout.ORIGIN], search[layout.LOWEST], search[layout.HIGHEST] = mapping[:3]
    search[layout.BASE] = from_bits(mapping[3])
    words = (k, rule, pieces, mapping[4], step, spans, buckets)
    for i in range(len(words)):
        write_word(search, layout.DEGREE + i, words[i])

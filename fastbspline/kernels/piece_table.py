"""Builds the piece table that `layout` describes: a Taylor polynomial for each row."""

import functools
from collections.abc import Callable

from fastbspline.kernels.layout import (
    HI,
    LO,
    PERIODIC,
    PIECES,
    POLYNOMIAL,
    RULE,
    SPANS,
    compiled_row_length,
    outside_factor,
)
from fastbspline.kernels.primitives import (
    At,
    Lanes,
    from_bits,
    multiply_add,
    read,
    read_pairs,
    read_word,
    scratch,
    to_bits,
    write,
    write_pairs,
)
from fastbspline.kernels.quads import four_from, spans_of, times
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel


@inlined
def _place_rows(search: Floats, t: Floats, k: int, length: int, pieces: FloatsOut) -> None:
    """Set each row's centre and scale, and clear its padding.

    About its midpoint a piece loses the fewest digits; about its left knot a line is exact there.
    The scale is a power of two near 2 / length, so it adds no rounding and no power overflows.
    It stops short of making the distance to a neighbouring knot overflow.
    """
    rows, spans = read_word(search, PIECES) + 4, read_word(search, SPANS)
    for row in range(rows):
        span = read_word(search, spans + row)
        left = read(t, span, 0)
        gap = read(t, span, 1) - left
        support = read(t, span, k) - read(t, span, min(1 - k, 0))
        exponent = max(to_bits(gap) >> 52, (to_bits(support) >> 52) - 1000, 2)
        write(pieces, row * length, length - 1, 0.0)
        write(pieces, row * length, 0, left + 0.5 * gap if k > 1 else left)
        write(pieces, row * length, 1, from_bits((2047 - exponent) << 52))
    for row in range(2):
        write(pieces, row * length, 0, search[LO])
        write(pieces, (rows - 1 - row) * length, 0, search[HI])


@inlined
def _expand(t: Floats, spans: At, k: int, centre: Lanes, scale: Lanes, d: Lanes) -> None:
    """De Boor's recurrence on polynomials in u = (x - centre) * scale.

    d[j * (k + 1) + i] is the term in u^j of point i. The k + 1 points start as constants, and
    point 0 ends as the piece. Each step is a convex combination, so rounding errors do not grow;
    taking derivatives at the centre instead multiplies them by up to 2^k.
    """
    for stage in range(k):
        for i in range(k):
            if i < k - stage:
                left = read(t, spans, i + 1 - k + stage)
                slope = 1.0 / ((read(t, spans, i + 1) - left) * scale)
                share = (centre - left) * scale * slope
                lower = d[i + 1] - d[i]
                d[i] = multiply_add(share, lower, d[i])
                for j in range(1, k):
                    if j <= stage:
                        at = j * (k + 1) + i
                        step = d[at + 1] - d[at]
                        d[at] = multiply_add(slope, lower, multiply_add(share, step, d[at]))
                        lower = step
                d[(stage + 1) * (k + 1) + i] = slope * lower


@inlined
def _finish_ends(
    search: Floats,
    t: Floats,
    c: Floats,
    k: int,
    width: int,
    step: int,
    length: int,
    pieces: FloatsOut,
) -> None:
    """Make a clamped right end exact, and apply the extrapolation rule to the outer rows."""
    last = read_word(search, PIECES) + 3
    span, rule = read_word(search, read_word(search, SPANS) + last), read_word(search, RULE)
    if k > 0 and t[span + 1] == t[span + k]:
        for i in range(2 * width):
            value = c[(span - k) * step + k * width + i % width]
            write(pieces, (last - i // width) * length + 2, i % width, value)
    if rule in (POLYNOMIAL, PERIODIC):
        return
    for i in range((k + 1) * width):
        factor = outside_factor(rule, i // width)
        if factor != 1:
            write(pieces, 2, i, factor)
            write(pieces, last * length + 2, i, factor)


@functools.cache
def piece_builder(
    k: int, scalar: bool = False
) -> Callable[[Floats, Floats, Floats, int, int, int, FloatsOut], None]:
    """The kernel that fills the piece table of a spline of degree k, four rows at a time.

    Rows have `length` floats. The `scalar` kernel is for a spline of one output, and is quicker.
    Each piece finds its coefficients `step` floats after those of the span before: `width` for a
    spline. With step 0 and the identity for c, the outputs are the k + 1 B-splines of each piece.
    """

    @kernel
    def build_pieces(
        search: Floats, t: Floats, c: Floats, width: int, step: int, length: int, pieces: FloatsOut
    ) -> None:
        d = scratch((k + 1) * (k + 1), read(t, (0, 0, 0, 0), 0))
        count = read_word(search, PIECES) + 4
        if scalar:
            width, step, length = 1, 1, compiled_row_length(k, 1)
        _place_rows(search, t, k, length, pieces)
        for start in range(0, count, 4):
            rows = four_from(start, count)
            spans, at = spans_of(search, rows), times(rows, length)
            centre, scale = read_pairs(pieces, at)
            for output in range(width):
                for j in range(k + 1):
                    d[j] = read(c, times(spans, step), j * width - k * step + output)
                _expand(t, spans, k, centre, scale, d)
                paired = (k + 1) & -2 if scalar else 0
                for j in range(0, paired, 2):
                    write_pairs(pieces, at, 2 + j, d[j * (k + 1)], d[(j + 1) * (k + 1)])
                for j in range(paired, k + 1):
                    write(pieces, at, 2 + j * width + output, d[j * (k + 1)])
        _finish_ends(search, t, c, k, width, step, length, pieces)

    return build_pieces

"""From a point to (first index, k + 1 weights), and from those to values and sparse rows."""

import functools
from collections.abc import Callable
from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.hints import constant_or
from fastbspline.kernels.layout import (
    BLOCK,
    DEGREE,
    HI,
    LINEAR,
    LO,
    PERIODIC,
    POLYNOMIAL,
    RULE,
    SPANS,
    outside_factor,
)
from fastbspline.kernels.primitives import (
    At,
    Lanes,
    if_less,
    load,
    multiply_add,
    read,
    read_word,
    scratch,
    spread,
    store,
    write,
    write_pairs,
)
from fastbspline.kernels.quads import four_from, times
from fastbspline.kernels.search import locate_block
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, IndicesOut, inlined, kernel

_OUTPUTS_AT_ONCE = 8


@inlined
def cox_de_boor(
    t: Floats, span: At, k: int, nu: int, x: Lanes, x_last: Lanes, unit: float, b: Lanes
) -> None:
    """Derivative nu, per `unit` of x, of the k + 1 B-splines on a span, each times b[0].

    At degree p, B_(i,p-1) hands the share (x - t_i) / (t_(i+p) - t_i) of itself to B_(i,p) and the
    rest to B_(i-1,p). The smaller part is computed and the larger is what remains, so both are
    accurate, never negative, and exact at a knot. The last nu steps differentiate instead. The
    last step is taken at `x_last`, which is x unless the caller wants the blossom.
    """
    for p in range(1, k + 1):
        at = x_last if p == k else x
        carried = spread(0.0, x)
        for r in range(k):
            if r >= p:
                break
            left, right = read(t, span, r + 1 - p), read(t, span, r + 1)
            if p + nu <= k:
                behind, ahead = at - left, right - at
                small = if_less(behind, ahead, behind, ahead) / (right - left) * b[r]
                large = b[r] - small
                b[r] = carried + if_less(behind, ahead, large, small)
                carried = if_less(behind, ahead, small, large)
            else:
                slope = (p * unit) / (right - left) * b[r]
                b[r] = carried - slope
                carried = slope
        b[p] = carried


@inlined
def weights_under_rule(
    search: Floats, t: Floats, span: At, k: int, nu: int, x: Lanes, b: Lanes
) -> None:
    """`cox_de_boor` with the table's extrapolation rule, for x that is already wrapped."""
    rule, lo, hi = read_word(search, RULE), search[LO], search[HI]
    inner = last = x
    outside = 1.0 if nu <= k else 0.0
    if rule != POLYNOMIAL and rule != PERIODIC:
        inner = last = if_less(x, lo, lo, if_less(hi, x, hi, x))
        if rule == LINEAR and nu == 0:
            # The blossom at (e, ..., e, e + k d) is the tangent at e, a distance d away.
            last = inner + k * (x - inner)
        outside *= outside_factor(rule, nu)
    inside = if_less(x, np.inf, 1.0 if nu <= k else 0.0, np.nan)
    b[0] = if_less(x, lo, outside, if_less(hi, x, outside, inside))
    cox_de_boor(t, span, k, nu, inner, last, 1.0, b)


@functools.cache
def weight_finder(
    degree: int, differentiates: bool
) -> Callable[[Floats, Floats, int, Floats, IndicesOut, FloatsOut], None]:
    """The kernel that gives each point its first index and weights. See `constant_degree`."""

    @kernel
    def find_weights(
        search: Floats, t: Floats, nu: int, x: Floats, first: IndicesOut, weights: FloatsOut
    ) -> None:
        k = constant_or(degree, read_word(search, DEGREE))
        b, spare = scratch(k + 1, read(t, (0, 0, 0, 0), 0)), scratch(BLOCK, 0.0)
        spans, nu = read_word(search, SPANS), nu if differentiates else 0
        for start in range(0, len(x), BLOCK):
            points, found = x[start : start + BLOCK], first[start : start + BLOCK]
            if locate_block(search, points, spare, found):
                points = spare[: len(points)]
            for p in range(len(points)):
                found[p] = read_word(search, spans + int(found[p])) - k
            for p in range(0, len(points), 4):
                at = four_from(p, len(points))
                span = (
                    found[np.uint32(at[0])] + k,
                    found[np.uint32(at[1])] + k,
                    found[np.uint32(at[2])] + k,
                    found[np.uint32(at[3])] + k,
                )
                weights_under_rule(search, t, span, k, nu, read(points, at, 0), b)
                to = times(at, k + 1)
                for j in range(0, k, 2):
                    write_pairs(weights, to, start * (k + 1) + j, b[j], b[j + 1])
                if k % 2 == 0:
                    write(weights, to, start * (k + 1) + k, b[k])

    return find_weights


@kernel
def sample_pieces(
    t: Floats, k: int, nu: int, first: Indices, shares: Floats, weights: FloatsOut
) -> None:
    """The weights at each share of the way along each piece.

    Knots are measured from the piece's own, so that a far origin does not round the points.
    """
    near = scratch(2 * k + 2, 0.0)
    for piece in range(len(first)):
        for i in range(len(near)):
            near[i] = t[first[piece] + i] - t[first[piece] + k]
        for node in range(len(shares)):
            b, x = weights[(piece * len(shares) + node) * (k + 1) :], shares[node] * near[k + 1]
            b[0] = 1.0
            cox_de_boor(near, k, k, nu, x, x, 1.0, b)


@inlined
def combination(
    weights: Floats, b: int, k: int, c: Floats, at: int, width: int, count: int
) -> Lanes:
    """`count` outputs of sum_j weights[b + j] c[at + j * width]."""
    value = read(weights, b, 0) * load(c, at, count)
    for j in range(1, k + 1):
        value = multiply_add(read(weights, b, j), load(c, at + j * width, count), value)
    return value


@functools.cache
def combiner(degree: int) -> Callable[[int, Indices, Floats, Floats, int, int, FloatsOut], None]:
    """The kernel out[line, p] = sum_j weights[p, j] c[line, first[p] + j], of `width` floats."""

    @kernel
    def combine(
        any_k: int,
        first: Indices,
        weights: Floats,
        c: Floats,
        lines: int,
        width: int,
        out: FloatsOut,
    ) -> None:
        k, count = constant_or(degree, any_k), _OUTPUTS_AT_ONCE
        for line in range(lines):
            start, to = line * (len(c) // lines), line * len(first) * width
            if width == 1:
                for p in range(len(first)):
                    store(
                        out,
                        to + p,
                        combination(weights, p * (k + 1), k, c, start + first[p], 1, 1),
                    )
                continue
            for p in range(len(first)):
                at, b = start + first[p] * width, p * (k + 1)
                if width >= count:
                    for chunk in range(0, width, count):
                        i = min(chunk, width - count)
                        store(out, to + i, combination(weights, b, k, c, at + i, width, count))
                else:
                    for i in range(width):
                        store(out, to + i, combination(weights, b, k, c, at + i, width, 1))
                to += width

    return combine


@inlined
def drop_padding(first: int, k: int, size: int, b: FloatsOut) -> int:
    """Renumber a window of the padded basis of the "zero" rule, and slide it off the padding."""
    kept = max(min(first - k, size - k - 1), 0)
    slide = kept - (first - k)
    if slide != 0 or size <= k:
        for step in range(k + 1):
            j = step if slide >= 0 else k - step
            real = 0 <= j + slide <= k and kept + j < size
            b[j] = b[j + slide] if real else 0.0 * b[j]
    return kept


@kernel
def drop_all_padding(k: int, size: int, first: IndicesOut, weights: FloatsOut) -> None:
    for p in range(len(first)):
        first[p] = drop_padding(int(first[p]), k, size, weights[p * (k + 1) : (p + 1) * (k + 1)])


@functools.cache
def column_writer(degree: int, bits: int) -> Callable[..., None]:
    """The kernel that writes CSR column indices of that many bits, wrapping round at `size`."""

    @kernel
    def write_columns(
        any_k: int,
        size: int,
        first: Indices,
        columns: Annotated[NDArray[np.integer], numba.types.Integer.from_bitwidth(bits)[::1]],
    ) -> None:
        k = constant_or(degree, any_k)
        wraps = 0
        for p in range(len(first)):
            wraps |= first[p] + k >= size
            for j in range(k + 1):
                columns[np.uint64(p * (k + 1) + j)] = first[p] + j
        if wraps:
            for i in range(len(columns)):
                if columns[i] >= size:
                    columns[i] %= size

    return write_columns

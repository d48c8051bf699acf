"""A tensor-product spline on a product of axes, contracted one axis at a time."""

import math
from collections.abc import Sequence

from numpy import empty, int32

from fastbspline.kernels.cox_de_boor import combiner
from fastbspline.kernels.layout import constant_degree
from fastbspline.runtime.compile import Floats, Indices, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import Numbers, flat
from fastbspline.splines.knots import Knots
from fastbspline.splines.output import new_result, require_room

# Less work than this is never worth a second thread.
_FEW_TERMS = 2**18
# A smaller table is contracted before it is cropped.
_FEW_COEFFICIENTS = 2**15

#: For each coordinate along an axis, its first B-spline, and then the k + 1 weights of each.
Weights = tuple[Indices, Floats]


def evaluate_on_grid(
    axes: Sequence[Knots], c: Numbers, grid: Sequence[Floats], nu: Sequence[int]
) -> Numbers:
    """The values, from padded coefficients."""
    require_room(map(len, grid))
    found = list(map(_weights, axes, grid, nu, strict=True))
    if c.size > _FEW_COEFFICIENTS and all(map(len, grid)):
        c = _cropped(axes, c, found)
    # Axes that shrink the array go first. The first axis has the longest rows, which contract
    # fastest, so it takes the larger array: first of those that shrink it, last of the others.
    growing = []
    for axis, size in enumerate(c.shape[: len(axes)]):
        if len(grid[axis]) < size:
            c = _along(axis, axes[axis].k, c, *found[axis])
        else:
            growing.append(axis)
    for axis in reversed(growing):
        c = _along(axis, axes[axis].k, c, *found[axis])
    return c


def _weights(knots: Knots, x: Floats, nu: int) -> Weights:
    first, weights = empty(len(x), int32), empty(len(x) * (knots.k + 1))
    knots.find_weights(knots.search(), x, nu, first, weights)
    return first, weights


def _cropped(axes: Sequence[Knots], c: Numbers, found: list[Weights]) -> Numbers:
    """The box of coefficients under the grid, if that is a small part. Renumbers `found` to it."""
    firsts = [first for first, _ in found]
    starts = [first.min() for first in firsts]
    stops = [first.max() + knots.k + 1 for first, knots in zip(firsts, axes, strict=True)]
    box = c[*map(slice, starts, stops, strict=True)]
    if 8 * box.size > c.size:
        return c
    for first, start in zip(firsts, starts, strict=True):
        first -= start
    return box.copy()


def _along(axis: int, k: int, c: Numbers, first: Indices, weights: Floats) -> Numbers:
    before, count = c.shape[:axis], len(first)
    out = new_result((*before, count, *c.shape[axis + 1 :]), c.dtype)
    if out.size == 0:
        return out
    lines, results = math.prod(before), flat(out)
    combine, width = unchecked(combiner(constant_degree(k))), len(results) // (lines * count)
    if len(results) * (k + 1) < _FEW_TERMS:
        combine(k, first, weights, flat(c), lines, width, results)
        return out
    given, found = flat(c).reshape(lines, -1), results.reshape(lines, count, -1)

    def some_lines(start: int, stop: int) -> None:
        part = slice(start, stop)
        combine(k, first, weights, flat(given[part]), stop - start, width, flat(found[part]))

    def some_points(start: int, stop: int) -> None:
        part = slice(start, stop)
        combine(
            k, first[part], weights[start * (k + 1) :], given[0], 1, width, flat(found[0, part])
        )

    work, items = (some_lines, lines) if lines > 1 else (some_points, count)
    run_sliced(work, items, 0.1 * (k + 1) * found.size / items)
    return out

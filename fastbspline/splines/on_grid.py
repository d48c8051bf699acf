"""A tensor-product spline on a product of axes, contracted one axis at a time."""

import math
from collections.abc import Sequence

import numpy as np

from fastbspline.kernels.cox_de_boor import combiner
from fastbspline.kernels.layout import constant_degree
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import Numbers, flat
from fastbspline.splines.knots import Knots
from fastbspline.splines.output import new_result

# Less work than this is never worth a second thread.
_FEW_TERMS = 2**18


def evaluate_on_grid(
    axes: Sequence[Knots], c: Numbers, grid: Sequence[Floats], nu: Sequence[int]
) -> Numbers:
    """The values, from padded coefficients."""
    # Axes that shrink the array go first. The first axis has the longest rows, so of the axes that
    # grow it, that one goes last.
    order = sorted(range(len(axes)), key=lambda axis: (len(grid[axis]) >= c.shape[axis], -axis))
    for axis in order:
        c = _along(axis, axes[axis], c, grid[axis], nu[axis])
    return c


def _along(axis: int, knots: Knots, c: Numbers, x: Floats, nu: int) -> Numbers:
    out = new_result((*c.shape[:axis], len(x), *c.shape[axis + 1 :]), c.dtype)
    if out.size == 0:
        return out
    k, lines = knots.k, math.prod(c.shape[:axis])
    first, weights, results = np.empty(len(x), np.int32), np.empty(len(x) * (k + 1)), flat(out)
    knots.find_weights(knots.search(), x, nu, first, weights)
    combine, width = unchecked(combiner(constant_degree(k))), len(results) // (lines * len(x))
    if len(results) * (k + 1) < _FEW_TERMS:
        combine(k, first, weights, flat(c), lines, width, results)
        return out
    given, found = flat(c).reshape(lines, -1), results.reshape(lines, len(x), -1)

    def some_lines(start: int, stop: int) -> None:
        part = slice(start, stop)
        combine(k, first, weights, flat(given[part]), stop - start, width, flat(found[part]))

    def some_points(start: int, stop: int) -> None:
        part = slice(start, stop)
        combine(
            k, first[part], weights[start * (k + 1) :], given[0], 1, width, flat(found[0, part])
        )

    work, count = (some_lines, lines) if lines > 1 else (some_points, len(x))
    run_sliced(work, count, 0.1 * (k + 1) * found.size / count)
    return out

"""Solves the interpolation problem of every line along one axis of a grid.

The solver is quickest on many lines that lie side by side and fit in the cache. Where a grid's
lines do not, a *panel* of them is copied out, solved and copied back. Threads share the panels.
"""

import math

import numpy as np

from fastbspline.fitting.collocation import Collocation
from fastbspline.fitting.triangle import NOTHING
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import Numbers, flat

# A panel fits in the second cache. Unless it is then too small, it is a 16th of the grid at most.
_PANEL_FLOATS, _SHARE, _LEAST_FLOATS = 2**15, 16, 2**14
# With fewer floats side by side than this, each row of the solver waits for the one before.
_WIDE = 16


def solve_along(method: Collocation, y: Numbers, axis: int, ndim: int) -> Numbers | None:
    """The coefficients along one of a grid's `ndim` axes, or None if they are unusable.

    After the first axis y is ours, and is overwritten if its rows stay where they are.
    """
    if len(method.sources):
        shape = (*y.shape[:axis], method.knots.size, *y.shape[axis + 1 :])
        require_memory(2 * math.prod(shape), "this table", "Use fewer nodes.")
        c = np.empty(shape, y.dtype)
    else:
        c = y if axis else np.empty(y.shape, y.dtype)
    solve = _at_once if c.nbytes <= 8 * _PANEL_FLOATS else _in_parts
    return c if c.size == 0 or solve(method, y, c, axis, ndim) else None


def _at_once(method: Collocation, y: Numbers, c: Numbers, axis: int, ndim: int) -> bool:
    ends = NOTHING
    if method.ends:
        ends = method.end_values(c.shape[ndim:], c.dtype, math.prod(c.shape[axis + 1 : ndim]))
    return method.solve(flat(y), ends, c.strides[axis] // 8, flat(c))


def _in_parts(method: Collocation, y: Numbers, c: Numbers, axis: int, ndim: int) -> bool:
    before, after = math.prod(c.shape[:axis]), math.prod(c.shape[axis + 1 : ndim])
    size, value_shape, floats = c.shape[axis], c.shape[ndim:], c.nbytes // 8
    width = floats // (before * size)
    given, found = y.reshape(before, y.shape[axis], after, -1), c.reshape(before, size, after, -1)
    usable = []

    def in_place(start: int, stop: int) -> None:
        ends = method.end_values(value_shape, c.dtype, after)
        usable.append(method.solve(flat(given[start:stop]), ends, width, flat(found[start:stop])))

    if size * _WIDE > _PANEL_FLOATS or (width >= _WIDE and (before > 1 or after == 1)):
        run_sliced(in_place, before, size * width)
        return all(usable)
    order = (1, 0, 2, 3) if before > 1 else (1, 2, 0, 3)
    given, found = given.transpose(order), found.transpose(order)
    count = found.shape[1]
    panels = min(floats // min(max(floats // _SHARE, _LEAST_FLOATS), _PANEL_FLOATS), count)

    def solve_panel(part: slice) -> bool:
        panel = given[:, part].copy()
        solved = np.empty((size, *panel.shape[1:]), c.dtype) if len(method.sources) else panel
        ends = method.end_values(value_shape, c.dtype, math.prod(panel.shape[1:3]))
        is_usable = method.solve(flat(panel), ends, panel[0].nbytes // 8, flat(solved))
        found[:, part] = solved
        return is_usable

    def by_panels(start: int, stop: int) -> None:
        for i in range(start, stop):
            usable.append(solve_panel(slice(count * i // panels, count * (i + 1) // panels)))

    run_sliced(by_panels, panels, floats / panels)
    if axis == 0 and not all(usable):
        # A swing counts against all the data, of which a panel may hold only the smallest.
        return _at_once(method, y, c, axis, ndim)
    return all(usable)

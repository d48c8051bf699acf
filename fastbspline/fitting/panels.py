"""Solves the interpolation problem of every line along one axis of a grid.

The solver is quickest on many lines that lie side by side and fit in the cache. Where a grid's
lines do not, a *panel* of them is copied out, solved and copied back. Threads share the panels.
"""

import math

import numpy as np

from fastbspline.fitting.collocation import Collocation
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import Numbers, flat

# A panel fits in the second cache. Unless it is then too small, it is a 16th of the grid at most.
_PANEL_FLOATS, _SHARE, _LEAST_FLOATS = 2**15, 16, 2**14
# With fewer floats side by side than this, each row of the solver waits for the one before.
_WIDE = 16


def solve_along(method: Collocation, y: Numbers, c: Numbers, axis: int, ndim: int) -> bool:
    """Fill c, which may be y, for a grid of `ndim` axes. False if it is unusable."""
    before, after = math.prod(c.shape[:axis]), math.prod(c.shape[axis + 1 : ndim])
    size, value_shape, floats = c.shape[axis], c.shape[ndim:], c.nbytes // 8
    width = floats // (before * size)

    def at_once() -> bool:
        return method.solve(flat(y), method.end_values(value_shape, c.dtype, after), width, flat(c))

    if floats <= _PANEL_FLOATS:
        return at_once()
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
        return at_once()
    return all(usable)

"""Interpolates a long line once, in overlapping windows that stay in the cache.

The pull of a site on a coefficient falls geometrically with their distance (Demko, 1977). So the
middle of a window's own interpolant is that of the whole line, as a rule to the last bit. Where
two windows agree on the k coefficients after their seam, the joined spline meets every equation
as well as they do. Where they do not, the line is solved whole.
"""

from typing import Any

import numpy as np

from fastbspline.fitting.collocation import Collocation, require_room_for
from fastbspline.fitting.end_conditions import fixed_derivatives
from fastbspline.kernels.layout import MAX_TABLE_DEGREE
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import COMPLEX, Numbers
from fastbspline.splines.knots import Knots, Rule
from fastbspline.splines.sites import Order

# The sites that a window answers for.
_OWN = 2**15
# It shares k times so many with each neighbour. Over those, the tail of a spike underflows.
_MARGIN = 224
# Or it sticks at a few of the least floats, where each step rounds it back up.
_UNDERFLOWN = 1e-320
# With more bytes at a site, copying them out of the windows costs more than the windows save.
_WIDEST = 64


def suits_windows(sites: int, k: int, bc: Any) -> bool:
    return sites >= 2 * _OWN and 1 < k <= MAX_TABLE_DEGREE and bc != "periodic"


class Windows:
    """A `Collocation` that keeps no factors. Its `knots` come with the coefficients."""

    knots: Knots

    def __init__(self, x: Floats, order: Order, k: int, bc: Any, rule: Rule) -> None:
        require_room_for(len(x), k)
        self._x, self._order, self._k, self._rule = x, order, k, rule
        self._bc: Any = bc if bc == "not-a-knot" else fixed_derivatives(bc, k)

    def coefficients(self, y: Numbers) -> Numbers | None:
        if y[0].nbytes <= _WIDEST and (c := self._joined(y)) is not None:
            return c
        whole = Collocation(self._x, self._order, self._k, self._bc, self._rule, "x")
        self.knots = whole.knots
        return whole.coefficients(y)

    def _joined(self, y: Numbers) -> Numbers | None:
        sites, k = len(self._x), self._k
        ends = [] if self._bc == "not-a-knot" else [*self._bc[0], *self._bc[1]]
        size, count = sites + len(ends), sites // _OWN
        is_complex = any(value.dtype == COMPLEX for _, value in ends)
        t = np.empty(size + k + 1)
        c = np.empty((size, *y.shape[1:]), COMPLEX if is_complex else y.dtype)
        seams: list[tuple[int, Numbers]] = []

        def solve(first: int, beyond: int) -> None:
            for i in range(first, beyond):
                start, stop = sites * i // count, sites * (i + 1) // count
                offset = max(start - k * _MARGIN, 0)
                if (found := self._window(y, slice(offset, stop + k * _MARGIN))) is None:
                    return
                own = slice(start, stop if stop < sites else len(t))
                local = slice(start - offset, own.stop - offset)
                t[own], c[own] = found[0][local], found[1][local]
                seams.append((own.stop, found[1][local.stop :][:k].copy()))

        run_sliced(solve, count, _OWN * 4 * k)
        gaps = (np.abs(c[at : at + k] - next_k).max(initial=0) for at, next_k in seams)
        if len(seams) < count or max(gaps) > _UNDERFLOWN:
            return None
        self.knots = Knots(t, k, self._rule)
        return c

    def _window(self, y: Numbers, part: slice) -> tuple[Floats, Numbers] | None:
        """The knots and coefficients through those sites alone. The whole line reports errors."""
        try:
            window = Collocation(self._x[part], None, self._k, self._bc, "polynomial", "x")
            c = window.coefficients(y[part if self._order is None else self._order[part]])
        except ValueError:
            return None
        return None if c is None else (window.knots.t, c)

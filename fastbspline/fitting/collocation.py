"""Interpolation along one axis: the knots, and the banded system factored once."""

import functools
import math
from typing import Any

import numpy as np
from numpy import empty

from fastbspline.bases.bspline import periodic_knots
from fastbspline.fitting.end_conditions import Derivative, fixed_derivatives, require_determined
from fastbspline.kernels.collocation import Solver, end_row, factorer, solver
from fastbspline.kernels.layout import MAX_TABLE_DEGREE
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, unchecked
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import COMPLEX, FLOAT, Numbers, flat
from fastbspline.splines.knots import Knots, Rule, clamped_knots, require_knot_count
from fastbspline.splines.sites import Order, require_count

_NO_FLOATS = empty(0)
_IN_ORDER = empty(0, np.int32)
# With more conditions at one end, errors can grow by a factor at each site.
_MOST_GROWTH = 1e8
_FEW = 1000


@functools.cache
def _compiled_factorer(constants: tuple[int, int]) -> Any:
    return unchecked(factorer(constants))


@functools.cache
def _compiled_solver(constants: tuple[int, int], scalar: bool) -> Solver:
    solve: Solver = unchecked(solver(constants, scalar))
    return solve


def require_room_for(sites: int, k: int) -> None:
    require_knot_count(sites + 2 * k + 1)
    require_memory((sites + k) * (k + 2), "interpolation", "Lower the degree.")


def per_unit(derivative: Numbers, unit: float, nu: int) -> Numbers:
    largest = np.abs(derivative).max(initial=0)
    if largest and nu * math.log10(unit) + math.log10(largest) > 305:
        raise ValueError(f"the derivative {derivative} in bc overflows over a gap of {unit}.")
    return functools.reduce(np.multiply, [unit] * nu, derivative)


class Collocation:
    """The map from values at the sites x to the coefficients of their interpolant.

    The knots are those of SciPy's ``make_interp_spline``. `kernels.collocation` describes
    `factors`, `lead`, `sources`, `ends` and `closure`.
    """

    __slots__ = (
        "closure",
        "constants",
        "ends",
        "factors",
        "is_complex",
        "knots",
        "lead",
        "sources",
    )

    def __init__(self, x: Floats, order: Order, k: int, bc: Any, rule: Rule, name: str) -> None:
        if len(x) > _FEW:
            require_room_for(len(x), k)
        self.lead, self.closure, self.is_complex = k // 2, _NO_FLOATS, False
        self.ends: list[Numbers] = []
        if bc == "not-a-knot":
            self._not_a_knot(x, k, rule, name)
        elif bc == "periodic":
            self._periodic(x, k, rule, name)
        else:
            self._with_derivatives(x, k, *fixed_derivatives(bc, k), rule, name)
        if order is not None:
            rows = self.sources if len(self.sources) else np.arange(len(x))
            self.sources: Indices = np.where(rows < 0, rows, order[rows.clip(0)]).astype(np.int32)

    def _not_a_knot(self, x: Floats, k: int, rule: Rule, name: str) -> None:
        require_count(x, max(k + 1, 2), k, name)
        if k == 0:
            # The last site needs a piece of its own, however short.
            t = np.append(x, np.nextafter(x[-1], np.inf))
            if rule == "periodic" and (before := np.nextafter(x[-1], -np.inf)) > x[-2]:
                # Beyond the site, that piece would lengthen the period.
                t[-2:] = before, x[-1]
        else:
            places = x if k % 2 else 0.5 * (x[:-1] + x[1:])
            dropped = (k + 1) // 2
            t = clamped_knots(x.item(0), places[dropped:-dropped], x.item(-1), k)
        self.knots, self.sources = Knots(t, k, rule), _IN_ORDER
        self._factor(x, 0, empty(len(x) * (k + 1)), name)

    def _periodic(self, x: Floats, k: int, rule: Rule, name: str) -> None:
        """Rows that set k coefficients outright stand in for the k conditions that close it."""
        require_count(x, 2, k, name)
        breaks, lead, sites = x.copy(), self.lead, len(x) - 1
        if k == 0:
            breaks, sites = np.insert(x, -1, np.nextafter(x[-1], -np.inf)), len(x)
        elif k % 2 == 0:
            breaks[1:-1] -= np.diff(x)[:-1] / 2
        self.knots = Knots(periodic_knots(breaks, k), k, rule)
        free = ~np.arange(k)
        self.sources = np.concatenate([free[:lead], np.arange(sites), free[lead:]], dtype=np.int32)
        a = np.zeros((sites + k, k + 1))
        a[:lead], a[sites + lead :] = np.eye(k + 1)[:lead], np.eye(k + 1)[lead + 1 :]
        self._factor(x[:-1], lead, flat(a), name)
        if k > 0:
            response = empty((sites + k, k))
            self.solve(np.zeros(sites * k), flat(np.eye(k)), k, flat(response))
            self.closure = flat(np.linalg.inv(response[sites:] - response[:k]))
        self.ends = [np.zeros(())] * k

    def _with_derivatives(
        self,
        x: Floats,
        k: int,
        left: list[Derivative],
        right: list[Derivative],
        rule: Rule,
        name: str,
    ) -> None:
        """From each end inward come the value's row, and then the derivatives' by order."""
        require_count(x, 2, k, name)
        require_determined([fixed.order for fixed in left + right], len(x), k, name)
        t = clamped_knots(x[0], x[1:-1], x[-1], k)
        self.knots, self.lead = Knots(t, k, rule), len(left)
        size, last = self.knots.size, len(x) - 1
        a = np.zeros((size, k + 1))
        a[0, 0] = a[-1, -1] = 1.0
        self.sources = np.arange(-self.lead, size - self.lead, dtype=np.int32)
        self.sources[0], self.sources[-1] = 0, last
        for conditions, site, span, edge, inward in [
            (left, 0, k, 0, 1),
            (right, last, size - 1, size - 1, -1),
        ]:
            unit = t.item(span + 1) - t.item(span)
            for i, (nu, value) in enumerate(conditions, 1):
                end_row(t, k, span, x[site], nu, unit, a[edge + i * inward])
                self.sources[edge + i * inward] = ~len(self.ends)
                self.ends.append(per_unit(value, unit, nu))
                self.is_complex |= value.dtype == COMPLEX
        self._factor(x[1:-1], self.lead + 1, flat(a), name)
        if abs(len(left) - len(right)) > 1:
            self._require_stable(len(x), name)

    def _factor(self, x: Floats, top: int, a: FloatsOut, name: str) -> None:
        k, self.factors = self.knots.k, a
        # The degree and lead to compile in. Unusual ones share one kernel.
        usual = k <= MAX_TABLE_DEGREE and self.lead == k // 2
        self.constants = (k, self.lead) if usual else (-1, -1)
        if k > 1:
            row = _compiled_factorer(self.constants)(self.knots.t, k, self.lead, x, top, a)
            if row >= 0:
                near = x[np.clip(row - top, 0, len(x) - 1)] if len(x) else self.knots.lo
                raise ValueError(
                    f"interpolation of degree {k} is singular in float64 near {name} = {near}. "
                    "Merge sites that almost coincide, or lower the degree."
                )

    def _require_stable(self, sites: int, name: str) -> None:
        c = empty(self.knots.size)
        self.solve(np.resize([1.0, -1.0], sites), np.zeros(len(self.ends)), 1, c)
        if not np.abs(c).max() < _MOST_GROWTH:
            raise ValueError(
                f"bc has {self.lead} conditions at the left and {len(self.ends) - self.lead} at "
                f"the right, so rounding errors grow along {name} until they swamp the spline. "
                "Share the conditions evenly between the ends."
            )

    def end_values(self, shape: tuple[int, ...], dtype: np.dtype[Any], copies: int = 1) -> Floats:
        """The flat right-hand sides of the end rows, for `copies` values of that shape a site."""
        if not self.ends:
            return _NO_FLOATS
        rows = empty((len(self.ends), copies, *shape), dtype)
        for i, value in enumerate(self.ends):
            try:
                rows[i] = np.broadcast_to(value, shape) if value.ndim else value
            except ValueError:
                raise ValueError(
                    f"a value in bc has shape {value.shape}, but each site has shape {shape}."
                ) from None
        return flat(rows)

    def solve(self, y: Floats, ends: Floats, width: int, c: FloatsOut) -> bool:
        """Fill c from y, both with `width` floats at each site. False if c is unusable."""
        k, closure = self.knots.k, self.closure
        spare = empty(k * width) if len(closure) else closure
        solve = _compiled_solver(self.constants, len(c) == self.knots.size)
        return solve(self.factors, k, self.lead, width, self.sources, ends, closure, spare, y, c)

    def coefficients(self, y: Numbers) -> Numbers | None:
        """The coefficients for y with its sites along axis 0, or None if they are unusable."""
        if self.is_complex:
            y = y.astype(COMPLEX)
        elif y.ndim == 1 and y.dtype is FLOAT:
            c = empty(self.knots.size)
            return (
                c
                if self.solve(y, self.end_values((), FLOAT) if self.ends else _NO_FLOATS, 1, c)
                else None
            )
        shape = y.shape[1:]
        c = empty((self.knots.size, *shape), y.dtype)
        width = c.nbytes // (8 * len(c))
        finite = not width or self.solve(flat(y), self.end_values(shape, y.dtype), width, flat(c))
        return c if finite else None

"""A validated knot vector with its degree and extrapolation rule, and the search over it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels import layout
from fastbspline.kernels.cox_de_boor import weight_finder
from fastbspline.kernels.scan import LARGEST, first_unsorted
from fastbspline.kernels.search import wrap_points
from fastbspline.kernels.search_table import build_search, clamp_ends, search_length, spans_under
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, IndicesOut, unchecked
from fastbspline.splines.arrays import (
    Numbers,
    as_integer,
    as_vector,
    find_outside,
    freeze,
    require_finite,
)

Rule = Literal["polynomial", "nan", "linear", "constant", "periodic", "raise", "zero"]
Extrapolate = bool | Rule

RULES: dict[Rule, int] = {
    "polynomial": layout.POLYNOMIAL,
    "nan": layout.NAN,
    "linear": layout.LINEAR,
    "constant": layout.CONSTANT,
    "periodic": layout.PERIODIC,
    "raise": layout.RAISE,
    "zero": layout.ZERO,
}

#: Kernels keep k + 1 numbers on the stack, and the search table counts in 32 bits.
MAX_DEGREE = 2000
MAX_KNOTS = 2**29

_ALL_SPANS = np.empty(0, np.int32)
# Weights are made this many at a time, to be used while they are in the L2 cache.
_WEIGHTS_A_CHUNK = 2**15


def as_rule(extrapolate: Extrapolate) -> Rule:
    """The name of an extrapolation rule."""
    if isinstance(extrapolate, str) and extrapolate in RULES:
        return extrapolate
    if isinstance(extrapolate, (bool, np.bool_)):
        return "polynomial" if extrapolate else "nan"
    raise ValueError(
        f"extrapolate must be True, False or one of {', '.join(map(repr, RULES))}, "
        f"but is {extrapolate!r}."
    )


def as_degree(k: int) -> int:
    """A valid degree."""
    k = as_integer(k, "the degree k")
    if k > MAX_DEGREE:
        raise ValueError(f"the degree k must be at most {MAX_DEGREE}, but is {k}.")
    return k


def require_knot_count(count: int) -> None:
    """Refuse more knots than a search table can index."""
    if count > MAX_KNOTS:
        raise ValueError(f"a spline has at most {MAX_KNOTS:,} knots, but this one needs {count:,}.")


def clamped_knots(lo: float, inner: Floats, hi: float, k: int) -> Floats:
    """`inner` between k + 1 copies of each end."""
    t = np.empty(len(inner) + 2 * k + 2)
    unchecked(clamp_ends)(lo, inner.ravel(), hi, t)
    return t


def greville_abscissae(t: Floats, k: int) -> Floats:
    """Where each coefficient acts: the mean of the inner knots of its B-spline."""
    if k == 0:
        return (t[:-1] + t[1:]) / 2
    return np.convolve(t[1:-1], np.ones(k), "valid") / k


def partial_cost(points: int, width: int = 1) -> int:
    """What tables of just the pieces under some points cost, in pieces of a whole table.

    Such tables are made for each call until they have cost as much as the whole one would.
    """
    return (300 + 5 * points) // width + points


class Knots:
    """Knots, a degree and an extrapolation rule: what splines on one basis share.

    Under ``"zero"`` the kernels see `padded`, which has k more copies of each end knot, so that
    the domain is all of the knots. The functions that this adds have coefficient 0.
    """

    __slots__ = ("_search", "_spent", "hi", "k", "lo", "padded", "rule", "size", "t")

    def __init__(self, t: Floats, k: int, rule: Rule) -> None:
        """Take over valid knots. `checked` is the way in for a user's."""
        freeze(t)
        self.t, self.k, self.rule, self.size = t, k, rule, len(t) - k - 1
        self.padded = np.pad(t, k, mode="edge") if rule == "zero" else t
        self.lo: float = self.padded.item(k)
        self.hi: float = self.padded.item(-k - 1)
        self._search: Floats | None = None
        self._spent = 0

    @classmethod
    def checked(cls, t: ArrayLike, k: int, extrapolate: Extrapolate) -> Knots:
        """Copy and validate what a user gave."""
        t, k, rule = as_vector(t, "t", copy=True), as_degree(k), as_rule(extrapolate)
        require_knot_count(len(t))
        at = unchecked(first_unsorted)(t, LARGEST, True)
        if at >= 0:
            require_finite(t, "t")
            raise ValueError(
                f"knots must not decrease, but t[{at - 1}] = {t[at - 1]} is followed by "
                f"t[{at}] = {t[at]}. Sort them."
            )
        fewest = 1 if rule == "zero" else k + 1
        if len(t) < fewest + k + 1:
            raise ValueError(
                f"degree {k} needs at least {fewest + k + 1} knots, but t has {len(t)}: knots "
                f"t_0..t_m carry coefficients c_0..c_n with m = n + k + 1 (len(t) = len(c) + k + 1)"
                f', and there must be {fewest} or more. Under extrapolate="zero", one is enough.'
            )
        knots = cls(t, k, rule)
        if knots.lo == knots.hi:
            first = 0 if rule == "zero" else k
            raise ValueError(
                f"the domain is empty: t[{first}] and t[{len(t) - 1 - first}] are both {knots.lo}. "
                "Spread the knots, or lower the degree."
            )
        return knots

    def __reduce__(self) -> tuple[object, ...]:
        return Knots.checked, (self.t, self.k, self.rule)

    def pad(self, c: Numbers) -> Numbers:
        """The coefficients that go with `padded`."""
        if self.rule != "zero":
            return c
        return np.pad(c, [(self.k, self.k)] + [(0, 0)] * (c.ndim - 1))

    def unpad(self, c: Numbers) -> Numbers:
        """The inverse of `pad`."""
        return c[self.k : len(c) - self.k] if self.rule == "zero" else c

    def refuse_outside(self, x: Floats, name: str = "x", start: int = 0) -> None:
        """Raise ValueError for a point outside the domain. x[0] is the user's point `start`."""
        at = find_outside(x.ravel(), self.lo, self.hi, True)
        if at >= 0:
            raise ValueError(
                f"{name} = {x[at]} (point {start + at}) is outside the domain "
                f"[{self.lo}, {self.hi}]. Widen the knots, or choose a rule such as "
                'extrapolate="linear" or "constant".'
            )

    def search(self) -> Floats:
        """The search table."""
        if self._search is None:
            self._search = self._index(_ALL_SPANS, len(self.padded) - 2 * self.k - 1)
        return self._search

    def search_near(self, x: Floats) -> Floats:
        """A search table of just the end pieces and those under x."""
        points, spans = x.copy(), np.empty(len(x) + 2, np.int32)
        if self.rule == "periodic":
            wrap_points(self.lo, self.hi, x, points)
        points.sort()
        count = unchecked(spans_under)(self.padded, self.k, points, spans)
        return self._index(spans[:count], count)

    def search_for(self, x: Floats) -> Floats:
        """The cheapest search table that serves x."""
        if self._search is None:
            self._spent += partial_cost(len(x))
            if self._spent < self.size:
                return self.search_near(x)
        return self.search()

    def _index(self, spans: Indices, count: int) -> Floats:
        # Zeros, since the unused parts of a table are exported too.
        table = np.zeros(search_length(count))
        unchecked(build_search)(self.padded, self.k, RULES[self.rule], spans, table)
        return table

    def find_weights(
        self, search: Floats, x: Floats, nu: int, first: IndicesOut, weights: FloatsOut
    ) -> None:
        """Fill in the first of the k + 1 `padded` B-splines at each point, and their values."""
        find = unchecked(weight_finder(layout.constant_degree(self.k), nu > 0))
        find(search, self.padded, min(nu, self.k + 1), x, first, weights)

    def chunks(self, start: int, stop: int) -> Iterator[tuple[slice, IndicesOut, FloatsOut]]:
        """Cut a range of points into slices, each with room for `find_weights` that is reused."""
        order = self.k + 1
        length = max(min(_WEIGHTS_A_CHUNK // order, stop - start), 1)
        first, weights = np.empty(length, np.int32), np.empty(length * order)
        for at in range(start, stop, length):
            count = min(length, stop - at)
            yield slice(at, at + count), first[:count], weights[: count * order]

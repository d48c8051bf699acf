"""Fits to more rows than memory holds."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.options import Constraint, Lam, checked_options
from fastbspline.fitting.penalties import Kind, Order
from fastbspline.fitting.reduction import reduce_rows
from fastbspline.fitting.result import Fit
from fastbspline.fitting.rows import NanPolicy, require_basis, rows_on
from fastbspline.fitting.solvers import solve_triangle
from fastbspline.fitting.triangle import Solver, Triangle


class Accumulator:
    """Takes rows a chunk at a time, in memory that depends on the basis alone.

    It holds the triangle of a QR factorisation, so its fits are those of `fit` on all the rows.
    ``a + b`` holds the rows of both. Threads may add to one accumulator at the same time.

    Examples
    --------
    >>> from fastbspline import BSplineBasis
    >>> total = Accumulator(BSplineBasis.uniform(0, 3, size=2, k=1))
    >>> total.add([0, 1], [1, 3]).add([2, 3], [5, 7]).fit().coef.round(12)
    array([1., 7.])
    """

    __slots__ = ("_basis", "_lock", "_triangle")

    def __init__(self, basis: Basis) -> None:
        require_basis(basis)
        self._basis, self._lock = basis, threading.Lock()
        self._triangle: Triangle | None = None

    @classmethod
    def _holding(cls, basis: Basis, triangle: Triangle | None) -> Accumulator:
        accumulator = cls(basis)
        accumulator._triangle = triangle
        return accumulator

    @property
    def basis(self) -> Basis:
        """The functions to combine."""
        return self._basis

    @property
    def count(self) -> int:
        """The rows of positive weight that it has taken."""
        return 0 if self._triangle is None else self._triangle.row_count

    def add(
        self,
        x: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        nan_policy: NanPolicy = "raise",
    ) -> Accumulator:
        """Take a chunk of rows, as `fit` does, and return self. A refused chunk changes nothing."""
        rows = rows_on(self._basis, x, y, weights, nan_policy).counted()
        if len(rows.x) and not rows.y.size:
            raise ValueError(f"there is nothing to fit: y has shape {rows.y.shape}.")
        if len(rows.x):
            solver: Solver = "qr" if isinstance(self._basis, LocalBasis) else "auto"
            chunk = reduce_rows(self._basis, rows, solver)
            with self._lock:
                self._triangle = _merged(self._triangle, chunk)
        return self

    def __add__(self, other: Accumulator) -> Accumulator:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if not _same(self._basis, other._basis):
            raise ValueError(
                f"accumulators add only on equal bases, but {self._basis!r} and {other._basis!r} "
                "differ in kind, knots or options."
            )
        return self._holding(self._basis, _merged(self._triangle, other._triangle))

    def __radd__(self, other: int) -> Accumulator:
        """0 plus an accumulator is a copy of it, so that `sum` works."""
        if not isinstance(other, int) or other != 0:
            return NotImplemented
        return self._holding(self._basis, self._triangle)

    def fit(
        self,
        *,
        intercept: bool = False,
        penalty: Kind | None = None,
        order: Order = 2,
        lam: Lam = None,
        df: float | None = None,
        constraint: Constraint | None = None,
        solver: Solver = "auto",
    ) -> Fit:
        """The fit to the rows so far, with the options of `fastbspline.fit`. It keeps no rows."""
        options = checked_options(intercept, penalty, order, lam, df, constraint, solver)
        if self._triangle is None:
            raise ValueError("there is nothing to fit: no rows of positive weight have been added.")
        return Fit(solve_triangle(self._basis, self._triangle, options), None)

    def __reduce__(self) -> tuple[object, ...]:
        return Accumulator._holding, (self._basis, self._triangle)

    def __repr__(self) -> str:
        return f"<Accumulator of {self.count} rows on {self._basis!r}>"


def _merged(a: Triangle | None, b: Triangle | None) -> Triangle | None:
    if a is None or b is None:
        return b if a is None else a
    if a.units.value_shape != b.units.value_shape:
        raise ValueError(
            f"each y so far has shape {a.units.value_shape}, but the new ones have shape "
            f"{b.units.value_shape}."
        )
    if a.units.parts != b.units.parts:
        a, b = a.as_complex(), b.as_complex()
    return a.merged(b)


def _same(a: Any, b: Any) -> bool:
    """Whether two bases, or two of the things that they are rebuilt from, are equal."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Basis):
        return _same(recipe(a), recipe(b))
    if isinstance(a, dict):
        return _same(tuple(a.items()), tuple(b.items()))
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_same, a, b, strict=True))
    return bool(np.array_equal(a, b))


def recipe(basis: Basis) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments and keywords with which the class of a basis rebuilds it."""
    reduced: Any = basis.__reduce__()
    return reduced[1], getattr(reduced[0], "keywords", {})

"""The result of a fit."""

from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.solvers import Solution, Solver
from fastbspline.splines.arrays import Numbers


class Fit:
    """A fitted function, with the rows that it was fitted to. `fit` makes it; call it to predict.

    What it reports for each row is in the caller's order, NaN for an omitted row, and is computed
    on first use.
    """

    def __init__(self, basis: LocalBasis, rows: Rows, solution: Solution) -> None:
        self._basis, self._rows, self._solution = basis, rows, solution
        self._function = basis.function(solution.coef)
        solution.coef.setflags(write=False)

    def __call__(self, x: ArrayLike) -> Any:
        """The fitted function at x."""
        return self._function(x)

    @property
    def function(self) -> Any:
        """The fitted spline."""
        return self._function

    @property
    def coef(self) -> Numbers:
        """One coefficient for each basis function, read-only."""
        return self._solution.coef.view()

    @property
    def rank(self) -> int:
        """The numerical rank of the design matrix."""
        return self._solution.rank

    @property
    def solver(self) -> Solver:
        """``"cholesky"``, ``"qr"`` or ``"svd"``."""
        return self._solution.solver

    @property
    def fitted(self) -> Numbers:
        """The function at each row."""
        return self._fitted.view()

    @property
    def residuals(self) -> Numbers:
        """y minus `fitted`, unweighted."""
        return self._residuals.view()

    @cached_property
    def _fitted(self) -> Numbers:
        return self._rows.for_caller(self._function(self._rows.x))

    @cached_property
    def _residuals(self) -> Numbers:
        return self._rows.for_caller(self._rows.y - self._function(self._rows.x))

    def __reduce__(self) -> tuple[object, ...]:
        return Fit, (self._basis, self._rows, self._solution)

    def __repr__(self) -> str:
        return f"<Fit of {len(self._rows.x)} rows on {self._basis!r}, solver={self.solver!r}>"

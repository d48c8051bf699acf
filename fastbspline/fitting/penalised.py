"""The fits of a penalised system for any lam, with or without an intercept."""

import math

import numpy as np

from fastbspline.fitting.penalties import Penalty
from fastbspline.fitting.selection import DECADE, Method, Statistics
from fastbspline.fitting.system import System, Trial, log_determinant
from fastbspline.fitting.triangle import Solver
from fastbspline.runtime.compile import Floats


class Penalised:
    """A `Family` in the logs of the roots' multipliers.

    If `bordered`, the model has an intercept that the basis cannot stand in for. It is eliminated
    through the fit of the column of ones, so the band stays a band. `rank` is None unless the
    system is singular.
    """

    def __init__(
        self, system: System, penalty: Penalty, bordered: bool, rank: int | None = None
    ) -> None:
        self.system, self.penalty, self.bordered, self.rank = system, penalty, bordered, rank
        self.row_count, self.total_weight = system.triangle.row_count, system.triangle.total_weight
        self._bounds = self._find_bounds()

    @property
    def unpenalised(self) -> int:
        rank = self.system.size if self.rank is None else self.rank
        return rank + self.bordered - int(self.penalty.repeats.sum())

    def bounds(self) -> tuple[Floats, Floats, Floats]:
        low, middle, high = self._bounds.copy()
        return low, middle, high

    def _find_bounds(self) -> Floats:
        data, *penalties = self.system.grams[:, :, 0]
        bounds = np.zeros((3, len(penalties)))
        for at, (root, own) in enumerate(zip(self.penalty.roots, penalties, strict=True)):
            both = (data > 0) & (own > 0)
            ratios = np.sort(np.log(data[both]) - np.log(own[both])) if both.any() else np.zeros(1)
            middle = ratios[len(ratios) // 2]
            # Ridge matters long after it is small against the diagonal, since it lifts the floor.
            margin = (14 if root.rank >= np.count_nonzero(own) else 8) * DECADE
            low = max(ratios[0], middle - 12 * DECADE) - margin
            bounds[:, at] = low, middle, ratios[-1] + root.log_span + 4 * DECADE
        return bounds

    def trial(self, logs: Floats, solver: Solver = "auto") -> Trial:
        if self.rank is None:
            return self.system.solve(np.exp(logs), solver)
        return self.system.solve_for_least_norm(np.exp(logs), self.rank)

    def intercepts(self, trial: Trial) -> tuple[Floats, float]:
        """The intercept of each column of y, and the precision of one."""
        products = trial.residuals[:, -1] @ trial.residuals
        return products[:-1] / products[-1], float(products[-1])

    def squares(self, trial: Trial) -> Floats:
        """The sum of squares of each group, for each column of y."""
        residuals = trial.residuals[:, :-1]
        if self.bordered:
            residuals = residuals - np.outer(trial.residuals[:, -1], self.intercepts(trial)[0])
        squares: Floats = self.system.members @ np.square(residuals)
        squares[0] += self.system.triangle.squares
        return squares

    def shares(self, trial: Trial) -> Floats:
        """The edf, then the degrees of freedom that each root takes away."""
        shares = self.system.shares(trial)
        if self.bordered:
            ones = self.system.members @ np.square(trial.residuals[:, -1])
            shares += ones / ones.sum()
        return shares

    def smoothest_squares(self) -> Floats:
        squares: Floats = self.statistics(self.bounds()[2][None], "gcv").squares[0]
        return squares

    def edf(self, logs: Floats) -> float:
        return float(self.shares(self.trial(logs))[0])

    def statistics(self, logs: Floats, method: Method) -> Statistics:
        squares, complexity = [], []
        for trial in map(self.trial, logs):
            if method == "reml":
                squares.append(self.squares(trial).sum(axis=0))
                complexity.append(self._log_ratio(trial))
            else:
                squares.append(self.squares(trial)[0])
                complexity.append(self.row_count - self.shares(trial)[0])
        return Statistics(
            self.system.triangle.units.pooled(np.array(squares)), np.array(complexity)
        )

    def reml_slopes(self, logs: Floats) -> tuple[Statistics, Statistics] | None:
        # The traces of a band's penalties lose too many digits at a large lam.
        if not self.system.is_dense:
            return None
        trial = self.trial(logs)
        squares = self.system.triangle.units.pooled(self.squares(trial))
        parts = self.penalty.spectrum * trial.multipliers
        ranks = (self.penalty.repeats / parts.sum(axis=1)) @ parts
        here = Statistics(squares.sum(axis=0)[None], np.array([self._log_ratio(trial)]))
        return here, Statistics(squares[1:], self.shares(trial)[1:] - ranks)

    def _log_ratio(self, trial: Trial) -> float:
        of_penalty = self.penalty.repeats @ np.log(self.penalty.spectrum @ trial.multipliers)
        of_border = math.log(self.intercepts(trial)[1]) if self.bordered else 0.0
        return log_determinant(trial) + of_border - float(of_penalty)

"""From a triangle to an estimate."""

import math

import numpy as np

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis
from fastbspline.bases.dense import DenseBasis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting import constraints, diagnosis
from fastbspline.fitting.covariance import Border, Covariance
from fastbspline.fitting.estimate import Estimate, Smoothing
from fastbspline.fitting.frame import Frame, frame_of, means_of
from fastbspline.fitting.options import Options
from fastbspline.fitting.penalised import Penalised
from fastbspline.fitting.penalties import Penalty, penalty_of
from fastbspline.fitting.reduction import reduce_rows
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.selection import BEYOND, choose, match_edf
from fastbspline.fitting.system import System, Trial, rank_tolerance
from fastbspline.fitting.triangle import Solver, Triangle, Units, substitute, unpacked
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers

_NO_PENALTY = Penalty([], np.empty((0, 0)), np.empty(0), [])


def solve_rows(basis: Basis, rows: Rows, options: Options) -> Estimate:
    """The estimate from rows of positive weight."""
    solver = options.solver
    plain = options.penalty is None and not options.intercept and options.constraint is None
    if plain and not isinstance(basis, AdditiveBasis):
        triangle = reduce_rows(basis, rows, solver, need_squares=False)
        if triangle.solver == "cholesky" or (
            solver != "cholesky" and _open_direction(basis, triangle.r, triangle, solver) is None
        ):
            return _by_substitution(basis, triangle, solver)
    else:
        triangle = reduce_rows(basis, rows, "auto" if solver == "cholesky" else solver)
    return solve_triangle(basis, triangle, options, rows)


def solve_triangle(
    basis: Basis, triangle: Triangle, options: Options, rows: Rows | None = None
) -> Estimate:
    """The estimate. The rows, if they are at hand, help to tell why there is none."""
    return _Problem(basis, triangle, options, rows).estimate()


def _by_substitution(basis: Basis, triangle: Triangle, solver: Solver) -> Estimate:
    """A fit of full rank with no options, which is most small fits and must start fast."""
    if isinstance(basis, DenseBasis) and (constant := basis._constant()) is not None:
        frame = Frame(basis, constant)
    else:
        frame, triangle = frame_of(basis, triangle, orthonormal=False)
    if frame.constant is None:
        triangle = triangle.in_units(triangle.units.unshifted())
    solution = triangle.targets[:-1].copy()
    substitute(triangle.r, solution)
    coef = _in_units_of_y(frame, triangle.units, solution, frame.constant)
    used = "svd" if solver == "svd" else triangle.solver
    counts = triangle.row_count, triangle.total_weight, triangle.units.weight
    return Estimate(
        basis, coef, frame.covariance(triangle.r), basis.size, basis.size, used, *counts
    )


def _in_units_of_y(frame: Frame, units: Units, solution: Floats, level: Floats | None) -> Numbers:
    """The coefficients. `level` is what takes up the shift of y."""
    return units.as_values(frame.coefficients(units.restored(solution, level)))


def _open_direction(basis: Basis, r: Floats, triangle: Triangle, solver: Solver) -> Floats | None:
    # B-splines share a scale, so one that is tiny at every row is as good as absent.
    scale_columns = not isinstance(basis, LocalBasis) and solver != "svd"
    return diagnosis.open_direction(r, triangle.row_count, scale_columns)


class _Problem:
    """A fit with any options.

    y stays shifted only if something that is not penalised can take the shift back: an intercept,
    or a constant that the basis forms.
    """

    def __init__(
        self, basis: Basis, triangle: Triangle, options: Options, rows: Rows | None
    ) -> None:
        self.basis, self.options, self.rows, self.given = basis, options, rows, triangle
        self.frame, triangle = frame_of(basis, triangle, orthonormal=options.solver == "svd")
        self.penalty = _NO_PENALTY
        if options.penalty is not None:
            self.penalty = self.frame.restrict(penalty_of(basis, options.penalty, options.order))
        self.fixed_logs = self._logs_of(options.smoothness.lam)
        self.intercept = options.intercept and not isinstance(basis, AdditiveBasis)
        self.level = self.frame.constant if self._constant_is_free() else None
        self._stack(triangle, self.intercept or self.level is not None)
        self._settle_rank()

    def _stack(self, triangle: Triangle, shifted: bool) -> None:
        if not shifted:
            triangle = triangle.in_units(triangle.units.unshifted())
        self.triangle = triangle
        self.system = System(triangle, [root.matrix for root in self.penalty.roots])
        self.family = Penalised(self.system, self.penalty, self.intercept and self.level is None)

    def _logs_of(self, lam: Floats | None) -> Floats | None:
        """The logs of the multipliers for the caller's lam."""
        roots = self.penalty.roots
        if lam is None:
            return None if roots else np.empty(0)
        if len(lam) not in (1, len(roots)):
            several = f", or one for each of {len(roots)} terms or axes" * (len(roots) > 1)
            raise ValueError(f"lam must be one number{several}, but has {len(lam)}.")
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(lam) + self._log_units())

    def _log_units(self) -> Floats:
        weight = math.log(self.given.units.weight)
        return np.array([root.log_unit - weight for root in self.penalty.roots])

    def _constant_is_free(self) -> bool:
        constant = self.frame.constant
        if constant is None:
            return False
        if self.fixed_logs is not None and (self.fixed_logs == -np.inf).all():
            return True
        matrices = (root.matrix for root in self.penalty.roots)
        return all((abs(m @ constant) <= 1e-12 * (abs(m) @ abs(constant))).all() for m in matrices)

    def _settle_rank(self) -> None:
        """Refuse a problem with many solutions or, for "svd", prepare for the least one."""
        trial = self._balanced_trial()
        assert trial.r is not None
        direction = _open_direction(self.basis, trial.r, self.triangle, self.options.solver)
        if direction is not None and not self._is_determined_by_even_weights():
            if self.options.solver != "svd" or self.options.constraint is not None:
                raise self._undetermined(direction)
            self.level = None
            self._stack(self.triangle, self.intercept)
            trial = self.system.solve_for_least_norm(trial.multipliers)
            self.family.rank = 0 if trial.root is None else trial.root.shape[1]
        if self.family.bordered:
            left = np.linalg.norm(trial.residuals[:, -1]) / math.sqrt(self.triangle.total_weight)
            if left <= 64 * rank_tolerance(self.triangle.row_count):
                if self.options.solver != "svd":
                    raise diagnosis.undetermined_intercept()
                self.family.bordered = False

    def _balanced_trial(self) -> Trial:
        """Any positive lam settles the same directions, and a middling one shows which."""
        logs = self.family.bounds()[1]
        if self.fixed_logs is not None:
            logs[self.fixed_logs == -np.inf] = -np.inf
        with np.errstate(all="ignore"):
            return self.system.solve(np.exp(logs), "qr")

    def _is_determined_by_even_weights(self) -> bool:
        """Very uneven weights inflate the condition number, but cost neither rank nor digits."""
        rows = self.rows
        if rows is None or rows.weights is None or rows.weights.min() == rows.weights.max():
            return False
        even = rows._replace(weights=None)
        options = self.options._replace(intercept=False, constraint=None)
        try:
            problem = _Problem(self.basis, reduce_rows(self.basis, even, "qr"), options, even)
        except ValueError:
            return False
        return problem.family.rank is None

    def _undetermined(self, direction: Floats) -> ValueError:
        positions, penalised = self.frame.positions, bool(self.penalty.roots)
        norms = diagnosis.column_norms(self.given.r)
        norms = norms if positions is None else norms[positions]
        empty = not (norms.all() or penalised)
        weakest = np.abs(self.frame.coefficients(np.minimum(direction, 1e300))).argmax()
        function = int(norms.argmin() if empty else weakest)
        return diagnosis.undetermined(self.basis, function, empty, self.rows, penalised)

    def _choose_logs(self) -> tuple[Floats, Floats]:
        """The logs to solve with, and each lam in the caller's units."""
        smoothness, (low, _, high) = self.options.smoothness, self.family.bounds()
        if self.fixed_logs is not None:
            # Further out nothing changes, but that the rounding of a root gains weight.
            logs = self.fixed_logs.clip(low - 20 * BEYOND, high + BEYOND)
            lam = np.full(len(logs), 0.0 if smoothness.lam is None else smoothness.lam)
            return np.where(self.fixed_logs == -np.inf, -np.inf, logs), lam
        if smoothness.df is not None:
            logs = match_edf(self.family, smoothness.df)
        else:
            logs = choose(self.family, smoothness.method or "reml")
        acts = [root.rank > 0 for root in self.penalty.roots]
        with np.errstate(over="ignore"):
            return logs, np.where(acts, np.exp(logs - self._log_units()), 0.0)

    def estimate(self) -> Estimate:
        family, triangle, solver = self.family, self.triangle, self.options.solver
        logs, lam = self._choose_logs()
        trial = family.trial(logs, solver if len(logs) or solver == "cholesky" else "qr")
        rank = (self.system.size if family.rank is None else family.rank) + family.bordered
        shares = family.shares(trial) if len(logs) else np.array([float(rank)])
        if solver == "auto":
            solver = triangle.solver if trial.solver == "cholesky" or not len(logs) else "qr"
        covariance, edf = None, float(shares[0])
        if self.options.constraint is None:
            covariance = self.frame.covariance(trial.r, trial.root)
        else:
            trial, edf = self._constrained(trial)
        coef, intercept = self._coefficients(trial, covariance)
        rms = triangle.units.root_mean(family.squares(trial)[0], triangle.total_weight)
        counts = triangle.row_count, triangle.total_weight, triangle.units.weight
        estimate = Estimate(
            *(self.basis, coef, covariance, edf, rank, solver, *counts),
            rms=rms,
            intercept=intercept,
            smoothing=self._smoothing(lam),
            constraint=self.options.constraint,
        )
        if isinstance(self.basis, AdditiveBasis):
            diagnosis.refuse_swamping(self.basis, self.frame.coefficients(trial.solution[:, :-1]))
            return self._with_terms(estimate)
        return estimate

    def _smoothing(self, lam: Floats) -> Smoothing | None:
        kind, order = self.options.penalty, self.options.order
        if kind is None:
            return None
        name = kind if kind == "ridge" else f"{kind} of order {order}"
        return Smoothing(name, self.options.smoothness.origin, lam, tuple(self.penalty.owners))

    def _with_terms(self, estimate: Estimate) -> Estimate:
        """Each term's edf is its part of the trace of S X'WX."""
        assert isinstance(self.basis, AdditiveBasis)
        assert isinstance(estimate.uncertainty, Covariance)
        root, upper = estimate.uncertainty.root, unpacked(self.given.r)
        assert root is not None
        means = means_of(self.given)
        centred = upper - np.outer(upper[:, 0], means)
        diagonal = np.einsum("ij,ji->i", root, (centred @ root).T @ centred)
        edfs = np.array([diagonal[own].sum() for own in self.basis._slices])
        return estimate._replace(term_edfs=edfs, means=means)

    def _constrained(self, trial: Trial) -> tuple[Trial, float]:
        constraint, system, units = self.options.constraint, self.system, self.triangle.units
        assert constraint is not None
        if units.parts == 2:
            raise ValueError(f"y is complex, so it cannot be {constraint}.")
        if self.family.bordered:
            raise ValueError(
                "a constraint cannot go with an intercept that is not part of the spline. Pass "
                "intercept=False."
            )
        rows = self.frame.on_unknowns(constraints.conditions(self.basis, constraint))
        # The conditions hold for y as given, and only a sign depends on its origin.
        origin = np.zeros_like(trial.solution[:, :-1])
        if constraint == "nonnegative" and self.level is not None:
            origin -= np.outer(self.level, units.levels[0] / units.levels[1])
        factors, solution, edfs = system.factors(trial.multipliers), trial.solution.copy(), []
        matrix, heavy_first = system.dense_rows * factors[:, None], np.argsort(-factors)
        in_data = system.groups[heavy_first] == 0
        for at, start in enumerate(origin.T):
            target = system.targets[:-1, at] - (system.groups == 0) * (matrix @ start)
            found, edf = constraints.solve_constrained(
                rows, matrix[heavy_first], target[heavy_first], in_data
            )
            solution[:, at] = found + start
            edfs.append(edf)
        residuals = system.residuals(solution, factors)
        return trial._replace(solution=solution, residuals=residuals), float(np.mean(edfs))

    def _coefficients(
        self, trial: Trial, covariance: Covariance | None
    ) -> tuple[Numbers, Numbers | None]:
        """The coefficients and the intercept, which also gives `covariance` its border."""
        frame, units, solution = self.frame, self.triangle.units, trial.solution[:, :-1]
        intercept = None
        if self.intercept:
            ones = trial.solution[:, -1] if self.level is None else self.level
            levels, border = self._intercepts(trial, ones, covariance)
            solution = solution - np.outer(ones, levels)
            intercept = units.as_values(levels * units.levels[1] + units.levels[0])
            if covariance is not None:
                covariance.border = border
        coef = _in_units_of_y(frame, units, solution, None if self.intercept else self.level)
        constraint = self.options.constraint
        if constraint is not None and not (self.intercept and constraint == "nonnegative"):
            coef = constraints.without_rounding(self.basis, constraint, coef)
        return coef, intercept

    def _intercepts(
        self, trial: Trial, ones: Floats, covariance: Covariance | None
    ) -> tuple[Floats, Border | None]:
        """The intercepts, given the unknowns that imitate one, and what they add to S."""
        trade = np.r_[-self.frame.coefficients(ones), 1.0]
        if self.family.bordered:
            levels, precision = self.family.intercepts(trial)
            return levels, Border(trade[:, None], np.array([[1 / precision]]))
        # Any split fits alike. The rest sums to zero over the data or, for "svd", is least.
        measure = ones / (ones @ ones) if self.level is None else means_of(self.triangle)
        levels = measure @ trial.solution[:, :-1]
        if covariance is None:
            return levels, None
        measure = self.frame.coefficients(measure)
        shared = covariance.times(measure[:, None])[:, 0]
        mixing = np.array([[measure @ shared, 1], [1, 0]])
        return levels, Border(np.c_[trade, np.r_[shared, 0]], mixing)

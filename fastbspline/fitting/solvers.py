"""Solves a banded least-squares problem, and chooses how. SciPy, slow to import, waits."""

import dataclasses
import math
from typing import Literal, NamedTuple

import numpy as np

from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.band import BandedProblem
from fastbspline.fitting.rows import Rows
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers

Solver = Literal["auto", "cholesky", "qr", "svd"]

_EPS = float(np.finfo(float).eps)
# Normal equations lose the digits of their condition number. This one leaves about ten.
_TEN_DIGITS = 1e5
_NO_DIGITS = 0.01 / _EPS
_INVERSE_ITERATIONS = 3
_REMEDY = 'Use fewer knots, or solver="svd" for the minimum-norm fit.'


class Solution(NamedTuple):
    coef: Numbers
    rank: int
    solver: Solver


def solve(basis: LocalBasis, rows: Rows, solver: Solver) -> Solution:
    """The least-squares coefficients. Only ``"svd"`` accepts a problem that has many."""
    if solver not in ("auto", "cholesky", "qr", "svd"):
        raise ValueError(f'solver must be "auto", "cholesky", "qr" or "svd", but is {solver!r}.')
    problem = BandedProblem(basis, rows, shift=True)
    if solver in ("auto", "cholesky"):
        gram, moments = problem.normal_equations()
        _require_data_under_each(problem, gram[:, 0])
        solution = _by_cholesky(gram, moments, _TEN_DIGITS if solver == "auto" else _NO_DIGITS)
        if solution is not None:
            return Solution(problem.coefficients(solution), basis.size, "cholesky")
    r, targets = problem.triangle()
    weakest = _undetermined(problem, r)
    if weakest is not None:
        if solver != "svd":
            raise _singular(problem, weakest)
        return _by_svd(BandedProblem(basis, rows, shift=False))
    if solver == "cholesky":
        raise ValueError('the normal equations are too ill-conditioned to solve. Use solver="qr".')
    coef = problem.coefficients(_back_substitute(r, targets))
    return Solution(coef, basis.size, "svd" if solver == "svd" else "qr")


def _by_cholesky(gram: Floats, moments: Floats, worst_condition: float) -> Floats | None:
    """The solution, unless the system with a unit diagonal is conditioned worse than that."""
    from scipy.linalg import lapack

    norms = np.sqrt(gram[:, 0])
    factor, failed = lapack.dpbtrf(gram.T, lower=1)
    # A function that the data barely touch is for QR to judge.
    if failed or norms.min() < norms.max() * math.sqrt(_EPS):
        return None
    if not _inverse_iteration(factor.T, norms)[0] < worst_condition:
        return None
    solution: Floats = lapack.dpbtrs(factor, moments, lower=1)[0]
    return solution


def _back_substitute(r: Floats, targets: Floats) -> Floats:
    from scipy.linalg import lapack

    solution: Floats = lapack.dtbtrs(r.T, targets, uplo="L", trans="T")[0]
    return solution


def _inverse_iteration(r: Floats, norms: Floats | float) -> tuple[float, int]:
    """About the 2-norm of (R'R)^-1 with columns divided by `norms`, and the weakest column."""
    from scipy.linalg import lapack

    # A chirp holds every frequency, so it is orthogonal to no singular vector in practice.
    vector = np.cos(np.arange(len(r)) ** 2.0)
    with np.errstate(all="ignore"):
        for _ in range(_INVERSE_ITERATIONS):
            vector = norms * lapack.dpbtrs(r.T, norms * vector / np.abs(vector).max(), lower=1)[0]
    magnitudes = np.nan_to_num(np.abs(vector), nan=np.inf, posinf=np.inf)
    return float(magnitudes.max()), int(magnitudes.argmax())


def _rank_tolerance(rows: Rows) -> float:
    """The share of the largest singular value that rounding can leave in a zero one."""
    return _EPS * (16 + math.sqrt(len(rows.x)))


def _undetermined(problem: BandedProblem, r: Floats) -> int | None:
    """The band position of a function whose coefficient the data leave open, if there is one."""
    if not r[:, 0].all():
        return int(r[:, 0].argmin())
    rows = problem.rows
    growth, weakest = _inverse_iteration(r, float(np.abs(r).max()))
    if growth < _rank_tolerance(rows) ** -2:
        return None
    # Very uneven weights inflate the condition number, but change neither rank nor accuracy.
    if rows.weights is not None and not np.isin(rows.weights, (0, 1)).all():
        even = dataclasses.replace(rows, weights=np.sign(rows.weights))
        plain = BandedProblem(problem.basis, even, shift=False)
        return _undetermined(plain, plain.triangle()[0])
    return weakest


def _require_data_under_each(problem: BandedProblem, squares: Floats) -> None:
    if not squares.all():
        function = int(squares[problem.positions].argmin())
        weighted = "" if problem.rows.weights is None else " of positive weight"
        raise ValueError(
            f"no data{weighted} lie in {problem.basis._support(function)}, under basis "
            f"function {function}, so its coefficient is undetermined. {_REMEDY}"
        )


def _singular(problem: BandedProblem, weakest: int) -> ValueError:
    basis, rows = problem.basis, problem.rows
    _require_data_under_each(problem, problem.normal_equations()[0][:, 0])
    distinct = len(np.unique(rows.x if rows.weights is None else rows.x[rows.weights > 0], axis=0))
    if distinct < basis.size:
        return ValueError(
            f"{distinct} distinct points leave {basis.size} coefficients undetermined. {_REMEDY}"
        )
    function = int((problem.positions == weakest).argmax())
    return ValueError(
        f"too few distinct points lie in and near {basis._support(function)} for the "
        f"basis functions there, so coefficient {function} is undetermined. {_REMEDY}"
    )


def _by_svd(problem: BandedProblem) -> Solution:
    """The solution of least norm, from the rows and columns of R that are not zero."""
    r, targets = problem.triangle()
    rows, offsets = np.nonzero(r)
    live_rows, row_of = np.unique(rows, return_inverse=True)
    live_columns, column_of = np.unique(rows + offsets, return_inverse=True)
    shape = len(live_rows), len(live_columns)
    require_memory(4 * math.prod(shape), 'solver="svd"', "Use fewer basis functions.")
    dense, solution = np.zeros(shape), np.zeros_like(targets)
    dense[row_of, column_of] = r[rows, offsets]
    solution[live_columns], _, rank, _ = np.linalg.lstsq(
        dense, targets[live_rows], rcond=_rank_tolerance(problem.rows)
    )
    return Solution(problem.coefficients(solution), int(rank), "svd")

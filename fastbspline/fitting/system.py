"""A triangle and its penalties, stacked so that any lam can be tried without the rows."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import lapack

from fastbspline.fitting.penalties import Matrix
from fastbspline.fitting.triangle import (
    EPS,
    NARROW,
    NO_DIGITS,
    TEN_DIGITS,
    Solver,
    Triangle,
    cholesky,
    gram_of,
    rotated,
    substitute,
    unpacked,
)
from fastbspline.kernels.triangles import invert_within_band, multiply_rows
from fastbspline.runtime.compile import Floats, Indices
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import flat


class Trial(NamedTuple):
    """The solution at one lam. A is X'WX plus the penalty."""

    #: R with A = R'R or, if A is singular, None.
    r: Floats | None
    #: A dense matrix with ``root @ root.T`` the pseudo-inverse of A, if `r` is None.
    root: Floats | None
    #: The coefficients of each column of y, and then of the column of ones.
    solution: Floats
    #: Their residuals in every stacked row.
    residuals: Floats
    multipliers: Floats
    solver: Solver


def rank_tolerance(count: int) -> float:
    """The share of the largest singular value that rounding can leave in a zero one."""
    return EPS * (16 + math.sqrt(count))


class System:
    """The rows of R, and of each penalty's root, in order of their first columns.

    They form groups: 0 for the data, then one for each root. `multipliers` scale the squares of the
    roots.
    """

    def __init__(self, triangle: Triangle, roots: list[Matrix]) -> None:
        self.triangle, self.size = triangle, len(triangle.r)
        parts = [(np.arange(self.size, dtype=np.int32), triangle.r), *map(_as_rows, roots)]
        reach = max(rows.shape[1] for _, rows in parts)
        counts = [len(starts) for starts, _ in parts]
        require_memory(4 * sum(counts) * reach, "this penalty", "Use fewer basis functions.")
        stacked = np.zeros((sum(counts), reach))
        for stop, (_, rows) in zip(itertools.accumulate(counts), parts, strict=True):
            stacked[stop - len(rows) : stop, : rows.shape[1]] = rows
        starts = np.concatenate([starts for starts, _ in parts])
        order = starts.argsort(kind="stable")
        self.starts, self.rows = starts[order], stacked[order]
        self.groups = np.arange(len(parts)).repeat(counts)[order]
        # The last target belongs to the row that only an intercept can explain.
        self.targets = np.zeros((len(order) + 1, triangle.targets.shape[1]))
        members = np.append(self.groups, 0) == np.arange(len(parts))[:, None]
        self.targets[members[0]], self.members = triangle.targets, members.astype(float)
        self.grams = np.array(
            [gram_of(self.starts[own], self.rows[own], self.size) for own in members[:, :-1]]
        )

    @property
    def is_dense(self) -> bool:
        """Whether the band is the whole triangle."""
        return bool(self.rows.shape[1] >= self.size)

    @functools.cached_property
    def dense_rows(self) -> Floats:
        require_memory(6 * len(self.rows) * self.size, "this fit", "Use fewer basis functions.")
        return np.ascontiguousarray(unpacked(self.rows, self.starts, self.size))

    def factors(self, multipliers: Floats) -> Floats:
        """What each stacked row is multiplied by."""
        return np.sqrt(_with_data(multipliers))[self.groups]

    def solve(self, multipliers: Floats, solver: Solver = "auto") -> Trial:
        """The trial for a system of full rank."""
        factors, r = self.factors(multipliers), None
        if solver == "cholesky" or (solver == "auto" and self.rows.shape[1] > NARROW):
            weights = _with_data(multipliers)
            gram = (weights @ self.grams.reshape(len(weights), -1)).reshape(self.size, -1)
            r = cholesky(gram, NO_DIGITS if solver == "cholesky" else 10 * TEN_DIGITS)
            if r is None and solver == "cholesky":
                raise ValueError(
                    'the normal equations are too ill-conditioned to solve. Use solver="qr".'
                )
        if r is None:
            r, z = rotated(self.starts, self.rows, factors, self.targets[:-1].copy(), self.size)
            used: Solver = "qr"
        else:
            z, used = self._moments.copy(), "cholesky"
            substitute(r, z, transposed=True)
        substitute(r, z)
        solution = z[: self.size]
        return Trial(r, None, solution, self.residuals(solution, factors), multipliers, used)

    def solve_for_least_norm(self, multipliers: Floats, rank: int | None = None) -> Trial:
        """The trial for any system, from the rows and columns that are not zero."""
        factors = self.factors(multipliers)
        r, z = rotated(self.starts, self.rows, factors, self.targets[:-1].copy(), self.size)
        rows, offsets = np.nonzero(r)
        live_rows, row_of = np.unique(rows, return_inverse=True)
        live_columns, column_of = np.unique(rows + offsets, return_inverse=True)
        require_memory(6 * len(live_rows) * self.size, 'solver="svd"', "Use fewer basis functions.")
        dense = np.zeros((len(live_rows), len(live_columns)))
        dense[row_of, column_of] = r[rows, offsets]
        left, values, right = np.linalg.svd(dense, full_matrices=False)
        if rank is None:
            least = values.max(initial=0) * rank_tolerance(self.triangle.row_count)
            rank = int(np.count_nonzero(values > least))
        root = np.zeros((self.size, rank))
        root[live_columns] = right[:rank].T / values[:rank]
        solution = root @ (left[:, :rank].T @ z[live_rows])
        return Trial(None, root, solution, self.residuals(solution, factors), multipliers, "svd")

    def residuals(self, solution: Floats, factors: Floats) -> Floats:
        fitted = np.zeros(self.targets.shape)
        multiply_rows(self.starts, self.rows.ravel(), solution.T.ravel(), self.size, fitted.ravel())
        fitted[:-1] *= factors[:, None]
        return self.targets - fitted

    @functools.cached_property
    def _moments(self) -> Floats:
        r, z = self.triangle.r, self.triangle.targets
        if self.is_dense:
            return unpacked(r).T @ z[:-1]
        moments = np.zeros((self.size, z.shape[1]))
        for j in range(min(r.shape[1], self.size)):
            moments[j:] += (r[:, j, None] * z[:-1])[: self.size - j]
        return moments

    def shares(self, trial: Trial) -> Floats:
        """The trace of A^-1 times each group's part of A: the edf first, and the rank in all."""
        weights = _with_data(trial.multipliers)
        if trial.r is None or self.is_dense:
            spread = self.dense_rows @ root_of(trial)
            leverages = np.einsum("ij,ij->i", spread, spread)
            return np.asarray(weights * (self.members[:, :-1] @ leverages))
        inverse = inverse_band(trial.r)
        inverse[:, 1:] *= 2
        products = self.grams.reshape(len(weights), -1) * inverse.ravel()
        shares: Floats = weights * products.sum(axis=1)
        # The part with the largest terms has cancelled most, so it is found from the others.
        worst = (weights * np.abs(products).sum(axis=1)).argmax()
        shares[worst] = self.size - (shares.sum(where=np.arange(len(shares)) != worst))
        return shares


def _with_data(multipliers: Floats) -> Floats:
    """The multiplier of each group, which is 1 for the data."""
    return np.concatenate([[1.0], multipliers])


def inverse_band(r: Floats) -> Floats:
    """The entries of (R'R)^-1 that lie inside the band."""
    inverse = np.zeros(r.shape)
    invert_within_band(flat(r), r.shape[1], flat(inverse))
    return inverse


def inverse_triangle(r: Floats) -> Floats:
    """R^-1, dense."""
    inverse: Floats = lapack.dtrtri(unpacked(r))[0]
    return inverse


def root_of(trial: Trial) -> Floats:
    """A dense matrix whose product with its transpose is the inverse of A."""
    if trial.r is not None:
        return inverse_triangle(trial.r)
    assert trial.root is not None
    return trial.root


def log_determinant(trial: Trial) -> float:
    """Of A, or of its part in the directions that are determined."""
    if trial.r is None:
        return -float(np.log(np.square(root_of(trial)).sum(axis=0)).sum())
    return 2 * float(np.log(np.abs(trial.r[:, 0])).sum())


def _as_rows(matrix: Matrix) -> tuple[Indices, Floats]:
    """The first column of each row of a sparse or dense matrix, and its entries from there on."""
    if isinstance(matrix, np.ndarray):
        row, column = np.nonzero(matrix)
        values = matrix[row, column]
    else:
        row = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        column, values = matrix.indices, matrix.data
    starts = np.full(matrix.shape[0], matrix.shape[1] - 1, np.int32)
    np.minimum.at(starts, row, column.astype(np.int32))
    rows = np.zeros((len(starts), (column - starts[row]).max(initial=0) + 1))
    rows[row, column - starts[row]] = values
    return starts, rows

"""An additive model as a ridge regression with one multiplier a term, for REML to search.

Each term's unknowns are turned so that its penalty is a sum of their squares, and the unknowns that
go unpenalised are eliminated once, dependent or not. What remains is a triangle [R z], whose
penalty is a diagonal. Everything here is an orthogonal transformation, so any multiplier is safe.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy.linalg import lapack

from fastbspline.fitting.penalties import Penalty
from fastbspline.fitting.triangle import Triangle, unpacked
from fastbspline.runtime.compile import Floats

# A root conditioned worse than this does not tell accurately what it leaves unpenalised.
_WORST_CONDITION = 1e9
_BLOCK = 16

#: The penalised sum of squares of each column of y, and ``log det(I + R'R / multipliers)``.
Terms = tuple[Floats, Floats]


class Ridges(NamedTuple):
    """`upper` is square: a column for each unknown, then one for each column of y."""

    upper: Floats
    #: The root that penalises each unknown, ascending.
    owners: NDArray[np.intp]

    @classmethod
    def of(cls, triangle: Triangle, penalty: Penalty, unpenalised: int) -> Self | None:
        """The problem in this form, if each root has unknowns of its own."""
        if len(set(penalty.owners)) < len(penalty.owners):
            return None
        features = np.pad(unpacked(triangle.r), [(0, 1), (0, 0)])
        ranks = (penalty.repeats @ (penalty.spectrum > 0)).astype(np.intp)
        is_free, blocks = np.ones(features.shape[1], bool), []
        for root, rank in zip(penalty.roots, ranks, strict=True):
            if rank == 0:
                continue
            own = np.flatnonzero(root.matrix.any(axis=0))
            _, values, axes = np.linalg.svd(root.matrix[:, own])
            if rank > len(values) or values[rank - 1] * _WORST_CONDITION <= values[0]:
                return None
            features[:, own] = features[:, own] @ axes.T
            blocks.append(features[:, own[:rank]] / values[:rank])
            is_free[own[:rank]] = False
        free = features[:, is_free]
        if not (blocks and 0 < unpenalised <= free.shape[1]):
            return None
        if unpenalised < free.shape[1]:
            free = np.linalg.svd(free, full_matrices=False)[0][:, :unpenalised]
        rows = np.hstack([free, *blocks, triangle.targets[:, :-1]])
        width = len(triangle.squares)
        leftover = np.pad(np.diag(np.sqrt(triangle.squares)), [(0, 0), (rows.shape[1] - width, 0)])
        upper = _upper(np.vstack([rows, leftover]))[unpenalised:, unpenalised:]
        return cls(np.asfortranarray(upper), np.arange(len(ranks)).repeat(ranks))

    def at(self, logs: Floats) -> Terms:
        """The terms at one log multiplier a root."""
        return self._terms(self._factor(logs), logs)

    def with_slopes(self, logs: Floats) -> tuple[Terms, Terms]:
        """The terms, and their derivatives with one row a root."""
        factor, size = self._factor(logs), len(self.owners)
        spread = lapack.dtrtri(factor[:size, :size])[0]
        spread *= np.exp(logs / 2)[self.owners, None]
        members = 1.0 * (self.owners == np.arange(len(logs))[:, None])
        penalties = members @ np.square(spread @ factor[:size, size:])
        degrees = members @ (1 - np.einsum("ij,ij->i", spread, spread))
        return self._terms(factor, logs), (penalties, -degrees)

    def along(self, logs: Floats, lines: list[Floats]) -> Iterator[Terms]:
        """For each root that has unknowns, the terms at each log of its line, the rest at `logs`.

        Eliminating half of the roots at a time makes all the lines cost a few factorisations.
        """
        roots = np.unique(self.owners)
        if len(roots) == 1:
            yield self._alone(np.exp(lines[roots[0]]))
            return
        first = self.owners < roots[len(roots) // 2]
        for kept in (first, ~first):
            rest, log_det = self._keeping(kept, logs)
            for squares, log_dets in rest.along(logs, lines):
                yield squares, log_dets + log_det

    def _factor(self, logs: Floats) -> Floats:
        size, below = len(self.owners), np.zeros((len(self.owners), len(self.upper)), order="F")
        np.fill_diagonal(below, np.exp(logs / 2)[self.owners])
        factor: Floats = lapack.dtpqrt(size, min(size, _BLOCK), self.upper, below, overwrite_b=1)[0]
        return factor

    def _terms(self, factor: Floats, logs: Floats) -> Terms:
        size = len(self.owners)
        return np.square(factor[size:, size:]).sum(axis=0), _log_det(factor, logs[self.owners])

    def _keeping(self, kept: NDArray[np.bool_], logs: Floats) -> tuple[Ridges, Floats]:
        """The problem in those unknowns, and the log determinant of the others."""
        gone, columns = logs[self.owners[~kept]], np.arange(len(self.upper))
        columns[: len(kept)] = kept.argsort(kind="stable")
        below = np.pad(np.diag(np.exp(gone / 2)), [(0, 0), (0, len(columns) - len(gone))])
        upper = _upper(np.vstack([self.upper[:, columns], below]))
        return Ridges(upper[len(gone) :, len(gone) :], self.owners[kept]), _log_det(upper, gone)

    def _alone(self, multipliers: Floats) -> Terms:
        size = len(self.owners)
        vectors, values, _ = np.linalg.svd(self.upper[:size, :size])
        gains = values**2 / multipliers[:, None]
        squares = (1 / (1 + gains)) @ np.square(vectors.T @ self.upper[:size, size:])
        return squares + np.square(self.upper[size:, size:]).sum(axis=0), np.log1p(gains).sum(1)


def _log_det(factor: Floats, logs: Floats) -> Floats:
    """Of the first unknowns, one for each log multiplier, relative to their penalty."""
    return np.asarray((2 * np.log(np.abs(factor.diagonal()[: len(logs)])) - logs).sum())


def _upper(rows: Floats) -> Floats:
    """The R of QR, for at least as many rows as columns."""
    size = rows.shape[1]
    upper: Floats = np.triu(lapack.dgeqrt(min(size, 2 * _BLOCK), rows)[0][:size])
    return upper

"""The uncertainty of a fit, for errors of variance 1 at weight 1."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
lazy from scipy.sparse import eye_array

from fastbspline.bases.base import Basis
from fastbspline.fitting.system import inverse_band
from fastbspline.fitting.triangle import substitute
from fastbspline.kernels.triangles import quadratic_forms
from fastbspline.runtime.compile import Floats, Indices
from fastbspline.splines.arrays import flat

_FLOATS_A_BLOCK = 2**20
# A variance this far below the band's largest is a difference with too few digits, and is found
# again by a solve, as long as that takes no more than so many steps.
_CANCELLED, _MOST_STEPS = 1e-6, 10**9


class Uncertainty(Protocol):
    """With S the inverse of X'WX plus the penalty:"""

    def variances(self, points: Floats, nu: Any = 0) -> Floats:
        """x'Sx for the design row x of each point, or for that of its derivative nu."""

    def coef_variances(self) -> Floats:
        """The diagonal of S."""

    def spreader(self, points: Floats, weights: Floats) -> Callable[[Floats], Floats]:
        """What multiplies a real matrix by XSX', given the rows of the fit."""


class Border(NamedTuple):
    """An intercept adds ``vectors @ mixing @ vectors.T`` to S, and is its last row and column."""

    vectors: Floats
    mixing: Floats


class Covariance:
    """The `Uncertainty` of coefficients on a basis.

    Either `r` is a band with S = (R'R)^-1, where the functions lie at `positions`, or `root` is
    dense, with S = root root'.
    """

    def __init__(
        self,
        basis: Basis,
        r: Floats | None = None,
        positions: Indices | None = None,
        root: Floats | None = None,
        border: Border | None = None,
    ) -> None:
        self.basis, self.r, self.positions, self.root = basis, r, positions, root
        self.border = border

    def variances(self, points: Floats, nu: Any = 0, with_intercept: bool = True) -> Floats:
        nu, level = (nu, 0.0) if np.any(nu) else (0, float(with_intercept))
        return self._variances(
            lambda rows: self.basis.design_matrix(points[rows], nu), len(points), level
        )

    def coef_variances(self) -> Floats:
        return self.variances_of(eye_array(self.basis.size, format="csr"))

    def variances_of(self, matrix: Any) -> Floats:
        """Those of a CSR matrix, with rows no wider than the band, times the coefficients."""
        return self._variances(lambda rows: matrix[rows], matrix.shape[0], 0.0)

    def spreader(self, points: Floats, weights: Floats) -> Callable[[Floats], Floats]:
        design = self.basis.design_matrix(points)

        def spread(v: Floats) -> Floats:
            moments = design.T @ v
            result: Floats = design @ self.times(moments)
            if self.border is not None:
                vectors, mixing = self.border
                more = vectors @ (mixing @ (vectors.T @ np.r_[moments, [v.sum(axis=0)]]))
                result += design @ more[:-1] + more[-1]
            return result

        return spread

    def centred_part(self, basis: Basis, own: slice, means: Floats) -> Covariance:
        """That of one term of an additive model, less its mean over the data."""
        assert self.root is not None
        root = self.root[own]
        mean = means @ root
        vectors = np.c_[np.r_[0 * means, 1], np.r_[root @ mean, 0]]
        border = Border(vectors, np.array([[mean @ mean, -1], [-1, 0]]))
        return Covariance(basis, root=root, border=border)

    def times(self, v: Floats) -> Floats:
        """S, without its border, times a matrix."""
        if self.root is not None:
            return self.root @ (self.root.T @ v)
        assert self.r is not None
        solved = self._whitened(v)
        substitute(self.r, solved)
        return solved if self.positions is None else solved[self.positions]

    def _whitened(self, v: Floats) -> Floats:
        assert self.r is not None
        placed = np.empty(v.shape)
        placed[slice(None) if self.positions is None else self.positions] = v
        substitute(self.r, placed, transposed=True)
        return placed

    @cached_property
    def _inverse(self) -> Floats:
        assert self.r is not None
        return inverse_band(self.r)

    def _variances(self, design: Callable[[Any], Any], count: int, level: float) -> Floats:
        """The variance of each row times the coefficients, plus `level` times the intercept."""
        variances, extra, doubtful = np.empty(count), np.zeros(count), np.zeros(count, bool)
        step = max(_FLOATS_A_BLOCK // (16 if self.root is None else self.basis.size), 1)
        for part in (slice(at, at + step) for at in range(0, count, step)):
            rows = design(part)
            if self.root is None:
                variances[part], doubtful[part] = self._within_band(rows)
            else:
                spread = rows @ self.root
                variances[part] = np.einsum("ij,ij->i", spread, spread)
            if self.border is not None:
                along = rows @ self.border.vectors[:-1] + level * self.border.vectors[-1]
                extra[part] = np.einsum("ij,ij->i", along @ self.border.mixing, along)
        again, step = np.flatnonzero(doubtful), max(_FLOATS_A_BLOCK // self.basis.size, 1)
        if self.r is not None and len(again) * self.r.size < _MOST_STEPS:
            for rows in (again[at : at + step] for at in range(0, len(again), step)):
                variances[rows] = np.square(self._whitened(design(rows).toarray().T)).sum(axis=0)
        return np.maximum(variances + extra, 0)

    def _within_band(self, rows: Any) -> tuple[Floats, Any]:
        """The variances of CSR rows, and which of them have lost too many digits."""
        inverse, variances = self._inverse, np.empty(rows.shape[0])
        columns = rows.indices if self.positions is None else self.positions[rows.indices]
        bounds, columns = (np.asarray(indices, np.int32) for indices in (rows.indptr, columns))
        quadratic_forms(bounds, columns, rows.data, flat(inverse), inverse.shape[1], variances)
        with np.errstate(over="ignore"):
            sizes = rows.power(2) @ np.ones(rows.shape[1])
            return variances, variances < _CANCELLED * inverse[:, 0].max() * sizes

    def __reduce__(self) -> tuple[object, ...]:
        return Covariance, (self.basis, self.r, self.positions, self.root, self.border)

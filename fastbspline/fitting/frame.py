"""The unknowns that a solver works in, and how they relate to a basis's coefficients."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.linalg import block_diag

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.band import layout_of
from fastbspline.fitting.covariance import Covariance
from fastbspline.fitting.dense import triangulate
from fastbspline.fitting.penalties import Matrix, Penalty
from fastbspline.fitting.system import inverse_triangle, rank_tolerance
from fastbspline.fitting.triangle import Triangle, packed, unpacked
from fastbspline.kernels.triangles import multiply_rows
from fastbspline.runtime.compile import Floats, Indices
from fastbspline.splines.arrays import flat


class Frame(NamedTuple):
    """The unknowns are the coefficients in band order or, in an additive model, those that remain
    once the terms are centred: the coefficients are then `expansion` times them.
    """

    basis: Basis
    #: The function 1 in the unknowns, if the basis forms it at every row.
    constant: Floats | None
    positions: Indices | None = None
    expansion: Floats | None = None
    #: Which terms have given up an unknown to be centred.
    centred: tuple[bool, ...] = ()

    def coefficients(self, unknowns: Floats) -> Floats:
        if self.expansion is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                return self.expansion @ unknowns
        return unknowns if self.positions is None else unknowns[self.positions]

    def on_unknowns(self, matrix: Matrix) -> Any:
        """A matrix that acts on coefficients, made to act on the unknowns."""
        if self.expansion is not None:
            return matrix @ self.expansion
        if self.positions is None:
            return matrix
        if isinstance(matrix, np.ndarray):
            return matrix[:, self.positions.argsort()]
        moved = matrix.data, self.positions[matrix.indices], matrix.indptr
        return type(matrix)(moved, matrix.shape)

    def restrict(self, penalty: Penalty) -> Penalty:
        """The penalty on the unknowns."""
        roots, repeats = [], penalty.repeats.copy()
        for at, (root, term) in enumerate(zip(penalty.roots, penalty.owners, strict=True)):
            if isinstance(self.basis, AdditiveBasis) and self.centred[term]:
                alone = penalty.owners.count(term) == 1
                repeats -= (penalty.spectrum[:, at] > 0) * (
                    alone and root.rank == self.basis.bases[term].size
                )
            roots.append(root._replace(matrix=self.on_unknowns(root.matrix)))
        return penalty._replace(roots=roots, repeats=repeats)

    def covariance(self, r: Floats | None, root: Floats | None = None) -> Covariance:
        """That of the coefficients, from R or from a root of the unknowns' covariance."""
        if r is not None and isinstance(self.basis, LocalBasis):
            return Covariance(self.basis, r, self.positions)
        dense = root if r is None else inverse_triangle(r)
        assert dense is not None
        return Covariance(self.basis, root=self.coefficients(dense))


def frame_of(basis: Basis, triangle: Triangle, orthonormal: bool) -> tuple[Frame, Triangle]:
    """The frame, and the triangle in it. An `orthonormal` one keeps the norm of coefficients."""
    if isinstance(basis, AdditiveBasis):
        return _centre_terms(basis, triangle, orthonormal)
    if isinstance(basis, LocalBasis):
        layout = layout_of(basis)
        if layout.constant is not None:
            return Frame(basis, layout.constant, layout.positions), triangle
        constant, positions = np.ones(basis.size), layout.positions
        sums, starts = np.empty(basis.size), np.arange(basis.size, dtype=np.int32)
        multiply_rows(starts, flat(triangle.r), constant, basis.size, sums)
        found = constant if _equal_one(sums[:, None], triangle)[0] else None
    else:
        found, positions = _constant_among(unpacked(triangle.r), triangle), None
    return Frame(basis, found, positions), triangle


def means_of(triangle: Triangle) -> Floats:
    """The weighted mean of each column of X."""
    size, reach = triangle.r.shape
    columns = np.arange(size)[:, None] + np.arange(reach)
    sums = np.bincount(columns.ravel(), (triangle.r * triangle.targets[:-1, -1:]).ravel())
    return sums[:size] / triangle.total_weight


def _equal_one(images: Floats, triangle: Triangle) -> Any:
    """Which columns, each R times some coefficients, stand for the function 1."""
    ones = triangle.targets[:, -1]
    errors = np.maximum(np.abs(images - ones[:-1, None]).max(axis=0), abs(ones[-1]))
    # Normal equations find the last entry of `ones` as the root of a difference.
    share = 1e-6 if triangle.solver == "cholesky" else 64 * rank_tolerance(triangle.row_count)
    return errors <= share * np.sqrt(triangle.total_weight)


def _constant_among(columns: Floats, triangle: Triangle) -> Floats | None:
    """The coefficients of 1, if one of these columns of R stands for it, or their sum does."""
    found = np.flatnonzero(_equal_one(np.column_stack([columns, columns.sum(axis=1)]), triangle))
    size = columns.shape[1]
    if not len(found):
        return None
    return np.ones(size) if found[0] == size else 1.0 * (np.arange(size) == found[0])


def _centre_terms(
    basis: AdditiveBasis, triangle: Triangle, orthonormal: bool
) -> tuple[Frame, Triangle]:
    upper, means = unpacked(triangle.r), means_of(triangle)
    blocks, centred = [np.ones((1, 1))], []
    for term, own in zip(basis.bases, basis._slices, strict=True):
        constant = term._constant() if isinstance(term, LocalBasis) else None
        constant = _constant_among(upper[:, own], triangle) if constant is None else constant
        block = np.eye(term.size)
        if constant is not None:
            dropped = np.abs(constant * means[own]).argmax()
            block = np.delete(block - np.outer(constant, means[own]), dropped, axis=1)
        blocks.append(np.linalg.qr(block)[0] if orthonormal else block)
        centred.append(constant is not None)
    expansion = block_diag(*blocks)
    stacked = np.r_[upper @ expansion, np.zeros((1, expansion.shape[1]))]
    lengths = np.abs(stacked).max(axis=1)
    stiff = bool(lengths.max() > 1e4 * np.median(lengths))
    upper, z, more = triangulate(stacked, triangle.targets.copy(), stiff)
    frame = Frame(basis, np.eye(1, len(upper))[0], None, expansion, tuple(centred))
    return frame, triangle._replace(r=packed(upper), targets=z, squares=triangle.squares + more)

"""Natural cubic splines."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy import sparse

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.local import Cells, LocalBasis
from fastbspline.kernels.least_squares import mix_cells
from fastbspline.kernels.scan import LARGEST, first_unsorted
from fastbspline.runtime.compile import Floats, Indices
from fastbspline.splines.arrays import (
    Numbers,
    as_integer,
    as_numbers,
    as_vector,
    flat,
    freeze,
    require_finite,
)
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import clamped_knots

# A basis of this size has every kind of cell: three at each end that mix B-splines, and plain ones.
_CORNERS = 8


class NaturalBasis(LocalBasis):
    """The cubic splines that have no curvature at the end knots, and are linear beyond them.

    There is one function for each knot. Their B-spline coefficients are orthonormal, so ridge and
    minimum-norm fits equal those on R's ``ns(intercept=TRUE)``. All but two at each end are plain
    B-splines, so fits stay banded.

    Parameters
    ----------
    knots : array_like
        Two or more, in ascending order, with both boundaries. An interior knot may come up to
        three times.

    Examples
    --------
    >>> basis = NaturalBasis([0, 1, 2, 4])
    >>> basis.size, basis.domain
    (4, (0.0, 4.0))
    """

    __slots__ = ("_block_of", "_blocks", "_corners", "_knots", "_splines")

    def __init__(self, knots: ArrayLike) -> None:
        self._knots = knots = _checked_knots(knots)
        t = clamped_knots(knots[0], knots[1:-1], knots[-1], 3)
        self._splines = BSplineBasis(t, 3, "linear")
        self._corners = _corners(t)
        self._block_of, self._blocks = _end_blocks(self._corners, len(knots))

    @classmethod
    def quantile(cls, x: ArrayLike, size: int) -> Self:
        """`size` functions on knots at quantiles of x, as R's ``ns(df=size, intercept=TRUE)``."""
        knots = BSplineBasis.quantile(x, as_integer(size, "size", 2), k=1).t[1:-1]
        if _repeat_too_often(knots):
            raise ValueError(
                f"x has so many ties that its {size} quantiles repeat. Lower the size, or pass "
                "np.unique(x)."
            )
        return cls(knots)

    @property
    def knots(self) -> Floats:
        """The knots, with both boundaries, read-only."""
        return self._knots.view()

    @property
    def size(self) -> int:
        """The number of functions."""
        return len(self._knots)

    @property
    def domain(self) -> tuple[float, float]:
        """The boundary knots."""
        return self._splines.domain

    def function(self, coef: ArrayLike) -> BSpline:
        """The spline ``sum_i coef[i] N_i``. Further axes of `coef` make it vector-valued."""
        c = self._checked_coef(coef)
        expanded = self._expanded(c.reshape(self.size, -1))
        return self._splines.function(expanded.reshape(self.size + 2, *c.shape[1:]))

    def design_matrix(self, x: ArrayLike, nu: int = 0) -> sparse.csr_array[np.float64]:
        """The sparse matrix of ``N_j(x[i])``, or of derivative nu, with 4 entries a row."""
        first, values = self._splines.nonzero(as_vector(np.atleast_1d(as_numbers(x, "x")), "x"), nu)
        cells, m = first.astype(np.int32), min(self.size, 4)
        mix_cells(cells, self._block_of, self._blocks, flat(values))
        columns = _first_functions(cells, self.size)[:, None] + np.arange(m, dtype=np.int32)
        parts = values[:, :m].ravel(), columns.ravel(), np.arange(0, columns.size + 1, m)
        return sparse.csr_array(parts, shape=(len(cells), self.size))

    def gram(self, nu: int = 0) -> sparse.csr_array[np.float64]:
        """The sparse matrix of the integrals of ``N_i N_j``, or of derivatives nu."""
        in_splines = self._in_splines()
        return (in_splines.T @ self._splines.gram(nu) @ in_splines).tocsr()

    def _expanded(self, c: Numbers) -> Numbers:
        """The B-spline coefficients of each column."""
        if self.size <= _CORNERS:
            return self._corners @ c
        first, last = self._corners[:3, :2], self._corners[-3:, -2:]
        return np.concatenate([first @ c[:2], c[2:-2], last @ c[-2:]])

    def _in_splines(self) -> sparse.csr_array[np.float64]:
        """The matrix that `_expanded` applies."""
        if self.size <= _CORNERS:
            return sparse.csr_array(self._corners)
        blocks: Any = (
            self._corners[:3, :2],
            sparse.eye_array(self.size - 4),
            self._corners[-3:, -2:],
        )
        return sparse.csr_array(sparse.block_diag([sparse.csr_array(block) for block in blocks]))

    def _as_points(self, x: ArrayLike) -> Floats:
        return self._splines._as_points(x)

    def _refuse_undefined(self, x: Floats) -> None:
        """Every finite point has a value."""

    @property
    def _sums_to_one(self) -> bool:
        return False

    def _constant(self) -> Floats:
        sums: Floats = self._corners.sum(axis=0)
        if self.size <= _CORNERS:
            return sums
        return np.concatenate([sums[:2], np.ones(self.size - 4), sums[-2:]])

    def _cell_columns(self) -> NDArray[np.intp]:
        first = _first_functions(np.arange(self.size - 1), self.size)
        return np.asarray((first[:, None] + np.arange(4)) % self.size)

    def _band_positions(self) -> NDArray[np.intp]:
        return np.arange(self.size)

    def _cell_finder(self, x: Floats) -> Callable[[int, int], Iterator[Cells]]:
        find_splines = self._splines._cell_finder(x)

        def find(start: int, stop: int) -> Iterator[Cells]:
            for part, cells, values in find_splines(start, stop):
                mix_cells(cells, self._block_of, self._blocks, values)
                yield part, cells, values

        return find

    def _support(self, function: int) -> str:
        knots = self._knots
        return f"({knots[max(function - 2, 0)]}, {knots[min(function + 2, self.size - 1)]})"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.knots,)

    def __repr__(self) -> str:
        return f"<NaturalBasis, {self.size} functions, domain={self.domain}>"


def _repeat_too_often(knots: Floats) -> bool:
    return bool(knots[0] == knots[1] or knots[-2] == knots[-1] or (knots[3:] == knots[:-3]).any())


def _checked_knots(given: ArrayLike) -> Floats:
    knots = as_vector(given, "knots", copy=True)
    require_finite(knots, "knots")
    if len(knots) < 2:
        raise ValueError(f"knots must hold both boundaries, but has {len(knots)} value(s).")
    if (at := first_unsorted(knots, LARGEST, True)) >= 0:
        raise ValueError(
            f"knots must not decrease, but knots[{at - 1}] = {knots[at - 1]} is followed by "
            f"{knots[at]}. Sort them."
        )
    if _repeat_too_often(knots):
        raise ValueError(
            "knots must hold each boundary once, and an interior knot at most three times. "
            "np.unique removes the repeats."
        )
    freeze(knots)
    return knots


def _flat_end(near: float, far: float) -> Floats:
    """The weights on the three outer coefficients that give the curvature at an end, scaled.

    `near` and `far` are the distances from that end to the next two knots.
    """
    return np.array([1, -1 - near / far, near / far])


def _end_functions(flat_end: Floats) -> Floats:
    """Two orthonormal columns at right angles to `flat_end`.

    The outer one leaves out the third B-spline, so that no cell has more than four functions.
    """
    a, b, c = flat_end
    both = np.array([[-b, -c * a], [a, -c * b], [0, a * a + b * b]])
    return np.asarray(both / np.sqrt(np.square(both).sum(axis=0)))


def _corners(t: Floats) -> Floats:
    """Orthonormal columns of B-spline coefficients that have no curvature at the ends.

    Between the ends that matrix is the identity, of which all but a little is left out.
    """
    size = min(len(t) - 6, _CORNERS)
    left, right = _flat_end(*(t[4:6] - t[0])), _flat_end(*(t[-1] - t[-5:-7:-1]))
    if size < 4:
        constraints = np.zeros((size + 2, 2))
        constraints[:3, 0], constraints[-3:, 1] = left, right[::-1]
        return np.linalg.qr(constraints, "complete")[0][:, 2:]
    corners = np.eye(size + 2, size, -1)
    corners[:3, :2], corners[-3:, -2:] = _end_functions(left), _end_functions(right)[::-1, ::-1]
    return corners


def _first_functions(cells: NDArray[Any], size: int) -> NDArray[Any]:
    return np.asarray(np.minimum(np.maximum(cells - 1, 0), max(size - 4, 0)))


def _end_blocks(corners: Floats, size: int) -> tuple[Indices, Floats]:
    """For the cells near the ends, what turns the values of four B-splines into the basis's."""
    count = corners.shape[1] - 1
    block_of, blocks = np.full(size - 1, -1, np.int32), np.zeros((count, 4, 4))
    for cell, first in enumerate(_first_functions(np.arange(count), count + 1).tolist()):
        block_of[cell if cell < count // 2 else cell - count] = cell
        blocks[cell, :, :size] = corners[cell : cell + 4, first : first + 4]
    return block_of, flat(blocks)

"""Products of bases of one variable."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import csr_array, kron

from fastbspline.bases.local import Cells, LocalBasis
from fastbspline.kernels.layout import constant_degree
from fastbspline.kernels.row_products import row_multiplier
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import as_numbers
from fastbspline.splines.axes import (
    Axes,
    as_axis_degree,
    as_orders,
    as_points,
    naming_axis,
    require_axis_count,
)
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.ndbspline import NdBSpline
from fastbspline.splines.output import csr_index_type

# Rows are made in chunks of about this many entries, to be used while they are in the cache.
_ENTRIES_A_CHUNK = 2**16


class TensorBasis(LocalBasis):
    """Every product of one function from each of 1 to 8 spline bases.

    Points have shape ``(n, ndim)``. Functions are numbered as a C-ordered array of `shape` is.

    Examples
    --------
    >>> from fastbspline import BSplineBasis
    >>> hats = BSplineBasis.uniform(0, 1, size=2, k=1)
    >>> TensorBasis(hats, hats).design_matrix([[0.5, 0.25]]).toarray()
    array([[0.375, 0.125, 0.375, 0.125]])
    """

    __slots__ = ("_axes", "_bases", "_columns")

    def __init__(self, *bases: LocalBasis) -> None:
        require_axis_count(len(bases))
        knots = []
        for axis, basis in enumerate(bases):
            with naming_axis(axis):
                zero = isinstance(basis, LocalBasis) and basis.function(np.zeros(basis.size))
                if not isinstance(zero, BSpline):
                    raise TypeError(f"it needs a spline basis of one variable, not {basis!r}.")
                as_axis_degree(zero.k)
                knots.append(zero._knots)
        self._bases, self._axes = bases, Axes(tuple(knots))
        self._columns = [basis._cell_columns() for basis in bases]

    @property
    def bases(self) -> tuple[LocalBasis, ...]:
        """The basis of each axis."""
        return self._bases

    @property
    def ndim(self) -> int:
        """The number of variables."""
        return len(self._bases)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis's basis."""
        return tuple(basis.size for basis in self._bases)

    @property
    def size(self) -> int:
        """The number of functions."""
        return math.prod(self.shape)

    @property
    def domain(self) -> tuple[tuple[float, float], ...]:
        """``(lo, hi)`` for each axis."""
        return tuple(basis.domain for basis in self._bases)

    def function(self, coef: ArrayLike) -> NdBSpline:
        """The spline with these coefficients: `size` of them, or an array of `shape`.

        Further axes make it vector-valued.
        """
        c = as_numbers(coef, "coef", allow_complex=True)
        if c.shape[:1] != (self.size,) and c.shape[: self.ndim] == self.shape:
            c = c.reshape(self.size, *c.shape[self.ndim :])
        c = self._checked_coef(c).reshape(self.shape + c.shape[1:])
        for axis, basis in enumerate(self._bases):
            c = np.moveaxis(basis.function(np.moveaxis(c, axis, 0)).c, 0, axis)
        return NdBSpline._from_parts(self._axes, c.copy())

    def design_matrix(self, x: ArrayLike, nu: Sequence[int] | None = None) -> csr_array[np.float64]:
        """The sparse matrix of the functions, or of a mixed derivative, at each row of x."""
        x, orders = self._as_points(x), as_orders(nu, self.ndim)
        n, entries = len(x), self._entries_a_row
        require_memory(2 * n * entries, "the design matrix", "Take fewer points at a time.")
        if self.size >= 2**63:
            raise ValueError(f"{self.size:,} functions are too many to number. Use fewer.")
        if n == 0:
            return csr_array((0, self.size))
        index_type = csr_index_type(n * entries, self.size)
        values, columns = [], []
        for axis, basis in enumerate(self._bases):
            with naming_axis(axis):
                factor = basis.design_matrix(x[:, axis], orders[axis])
            values.append(factor.data.reshape(n, -1))
            columns.append(factor.indices.astype(index_type, copy=False).reshape(n, -1))
        data, indices = _row_products(values, self.shape), _row_products(columns, self.shape)
        starts: NDArray[Any] = np.arange(0, data.size + 1, data.shape[1], dtype=index_type)
        return csr_array((data.ravel(), indices.ravel(), starts), shape=(n, self.size))

    def gram(self, nu: Sequence[int] | None = None) -> csr_array[np.float64]:
        """The sparse matrix of the integrals of products of two functions, or their derivatives."""
        orders = as_orders(nu, self.ndim)
        factors = [basis.gram(order) for basis, order in zip(self._bases, orders, strict=True)]
        entries = math.prod(factor.nnz for factor in factors)
        require_memory(4 * entries, "the Gram matrix", "Use fewer functions.")
        return csr_array(functools.reduce(functools.partial(kron, format="csr"), factors))

    @property
    def _entries_a_row(self) -> int:
        return math.prod(columns.shape[1] for columns in self._columns)

    def _as_points(self, x: ArrayLike) -> Floats:
        x = as_numbers(x, "x", copy=True)
        x = as_points(x[:, None] if x.ndim == self.ndim == 1 else x, self.ndim, "x")
        if x.ndim > 2:
            raise ValueError(f"x must have shape (n, {self.ndim}), but has {x.shape}.")
        return x.reshape(-1, self.ndim)

    def _refuse_undefined(self, x: Floats) -> None:
        for axis, basis in enumerate(self._bases):
            with naming_axis(axis):
                basis._refuse_undefined(x[:, axis].copy())

    @property
    def _sums_to_one(self) -> bool:
        return all(basis._sums_to_one for basis in self._bases)

    def _constant(self) -> Floats | None:
        factors = [one for basis in self._bases if (one := basis._constant()) is not None]
        if len(factors) < self.ndim:
            return None
        return np.ravel(functools.reduce(np.multiply.outer, factors))

    def _cell_columns(self) -> NDArray[np.intp]:
        counts = [len(columns) for columns in self._columns]
        floats = 3 * math.prod(counts) * self._entries_a_row
        require_memory(floats, "this fit", "Use fewer basis functions.")
        cells = zip(self._columns, np.indices(counts), strict=True)
        return _row_products([columns[cell.ravel()] for columns, cell in cells], self.shape)

    def _band_positions(self) -> NDArray[np.intp]:
        positions = np.ix_(*(basis._band_positions() for basis in self._bases))
        # The band is narrowest with the longest axis outermost.
        order = np.argsort(np.negative(self.shape), kind="stable")
        sizes = [self.shape[axis] for axis in order]
        return np.ravel(np.ravel_multi_index([positions[axis] for axis in order], sizes))

    def _cell_finder(self, x: Floats) -> Callable[[int, int], Iterator[Cells]]:
        finders = [basis._cell_finder(x[:, axis].copy()) for axis, basis in enumerate(self._bases)]
        counts = [len(columns) for columns in self._columns]
        step = max(_ENTRIES_A_CHUNK // self._entries_a_row, 1)

        def find(start: int, stop: int) -> Iterator[Cells]:
            for at in range(start, stop, step):
                part = slice(at, min(at + step, stop))
                cells, values = zip(*(_joined(finder, part) for finder in finders), strict=True)
                yield (
                    part,
                    _row_products(cells, counts).ravel(),
                    _row_products(values, counts).ravel(),
                )

        return find

    def _support(self, function: int) -> str:
        index = np.unravel_index(function, self.shape)
        return " x ".join(
            basis._support(int(i)) for basis, i in zip(self._bases, index, strict=True)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._bases

    def __repr__(self) -> str:
        return f"<TensorBasis {' x '.join(map(str, self.shape))} functions, domain={self.domain}>"


def _joined(find: Callable[[int, int], Iterator[Cells]], part: slice) -> tuple[NDArray[Any], ...]:
    """The cells and the values of some points, one point a row."""
    chunks = [(cells.copy(), values.copy()) for _, cells, values in find(part.start, part.stop)]
    count = part.stop - part.start
    return tuple(np.concatenate(arrays).reshape(count, -1) for arrays in zip(*chunks, strict=True))


def _row_products(factors: Sequence[NDArray[Any]], sizes: Sequence[int]) -> NDArray[Any]:
    """The Kronecker product of the factors' rows, for values or for indices into `sizes`."""
    product = factors[0]
    for factor, size in zip(factors[1:], sizes[1:], strict=True):
        product = _times(product, factor, size)
    return product


def _times(a: NDArray[Any], b: NDArray[Any], size: int) -> NDArray[Any]:
    left, right = a.shape[1], b.shape[1]
    out = np.empty((len(a), left * right), a.dtype)
    multiply = row_multiplier(a.dtype.name, constant_degree(right))

    def fill(start: int, stop: int) -> None:
        part = slice(start, stop)
        multiply(a[part].ravel(), left, b[part].ravel(), right, size, out[part].ravel())

    run_sliced(fill, len(a), 0.3 * left * right)
    return out

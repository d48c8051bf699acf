"""Sums of functions of single columns."""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy import sparse

from fastbspline.bases.additive_gram import Factor, gram_of_factors
from fastbspline.bases.base import Basis, as_integers
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers
from fastbspline.splines.axes import FEW_TO_BOUND, as_orders, bounding_box
from fastbspline.splines.quadrature import is_within_reach

Column = int | tuple[int, ...]


class AdditiveBasis(Basis):
    """The constant 1, then the functions of each basis on its own column of x.

    `fit` centres each term, so that it sums to zero over the data, and gives it its own `lam`.

    Parameters
    ----------
    *bases : Basis
        One for each term.
    columns : sequence, optional
        The column of x that each term reads, or a tuple of them for a basis of several variables.
        By default the terms take the columns in turn. ``(0, 0)`` makes both terms functions of
        one variable, such as a trend and a season; x may then be a vector.

    Examples
    --------
    >>> from fastbspline import BSplineBasis
    >>> line = BSplineBasis.uniform(0, 1, size=2, k=1)
    >>> AdditiveBasis(line, line).design_matrix([[0.25, 1]]).toarray()
    array([[1.  , 0.75, 0.25, 0.  , 1.  ]])
    """

    __slots__ = ("_bases", "_columns", "_ndim", "_slices")

    def __init__(self, *bases: Basis, columns: Sequence[Column] | None = None) -> None:
        if not bases:
            raise ValueError("AdditiveBasis needs at least one basis.")
        for at, basis in enumerate(bases):
            if not isinstance(basis, Basis) or isinstance(basis, AdditiveBasis):
                raise TypeError(
                    f"each term must be a basis that is not itself additive, but term {at} is a "
                    f"{type(basis).__name__}. Pass the bases one by one."
                )
        self._bases, self._columns = bases, _checked_columns(bases, columns)
        self._ndim = 1 + max(int(np.max(column)) for column in self._columns)
        ends = np.cumsum([1, *(basis.size for basis in bases)]).tolist()
        self._slices = tuple(map(slice, ends[:-1], ends[1:], strict=True))

    @property
    def bases(self) -> tuple[Basis, ...]:
        """The basis of each term."""
        return self._bases

    @property
    def columns(self) -> tuple[Column, ...]:
        """The column or columns of x that each term reads."""
        return self._columns

    @property
    def size(self) -> int:
        """One for the constant, plus the sizes of the terms."""
        return int(self._slices[-1].stop)

    @property
    def domain(self) -> Any:
        """For each column, the domain of the first term that reads it. One pair for one column."""
        pairs = [(-math.inf, math.inf)] * self._ndim
        for basis, column in zip(self._bases[::-1], self._columns[::-1], strict=True):
            box = np.reshape(basis.domain, (-1, 2)).tolist()
            for axis, (lo, hi) in zip(np.ravel(column), box, strict=True):
                pairs[axis] = lo, hi
        return tuple(pairs) if self._ndim > 1 else pairs[0]

    def design_matrix(self, x: ArrayLike, nu: Any = 0) -> sparse.csr_array[np.float64]:
        """The sparse matrix of each function, or of its derivative nu (one order a column)."""
        points, orders = self._as_points(np.atleast_1d(as_numbers(x, "x"))), self._orders(nu)
        blocks = [sparse.csr_array(np.full((len(points), 1), float(not orders.any())))]
        for term, basis in enumerate(self._bases):
            own = self._own_orders(term, orders)
            if own is None:
                blocks.append(sparse.csr_array((len(points), basis.size)))
            else:
                blocks.append(sparse.csr_array(basis.design_matrix(self._input(term, points), own)))
        return sparse.csr_array(sparse.hstack(blocks, format="csr"))

    def gram(self, nu: Any = 0) -> Floats:
        """The dense matrix of the integrals of products of two functions, or of derivatives nu."""
        box, orders = np.reshape(self.domain, (-1, 2)), self._orders(nu)
        if np.isinf(box).any():
            raise ValueError("a column that no term reads has no domain to integrate over.")
        factors = [Factor(None, (), None if orders.any() else 0)]
        for term, (basis, column) in enumerate(zip(self._bases, self._columns, strict=True)):
            factors.append(Factor(basis, column, self._own_orders(term, orders)))
        return gram_of_factors(factors, box)

    def function(self, coef: ArrayLike) -> AdditiveFunction:
        """The constant ``coef[0]`` plus each term's combination of the coefficients that follow."""
        return AdditiveFunction(self, coef)

    def _breaks(self) -> list[Floats]:
        """Where quadrature should cut, unless the grid of several columns' cuts is too fine."""
        terms = [Factor(*term, 0) for term in zip(self._bases, self._columns, strict=True)]

        def along(axis: int, ends: Floats) -> Floats:
            return np.concatenate([term.breaks(axis, ends) for term in terms])

        box = np.reshape(self.domain, (-1, 2))
        if self._ndim == 1:
            return [along(0, box[0])]
        with contextlib.suppress(ValueError):
            if is_within_reach(breaks := [along(*column) for column in enumerate(box)]):
                return breaks
        return []

    def _input(self, term: int, points: Floats) -> Floats:
        """What a term reads from points of shape (..., ndim)."""
        return points.take(self._columns[term], axis=-1)

    def _orders(self, nu: Any) -> NDArray[np.intp]:
        return np.array(as_orders(nu, self._ndim))

    def _own_orders(self, term: int, orders: NDArray[np.intp]) -> Any:
        """The derivative of one term, or None if it is taken along a column that is not read."""
        own = orders.take(self._columns[term])
        return own.tolist() if own.sum() == orders.sum() else None

    def _with_columns(self, x: Floats) -> Floats:
        """x with its columns along the last axis."""
        if self._ndim == 1 and (x.ndim != 2 or x.shape[1] != 1):
            return x[..., None]
        if x.shape[-1:] != (self._ndim,):
            raise ValueError(
                f"the terms read {self._ndim} columns, so x must have that many along its last "
                f"axis, but has shape {x.shape}."
            )
        return x

    def _as_points(self, x: ArrayLike) -> Floats:
        points = self._with_columns(as_numbers(x, "x", copy=True))
        if points.ndim != 2:
            raise ValueError(f"x must have shape (n, {self._ndim}), but has shape {np.shape(x)}.")
        return points

    def _refuse_undefined(self, x: Floats) -> None:
        if len(x) > FEW_TO_BOUND and all(isinstance(own, int) for own in self._columns):
            # Only a failure needs the points themselves, to name the one at fault.
            with contextlib.suppress(ValueError):
                return self._refuse_undefined(bounding_box(x))
        for term, basis in enumerate(self._bases):
            try:
                basis._refuse_undefined(self._input(term, x))
            except ValueError as error:
                raise ValueError(f"in column {self._columns[term]}, {error}") from None

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(type(self), columns=self._columns), self._bases

    def __repr__(self) -> str:
        terms = f"{len(self._bases)} terms on columns {self._columns}"
        return f"<AdditiveBasis, {terms}, {self.size} functions>"


class AdditiveFunction:
    """A constant plus one function a term, as ``AdditiveBasis.function(coef)`` gives."""

    __slots__ = ("_basis", "_coef", "_terms")

    def __init__(self, basis: AdditiveBasis, coef: ArrayLike) -> None:
        self._basis, self._coef = basis, basis._checked_coef(coef)
        parts = zip(basis.bases, basis._slices, strict=True)
        self._terms = tuple(term.function(self._coef[own]) for term, own in parts)

    @property
    def domain(self) -> Any:
        """The domain of the basis."""
        return self._basis.domain

    def __call__(self, x: ArrayLike, nu: Any = 0) -> Any:
        """The function, or its derivative nu (one order a column), at points in any shape."""
        basis = self._basis
        points, orders = basis._with_columns(as_numbers(x, "x")), basis._orders(nu)
        total: Numbers = np.zeros(points.shape[:-1] + self._coef.shape[1:], self._coef.dtype)
        if orders.any():
            total[np.isnan(points).any(axis=-1)] = np.nan
        else:
            total += self._coef[0]
        for term, function in enumerate(self._terms):
            if (own := basis._own_orders(term, orders)) is not None:
                total += function(basis._input(term, points), own)
        return total if total.ndim else total.item()

    def _breaks(self) -> list[Floats]:
        return self._basis._breaks()

    def __reduce__(self) -> tuple[object, ...]:
        return AdditiveFunction, (self._basis, self._coef)

    def __repr__(self) -> str:
        return f"<AdditiveFunction on {self._basis!r}>"


def _checked_columns(bases: Sequence[Basis], given: Sequence[Column] | None) -> tuple[Column, ...]:
    """An index for each term in one variable, and a tuple for each whose points are rows."""
    counts = [np.size(basis.domain) // 2 for basis in bases]
    if given is None:
        ends = np.cumsum([0, *counts]).tolist()
        given = [tuple(own) for own in map(range, ends[:-1], ends[1:], strict=True)]
    if not np.iterable(given) or len(given := list(given)) != len(bases):
        raise ValueError(f"columns needs an entry for each of {len(bases)} terms, but is {given}.")
    columns: list[Column] = []
    for term, (basis, count, entry) in enumerate(zip(bases, counts, given, strict=True)):
        own = () if entry is None else tuple(as_integers(entry, "a column"))
        if len(set(own)) != count or len(own) != count:
            raise ValueError(f"term {term} reads {count} distinct column(s), but is given {entry}.")
        columns.append(own if np.ndim(basis.domain) == 2 else own[0])
    return tuple(columns)

"""The Gram matrix of an additive basis, over the box of all its columns."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from fastbspline.bases.base import Basis, as_dense, breaks_of
from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.tensor import TensorBasis
from fastbspline.runtime.compile import Floats
from fastbspline.splines.quadrature import adapt

_POINTS_AT_ONCE = 2**13
_MOST_BREAKS = 2**24


class Factor(NamedTuple):
    """The functions of a term, or the constant if `basis` is None. With `nu` None they are zero."""

    basis: Basis | None
    column: int | tuple[int, ...]
    nu: Any

    @property
    def size(self) -> int:
        return 1 if self.basis is None else self.basis.size

    @property
    def axes(self) -> set[int]:
        return set(np.ravel(self.column).tolist())

    def at(self, points: Floats, axes: list[int]) -> Floats:
        """The design matrix at points that have those of the columns."""
        if self.basis is None:
            return np.ones((len(points), 1))
        x = points.take(np.searchsorted(axes, self.column), axis=1)
        return as_dense(self.basis.design_matrix(x, self.nu))

    def breaks(self, axis: int, ends: Floats) -> Floats:
        """Where quadrature should cut along a column. Periodic knots repeat across `ends`."""
        if axis not in self.axes or not (known := breaks_of(self.basis)):
            return np.empty(0)
        own = np.ravel(self.column).tolist().index(axis)
        knots: Floats = known[own]
        basis = self.basis.bases[own] if isinstance(self.basis, TensorBasis) else self.basis
        if not (isinstance(basis, BSplineBasis) and basis.extrapolate == "periodic"):
            return knots
        lo, hi = basis.domain
        first, last = np.floor((ends - lo) / (hi - lo))
        knots = knots[(knots >= lo) & (knots < hi)]
        if (last - first) * len(knots) > _MOST_BREAKS:
            raise ValueError(
                f"a periodic term repeats {last - first:.3g} times over its column's domain, too "
                "often to integrate. Narrow the domain, or use InnerProduct.sampled."
            )
        return np.ravel(np.add.outer((hi - lo) * np.arange(first, last + 1), knots))


_ONE = Factor(None, (), 0)


def gram_of_factors(factors: list[Factor], box: Floats) -> Floats:
    """The integrals of the products of all their functions."""
    live = [at for at, factor in enumerate(factors) if factor.nu is not None]
    means = {at: _mean_products(factors[at], _ONE, box) for at in live}
    blocks = [[np.zeros((a.size, b.size)) for b in factors] for a in factors]
    for i, j in itertools.combinations_with_replacement(live, 2):
        shared = factors[i].axes & factors[j].axes
        block = _mean_products(factors[i], factors[j], box) if shared else means[i] @ means[j].T
        blocks[i][j], blocks[j][i] = block, block.T
    gram: Floats = np.block(blocks) * np.ptp(box, axis=1).prod()
    return gram


def _mean_products(a: Factor, b: Factor, box: Floats) -> Floats:
    axes = sorted(a.axes | b.axes)
    if not axes:
        return np.ones((1, 1))
    breaks = [np.r_[a.breaks(axis, box[axis]), b.breaks(axis, box[axis])] for axis in axes]
    rule = adapt(lambda x: np.c_[a.at(x, axes), b.at(x, axes)] ** 2, box[axes], breaks)
    weights, products = rule.weights / rule.weights.sum(), np.zeros((a.size, b.size))
    for start in range(0, len(weights), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        points = rule.points[part]
        products += (a.at(points, axes).T * weights[part]) @ b.at(points, axes)
    return products

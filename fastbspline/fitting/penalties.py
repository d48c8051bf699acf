"""Roughness penalties, each as a root D: the penalty of the coefficients c is |Dc|^2."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
lazy from scipy import sparse
lazy from scipy.linalg import block_diag

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis, as_dense, as_integers
from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.local import LocalBasis
from fastbspline.bases.natural import NaturalBasis
from fastbspline.fitting.triangle import EPS, rotated
from fastbspline.kernels.cox_de_boor import sample_pieces
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_integer
from fastbspline.splines.knots import greville_abscissae

Kind = Literal["ridge", "difference", "derivative"]
Order = int | Sequence[int]
Matrix = Any  # a CSR array, or an ndarray

# Up to this many columns, a dense root is quicker to make and to use than a sparse one.
_MOST_DENSE = 64
# The range of lam grows as size^(2 order), and must stay within float64.
_MOST_ORDER = 16


class Root(NamedTuple):
    """What one lam multiplies: ``exp(log_unit) |matrix @ c|^2``, with a matrix of moderate size."""

    matrix: Matrix
    log_unit: float
    rank: int
    #: The log of about the ratio of the roughest direction's penalty to the smoothest's.
    log_span: float


class Penalty(NamedTuple):
    """The roots of a basis: one for each term or axis.

    With multipliers m, the non-zero eigenvalues of the whole are proportional to ``spectrum @ m``,
    and each comes `repeats` times.
    """

    roots: list[Root]
    spectrum: Floats
    repeats: Floats
    #: The term that each root belongs to.
    owners: list[int]


def penalty_of(basis: Basis, kind: Kind, order: Order) -> Penalty:
    """The penalty on a basis. `order` is one number, or one a term or axis."""
    if isinstance(basis, AdditiveBasis):
        return _of_terms(basis, kind, _orders(order, len(basis.bases), "term"))
    axes: Sequence[Basis] = getattr(basis, "bases", ())
    if axes and kind != "ridge":
        return _of_axes(axes, kind, _orders(order, len(axes), "axis"))
    if kind == "difference" and not isinstance(basis, LocalBasis):
        raise ValueError(
            f'penalty="difference" needs a spline basis, not a {type(basis).__name__}. Use '
            '"derivative" or "ridge".'
        )
    return _alone(_root(basis, kind, as_integer(order, "order")))  # type: ignore[arg-type]


def _orders(order: Order, count: int, what: str) -> list[int]:
    orders = [] if order is None else as_integers(order, "order")
    if len(orders) not in (1, count):
        raise ValueError(
            f"order must be one number, or one for each {what} ({count}), not {order}."
        )
    return orders * (count // len(orders))


def _alone(root: Root) -> Penalty:
    count = min(root.rank, 1)
    return Penalty([root], np.ones((count, 1)), np.full(count, float(root.rank)), [0])


def _of_terms(basis: AdditiveBasis, kind: Kind, orders: list[int]) -> Penalty:
    roots, owners, parts = [], [], []
    for at, (term, own, order) in enumerate(zip(basis.bases, basis._slices, orders, strict=True)):
        if kind == "difference" and not isinstance(term, LocalBasis):
            parts.append(_alone(_nothing(term.size)))
        else:
            parts.append(penalty_of(term, kind, order))
        for root in parts[-1].roots:
            moved = np.zeros((root.matrix.shape[0], basis.size))
            moved[:, own] = as_dense(root.matrix)
            roots.append(root._replace(matrix=moved))
            owners.append(at)
    spectrum = block_diag(*(part.spectrum for part in parts))
    return Penalty(roots, spectrum, np.concatenate([part.repeats for part in parts]), owners)


def _of_axes(axes: Sequence[Basis], kind: Kind, orders: list[int]) -> Penalty:
    """Each axis's penalty, summed or integrated over the other axes."""
    across = [_root(axis, "ridge" if kind == "difference" else kind, 0) for axis in axes]
    roots, eigenvalues = [], []
    for at, (axis, order) in enumerate(zip(axes, orders, strict=True)):
        along = _root(axis, kind, order)
        factors = [*across[:at], along, *across[at + 1 :]]
        parts: list[Matrix] = [sparse.csr_array(factor.matrix) for factor in factors]
        matrix = functools.reduce(sparse.kron, parts).tocsr()
        matrix.eliminate_zeros()
        log_unit, rank = sum(f.log_unit for f in factors), math.prod(f.rank for f in factors)
        roots.append(Root(matrix, log_unit, rank, along.log_span))
        relative = along.matrix @ np.linalg.pinv(as_dense(across[at].matrix))
        singular = np.linalg.svd(relative, compute_uv=False)[: along.rank]
        eigenvalues.append(np.pad(singular**2, (0, axis.size - len(singular))))
    spectrum = np.stack(np.meshgrid(*eigenvalues), axis=-1).reshape(-1, len(axes))
    spectrum = spectrum[spectrum.any(axis=1)]
    return Penalty(roots, spectrum, np.ones(len(spectrum)), [0] * len(axes))


def _root(basis: Basis, kind: Kind, order: int, flat_ends: bool = False) -> Root:
    """With `flat_ends`, the curvature at each end counts as 0 and not as its rounding error."""
    if kind == "ridge" or (kind == "difference" and order == 0):
        ones = np.ones((basis.size, 1))
        identity = _as_matrix(ones, _windows(ones), basis.size)
        return Root(identity, 0.0, basis.size, math.log(basis.size))
    if order > _MOST_ORDER:
        raise ValueError(
            f"order must be at most {_MOST_ORDER}, but is {order}. The usual one is 2."
        )
    if isinstance(basis, NaturalBasis):
        root = _root(basis._splines, kind, order, flat_ends=True)
        rank = min(root.rank, basis.size - min(order, 2))
        dense = isinstance(root.matrix, np.ndarray)
        in_splines = basis._expanded(np.eye(basis.size)) if dense else basis._in_splines()
        return root._replace(matrix=root.matrix @ in_splines, rank=rank)
    if isinstance(basis, BSplineBasis):
        make = _differences if kind == "difference" else _derivatives
        matrix, log_unit = make(basis, order, flat_ends)
        rank = min(matrix.shape[0], basis.size - (basis.periodic and order > 0))
        return Root(matrix, log_unit, rank, 2 * max(order, 1) * math.log(basis.size))
    return _from_gram(basis, order)


def _nothing(size: int) -> Root:
    return Root(np.zeros((0, size)), 0.0, 0, 0.0)


def _from_gram(basis: Basis, order: int) -> Root:
    """The derivative penalty of a global basis. With several inputs, it is summed over them."""
    inputs = np.size(basis.domain) // 2
    derivatives = np.unique(order * np.eye(inputs, dtype=int), axis=0)
    gram = np.sum([basis.gram(tuple(nu)) for nu in derivatives], axis=0)
    norms = np.sqrt(np.diagonal(gram))
    if not norms.any():
        return _nothing(basis.size)
    live = np.flatnonzero(norms)
    values, vectors = np.linalg.eigh(gram[np.ix_(live, live)] / norms[live] / norms[live, None])
    kept = values > len(live) * EPS * values[-1]
    matrix = np.zeros((kept.sum(), basis.size))
    matrix[:, live] = (vectors[:, kept] * np.sqrt(values[kept])).T * (norms[live] / norms.max())
    span = math.log(basis.size / values[kept][0])
    return Root(matrix, 2 * math.log(norms.max()), len(matrix), span)


def _differenced(rows: Floats, widths: Floats) -> Floats:
    """Rows that start one column apart, each taken from the next and divided by a width.

    A width of 0 belongs to a function that vanishes, and gives a row of zeros.
    """
    result = np.zeros((len(rows) - 1, rows.shape[1] + 1))
    result[:, 1:] = rows[1:]
    result[:, :-1] -= rows[:-1]
    result /= np.where(widths > 0, widths, np.inf)[:, None]
    return result


def _as_matrix(rows: Floats, columns: Any, size: int) -> Matrix:
    """The rows that are not zero, with entries beyond the first `size` columns left out."""
    inside = (columns >= 0) & (columns < size)
    rows, columns = rows * inside, columns * inside
    live = rows.any(axis=1)
    rows, columns = rows[live], columns[live]
    if size <= _MOST_DENSE:
        dense = np.zeros((len(rows), size))
        np.add.at(dense, (np.arange(len(rows))[:, None], columns), rows)
        return dense
    bounds = np.arange(len(rows) + 1) * rows.shape[1]
    matrix = sparse.csr_array((rows.ravel(), columns.ravel(), bounds), (len(rows), size))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _windows(rows: Floats) -> Any:
    return np.arange(len(rows))[:, None] + np.arange(rows.shape[1])


def greville(basis: BSplineBasis) -> Floats:
    """Where each coefficient acts, from the left end and in units of the mean knot spacing."""
    t, k, (lo, hi) = basis.t, basis.k, basis.domain
    spacing = (hi - lo) / (len(basis._knots.padded) - 2 * k - 1)
    return greville_abscissae((t - lo) / spacing, k)


def _differences(basis: BSplineBasis, order: int, flat_ends: bool) -> tuple[Matrix, float]:
    """Divided differences over the Greville abscissae, which are plain ones on even knots."""
    size, sites = basis.size, greville(basis)[: basis.size]
    # Coefficients at one abscissa are tied together, and the first stands for them all.
    is_new = np.append(True, sites[1:] > sites[:-1])
    distinct, repeated = np.flatnonzero(is_new), np.flatnonzero(~is_new)
    turns, phase = np.divmod(np.arange(len(distinct) + order * basis.periodic), len(distinct))
    sites = sites[distinct[phase]] + turns * size
    if len(sites) <= order:
        return _nothing(size).matrix, 0.0
    rows = np.ones((len(sites), 1))
    for step in range(1, order + 1):
        rows = _differenced(rows, (sites[step:] - sites[:-step]) / step)
        if flat_ends and step == 2:
            rows[[0, -1]] = 0
    columns = distinct[phase][_windows(rows)]
    if len(repeated):
        ties = np.zeros((len(repeated), order + 1))
        ties[:, :2] = -1, 1
        rows, columns = np.r_[rows, ties], np.r_[columns, repeated[:, None] + np.arange(-1, order)]
    return _as_matrix(rows, columns, size), 0.0


def _derivatives(basis: BSplineBasis, order: int, flat_ends: bool) -> tuple[Matrix, float]:
    """The derivative's coefficients, times the Cholesky factor of its own Gram matrix."""
    k, (lo, hi), t = basis.k, basis.domain, basis._knots.padded
    if order > k:
        raise ValueError(
            f"derivative {order} of a spline of degree {k} is zero, so it penalises nothing. Lower "
            'the order, or use penalty="difference".'
        )
    unit = 2.0 ** math.frexp((hi - lo) / len(t))[1]
    t, rows = t / unit, np.ones((len(t) - k - 1, 1))
    for degree in range(k, k - order, -1):
        t = t[1:-1]
        rows = _differenced(rows, (t[degree:] - t[:-degree]) / degree)
        if flat_ends and degree == k - 1:
            rows[[0, -1]] = 0
    root = np.zeros((len(rows), k + 1))
    for j, diagonal in enumerate(_root_of_gram(t, k - order).T):
        root[: len(rows) - j, j : j + order + 1] += diagonal[: len(rows) - j, None] * rows[j:]
    columns = _windows(root) - (k if basis.extrapolate == "zero" else 0)
    columns = columns % basis.size if basis.periodic else columns
    return _as_matrix(root, columns, basis.size), (1 - 2 * order) * math.log(unit)


def _root_of_gram(t: Floats, k: int) -> Floats:
    """The band R with R'R the Gram matrix of those B-splines, from their values at Gauss nodes."""
    shares, weights = _gauss(k + 1)
    widths = t[k + 1 : len(t) - k] - t[k : len(t) - k - 1]
    first = np.flatnonzero(widths).astype(np.int32)
    values = np.empty((len(first) * (k + 1), k + 1))
    sample_pieces(t, k, 0, first, shares, values.ravel())
    factors, targets = np.sqrt(widths[first, None] * weights).ravel(), np.zeros((len(values), 1))
    return rotated(first.repeat(k + 1), values, factors, targets, len(t) - k - 1)[0]


@functools.cache
def _gauss(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2

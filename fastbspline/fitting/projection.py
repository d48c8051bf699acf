"""Best approximation and orthonormal bases under an inner product.

On quadrature nodes both are weighted least squares, which QR solves without forming the Gram
matrix and so without squaring its condition number.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.linalg import qr, solve_triangular

from fastbspline.bases.base import Basis, as_dense, breaks_of
from fastbspline.bases.dense import DenseBasis, centred, interval_round
from fastbspline.bases.orthonormal import RecurrenceBasis, TransformedBasis
from fastbspline.bases.polynomial import LegendreBasis, MonomialBasis
from fastbspline.fitting.inner_product import InnerProduct, Nodes, norm_on, weighted_design
from fastbspline.fitting.least_squares import fit
from fastbspline.fitting.sampling import Function, rounding_share, values_at
from fastbspline.fitting.triangle import EPS
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers, as_numbers, freeze

# A function depends on others if it lies this near their span, for its own norm.
_DEPENDENT = 1e-14
# The most by which the Gram matrix of an orthonormalized basis may differ from the identity.
_MOST_SKEW = 1e-6


class Projection:
    """The best approximation to f on a basis. `project` makes it; call it to evaluate."""

    __slots__ = ("_coef", "_converged", "_error", "_function", "_residual")

    def __init__(
        self, coef: Numbers, function: Any, residual: Any, error: float, converged: bool
    ) -> None:
        self._coef, self._function, self._residual = coef, function, residual
        self._error, self._converged = error, converged

    def __call__(self, x: ArrayLike, nu: Any = 0) -> Any:
        """The approximation, or its derivative nu, at x."""
        return self._function(x, nu)

    @property
    def coef(self) -> Numbers:
        """One coefficient for each basis function, read-only."""
        return _read_only(self._coef)

    @property
    def function(self) -> Any:
        """The approximation, as ``basis.function(coef)``."""
        return self._function

    @property
    def residual(self) -> Any:
        """f minus the approximation, which is orthogonal to the basis.

        It is a function if f was, and an array if f was given by its values.
        """
        return self._residual if callable(self._residual) else _read_only(self._residual)

    @property
    def error(self) -> float:
        """The norm of `residual`."""
        return self._error

    @property
    def converged(self) -> bool:
        """False if the quadrature gave a `QuadratureWarning`."""
        return self._converged

    def _breaks(self) -> list[Floats]:
        return breaks_of(self._function)

    def __repr__(self) -> str:
        state = "" if self._converged else ", not converged"
        return f"<Projection on {len(self._coef)} functions, error={self._error:.3g}{state}>"


@dataclass(frozen=True, repr=False)
class _Residual:
    """f minus its approximation, as a function that can be pickled if f can."""

    _f: Function
    _approximation: Any
    _point_shape: tuple[int, ...]
    _rounding_share: float

    def __call__(self, x: ArrayLike) -> Any:
        x = as_numbers(x, "x")
        near = np.asarray(self._approximation(x))
        exact = values_at(self._f, x.reshape(-1, *self._point_shape), "f")
        return (exact.reshape(near.shape) - near)[()]

    def _breaks(self) -> list[Floats]:
        ours, theirs = breaks_of(self._approximation), breaks_of(self._f)
        return (
            list(map(np.append, ours, theirs, strict=True))
            if len(ours) == len(theirs)
            else ours or theirs
        )


def _read_only(array: Numbers) -> Numbers:
    freeze(array)
    return array.view()


def project(f: Function, basis: Basis, inner: InnerProduct | None = None) -> Projection:
    """The combination of `basis` that is nearest to f in the norm of `inner`.

    Its coefficients solve ``A c = b``, with ``A[i, j] = <phi_j, phi_i>`` and ``b[i] = <f, phi_i>``.

    Parameters
    ----------
    f : callable, or array_like under a sampled inner product
        Real or complex, and scalar or vector-valued.
    basis : Basis
        Functions that are linearly independent under `inner`.
    inner : InnerProduct, optional
        By default, the plain integral over the domain of the basis.

    Examples
    --------
    >>> best = project(np.abs, LegendreBasis(2))
    >>> best.coef.round(12) + 0, round(best.error**-2)
    (array([0.5  , 0.   , 0.625]), 96)
    """
    inner = _checked_inner(basis, inner)
    nodes = inner._nodes_for(basis, f)
    values = inner._values(f, nodes.x, "f")
    coef = _least_squares(basis, nodes, values)
    function = basis.function(coef)
    left_over = values - function(basis._as_points(nodes.x))
    error, converged = norm_on(nodes, left_over), nodes.converged
    if inner._samples is not None and not callable(f):
        return Projection(coef, function, left_over, error, converged)
    size = norm_on(nodes, values)
    noise = EPS * _size_of_terms(basis, nodes, coef) + (EPS + rounding_share(values)) * size
    residual = _Residual(f, function, nodes.x.shape[1:], noise / error if error else 1.0)
    if converged and inner._samples is None and error > 16 * noise:
        # A small residual is rougher, for its size, than f, so it gets nodes of its own.
        error, converged = inner._norm(residual)
    return Projection(coef, function, residual, error, converged)


def orthonormalize(basis: Basis, inner: InnerProduct | None = None) -> DenseBasis:
    """The basis that Gram-Schmidt makes of `basis`, under `inner` or the plain integral.

    Function j is a combination of the first j + 1 given ones, with a positive share of the last.
    Monomials and Legendre polynomials give a `RecurrenceBasis`, which is accurate at high degrees.
    Others give a `TransformedBasis`, which is orthonormal to rounding times the condition number of
    `basis`. A result with fewer than six digits is refused.

    Examples
    --------
    >>> legendre = orthonormalize(MonomialBasis(2))
    >>> (legendre.design_matrix([1]) ** 2).round(12)
    array([[0.5, 1.5, 2.5]])
    """
    inner = _checked_inner(basis, inner)
    box = [ends if ends[0] < ends[1] else interval_round(ends) for ends in inner._box]
    result: DenseBasis
    if isinstance(basis, MonomialBasis | LegendreBasis):
        result = LegendreBasis(basis.degree, box)
        # The second pass has nodes that suit the answer, wherever the weight has put its swings.
        for _ in range(1 if inner._samples else 2):
            nodes = inner._nodes_for(result)
            result = _by_lanczos(basis.size, nodes, np.array(box[0]))
    else:
        nodes = inner._nodes_for(basis)
        inverse = _inverse_of(_triangle(basis, nodes, np.empty((len(nodes.x), 0))))
        result = TransformedBasis(basis, inverse, box)
    _require_orthonormal(result, nodes)
    return result


def _checked_inner(basis: Basis, inner: InnerProduct | None) -> InnerProduct:
    inner = InnerProduct(getattr(basis, "domain", (0, 1))) if inner is None else inner
    if not isinstance(inner, InnerProduct):
        raise TypeError(f"inner must be an InnerProduct, but is a {type(inner).__name__}.")
    inner._require_defined(basis)
    return inner


def _least_squares(basis: Basis, nodes: Nodes, values: Numbers) -> Numbers:
    if not isinstance(basis, DenseBasis):
        try:
            return fit(nodes.x, values, basis, weights=nodes.weights, solver="qr").coef
        except ValueError as error:
            if "undetermined" not in str(error):
                raise
            cause = str(error).split(". ")[0]
            raise ValueError(
                f"the basis is linearly dependent under this inner product: {cause}. Remove "
                "functions, or widen the inner product's domain."
            ) from None
    size = basis.size
    r = _triangle(basis, nodes, values.reshape(len(values), -1).view(np.float64))
    _inverse_of(r[:, :size])  # It refuses a dependent basis.
    coef = np.ascontiguousarray(solve_triangular(r[:, :size], r[:, size:]))
    return coef.view(values.dtype).reshape(size, *values.shape[1:])


def _size_of_terms(basis: Basis, nodes: Nodes, coef: Numbers) -> float:
    """The size of the terms of a combination, which may be far above that of their sum."""
    if not isinstance(basis, DenseBasis):
        return 0.0
    some = slice(None, None, max(len(nodes.x) // 256, 1))
    terms = np.abs(basis.design_matrix(nodes.x[some])) @ np.abs(coef).reshape(len(coef), -1)
    return float(terms.max(initial=0) * np.sqrt(nodes.weights.sum()))


def _triangle(basis: Basis, nodes: Nodes, targets: Floats) -> Floats:
    """The first `size` rows of R, in the QR factors of the weighted [design matrix, targets]."""
    columns = basis.size + targets.shape[1]
    step = max(4 * basis.size, 2**17 // columns)
    require_memory(3 * step * columns, "the QR factorization", "Use fewer functions.")
    r = np.zeros((basis.size, columns))
    for at in range(0, len(nodes.x), step):
        weights = nodes.weights[at : at + step]
        design = weighted_design(basis, nodes.x[at : at + step], weights)
        design = as_dense(design)
        rows = np.hstack([design, targets[at : at + step] * np.sqrt(weights)[:, None]])
        r = qr(np.vstack([r, rows]), mode="raw", check_finite=False)[1][: basis.size]
    r *= np.copysign(1, r.diagonal())[:, None]
    return r


def _inverse_of(r: Floats) -> Floats:
    """The inverse of R. Column j says how near function j is to the span of those before it."""
    sizes = np.abs(r).max(axis=0)
    if not sizes.all():
        raise _dependent(int(sizes.argmin()), "is 0")
    scaled = r / sizes
    np.fill_diagonal(scaled, np.maximum(scaled.diagonal(), EPS**2))
    inverse: Floats = solve_triangular(scaled, np.eye(len(r)))
    if (weak := ~(np.abs(inverse).max(axis=0) < 1 / _DEPENDENT)).any():
        function = int(weak.argmax())
        shares = np.abs(inverse[:function, function])
        others = np.flatnonzero(shares > 1e-8 * shares.max()).tolist()
        named = f"functions {others}" if len(others) < 8 else "the functions before it"
        raise _dependent(function, f"is, to rounding, a combination of {named}")
    inverse /= sizes[:, None]
    return inverse


def _dependent(function: int, how: str) -> ValueError:
    return ValueError(
        f"the basis is linearly dependent under this inner product: function {function} {how}. "
        "Remove it, use more points, or choose a better conditioned basis such as LegendreBasis."
    )


def _by_lanczos(size: int, nodes: Nodes, interval: Floats) -> RecurrenceBasis:
    """Orthonormal polynomials: multiply the last by x, and remove its parts along all so far."""
    distinct = len(np.unique(nodes.x[nodes.weights > 0]))
    if distinct < size:
        raise _dependent(distinct, f"is a combination of those before it on {distinct} points")
    require_memory(size * len(nodes.x), "the orthonormal basis", "Use a lower degree.")
    u, rows = centred(nodes.x.ravel(), *interval), np.empty((size, len(nodes.x)))
    a, b, vector = np.empty(size), np.empty(size), np.sqrt(nodes.weights)
    for n in range(size):
        b[n] = np.linalg.norm(vector)
        if n and b[n] < _DEPENDENT:
            raise _dependent(n, "is, to rounding, a combination of those before it")
        rows[n] = vector / b[n]
        vector = u * rows[n]
        a[n] = rows[n] @ vector
        # Twice is enough to reach rounding level.
        for _ in range(2):
            vector -= (rows[: n + 1] @ vector) @ rows[: n + 1]
    return RecurrenceBasis(a[:-1], b, interval)


def _require_orthonormal(basis: DenseBasis, nodes: Nodes) -> None:
    skew = -np.eye(basis.size)
    for part in basis._parts(len(nodes.x)):
        rows = weighted_design(basis, nodes.x[part], nodes.weights[part])
        skew += rows.T @ rows
    if (lost := ~(np.abs(np.triu(skew)).max(axis=0) < _MOST_SKEW)).any():
        raise _dependent(int(lost.argmax()), "is too near the span of those before it to separate")

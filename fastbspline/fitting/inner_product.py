"""Inner products of functions: an integral over a domain, or a mean over data."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis, breaks_of
from fastbspline.bases.dense import DenseBasis
from fastbspline.fitting.rows import checked_rows, require_basis
from fastbspline.fitting.sampling import Function, rounding_share, undefined_rows, values_at
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers
from fastbspline.splines.axes import as_box, as_domain
from fastbspline.splines.quadrature import adapt


class Nodes(NamedTuple):
    """Points and weights that turn an inner product into a sum."""

    x: Floats
    weights: Floats
    converged: bool


class InnerProduct:
    """``<f, g>``, the integral of ``weight * f * conj(g)`` over a domain. See also `sampled`.

    Functions may be complex or vector-valued; the products of components are summed. Quadrature
    adapts to jumps, kinks and singular ends, and gives a `QuadratureWarning` if it cannot converge.

    Parameters
    ----------
    domain : (lo, hi), or one such pair an axis
        With pairs, functions are called on points of shape (n, ndim).
    weight : callable, optional
        A function that is not negative.

    Examples
    --------
    >>> inner = InnerProduct((0, np.pi))
    >>> round(inner(np.sin, np.sin) / np.pi, 12)
    0.5
    """

    __slots__ = ("_box", "_point_shape", "_samples", "_weight")

    def __init__(self, domain: ArrayLike, weight: Callable[[Any], ArrayLike] | None = None) -> None:
        if weight is not None and not callable(weight):
            raise TypeError(
                f"weight must be a function, but is a {type(weight).__name__}. For weights on "
                "data, use InnerProduct.sampled(x, weights)."
            )
        self._box, self._point_shape = as_box(domain), np.shape(domain)[:-1]
        self._weight = weight
        self._samples: Nodes | None = None

    @classmethod
    def sampled(cls, x: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """The weighted mean of ``f * conj(g)`` over the points x, of shape (n,) or (n, ndim).

        The squared norm of a difference is then its mean squared error, and projection is least
        squares. An array with one value a point may stand for a function.
        """
        x = as_numbers(x, "x", copy=True)
        if x.ndim not in (1, 2) or not x.size:
            raise ValueError(f"x must have shape (n,) or (n, ndim), not empty, but has {x.shape}.")
        shares = checked_rows(x, np.ones(len(x)), weights, "raise").weights
        shares = np.ones(len(x)) if shares is None else shares
        if not shares.any():
            raise ValueError("weights must not all be zero.")
        shares /= shares.max()
        inner, columns = cls.__new__(cls), x.reshape(len(x), -1)
        inner._box = np.column_stack([columns.min(axis=0), columns.max(axis=0)])
        inner._point_shape, inner._weight = x.shape[1:], None
        inner._samples = Nodes(x, shares / shares.sum(), True)
        return inner

    @property
    def domain(self) -> Any:
        """``(lo, hi)``, or one such pair an axis. For data, it is their range."""
        return as_domain(self._box, self._point_shape)

    def __call__(self, f: Function, g: Function) -> Any:
        """``<f, g>``, a float or a complex. It is linear in f, and conjugates g."""

        def products(x: Floats) -> Numbers:
            left, right = self._values(f, x, "f"), self._values(g, x, "g")
            if left.shape != right.shape:
                raise ValueError(
                    f"f and g must have values of one shape, but have {left.shape[1:]} and "
                    f"{right.shape[1:]}."
                )
            return np.asarray((left * right.conj()).reshape(len(x), -1).sum(axis=1, keepdims=True))

        nodes = self._nodes(products, f=f, g=g)
        return (nodes.weights @ products(nodes.x)).item()

    def norm(self, f: Function) -> float:
        """The square root of ``<f, f>``: for data, the root mean square."""
        return self._norm(f)[0]

    def gram(self, basis: Basis, nu: Any = 0) -> Any:
        """The matrix of ``<phi_j, phi_i>``, or of derivatives nu. It is sparse for B-splines."""
        self._require_defined(basis)
        is_plain = self._samples is None and self._weight is None
        if is_plain and np.array_equal(self._box, np.reshape(basis.domain, (-1, 2))):
            return basis.gram(nu)
        nodes = self._nodes_for(basis, nu=nu)
        rows = weighted_design(basis, nodes.x, nodes.weights, nu)
        gram = rows.T @ rows
        return gram if isinstance(gram, np.ndarray) else gram.tocsr()

    def _norm(self, f: Function) -> tuple[float, bool]:
        """The norm of f, and whether it converged."""
        unit = self._unit_of(f)
        nodes = self._nodes(lambda x: _squared_lengths(self._values(f, x, "f") / unit), f=f)
        return norm_on(nodes, self._values(f, nodes.x, "f")), nodes.converged

    def _glimpse(self, f: Function, name: str) -> Numbers:
        """f at a few scattered points."""
        if self._samples is not None:
            return self._values(f, self._samples.x, name)
        shares = (np.arange(1, 100)[:, None] * np.sqrt(np.pi + np.arange(len(self._box)))) % 1
        x = self._box[:, 0] + shares * np.ptp(self._box, axis=1)
        return self._values(f, x.reshape(-1, *self._point_shape), name)

    def _unit_of(self, f: Function) -> float:
        """Roughly the size of f. Squares of f in this unit neither overflow nor vanish."""
        return float(np.abs(self._glimpse(f, "f")).max(initial=0)) or 1.0

    def _nodes(
        self,
        integrand: Callable[[Floats], Numbers],
        basis: Basis | None = None,
        **factors: Function,
    ) -> Nodes:
        """Nodes for each column of `integrand`, which is made of a basis and named functions."""
        if self._samples is not None:
            return self._samples

        def weighted(points: Floats) -> Numbers:
            x = points.reshape(-1, *self._point_shape)
            return (
                integrand(x) if self._weight is None else integrand(x) * self._density(x)[:, None]
            )

        known = [breaks_of(part) for part in (basis, self._weight, *factors.values())]
        by_axis = zip(*(axes for axes in known if len(axes) == len(self._box)), strict=True)
        noise = sum(
            getattr(f, "_rounding_share", None) or rounding_share(self._glimpse(f, name))
            for name, f in factors.items()
        )
        rule = adapt(weighted, self._box, [np.concatenate(axis) for axis in by_axis], noise)
        x = rule.points.reshape(-1, *self._point_shape)
        weights = rule.weights if self._weight is None else rule.weights * self._density(x)
        return Nodes(x, weights, rule.converged)

    def _nodes_for(self, basis: Basis, f: Function | None = None, nu: Any = 0) -> Nodes:
        """Nodes for the products of a basis with itself and with f."""
        if self._samples is not None:
            return self._samples
        probes = _probes(basis, nu)
        if f is None:
            return self._nodes(lambda x: probes(x) ** 2, basis)
        unit = self._unit_of(f)

        def products(x: Floats) -> Numbers:
            columns, values = probes(x), self._values(f, x, "f").reshape(len(x), -1) / unit
            mixture = values @ _chirp(values.shape[1])
            return np.hstack([columns**2, columns * mixture, _squared_lengths(values)])

        return self._nodes(products, basis, f=f)

    def _density(self, x: Floats) -> Floats:
        assert self._weight is not None
        density = self._values(self._weight, x, "weight")
        if density.dtype.kind == "c" or density.size != len(x):
            raise ValueError("weight must return one real number for each point.")
        if density.min() < 0:
            at = density.argmin()
            raise ValueError(f"weight must not be negative, but is {density[at]} at x = {x[at]}.")
        return density.ravel()

    def _values(self, f: Function, x: Floats, name: str) -> Numbers:
        """f at the points x, checked, with one value along each step of the first axis."""
        if (
            not callable(f)
            and self._samples is None
            and as_numbers(f, name, allow_complex=True).ndim
        ):
            raise TypeError(
                f"{name} must be a function, but is a {type(f).__name__}. For values on data, "
                "use InnerProduct.sampled(x)."
            )
        values = values_at(f, x, name)
        rows = undefined_rows(values)
        if len(rows) and self._samples is None:
            # A lone point adds nothing to an integral, and refinement may land on a singular one.
            values = values.copy()
            values[rows] = values_at(f, np.nextafter(x[rows], self._box.mean(axis=1)), name)
            rows = undefined_rows(values)
        if len(rows):
            at = rows[0]
            row = "" if self._samples is None else f" (point {at})"
            raise ValueError(
                f"{name} must be finite, but is {values[at]} at x = {x[at]}{row}. Define it there, "
                "or leave that part of the domain out."
            )
        return values

    def _require_defined(self, basis: Basis) -> None:
        """Raise unless the basis has values wherever this inner product looks."""
        require_basis(basis)
        corners = self._box.T.reshape(2, *self._point_shape)
        basis._refuse_undefined(
            basis._as_points(corners if self._samples is None else self._samples.x)
        )

    def __repr__(self) -> str:
        if self._samples is not None:
            return f"<InnerProduct on {len(self._samples.x)} points>"
        return f"<InnerProduct on {self.domain}{'' if self._weight is None else ', weighted'}>"


def weighted_design(basis: Basis, x: Floats, weights: Floats, nu: Any = 0) -> Any:
    """The design matrix, dense or sparse, with each row times the root of its weight."""
    return basis.design_matrix(basis._as_points(x), nu) * np.sqrt(weights)[:, None]


def norm_on(nodes: Nodes, values: Numbers) -> float:
    """The norm of the function with these values at the nodes."""
    unit = float(np.abs(values).max(initial=0)) or 1.0
    return unit * float(np.sqrt(nodes.weights @ _squared_lengths(values / unit)[:, 0]))


def _squared_lengths(values: Numbers) -> Floats:
    squares: Floats = (np.abs(values).reshape(len(values), -1) ** 2).sum(axis=1, keepdims=True)
    return squares


def _chirp(count: int) -> Floats:
    """A column of weights with no pattern, so that nothing cancels in a mixture."""
    return np.cos(np.arange(count, dtype=float) ** 2).reshape(-1, 1)


def _probes(basis: Basis, nu: Any) -> Callable[[Floats], Floats]:
    """Functions as hard to integrate as the basis: itself if dense, or else one mixture of it."""
    if isinstance(basis, DenseBasis):
        return lambda x: basis.design_matrix(x, nu)
    mixture = _chirp(basis.size)
    return lambda x: basis.design_matrix(basis._as_points(x), nu) @ mixture

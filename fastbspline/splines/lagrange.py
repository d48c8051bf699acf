"""The polynomial through given points, and the nodes on which it converges."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels import barycentric
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import (
    FLOAT,
    Numbers,
    as_integer,
    as_numbers,
    as_vector,
    flat,
    freeze,
    require_finite,
    require_moderate,
)
from fastbspline.splines.axes import as_box
from fastbspline.splines.output import new_result
from fastbspline.splines.sites import sorted_sites

# With more outputs than this, BLAS multiplies the cardinal functions by the values faster.
_FEW_OUTPUTS = 8
_CARDINALS_AT_ONCE = 2**16
# Weights that differ by more than this power of two cannot share one scale.
_WIDEST_RANGE = 900
# The weights of this many take seconds, in a loop that cannot be interrupted.
_MOST_NODES = 2**16


class Lagrange:
    """The polynomial of degree n - 1 through n points, in barycentric form.

    It takes O(n^2) to build and O(n) to evaluate, gives y exactly at the nodes, and is stable
    outside them too. On many equally spaced nodes the polynomial itself swings wildly: use
    `chebyshev_nodes`, or a spline.

    Parameters
    ----------
    x : array_like, shape (n,)
        Distinct nodes, in any order.
    y : array_like, shape (n, ...)
        Real or complex values. Further axes make the polynomial vector-valued.

    Examples
    --------
    >>> square = Lagrange([0, 1, 2], [0, 1, 4])
    >>> square([0.5, 3]).round(12)
    array([0.25, 9.  ])
    """

    __slots__ = ("__weakref__", "_exponent", "_slope", "_weights", "_x", "_y")

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self._x = _checked_nodes(x)
        self._y = as_numbers(y, "y", allow_complex=True, copy=True)
        if self._y.shape[:1] != self._x.shape:
            raise ValueError(
                f"x has {len(self._x)} nodes, so y needs as many along axis 0, but has shape "
                f"{self._y.shape}."
            )
        require_finite(self._y, "y")
        freeze(self._y)
        self._weights, self._exponent = _weights_of(self._x)
        self._slope: Self | None = None

    @property
    def x(self) -> Floats:
        """The nodes, read-only and in the order given."""
        return self._x.view()

    @property
    def y(self) -> Numbers:
        """The values at the nodes, read-only."""
        return self._y.view()

    @property
    def degree(self) -> int:
        """One less than the number of nodes."""
        return len(self._x) - 1

    @property
    def domain(self) -> tuple[float, float]:
        """The range of the nodes."""
        return float(self._x.min()), float(self._x.max())

    def __call__(self, x: ArrayLike, nu: int = 0) -> Any:
        """The polynomial, or its derivative nu, with the shape of x and then that of one value."""
        x, polynomial = as_numbers(x, "x"), self.derivative(nu)
        values = new_result(x.shape + polynomial._y.shape[1:], polynomial._y.dtype)
        polynomial._fill(flat(x), flat(values))
        return values if values.ndim else values.item()

    def _fill(self, x: Floats, out: Floats) -> None:
        n, y = len(self._x), flat(self._y)
        width, form = len(y) // n, (self._x, self._weights, self._exponent)
        if width > _FEW_OUTPUTS:
            step, rows = max(_CARDINALS_AT_ONCE // n, 64), out.reshape(-1, width)
            with np.errstate(all="ignore"):
                for at in range(0, len(x), step):
                    cardinals = self.cardinal(x[at : at + step])
                    np.matmul(cardinals, y.reshape(n, width), out=rows[at : at + step])
            return

        def fill(start: int, stop: int) -> None:
            work = np.empty(n * barycentric.LANES)
            barycentric.evaluate(*form, y, x[start:stop], work, out[start * width : stop * width])

        run_sliced(fill, len(x), n * (0.3 + 0.15 * width))

    def cardinal(self, x: ArrayLike, nu: int = 0) -> Floats:
        """The cardinal functions, or their derivatives nu: ``[..., j]`` is L_j at x.

        L_j is 1 at node j and 0 at the others, and the polynomial is ``cardinal(x) @ y``.
        """
        x, n = as_numbers(x, "x"), len(self._x)
        if as_integer(nu, "nu"):
            require_memory(3 * n * n, "the differentiation matrix", "Use fewer nodes.")
            derivatives: Floats = type(self)(self._x, np.eye(n))(x, nu)
            return derivatives
        out, work = new_result((*x.shape, n), FLOAT), np.empty(n * barycentric.LANES)
        barycentric.cardinal(self._x, self._weights, self._exponent, flat(x), work, flat(out))
        return out

    def derivative(self, nu: int = 1) -> Self:
        """Derivative nu, as the polynomial through its values at all but nu of the nodes."""
        if as_integer(nu, "nu") > self.degree:
            return type(self)(self._x[:1], np.zeros_like(self._y[:1]))
        result = self
        for _ in range(nu):
            result._slope = result._slope or result._differentiated()
            result = result._slope
        return result

    def _differentiated(self) -> Self:
        slopes = np.zeros_like(self._y)
        barycentric.differentiate(self._x, self._weights, flat(self._y), flat(slopes))
        require_moderate(slopes, "the derivative")
        # On every node, rounding would leave a term of the old degree that takes over outside.
        # The value at the node of largest weight is the one that the others determine best.
        kept = np.arange(len(self._x)) != np.abs(self._weights).argmax()
        return type(self)(self._x[kept], slopes[kept])

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.x, self.y)

    def __repr__(self) -> str:
        return f"<Lagrange on {len(self._x)} nodes, domain={self.domain}>"


def chebyshev_nodes(n: int, lo: float = -1, hi: float = 1, *, kind: Literal[1, 2] = 1) -> Floats:
    """n ascending nodes on which polynomial interpolation is close to the best there is.

    Those of the first kind are the roots of the Chebyshev polynomial T_n, mapped to (lo, hi).
    Those of the second are the extrema of T_(n-1), which include lo and hi.

    Examples
    --------
    >>> chebyshev_nodes(3, 0, 4, kind=2)
    array([0., 2., 4.])
    """
    if as_integer(kind, "kind") not in (1, 2):
        raise ValueError(f"kind must be 1 or 2, but is {kind!r}.")
    ends = as_vector([as_numbers(lo, "lo"), as_numbers(hi, "hi")], "(lo, hi)")
    n, (lo, hi) = as_integer(n, "n", kind), as_box(ends)[0]
    require_memory(3 * n, "the nodes", "Ask for fewer.")
    # As sines the nodes are exactly symmetric, and the middle one is exactly central.
    u = np.sin(np.pi / 2 * np.arange(1 - n, n, 2) / (n + 1 - kind))
    nodes: Floats = (lo + hi) / 2 + (hi - lo) / 2 * u
    if kind == 2:
        nodes[0], nodes[-1] = lo, hi
    return nodes


def _checked_nodes(given: ArrayLike) -> Floats:
    x = as_vector(given, "x", copy=True)
    if not 1 <= len(x) <= _MOST_NODES:
        raise ValueError(
            f"x must hold at least one node and at most {_MOST_NODES:,}, but has {len(x):,}. For "
            "more, interpolate with a spline."
        )
    # Only its refusals are wanted: the nodes keep their order.
    sorted_sites(x, "x")
    freeze(x)
    return x


def _weights_of(x: Floats) -> tuple[Floats, int]:
    """The barycentric weights over 2**exponent, and that exponent.

    The largest is about the range of the nodes, so that weight / distance is free of x's units.
    """
    fractions, exponents = np.empty(len(x)), np.empty(len(x), np.int32)
    barycentric.node_products(x, fractions, exponents)
    least, unit = int(exponents.min()), math.frexp(x.max() - x.min())[1]
    weights = np.ldexp(1 / fractions, least + unit - exponents)
    if exponents.max() - least > _WIDEST_RANGE or not weights.all():
        raise ValueError(
            f"a polynomial on these {len(x)} nodes magnifies rounding errors beyond the range of "
            f"floats near x[{exponents.argmax()}] = {x[exponents.argmax()]}. Use chebyshev_nodes, "
            "or interpolate with a spline."
        )
    return weights, -least - unit

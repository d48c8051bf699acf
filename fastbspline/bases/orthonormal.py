"""The bases that `orthonormalize` returns."""

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis, breaks_of
from fastbspline.bases.dense import DenseBasis, Orders, centred, owned
from fastbspline.runtime.compile import Floats


class TransformedBasis(DenseBasis):
    """Combinations of another basis: function j is ``basis.function(matrix[:, j])``."""

    __slots__ = ("_basis", "_matrix")
    _ARGUMENTS = ("basis", "matrix")

    def __init__(self, basis: Basis, matrix: ArrayLike, domain: ArrayLike | None = None) -> None:
        if not isinstance(basis, Basis):
            raise TypeError(f"basis must be a basis, but is a {type(basis).__name__}.")
        self._basis, self._matrix = basis, owned(matrix, "matrix", (2,))
        if len(self._matrix) != basis.size:
            raise ValueError(
                f"the basis has {basis.size} functions, so matrix needs as many rows, but has "
                f"shape {self._matrix.shape}."
            )
        domain = basis.domain if domain is None else domain
        super().__init__(self._matrix.shape[1], domain, np.shape(basis.domain)[:-1])

    @property
    def basis(self) -> Basis:
        """The functions that are combined."""
        return self._basis

    @property
    def matrix(self) -> Floats:
        """One column of coefficients for each function, read-only."""
        return self._matrix.view()

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        points, orders = (x.T, nu if any(nu) else 0) if self._point_shape else (x[0], nu[0])
        out[...] = (self._basis.design_matrix(points, orders) @ self._matrix).T

    def _breaks(self) -> list[Floats]:
        return breaks_of(self._basis)

    def _refuse_undefined(self, x: Floats) -> None:
        self._basis._refuse_undefined(x)


class RecurrenceBasis(DenseBasis):
    """Polynomials with ``p_0 = 1 / b[0]`` and ``b[n+1] p_(n+1) = (u - a[n]) p_n - b[n] p_(n-1)``.

    `domain` is mapped to u in (-1, 1). Orthonormal polynomials obey such a recurrence under any
    inner product, and it stays accurate at degrees where their monomial coefficients are useless.
    """

    __slots__ = ("_a", "_b")
    _ARGUMENTS = ("a", "b")

    def __init__(self, a: ArrayLike, b: ArrayLike, domain: ArrayLike = (-1, 1)) -> None:
        self._a, self._b = owned(a, "a", (1,), empty=True), owned(b, "b", (1,))
        if len(self._b) != len(self._a) + 1 or not self._b.all():
            raise ValueError(f"b must hold {len(self._a) + 1} numbers, one more than a, and no 0.")
        super().__init__(len(self._b), domain)

    @property
    def a(self) -> Floats:
        """The shifts of the recurrence, read-only."""
        return self._a.view()

    @property
    def b(self) -> Floats:
        """The scales of the recurrence, read-only."""
        return self._b.view()

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        u, scale = centred(x[0], *self._box[0]), 2 / np.ptp(self._box)
        # Row m holds derivative m. Differentiating the recurrence adds m times the row above.
        orders = np.arange(min(nu[0], self._size) + 1)[:, None]
        previous, current = np.zeros((2, len(orders), len(u)))
        current[0] = 1 / self._b[0]
        out[0] = current[-1]
        for n, shift in enumerate(self._a):
            following = (u - shift) * current - self._b[n] * previous
            following[1:] += scale * orders[1:] * current[:-1]
            previous, current = current, following / self._b[n + 1]
            out[n + 1] = current[-1]

"""Polynomials in three forms, and truncated powers."""

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.dense import DenseBasis, Orders, as_count, centred, interval_round, owned
from fastbspline.kernels.dense import fill_legendre
from fastbspline.kernels.scan import first_outside
from fastbspline.runtime.compile import Floats
from fastbspline.splines.knots import as_degree


class _Polynomials(DenseBasis):
    __slots__ = ()
    _ARGUMENTS = ("degree",)

    def __init__(self, degree: int, domain: ArrayLike = (-1, 1)) -> None:
        super().__init__(as_count(degree, "degree") + 1, domain)

    @property
    def degree(self) -> int:
        """The highest degree."""
        return self._size - 1


class MonomialBasis(_Polynomials):
    """The raw powers ``1, x, ..., x^degree``. `LegendreBasis` spans them and is better conditioned.

    Examples
    --------
    >>> MonomialBasis(3).design_matrix([2])
    array([[1., 2., 4., 8.]])
    """

    __slots__ = ()

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        _fill_powers(x[0], nu[0], out)


class LegendreBasis(_Polynomials):
    """The Legendre polynomials up to `degree`, with `domain` mapped to (-1, 1).

    They are orthogonal on the domain, and 1 at its right end.
    """

    __slots__ = ()

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        lo, hi = self._box[0].tolist()
        fill_legendre(centred(x[0], lo, hi), nu[0], 2 / (hi - lo), out)

    def _refuse_undefined(self, x: Floats) -> None:
        # No value on the domain exceeds 1.
        lo, hi = self._box[0].tolist()
        if first_outside(x.ravel(), lo, hi, True) >= 0:
            super()._refuse_undefined(x)

    def _constant(self) -> Floats:
        coef = np.zeros(self._size)
        coef[0] = 1
        return coef

    def _gram(self, nu: Orders) -> Floats:
        width = self._box[0, 1] - self._box[0, 0]
        series = np.polynomial.legendre.legder(np.eye(self._size), nu[0], 2 / width)
        gram: Floats = series.T * (width / (2 * np.arange(len(series)) + 1)) @ series
        return gram


class BernsteinBasis(_Polynomials):
    """``C(n, i) (1 - u)^(n - i) u^i`` for n = `degree`, with `domain` mapped to u in (0, 1)."""

    __slots__ = ("_splines",)

    def __init__(self, degree: int, domain: ArrayLike = (0, 1)) -> None:
        super().__init__(as_degree(degree), domain)
        self._splines = BSplineBasis(self._box[0].repeat(self._size), self.degree, "polynomial")

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        out[...] = self._splines.nonzero(x[0], nu[0])[1].T

    def _gram(self, nu: Orders) -> Floats:
        return self._splines.gram(nu[0]).toarray()


class TruncatedPowerBasis(DenseBasis):
    """``1, x, ..., x^k``, then ``(x - knot)_+^k`` for each knot.

    These span the splines of degree k with those interior knots, as `BSplineBasis` does with far
    better conditioning. A knot's second copy takes the power k - 1, its third k - 2, and so on.
    The domain defaults to the knots' range and one mean spacing more each way.
    """

    __slots__ = ("_k", "_places", "_powers")
    _ARGUMENTS = ("knots", "k")

    def __init__(self, knots: ArrayLike, k: int = 3, domain: ArrayLike | None = None) -> None:
        self._places, self._k = owned(knots, "knots", (1,), empty=True), as_degree(k)
        order = self._places.argsort(kind="stable")
        ranked = self._places[order]
        self._powers = np.empty(len(order), int)
        self._powers[order] = self._k - (np.arange(len(order)) - ranked.searchsorted(ranked))
        if (self._powers < 0).any():
            raise ValueError(
                f"degree {k} allows a knot {k + 1} times, but {self._places[self._powers.argmin()]}"
                " occurs more often. Remove a copy."
            )
        domain = interval_round(self._places) if domain is None else domain
        super().__init__(self._k + 1 + len(order), domain)

    @property
    def knots(self) -> Floats:
        """The interior knots, read-only."""
        return self._places.view()

    @property
    def k(self) -> int:
        """The degree."""
        return self._k

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        _fill_powers(x[0], nu[0], out[: self._k + 1])
        for row, knot, power in zip(out[self._k + 1 :], self._places, self._powers, strict=True):
            beyond = np.maximum(x[0] - knot, 0)
            row[...] = (x[0] >= knot) * _falling(power, nu[0])
            for _ in range(power - nu[0]):
                row *= beyond

    def _breaks(self) -> list[Floats]:
        return [self._places]


def _falling(power: int, nu: int) -> float:
    """The factor that differentiating nu times puts before x^power."""
    return float(np.prod(np.arange(power - nu + 1.0, power + 1))) if nu <= power else 0.0


def _fill_powers(x: Floats, nu: int, out: Floats) -> None:
    out[:nu], out[nu : nu + 1] = 0, 1
    for power in range(nu + 1, len(out)):
        np.multiply(out[power - 1], x, out=out[power])
    if nu:
        out[nu:] *= np.array([_falling(power, nu) for power in range(nu, len(out))])[:, None]

"""Sines and cosines."""

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.dense import DenseBasis, Orders, as_count, centred
from fastbspline.runtime.compile import Floats


class FourierBasis(DenseBasis):
    """``1, cos u, sin u, cos 2u, sin 2u, ...`` up to `harmonics`: 2 * harmonics + 1 functions.

    `domain` is one period, and is mapped to u in (-pi, pi).

    Examples
    --------
    >>> FourierBasis(1).design_matrix([0])
    array([[1., 1., 0.]])
    """

    __slots__ = ()
    _ARGUMENTS = ("harmonics",)

    def __init__(self, harmonics: int, domain: ArrayLike = (-np.pi, np.pi)) -> None:
        super().__init__(2 * as_count(harmonics, "harmonics") + 1, domain)

    @property
    def harmonics(self) -> int:
        """The highest frequency, in turns a period."""
        return self._size // 2

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        turns, (order,) = centred(x[0], *self._box[0]) / 2, nu
        # Rotating by a product is several times faster than a sine, and no less exact: either
        # way, harmonic j carries j times the rounding of the angle.
        rotation = np.exp(2j * np.pi * (turns - np.rint(turns)))
        wave = np.full(len(turns), 1j ** (order % 4))
        out[0] = order == 0
        for j in range(1, self.harmonics + 1):
            wave *= rotation
            out[2 * j - 1], out[2 * j] = wave.real, wave.imag
        if order:
            out *= self._frequencies()[:, None] ** order

    def _frequencies(self) -> Floats:
        frequencies: Floats = np.arange(1, self._size + 1) // 2 * 2 * np.pi / np.ptp(self._box)
        return frequencies

    def _gram(self, nu: Orders) -> Floats:
        squares = self._frequencies() ** (2 * nu[0]) * np.ptp(self._box) / 2
        squares[0] *= 2
        return np.diag(squares)

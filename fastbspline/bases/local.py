"""What a banded fit needs from a basis."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastbspline.bases.base import Basis
from fastbspline.runtime.compile import Floats, Indices

#: A slice of the points, the cell of each, and the values of its cell's functions there.
Cells = tuple[slice, Indices, Floats]


class LocalBasis(Basis):
    """A basis with few non-zero functions at any point. Points that share them form a *cell*."""

    __slots__ = ()

    @property
    @abstractmethod
    def _sums_to_one(self) -> bool:
        """Whether equal coefficients give a constant."""

    def _constant(self) -> Floats | None:
        """The coefficients of the function 1, if the basis spans it."""
        return np.ones(self.size) if self._sums_to_one else None

    @abstractmethod
    def _cell_columns(self) -> NDArray[np.intp]:
        """The functions of each cell, one cell a row."""

    @abstractmethod
    def _band_positions(self) -> NDArray[np.intp]:
        """The place of each function in an order that keeps those of a cell near each other."""

    @abstractmethod
    def _cell_finder(self, x: Floats) -> Callable[[int, int], Iterator[Cells]]:
        """What yields the cells of the points from start to stop, in any thread."""

    @abstractmethod
    def _support(self, function: int) -> str:
        """In words, where that function is not zero."""

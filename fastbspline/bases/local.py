"""What a banded fit needs from a basis."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbspline.runtime.compile import Floats, Indices

#: A slice of the points, the cell of each, and the values of its cell's functions there.
Cells = tuple[slice, Indices, Floats]


class LocalBasis(ABC):
    """A basis with few non-zero functions at any point. Points that share them form a *cell*.

    The methods with an underscore are for `fastbspline.fitting`.
    """

    __slots__ = ("__weakref__",)

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions."""

    @abstractmethod
    def function(self, coef: ArrayLike) -> Any:
        """The linear combination with these coefficients."""

    @abstractmethod
    def _as_points(self, x: ArrayLike) -> Floats:
        """A copy of x, with one point along each step of its first axis."""

    @abstractmethod
    def _refuse_undefined(self, x: Floats) -> None:
        """Raise ValueError at a point, other than NaN, where the functions have no value."""

    @property
    @abstractmethod
    def _sums_to_one(self) -> bool:
        """Whether equal coefficients give a constant."""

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

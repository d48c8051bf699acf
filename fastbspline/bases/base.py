"""What every basis offers."""

from abc import ABCMeta, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.plotting import draw_functions
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_integer, as_numbers, require_finite
from fastbspline.splines.knots import Knots


class _Abstract(ABCMeta):
    # ABCMeta's own test runs in Python, and a small fit makes it many times.
    __instancecheck__ = type.__instancecheck__


class Basis(metaclass=_Abstract):
    """A finite family of functions. The methods with an underscore are for the layers above."""

    __slots__ = ("__weakref__",)

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions."""

    @property
    @abstractmethod
    def domain(self) -> Any:
        """``(lo, hi)``, or one such pair an axis."""

    @abstractmethod
    def design_matrix(self, x: ArrayLike, nu: Any = 0) -> Any:
        """The matrix of function j, or of its derivative nu, at point i."""

    @abstractmethod
    def gram(self, nu: Any = 0) -> Any:
        """The integrals over the domain of the products of two functions' derivatives nu."""

    @abstractmethod
    def function(self, coef: ArrayLike) -> Any:
        """The linear combination with these coefficients."""

    def plot(self, ax: Any = None) -> Any:
        """Draw each function on the domain, and return matplotlib's axes."""
        return draw_functions(self, ax)

    @abstractmethod
    def _as_points(self, x: ArrayLike) -> Floats:
        """A copy of x, with one point along each step of its first axis."""

    @abstractmethod
    def _refuse_undefined(self, x: Floats) -> None:
        """Raise ValueError at a point, other than NaN, where the functions have no value."""

    def _checked_coef(self, coef: ArrayLike) -> Numbers:
        """A finite copy of coef, with one entry for each function along its first axis."""
        c = as_numbers(coef, "coef", allow_complex=True, copy=True)
        if c.shape[:1] != (self.size,):
            raise ValueError(
                f"the basis has {self.size} functions, so coef needs {self.size} entries along "
                f"axis 0, but has shape {c.shape}."
            )
        require_finite(c, "coef")
        return c


def as_integers(values: Any, name: str) -> list[int]:
    """One integer or a sequence of them, none negative, as a list. None is 0."""
    if values is None:
        return [0]
    values = values.tolist() if isinstance(values, np.ndarray) else values
    several = isinstance(values, (list, tuple, range))
    return [as_integer(value, name) for value in (values if several else [values])]


def breaks_of(f: Any) -> list[Floats]:
    """For each axis, the places where a basis or function is known not to be smooth."""
    if hasattr(f, "_breaks"):
        return list(f._breaks())
    if isinstance(f, Basis):
        f = f.function(np.zeros(f.size))
    knots = getattr(f, "_knots", ())
    return [axis.t for axis in ([knots] if isinstance(knots, Knots) else knots)]


def as_dense(matrix: Any) -> Floats:
    """A design or Gram matrix, which may be sparse, as an array."""
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())

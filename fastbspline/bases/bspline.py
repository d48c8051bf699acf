"""The B-splines on a knot vector."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import coo_array, csr_array

from fastbspline.bases.local import Cells, LocalBasis
from fastbspline.kernels.cox_de_boor import column_writer, drop_all_padding, sample_pieces
from fastbspline.kernels.layout import constant_degree
from fastbspline.runtime.compile import Floats, FloatsOut, IndicesOut
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import (
    as_flag,
    as_integer,
    as_numbers,
    as_vector,
    flat,
    require_finite,
)
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import (
    Extrapolate,
    Knots,
    Rule,
    as_degree,
    as_rule,
    require_knot_count,
)
from fastbspline.splines.output import csr_index_type


class BSplineBasis(LocalBasis):
    """The B-splines of degree k on the knots t.

    Parameters
    ----------
    t : array_like
        Finite knots that do not decrease.
    k : int
        The degree.
    extrapolate : bool or str
        What lies outside the domain, as for `BSpline`.
    periodic : bool
        Tie the last k functions to the first k, and wrap x whatever `extrapolate` is. The k knots
        beyond each end of the domain must repeat the spacing inside the other end.

    Examples
    --------
    >>> hats = BSplineBasis([0, 0.25, 0.5, 0.75, 1], k=1, extrapolate="zero")
    >>> hats.design_matrix([0.125, 0.375]).toarray()
    array([[0.5, 0. , 0. ],
           [0.5, 0.5, 0. ]])
    """

    __slots__ = ("_embedded", "_knots", "_periodic")

    def __init__(
        self, t: ArrayLike, k: int, extrapolate: Extrapolate = "raise", *, periodic: bool = False
    ) -> None:
        rule = as_rule(extrapolate)
        self._periodic = as_flag(periodic, "periodic")
        self._knots = Knots.checked(t, k, "periodic" if periodic else rule)
        if periodic:
            _require_periodic(self._knots)

    @classmethod
    def uniform(
        cls,
        lo: float,
        hi: float,
        size: int,
        k: int = 3,
        *,
        extrapolate: Extrapolate = "raise",
        periodic: bool = False,
    ) -> Self:
        """`size` functions on equally spaced knots from lo to hi, clamped unless periodic."""
        k, periodic = as_degree(k), as_flag(periodic, "periodic")
        breaks = np.linspace(*as_interval(lo, hi), _piece_count(size, k, periodic) + 1)
        t = periodic_knots(breaks, k) if periodic else np.pad(breaks, k, mode="edge")
        return cls(t, k, extrapolate, periodic=periodic)

    @classmethod
    def quantile(
        cls, x: ArrayLike, size: int, k: int = 3, *, extrapolate: Extrapolate = "raise"
    ) -> Self:
        """`size` functions on clamped knots at quantiles of x, as R's ``bs(intercept=TRUE)``."""
        x, k = as_numbers(x, "x"), as_degree(k)
        require_finite(x, "x")
        if x.size == 0 or x.min() == x.max():
            raise ValueError("x must hold at least two distinct values to place knots between.")
        breaks = np.quantile(
            np.sort(x, axis=None), np.linspace(0, 1, _piece_count(size, k, False) + 1)
        )
        return cls(np.pad(breaks, k, mode="edge"), k, extrapolate)

    @property
    def t(self) -> Floats:
        """The knots, read-only."""
        return self._knots.t.view()

    @property
    def k(self) -> int:
        """The degree."""
        return self._knots.k

    @property
    def size(self) -> int:
        """The number of functions."""
        return self._knots.size - self._knots.k * self._periodic

    @property
    def domain(self) -> tuple[float, float]:
        """The closed interval outside which the extrapolation rule applies."""
        return self._knots.lo, self._knots.hi

    @property
    def extrapolate(self) -> Rule:
        """The name of the extrapolation rule."""
        return self._knots.rule

    @property
    def periodic(self) -> bool:
        """Whether the last k functions are tied to the first k."""
        return self._periodic

    def function(self, coef: ArrayLike) -> BSpline:
        """The spline ``sum_i coef[i] B_i``. Further axes of `coef` make it vector-valued."""
        c = self._checked_coef(coef)
        if self._periodic:
            c = c.take(np.arange(self._knots.size), axis=0, mode="wrap")
        return BSpline._from_parts(self._knots, c)

    def nonzero(self, x: ArrayLike, nu: int = 0) -> tuple[Any, Floats]:
        """The k + 1 functions that can be non-zero at each point, or their derivatives.

        Returns
        -------
        first : int ndarray, with the shape of x
        values : ndarray, with one more axis of length k + 1
            ``values[..., j]`` belongs to function ``(first + j) % size``. `first` is a valid
            index for every x, NaN included.
        """
        x, order = as_numbers(x, "x"), self.k + 1
        search, nu = self._prepare(flat(x), nu)
        first, values = np.empty(x.size, np.intp), np.empty(x.size * order)

        def fill(start: int, stop: int) -> None:
            for part, found, _ in self._knots.chunks(start, stop):
                self._find(
                    search, flat(x)[part], nu, found, values[part.start * order : part.stop * order]
                )
                first[part] = found

        run_sliced(fill, x.size, self._point_cost)
        return first.reshape(x.shape)[()], values.reshape(*x.shape, order)

    def design_matrix(self, x: ArrayLike, nu: int = 0) -> csr_array[np.float64]:
        """The sparse matrix of ``B_j(x[i])``, or of derivative nu, with k + 1 entries a row."""
        x = as_vector(np.atleast_1d(as_numbers(x, "x")), "x")
        search, nu = self._prepare(x, nu)
        k, order, size = self.k, self.k + 1, self.size
        index_type = csr_index_type(len(x) * order, size)
        write_columns = column_writer(constant_degree(k), 8 * index_type.itemsize)
        values = np.empty(len(x) * order)
        columns: NDArray[np.integer] = np.empty(len(values), index_type)

        def fill(start: int, stop: int) -> None:
            for part, first, _ in self._knots.chunks(start, stop):
                entries = slice(part.start * order, part.stop * order)
                self._find(search, x[part], nu, first, values[entries])
                write_columns(k, size, first, columns[entries])

        run_sliced(fill, len(x), self._point_cost)
        starts = np.arange(0, len(values) + 1, order, dtype=index_type)
        matrix = csr_array((values, columns, starts), shape=(len(x), size))
        if size < order:
            matrix.sum_duplicates()
        return matrix

    def gram(self, nu: int = 0) -> csr_array[np.float64]:
        """The sparse matrix of the integrals of ``B_i B_j`` over the domain, or of derivatives nu.

        It is exact to rounding. Derivatives are taken piece by piece, so jumps add nothing.
        """
        knots, order = self._knots, self.k + 1
        nu, t = as_integer(nu, "nu"), knots.padded
        require_memory(5 * len(t) * order**2, "the Gram matrix", "Use fewer functions.")
        first = np.flatnonzero(np.diff(t[self.k : len(t) - self.k])).astype(np.int32)
        nodes, weights = np.polynomial.legendre.leggauss(order)
        values = np.zeros((len(first), order, order))
        if nu <= self.k:
            sample_pieces(t, self.k, nu, first, (nodes + 1) / 2, flat(values))
        columns = first[:, None] + np.arange(order) - (self.k if knots.rule == "zero" else 0)
        i, j = np.broadcast_arrays(columns[:, :, None] % self.size, columns[:, None] % self.size)
        with np.errstate(all="ignore"):
            values *= np.sqrt(np.outer(t[first + order] - t[first + self.k], weights / 2))[
                ..., None
            ]
            values *= ((columns >= 0) & (columns < knots.size))[:, None]
            products = np.matmul(values.transpose(0, 2, 1), values).ravel()
        if not np.isfinite(products).all():
            raise ValueError(f"the Gram matrix of order {nu} overflows float64. Rescale the knots.")
        return coo_array((products, (i.ravel(), j.ravel())), shape=(self.size, self.size)).tocsr()

    @property
    def _point_cost(self) -> float:
        return 2 + 0.4 * (self.k + 1) ** 2

    def _prepare(self, x: Floats, nu: int) -> tuple[Floats, int]:
        """Check a request for weights, and return its search table and derivative order."""
        nu = as_integer(nu, "nu")
        require_memory(len(x) * (self.k + 2), "the result", "Take fewer points at a time.")
        if self._knots.rule == "raise":
            self._knots.refuse_outside(x)
        return self._knots.search_for(x), nu

    def _find(
        self, search: Floats, x: Floats, nu: int, first: IndicesOut, values: FloatsOut
    ) -> None:
        """`nonzero`, unchecked and into flat arrays."""
        knots = self._knots
        knots.find_weights(search, x, nu, first, values)
        if knots.rule == "zero":
            drop_all_padding(knots.k, knots.size, first, values)

    def _as_points(self, x: ArrayLike) -> Floats:
        x = as_numbers(x, "x", copy=True)
        return as_vector(x[:, 0] if x.shape[1:] == (1,) else x, "x")

    def _refuse_undefined(self, x: Floats) -> None:
        if self._knots.rule in ("raise", "nan"):
            self._knots.refuse_outside(x)

    @property
    def _sums_to_one(self) -> bool:
        return self._knots.rule != "zero"

    def _cell_columns(self) -> NDArray[np.intp]:
        cells = max(self._knots.size - self.k, 1)
        return (np.arange(cells)[:, None] + np.arange(self.k + 1)) % self.size

    def _band_positions(self) -> NDArray[np.intp]:
        index = np.arange(self.size)
        # Folding the circle into the order 0, n - 1, 1, n - 2, ... keeps neighbours near.
        return np.minimum(2 * index, 2 * (self.size - index) - 1) if self._periodic else index

    def _cell_finder(self, x: Floats) -> Callable[[int, int], Iterator[Cells]]:
        search = self._knots.search()

        def find(start: int, stop: int) -> Iterator[Cells]:
            for part, first, values in self._knots.chunks(start, stop):
                self._find(search, x[part], 0, first, values)
                yield part, first, values

        return find

    def _support(self, function: int) -> str:
        t = self._knots.t
        return f"({t[function]}, {t[function + self.k + 1]})"

    def __reduce__(self) -> tuple[object, ...]:
        make = functools.partial(type(self), periodic=self._periodic)
        return make, (self.t, self.k, self.extrapolate)

    def __repr__(self) -> str:
        ends = "periodic" if self._periodic else f"extrapolate={self.extrapolate!r}"
        return f"<BSplineBasis k={self.k}, {self.size} functions, domain={self.domain}, {ends}>"


def as_interval(lo: float, hi: float) -> tuple[float, float]:
    ends = as_vector([as_numbers(lo, "lo"), as_numbers(hi, "hi")], "(lo, hi)")
    require_finite(ends, "(lo, hi)")
    if not ends[0] < ends[1]:
        raise ValueError(f"lo must be less than hi, but they are {lo} and {hi}.")
    return ends.item(0), ends.item(1)


def periodic_knots(breaks: Floats, k: int) -> Floats:
    """`breaks`, continued by k knots each way with the period from its first to its last."""
    turns, phase = np.divmod(np.arange(1, k + 1), len(breaks) - 1)
    period = breaks[-1] - breaks[0]
    before = breaks[0] - (turns * period + (breaks[-1] - breaks[-1 - phase]))
    after = breaks[-1] + (turns * period + (breaks[phase] - breaks[0]))
    return np.concatenate([before[::-1], breaks, after])


def _piece_count(size: int, k: int, periodic: bool) -> int:
    size = as_integer(size, "size", 1)
    if size <= k and not periodic:
        raise ValueError(f"degree {k} needs a size of at least {k + 1}, but size is {size}.")
    require_knot_count(size + 2 * k + 1)
    return size if periodic else size - k


def _require_periodic(knots: Knots) -> None:
    t, k = knots.t, knots.k
    expected = periodic_knots(t[k : len(t) - k], k)
    wrong = np.abs(t - expected) > 16 * (k + 1) * np.spacing(max(-t[0], t[-1]))
    if wrong.any():
        at = int(wrong.argmax())
        raise ValueError(
            f"periodic knots repeat their spacing beyond the domain, so t[{at}] must be "
            f"{expected[at]}, but is {t[at]}. BSplineBasis.uniform makes such knots."
        )

"""The knots of each axis of a tensor product, and arguments that come one an axis."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.kernels import layout
from fastbspline.kernels.axis_table import FIELDS, enter_axis, weight_row_length
from fastbspline.kernels.piece_table import piece_builder
from fastbspline.kernels.scan import column_ranges
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import (
    Numbers,
    aligned,
    as_integer,
    as_numbers,
    as_vector,
    flat,
    numeric,
    require_finite,
)
from fastbspline.splines.knots import Knots, as_degree

MAX_AXES = 8
AXIS_NAMES = [f"axes[{axis}]" for axis in range(MAX_AXES)]
#: Kernels hold the weights of an axis in vector registers.
MAX_AXIS_DEGREE = 31
#: So few points are checked one by one sooner than their `bounding_box` is found.
FEW_TO_BOUND = 1000
_POINTS_A_SCAN_STEP = 16


def about_axis(axis: int, error: Exception) -> Exception:
    return type(error)(f"axis {axis}: {error}")


class naming_axis:
    """Say which axis an error is about. As a class, this takes a fifth of a generator's time."""

    def __init__(self, axis: int) -> None:
        self.axis = axis

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, (TypeError, ValueError)):
            raise about_axis(self.axis, error) from None


def axis_list(arrays: Any, name: str) -> list[Any]:
    """The items of an argument that holds one array an axis."""
    try:
        items = list(arrays)
        is_nested = not isinstance(arrays, str) and all(map(iter, items))
    except TypeError:
        is_nested = False
    if not is_nested:
        raise TypeError(f"{name} must be a sequence with one array an axis, such as ({name}_0,).")
    require_axis_count(len(items))
    return items


def require_axis_count(count: int) -> None:
    if not 1 <= count <= MAX_AXES:
        raise ValueError(f"a tensor product has 1 to {MAX_AXES} axes, but this one has {count}.")


def per_axis(option: Any, ndim: int, name: str) -> Sequence[Any]:
    """An option for each axis, from one for all or a sequence."""
    if option is None or isinstance(option, (str, int)) or not np.iterable(option):
        return [option] * ndim
    options = list(option)
    require_one_an_axis(options, ndim, name)
    return options


def require_one_an_axis(items: list[Any], ndim: int, name: str) -> None:
    if len(items) != ndim:
        raise ValueError(f"{name} needs one entry for each of {ndim} axes, but has {len(items)}.")


def as_axis_degree(k: int) -> int:
    k = k if type(k) is int and 0 <= k <= MAX_AXIS_DEGREE else as_degree(k)
    if k > MAX_AXIS_DEGREE:
        raise ValueError(f"in a tensor product k is at most {MAX_AXIS_DEGREE}, but is {k}.")
    return k


def as_orders(nu: Any, ndim: int) -> list[int]:
    """The order of a mixed derivative along each axis. None and 0 mean the value."""
    if nu is None or not np.iterable(nu):
        order = 0 if nu is None else as_integer(nu, "nu")
        if order and ndim > 1:
            raise ValueError(f"nu needs one order for each of {ndim} axes, but is {nu}.")
        return [order] * ndim
    return [as_integer(order, f"nu[{axis}]") for axis, order in enumerate(per_axis(nu, ndim, "nu"))]


def as_points(points: ArrayLike, ndim: int, name: str = "points") -> Numbers:
    """Real numbers, with one coordinate an axis along the last dimension."""
    array = numeric(points, name)
    if array.shape[-1:] != (ndim,):
        raise ValueError(
            f"{name} needs {ndim} coordinates, one an axis, along its last axis, "
            f"but has shape {array.shape}."
        )
    return array


def as_grid(axes: Any, ndim: int) -> tuple[Floats, ...]:
    """The coordinates along each axis."""
    arrays = axis_list(axes, "axes")
    require_one_an_axis(arrays, ndim, "axes")
    return tuple(map(as_vector, arrays, AXIS_NAMES, strict=False))


def bounding_box(points: Floats) -> Floats:
    """The least of each column, and under it the greatest. NaN does not count."""
    ranges = []

    def scan(start: int, stop: int) -> None:
        least = np.full((_POINTS_A_SCAN_STEP, points.shape[1]), np.inf)
        column_ranges(flat(points[start:stop]), flat(least), flat(most := -least))
        ranges.append((least.min(axis=0), most.max(axis=0)))

    run_sliced(scan, len(points), points.shape[1])
    least, most = np.swapaxes(ranges, 0, 1)
    return np.array([least.min(axis=0), most.max(axis=0)])


class Axes:
    """What the splines on one tensor basis share."""

    __slots__ = ("_is_padded", "_table", "knots", "orders", "raises", "shape", "weight_cost")

    def __init__(self, knots: tuple[Knots, ...]) -> None:
        self.orders: tuple[int, ...] = ()
        self.shape: tuple[int, ...] = ()
        self.knots, self.raises, self._is_padded, self.weight_cost = knots, False, False, 0
        for axis in knots:
            self.orders += (axis.k + 1,)
            self.shape += (axis.size,)
            self.raises |= axis.rule == "raise"
            self._is_padded |= axis.rule == "zero" and axis.k > 0
            self.weight_cost += 1 if axis.k <= layout.MAX_TABLE_DEGREE else axis.k**2 // 4
        self._table: Floats | None = None

    @classmethod
    def checked(cls, t: Any, k: Any, extrapolate: Any) -> Axes:
        """Copy and validate what a user gave."""
        vectors, knots = axis_list(t, "t"), []
        degrees = per_axis(k, len(vectors), "k")
        for axis, rule in enumerate(per_axis(extrapolate, len(vectors), "extrapolate")):
            with naming_axis(axis):
                knots.append(Knots.checked(vectors[axis], as_axis_degree(degrees[axis]), rule))
        return cls(tuple(knots))

    def __reduce__(self) -> tuple[object, ...]:
        return Axes, (self.knots,)

    def checked_coefficients(self, c: ArrayLike) -> Numbers:
        """A finite copy of c, of the shape that the knots need."""
        c = as_numbers(c, "c", allow_complex=True, copy=True)
        for axis, knots in enumerate(self.knots):
            if c.shape[axis : axis + 1] != (knots.size,):
                raise ValueError(
                    f"axis {axis}: {len(knots.t)} knots and degree {knots.k} need {knots.size} "
                    f"coefficients (len(t) = len(c) + k + 1), but c has shape {c.shape}."
                )
        require_finite(c, "c")
        return c

    def pad(self, c: Numbers) -> Numbers:
        """The coefficients that go with each axis's padded knots."""
        if not self._is_padded:
            return c
        margins = [(axis.k * (axis.rule == "zero"),) * 2 for axis in self.knots]
        lengths = [len(axis.padded) - axis.k - 1 for axis in self.knots]
        floats = math.prod(lengths) * c.nbytes // (8 * math.prod(self.shape))
        require_memory(floats, 'this table under extrapolate="zero"', "Lower the degrees.")
        return np.pad(c, margins + [(0, 0)] * (c.ndim - len(margins)))

    def refuse_outside(self, points: Floats, start: int = 0) -> None:
        """Raise ValueError for a point outside an axis that has the rule ``"raise"``."""
        box = bounding_box(points) if len(points) > FEW_TO_BOUND else None
        for axis, knots in enumerate(self.knots):
            inside = box is not None and knots.lo <= box[0, axis] and box[1, axis] <= knots.hi
            if knots.rule == "raise" and not inside:
                with naming_axis(axis):
                    knots.refuse_outside(points[:, axis].copy(), start=start)

    def table(self) -> Floats:
        """The axis table that `kernels.axis_table` describes."""
        if self._table is None:
            self._table = self._make_table()
        return self._table

    def _make_table(self) -> Floats:
        places: dict[tuple[int, str, bytes], tuple[int, int, int]] = {}
        axes, end, stride = [], FIELDS * len(self.knots), 1
        for axis in reversed(self.knots):
            t, k, search = axis.padded, axis.k, axis.search()
            if is_new := (key := (k, axis.rule, t.tobytes())) not in places:
                # A row's polynomials come two floats in, and should start on a multiple of four.
                weights = end + len(search) + (2 - end - len(search)) % 4
                knots = weights + int(search.item(layout.ROWS)) * _weight_builder(k)[0]
                places[key], end = (end, weights, knots), knots + len(t)
            axes.append((places[key], stride, search, t, k, is_new))
            stride *= len(t) - k - 1
        table, index = aligned(end, np.zeros), len(axes)
        for (start, weights, knots), stride, search, t, k, is_new in axes:
            index -= 1
            unchecked(enter_axis)(index, start, weights, knots, stride, search, t, table)
            if is_new and knots > weights:
                length, identity, build = _weight_builder(k)
                build(search, t, identity, k + 1, 0, length, table[weights:knots])
        return table


@functools.cache
def _weight_builder(k: int) -> tuple[int, Floats, Any]:
    """The length of a row of an axis's weights, and the coefficients and kernel that make them."""
    if k > layout.MAX_TABLE_DEGREE:
        return 0, np.empty(0), None
    return weight_row_length(k + 1), flat(np.eye(k + 1)), unchecked(piece_builder(k))


def as_box(domain: ArrayLike) -> Floats:
    """``(lo, hi)``, or one such pair an axis, as a checked array of shape (ndim, 2)."""
    given = as_numbers(domain, "domain", copy=True)
    if given.shape[-1:] != (2,) or given.ndim > 2 or not given.size:
        raise ValueError(
            f"domain must be (lo, hi), or one such pair an axis, but has shape {given.shape}."
        )
    require_finite(given, "domain", "Choose finite ends.")
    box = given.reshape(-1, 2)
    for lo, hi in box:
        if not lo < hi:
            raise ValueError(f"domain must have lo < hi, but has ({lo}, {hi}).")
    return box


def as_domain(box: Floats, point_shape: tuple[int, ...]) -> Any:
    """A box as users see it: ``(lo, hi)`` if points are numbers, and else one such pair an axis."""
    pairs = tuple((lo, hi) for lo, hi in box.tolist())
    return pairs if point_shape else pairs[0]

"""The one place where users' array-likes and integers become what kernels take."""

import datetime
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from fastbspline.kernels.scan import LARGEST, first_outside, floats_to_alignment
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.threads import run_sliced

#: float64 or complex128.
Numbers = NDArray[Any]

FLOAT = np.dtype(np.float64)
COMPLEX = np.dtype(np.complex128)

# Threads share a copy or a scan of so many floats.
_LONG = 2**19
_PLAIN = (list, tuple, float, int, np.float64)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def _refuse_times(name: str) -> TypeError:
    return TypeError(
        f"{name} holds dates or durations, whose value as a number depends on the stored unit. "
        'Choose one, as in (t - np.datetime64("2020-01-01")) / np.timedelta64(1, "D").'
    )


def _from_objects(array: NDArray[Any], name: str) -> Numbers:
    """Numbers from Python objects. None and pandas' NA are missing values."""
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, _TIMES) for kind in kinds):
        raise _refuse_times(name)
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise TypeError(f"{name} must hold numbers, but holds text. Convert it first.")
    if missing := {kind for kind in kinds if kind.__name__ == "NAType"}:
        array = np.where(np.vectorize(lambda item: type(item) in missing)(array), np.nan, array)
    is_complex = any(issubclass(kind, complex | np.complexfloating) for kind in kinds)
    try:
        return array.astype(COMPLEX if is_complex else FLOAT)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold numbers that fit in a float64: {error}.") from None


def _without_masks(values: Any, depth: int) -> Any:
    """NaN for each masked entry, also in nested lists, whose masks NumPy would drop."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "biufcO":
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    if depth > 1 and isinstance(values, (list, tuple)):
        kinds = set(map(type, values))
        if depth > 2 or any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            items = [_without_masks(item, depth - 1) for item in values]
            return values if all(map(operator.is_, items, values, strict=True)) else items
    return values


def numeric(values: ArrayLike, name: str, *, allow_complex: bool = False) -> NDArray[Any]:
    """`values` as an array of any numeric dtype and layout, with NaN for masked entries."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind in "fiu" and (
        array is values or (type(values) in _PLAIN and array.ndim < 2)
    ):
        return array
    if array.dtype.kind in "mM":
        raise _refuse_times(name)
    if array is not values and (plain := _without_masks(values, array.ndim)) is not values:
        array = np.asarray(plain)
    if array.dtype.kind == "O":
        array = _from_objects(array, name)
    if array.dtype.kind == "c" and not allow_complex:
        raise TypeError(
            f"{name} must be real, but is complex. Pass its .real part if that is meant."
        )
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, but has dtype {array.dtype}. Convert it first.")
    return array


def _copied_by_threads(array: Floats) -> Floats:
    """Most of a long copy's time goes to new pages, which threads can fetch side by side."""
    copy = np.empty(array.shape)
    source, target = array.ravel(), copy.ravel()
    run_sliced(lambda start, stop: np.copyto(target[start:stop], source[start:stop]), copy.size, 1)
    return copy


def as_numbers(
    values: ArrayLike, name: str, *, allow_complex: bool = False, copy: bool = False
) -> Numbers:
    """`values` as an aligned C-ordered array of float64 or, if allowed, complex128."""
    if type(values) is ndarray and values.dtype is FLOAT and values.flags.carray:
        if not copy:
            return values
        return values.copy() if values.size < _LONG else _copied_by_threads(values)
    array = numeric(values, name, allow_complex=allow_complex)
    dtype = COMPLEX if array.dtype.kind == "c" else FLOAT
    return array.astype(dtype, order="C", copy=copy or not array.flags.aligned)


def few_floats(array: Numbers) -> Floats:
    """A small real array as one run of floats, in the least time."""
    return (array if array.dtype is FLOAT and array.flags.aligned else array.astype(FLOAT)).ravel()


def is_clean(array: Numbers) -> bool:
    """Whether `as_numbers` would take a real array as it is."""
    return array.dtype is FLOAT and array.flags.c_contiguous and array.flags.aligned


def as_vector(values: ArrayLike, name: str, *, copy: bool = False) -> Floats:
    """`values` as a one-dimensional float64 array."""
    array = as_numbers(values, name, copy=copy)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    return array


def flat(array: Numbers) -> Floats:
    """A C-ordered array as one run of floats, two for each complex number."""
    return array.ravel() if array.dtype is FLOAT else array.ravel().view(FLOAT)


def aligned(count: int, make: Callable[[int], Floats] = np.empty) -> Floats:
    """`count` floats from `make`, that start a cache line."""
    room = make(count + 7)
    start = unchecked(floats_to_alignment)(room)
    return room[start : start + count]


def freeze(array: Numbers) -> None:
    """Make an array read-only."""
    # By position this takes a third of the time.
    array.setflags(False)  # type: ignore[call-arg]


def entry(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    """How a user would write that element: ``y[3, 1]``."""
    index = ", ".join(str(i) for i in np.unravel_index(flat_index, shape))
    return f"{name}[{index}]" if shape else name


def find_outside(
    x: Floats, lo: float = -LARGEST, hi: float = LARGEST, allow_nan: bool = False
) -> int:
    """`first_outside` of a contiguous x, which threads share if it is long."""
    find: Callable[..., int] = unchecked(first_outside)
    if len(x) < _LONG:
        return find(x, lo, hi, allow_nan)
    found = []

    def scan(start: int, stop: int) -> None:
        if (at := find(x[start:stop], lo, hi, allow_nan)) >= 0:
            found.append(start + at)

    run_sliced(scan, len(x), 0.5)
    return min(found, default=-1)


def require_finite(array: Numbers, name: str, remedy: str = "Remove or replace it.") -> None:
    """Raise ValueError at the first entry of a C-ordered array that is NaN, infinite or huge."""
    at = find_outside(flat(array))
    if at >= 0:
        at //= array.itemsize // 8
        value = array.flat[at]
        if np.isfinite(value):
            remedy = f"Its magnitude must be at most {LARGEST:g}: rescale it."
        where = entry(name, array.shape, at)
        raise ValueError(f"{name} must be finite, but {where} is {value}. {remedy}")


def as_integer(value: SupportsIndex, name: str, least: int | None = 0) -> int:
    """`value` as an int, of at least `least`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, but is {value!r}.") from None
    if least is not None and number < least:
        raise ValueError(f"{name} must be {least} or more, but is {number}.")
    return number


def as_axis(axis: SupportsIndex, ndim: int, name: str) -> int:
    """`axis` as a non-negative axis of the array called `name`."""
    number = as_integer(axis, "axis", None)
    if not -ndim <= number < ndim:
        raise ValueError(f"axis is {number}, but {name} has {ndim} dimensions.")
    return number % ndim


def as_flag(value: object, name: str) -> bool:
    """`value` as a bool."""
    if not isinstance(value, (int, np.integer, np.bool_)):
        raise TypeError(f"{name} must be True or False, but is {value!r}.")
    return bool(value)


def require_moderate(c: Numbers, result: str) -> Numbers:
    """c, unless it has overflowed."""
    if find_outside(flat(c)) >= 0:
        raise ValueError(f"the coefficients of {result} overflow. Rescale x or the values.")
    return c


def as_choice(value: object, name: str, choices: tuple[str, ...]) -> str:
    """`value`, if it is one of those words."""
    if not (isinstance(value, str) and value in choices):
        listed = ", ".join(f'"{choice}"' for choice in choices[:-1])
        raise ValueError(f'{name} must be {listed} or "{choices[-1]}", but is {value!r}.')
    return value

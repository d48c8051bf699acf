"""The kinds of argument that compiled calls take, and the words for a wrong one."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.errors import TypingError

from fastbspline.embed.calls import Argument
from fastbspline.embed.native import contents_of
from fastbspline.kernels.intrinsics import DOUBLE, primitive
from fastbspline.runtime.compile import inlined

_REALS = (types.Float, types.Integer, types.Boolean)


class _Freeze(ir.Instruction):  # type: ignore[misc]
    def __init__(self, builder: Any, value: Any) -> None:
        super().__init__(builder.block, DOUBLE, "freeze", [value])
        builder._insert(self)


@primitive(lambda x: types.float64, lambda code: _Freeze(code.builder, code.real(0)))
def distrusted(x: Any) -> float:
    """x as a float that may be NaN, whatever the caller's ``fastmath`` promised about it."""
    return float(x)


def refusal(name: str, wanted: str, kind: Any) -> Exception:
    return TypingError(f"{name} must be {wanted}, but has the type {kind}.")  # type: ignore[no-any-return]


def is_real_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and isinstance(kind.dtype, _REALS)


def reals(kind: Any, name: str) -> Argument:
    """A real number, or an array of them."""
    if isinstance(kind, _REALS):
        return Argument(types.float64)
    if is_real_array(kind):
        return Argument(kind)
    raise refusal(name, "a real number or an array of them", kind)


def integer(kind: Any, name: str) -> Argument:
    if not isinstance(kind, types.Integer | types.Boolean):
        raise refusal(name, "an integer", kind)
    return Argument(types.int64)


@inlined
def _is_order(_spline: Any, nu: int) -> bool:
    return nu >= 0


def order(kind: Any) -> Argument:
    """The order of a derivative."""
    return Argument(integer(kind, "nu").type, _is_order, "nu must be 0 or more.")


def _is_tuple_of(kind: Any, count: int, items: Any) -> bool:
    is_tuple = isinstance(kind, types.BaseTuple) and len(kind) == count
    return is_tuple and all(isinstance(item, items) for item in kind)


@functools.cache
def _tests_of_length(ndim: int) -> tuple[Any, Any]:
    @inlined
    def has_coordinates(_table: Any, points: Any) -> bool:
        return bool(points.shape[-1] == ndim)

    @inlined
    def has_orders(_table: Any, nu: Any) -> bool:
        if len(nu) != ndim:
            return False
        least: Any = 0
        for axis in range(ndim):
            least = min(least, np.int64(nu[axis]))
        return bool(least == 0)

    return has_coordinates, has_orders


def points(kind: Any, ndim: int) -> Argument:
    """A point of a table, or an array of points."""
    if _is_tuple_of(kind, ndim, _REALS):
        return Argument(types.UniTuple(types.float64, ndim))
    if is_real_array(kind) and kind.ndim > 0:
        complaint = f"points needs {ndim} coordinates, one an axis, along its last axis."
        return Argument(kind, _tests_of_length(ndim)[0], complaint)
    raise refusal("a point", f"a tuple of {ndim} real numbers, one an axis, or an array", kind)


def orders(kind: Any, ndim: int) -> Argument:
    """The orders of a mixed derivative, or None."""
    if kind is types.none:
        return Argument(kind)
    if _is_tuple_of(kind, ndim, types.Integer):
        kind = types.UniTuple(types.int64, ndim)
    elif not (is_real_array(kind) and kind.ndim == 1 and isinstance(kind.dtype, types.Integer)):
        raise refusal("nu", f"a tuple of {ndim} integers, one an axis", kind)
    complaint = f"nu needs an order of 0 or more for each of {ndim} axes."
    return Argument(kind, _tests_of_length(ndim)[1], complaint)


def require_output(kind: Any, name: str, dtype: Any, ndim: int) -> None:
    if not (
        isinstance(kind, types.Array) and kind.mutable and (kind.dtype, kind.ndim) == (dtype, ndim)
    ):
        raise refusal(name, f"a writable {ndim}-dimensional array of {dtype}", kind)


@inlined
def _holds_a_value(spline: Any, out: Any) -> bool:
    return bool(out.shape == contents_of(spline).shape)


def room_for_a_value(kind: Any) -> Argument:
    return Argument(kind, _holds_a_value, "out must have the shape of one value.")

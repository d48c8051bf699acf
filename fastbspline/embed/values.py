"""What a spline returns in compiled code: numbers, or arrays of them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from fastbspline.embed.native import allocating_closure, contents_of
from fastbspline.kernels.intrinsics import INT64, Emitter, flat_array, primitive
from fastbspline.runtime.compile import chosen_by_types, inlined
from fastbspline.splines.arrays import Numbers


class Values(NamedTuple):
    """The kind of one value: its number of axes, and whether it is complex."""

    rank: int
    is_complex: bool

    @classmethod
    def of(cls, c: Numbers, ndim: int) -> Values:
        return cls(c.ndim - ndim, c.dtype.kind == "c")

    @property
    def dtype(self) -> Any:
        return types.complex128 if self.is_complex else types.float64

    @property
    def is_real_scalar(self) -> bool:
        return not (self.rank or self.is_complex)

    @property
    def usual_width(self) -> int:
        """The floats in a value, or -1 where that is not part of the type."""
        return -1 if self.rank else 1 + self.is_complex

    @property
    def shape_type(self) -> Any:
        return types.Tuple([types.int64] * self.rank)

    def __repr__(self) -> str:
        return f"{self.dtype}{'[' + ','.join(':' * self.rank) + ']' if self.rank else ''}"


def _emit_floats(code: Emitter) -> Any:
    context, builder, kind = code.context, code.builder, code.types[0]
    source = context.make_array(kind)(context, builder, code.values[0])
    count = builder.mul(source.nitems, INT64(kind.dtype.bitwidth // 64))
    view = flat_array(context, builder, code.result, source.data, count, source.meminfo)
    if context.enable_nrt:
        context.nrt.incref(builder, code.result, view)
    return view


@primitive(lambda array: types.float64[::1], _emit_floats)
def floats_of(array: Any) -> Any:
    """A C-ordered array of float64 or complex128 as one run of floats."""
    return array.reshape(-1).view(np.float64)


def _emit_tuple(code: Emitter) -> Any:
    element = code.context.get_value_type(code.result.dtype)
    first = code.address(INT64(0))
    items = code.builder.bitcast(first, element.as_pointer())
    values = [
        code.builder.load(code.builder.gep(items, [INT64(i)])) for i in range(len(code.result))
    ]
    return code.context.make_tuple(code.builder, code.result, values)


@primitive(
    lambda floats, count, like: (
        types.UniTuple(like, count.literal_value) if isinstance(count, types.Literal) else None
    ),
    _emit_tuple,
)
def numbers_in(floats: Any, count: int, like: Any) -> Any:
    """The first `count` real or complex numbers, as `like` is, in a tuple. `count` is a literal."""
    return tuple(floats.view(type(like))[:count])


def is_contiguous(kind: Any, dtype: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.layout, kind.dtype) == ("C", dtype)


def _choose_conversion(x: Any, like: Any) -> Any:
    dtype = np.complex128 if isinstance(like, types.Complex) else np.float64
    if is_contiguous(x, like):
        return lambda x, like: x
    if not isinstance(x, types.Array):
        return lambda x, like: np.array(x, dtype)
    return lambda x, like: x.copy().astype(dtype)


@chosen_by_types(_choose_conversion, allocates=True)
def contiguous(x: Any, like: Any) -> Any:
    """A number, tuple or array as a C-ordered array of the type of `like`."""
    return np.asarray(x, type(like), "C")


def _choose_delivery(result: Any, out: Any) -> Any:
    def copied(result: Any, out: Any) -> Any:
        _require_shape(out, result.shape)
        out[...] = result
        return out

    if out is not types.none:
        return copied
    return (lambda result, out: result) if result.ndim else (lambda result, out: result.item())


@chosen_by_types(_choose_delivery, allocates=True)
def deliver(result: Any, out: Any) -> Any:
    """`out` with the result in it or, if that is None, the result: a number if it has no axes."""
    raise NotImplementedError


@inlined
def _require_shape(out: Any, shape: Any) -> None:
    if out.shape != shape:
        raise ValueError("out must have the shape of the result.")


@inlined
def _overlap(x: Any, out: Any) -> bool:
    """Whether writing `out` could change an x that is still to be read."""
    ahead = np.int64(out.ctypes.data) - np.int64(x.ctypes.data)
    return bool(-8 * len(out) < ahead < 8 * len(x) and (ahead != 0 or len(x) != len(out)))


@functools.cache
def over_arrays(
    fill: Callable[..., None], values: Values, batch_rank: int, permutation: Any, into_out: bool
) -> Any:
    """The form ``(spline, x, nu, out)`` for any arrays, from ``fill(spline, x, nu, floats)``.

    The first `batch_rank` axes of x run over points. The result is transposed by `permutation`,
    unless that is None. With `into_out`, `out` is laid out as `fill` writes.
    """
    dtype = np.complex128 if values.is_complex else np.float64

    @allocating_closure
    def in_place(spline: Any, x: Any, nu: Any, out: Any) -> Any:
        given = contiguous(x, 0.0)
        _require_shape(out, given.shape[:batch_rank] + contents_of(spline).shape)
        points, floats = floats_of(given), floats_of(out)
        fill(spline, points.copy() if _overlap(points, floats) else points, nu, floats)
        return out

    @allocating_closure
    def anew(spline: Any, x: Any, nu: Any, out: Any) -> Any:
        given = contiguous(x, 0.0)
        result = np.empty(given.shape[:batch_rank] + contents_of(spline).shape, dtype)
        fill(spline, floats_of(given), nu, floats_of(result))
        if permutation is None:
            return deliver(result, out)
        return deliver(result.transpose(permutation), out)

    return in_place if into_out else anew

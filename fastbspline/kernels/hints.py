"""Primitives that compute nothing: they tell the compiler or the processor what to expect."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from fastbspline.kernels.intrinsics import INT32, INT64, Emitter, primitive
from fastbspline.runtime.compile import Floats


def _emit_rarely(code: Emitter) -> Any:
    kind = code.values[0].type
    signature = ir.FunctionType(kind, [kind, kind])
    expect = cgutils.get_or_insert_function(code.builder.module, signature, "llvm.expect.i1")
    return code.builder.call(expect, [code.values[0], kind(0)])


@primitive(lambda condition: types.boolean, _emit_rarely)
def rarely(condition: bool) -> bool:
    """`condition`, with its branch laid out of the way."""
    return condition


def _emit_hidden(code: Emitter) -> Any:
    signature = ir.FunctionType(INT64, [INT64])
    return code.builder.asm(signature, "", "=r,0", [code.integer(0)], side_effect=False)


@primitive(lambda count: types.int64, _emit_hidden)
def hidden(count: int) -> int:
    """`count`, kept from the compiler, so that a loop over it stays a loop."""
    return count


def _emit_prefetch(code: Emitter) -> None:
    builder = code.builder
    data = code.context.make_array(code.types[0])(code.context, builder, code.values[0]).data
    arguments = [builder.gep(data, [code.integer(1)]), INT32(0), INT32(3), INT32(1)]
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(
        cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), arguments
    )


@primitive(lambda array, index: types.none, _emit_prefetch)
def prefetch(array: Floats, index: int) -> None:
    """Start to fetch array[index] into the cache. Any index is safe."""


@primitive(lambda: types.none, lambda code: code.builder.function.attributes.add("noinline"))
def never_inline() -> None:
    """Keep the calling kernel out of its callers, which then compile sooner and stay small."""


def _constant_type(constant: Any, variable: Any) -> Any:
    if not isinstance(constant, types.IntegerLiteral):
        return None
    return constant if constant.literal_value >= 0 else types.int64


@primitive(
    _constant_type,
    lambda code: code.integer(0 if isinstance(code.result, types.Literal) else 1),
)
def constant_or(constant: int, variable: int) -> int:
    """The literal `constant` if it is not negative, still as a literal; else `variable`."""
    return constant if constant >= 0 else variable


@primitive(
    lambda constant: (
        types.literal(constant.literal_value - 1) if isinstance(constant, types.Literal) else None
    ),
    lambda code: INT64(code.result.literal_value),
)
def one_less(constant: int) -> int:
    """The literal `constant` - 1, still as a literal, so that loops over it unroll."""
    return constant - 1


@primitive(lambda value: types.unliteral(value), lambda code: code.values[0])
def variable[Value](value: Value) -> Value:
    """`value`, but not as a literal, for which a helper would be compiled once more."""
    return value

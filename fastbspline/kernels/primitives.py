"""What numba lacks for tight loops: SIMD lanes, stack arrays and access to raw bits.

Each primitive is a Python function, which says what it means and runs when the JIT is off, and
the LLVM code that replaces it. *Lanes* are a few floats that arithmetic treats elementwise. Code
written with `read`, `write` and operators handles one point or, given a tuple of indices, several.
Indices are never negative, which spares numba's wrap-around test.
"""

import ctypes
import functools
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from fastbspline.kernels.intrinsics import (
    DOUBLE,
    INT32,
    INT64,
    Emitter,
    LanesType,
    flat_array,
    primitive,
    widest,
)
from fastbspline.runtime.compile import Floats, FloatsOut, Offsets

type Lanes = Any  # a float, or several
type At = Any  # an index, or a tuple with one index a lane


@primitive(lambda a, b, c: widest(a, b, c), lambda code: code.call("llvm.fmuladd", code.reals()))
def multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a * b + c, in one instruction where the processor has one."""
    return a * b + c


@primitive(lambda a, b, c: types.float64, lambda code: code.call("llvm.fma", code.reals()))
def exact_multiply_add(a: float, b: float, c: float) -> float:
    """a * b + c with a single rounding on every processor."""
    return float(Fraction(a) * Fraction(b) + Fraction(c)) if np.isfinite(a * b + c) else a * b + c


@primitive(lambda x: widest(x), lambda code: code.call("llvm.rint", code.reals()))
def rounded(x: Lanes) -> Lanes:
    """The nearest whole number."""
    return np.rint(x)


@primitive(lambda value, like: widest(value, like), lambda code: code.real(0))
def spread(value: Lanes, like: Lanes) -> Lanes:
    """`value`, in as many lanes as `like` if that has more."""
    return value * np.ones_like(like)


def _emit_each(code: Emitter) -> Any:
    items, totals = (cgutils.unpack_tuple(code.builder, code.values[i]) for i in (1, 2))
    factor = code.real(0, code.result.dtype)
    sums = [code.call("llvm.fmuladd", [factor, *pair]) for pair in zip(items, totals, strict=True)]
    return code.context.make_tuple(code.builder, code.result, sums)


@primitive(lambda factor, items, totals: totals, _emit_each)
def multiply_add_each(factor: float, items: Any, totals: Any) -> tuple[Lanes, ...]:
    """`multiply_add` on each pair from two tuples of lanes."""
    return tuple(factor * item + so_far for item, so_far in zip(items, totals, strict=True))


@primitive(
    lambda count, like: (
        types.UniTuple(LanesType(count.literal_value), len(like))
        if isinstance(count, types.IntegerLiteral)
        else None
    ),
    lambda code: code.context.get_constant_null(code.result),
)
def zeros_for(count: int, like: tuple[Any, ...]) -> tuple[Lanes, ...]:
    """`count` lanes of zeros for each item of `like`; `count` is a literal."""
    return tuple(np.zeros(count) for _ in like)


def _sum_runs(code: Emitter, runs: int) -> Any:
    """Halve each run while its length is even, then add what is left in order."""
    builder, lanes = code.builder, code.values[0]
    length = lanes.type.count // runs

    def taken(start: int, count: int) -> Any:
        return code.shuffle(
            lanes, lanes, [run * length + start + i for run in range(runs) for i in range(count)]
        )

    while length % 2 == 0:
        lanes, length = (
            builder.fadd(taken(0, length // 2), taken(length // 2, length // 2)),
            length // 2,
        )
    return functools.reduce(builder.fadd, [taken(i, 1) for i in range(length)])


@primitive(
    lambda lanes: types.float64,
    lambda code: code.builder.extract_element(_sum_runs(code, 1), INT32(0)),
)
def total(lanes: Lanes) -> float:
    """The sum of the lanes."""
    return float(lanes.sum())


@primitive(lambda lanes: LanesType(4), lambda code: _sum_runs(code, 4))
def four_totals(lanes: Lanes) -> Lanes:
    """The `total` of each quarter of the lanes."""
    return lanes.reshape(4, -1).sum(axis=1)


def _emit_if_less(code: Emitter) -> Any:
    a, b, then, otherwise = code.reals()
    return code.builder.select(code.builder.fcmp_ordered("<", a, b), then, otherwise)


@primitive(lambda a, b, then, otherwise: widest(a, b, then, otherwise), _emit_if_less)
def if_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` where a < b, else `otherwise`, without a branch."""
    chosen: Any = np.where(a < b, then, otherwise)
    return chosen[()]


def _emit_count(code: Emitter) -> Any:
    builder, lanes = code.builder, code.types[0]
    reached = builder.fcmp_ordered("<=", code.values[0], code.real(1, lanes))
    return builder.ctpop(builder.zext(builder.bitcast(reached, ir.IntType(lanes.count)), INT64))


@primitive(lambda lanes, x: types.int64, _emit_count)
def count_at_most(lanes: Lanes, x: float) -> int:
    """How many lanes are <= x."""
    return int(np.count_nonzero(lanes <= x))


@primitive(
    lambda array, start, count: (
        LanesType(count.literal_value) if isinstance(count, types.IntegerLiteral) else None
    ),
    lambda code: code.builder.load(code.lanes_address(code.result), align=8),
)
def load(array: Floats, start: int, count: int) -> Lanes:
    """`count` neighbouring floats as lanes; `count` is a literal."""
    return array[start : start + count].copy()


def _emit_store(code: Emitter) -> None:
    code.builder.store(code.values[2], code.lanes_address(code.types[2]), align=8)


@primitive(lambda array, start, lanes: types.none, _emit_store)
def store(array: FloatsOut, start: int, lanes: Lanes) -> None:
    """Put lanes side by side."""
    array[start : start + len(lanes)] = lanes


def _emit_store_whole(code: Emitter) -> None:
    # Adding 2^52 leaves the number in the low bits. AVX2 has no such conversion.
    builder, count = code.builder, code.types[2].count
    words, shift = ir.VectorType(INT64, count), ir.VectorType(DOUBLE, count)([2.0**52] * count)
    bits = builder.bitcast(builder.fadd(code.values[2], shift), words)
    address = builder.bitcast(code.lanes_address(code.types[2]), words.as_pointer())
    builder.store(builder.xor(bits, builder.bitcast(shift, words)), address, align=8)


@primitive(lambda array, start, lanes: types.none, _emit_store_whole)
def store_whole(array: Offsets, start: int, lanes: Lanes) -> None:
    """`store`, as integers, for whole numbers from 0 to 2^52."""
    array[start : start + len(lanes)] = lanes


def _emit_read_pairs(code: Emitter) -> Any:
    builder, pair = code.builder, ir.VectorType(DOUBLE, 2).as_pointer()
    a, b, c, d = (
        builder.load(builder.bitcast(code.address(index, count=2), pair), align=8)
        for index in cgutils.unpack_tuple(builder, code.values[1])
    )
    even, odd = code.shuffle(a, c, [0, 1, 2, 3]), code.shuffle(b, d, [0, 1, 2, 3])
    columns = [code.shuffle(even, odd, [i, i + 4, i + 2, i + 6]) for i in range(2)]
    return code.context.make_tuple(builder, code.result, columns)


@primitive(lambda array, at: types.UniTuple(LanesType(4), 2), _emit_read_pairs)
def read_pairs(array: Floats, at: At) -> tuple[Lanes, Lanes]:
    """array[at] and array[at + 1], for four indices."""
    return array[np.add(at, 0)], array[np.add(at, 1)]


def _emit_write_pairs(code: Emitter) -> None:
    builder, pair = code.builder, ir.VectorType(DOUBLE, 2).as_pointer()
    first, second = code.values[3:]
    halves = [code.shuffle(first, second, [i, i + 4, i + 2, i + 6]) for i in range(2)]
    for lane, index in enumerate(cgutils.unpack_tuple(builder, code.values[1])):
        address = code.address(builder.add(index, code.integer(2)), count=2)
        both = code.shuffle(halves[lane & 1], halves[lane & 1], [lane & 2, lane | 1])
        builder.store(both, builder.bitcast(address, pair), align=8)


@primitive(lambda array, at, offset, first, second: types.none, _emit_write_pairs)
def write_pairs(array: FloatsOut, at: At, offset: int, first: Lanes, second: Lanes) -> None:
    """`write` at `offset` and at the one after, for four indices."""
    array[np.add(at, offset)], array[np.add(at, offset + 1)] = first, second


def _emit_read(code: Emitter) -> Any:
    floats = [code.builder.load(address) for address in code.addresses()]
    return code.pack(floats) if isinstance(code.result, LanesType) else floats[0]


@primitive(
    lambda array, at, offset: (
        LanesType(len(at)) if isinstance(at, types.BaseTuple) else types.float64
    ),
    _emit_read,
)
def read(array: Floats, at: At, offset: int) -> Lanes:
    """array[at + offset]."""
    return array[np.add(at, offset)]


def _emit_write(code: Emitter) -> None:
    value = code.real(3, types.float64)
    for lane, address in enumerate(code.addresses()):
        several = isinstance(code.types[3], LanesType)
        item = code.builder.extract_element(value, INT32(lane)) if several else value
        code.builder.store(item, address)


@primitive(lambda array, at, offset, value: types.none, _emit_write)
def write(array: FloatsOut, at: At, offset: int, value: Lanes) -> None:
    """array[at + offset] = value."""
    array[np.add(at, offset)] = value


@primitive(
    lambda array, index: types.int64,
    lambda code: code.builder.zext(code.builder.load(code.address(code.integer(1), INT32)), INT64),
)
def read_word(array: Floats, index: int) -> int:
    """An element of `array` seen as unsigned 32-bit words."""
    return int(array.view(np.uint32)[index])


def _emit_write_word(code: Emitter) -> None:
    word = code.builder.trunc(code.integer(2), INT32)
    code.builder.store(word, code.address(code.integer(1), INT32))


@primitive(lambda array, index, word: types.none, _emit_write_word)
def write_word(array: FloatsOut, index: int, word: int) -> None:
    """Set an element of `array` seen as unsigned 32-bit words."""
    array.view(np.uint32)[index] = word


@primitive(lambda x: types.int64, lambda code: code.builder.bitcast(code.values[0], INT64))
def to_bits(x: float) -> int:
    """The bit pattern of x, which grows with |x| among floats of one sign."""
    return int(np.float64(x).view(np.int64))


@primitive(lambda bits: types.float64, lambda code: code.builder.bitcast(code.integer(0), DOUBLE))
def from_bits(bits: int) -> float:
    """The inverse of `to_bits`."""
    return np.int64(bits).view(np.float64)


def _emit_scratch(code: Emitter) -> Any:
    context, builder, count = code.context, code.builder, code.integer(0)
    data = builder.alloca(context.get_data_type(code.result.dtype), size=count)
    data.align = 32
    return flat_array(context, builder, code.result, data, count)


@primitive(lambda count, like: types.Array(types.unliteral(like), 1, "C"), _emit_scratch)
def scratch(count: int, like: Lanes) -> Any:
    """An unset array of `count` items of the type of `like`, on the stack.

    Make it first thing in a function: if `count` is a constant, it can then live in registers.
    """
    return np.empty((count, *np.shape(like)), np.asarray(like).dtype)


def _emit_floats_at(code: Emitter) -> Any:
    data = code.builder.inttoptr(code.integer(0), DOUBLE.as_pointer())
    return flat_array(code.context, code.builder, code.result, data, code.integer(1))


@primitive(lambda address, count: types.float64[::1], _emit_floats_at)
def floats_at(address: int, count: int) -> FloatsOut:
    """The floats that C code keeps at `address`."""
    return np.asarray((ctypes.c_double * count).from_address(address))


def _emit_call(code: Emitter) -> None:
    builder, given = code.builder, cgutils.unpack_tuple(code.builder, code.values[1])
    arguments = [
        code.context.make_array(kind)(code.context, builder, value).data
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(code.types[1], given, strict=True)
    ]
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(code.integer(0), signature.as_pointer()), arguments)


@primitive(lambda address, arguments: types.none, _emit_call)
def call_c(address: int, arguments: tuple[Any, ...]) -> None:
    """Call the C function at `address` with integers, and arrays as pointers."""
    words = [item.ctypes.data if np.ndim(item) else int(item) for item in arguments]
    ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * len(words))(address)(*words)

"""What numba lacks for tight loops: SIMD lanes, stack arrays and access to raw bits.

Each primitive is a Python function, which says what it means and runs when the JIT is off, and
the LLVM code that replaces it. *Lanes* are a few floats that arithmetic treats elementwise. Code
written with `read`, `write` and operators handles one point or, given a tuple of indices, several.
Indices are never negative, which spares numba's wrap-around test.
"""

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from fastbspline.runtime.compile import Floats, FloatsOut, Function

Lanes: TypeAlias = Any  # a float, or several
At: TypeAlias = Any  # an index, or a tuple with one index a lane

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(_DOUBLE, lanes.count))


class _Emitter:
    """The arguments of a primitive, and the steps that its LLVM code is made of."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def integer(self, position: int) -> Any:
        value, kind = self.values[position], self.types[position]
        return self.context.cast(self.builder, value, kind, types.int64)

    def real(self, position: int, like: Any = None) -> Any:
        """An argument as the float or lanes type `like`, which defaults to the result's."""
        value, kind, like = self.values[position], self.types[position], like or self.result
        if isinstance(kind, LanesType):
            return value
        value = self.context.cast(self.builder, value, kind, types.float64)
        return self.pack([value] * like.count) if isinstance(like, LanesType) else value

    def reals(self) -> list[Any]:
        return [self.real(position) for position in range(len(self.values))]

    def pack(self, floats: list[Any]) -> Any:
        lanes = ir.Constant(ir.VectorType(_DOUBLE, len(floats)), ir.Undefined)
        for lane, value in enumerate(floats):
            lanes = self.builder.insert_element(lanes, value, _INT32(lane))
        return lanes

    def address(self, index: Any, element: Any = _DOUBLE, count: int = 1) -> Any:
        """A pointer to `count` elements of the first argument, checked if numba's checks are on."""
        builder = self.builder
        array = self.context.make_array(self.types[0])(self.context, builder, self.values[0])
        if self.context.enable_boundscheck:
            length = builder.mul(array.nitems, _INT64(2 if element is _INT32 else 1))
            for end in (index, builder.add(index, _INT64(count - 1))):
                cgutils.do_boundscheck(self.context, builder, end, length)
        return builder.gep(builder.bitcast(array.data, element.as_pointer()), [index])

    def lanes_address(self, lanes: LanesType) -> Any:
        first = self.address(self.integer(1), count=lanes.count)
        return self.builder.bitcast(first, self.context.get_value_type(lanes).as_pointer())

    def addresses(self) -> list[Any]:
        """One pointer a lane, from the arguments (array, at, offset)."""
        several = isinstance(self.types[1], types.BaseTuple)
        indices = (
            cgutils.unpack_tuple(self.builder, self.values[1]) if several else [self.integer(1)]
        )
        return [self.address(self.builder.add(index, self.integer(2))) for index in indices]

    def call(self, name: str, arguments: list[Any]) -> Any:
        """Call the LLVM intrinsic `name` on operands of the result's type."""
        kind = arguments[0].type
        suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
        signature = ir.FunctionType(kind, [kind] * len(arguments))
        function = cgutils.get_or_insert_function(
            self.builder.module, signature, f"{name}.{suffix}"
        )
        return self.builder.call(function, arguments)


def _primitive(
    result: Callable[..., Any], emit: Callable[[_Emitter], Any]
) -> Callable[[Function], Function]:
    """Replace a function by the code of `emit`; `result` maps argument types to its type."""

    def replace(function: Function) -> Function:
        if not numba.config.DISABLE_JIT:
            _register(function, result, emit, types.VarArg(types.Any))
        return function

    return replace


def _register(function: Any, result: Callable[..., Any], emit: Any, *accepted: Any) -> None:
    type_callable(function)(lambda _context: result)
    lower_builtin(function, *accepted)(lambda *call: emit(_Emitter(*call)))


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), types.float64)


def _register_arithmetic(instruction: str, *operators: Any) -> None:
    def result(a: Any, b: Any) -> Any:
        return _widest(a, b) if isinstance(_widest(a, b), LanesType) else None

    def emit(code: _Emitter) -> Any:
        return getattr(code.builder, instruction)(*code.reals())

    for function in operators:
        for operands in [(LanesType, types.Any), (types.Number, LanesType)]:
            _register(function, result, emit, *operands)


_register_arithmetic("fadd", operator.add, operator.iadd)
_register_arithmetic("fsub", operator.sub, operator.isub)
_register_arithmetic("fmul", operator.mul, operator.imul)
_register_arithmetic("fdiv", operator.truediv)


@_primitive(lambda a, b, c: _widest(a, b, c), lambda code: code.call("llvm.fmuladd", code.reals()))
def multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a * b + c, in one instruction where the processor has one."""
    return a * b + c


@_primitive(lambda a, b, c: types.float64, lambda code: code.call("llvm.fma", code.reals()))
def exact_multiply_add(a: float, b: float, c: float) -> float:
    """a * b + c with a single rounding on every processor."""
    return float(Fraction(a) * Fraction(b) + Fraction(c)) if np.isfinite(a * b + c) else a * b + c


@_primitive(lambda value, like: _widest(like), lambda code: code.real(0))
def spread(value: float, like: Lanes) -> Lanes:
    """`value` in as many lanes as `like` has."""
    return np.full(np.shape(like), value)[()]


def _emit_if_less(code: _Emitter) -> Any:
    a, b, then, otherwise = code.reals()
    return code.builder.select(code.builder.fcmp_ordered("<", a, b), then, otherwise)


@_primitive(lambda a, b, then, otherwise: _widest(a, b, then, otherwise), _emit_if_less)
def if_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` where a < b, else `otherwise`, without a branch."""
    chosen: Any = np.where(a < b, then, otherwise)
    return chosen[()]


def _emit_count(code: _Emitter) -> Any:
    builder, lanes = code.builder, code.types[0]
    reached = builder.fcmp_ordered("<=", code.values[0], code.real(1, lanes))
    return builder.ctpop(builder.zext(builder.bitcast(reached, ir.IntType(lanes.count)), _INT64))


@_primitive(lambda lanes, x: types.int64, _emit_count)
def count_at_most(lanes: Lanes, x: float) -> int:
    """How many lanes are <= x."""
    return int(np.count_nonzero(lanes <= x))


@_primitive(
    lambda array, start, count: (
        LanesType(count.literal_value) if isinstance(count, types.IntegerLiteral) else None
    ),
    lambda code: code.builder.load(code.lanes_address(code.result), align=8),
)
def load(array: Floats, start: int, count: int) -> Lanes:
    """`count` neighbouring floats as lanes; `count` is a literal."""
    return array[start : start + count].copy()


def _emit_store(code: _Emitter) -> None:
    code.builder.store(code.values[2], code.lanes_address(code.types[2]), align=8)


@_primitive(lambda array, start, lanes: types.none, _emit_store)
def store(array: FloatsOut, start: int, lanes: Lanes) -> None:
    """Put lanes side by side."""
    array[start : start + len(lanes)] = lanes


def _emit_read(code: _Emitter) -> Any:
    floats = [code.builder.load(address) for address in code.addresses()]
    return code.pack(floats) if isinstance(code.result, LanesType) else floats[0]


@_primitive(
    lambda array, at, offset: (
        LanesType(len(at)) if isinstance(at, types.BaseTuple) else types.float64
    ),
    _emit_read,
)
def read(array: Floats, at: At, offset: int) -> Lanes:
    """array[at + offset]."""
    return array[np.add(at, offset)]


def _emit_write(code: _Emitter) -> None:
    value = code.real(3, types.float64)
    for lane, address in enumerate(code.addresses()):
        several = isinstance(code.types[3], LanesType)
        item = code.builder.extract_element(value, _INT32(lane)) if several else value
        code.builder.store(item, address)


@_primitive(lambda array, at, offset, value: types.none, _emit_write)
def write(array: FloatsOut, at: At, offset: int, value: Lanes) -> None:
    """array[at + offset] = value."""
    array[np.add(at, offset)] = value


@_primitive(
    lambda array, index: types.int64,
    lambda code: code.builder.zext(
        code.builder.load(code.address(code.integer(1), _INT32)), _INT64
    ),
)
def read_word(array: Floats, index: int) -> int:
    """An element of `array` seen as unsigned 32-bit words."""
    return int(array.view(np.uint32)[index])


def _emit_write_word(code: _Emitter) -> None:
    word = code.builder.trunc(code.integer(2), _INT32)
    code.builder.store(word, code.address(code.integer(1), _INT32))


@_primitive(lambda array, index, word: types.none, _emit_write_word)
def write_word(array: FloatsOut, index: int, word: int) -> None:
    """Set an element of `array` seen as unsigned 32-bit words."""
    array.view(np.uint32)[index] = word


@_primitive(lambda x: types.int64, lambda code: code.builder.bitcast(code.values[0], _INT64))
def to_bits(x: float) -> int:
    """The bit pattern of x, which grows with |x| among floats of one sign."""
    return int(np.float64(x).view(np.int64))


@_primitive(lambda bits: types.float64, lambda code: code.builder.bitcast(code.integer(0), _DOUBLE))
def from_bits(bits: int) -> float:
    """The inverse of `to_bits`."""
    return np.int64(bits).view(np.float64)


def _emit_scratch(code: _Emitter) -> Any:
    context, builder, count = code.context, code.builder, code.integer(0)
    element = context.get_data_type(code.result.dtype)
    size = _INT64(context.get_abi_sizeof(element))
    array = context.make_array(code.result)(context, builder)
    data = builder.alloca(element, size=count)
    context.populate_array(
        array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


@_primitive(lambda count, like: types.Array(types.unliteral(like), 1, "C"), _emit_scratch)
def scratch(count: int, like: Lanes) -> Any:
    """An unset array of `count` items of the type of `like`, on the stack.

    Make it first thing in a function: if `count` is a constant, it can then live in registers.
    """
    return np.empty((count, *np.shape(like)), np.asarray(like).dtype)


def _constant_type(constant: Any, variable: Any) -> Any:
    if not isinstance(constant, types.IntegerLiteral):
        return None
    return constant if constant.literal_value >= 0 else types.int64


@_primitive(
    _constant_type,
    lambda code: code.integer(0 if isinstance(code.result, types.Literal) else 1),
)
def constant_or(constant: int, variable: int) -> int:
    """The literal `constant` if it is not negative, still as a literal; else `variable`."""
    return constant if constant >= 0 else variable

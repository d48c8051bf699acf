"""The type of SIMD lanes, and the means by which `primitives` emits LLVM code."""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(DOUBLE, lanes.count))


class Emitter:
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
        if not isinstance(kind, LanesType):
            value = self.context.cast(self.builder, value, kind, types.float64)
        elif kind.count > 1 or not isinstance(like, LanesType):
            return value
        else:
            value = self.builder.extract_element(value, INT32(0))
        return self.pack([value] * like.count) if isinstance(like, LanesType) else value

    def reals(self) -> list[Any]:
        return [self.real(position) for position in range(len(self.values))]

    def pack(self, floats: list[Any]) -> Any:
        lanes = ir.Constant(ir.VectorType(DOUBLE, len(floats)), ir.Undefined)
        for lane, value in enumerate(floats):
            lanes = self.builder.insert_element(lanes, value, INT32(lane))
        return lanes

    def shuffle(self, first: Any, second: Any, picks: list[int]) -> Any:
        """The lanes numbered `picks`, counting through `first` and then `second`."""
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, len(picks))(picks))

    def address(self, index: Any, element: Any = DOUBLE, count: int = 1) -> Any:
        """A pointer to `count` elements of the first argument, checked if numba's checks are on."""
        builder = self.builder
        array = self.context.make_array(self.types[0])(self.context, builder, self.values[0])
        if self.context.enable_boundscheck:
            length = builder.mul(array.nitems, INT64(2 if element is INT32 else 1))
            for end in (index, builder.add(index, INT64(count - 1))):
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


def flat_array(
    context: Any, builder: Any, kind: Any, data: Any, count: Any, meminfo: Any = None
) -> Any:
    """A one-dimensional array of the type `kind`, over `count` items at the pointer `data`."""
    element = context.get_data_type(kind.dtype)
    array, size = context.make_array(kind)(context, builder), INT64(context.get_abi_sizeof(element))
    data = builder.bitcast(data, element.as_pointer())
    context.populate_array(
        array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=meminfo
    )
    return array._getvalue()


def primitive[Function: Callable[..., Any]](
    result: Callable[..., Any], emit: Callable[[Emitter], Any]
) -> Callable[[Function], Function]:
    """Replace a function by the code of `emit`; `result` maps argument types to its type."""

    def replace(function: Function) -> Function:
        if not numba.config.DISABLE_JIT:
            _register(function, result, emit, types.VarArg(types.Any))
        return function

    return replace


def _register(function: Any, result: Callable[..., Any], emit: Any, *accepted: Any) -> None:
    type_callable(function)(lambda _context: result)
    lower_builtin(function, *accepted)(lambda *call: emit(Emitter(*call)))


def widest(*kinds: Any) -> Any:
    lanes = [kind for kind in kinds if isinstance(kind, LanesType)]
    return max(lanes, key=lambda kind: kind.count, default=types.float64)


def _register_arithmetic(instruction: str, *operators: Any) -> None:
    def result(a: Any, b: Any) -> Any:
        return widest(a, b) if isinstance(widest(a, b), LanesType) else None

    def emit(code: Emitter) -> Any:
        return getattr(code.builder, instruction)(*code.reals())

    for function in operators:
        for operands in [(LanesType, types.Any), (types.Number, LanesType)]:
            _register(function, result, emit, *operands)


_register_arithmetic("fadd", operator.add, operator.iadd)
_register_arithmetic("fsub", operator.sub, operator.isub)
_register_arithmetic("fmul", operator.mul, operator.imul)
_register_arithmetic("fdiv", operator.truediv)


_register(
    operator.getitem,
    lambda lanes, index: types.float64 if isinstance(lanes, LanesType) else None,
    lambda code: code.builder.extract_element(code.values[0], code.integer(1)),
    LanesType,
    types.Integer,
)

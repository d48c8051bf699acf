"""How compiled code holds one of our objects.

An object is described by its *traits*, which are compiled into callers, and its *contents*: a
named tuple of flat arrays and integers. The contents travel as plain 64-bit words, an address and
a length for each array, so that reading them counts no references. Beside the words are the two
owners of that memory: the Python object, and what compiled code allocated, if anything.
"""

import functools
import operator
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import lower_constant
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    unbox,
)

from fastbspline import kernels
from fastbspline.kernels.intrinsics import INT64, flat_array
from fastbspline.runtime.backend import c_kernel
from fastbspline.runtime.compile import allocating, source_digest
lazy from fastbspline.embed.calls import signature_of

FLOATS = types.Array(types.float64, 1, "C", readonly=True)
INDICES = types.Array(types.int32, 1, "C", readonly=True)

#: Compiled code that holds an object as a constant lives as long as the process. So must these.
_CONSTANTS: dict[int, object] = {}


def allocating_closure[Function: Callable[..., Any]](function: Function) -> Function:
    """`allocating`, under a symbol that no other closure has.

    numba tells closures apart by a counter that each process restarts, so two of a user's cached
    functions could otherwise share one symbol, and the second would run the first one's code.
    """
    function.__qualname__ += f"_{uuid.uuid4().hex}"
    return allocating(function)


class Traits(ABC):
    """What callers are compiled for. Each name below is also a method, as `calls` describes."""

    CLASS: ClassVar[str]
    METHODS: ClassVar[tuple[str, ...]]
    ATTRIBUTES: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def contents_type(self) -> Any:
        """The numba type of the contents."""


class EmbeddedType(types.Callable):  # type: ignore[misc]
    """The numba type of an object with some traits, or of one of its methods."""

    def __init__(self, traits: Any, method: str = "call") -> None:
        self.traits, self.method, self.contents = traits, method, traits.contents_type()
        # A caller cached on disk by another version or back end is for another type.
        folders = Path(kernels.__file__).parent, Path(__file__).parent
        build = "".join(source_digest(folder)[:6] for folder in folders) + "cn"[not c_kernel]
        super().__init__(f"{traits!r}{'' if method == 'call' else '.' + method}@{build}")

    def get_call_type(self, _context: Any, args: Any, kws: Any) -> Any:
        return signature_of(self, args, kws)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, _signature: Any) -> type:
        return EmbeddedType


embedded_type = functools.cache(EmbeddedType)


class Native(NamedTuple):
    """An object as compiled code takes it. `contents` keeps the memory behind `words` alive."""

    words: bytes
    type: EmbeddedType
    contents: Any


def attach(cls: Any, describe: Callable[[Any], tuple[Traits, Any]]) -> None:
    """Make `cls` a numba type. `describe` gives an instance's traits and contents, once."""

    def native(self: Any) -> Native:
        try:
            return self._embedded  # type: ignore[no-any-return]
        except AttributeError:
            traits, contents = describe(self)
            words = np.array([*words_of(contents)], np.int64).tobytes()
            self._embedded = found = Native(words, embedded_type(traits), contents)
            return found

    cls._native = property(native)
    cls._numba_type_ = property(lambda self: native(self).type)


def native_of(obj: Any) -> Native:
    return obj._native  # type: ignore[no-any-return]


def words_of(contents: Any) -> Iterator[int]:
    """Nested tuples of integers and flat arrays, as integers."""
    if isinstance(contents, tuple):
        for item in contents:
            yield from words_of(item)
    elif isinstance(contents, np.ndarray):
        yield from (contents.ctypes.data, len(contents))
    else:
        yield contents


def _word_count(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple):
        return sum(map(_word_count, kind))
    return 2 if isinstance(kind, types.Array) else 1


def _words_type(kind: EmbeddedType) -> Any:
    return types.UniTuple(types.int64, _word_count(kind.contents))


def _to_words(context: Any, builder: Any, kind: Any, value: Any) -> Iterator[Any]:
    if isinstance(kind, types.BaseTuple):
        for i, item in enumerate(kind):
            yield from _to_words(context, builder, item, builder.extract_value(value, i))
    elif isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        yield from (builder.ptrtoint(array.data, INT64), array.nitems)
    else:
        yield value


def _from_words(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = [_from_words(context, builder, item, words) for item in kind]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        return next(words)
    data = builder.inttoptr(next(words), cgutils.voidptr_t)
    return flat_array(context, builder, kind, data, next(words))


@register_model(EmbeddedType)
class _Model(models.StructModel):  # type: ignore[misc]
    """`parent` is the pair (object, its `Native`), and `owner` holds a reference to it."""

    def __init__(self, manager: Any, kind: EmbeddedType) -> None:
        members = [
            ("words", _words_type(kind)),
            ("owner", types.MemInfoPointer(types.voidptr)),
            ("storage", types.MemInfoPointer(types.voidptr)),
            ("parent", types.pyobject),
        ]
        super().__init__(manager, kind, members)


def _unpack(context: Any, builder: Any, kind: EmbeddedType, value: Any) -> Any:
    words = cgutils.unpack_tuple(builder, context.make_helper(builder, kind, value).words)
    return _from_words(context, builder, kind.contents, iter(words))


@intrinsic  # type: ignore[untyped-decorator]
def contents_of(_typing: Any, kind: Any) -> Any:
    """The contents of an object. Their arrays own nothing, so they must not outlive it."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _unpack(context, builder, kind, values[0])

    return kind.contents(kind), emit


@intrinsic  # type: ignore[untyped-decorator]
def assemble(_typing: Any, reference: Any, plan: Any, storage: Any, contents: Any) -> Any:
    """A new object, whose contents lie in the array `storage` or belong to `plan`."""
    kind = reference.instance_type

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        source, new = (
            context.make_helper(builder, plan, values[1]),
            context.make_helper(builder, kind),
        )
        new.owner, new.parent = source.owner, source.parent
        new.storage = context.make_array(storage)(context, builder, values[2]).meminfo
        new.words = cgutils.pack_array(builder, [*_to_words(context, builder, contents, values[3])])
        context.nrt.incref(builder, kind, new._getvalue())
        return new._getvalue()

    return kind(reference, plan, storage, contents), emit


@lower_builtin(operator.is_, EmbeddedType, EmbeddedType)  # type: ignore[untyped-decorator]
def _is(context: Any, builder: Any, called: Any, values: Any) -> Any:
    """Whether two objects have the same tables. numba's own answer would always be False."""
    kind, other = called.args
    if kind != other:
        return cgutils.false_bit
    words = [context.make_helper(builder, kind, value).words for value in values]
    return context.generic_compare(builder, operator.eq, [_words_type(kind)] * 2, words)


@unbox(EmbeddedType)  # type: ignore[untyped-decorator]
def _unbox(kind: EmbeddedType, obj: Any, code: Any) -> Any:
    builder, api = code.builder, code.pyapi
    value, native = (
        code.context.make_helper(builder, kind),
        api.object_getattr_string(obj, "_native"),
    )
    with builder.if_then(cgutils.is_not_null(builder, native), likely=True):
        words = api.bytes_as_string(api.tuple_getitem(native, 0))
        value.words = builder.load(builder.bitcast(words, value.words.type.as_pointer()))
        # Two threads may each describe the object, so hold on to this very description.
        value.parent = api.tuple_pack([obj, native])
        value.owner = api.nrt_meminfo_new_from_pyobject(words, value.parent)
        api.decref(value.parent)
        api.decref(native)
    return NativeValue(value._getvalue(), is_error=cgutils.is_null(builder, native))


def _to_python(parent: Any, contents: Any, traits: Any, method: str) -> Any:
    obj = parent[0] if contents is None else traits.rebuilt(parent[0], contents)
    return obj if method == "call" else getattr(obj, method)


@box(EmbeddedType)  # type: ignore[untyped-decorator]
def _box(kind: EmbeddedType, value: Any, code: Any) -> Any:
    context, builder, api = code.context, code.builder, code.pyapi
    fields = context.make_helper(builder, kind, value)
    contents = cgutils.alloca_once_value(builder, api.make_none())
    with builder.if_then(cgutils.is_not_null(builder, fields.storage)):
        api.decref(builder.load(contents))
        builder.store(code.box(kind.contents, _unpack(context, builder, kind, value)), contents)
    finish = functools.partial(_to_python, traits=kind.traits, method=kind.method)
    temporaries = api.unserialize(api.serialize_object(finish)), builder.load(contents)
    obj = api.call_function_objargs(temporaries[0], [fields.parent, temporaries[1]])
    for temporary in temporaries:
        api.decref(temporary)
    context.nrt.decref(builder, kind, value)
    return obj


@lower_constant(EmbeddedType)  # type: ignore[untyped-decorator]
def _constant(context: Any, builder: Any, kind: EmbeddedType, obj: Any) -> Any:
    native = native_of(obj)
    parent = _CONSTANTS.setdefault(id(native), (obj, native))
    value = context.make_helper(builder, kind)
    value.words = value.words.type(np.frombuffer(native.words, np.int64).tolist())
    # numba never writes a function with such an address to its disk cache, so no caller can serve
    # a stale spline. Weak linkage keeps the address there even if nothing reads it.
    address = context.add_dynamic_addr(builder, id(parent), info=kind.name)
    address.operands[0].linkage = "weak"
    value.parent = address
    return value._getvalue()

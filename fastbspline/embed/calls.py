"""Calls and attributes of an embedded object.

The traits of a class list its compiled `METHODS` and `ATTRIBUTES`. For each name they have a
method, which takes the numba types of the arguments and chooses a `Form`.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
from numba.core import cgutils, types
from numba.core.errors import TypingError
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import lower_builtin, lower_getattr_generic

from fastbspline.embed.native import EmbeddedType, embedded_type


class Argument(NamedTuple):
    """The type that an argument is cast to, and a test ``holds(object, argument)`` of its value."""

    type: Any
    holds: Callable[[Any, Any], bool] | None = None
    complaint: str = ""


class Form(NamedTuple):
    """``run(object, *arguments)``. Unless it `allocates`, it cannot fail or own its result."""

    run: Callable[..., Any]
    arguments: tuple[Argument, ...] = ()
    allocates: bool = False


def _compiled(function: Any, kinds: Any) -> Any:
    function.compile(tuple(kinds))
    return function.overloads[tuple(kinds)]


def _call(context: Any, builder: Any, function: Any, kinds: Any, values: Any, fails: bool) -> Any:
    """Call compiled code. A path for errors would leave reference counts in the caller's loop."""
    compiled = _compiled(function, kinds)
    context.add_linking_libs([compiled.library])
    call = (builder, compiled.fndesc, compiled.signature, values)
    if fails or numba.config.BOUNDSCHECK:
        return context.call_internal(*call)
    return context.call_internal_no_propagate(*call)[1]


def _what_it_offers(kind: EmbeddedType) -> str:
    traits = kind.traits
    names = [name for name in traits.METHODS + traits.ATTRIBUTES if name != "call"]
    offers = ["a call"] * ("call" in traits.METHODS) + [f".{name}" for name in names]
    return f"in compiled code, {traits.CLASS} offers {', '.join(offers)}."


def signature_of(kind: EmbeddedType, args: Any, kws: Any) -> Any:
    if kind.method not in kind.traits.METHODS:
        raise TypingError(f"this object cannot be called: {_what_it_offers(kind)}")
    choose = getattr(kind.traits, kind.method)
    parameters = inspect.signature(choose)
    parameters = parameters.replace(
        parameters=[p.replace(annotation=p.empty) for p in parameters.parameters.values()],
        return_annotation=parameters.empty,
    )
    try:
        bound = parameters.bind(*args, **dict(kws))
    except TypeError as error:
        name = kind.traits.CLASS + ("" if kind.method == "call" else f".{kind.method}")
        raise TypingError(f"{name} takes {parameters}, but: {error}.") from None
    bound.apply_defaults()
    form = choose(*(_plain(given) for given in bound.args))
    kinds = [argument.type for argument in form.arguments]
    result = _compiled(form.run, [kind, *kinds]).signature.return_type
    return signature(result, *kinds, recvr=kind).replace(pysig=parameters)


def _plain(given: Any) -> Any:
    if isinstance(given, types.Optional):
        return given.type
    if isinstance(given, types.Omitted):
        given = given.value
    return types.unliteral(given) if isinstance(given, types.Type) else numba.typeof(given)


@lower_builtin(EmbeddedType, EmbeddedType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_call(context: Any, builder: Any, called: Any, values: Any) -> Any:
    kind, *kinds = called.args
    form = getattr(kind.traits, kind.method)(*map(_plain, kinds))
    for argument, value in zip(form.arguments, values[1:], strict=True):
        if argument.holds:
            pair = [kind, argument.type], [values[0], value]
            holds = _call(context, builder, argument.holds, *pair, fails=False)
            # numba prunes reference counts around a raise only in the function that has it.
            with cgutils.if_unlikely(builder, builder.not_(holds)):
                context.call_conv.return_user_exc(builder, ValueError, (argument.complaint,))
    result = _call(context, builder, form.run, called.args, values, form.allocates)
    if form.allocates:
        return result
    return impl_ret_borrowed(context, builder, called.return_type, result)


@infer_getattr
class _CallOfOptional(AttributeTemplate):  # type: ignore[misc]
    """numba finds the attributes of an object that may be None, but cannot call it."""

    key = types.Optional

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.type if name == "__call__" and isinstance(kind.type, EmbeddedType) else None


@lower_builtin(types.Optional, EmbeddedType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_call_of_optional(context: Any, builder: Any, called: Any, values: Any) -> Any:
    kind = called.args[0]
    present = context.cast(builder, values[0], types.Optional(kind), kind)
    return _lower_call(context, builder, called, [present, *values[1:]])


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = EmbeddedType

    def generic_resolve(self, kind: EmbeddedType, name: str) -> Any:
        if name in kind.traits.ATTRIBUTES:
            return _compiled(getattr(kind.traits, name)().run, [kind]).signature.return_type
        if name in kind.traits.METHODS:
            return embedded_type(kind.traits, name)
        if name.startswith("__"):
            return None
        raise TypingError(f".{name} is for Python only: {_what_it_offers(kind)}")


@lower_getattr_generic(EmbeddedType)  # type: ignore[untyped-decorator]
def _lower_attribute(context: Any, builder: Any, kind: EmbeddedType, value: Any, name: str) -> Any:
    if name in kind.traits.METHODS:
        return impl_ret_borrowed(context, builder, kind, value)
    return _call(context, builder, getattr(kind.traits, name)().run, [kind], [value], fails=False)

"""How kernels are compiled and cached.

A *kernel* is called from Python. It has one signature, read from its annotations, is compiled
on first use and is cached on disk. An *inlined* helper is called from compiled code only, and is
compiled anew for each literal integer it is given: that is how a degree becomes a constant.
Neither may allocate, so neither counts references.
"""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import overload
from numpy.typing import NDArray

# Kernels take flat, contiguous arrays. Only Offsets and the "Out" kinds may be written.
Floats = Annotated[NDArray[np.float64], numba.types.Array(numba.float64, 1, "C", readonly=True)]
FloatsOut = Annotated[NDArray[np.float64], numba.float64[::1]]
Indices = Annotated[NDArray[np.int32], numba.types.Array(numba.int32, 1, "C", readonly=True)]
IndicesOut = Annotated[NDArray[np.int32], numba.int32[::1]]
Offsets = Annotated[NDArray[np.int64], numba.int64[::1]]
# Small calls hand over a user's arrays in any layout, since testing for one takes too long.
Strided = Annotated[NDArray[np.float64], numba.types.Array(numba.float64, 1, "A", aligned=False)]
StridedRows = Annotated[
    NDArray[np.float64], numba.types.Array(numba.float64, 2, "A", aligned=False)
]

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}

# fastmath is stated so that a helper never inherits a user's, which would delete its NaN tests.
# It is off because fused multiply-adds are explicit: a point rounds alike in every loop.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "fastmath": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def numba_type(annotation: Any) -> Any:
    return _SCALARS.get(annotation) or annotation.__metadata__[0]


@functools.cache
def source_digest(folder: Path) -> str:
    """Fingerprint all that decides the machine code of the kernels in `folder`."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in [Path(__file__), *sorted(folder.glob("*.py"))]:
        digest.update(source.read_bytes())
    return digest.hexdigest()


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A dispatcher that compiles its declared signature, whatever it is first called with."""

    def compile(self, _requested: object) -> Any:
        with global_compiler_lock:
            if not self.overloads:
                self._name_after_contents()
                # numba raises when no cache folder is writable; the kernel then lives in memory.
                with contextlib.suppress(RuntimeError):
                    self.enable_caching()
                super().compile(self._declared_signature())
            self.disable_compile()
            return next(iter(self.overloads.values())).entry_point

    def _declared_signature(self) -> tuple[Any, ...]:
        hints = [p.annotation for p in inspect.signature(self.py_func).parameters.values()]
        return tuple(map(numba_type, hints))

    def _name_after_contents(self) -> None:
        """Give each variant its own symbol and cache file.

        numba watches only a kernel's own source file, and numbers the variants of one function
        in order of arrival, which processes that start together get wrong.
        """
        function = self.py_func
        contents = (
            source_digest(Path(inspect.getfile(function)).parent),
            [cell.cell_contents for cell in function.__closure__ or ()],
            self._declared_signature(),
            self.targetctx.codegen().magic_tuple(),
        )
        digest = hashlib.sha256(repr(contents).encode()).hexdigest()
        function.__qualname__ = f"{function.__name__}_{digest[:16]}"


def kernel[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    """Compile `function` lazily, for the types in its annotations."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    return cast(
        Function, _Kernel(function, targetoptions=_OPTIONS | {"forceinline": False} | options)
    )


def inlined_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that compiled callers inline, from the disk cache."""
    return kernel(function, forceinline=True)


def c_entry(function: Callable[..., Any]) -> Any:
    """Compile `function` as a kernel, and return what a ctypes prototype takes: its C address."""
    dispatcher: Any = kernel(function, no_cfunc_wrapper=False)
    if numba.config.DISABLE_JIT:
        return dispatcher
    dispatcher.compile(None)
    (compiled,) = dispatcher.overloads.values()
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)


@functools.cache
def unchecked[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel without its check of types, which takes half the time of the smallest calls.

    The caller vouches for the dtype and layout of each array.
    """
    dispatcher: Any = function
    return function if numba.config.DISABLE_JIT else cast(Function, dispatcher.compile(None))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each of its compiled callers."""
    return cast(
        Function, numba.jit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    )


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` for compiled callers, with the means to make arrays."""
    options = _OPTIONS | {"_nrt": True, "forceinline": False}
    return cast(Function, numba.jit(no_cpython_wrapper=True, **options)(function))


def chosen_by_types[Function: Callable[..., Any]](
    choose: Callable[..., Any], allocates: bool = False
) -> Callable[[Function], Function]:
    """In compiled code, inline what `choose` returns for the argument types, not the function."""

    def register(function: Function) -> Function:
        options = _OPTIONS | {"forceinline": True, "_nrt": allocates}
        del options["nopython"]
        overload(function, options, strict=False, prefer_literal=True)(choose)
        return function

    return register


def recursive[Function: Callable[..., Any]](function: Function) -> Function:
    """`inlined`, for a function that calls itself on shorter tuples until their `len` stops it."""
    return chosen_by_types(lambda *_types: function)(function)


def by_constants(factory: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """``call(constants, arguments)``, which is ``factory(*constants)(*arguments)``.

    This is how a kernel calls one that a factory makes: closing over it would defeat the cache.
    """

    def value_of(kind: Any) -> Any:
        is_tuple = isinstance(kind, numba.types.BaseTuple)
        return tuple(map(value_of, kind)) if is_tuple else kind.literal_value

    def choose(constants: Any, _arguments: Any) -> Any:
        chosen = factory(*value_of(constants))
        return lambda _constants, arguments: chosen(*arguments)

    return chosen_by_types(choose)(lambda constants, arguments: factory(*constants)(*arguments))

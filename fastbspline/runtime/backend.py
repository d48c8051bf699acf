"""The choice between the C kernel and numba, made once at import."""

import os
from typing import Any

import numba

from fastbspline.runtime.threads import get_num_threads


def _load_c_kernel() -> Any:
    choice = os.environ.get("FASTBSPLINE_BACKEND", "").strip().lower()
    if choice not in ("", "c", "numba"):
        raise ValueError(f"FASTBSPLINE_BACKEND must be 'c' or 'numba', but is {choice!r}.")
    if choice == "numba":
        return None
    try:
        import fastbspline.runtime._simd as simd
    except ImportError as error:
        if choice == "c":
            raise ImportError(
                "FASTBSPLINE_BACKEND=c, but the C kernel is not built. Reinstall fastbspline "
                "where a C compiler is available, or unset the variable to use numba."
            ) from error
        return None
    return simd


#: The cffi module, with its ``ffi`` and ``lib``, or None where numba evaluates.
c_kernel = _load_c_kernel()


def c_address(name: str) -> int:
    """Where a function of the C kernel lies, for compiled code to call."""
    return int(c_kernel.ffi.cast("uintptr_t", c_kernel.ffi.addressof(c_kernel.lib, name)))


def show_config() -> None:
    """Print the back end, its instruction set and the number of threads."""
    if c_kernel:
        name, instructions = "c", c_kernel.ffi.string(c_kernel.lib.fbs_instruction_set()).decode()
    else:
        _, processor, _ = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
        name, instructions = "numba", f"compiled for {processor}"
    print(f"back end: {name}\ninstruction set: {instructions}\nthreads: {get_num_threads()}")

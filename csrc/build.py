"""The cffi recipe for the optional C kernel, run by setup.py."""

import sys
from pathlib import Path

from cffi import FFI

ffi = FFI()
ffi.cdef("""
    const char *fbs_instruction_set(void);
    double fbs_value(const void *search, const void *pieces, double x, int nu);
    void fbs_evaluate(const void *search, const void *pieces, int width, int nu,
                      size_t n, const void *x, void *out);
    void fbs_locate_column(const void *search, size_t n, const void *x, size_t step,
                           void *column, void *rows);
    void fbs_evaluate_portable(const void *search, const void *pieces, int width, int nu,
                               size_t n, const void *x, void *out);
""")
ffi.set_source(
    "fastbspline.runtime._simd",
    '#include "fastbspline.h"',
    include_dirs=["csrc"],
    depends=[str(header) for header in Path("csrc").glob("*.h")],
    # Fused multiply-adds are explicit, so that a loop and its remainder round alike.
    extra_compile_args=(
        [] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fno-trapping-math"]
    ),
    # Without a compiler the install goes on, and numba serves.
    optional=True,
)

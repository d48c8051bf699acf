"""The functions of an exported spline, and their declarations in C and Fortran."""

import re
import textwrap
from typing import NamedTuple

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t
    char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval
    constexpr constinit continue decltype default delete do double dynamic_cast else enum explicit
    export extern false float for friend goto if inline int long mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void
    volatile wchar_t while xor xor_eq"""
# A function or a header of one of these names would replace the C library's own.
_LIBRARY = """abort abs alloca assert atof atoi bsearch calloc clock div endian errno exit fclose
    features fgetc fopen fread free getc getenv gets index labs ldiv limits linux main malloc math
    memcpy memset printf putc puts qsort rand random read realloc remove rename rewind select signal
    size_t srand std stddef stderr stdin stdint stdio stdlib stdout string strings strlen system
    time uint32_t uint64_t unix write c_char c_double c_int c_size_t EOF FILE HUGE_VAL INFINITY NAN
    NULL"""
# Each also has a twin for float and one for long double, such as logf and logl.
_MATH = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp2
    exp10 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isfinite isinf
    isnan isnormal j0 j1 jn ldexp lgamma log log10 log1p log2 logb lrint lround modf nan nearbyint
    nextafter pow remainder remquo rint round scalb scalbn signbit significand sin sincos sinh sqrt
    tan tanh tgamma trunc y0 y1 yn"""
_TAKEN = {*_KEYWORDS.split(), *_LIBRARY.split()} | {
    name + suffix for name in _MATH.split() for suffix in ("", "f", "l")
}
# Fortran allows 63 characters, and the longest suffix is "_derivative".
_LONGEST_NAME = 52


def require_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, but is a {type(name).__name__}.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or len(name) > _LONGEST_NAME:
        raise ValueError(
            f"name must be a C identifier: a letter, then letters, digits or underscores, "
            f"{_LONGEST_NAME} at most. {name!r} is not."
        )
    if name in _TAKEN or re.fullmatch("fbs_.*|fastbspline(_h)?", name.lower()):
        raise ValueError(
            f"C, C++, Fortran or their libraries already use the name {name!r}. Try 'table_{name}'."
        )


class Parameter(NamedTuple):
    name: str
    c: str
    fortran: str
    is_array: bool = True


X = Parameter("x", "double ", "real(c_double), value", False)
NU = Parameter("nu", "int ", "integer(c_int), value", False)
COUNT = Parameter("n", "size_t ", "integer(c_size_t), value", False)
POINTS = Parameter("x", "const double *", "real(c_double), intent(in)")
ORDERS = Parameter("nu", "const int *", "integer(c_int), intent(in)")
PATH = Parameter("path", "const char *", "character(kind=c_char), intent(in)")
OUT, VALUE, GRADIENT = (
    Parameter(name, "double *", "real(c_double), intent(out)")
    for name in ("out", "value", "gradient")
)

_FORTRAN_RESULTS = {"double": "real(c_double)", "int": "integer(c_int)"}


class Function(NamedTuple):
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    purpose: str

    @property
    def c_parameters(self) -> str:
        return f"({', '.join(p.c + p.name for p in self.parameters)})"

    def in_c(self) -> str:
        comment = "\n * ".join(textwrap.wrap(self.purpose, 94))
        return f"/* {comment} */\n{self.result} {self.name}{self.c_parameters};\n"

    def in_fortran(self) -> str:
        # Fortran ignores case, and an argument may not share its procedure's name.
        names = [p.name + "_" * (p.name == self.name.lower()) for p in self.parameters]
        kind = "subroutine" if self.result == "void" else "function"
        prefix = "" if PATH in self.parameters else "pure "
        lines = [
            *(f"! {line}" for line in textwrap.wrap(self.purpose, 94)),
            f"{prefix}{kind} {self.name}({', '.join(names)}) &",
            f'    bind(C, name="{self.name}")',
            "  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_size_t",
        ]
        for name, p in zip(names, self.parameters, strict=True):
            lines.append(f"  {p.fortran} :: {name}{'(*)' * p.is_array}")
        if kind == "function":
            lines.append(f"  {_FORTRAN_RESULTS[self.result]} :: {self.name}")
        return "\n".join([*lines, f"end {kind}\n"])


def c_header(name: str, summary: str, functions: list[Function]) -> str:
    declarations = "\n".join(function.in_c() for function in functions)
    return (
        f"/* {summary} */\n#ifndef FBS_EXPORTED_{name}\n#define FBS_EXPORTED_{name}\n\n"
        '#include <stddef.h>\n\n#ifdef __cplusplus\nextern "C" {\n#endif\n\n'
        f"{declarations}\n#ifdef __cplusplus\n}}\n#endif\n\n#endif\n"
    )


def fortran_module(name: str, functions: list[Function]) -> str:
    interfaces = textwrap.indent(
        "\n".join(function.in_fortran() for function in functions), " " * 4
    )
    return (
        f"! Interfaces to {name}.c, written by fastbspline.export_c.\n"
        f"module {name}_module\n  implicit none\n  interface\n"
        f"{interfaces}  end interface\nend module\n"
    )

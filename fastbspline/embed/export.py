"""Writes a spline as C source: its tables, and a few calls into the headers of ``csrc``."""

import hashlib
import itertools
import os
import re
import textwrap
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fastbspline.embed import interface
from fastbspline.embed.interface import (
    COUNT,
    GRADIENT,
    NU,
    ORDERS,
    OUT,
    PATH,
    POINTS,
    VALUE,
    Function,
    X,
)
from fastbspline.embed.native import native_of
from fastbspline.kernels.layout import MAX_TABLE_DEGREE
from fastbspline.splines.arrays import as_choice
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.ndbspline import NdBSpline

#: Compilers need about a gigabyte for an array this long.
MAX_SOURCE_FLOATS = 2**23

_PACKAGE = Path(__file__).parents[1]
# The same constant stands in fbs_read.
_CHECKSUM_BASE = np.uint64(0x9E3779B97F4A7C15)


def export_c(
    spline: BSpline | NdBSpline,
    name: str,
    directory: str | os.PathLike[str],
    *,
    data: Literal["source", "file"] = "source",
    fortran: bool = False,
) -> None:
    """Write ``name.h``, ``name.c`` and ``fastbspline.h``: C99 or C++ that needs only libm.

    ``name.h`` describes the functions. As in all compiled code, the rule ``"raise"`` gives NaN.

    Parameters
    ----------
    spline : BSpline or NdBSpline
        Of degree at most 9. A complex value is two doubles, the real part first.
    name : str
        A C identifier, which names the files and the functions.
    directory : path
        Made if it is missing. Several splines may share one.
    data : {"source", "file"}
        Where the tables go: into ``name.c``, or into ``name.bin`` for ``name_load`` to read.
    fortran : bool
        Also write ``name_module.f90``, a module of ``bind(C)`` interfaces.
    """
    if not isinstance(spline, BSpline | NdBSpline):
        raise TypeError(f"spline must be a BSpline or NdBSpline, but is a {type(spline).__name__}.")
    interface.require_name(name)
    as_choice(data, "data", ("source", "file"))
    if np.max(spline.k) > MAX_TABLE_DEGREE:
        raise ValueError(
            f"export_c takes degrees up to {MAX_TABLE_DEGREE}, but k is {spline.k}. "
            "fastbspline.approximate makes a spline of a lower degree."
        )
    export = _Export(spline, name, data == "file")
    header, version = _library_header()
    files = {"fastbspline.h": header, f"{name}.c": export.source(version)}
    files[f"{name}.h"] = interface.c_header(name, export.summary, export.functions)
    if fortran:
        files[f"{name}_module.f90"] = interface.fortran_module(name, export.functions)
    folder = Path(directory)
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        (folder / file).write_text(text, encoding="ascii")
    if data == "file":
        export.words.tofile(folder / f"{name}.bin")


def _library_header() -> tuple[str, str]:
    """The headers of ``csrc`` as one, and the number that ties tables to them."""
    # In a checkout, csrc lies beside the package.
    folder = next(filter(Path.is_dir, [_PACKAGE / "csrc", _PACKAGE.parent / "csrc"]))
    names = ["fbs_search.h", "fbs_horner.h", "fastbspline.h", "fbs_tensor.h", "fbs_export.h"]
    text = "\n".join((folder / name).read_text() for name in names)
    text = re.sub(r'#include ".*"\n', "", text)
    version = "0x" + hashlib.sha256(text.encode()).hexdigest()[:7]
    return f"{text}\n#define FBS_VERSION {version}\n", version


class _Export:
    """The tables of one spline, as 64-bit words, and the C functions that read them."""

    def __init__(self, spline: BSpline | NdBSpline, name: str, from_file: bool) -> None:
        _, kind, contents = native_of(spline)
        self.name, self.from_file, self.width = name, from_file, contents.width
        self.is_scalar = kind.traits.values.is_real_scalar
        self.summary = f"Written by fastbspline.export_c from\n * {spline!r}"
        self.functions: list[Function] = []
        self.definitions: list[str] = []
        if self.width == 0:
            raise ValueError("spline has no outputs, so there is nothing to export.")
        if isinstance(spline, BSpline):
            tables = contents.search, contents.pieces
            self._add_line(spline.k, f"FBS_TABLES, FBS_TABLES + {len(tables[0])}")
        else:
            tables = contents.axes, contents.c
            self._add_table(kind.traits.orders, f"FBS_TABLES, FBS_TABLES + {len(tables[0])}")
        if not from_file and sum(map(len, tables)) > MAX_SOURCE_FLOATS:
            raise ValueError(
                f"the tables hold {sum(map(len, tables)):,} numbers, but a C source takes at most "
                f'{MAX_SOURCE_FLOATS:,}. Use data="file".'
            )
        self.words = np.concatenate(tables).view(np.uint64)
        if from_file:
            self._add_loader()

    def _add_line(self, k: int, tables: str) -> None:
        width = self.width

        def call(nu: str) -> str:
            return f"fbs_line_point({tables}, {k}, {width}, x, {nu}, out, FBS_COUNT, FBS_FUSED)"

        self._add_point("", (X,), "The spline at x", call("0"))
        self._add_point("_derivative", (X, NU), "Its derivative of order nu", call("nu"))
        self._add_many(f"fbs_evaluate({tables}, {width}, 0, n, x, out)")

    def _add_table(self, orders: tuple[int, ...], tables: str) -> None:
        ndim, width, listed = len(orders), self.width, ", ".join(map(str, orders))
        self.definitions.append(
            f"static const fbs_shape fbs_own = {{{ndim}, {width}, {{{listed}}}}};"
        )

        def call(x: str = "x", nu: str = "NULL", out: str = "out", gradient: str = "NULL") -> str:
            given = f"{x}, {nu}, {out}, {gradient}, {int(gradient != 'NULL')}"
            return f"fbs_table_point(&fbs_own, {tables}, {given}, FBS_COUNT, FBS_FUSED)"

        purpose = f"The spline at the {ndim} coordinates x"
        self._add_point("", (POINTS,), purpose, call())
        purpose = "Its mixed derivative, with one order an axis in nu"
        self._add_point("_derivative", (POINTS, ORDERS), purpose, call(nu="nu"))
        purpose = f"The value, and the slope of output i along an axis at [axis * {width} + i]."
        function = Function(f"{self.name}_gradient", "void", (POINTS, VALUE, GRADIENT), purpose)
        missing = f"fbs_fill_with_nan(value, {width}), fbs_fill_with_nan(gradient, {ndim * width})"
        self._add_tuned(function, self._if_loaded(call(out="value", gradient="gradient"), missing))
        at_p = call(x=f"x + {ndim} * p", out=f"out + {width} * p")
        self._add_many(f"for (size_t p = 0; p < n; p++) {at_p}")

    def _add_point(
        self, suffix: str, parameters: tuple[interface.Parameter, ...], purpose: str, call: str
    ) -> None:
        body = self._if_loaded(call, f"fbs_fill_with_nan(out, {self.width})")
        if self.is_scalar:
            function = Function(self.name + suffix, "double", parameters, purpose + ".")
            body = f"double out[1]; {body}; return out[0]"
        else:
            purpose += f", as {self.width} doubles."
            function = Function(self.name + suffix, "void", (*parameters, OUT), purpose)
        self._add_tuned(function, body)

    def _add_tuned(self, function: Function, body: str) -> None:
        arguments = ", ".join(parameter.name for parameter in function.parameters)
        gives = "" if function.result == "void" else "return"
        self.functions.append(function)
        self.definitions.append(
            f"FBS_DEFINE({function.result}, {gives}, {function.name}, "
            f"{function.c_parameters}, ({arguments}),\n    {body})"
        )

    def _add_many(self, statement: str) -> None:
        purpose = "The spline at n points. They lie one after another in x, as do values in out."
        function = Function(f"{self.name}_many", "void", (COUNT, POINTS, OUT), purpose)
        missing = f"fbs_fill_with_nan(out, n * {self.width})"
        self._add_tuned(function, self._if_loaded(statement, missing))

    def _add_loader(self) -> None:
        purpose = (
            f"Reads {self.name}.bin; until then the others give NaN. Returns 0, or 1 if the "
            "file cannot be opened, 2 if it is truncated, damaged or another table's, and 3 if "
            "memory runs out. Call it before any thread evaluates."
        )
        checksum = f"UINT64_C({_checksum(self.words):#x})"
        statement = f"return fbs_read(path, {len(self.words)}, {checksum}, &FBS_TABLES)"
        function = Function(f"{self.name}_load", "int", (PATH,), purpose)
        self.functions.append(function)
        self.definitions.append(
            f"int {function.name}{function.c_parameters} {{\n    {statement};\n}}"
        )

    def _if_loaded(self, statement: str, otherwise: str) -> str:
        return f"if (FBS_TABLES) {statement}; else ({otherwise})" if self.from_file else statement

    def source(self, version: str) -> str:
        tables = "static const double *FBS_TABLES;"
        if not self.from_file:
            words = [f"{word:#x}" for word in self.words.tolist()]
            rows = ",\n".join(map(", ".join, itertools.batched(words, 5, strict=False)))
            tables = (
                "/* Bit patterns, since they are exact, and some hold pairs of integers. */\n"
                f"static const union {{ uint64_t bits[{len(words)}]; double floats[{len(words)}]; "
                f"}} fbs_data = {{{{\n{rows}\n}}}};\n#define FBS_TABLES fbs_data.floats"
            )
        preamble = f"""\
            #include "{self.name}.h"
            #include "fastbspline.h"

            #if FBS_VERSION != {version}
            #error "fastbspline.h is from another release. Export {self.name} again."
            #endif"""
        parts = [f"/* {self.summary} */", textwrap.dedent(preamble), tables, *self.definitions]
        return "\n\n".join(parts) + "\n"


def _checksum(words: NDArray[np.uint64]) -> int:
    powers = np.full(len(words), _CHECKSUM_BASE).cumprod()
    return int(powers @ (words ^ words >> np.uint64(32)))

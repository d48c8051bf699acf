"""Saving and loading: an ``.npz`` of plain arrays, with no pickle and no evaluation tables.

Every file has the entries ``fastbspline_format`` (the version), ``kind`` and ``entry_count``. A
spline adds ``c``, and ``k``, ``extrapolate`` and ``t_0``, ``t_1``, ... with one item an axis; a
`BSpline` also has ``axis``. `fitting.archive` lays out fits and accumulators.
"""

import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fastbspline.fitting import archive
from fastbspline.fitting.accumulator import Accumulator
from fastbspline.fitting.archive import Arrays
from fastbspline.fitting.result import Fit
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.ndbspline import NdBSpline

#: Raise this when an older release would misread a new file, and keep reading every older one.
FORMAT_VERSION = 1

# What zipfile and NumPy raise on damaged contents. A damaged offset makes a seek fail.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)


def _spline_to_arrays(spline: BSpline | NdBSpline) -> Arrays:
    # Not from `c` and `extrapolate`, to which a subclass may give SciPy's form.
    axes = (spline._knots,) if isinstance(spline, BSpline) else spline._knots
    arrays = {
        "c": spline._c,
        "k": np.array([axis.k for axis in axes]),
        "extrapolate": np.array([axis.rule for axis in axes]),
    }
    if isinstance(spline, BSpline):
        arrays["axis"] = np.array(spline.axis)
    return arrays | {f"t_{i}": axis.t for i, axis in enumerate(axes)}


def _bspline_from_arrays(arrays: Arrays) -> BSpline:
    axis = arrays["axis"].item()
    c = np.moveaxis(arrays["c"], 0, axis)
    return BSpline(arrays["t_0"], c, arrays["k"].item(), arrays["extrapolate"].item(), axis)


def _ndbspline_from_arrays(arrays: Arrays) -> NdBSpline:
    k, rules = arrays["k"].tolist(), arrays["extrapolate"].tolist()
    return NdBSpline([arrays[f"t_{i}"] for i in range(len(k))], arrays["c"], k, extrapolate=rules)


_KINDS: dict[str, tuple[type, Callable[[Any], Arrays], Callable[[Arrays], Any]]] = {
    "BSpline": (BSpline, _spline_to_arrays, _bspline_from_arrays),
    "NdBSpline": (NdBSpline, _spline_to_arrays, _ndbspline_from_arrays),
    "Fit": (Fit, archive.fit_to_arrays, archive.fit_from_arrays),
    "Accumulator": (Accumulator, archive.accumulator_to_arrays, archive.accumulator_from_arrays),
}


def save(path: str | os.PathLike[str], obj: BSpline | NdBSpline | Fit | Accumulator) -> None:
    """Write a spline, an `Accumulator`, or a `Fit` without its rows, to exactly that path.

    The file is a NumPy ``.npz``, which every later release opens. It appears whole or not at all:
    a save that fails leaves an earlier file as it was.
    """
    kind = next((name for name, (cls, _, _) in _KINDS.items() if isinstance(obj, cls)), None)
    if kind is None:
        raise TypeError(
            f"save(path, obj) takes one of {', '.join(_KINDS)}, but obj is a "
            f"{type(obj).__name__}. Other objects can be pickled."
        )
    arrays = _KINDS[kind][1](obj)
    header = {"fastbspline_format": FORMAT_VERSION, "kind": kind, "entry_count": len(arrays)}
    entries: dict[str, Any] = header | arrays
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save {path}: it is a folder, device or pipe. Name a file.")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            np.savez(file, **entries)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. It never unpickles, so a file cannot run code.

    Raises
    ------
    ValueError
        If the file is damaged, was not written by `save`, or is from a newer format.
    """
    with Path(path).open("rb") as file:
        try:
            arrays = _read_entries(file)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is truncated or damaged, or was not written by fastbspline.save: {error}"
            ) from None
    if "fastbspline_format" not in arrays:
        raise ValueError(f"{path} was not written by fastbspline.save: it has no format version.")
    try:
        version = arrays.pop("fastbspline_format").item()
        if version <= FORMAT_VERSION:
            kind, count = arrays.pop("kind").item(), arrays.pop("entry_count").item()
            if count != len(arrays):
                raise ValueError(f"it should have {count} arrays, but has {len(arrays)}.")
            return _KINDS[kind][2](arrays)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown." if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {cause}") from None
    raise ValueError(
        f"{path} has format version {version}, but this release reads up to {FORMAT_VERSION}. "
        "Upgrade fastbspline."
    )


def _read_entries(file: BinaryIO) -> Arrays:
    """The arrays of one of our files, and none of another's."""
    with zipfile.ZipFile(file) as entries:
        if "fastbspline_format.npy" not in entries.namelist():
            return {}
        # NumPy would trust a damaged header before it reached the checksum.
        if name := entries.testzip():
            raise ValueError(f"{name} fails its checksum.")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(entries.open(name))
            for name in entries.namelist()
        }

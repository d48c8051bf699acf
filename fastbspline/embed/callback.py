"""Splines as C callbacks for SciPy's integrators."""

import ctypes
from ctypes import POINTER, c_double, c_int, c_void_p
from typing import Any

import numpy as np
from scipy import LowLevelCallable

from fastbspline.embed.native import native_of, words_of
from fastbspline.kernels.points import line_callback, table_callback
from fastbspline.splines.arrays import as_integer
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.ndbspline import NdBSpline

_OF_A_LINE = ctypes.CFUNCTYPE(c_double, c_double, c_void_p)
_OF_A_TABLE = ctypes.CFUNCTYPE(c_double, c_int, c_void_p, c_void_p)
_OF_A_TABLE_FOR_SCIPY = ctypes.CFUNCTYPE(c_double, c_int, POINTER(c_double), c_void_p)


def low_level_callable(spline: BSpline | NdBSpline, nu: Any = 0) -> Any:
    """A `scipy.LowLevelCallable` for a real scalar spline, or for its derivative nu.

    With it, ``quad`` (for a `BSpline`) and ``nquad`` (for an `NdBSpline`) never call back into
    Python. As in all compiled code, the rule ``"raise"`` gives NaN.

    Examples
    --------
    >>> from scipy.integrate import quad
    >>> round(quad(low_level_callable(BSpline([0, 0, 2, 2], [0, 3], 1)), 0, 2)[0], 12)
    3.0
    """
    if not isinstance(spline, BSpline | NdBSpline):
        raise TypeError(f"spline must be a BSpline or NdBSpline, but is a {type(spline).__name__}.")
    _, kind, contents = native_of(spline)
    if not kind.traits.values.is_real_scalar:
        raise ValueError("SciPy's callbacks return one real number, but this spline has more.")
    function: Any
    data: tuple[Any, ...]
    if isinstance(spline, BSpline):
        order = min(as_integer(nu, "nu"), spline.k + 1)
        data = (order, contents.search, contents.t, contents.pieces)
        function = _OF_A_LINE(line_callback(spline.k))
    else:
        data = (spline._packed(nu), contents.axes, contents.c)
        function = _OF_A_TABLE(table_callback(kind.traits.orders))
        function = ctypes.cast(function, _OF_A_TABLE_FOR_SCIPY)
    words = np.array([*words_of(data)], np.int64)
    pointer: Any = c_void_p(words.ctypes.data)
    pointer.keeps_alive = words, contents
    return LowLevelCallable(function, pointer)

"""Splines to and from SciPy's objects. `scipy.interpolate` is slow to import, so that waits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.interpolate import BivariateSpline, BSpline, NdBSpline, PPoly, UnivariateSpline

from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers, as_vector
from fastbspline.splines.axes import axis_list, naming_axis, per_axis
from fastbspline.splines.knots import Extrapolate, Knots, as_degree
from fastbspline.splines.refinement import clamp

_FITPACK_RULES: dict[Any, Extrapolate] = {0: True, 1: "zero", 2: "raise", 3: "constant"}


def with_last_step(t: ArrayLike, k: int, rule: Extrapolate = True) -> ArrayLike:
    """At degree 0 SciPy gives a doubled last knot a coefficient. We give it a piece of 1 ulp."""
    if as_degree(k) or rule == "periodic":
        return t
    t = as_vector(t, "t")
    if len(t) > 2 and t[0] < t[-2] == t[-1]:
        return np.append(t[:-1], np.nextafter(t[-1], np.inf))
    return t


def with_last_steps(t: Any, k: Any) -> list[ArrayLike]:
    """`with_last_step` on each axis."""
    vectors = axis_list(t, "t")
    for axis, degree in enumerate(per_axis(k, len(vectors), "k")):
        with naming_axis(axis):
            vectors[axis] = with_last_step(vectors[axis], degree)
    return vectors


def _scipy_knots(knots: Knots) -> tuple[Floats, slice]:
    """Knots whose end pieces are not empty, as SciPy assumes, and the padded coefficients kept."""
    t, k = knots.padded, knots.k
    start = int(t.searchsorted(knots.lo, "right")) - 1 - k
    stop = int(t.searchsorted(knots.hi, "left"))
    return t[start : stop + k + 1].copy(), slice(start, stop)


def to_scipy(knots: Knots, c: Numbers, axis: int) -> BSpline[Any]:
    t, kept = _scipy_knots(knots)
    extrapolate: Any = "periodic" if knots.rule == "periodic" else knots.rule == "polynomial"
    return BSpline(t, np.moveaxis(knots.pad(c)[kept].copy(), 0, axis), knots.k, extrapolate, axis)


def to_scipy_nd(axes: Sequence[Knots], padded: Numbers) -> NdBSpline[Any]:
    t, kept = zip(*map(_scipy_knots, axes), strict=True)
    continues = all(knots.rule == "polynomial" for knots in axes)
    return NdBSpline(
        t, padded[kept].copy(), tuple(knots.k for knots in axes), extrapolate=continues
    )


def from_scipy_nd(obj: object) -> tuple[Any, Numbers, Any, Extrapolate]:
    """Knots, coefficients, degrees and rule."""
    if isinstance(obj, NdBSpline):
        return with_last_steps(obj.t, obj.k), obj.c, obj.k, bool(obj.extrapolate)
    if isinstance(obj, BivariateSpline):
        fitpack: Any = obj
        t, k = fitpack.get_knots(), fitpack.degrees
        # FITPACK moves a point outside to the nearest edge.
        return t, fitpack.get_coeffs().reshape(len(t[0]) - k[0] - 1, -1), k, "constant"
    raise TypeError(
        f"obj must be SciPy's NdBSpline or a BivariateSpline, but is a {type(obj).__name__}."
    )


def from_scipy(obj: object) -> tuple[ArrayLike, Numbers, int, Extrapolate, int]:
    """Knots, coefficients along their first axis, degree, rule and axis."""
    t, c, k, rule, axis = _parts_of(obj)
    return with_last_step(t, k, rule), c, k, rule, axis


def _parts_of(obj: object) -> tuple[Floats, Numbers, int, Extrapolate, int]:
    if isinstance(obj, BSpline):
        return *_from_tck(obj.t, obj.c, obj.k), _rule_of(obj), obj.axis
    if isinstance(obj, PPoly):
        return *_from_power_basis(obj.x, obj.c), _rule_of(obj), obj.axis
    if isinstance(obj, UnivariateSpline):
        return *_from_univariate(obj), 0
    if isinstance(obj, tuple | list):
        if len(obj) != 3:
            raise TypeError(
                f"obj must be (t, c, k), but has {len(obj)} items. Of what splprep returns, "
                "pass the first."
            )
        return *_from_tck(*obj), True, 0
    raise TypeError(
        "obj must be SciPy's BSpline, a PPoly, a UnivariateSpline or a tuple (t, c, k), "
        f"but is a {type(obj).__name__}."
    )


def _rule_of(obj: Any) -> Extrapolate:
    return "periodic" if obj.extrapolate == "periodic" else bool(obj.extrapolate)


def _from_tck(t: Any, c: Any, k: Any) -> tuple[Floats, Numbers, int]:
    """FITPACK pads c to the length of t, and gives a curve as a list of coordinates."""
    t, k = as_vector(t, "t"), as_degree(k)
    by_coordinate = isinstance(c, list | tuple) and any(isinstance(row, np.ndarray) for row in c)
    c = np.atleast_1d(as_numbers(c, "c", allow_complex=True))
    return t, (c.T if by_coordinate else c)[: max(len(t) - k - 1, 0)], k


def _from_univariate(obj: Any) -> tuple[Floats, Numbers, int, Extrapolate]:
    # `get_knots` leaves out the knots beyond the domain, and periodic ones are not clamped.
    (t, c, k), rule = _from_tck(*obj._eval_args), _FITPACK_RULES[obj.ext]
    if rule == "zero" and len(c) == len(t) - k - 1:
        # FITPACK's zeros begin at the ends of the domain, and ours at the outermost knots.
        t, c = clamp(Knots.checked(t, k, "nan"), c)
    return t, c, k, rule


def _from_power_basis(x: Floats, powers: Numbers) -> tuple[Floats, Numbers, int]:
    """Each piece in Bernstein form, between knots of full multiplicity, so jumps carry over."""
    k, gaps = len(powers) - 1, np.diff(x)
    if k == 0 and x[0] < x[-1]:
        return x, powers[0], k
    scaled = powers[::-1, gaps != 0]
    for j in range(1, k + 1):
        scaled[j:] *= gaps[gaps != 0].reshape(-1, *[1] * (powers.ndim - 2))
    orders = range(k + 1)
    to_bernstein = [[math.comb(i, j) / math.comb(k, j) for j in orders] for i in orders]
    c = np.einsum("ij,jp...->pi...", to_bernstein, scaled).reshape(-1, *powers.shape[2:])
    return np.repeat(np.unique(x), k + 1), c if x[0] < x[-1] else c[::-1], k

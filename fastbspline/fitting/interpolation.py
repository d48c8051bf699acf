"""Splines through given points."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.fitting.collocation import Collocation
from fastbspline.fitting.end_conditions import EndConditions
from fastbspline.fitting.hermite import Hermite
from fastbspline.fitting.sites import require_closed, sorted_sites
from fastbspline.splines.arrays import as_axis, as_integer, as_numbers, require_finite
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import Extrapolate, Rule, as_degree, as_rule

Slopes = ArrayLike | Literal["monotone"] | None


def interpolate(
    x: ArrayLike,
    y: ArrayLike,
    k: int = 3,
    *,
    bc: EndConditions = "not-a-knot",
    slopes: Slopes = None,
    extrapolate: Extrapolate | None = None,
    axis: int = 0,
) -> BSpline:
    """The spline of degree k through the points (x, y), in O(len(x)).

    Parameters
    ----------
    x : array_like, shape (n,)
        Distinct finite sites, in any order.
    y : array_like, with n entries along `axis`
        Real or complex values. Further axes make the spline vector-valued.
    k : int
        The degree.
    bc : str or pair of lists
        ``"not-a-knot"``; ``"periodic"``, where the last value repeats the first; for odd k,
        ``"natural"`` (orders (k + 1) / 2 to k - 1 vanish at both ends) or ``"clamped"`` (orders 1
        to (k - 1) / 2 vanish); or for each end a list of ``(order, value)``, k - 1 in all.
    slopes : array_like or "monotone", optional
        dy/dx at the sites, for a cubic Hermite spline. ``"monotone"`` chooses them as PCHIP does,
        so that the spline never overshoots.
    extrapolate : bool or str, optional
        As for `BSpline`. The default is ``"periodic"`` for a periodic `bc`, ``"linear"`` for a
        natural one, and True otherwise.
    axis : int
        The axis of y that runs over the sites.

    Examples
    --------
    >>> s = interpolate([0, 1, 2, 3], [0, 1, 8, 27])
    >>> round(s(1.5), 12)
    3.375
    """
    return Interpolator(x, k, bc=bc, slopes=slopes, extrapolate=extrapolate, axis=axis)(y)


class Interpolator:
    """`interpolate`, factored once for the sites x: call it with each new y.

    Its splines share their knots and search table.

    Examples
    --------
    >>> plan = Interpolator([0, 1, 2], k=1)
    >>> plan([0, 2, 0])(0.5), plan([4, 0, 0])(0.5)
    (1.0, 2.0)
    """

    __slots__ = ("__weakref__", "_axis", "_count", "_method", "_order", "_periodic")

    def __init__(
        self,
        x: ArrayLike,
        k: int = 3,
        *,
        bc: EndConditions = "not-a-knot",
        slopes: Slopes = None,
        extrapolate: Extrapolate | None = None,
        axis: int = 0,
    ) -> None:
        x, order = sorted_sites(x, "x")
        k, rule, axis = as_degree(k), rule_for(bc, extrapolate), as_integer(axis, "axis", None)
        self._count, self._order, self._axis, self._periodic = len(x), order, axis, bc == "periodic"
        self._method = (
            Collocation(x, order, k, bc, rule, "x")
            if slopes is None
            else Hermite(x, order, k, bc, slopes, rule, axis)
        )

    def __call__(self, y: ArrayLike) -> BSpline:
        """The spline through the values y at the sites."""
        y = given = as_numbers(y, "y", allow_complex=True)
        axis = self._axis and as_axis(self._axis, y.ndim, "y")
        if y.ndim == 0 or y.shape[axis] != self._count:
            raise ValueError(
                f"x has {self._count} points, so y needs as many along axis {axis}, "
                f"but has shape {y.shape}."
            )
        if axis:
            y = np.moveaxis(y, axis, 0).copy()
        if self._periodic:
            require_finite(given, "y")
            require_closed(y, 0, self._order, y[0].size, "y")
        c = self._method.coefficients(y)
        if c is None:
            require_finite(given, "y")
            raise ValueError("the spline's coefficients overflow float64. Rescale y.")
        return BSpline._from_parts(self._method.knots, c, axis)

    def __repr__(self) -> str:
        knots = self._method.knots
        return f"<Interpolator k={knots.k}, {self._count} sites, domain={(knots.lo, knots.hi)}>"


def rule_for(bc: EndConditions, extrapolate: Extrapolate | None) -> Rule:
    """The extrapolation rule that was asked for, or else the one that suits the end conditions."""
    if extrapolate is not None:
        return as_rule(extrapolate)
    if bc in ("natural", ("natural", "natural")):
        return "linear"
    return "periodic" if bc == "periodic" else "polynomial"

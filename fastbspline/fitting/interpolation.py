"""Splines through given points."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.fitting.end_conditions import EndConditions
from fastbspline.fitting.plans import GridPlan, LinePlan
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import Extrapolate
from fastbspline.splines.ndbspline import NdBSpline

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
    return LinePlan(x, k, bc, slopes, extrapolate, axis, once=True).refit(y)


def interpolate_grid(
    axes: Sequence[ArrayLike],
    values: ArrayLike,
    k: int | Sequence[int] = 3,
    *,
    bc: str | Sequence[EndConditions] = "not-a-knot",
    extrapolate: Extrapolate | Sequence[Extrapolate | None] | None = None,
) -> NdBSpline:
    """The tensor-product spline through values on a grid, solved exactly along each axis in turn.

    Parameters
    ----------
    axes : sequence of array_like
        The distinct nodes of each of 1 to 8 axes, evenly spaced or not, in any order.
    values : array_like, shape (len(axes[0]), len(axes[1]), ...)
        Real or complex. Further axes make the spline vector-valued.
    k, bc, extrapolate
        As for `interpolate`: one for all axes, or a sequence with one entry an axis.

    Examples
    --------
    >>> f = interpolate_grid(([0, 1], [0, 2, 3]), [[0, 0, 0], [0, 2, 3]], k=1)
    >>> f([0.5, 2.5])
    1.25
    """
    return GridPlan(axes, k, bc, extrapolate).refit(values)


class Interpolator:
    """`interpolate`, or for a tuple of axes `interpolate_grid`, factored once: call it with each y.

    Its splines share their knots and search tables.

    Examples
    --------
    >>> plan = Interpolator([0, 1, 2], k=1)
    >>> plan([0, 2, 0])(0.5), plan([4, 0, 0])(0.5)
    (1.0, 2.0)
    """

    __slots__ = ("__weakref__", "_embedded", "_plan")

    def __init__(
        self,
        x: ArrayLike | Sequence[ArrayLike],
        k: int | Sequence[int] = 3,
        *,
        bc: EndConditions | Sequence[EndConditions] = "not-a-knot",
        slopes: Slopes = None,
        extrapolate: Extrapolate | Sequence[Extrapolate | None] | None = None,
        axis: int = 0,
    ) -> None:
        self._plan: LinePlan | GridPlan
        if not (isinstance(x, (tuple, list)) and len(x) > 0 and np.ndim(x[0]) > 0):
            self._plan = LinePlan(x, k, bc, slopes, extrapolate, axis)
        elif slopes is None and axis == 0:
            self._plan = GridPlan(x, k, bc, extrapolate)
        else:
            raise ValueError("slopes and axis are for one array of sites, but x is a grid's axes.")

    def __call__(self, y: ArrayLike) -> Any:
        """The `BSpline` or `NdBSpline` through the values y."""
        return self._plan.refit(y)

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        return None, {"_plan": self._plan}

    def __repr__(self) -> str:
        return f"<Interpolator {self._plan}>"

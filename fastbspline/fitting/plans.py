"""Interpolation on given sites, factored once: along a line, and on a grid."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.fitting.collocation import Collocation
from fastbspline.fitting.end_conditions import EndConditions
from fastbspline.fitting.hermite import Hermite
from fastbspline.fitting.panels import solve_along
from fastbspline.fitting.windows import Windows, suits_windows
from fastbspline.splines.arrays import (
    COMPLEX,
    Numbers,
    as_axis,
    as_integer,
    as_numbers,
    require_finite,
)
from fastbspline.splines.axes import (
    AXIS_NAMES,
    Axes,
    about_axis,
    as_axis_degree,
    axis_list,
    per_axis,
)
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import Extrapolate, Rule, as_degree, as_rule
from fastbspline.splines.ndbspline import NdBSpline
from fastbspline.splines.sites import Order, require_closed, sorted_sites


class LinePlan:
    __slots__ = ("axis", "count", "method", "order", "periodic")

    def __init__(
        self, x: Any, k: Any, bc: Any, slopes: Any, extrapolate: Any, axis: int, once: bool = False
    ) -> None:
        """A plan that serves just `once` may share x, and leave the factoring to `refit`."""
        x, order = sorted_sites(x, "x")
        k, rule, axis = as_degree(k), _rule_for(bc, extrapolate), as_integer(axis, "axis", None)
        self.count, self.order, self.axis, self.periodic = len(x), order, axis, bc == "periodic"
        self.method: Collocation | Hermite | Windows
        if slopes is not None:
            self.method = Hermite(x, order, k, bc, slopes, rule, axis)
        elif once and suits_windows(len(x), k, bc):
            self.method = Windows(x, order, k, bc, rule)
        else:
            self.method = Collocation(x, order, k, bc, rule, "x")

    def refit(self, y: ArrayLike) -> BSpline:
        y = given = as_numbers(y, "y", allow_complex=True)
        axis = self.axis and as_axis(self.axis, y.ndim, "y")
        if y.ndim == 0 or (y.shape[axis] if axis else len(y)) != self.count:
            raise ValueError(
                f"x has {self.count} points, so y needs as many along axis {axis}, "
                f"but has shape {y.shape}."
            )
        if axis:
            y = np.moveaxis(y, axis, 0).copy()
        if self.periodic:
            require_finite(given, "y")
            require_closed(y, 0, self.order, y[0].size, "y")
        c = self.method.coefficients(y)
        if c is None:
            require_finite(given, "y")
            raise _overflow("y")
        return BSpline._from_parts(self.method.knots, c, axis)

    def __str__(self) -> str:
        knots = self.method.knots
        return f"k={knots.k}, {self.count} sites, domain={(knots.lo, knots.hi)}"


class GridPlan:
    __slots__ = ("axes", "methods", "orders", "periodic", "shape")

    def __init__(self, axes: Any, k: Any, bc: Any, extrapolate: Any) -> None:
        given = axis_list(axes, "axes")
        ndim = len(given)
        k, bc = per_axis(k, ndim, "k"), per_axis(bc, ndim, "bc")
        extrapolate = per_axis(extrapolate, ndim, "extrapolate")
        self.methods: list[Collocation] = []
        self.orders: list[Order] = []
        self.shape: tuple[int, ...] = ()
        try:
            for axis in range(ndim):
                name, rule = AXIS_NAMES[axis], _rule_for(bc[axis], extrapolate[axis])
                x, order = sorted_sites(given[axis], name)
                self.methods.append(
                    Collocation(x, order, as_axis_degree(k[axis]), bc[axis], rule, name)
                )
                self.orders.append(order)
                self.shape += (len(x),)
        except (TypeError, ValueError) as error:
            raise about_axis(axis, error) from None
        self.periodic = [ends == "periodic" for ends in bc]
        self.axes = Axes(tuple([method.knots for method in self.methods]))

    def refit(self, values: ArrayLike) -> NdBSpline:
        c = given = self._checked(values)
        for method in self.methods:
            if method.is_complex:
                c = c.astype(COMPLEX, copy=False)
        try:
            for axis, method in enumerate(self.methods):
                if (solved := solve_along(method, c, axis, len(self.shape))) is None:
                    break
                c = solved
            else:
                return NdBSpline._from_parts(self.axes, c)
        except ValueError as error:
            raise about_axis(axis, error) from None
        require_finite(given, "values")
        raise about_axis(axis, _overflow("values"))

    def _checked(self, values: ArrayLike) -> Numbers:
        y = as_numbers(values, "values", allow_complex=True)
        if y.shape[: len(self.shape)] != self.shape:
            axis = next(i for i, n in enumerate(self.shape) if y.shape[i : i + 1] != (n,))
            raise ValueError(
                f"axes[{axis}] has {self.shape[axis]} nodes, so values needs as many along axis "
                f"{axis}, but has shape {y.shape}."
            )
        # Otherwise the solver meets every value, and only its failure calls for this pass.
        if any(self.periodic):
            require_finite(y, "values")
            outputs = math.prod(y.shape[len(self.shape) :])
            for axis in itertools.compress(itertools.count(), self.periodic):
                require_closed(y, axis, self.orders[axis], outputs, "values")
        return y

    def __str__(self) -> str:
        return f"k={tuple(knots.k for knots in self.axes.knots)}, grid {self.shape}"


def _overflow(name: str) -> ValueError:
    return ValueError(
        f"the spline through {name} overflows float64, or swings so far that it would miss the "
        f"data by rounding. Rescale {name}, merge sites that almost coincide, or lower the degree."
    )


def _rule_for(bc: EndConditions, extrapolate: Extrapolate | None) -> Rule:
    """The extrapolation rule that was asked for, or else the one that suits the end conditions."""
    if extrapolate is None and isinstance(bc, str):
        return "linear" if bc == "natural" else "periodic" if bc == "periodic" else "polynomial"
    if isinstance(bc, np.ndarray):
        raise TypeError(f"bc must be a name, or a list of (order, value) for each end, not {bc!r}.")
    if extrapolate is not None:
        return as_rule(extrapolate)
    ends = bc if isinstance(bc, (tuple, list)) else [bc]
    is_natural = all(isinstance(end, str) and end == "natural" for end in ends)
    return "linear" if is_natural else "polynomial"

"""Interpolation on given sites, factored once: along a line, and on a grid."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.fitting.collocation import Collocation
from fastbspline.fitting.end_conditions import EndConditions
from fastbspline.fitting.hermite import Hermite
from fastbspline.fitting.panels import solve_along
from fastbspline.fitting.windows import Windows, suits_windows
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import (
    COMPLEX,
    Numbers,
    as_axis,
    as_integer,
    as_numbers,
    require_finite,
)
from fastbspline.splines.axes import Axes, as_axis_degree, axis_list, naming_axis, per_axis
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import Extrapolate, Rule, as_degree, as_rule
from fastbspline.splines.ndbspline import NdBSpline
from fastbspline.splines.sites import require_closed, sorted_sites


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
        options = {"k": k, "bc": bc, "extrapolate": extrapolate}
        columns = [per_axis(value, len(given), name) for name, value in options.items()]
        found = []
        for axis, (nodes, k, bc, extrapolate) in enumerate(zip(given, *columns, strict=True)):
            with naming_axis(axis):
                name, rule = f"axes[{axis}]", _rule_for(bc, extrapolate)
                x, order = sorted_sites(nodes, name)
                method = Collocation(x, order, as_axis_degree(k), bc, rule, name)
                found.append((method, order, bc == "periodic", len(x)))
        self.methods, self.orders, self.periodic, self.shape = zip(*found, strict=True)
        self.axes = Axes(tuple(method.knots for method in self.methods))

    def refit(self, values: ArrayLike) -> NdBSpline:
        c = given = self._checked(values)
        if any(method.is_complex for method in self.methods):
            c = c.astype(COMPLEX)
        for axis, method in enumerate(self.methods):
            with naming_axis(axis):
                solved = self._solve_along(axis, method, c)
            if solved is None:
                require_finite(given, "values")
                with naming_axis(axis):
                    raise _overflow("values")
            c = solved
        return NdBSpline._from_parts(self.axes, c)

    def _checked(self, values: ArrayLike) -> Numbers:
        y = as_numbers(values, "values", allow_complex=True)
        for axis, count in enumerate(self.shape):
            if y.shape[axis : axis + 1] != (count,):
                raise ValueError(
                    f"axes[{axis}] has {count} nodes, so values needs as many along axis {axis}, "
                    f"but has shape {y.shape}."
                )
        # Otherwise the solver meets every value, and only its failure calls for this pass.
        if any(self.periodic):
            require_finite(y, "values")
        for axis, order in enumerate(self.orders):
            if self.periodic[axis]:
                require_closed(y, axis, order, math.prod(y.shape[len(self.shape) :]), "values")
        return y

    def _solve_along(self, axis: int, method: Collocation, y: Numbers) -> Numbers | None:
        """After the first axis y is ours, and is overwritten if its rows stay where they are."""
        shape = (*y.shape[:axis], method.knots.size, *y.shape[axis + 1 :])
        require_memory(2 * math.prod(shape), "this table", "Use fewer nodes.")
        c = y if axis > 0 and len(method.sources) == 0 else np.empty(shape, y.dtype)
        return c if c.size == 0 or solve_along(method, y, c, axis, len(self.shape)) else None

    def __str__(self) -> str:
        return f"k={tuple(knots.k for knots in self.axes.knots)}, grid {self.shape}"


def _overflow(name: str) -> ValueError:
    return ValueError(
        f"the spline through {name} overflows float64, or swings so far that it would miss the "
        f"data by rounding. Rescale {name}, merge sites that almost coincide, or lower the degree."
    )


def _rule_for(bc: EndConditions, extrapolate: Extrapolate | None) -> Rule:
    """The extrapolation rule that was asked for, or else the one that suits the end conditions."""
    if isinstance(bc, np.ndarray):
        raise TypeError(f"bc must be a name, or a list of (order, value) for each end, not {bc!r}.")
    if extrapolate is not None:
        return as_rule(extrapolate)
    if not isinstance(bc, (tuple, list)):
        return "linear" if bc == "natural" else "periodic" if bc == "periodic" else "polynomial"
    is_natural = all(isinstance(end, str) and end == "natural" for end in bc)
    return "linear" if is_natural else "polynomial"

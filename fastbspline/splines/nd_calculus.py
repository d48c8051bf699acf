"""The calculus of `NdBSpline`, as a class that it inherits. It works one axis at a time."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers
from fastbspline.splines.axes import Axes, as_orders, naming_axis
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.calculus import paired_limits
from fastbspline.splines.integration import differentiate
from fastbspline.splines.knots import Knots
from fastbspline.splines.output import new_result


class NdCalculus:
    """Exact derivatives and integrals of a tensor-product spline, under each axis's rule."""

    __slots__ = ()

    _knots: tuple[Knots, ...]
    _c: Numbers

    if TYPE_CHECKING:

        @classmethod
        def _from_parts(cls, axes: Axes, c: Numbers) -> Self: ...

    def derivative(self, nu: Sequence[int]) -> Self:
        """The spline that equals ``self(points, nu)``, for one order an axis."""
        knots, c = list(self._knots), self._c
        for axis, order in enumerate(as_orders(nu, len(knots))):
            if order:
                along = np.ascontiguousarray(c.swapaxes(0, axis))
                knots[axis], along = differentiate(knots[axis], along, order)
                c = along.swapaxes(0, axis)
        return self._from_parts(Axes(tuple(knots)), np.ascontiguousarray(c))

    def integrate(self, a: ArrayLike, b: ArrayLike) -> Any:
        """The integral over the box from corner a to corner b.

        The corners broadcast to shape (..., ndim). The result has that shape without its last
        axis, and then the shape of one value.

        Examples
        --------
        >>> from fastbspline import NdBSpline
        >>> product = NdBSpline(([0, 0, 1, 1], [0, 0, 4, 4]), [[0, 0], [0, 4]], k=1)
        >>> product.integrate([0, 0], [[1, 4], [1, 2]])
        array([4., 1.])
        """
        limits, ndim = paired_limits(a, b), len(self._knots)
        if limits.shape[-2:] != (ndim, 2):
            raise ValueError(
                f"a and b must be corners with {ndim} coordinates along their last axis, but "
                f"broadcast to shape {limits.shape[:-1]}."
            )
        boxes, value_shape = limits.reshape(-1, ndim, 2), self._c.shape[ndim:]
        for axis, knots in enumerate(self._knots):
            if knots.rule == "raise":
                with naming_axis(axis):
                    knots.refuse_outside(boxes[:, axis, 0].copy(), "a")
                    knots.refuse_outside(boxes[:, axis, 1].copy(), "b")
        out = new_result((len(boxes), *value_shape), self._c.dtype)
        if len(boxes):
            order = np.lexsort(boxes.reshape(len(boxes), -1).T[::-1])
            out[order] = _over_boxes(self._knots, self._c, boxes[order])
        out = out.reshape(limits.shape[:-2] + value_shape)
        return out if out.ndim else out.item()


def _over_boxes(knots: tuple[Knots, ...], c: Numbers, boxes: Floats) -> Any:
    """Integrate the first axis out, once for each run of sorted boxes that agree along it."""
    spline, sides = BSpline._from_parts(knots[0], c), boxes[:, 0]
    if len(knots) == 1:
        return spline.integrate(*sides.T)
    cuts = [0, *(1 + np.flatnonzero((sides[1:] != sides[:-1]).any(axis=1))), len(boxes)]
    # Limits that are arrays share one table of sums, where numbers would each take a pass.
    limit: Any = float if len(cuts) == 2 else np.asarray
    parts = [
        _over_boxes(knots[1:], spline.integrate(*map(limit, sides[start])), boxes[start:stop, 1:])
        for start, stop in itertools.pairwise(cuts)
    ]
    return np.concatenate(parts)

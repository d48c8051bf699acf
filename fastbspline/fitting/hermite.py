"""Cubic interpolation with given or monotone slopes."""

import math
from typing import Any

import numpy as np

from fastbspline.kernels.hermite import hermite_coefficients, monotone_slopes
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import COMPLEX, Numbers, as_axis, as_numbers, flat, require_finite
from fastbspline.splines.knots import Knots, Rule, require_knot_count
from fastbspline.splines.sites import Order, require_closed, require_count


class Hermite:
    """The map from values at the sites x to the coefficients of a cubic with doubled knots."""

    __slots__ = ("knots", "order", "periodic", "slopes", "x")

    def __init__(
        self, x: Floats, order: Order, k: int, bc: Any, slopes: Any, rule: Rule, axis: int
    ) -> None:
        if k != 3:
            raise ValueError(f"slopes make a cubic, but k is {k}. Leave k out.")
        if bc not in ("not-a-knot", "periodic"):
            raise ValueError(
                f'slopes settle the ends, so bc can only be "periodic", but is {bc!r}.'
            )
        require_count(x, 2, k, "x")
        require_knot_count(2 * len(x) + 4)
        t = np.empty(2 * len(x) + 4)
        t[:2], t[2:-2:2], t[3:-2:2], t[-2:] = x[0], x, x, x[-1]
        self.knots, self.order, self.periodic = Knots(t, k, rule), order, bc == "periodic"
        self.slopes: Numbers | None = None
        if not isinstance(slopes, str):
            self.x = x.copy()
            self.slopes = self._checked(as_numbers(slopes, "slopes", allow_complex=True), axis)
        elif slopes != "monotone":
            raise ValueError(f'slopes must be an array of dy/dx or "monotone", but is {slopes!r}.')
        else:
            # Only ratios of gaps matter, and in units of the range no secant overflows.
            self.x = x / math.ldexp(1, math.frexp(x.item(-1) - x.item(0))[1])

    @property
    def is_complex(self) -> bool:
        return self.slopes is not None and self.slopes.dtype == COMPLEX

    def _checked(self, slopes: Numbers, axis: int) -> Numbers:
        require_finite(slopes, "slopes")
        if slopes.ndim == 0 or slopes.shape[as_axis(axis, slopes.ndim, "slopes")] != len(self.x):
            raise ValueError(
                f"x has {len(self.x)} points, so slopes needs as many along axis {axis}, "
                f"but has shape {slopes.shape}."
            )
        slopes = np.moveaxis(slopes, axis, 0).copy()
        if self.periodic:
            require_closed(slopes, 0, self.order, slopes[0].size, "slopes")
        return slopes if self.order is None else slopes[self.order]

    def coefficients(self, y: Numbers) -> Numbers | None:
        """The coefficients for y with its sites along axis 0, or None if they are not finite."""
        if self.order is not None:
            y = y[self.order]
        if self.slopes is None:
            if y.dtype == COMPLEX:
                raise TypeError(
                    'slopes="monotone" needs real y, since complex numbers have no order.'
                )
            slopes = np.empty_like(y)
            monotone_slopes(self.x, flat(y), y.size // len(y), self.periodic, flat(slopes))
        elif self.slopes.shape != y.shape:
            raise ValueError(
                f"slopes must have the shape of y, but has {self.slopes.shape[1:]} at each site "
                f"where y has {y.shape[1:]}."
            )
        else:
            dtype = np.result_type(y, self.slopes)
            y, slopes = y.astype(dtype, copy=False), self.slopes.astype(dtype, copy=False)
        c = np.empty((2 * len(y), *y.shape[1:]), y.dtype)
        width = c.nbytes // (8 * len(c))
        return c if hermite_coefficients(self.x, flat(y), flat(slopes), width, flat(c)) else None

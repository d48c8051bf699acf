"""A ReLU network with one input and one hidden layer is a linear spline, and the reverse."""

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.features import ReLUBasis
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers, require_finite, require_moderate
from fastbspline.splines.bspline import BSpline

# A piece is cut where its far end is this many times as far out as its near one.
_LONGEST_REACH = 64.0


def relu_to_spline(basis: ReLUBasis, coef: ArrayLike, intercept: ArrayLike = 0.0) -> BSpline:
    """The linear spline that equals ``intercept + basis.function(coef)`` on the whole real line.

    It has a knot at each kink, and its domain covers the kinks and the domain of the basis.

    Examples
    --------
    >>> absolute = relu_to_spline(ReLUBasis([1, -1], [0, 0]), [1, 1])
    >>> absolute([-5, 0, 2])
    array([5., 0., 2.])
    """
    if not isinstance(basis, ReLUBasis):
        raise TypeError(f"basis must be a ReLUBasis, but is a {type(basis).__name__}.")
    if basis.weights.size != basis.size:
        raise ValueError(f"a spline has one input, but the network has {basis.weights.shape[1]}.")
    c, shift = basis._checked_coef(coef), as_numbers(intercept, "intercept", allow_complex=True)
    require_finite(shift, "intercept")
    if shift.shape not in ((), c.shape[1:]):
        raise ValueError(
            f"intercept must be a number or have shape {c.shape[1:]}, not {shift.shape}."
        )
    rows = c.reshape(len(c), -1)
    with np.errstate(all="ignore"):
        knots = require_moderate(_knots_for(basis, np.abs(rows).sum(axis=1)), "the spline")
        values = _network_at(knots, basis, rows).reshape(len(knots), *c.shape[1:]) + shift
    require_moderate(values, "the spline")
    return BSpline(np.pad(knots, 1, mode="edge"), values, 1, "linear")


def _knots_for(basis: ReLUBasis, sizes: Floats) -> Floats:
    """The kinks, and a knot beyond them at each end to carry the outer slopes."""
    kinks = basis._breaks()[0]
    inner = np.unique(np.append(kinks, basis.domain))
    ends, span = inner[[0, -1]], inner[-1] - inner[0]
    knots = np.union1d(inner, ends + np.isin(ends, kinks) * [-span, span])
    # A unit with a tiny weight has its kink far away. One piece from there would have no digits
    # left where the other units are, so knots in geometric progression bridge the distance.
    steepness = sizes @ np.abs(basis.weights.ravel())
    reach = float(sizes @ np.abs(basis.biases) / steepness) if steepness else 0.0
    bridge = []
    while 0 < (reach := reach * _LONGEST_REACH) < max(-knots[0], knots[-1]):
        bridge += [x for x in (-reach, reach) if knots[0] < x < knots[-1]]
    return np.unique(np.append(knots, bridge))


def _network_at(x: Floats, basis: ReLUBasis, c: Numbers) -> Numbers:
    """The network at every x in O(n log n), by running sums over the units in kink order."""
    w, b = basis.weights.ravel(), basis.biases
    kinks = np.where(w == 0, -np.copysign(np.inf, b), -b / w)
    order = kinks.argsort()
    lines = np.column_stack([w, b])[order, :, None] * c[order, None]
    rising = (w[order] >= 0)[:, None, None]
    zero = np.zeros_like(lines[:1])
    passed = np.concatenate([zero, np.where(rising, 1, basis.slope) * lines]).cumsum(axis=0)
    ahead = np.concatenate([np.where(rising, basis.slope, 1) * lines, zero])[::-1].cumsum(axis=0)
    line = (passed + ahead[::-1])[kinks[order].searchsorted(x)]
    values: Numbers = line[:, 0] * x[:, None] + line[:, 1]
    return values


def spline_to_relu(spline: BSpline) -> tuple[ReLUBasis, Numbers, Numbers]:
    """``(basis, coef, intercept)`` of the network that equals a continuous linear spline.

    They agree wherever the spline has a value. There is one unit for each knot at which the slope
    can change, and one more for the line to the left of them all.

    Examples
    --------
    >>> hat = BSpline([0, 1, 2], [1], k=1, extrapolate="zero")
    >>> basis, coef, intercept = spline_to_relu(hat)
    >>> -basis.biases + 0, coef
    (array([0., 1., 2.]), array([ 1., -2.,  1.]))
    """
    if not isinstance(spline, BSpline):
        raise TypeError(f"spline must be a BSpline, but is a {type(spline).__name__}.")
    if spline.k != 1 or spline.extrapolate == "periodic":
        raise ValueError(
            f"a network has finitely many straight pieces, but the spline has degree {spline.k} "
            f"and the rule {spline.extrapolate!r}. It needs degree 1, and must not be periodic."
        )
    pieces = spline.to_bezier()
    breaks, starts, ends = pieces.breaks, pieces.points[:, 0], pieces.points[:, 1]
    _require_continuous(breaks, starts, ends, spline.extrapolate == "zero")
    with np.errstate(all="ignore"):
        slopes = np.ascontiguousarray(((ends - starts).T / np.diff(breaks)).T)
    require_moderate(slopes, "the network")
    zero = np.zeros_like(slopes[:1])
    coef = np.diff(slopes, axis=0, prepend=zero, append=zero)
    weights, biases = np.ones(len(breaks)), -breaks
    if spline.extrapolate not in ("constant", "zero"):
        # The last unit would level the right side off. Use it for the left side's slope instead.
        weights[-1], biases[-1], coef[-1] = -1, breaks[0], -slopes[0]
    return ReLUBasis(weights, biases, domain=spline.domain), coef, starts[0].copy()


def _require_continuous(breaks: Floats, starts: Numbers, ends: Numbers, zero_outside: bool) -> None:
    before = np.concatenate([starts[:1] * (not zero_outside), ends])
    after = np.concatenate([starts, ends[-1:] * (not zero_outside)])
    noise = 16 * np.finfo(float).eps * np.abs(after).max(axis=0)
    jumps = (np.abs(after - before) > noise).reshape(len(breaks), -1).any(axis=1)
    if jumps.any():
        at = jumps.argmax()
        raise ValueError(
            f"a network is continuous, but the spline jumps from {before[at]} to {after[at]} at "
            f"x = {breaks[at]}."
        )

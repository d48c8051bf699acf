"""A spline that stands in for an expensive function, to a tolerance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbspline.bases.bspline import as_interval
from fastbspline.fitting.interpolation import interpolate
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import Extrapolate, as_degree, as_rule

_MOST_DEGREE = 15
_FIRST_SITES, _MOST_SITES = 33, 2**20
_SURVEY_POINTS = 2000
# Where each gap between sites is checked, besides its middle. No period divides both evenly.
_OFF_CENTRE = np.array([(3 - 5**0.5) / 4, 1 / 2**0.5])
# The share of the tolerance that is allowed at the checks, so that it holds between them too.
_SAFETY = 0.5
# Where gaps change length, the error is up to 4 times what it is on either side. So a gap that is
# that close to failing is halved with a neighbour that fails, and not a whole round later.
_NEARLY = 0.25
# Gaps are not halved below this many floats nor, if the range holds 0, this share of it.
_FEWEST_FLOATS, _SMALLEST_SHARE = 16, 1e-50


def approximate(
    f: Callable[[Floats], ArrayLike],
    lo: float,
    hi: float,
    *,
    rtol: float = 1e-10,
    atol: float | None = None,
    k: int = 5,
    extrapolate: Extrapolate = "raise",
) -> BSpline:
    """A spline s with ``|s(x) - f(x)| <= atol + rtol * |f(x)|`` from lo to hi.

    Knots are added where the error needs them. It is checked at three or more points between each
    pair of fitted ones, and at 2,000 across the range; a feature that all of those miss is lost.

    Parameters
    ----------
    f : callable
        Takes a one-dimensional array, and returns a real or complex value, or an array of them,
        for each point.
    lo, hi : float
        The domain.
    rtol, atol : float
        `atol` defaults to `rtol` times the median of ``|f|``, for each output. If f is mostly 0,
        that is the median of its other values.
    k : int
        The degree, from 1 to 15.
    extrapolate : bool or str
        As for `BSpline`.

    Raises
    ------
    ValueError
        Naming the place, if f is not finite, jumps, or needs more than 2^20 knots, as noise does.

    Examples
    --------
    >>> s = approximate(np.exp, 0, 5)
    >>> bool(abs(s(1.0) - np.e) < 1e-9)
    True
    """
    (lo, hi), k, rule = as_interval(lo, hi), as_degree(k), as_rule(extrapolate)
    if not 1 <= k <= _MOST_DEGREE:
        raise ValueError(f"the degree k must be from 1 to {_MOST_DEGREE}, but is {k}.")
    rtol, atol = _as_tolerance(rtol, "rtol"), None if atol is None else _as_tolerance(atol, "atol")
    if not rtol and not atol:
        raise ValueError("rtol and atol cannot both be 0.")
    sites = np.unique(np.linspace(lo, hi, _FIRST_SITES))
    if len(sites) <= k:
        raise ValueError(f"({lo}, {hi}) holds too few floats for degree {k}. Shift x toward 0.")
    survey = (np.arange(_SURVEY_POINTS) + _OFF_CENTRE[0]) / _SURVEY_POINTS
    samples = _Samples(f, lo + (hi - lo) * survey)
    with np.errstate(over="ignore"):
        floor = rtol * _typical_size(samples.y) if atol is None else atol
    is_new, shares = np.ones(len(sites) - 1, bool), np.r_[0, _OFF_CENTRE, 0.5]
    while True:
        fresh = sites[:-1][is_new, None] + np.diff(sites)[is_new, None] * shares
        samples.add(np.append(fresh, hi))
        at = samples.x.searchsorted(sites)
        spline = interpolate(sites, samples.y[at], k, extrapolate=rule)
        excess = _excess(spline, samples, at[:-1], rtol, floor)
        if not (excess > 1).any():
            return spline
        split = _graded(np.diff(sites), _failing_runs(excess), k)
        _require_room(sites, split, excess)
        sites = np.insert(
            sites, np.flatnonzero(split) + 1, (sites[:-1] + np.diff(sites) / 2)[split]
        )
        is_new = split.repeat(1 + split)


class _Samples:
    """Every point at which f was called, in order. None is paid for twice."""

    def __init__(self, f: Callable[[Floats], ArrayLike], x: Floats) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function, but is a {type(f).__name__}.")
        self.f, self.x = f, np.unique(x)
        self.y = self._call(self.x)

    def add(self, x: Floats) -> None:
        x = np.unique(x)
        at = self.x.searchsorted(x)
        is_new = self.x.take(at, mode="clip") != x
        if is_new.any():
            y = self._call(x[is_new])
            if y.shape[1:] != self.y.shape[1:]:
                raise ValueError(f"f's values changed shape, {self.y.shape[1:]} to {y.shape[1:]}.")
            self.y = np.insert(self.y.astype(np.result_type(self.y, y)), at[is_new], y, axis=0)
            self.x = np.insert(self.x, at[is_new], x[is_new])

    def _call(self, x: Floats) -> Numbers:
        y = as_numbers(self.f(x.copy()), "f(x)", allow_complex=True, copy=True)
        if y.ndim == 0:
            y = np.full(len(x), y)
        if len(y) != len(x) or y.size == 0:
            raise ValueError(
                f"f must return one value for each point along axis 0, but gave shape {y.shape} "
                f"for {len(x)} points. numpy.vectorize adapts a function of one number."
            )
        if not np.isfinite(y).all():
            at = tuple(np.argwhere(~np.isfinite(y))[0])
            raise ValueError(
                f"f must be finite, but is {y[at]} at x = {x[at[0]]}. Narrow (lo, hi)."
            )
        return y


def _as_tolerance(value: float, name: str) -> float:
    number = as_numbers(value, name)
    if number.ndim or not 0 <= number < np.inf:
        raise ValueError(f"{name} must be a finite number of 0 or more, but is {value}.")
    return float(number)


def _typical_size(y: Numbers) -> Any:
    """The median of |y| for each output or, where that is 0, the median of the rest."""
    sizes = np.abs(y).reshape(len(y), -1).T
    return np.array(
        [np.median(row) or (np.median(row[row > 0]) if row.any() else 0) for row in sizes]
    )


def _excess(
    spline: BSpline, samples: _Samples, starts: NDArray[np.intp], rtol: float, atol: Any
) -> Floats:
    """For each gap between sites, its largest error over what is allowed there."""
    y = samples.y.reshape(len(samples.x), -1)
    error = np.maximum.reduceat(np.abs(spline(samples.x).reshape(y.shape) - y), starts)
    # Between two samples, |f| may dip below both: by as much as they differ, as at a zero.
    lowest = np.maximum(np.minimum(abs(y[1:]), abs(y[:-1])) - abs(np.diff(y, axis=0)), 0)
    with np.errstate(all="ignore"):
        allowed = _SAFETY * (atol + rtol * np.minimum.reduceat(lowest, starts))
        return np.where(error > 0, error / allowed, 0).max(axis=1)


def _failing_runs(excess: Floats) -> NDArray[np.bool_]:
    """The gaps that fail, and the runs of neighbours that nearly do."""
    is_close = excess > _NEARLY
    run = np.cumsum(~is_close)
    return is_close & np.isin(run, run[excess > 1])


def _graded(gaps: Floats, split: NDArray[np.bool_], k: int) -> NDArray[np.bool_]:
    """Split more gaps, so that lengths change slowly. Otherwise interpolation magnifies errors."""
    while True:
        after = np.where(split, gaps / 2, gaps)
        padded = np.pad(after, k, mode="edge")
        shortest = np.lib.stride_tricks.sliding_window_view(padded, 2 * k + 1).T.min(axis=0)
        more = ~split & (after > 3 * shortest)
        if not more.any():
            return split
        split = split | more


def _require_room(sites: Floats, split: NDArray[np.bool_], excess: Floats) -> None:
    lo, hi = sites[0], sites[-1]
    shortest = np.maximum(
        _FEWEST_FLOATS * np.spacing(np.abs(sites[1:])),
        _SMALLEST_SHARE * (hi - lo) * (lo <= 0 <= hi),
    )
    stuck = split & (np.diff(sites) < shortest)
    if stuck.any():
        at = np.where(stuck, excess, -1).argmax()
        cause = "f jumps or is singular there, or its rounding errors exceed the tolerance"
    elif len(sites) + np.count_nonzero(split) > _MOST_SITES:
        at = excess.argmax()
        cause = f"{_MOST_SITES:,} knots are too few, so f is noisy or varies too fast"
    else:
        return
    raise ValueError(
        f"the tolerance cannot be met near x = {sites[at]:.12g}: {cause}. "
        "Split the range there, or raise rtol or atol."
    )

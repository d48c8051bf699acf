"""Cubic splines with doubled knots, from values and slopes. Arrays have shape (len(x), width)."""

from fastbspline.kernels.primitives import if_less, read, write
from fastbspline.kernels.scan import all_moderate
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel


@kernel
def hermite_coefficients(x: Floats, y: Floats, slopes: Floats, width: int, c: FloatsOut) -> bool:
    """Fill in each site's tangent, a third of the way to either neighbour. False if not finite."""
    for i in range(len(x)):
        behind = (x[i] - x[max(i - 1, 0)]) / 3
        ahead = (x[min(i + 1, len(x) - 1)] - x[i]) / 3
        for o in range(width):
            value, slope = read(y, i * width, o), read(slopes, i * width, o)
            write(c, 2 * i * width, o, value - behind * slope)
            write(c, (2 * i + 1) * width, o, value + ahead * slope)
    return all_moderate(c)


@inlined
def _inner_slope(gap: float, next_gap: float, secant: float, next_secant: float) -> float:
    """The weighted harmonic mean of Fritsch and Butland (1984), and 0 at an extremum."""
    share = (gap + 2 * next_gap) / (3 * (gap + next_gap))
    ratio = secant / next_secant
    return float(if_less(0.0, ratio, secant / (share + (1 - share) * ratio), 0.0))


@inlined
def _end_slope(gap: float, next_gap: float, secant: float, next_secant: float) -> float:
    """The slope of the parabola through three points, held between 0 and 3 secants."""
    slope = secant + gap / (gap + next_gap) * (secant - next_secant)
    return min(max(slope, min(0.0, 3 * secant)), max(0.0, 3 * secant))


@inlined
def _secant(x: Floats, y: Floats, i: int, width: int, o: int) -> tuple[float, float]:
    gap = read(x, i, 1) - read(x, i, 0)
    return gap, (read(y, (i + 1) * width, o) - read(y, i * width, o)) / gap


@kernel
def monotone_slopes(x: Floats, y: Floats, width: int, periodic: bool, slopes: FloatsOut) -> None:
    """The slopes of PCHIP, with which no piece leaves the range of its two values."""
    last = len(x) - 1
    for i in range(1, last):
        for o in range(width):
            gap, secant = _secant(x, y, i - 1, width, o)
            next_gap, next_secant = _secant(x, y, i, width, o)
            write(slopes, i * width, o, _inner_slope(gap, next_gap, secant, next_secant))
    for o in range(width):
        for end in range(2):
            outer = end * (last - 1)
            inner = last - 1 - outer if periodic else min(max(outer + 1 - 2 * end, 0), last - 1)
            gap, secant = _secant(x, y, outer, width, o)
            next_gap, next_secant = _secant(x, y, inner, width, o)
            rule = _inner_slope(gap, next_gap, secant, next_secant)
            if not periodic:
                rule = _end_slope(gap, next_gap, secant, next_secant)
            write(slopes, end * last * width, o, rule)

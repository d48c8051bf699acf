"""Cubic splines with doubled knots, from values and slopes. Arrays have shape (len(x), width)."""

from fastbspline.kernels.primitives import if_less, read, write
from fastbspline.kernels.scan import all_moderate
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel


@inlined
def _tangents(x: Floats, y: Floats, slopes: Floats, width: int, c: FloatsOut) -> None:
    """The two coefficients inside each piece."""
    for i in range(len(x) - 1):
        third = (read(x, i, 1) - read(x, i, 0)) / 3
        for o in range(width):
            at, to = i * width + o, (2 * i + 1) * width + o
            write(c, to, 0, read(y, at, 0) + third * read(slopes, at, 0))
            write(c, to, width, read(y, at, width) - third * read(slopes, at, width))


@kernel
def hermite_coefficients(x: Floats, y: Floats, slopes: Floats, width: int, c: FloatsOut) -> bool:
    """Fill in each site's tangent, a third of the way to either neighbour. False if not finite."""
    # With a literal width, the loop runs on several sites at once.
    if width == 1:
        _tangents(x, y, slopes, 1, c)
    else:
        _tangents(x, y, slopes, width, c)
    for o in range(width):
        c[o], c[len(c) - width + o] = y[o], y[(len(x) - 1) * width + o]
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


@inlined
def _inner_slopes(x: Floats, y: Floats, width: int, slopes: FloatsOut) -> None:
    for i in range(1, len(x) - 1):
        for o in range(width):
            gap, secant = _secant(x, y, i - 1, width, o)
            next_gap, next_secant = _secant(x, y, i, width, o)
            write(slopes, i * width, o, _inner_slope(gap, next_gap, secant, next_secant))


@kernel
def monotone_slopes(x: Floats, y: Floats, width: int, periodic: bool, slopes: FloatsOut) -> None:
    """The slopes of PCHIP, with which no piece leaves the range of its two values."""
    last = len(x) - 1
    if width == 1:
        _inner_slopes(x, y, 1, slopes)
    else:
        _inner_slopes(x, y, width, slopes)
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

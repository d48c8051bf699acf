"""What a single piece allows that a spline does not: values, and a degree more, in O(degree)."""

from fastbspline.kernels.primitives import load, multiply_add, read, scratch, spread, store, write
from fastbspline.runtime.compile import Floats, FloatsOut, kernel

_LANES = 8


@kernel
def bernstein_sum(binomials: Floats, points: Floats, t: Floats, out: FloatsOut) -> None:
    """sum_i C(n, i) (1 - t)^(n - i) t^i points[i]. On [0, 1] no weight is negative."""
    order = len(binomials)
    spare, weights = scratch(_LANES, 0.0), scratch(order * _LANES, 0.0)
    width = len(points) // order
    for start in range(0, len(t), _LANES):
        count = min(_LANES, len(t) - start)
        for lane in range(_LANES):
            spare[lane] = read(t, start, min(lane, count - 1))
        u = load(spare, 0, _LANES)
        rising = falling = spread(1.0, u)
        for i in range(order):
            store(weights, i * _LANES, read(binomials, i, 0) * rising)
            rising *= u
        for i in range(order - 1, -1, -1):
            store(weights, i * _LANES, load(weights, i * _LANES, _LANES) * falling)
            falling *= 1.0 - u
        for o in range(width):
            value = spread(0.0, u)
            for i in range(order):
                weight = load(weights, i * _LANES, _LANES)
                value = multiply_add(read(points, i * width, o), weight, value)
            store(spare, 0, value)
            for lane in range(count):
                write(out, (start + lane) * width, o, spare[lane])


@kernel
def split(t: float, width: int, before: FloatsOut, after: FloatsOut) -> None:
    """De Casteljau's triangle, on the points in `after`. Its two sides are the two curves."""
    for done in range(0, len(after), max(width, 1)):
        for o in range(width):
            before[done + o] = after[o]
        for i in range(len(after) - done - width):
            write(after, i, 0, (1 - t) * read(after, i, 0) + t * read(after, i, width))


@kernel
def elevate(points: Floats, width: int, out: FloatsOut) -> None:
    """Raise the degree until the points fill `out`: Q_i = (i P_(i-1) + (n - i) P_i) / n."""
    for i in range(len(points)):
        out[i] = points[i]
    for end in range(len(points), len(out), max(width, 1)):
        n = end // width
        for o in range(width):
            write(out, end, o, read(out, end - width, o))
        for i in range(n - 1, 0, -1):
            for at in range(i * width, (i + 1) * width):
                share = i / n
                write(out, at, 0, share * read(out, at - width, 0) + (1 - share) * read(out, at, 0))

"""Polynomial interpolation in barycentric form.

With w_j = 1 / prod_(i != j) (x_j - x_i) and q_j = w_j / (x - x_j), cardinal function j is
q_j / sum(q). Where that sum cancels, as it does outside the nodes, it is q_j prod(x - x_i) instead,
which is stable everywhere. The true w_j are ``weights[j] * 2**exponent``.
"""

import math

from fastbspline.kernels.primitives import Lanes, load, multiply_add, read, scratch, store, write
from fastbspline.runtime.compile import Floats, FloatsOut, IndicesOut, inlined, kernel

#: Points that are evaluated side by side. `work` has this many floats for each node.
LANES = 8
# The sum of the q_j is trusted while it is at least this share of their 2-norm.
_TRUSTED = 1 / 8
# Beyond this square of the sum, q_j times a very large or small y_j could leave the floats.
_WIDEST = 1e40


@inlined
def _distance_product(nodes: Floats, x: float) -> tuple[float, int]:
    """The product of the x - x_i that are not 0, as a fraction and a power of two."""
    product, exponent = 1.0, 0
    for i in range(len(nodes)):
        distance = x - nodes[i]
        if 1e-290 < abs(product * distance) < 1e290:
            product *= distance
        elif distance != 0:
            (first, up), (second, more) = math.frexp(product), math.frexp(distance)
            product, exponent = first * second, exponent + up + more
    fraction, up = math.frexp(product)
    return fraction, exponent + up


@kernel
def node_products(nodes: Floats, fractions: FloatsOut, exponents: IndicesOut) -> None:
    """1 / w_j for each node, in two parts so that it cannot overflow."""
    for j in range(len(nodes)):
        fractions[j], exponents[j] = _distance_product(nodes, nodes[j])


@inlined
def _mend_lane(nodes: Floats, exponent: int, x: float, lane: int, work: FloatsOut) -> None:
    """Turn one lane's q_j into the cardinal functions themselves, without their sum."""
    for j in range(len(nodes)):
        if abs(read(work, j * LANES, lane)) > 1e300:
            for i in range(len(nodes)):
                write(work, i * LANES, lane, 1.0 if i == j else 0.0)
            return
    fraction, up = _distance_product(nodes, x)
    half = (up + exponent) // 2
    first, second = math.ldexp(fraction, half), math.ldexp(1.0, up + exponent - half)
    for j in range(len(nodes)):
        write(work, j * LANES, lane, read(work, j * LANES, lane) * first * second)


@inlined
def _terms(
    nodes: Floats, weights: Floats, exponent: int, x: Floats, spare: FloatsOut, work: FloatsOut
) -> Lanes:
    """Fill `work` for the first LANES points. Over the result, it is the cardinal functions."""
    for lane in range(LANES):
        spare[lane] = x[min(lane, len(x) - 1)]
    points = load(spare, 0, LANES)
    total = squares = points - points
    for j in range(len(nodes)):
        q = read(weights, j, 0) / (points - read(nodes, j, 0))
        store(work, j * LANES, q)
        total, squares = total + q, multiply_add(q, q, squares)
    store(spare, LANES, total)
    store(spare, 2 * LANES, squares)
    for lane in range(min(LANES, len(x))):
        floor, square = _TRUSTED**2 * spare[2 * LANES + lane], spare[LANES + lane] ** 2
        if not 1 / _WIDEST < floor < square < _WIDEST:
            _mend_lane(nodes, exponent, spare[lane], lane, work)
            spare[LANES + lane] = 1.0
    return load(spare, LANES, LANES)


@kernel
def evaluate(
    nodes: Floats,
    weights: Floats,
    exponent: int,
    y: Floats,
    x: Floats,
    work: FloatsOut,
    out: FloatsOut,
) -> None:
    """The interpolant of y, which has one row a node."""
    spare, width = scratch(3 * LANES, 0.0), len(y) // len(nodes)
    for start in range(0, len(x), LANES):
        total = _terms(nodes, weights, exponent, x[start:], spare, work)
        for o in range(width):
            value = read(y, 0, o) * load(work, 0, LANES)
            for j in range(1, len(nodes)):
                value = multiply_add(read(y, j * width, o), load(work, j * LANES, LANES), value)
            store(spare, 0, value / total)
            for lane in range(min(LANES, len(x) - start)):
                write(out, (start + lane) * width, o, spare[lane])


@kernel
def cardinal(
    nodes: Floats, weights: Floats, exponent: int, x: Floats, work: FloatsOut, out: FloatsOut
) -> None:
    """Every cardinal function, one row a point."""
    spare, n = scratch(3 * LANES, 0.0), len(nodes)
    for start in range(0, len(x), LANES):
        store(spare, 0, 1.0 / _terms(nodes, weights, exponent, x[start:], spare, work))
        for lane in range(min(LANES, len(x) - start)):
            factor = spare[lane]
            for j in range(n):
                write(out, (start + lane) * n, j, factor * read(work, j * LANES, lane))


@kernel
def differentiate(nodes: Floats, weights: Floats, y: Floats, out: FloatsOut) -> None:
    """Add to `out` the slope at each node: sum_j (w_j / w_i) (y_j - y_i) / (x_i - x_j)."""
    width = len(y) // len(nodes)
    for i in range(len(nodes)):
        for j in range(len(nodes)):
            if j != i:
                factor = weights[j] / weights[i] / (nodes[i] - nodes[j])
                for o in range(width):
                    change = read(y, j * width, o) - read(y, i * width, o)
                    write(out, i * width, o, read(out, i * width, o) + factor * change)

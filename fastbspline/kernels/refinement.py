"""A spline on more knots or of a higher degree, and the product of two, from blossoms.

The blossom of a piece of degree k is the symmetric function of k arguments, linear in each, that
equals the piece where they are all the same. Coefficient j on the knots tau is its value at
tau[j+1..j+k]. Taking these in ascending order, from the piece that holds tau[j], forms only convex
combinations, however uneven the knots (the Oslo algorithm).
"""

from fastbspline.kernels.hints import never_inline
from fastbspline.kernels.primitives import read, scratch, write
from fastbspline.kernels.vectors import copy_run
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel


@inlined
def last_at_most(t: Floats, first: int, last: int, x: float) -> int:
    """The last i in [first, last] with t[i] <= x, or `first`, by a search without branches."""
    at, count = first + 0, last - first + 1
    while count > 1:
        half = count >> 1
        at += half * (read(t, at, half) <= x)
        count -= half
    return at


@inlined
def _span_from(t: Floats, span: int, x: float) -> int:
    """The span of x, at or after `span`. Past the last knot it is the last that is not empty."""
    while t[span + 1] <= x and t[span + 1] < t[-1]:
        span += 1
    return span


@inlined
def _raise_weights(
    t: Floats,
    span: int,
    degree: int,
    x: float,
    share: float,
    w: FloatsOut,
    at: tuple[int, int, int],
) -> None:
    """Add `share` of one Cox-de Boor step from `degree`, within w, at (source, target, stride).

    The end knots count as repeated for ever, so that knots need not be clamped.
    """
    source, target, stride = at
    for r in range(degree + 1):
        weight = read(w, source, r * stride)
        if weight != 0:
            left = read(t, max(span + r - degree, 0), 0)
            right = read(t, min(span + r + 1, len(t) - 1), 0)
            weight *= share
            here = target + r * stride
            write(w, here, 0, read(w, here, 0) + (right - x) / (right - left) * weight)
            write(w, here, stride, read(w, here, stride) + (x - left) / (right - left) * weight)


@kernel
def rewrite(
    t: Floats, c: Floats, k: int, tau: Floats, degree: int, work: FloatsOut, out: FloatsOut
) -> None:
    """The coefficients of `degree` on tau, a run of knots whose splines include the given one.

    The blossom of a raised degree is the mean over all ways to skip degree - k arguments. Block b
    of `work` holds the weights of the ways that have skipped b so far; it needs
    2 (degree - k + 1) (k + 1) floats.
    """
    never_inline()
    size, order, skips = len(t) - k - 1, k + 1, degree - k
    width, half = len(c) // size, (skips + 1) * order
    span = last_at_most(t, 0, len(t) - 2, tau[0]) if tau[0] < t[-1] else 0
    for j in range(len(tau) - degree - 1):
        span = _span_from(t, span, tau[j])
        old, new = 0, half
        work[0] = 1.0
        for step in range(degree):
            for i in range(max(step - k, 0) * order, (min(step + 1, skips) + 1) * order):
                write(work, new, i, 0.0)
            for b in range(max(step - k, 0), min(step, skips) + 1):
                used, source, target = step - b, old + b * order, new + b * order
                if used < k:
                    share = (k - used) / (degree - step)
                    _raise_weights(
                        t, span, used, tau[j + 1 + step], share, work, (source, target, 1)
                    )
                if b < skips:
                    for r in range(used + 1):
                        work[target + order + r] += (skips - b) / (degree - step) * work[source + r]
            old, new = new, old
        for o in range(width):
            total = 0.0
            for i in range(max(span - k, 0), min(span + 1, size)):
                total += read(work, old + skips * order, i - span + k) * read(c, i * width, o)
            write(out, j * width, o, total)


@kernel
def insert(t: Floats, c: Floats, k: int, new: Floats, tau: FloatsOut, out: FloatsOut) -> None:
    """Merge at least one ascending new knot, none below t[0], into t and rewrite c on them."""
    work, size, count = scratch(2 * k + 2, 0.0), len(t) - k - 1, len(new)
    width = len(c) // size
    first = last = last_at_most(t, 0, len(t) - 1, new[0]) + 1
    copy_run(t, 0, first, tau, 0)
    for n in range(count):
        while last < len(t) and t[last] <= new[n]:
            tau[last + n] = t[last]
            last += 1
        tau[last + n] = new[n]
    copy_run(t, last, len(t) - last, tau, last + count)
    # Coefficients whose knots all lie before the new ones, or all after, stay as they are.
    start, stop = max(min(first - k, size), 0), min(last - 1, size) + count
    copy_run(c, 0, start * width, out, 0)
    copy_run(c, (stop - count) * width, (size + count - stop) * width, out, stop * width)
    rewrite(t, c, k, tau[start : stop + k + 1], k, work, out[start * width : stop * width])


@kernel
def insert_one(t: Floats, c: Floats, k: int, x: float, tau: FloatsOut, out: FloatsOut) -> None:
    """`insert`, without the cost of making an array of one knot in Python."""
    new = scratch(1, 0.0)
    new[0] = x
    insert(t, c, k, new, tau, out)


@kernel
def multiply(
    t: Floats,
    c: Floats,
    p: int,
    u: Floats,
    d: Floats,
    q: int,
    tau: Floats,
    work: FloatsOut,
    out: FloatsOut,
) -> None:
    """The coefficients on tau of the product of (t, c, p) and (u, d, q), output by output.

    Its blossom is the mean over all ways to deal p arguments to one factor and q to the other.
    Block b of `work` holds the (p + 1) x (q + 1) weights of the ways that have dealt b to the
    second so far; it needs 2 (q + 1) such blocks.
    """
    width, row, block = len(c) // (len(t) - p - 1), q + 1, (p + 1) * (q + 1)
    first, second = p, q
    for j in range(len(tau) - p - q - 1):
        first, second = _span_from(t, first, tau[j]), _span_from(u, second, tau[j])
        old, new = 0, row * block
        work[0] = 1.0
        for step in range(p + q):
            x, left = tau[j + 1 + step], p + q - step
            for i in range(max(step - p, 0) * block, (min(step + 1, q) + 1) * block):
                write(work, new, i, 0.0)
            for b in range(max(step - p, 0), min(step, q) + 1):
                a, source, target = step - b, old + b * block, new + b * block
                for i in range(b + 1 if a < p else 0):
                    _raise_weights(
                        t, first, a, x, (p - a) / left, work, (source + i, target + i, row)
                    )
                for i in range(a + 1 if b < q else 0):
                    at = (source + i * row, target + block + i * row, 1)
                    _raise_weights(u, second, b, x, (q - b) / left, work, at)
            old, new = new, old
        for o in range(width):
            total = 0.0
            for a in range(p + 1):
                inner = 0.0
                for b in range(row):
                    weight = read(work, old + q * block, a * row + b)
                    inner += weight * read(d, (second - q + b) * width, o)
                total += inner * read(c, (first - p + a) * width, o)
            write(out, j * width, o, total)


@inlined
def _pass_copies(t: Floats, at: int, x: float) -> int:
    while t[at] <= x:
        at += 1
    return at


@kernel
def merge_knots(t: Floats, p: int, u: Floats, q: int, degree: int, tau: FloatsOut) -> int:
    """Clamped knots of `degree`, as rough at each break as the rougher of two splines.

    The two share a domain. Returns the number of knots.
    """
    x, hi = t[p], t[-p - 1]
    i, j, copies, count = _pass_copies(t, p, x), _pass_copies(u, q, x), degree + 1, 0
    while True:
        for _ in range(copies):
            tau[count] = x
            count += 1
        if x == hi:
            return count
        x, copies = min(t[i], u[j]), degree + 1
        if x < hi:
            next_i, next_j = _pass_copies(t, i, x), _pass_copies(u, j, x)
            smoothness = min(
                p - (next_i - i) if next_i > i else degree,
                q - (next_j - j) if next_j > j else degree,
            )
            i, j, copies = next_i, next_j, min(degree - smoothness, degree + 1)


@inlined
def bezier_form(t: Floats, span: int, k: int, b: FloatsOut) -> None:
    """Turn the k + 1 coefficients of a span into its Bezier points, by repeating each end."""
    lo, hi = read(t, span, 0), read(t, span, 1)
    for stage in range(k - 1):
        for i in range(k - 1 - stage):
            left, right = read(t, span - k, i + 1 + stage), read(t, span, i + 1)
            share = (lo - left) / (right - left)
            write(b, i, 0, (1 - share) * read(b, i, 0) + share * read(b, i, 1))
    for stage in range(1, k):
        for i in range(k, stage, -1):
            share = (hi - lo) / (read(t, span, i - stage + 1) - lo)
            write(b, i, 0, (1 - share) * read(b, i - 1, 0) + share * read(b, i, 0))


@kernel
def bezier_pieces(t: Floats, c: Floats, k: int, work: FloatsOut, out: FloatsOut) -> None:
    """The k + 1 Bezier points of each piece that is not empty. `work` has k + 1 floats."""
    size = len(t) - k - 1
    width, at = len(c) // size, 0
    for span in range(k, size):
        if t[span] < t[span + 1]:
            for o in range(width):
                for i in range(k + 1):
                    write(work, i, 0, read(c, (span - k + i) * width, o))
                bezier_form(t, span, k, work)
                for i in range(k + 1):
                    write(out, at + i * width, o, read(work, i, 0))
            at += (k + 1) * width

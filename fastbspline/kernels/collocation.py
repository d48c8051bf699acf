"""The linear system of spline interpolation: its rows, its factors and its solution.

Row i has k + 1 entries, from column i - lead but held inside the matrix. For a not-a-knot cubic::

    x x x x . . .        Such a matrix is totally positive, so elimination needs no pivoting
    x x x x . . .        (de Boor and Pinkus, 1977) and stays inside each row's own window.
    . x x x x . .        The factors overwrite it: 1 / pivot on the diagonal, and L and U, both
    . . x x x x .        divided by the pivot, on either side.
    . . . x x x x
    . . . x x x x
    . . . x x x x
"""

import functools
from collections.abc import Callable

import numpy as np

from fastbspline.kernels.cox_de_boor import cox_de_boor
from fastbspline.kernels.hints import constant_or
from fastbspline.kernels.primitives import multiply_add, read, scratch, spread, write
from fastbspline.kernels.quads import clipped, four_from, times
from fastbspline.kernels.scan import LARGEST, largest_size
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, inlined, kernel

# Rounding, as it leaves sin(x) at the end of a period some thousands from the origin.
_ROUNDING = 2.0**-40
# Coefficients this many times the data leave the spline four digits at its sites.
MOST_SWING = 1e12


@kernel
def end_row(t: Floats, k: int, span: int, x: float, nu: int, unit: float, row: FloatsOut) -> None:
    """The row that fixes derivative nu at x, per `unit` of x."""
    row[0] = 1.0
    cox_de_boor(t, span, k, nu, x, x, unit, row)


@inlined
def _diagonal(i: int, k: int, lead: int, size: int) -> int:
    """Where row i holds its diagonal entry."""
    return i - max(min(i - lead, size - k - 1), 0)


@inlined
def _eliminate(
    a: FloatsOut, i: int, k: int, diagonal: int, lead: int, size: int, row: FloatsOut
) -> bool:
    """Factor row i against the rows above it; False if its pivot vanishes."""
    for j in range(k + 1):
        row[j] = read(a, i * (k + 1), j)
    for j in range(diagonal):
        above = i - diagonal + j
        start = diagonal if size < 0 else _diagonal(above, k, lead, size)
        for step in range(1, k + 1 - start):
            row[j + step] = multiply_add(
                -row[j], read(a, above * (k + 1), start + step), row[j + step]
            )
    inverse = 1.0 / row[diagonal]
    for j in range(k + 1):
        write(a, i * (k + 1), j, inverse if j == diagonal else row[j] * inverse)
    return bool(abs(inverse) < np.inf)


@functools.cache
def factorer(
    constants: tuple[int, int],
) -> Callable[[Floats, int, int, Floats, int, FloatsOut], int]:
    """The kernel that writes the rows of the sites x from row `top` on, and factors the matrix.

    The rows before and after theirs must be there already. It returns the first row with no
    pivot, or -1. `constants` are the degree and the lead, or -1 for values given at run time.
    """
    degree, usual_lead = constants

    @kernel
    def factor(t: Floats, any_k: int, any_lead: int, x: Floats, top: int, a: FloatsOut) -> int:
        k, lead = constant_or(degree, any_k), constant_or(usual_lead, any_lead)
        b, row, edge_row = (
            scratch(k + 1, read(t, (0, 0, 0, 0), 0)),
            scratch(k + 1, 0.0),
            scratch(k + 1, 0.0),
        )
        size, done = len(t) - k - 1, 0
        for site in range(0, len(x) + 4, 4):
            ready = size
            if site < len(x):
                at = four_from(site, len(x))
                last = min(len(x) - 1 + top - lead + k, size - 1)
                spans, points = clipped(site + top - lead + k, k, max(last, k)), read(x, at, 0)
                b[0] = spread(1.0, points)
                cox_de_boor(t, spans, k, 0, points, points, 1.0, b)
                for j in range(k + 1):
                    write(a, times(at, k + 1), top * (k + 1) + j, b[j])
                ready = site + top
            # Elimination waits on one division after another; the next rows are made meanwhile.
            for i in range(done, ready):
                if 2 * lead <= i < size - k + lead:
                    regular = _eliminate(a, i, k, lead, lead, -1, row)
                else:
                    regular = _eliminate(a, i, k, _diagonal(i, k, lead, size), lead, size, edge_row)
                if not regular:
                    return i
            done = ready
        return -1

    return factor


@inlined
def _sweep_row(
    a: Floats, i: int, k: int, diagonal: int, way: int, c: FloatsOut, width: int, latest: float
) -> float:
    """One row of forward (way 1) or back (way -1) substitution.

    With one right-hand side, `latest` is the previous row's result, to spare a wait for memory.
    """
    at, terms = i * (k + 1) + diagonal, diagonal if way > 0 else k - diagonal
    for o in range(width):
        value = read(c, i * width, o) * (read(a, at, 0) if way > 0 else 1.0)
        for j in range(terms):
            back = way * (terms - j)
            known = latest if width == 1 and j == terms - 1 else read(c, (i - back) * width, o)
            value = multiply_add(-read(a, at - back, 0), known, value)
        write(c, i * width, o, value)
        latest = value
    return latest


@inlined
def _substitute(a: Floats, k: int, lead: int, size: int, c: FloatsOut, width: int) -> None:
    """Overwrite `width` right-hand sides by the solutions. Rows in the middle have one shape."""
    tail, latest = size - k + lead, 0.0
    for i in range(lead):
        latest = _sweep_row(a, i, k, i, 1, c, width, latest)
    for i in range(lead, tail):
        latest = _sweep_row(a, i, k, lead, 1, c, width, latest)
    for i in range(tail, size):
        latest = _sweep_row(a, i, k, i - size + k + 1, 1, c, width, latest)
    for i in range(size - 1, tail - 1, -1):
        latest = _sweep_row(a, i, k, i - size + k + 1, -1, c, width, latest)
    for i in range(tail - 1, lead - 1, -1):
        latest = _sweep_row(a, i, k, lead, -1, c, width, latest)
    for i in range(lead - 1, -1, -1):
        latest = _sweep_row(a, i, k, i, -1, c, width, latest)


@inlined
def _place(sources: Indices, ends: Floats, y: Floats, c: FloatsOut, width: int, free: int) -> None:
    """Fill in the right-hand sides. `ends` has `free` rows, of one value or of `width`."""
    if len(sources) == 0:
        for i in range(len(c)):
            c[i] = y[i]
    step = int(len(ends) > free)
    for i in range(len(sources)):
        source = int(sources[i])
        if source >= 0:
            for o in range(width):
                write(c, i * width, o, read(y, source * width, o))
        else:
            for o in range(width):
                write(c, i * width, o, read(ends, ~source * (width if step else 1), o * step))


@inlined
def _close(closure: Floats, k: int, size: int, c: Floats, width: int, free: FloatsOut) -> None:
    """The k free coefficients that make the last k coefficients repeat the first k."""
    for i in range(k):
        for o in range(width):
            value = 0.0
            for j in range(k):
                mismatch = read(c, j * width, o) - read(c, (size - k + j) * width, o)
                value = multiply_add(closure[i * k + j], mismatch, value)
            write(free, i * width, o, value)


#: (a, k, lead, width, sources, ends, closure, spare, y, c) -> whether c is finite, and in
#: proportion to the data.
Solver = Callable[
    [Floats, int, int, int, Indices, Floats, Floats, FloatsOut, Floats, FloatsOut], bool
]


@functools.cache
def solver(constants: tuple[int, int], scalar: bool) -> Solver:
    """The kernel that turns y with shape (-1, sites, width) into c with shape (-1, size, width).

    Row i takes site sources[i], or row ~sources[i] of `ends` if that is negative. With no
    `sources` it takes site i, and c may be y. A `closure` makes the problem periodic: it is
    solved twice, with the k rows of `ends` as given and then as `_close` puts them in `spare`.
    """
    (degree, usual_lead), usual_width = constants, 1 if scalar else -1

    @kernel
    def solve(
        a: Floats,
        any_k: int,
        any_lead: int,
        any_width: int,
        sources: Indices,
        ends: Floats,
        closure: Floats,
        spare: FloatsOut,
        y: Floats,
        c: FloatsOut,
    ) -> bool:
        k, lead = constant_or(degree, any_k), constant_or(usual_lead, any_lead)
        width, size = constant_or(usual_width, any_width), len(a) // (k + 1)
        lines = len(c) // (size * width)
        length = len(y) // lines
        free = k if len(closure) else size - length // width
        usable, data_size = True, 0.0
        for line in range(lines):
            given = y[line * length : (line + 1) * length]
            found = c[line * size * width : (line + 1) * size * width]
            for second in range(1 + (len(closure) > 0)):
                if second:
                    _close(closure, k, size, found, width, spare)
                _place(sources, spare if second else ends, given, found, width, free)
                if not second:
                    data_size = largest_size(found)
                if k > 1:
                    _substitute(a, k, lead, size, found, width)
            for i in range(k * width if len(closure) else 0):
                write(found, (size - k) * width, i, read(found, i, 0))
            usable &= largest_size(found) <= min(MOST_SWING * data_size, LARGEST)
        return usable

    return solve


@kernel
def first_unclosed(
    y: Floats, sites: int, width: int, first: int, last: int, outputs: int, parts: int
) -> int:
    """Where y with shape (-1, sites, width) differs between two sites beyond rounding, or -1.

    Its floats cycle through `outputs` quantities of `parts` floats, each with a scale of its own.
    """
    cycle = outputs * parts
    for output in range(0, cycle, parts):
        worst, where = 0.0, -1
        for line in range(0, len(y), sites * width):
            for start in range(line + output, line + width, cycle):
                for at in range(start, start + parts):
                    gap = abs(y[at + last * width] - y[at + first * width])
                    if not gap <= worst and worst < np.inf:
                        worst, where = gap if gap == gap else np.inf, at + last * width
        scale = 0.0
        for start in range(output, len(y) if worst else 0, cycle):
            for at in range(start, start + parts):
                scale = max(scale, abs(y[at]))
        if worst == np.inf or worst > _ROUNDING * scale:
            return where
    return -1

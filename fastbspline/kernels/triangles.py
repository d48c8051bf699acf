"""Operations on an upper triangular band R, and on the rows that are rotated into one.

Row i of a band holds the entries (i, i), (i, i + 1), ..., `reach` in all, with zeros past the last
column. Loose rows are stored alike: row q holds the entries from column starts[q] on.
"""

import math

from fastbspline.kernels.primitives import load, multiply_add, read, scratch, store, write
from fastbspline.kernels.vectors import add_multiple
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, inlined, kernel

_LANES = 8
_INVERSE_ITERATIONS = 3
#: An entry that cancels to this share of itself is zero. Otherwise a repeated row would leave a
#: pivot of rounding error with a residual for its target, which a tiny penalty would then fit.
CANCELLED = 1e-13


@inlined
def _dot(a: Floats, b: Floats, lanes: FloatsOut) -> float:
    """The sum of a[i] b[i] over a. `lanes` is room for the partial sums of a long one."""
    whole, total = len(a) - len(a) % _LANES, 0.0
    if whole:
        several = load(a, 0, _LANES) * load(b, 0, _LANES)
        for i in range(_LANES, whole, _LANES):
            several = multiply_add(load(a, i, _LANES), load(b, i, _LANES), several)
        store(lanes, 0, several)
        for lane in range(_LANES):
            total += lanes[lane]
    for i in range(whole, len(a)):
        total = multiply_add(read(a, i, 0), read(b, i, 0), total)
    return total


@inlined
def _turn(cosine: float, sine: float, kept: FloatsOut, loose: FloatsOut) -> None:
    for i in range(len(loose)):
        a, b = kept[i], loose[i]
        kept[i] = multiply_add(cosine, a, sine * b)
        loose[i] = multiply_add(cosine, b, -sine * a)


@kernel
def rotate_rows(
    starts: Indices, rows: Floats, factors: Floats, targets: FloatsOut, r: FloatsOut, z: FloatsOut
) -> None:
    """Rotate the rows, each times its factor, into an empty R, and their targets into z.

    `starts` ascends, so nothing fills in. `targets` is left holding what R cannot explain.
    """
    reach, width = len(rows) // len(starts), len(targets) // len(starts)
    row = scratch(reach, 0.0)
    for q in range(len(starts)):
        live, given = min(reach, len(r) // reach - starts[q]), rows[q * reach :]
        for j in range(live):
            row[j] = factors[q] * given[j]
        rounding = CANCELLED * factors[q]
        for i in range(live):
            at = starts[q] + i
            a, b = read(r, at * reach, 0), row[i]
            if abs(b) <= rounding * abs(given[i]):
                continue
            length = math.sqrt(a * a + b * b)
            if not 1e-150 < length < 1e150:
                length = math.hypot(a, b)
            cosine, sine = a / length, b / length
            r[at * reach] = length
            rounding *= abs(cosine)
            _turn(cosine, sine, r[at * reach + 1 :], row[i + 1 : live])
            _turn(cosine, sine, z[at * width :], targets[q * width : (q + 1) * width])


@inlined
def _exchange(a: FloatsOut, at: int, b: FloatsOut, to: int, count: int) -> None:
    for j in range(count):
        a[at + j], b[to + j] = b[to + j], a[at + j]


@kernel
def eliminate_rows(
    starts: Indices, rows: FloatsOut, targets: FloatsOut, r: FloatsOut, z: FloatsOut
) -> None:
    """`rotate_rows` for a square system, by elimination with pivoting. Spoils rows and targets."""
    reach, width = len(rows) // len(starts), len(targets) // len(starts)
    for q in range(len(starts)):
        for i in range(reach):
            own, at = q * reach + i, starts[q] + i
            if abs(rows[own]) > abs(r[at * reach]):
                _exchange(r, at * reach, rows, own, reach - i)
                _exchange(z, at * width, targets, q * width, width)
            if rows[own] != 0:
                share = rows[own] / r[at * reach]
                for j in range(1, reach - i):
                    rows[own + j] -= share * r[at * reach + j]
                for o in range(width):
                    targets[q * width + o] -= share * z[at * width + o]


@kernel
def factor_band(band: FloatsOut, reach: int, norms: FloatsOut) -> bool:
    """Replace a band by its Cholesky factor, if it has one. `norms` gets the diagonal's roots."""
    size = len(norms)
    for i in range(size):
        norms[i] = math.sqrt(band[i * reach])
    for i in range(size):
        at, live = i * reach, min(reach, size - i)
        if not band[at] > 0:
            return False
        band[at] = root = math.sqrt(band[at])
        for j in range(1, live):
            band[at + j] /= root
        for j in range(1, live):
            for step in range(live - j):
                product = read(band, at, j) * read(band, at + j, step)
                write(band, at + j * reach, step, read(band, at + j * reach, step) - product)
    return True


@inlined
def _solve_transposed(r: Floats, reach: int, v: FloatsOut) -> None:
    for i in range(len(v)):
        v[i] /= r[i * reach]
        add_multiple(-v[i], r[i * reach + 1 : i * reach + min(reach, len(v) - i)], v[i + 1 :])


@inlined
def _solve(r: Floats, reach: int, v: FloatsOut, lanes: FloatsOut) -> None:
    for i in range(len(v) - 1, -1, -1):
        known = _dot(r[i * reach + 1 : i * reach + min(reach, len(v) - i)], v[i + 1 :], lanes)
        v[i] = (v[i] - known) / r[i * reach]


@kernel
def substitute(r: Floats, reach: int, transposed: bool, z: FloatsOut, width: int) -> None:
    """Replace the rows of z that R has by R^-1 times them, or by R'^-1 times them."""
    size = len(r) // reach
    for step in range(size):
        i = step if transposed else size - 1 - step
        for o in range(width):
            value = read(z, i * width, o)
            for j in range(min(reach, step + 1) - 1, 0, -1):
                other = i - j if transposed else i + j
                entry = read(r, min(i, other) * reach, j)
                value = multiply_add(-entry, read(z, other * width, o), value)
            write(z, i * width, o, value / read(r, i * reach, 0))


@kernel
def inverse_norm(r: Floats, norms: Floats, v: FloatsOut) -> float:
    """About the 2-norm of (R'R)^-1 with columns divided by `norms`, by inverse iteration.

    v is left holding the direction that R determines least.
    """
    reach, lanes, largest = len(r) // len(v), scratch(_LANES, 0.0), 1.0
    for i in range(len(v)):
        # A chirp holds every frequency, so it is orthogonal to no singular vector in practice.
        v[i] = ((i + 1) * (i + 1) * 40503 & 65535) / 32768 - 1
    for _ in range(_INVERSE_ITERATIONS):
        for i in range(len(v)):
            v[i] *= norms[i] / largest
        _solve_transposed(r, reach, v)
        _solve(r, reach, v, lanes)
        largest = 0.0
        for i in range(len(v)):
            v[i] = v[i] * norms[i] if v[i] == v[i] else math.inf
            largest = max(largest, abs(v[i]))
        if largest == math.inf:
            break
    return largest


@kernel
def invert_within_band(r: Floats, reach: int, out: FloatsOut) -> None:
    """The entries of (R'R)^-1 inside the band, into zeros (Hutchinson and de Hoog, 1985)."""
    size, lanes = len(r) // reach, scratch(_LANES, 0.0)
    for i in range(size - 1, -1, -1):
        live = min(reach, size - i)
        own, row = r[i * reach : i * reach + live], out[i * reach : i * reach + live]
        for j in range(1, live):
            below = out[(i + j) * reach : (i + j) * reach + live - j]
            add_multiple(own[j], below, row[j:])
            row[j] += _dot(own[j + 1 :], below[1:], lanes)
        for j in range(1, live):
            row[j] /= -own[0]
        row[0] = (1 / own[0] - _dot(own[1:], row[1:], lanes)) / own[0]


@kernel
def add_products(starts: Indices, rows: Floats, reach: int, band: FloatsOut) -> None:
    """Add the upper triangle of A'A to a band, where A holds the rows."""
    for q in range(len(starts)):
        row = rows[q * reach : q * reach + min(reach, len(band) // reach - starts[q])]
        for i in range(len(row)):
            if row[i] != 0:
                add_multiple(row[i], row[i:], band[(starts[q] + i) * reach :])


@kernel
def multiply_rows(starts: Indices, rows: Floats, c: Floats, size: int, out: FloatsOut) -> None:
    """The rows times each of the vectors of that size in c, side by side."""
    reach, width, lanes = len(rows) // len(starts), len(c) // size, scratch(_LANES, 0.0)
    for q in range(len(starts)):
        row = rows[q * reach : q * reach + min(reach, size - starts[q])]
        for o in range(width):
            out[q * width + o] = _dot(row, c[o * size + starts[q] :], lanes)


@kernel
def quadratic_forms(
    bounds: Indices, columns: Indices, values: Floats, band: Floats, reach: int, out: FloatsOut
) -> None:
    """x'Sx for each row x of a CSR matrix, where the band is the upper triangle of S."""
    for q in range(len(out)):
        total = 0.0
        for i in range(bounds[q], bounds[q + 1]):
            one = columns[i]
            inner = 0.5 * read(values, i, 0) * read(band, one * reach, 0)
            for j in range(i + 1, bounds[q + 1]):
                other = columns[j]
                entry = read(band, min(one, other) * reach, abs(one - other))
                inner = multiply_add(read(values, j, 0), entry, inner)
            total = multiply_add(read(values, i, 0), inner, total)
        out[q] = 2 * total

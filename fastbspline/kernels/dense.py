"""The steps of a fit on a global basis that would each take many small NumPy calls."""

import math
from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray

from fastbspline.kernels.primitives import read, write
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, kernel

#: Some columns of a C-ordered matrix.
ColumnsOut = Annotated[NDArray[np.float64], numba.float64[:, :]]


@kernel
def centre(x: Floats, lo: float, hi: float, u: FloatsOut) -> None:
    for i in range(len(x)):
        u[i] = ((x[i] - lo) - (hi - x[i])) / (hi - lo)


@kernel
def apply_units(y: Floats, units: Floats, step: int, out: FloatsOut) -> None:
    """Shift and scale the columns of y, into rows of `step` floats that are filled up with ones."""
    width = len(units) // 2
    for i in range(len(out) // step):
        for o in range(width):
            write(out, i * step, o, (read(y, i * width, o) - units[o]) / read(units, width, o))
        for o in range(width, step):
            write(out, i * step, o, 1.0)


@kernel
def unpack_rows(starts: Indices, rows: Floats, size: int, dense: FloatsOut) -> None:
    """Put each row among `size` zeros, from its start on."""
    reach = len(rows) // max(len(starts), 1)
    for q in range(len(starts)):
        for j in range(min(reach, size - starts[q])):
            write(dense, q * size + starts[q], j, read(rows, q * reach, j))


@kernel
def fill_legendre(u: Floats, m: int, scale: float, out: ColumnsOut) -> None:
    """out[n, i] is derivative m of P_n at u[i], times scale^m.

    From n = m on, (n - m + 1) P_(n+1) = (2n + 1) u P_n - (n + m) P_(n-1).
    """
    first = 1.0
    for n in range(min(m + 1, len(out))):
        first *= (2 * n - 1) * scale if n else 1.0
        for i in range(len(u)):
            out[n, i] = first if n == m else 0.0
    for n in range(m, len(out) - 1):
        for i in range(len(u)):
            before = (n + m) * out[n - 1, i] if n > m else 0.0
            out[n + 1, i] = (u[i] * out[n, i] * (2 * n + 1) - before) / (n - m + 1)


@kernel
def norm_columns(r: Floats, norms: FloatsOut) -> None:
    """The length of each column of a band, with no square that could overflow."""
    reach = len(r) // len(norms)
    for j in range(len(norms)):
        largest = squares = 0.0
        for offset in range(min(reach, j + 1)):
            largest = max(largest, abs(read(r, (j - offset) * reach, offset)))
        for offset in range(min(reach, j + 1) if largest else 0):
            squares += (read(r, (j - offset) * reach, offset) / largest) ** 2
        norms[j] = largest * math.sqrt(squares)


@kernel
def remove_last_column(rows: Floats, along: FloatsOut, squares: FloatsOut) -> None:
    """Each column's component along the last one, and the squares of the others' remainders.

    `along` and `squares` start as zeros.
    """
    last, length = len(squares), 0.0
    for at in range(0, len(rows), last + 1):
        length += read(rows, at, last) ** 2
    inverse = 1 / math.sqrt(length) if length else 0.0
    for at in range(0, len(rows), last + 1):
        direction = read(rows, at, last) * inverse
        for o in range(last + 1):
            along[o] += direction * read(rows, at, o)
    for at in range(0, len(rows), last + 1):
        direction = read(rows, at, last) * inverse
        for o in range(last):
            squares[o] += (read(rows, at, o) - direction * along[o]) ** 2

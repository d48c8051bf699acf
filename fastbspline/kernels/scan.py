"""Single passes over input, for the layers that validate it."""

from fastbspline.kernels.primitives import from_bits, to_bits
from fastbspline.runtime.compile import Floats, FloatsOut, inlined, kernel

#: Knots and coefficients stay below this, so that their differences cannot overflow.
LARGEST = 1e305
EPS = 2.0**-52


@kernel
def largest_size(x: Floats) -> float:
    """The greatest |x|, or NaN if there is one. Integer maxima vectorise."""
    bits = 0
    for i in range(len(x)):
        bits = max(bits, to_bits(abs(x[i])))
    return from_bits(bits)


@inlined
def all_moderate(x: Floats) -> bool:
    """Whether no entry is NaN or beyond LARGEST."""
    return largest_size(x) <= LARGEST


@kernel
def first_outside(x: Floats, lo: float, hi: float, allow_nan: bool) -> int:
    """The first index with x outside [lo, hi], or -1."""
    count = 0
    for i in range(len(x)):
        count += not ((x[i] >= lo) & (x[i] <= hi))
    if count:
        for i in range(len(x)):
            if x[i] < lo or x[i] > hi or (x[i] != x[i] and not allow_nan):
                return i
    return -1


@kernel
def first_unsorted(x: Floats, limit: float, allow_ties: bool) -> int:
    """The first index at which x fails to rise or lies outside [-limit, limit], or -1."""
    count = int(len(x) > 0 and not abs(x[0]) <= limit)
    before, after = x[:-1], x[1:]
    for i in range(len(after)):
        rises = (before[i] < after[i]) | (allow_ties & (before[i] == after[i]))
        count += not (rises & (after[i] <= limit))
    if count:
        for i in range(len(x)):
            if not abs(x[i]) <= limit:
                return i
            if i > 0 and (x[i] < x[i - 1] or (x[i] == x[i - 1] and not allow_ties)):
                return i
    return -1


@kernel
def column_ranges(y: Floats, least: FloatsOut, most: FloatsOut) -> None:
    """Widen `least` and `most` to hold each column of a finite y with len(least) columns."""
    width = len(least)
    for start in range(0, len(y), width):
        row = y[start : start + width]
        for o in range(len(row)):
            least[o] = row[o] if row[o] < least[o] else least[o]
            most[o] = row[o] if row[o] > most[o] else most[o]


@kernel
def floats_to_alignment(x: Floats) -> int:
    """The first index at which x's address is a multiple of 64. NumPy takes long to say."""
    return -(int(x.ctypes.data) >> 3) & 7

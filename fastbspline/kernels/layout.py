"""The layout of the two tables that evaluate a spline. ``csrc/fbs_search.h`` mirrors it.

The real line is cut into *rows*. The ends of the domain and the two outsides have rows of their
own, so that exact end values and extrapolation cost no branch::

    row       0        1        2          ...   n + 1      n + 2     n + 3
    holds   x < lo   x == lo   first piece       last piece   x == hi   x > hi

The **search table** depends on the knots alone. It is one float64 array::

    header | breaks (n + 3, then NaN) | spans (n + 4 words) | buckets (words)

The row of x is the number of breaks <= x. The span of a row is the i with t[i] <= x < t[i+1].
A bucket holds the lowest row of the x that fall into it. A word is 32 bits.

The **piece table** holds one polynomial a row and output, in u = (x - centre) * scale::

    centre, scale, a_0[0..width), a_1[0..width), ..., a_k[0..width), padded to an even length
"""

import numpy as np

from fastbspline.runtime.compile import inlined

# Floats of the header.
LO, HI = 0, 1
ORIGIN, LOWEST, HIGHEST, BASE = 2, 3, 4, 5  # x to its bucket
LATTICE_ORIGIN, LATTICE_SCALE, LATTICE_MARGIN = 6, 7, 8  # x to its row, on equally spaced knots
ROWS = 9  # PIECES + 4, where Python reads it fastest
# Words of the header.
DEGREE, RULE, PIECES, SHIFT, STEP, SPANS, BUCKETS = range(20, 27)
BREAKS = 14

POLYNOMIAL, NAN, LINEAR, CONSTANT, PERIODIC, RAISE, ZERO = range(7)

#: Breaks that one comparison covers.
WINDOW = 4
#: Points that pass together through each stage, so that a stage is a short loop in the L1 cache.
BLOCK = 256
#: Above this degree a piece table is too inexact, and kernels take the degree at run time.
MAX_TABLE_DEGREE = 9


def constant_degree(k: int) -> int:
    """The degree to compile into a kernel: k, or -1 for the kernel that serves all high ones."""
    return k if k <= MAX_TABLE_DEGREE else -1


def row_length(k: int, width: int) -> int:
    """Floats in a row of the piece table."""
    return (3 + (k + 1) * width) & -2


compiled_row_length = inlined(row_length)


@inlined
def outside_factor(rule: int, nu: int) -> float:
    """What a rule that does not continue the spline makes of derivative nu at the nearest end."""
    if (rule == NAN) | (rule == RAISE):
        return np.nan
    return 1.0 if nu < 2 * (rule == LINEAR) + (rule == CONSTANT) else 0.0

"""Single passes over input, for the layers that validate it. Each finds the first offender."""

from fastbspline.runtime.compile import Floats, kernel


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

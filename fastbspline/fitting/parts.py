"""Rows are summed in parts that do not depend on the number of threads, so neither does the sum."""

from collections.abc import Callable

from fastbspline.runtime.threads import run_sliced

_MOST_PARTS, _FEWEST_ROWS = 8, 2**15


def part_count(rows: int, floats: int) -> int:
    """Into how many parts to cut the rows, if each part has sums of so many floats."""
    parts = rows // max(_FEWEST_ROWS, floats)
    return 1 if parts < 2 else min(1 << (parts.bit_length() - 1), _MOST_PARTS)


def run_parts(add: Callable[[int, int, int], None], parts: int, rows: int, cost: float) -> None:
    """Call ``add(part, start, stop)`` for each part, at `cost` ns a row."""
    if parts == 1:
        return add(0, 0, rows)

    def add_several(first: int, beyond: int) -> None:
        for part in range(first, beyond):
            add(part, rows * part // parts, rows * (part + 1) // parts)

    run_sliced(add_several, parts, rows / parts * cost)

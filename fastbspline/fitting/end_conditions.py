"""The `bc` argument of interpolation."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.splines.arrays import Numbers, as_integer, as_numbers, require_finite

End = Literal["natural", "clamped"] | Sequence[tuple[int, ArrayLike]] | None
EndConditions = Literal["not-a-knot", "periodic", "natural", "clamped"] | tuple[End, End]


class Derivative(NamedTuple):
    """A derivative that is fixed at one end."""

    order: int
    value: Numbers


def fixed_derivatives(bc: Any, k: int) -> tuple[list[Derivative], list[Derivative]]:
    """The conditions at the left and at the right end, each by ascending order."""
    if isinstance(bc, str) and bc in ("natural", "clamped"):
        bc = (bc, bc)
    if not isinstance(bc, (tuple, list)) or len(bc) != 2:
        raise ValueError(
            'bc must be "not-a-knot", "periodic", "natural", "clamped" or a pair of lists of '
            f"(order, value), one for each end, but is {bc!r}."
        )
    left, right = one_end(bc[0], k), one_end(bc[1], k)
    if k == 0 or len(left) + len(right) != k - 1:
        raise ValueError(
            f"degree {k} takes {max(k - 1, 0)} end conditions in all, but bc has {len(left)} at "
            f'the left and {len(right)} at the right. bc="not-a-knot" suits every degree.'
        )
    return left, right


def one_end(end: Any, k: int) -> list[Derivative]:
    if isinstance(end, str):
        if end not in ("natural", "clamped"):
            raise ValueError(f'one end of bc can be "natural" or "clamped", but not {end!r}.')
        if k % 2 == 0:
            raise ValueError(
                f"bc={end!r} needs an odd degree, but k is {k}. "
                'Use "not-a-knot", or list the derivatives as (order, value).'
            )
        orders = range((k + 1) // 2, k) if end == "natural" else range(1, (k + 1) // 2)
        return [Derivative(order, np.zeros(())) for order in orders]
    try:
        pairs = [(order, value) for order, value in ([] if end is None else end)]
    except TypeError, ValueError:
        raise ValueError(
            f"each end of bc must be a list of (order, value), as [(1, 0.0)], not {end!r}."
        ) from None
    fixed: dict[int, Numbers] = {}
    for given, value in pairs:
        order = as_integer(given, "the order of a derivative in bc", None)
        if not 1 <= order <= k:
            raise ValueError(f"bc fixes derivative {order}, but degree {k} has orders 1 to {k}.")
        if order in fixed:
            raise ValueError(f"bc fixes derivative {order} twice at one end.")
        fixed[order] = as_numbers(value, "a value in bc", allow_complex=True, copy=True)
        require_finite(fixed[order], f"bc's derivative {order}")
    return [Derivative(order, fixed[order]) for order in sorted(fixed)]


def require_determined(orders: list[int], sites: int, k: int, name: str) -> None:
    """Refuse conditions that some polynomial other than 0 meets (Polya's condition)."""
    for degree in range(sites, k + 1):
        if sites + sum(order <= degree for order in orders) <= degree:
            raise ValueError(
                f"{name} has {sites} points, too few for these end conditions: they leave a "
                f"polynomial of degree {degree} undetermined. Add points, or fix lower derivatives."
            )

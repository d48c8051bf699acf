"""The same spline on other knots, and exact sums and products, as knots and coefficients.

Coefficients run along their first axis here. None of these functions changes its arguments.
"""

import numpy as np

from fastbspline.kernels import refinement as loops
from fastbspline.runtime.compile import Floats, unchecked
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers, flat
from fastbspline.splines.knots import Knots, Rule, as_degree, require_knot_count

Parts = tuple[Knots, Numbers]

# Several seconds for one piece, in a loop that cannot be interrupted.
_MOST_STEPS = 1e10


def _require_feasible(steps: float, p: int, q: int) -> None:
    if steps > _MOST_STEPS:
        raise ValueError(
            f"this operation on degrees {p} and {q} takes about {steps:.0e} steps for each piece. "
            "Use lower degrees, or a Bezier for a single piece."
        )


def room_for(count: int, like: Numbers) -> Numbers:
    """An unset array of `count` coefficients like those given."""
    require_memory(count * (like.size // len(like)), "the result", "Use fewer knots or outputs.")
    return np.empty((count, *like.shape[1:]), like.dtype)


def _common_knots(first: Knots, second: Knots, k: int) -> Floats:
    """The fewest clamped knots of degree k whose splines are as rough as either."""
    most = sum(len(one.padded) * (k - one.k + 1) for one in {first, second}) + 2 * k + 2
    require_memory(most, "the result", "Use fewer knots or a lower degree.")
    tau = np.empty(most)
    count = loops.merge_knots(first.padded, first.k, second.padded, second.k, k, tau)
    require_knot_count(count)
    return tau[:count].copy()


def _rewritten(
    knots: Knots, c: Numbers, tau: Floats, k: int, out: Numbers | None = None
) -> Numbers:
    _require_feasible((knots.k + 1) ** 2 * (k - knots.k + 1) * k / 2, knots.k, k)
    out = room_for(len(tau) - k - 1, c) if out is None else out
    work = np.empty(2 * (k - knots.k + 1) * (knots.k + 1))
    loops.rewrite(knots.t, flat(c), knots.k, tau, k, work, flat(out))
    return out


def clamp(knots: Knots, c: Numbers) -> tuple[Floats, Numbers]:
    """Knots that end at the ends of the domain, k + 1 times or more, and their coefficients."""
    t, k = knots.t, knots.k
    if t.item(0) == t.item(k) and t.item(-1) == t.item(-k - 1):
        return t, c
    if knots.rule == "zero":
        return knots.padded, knots.pad(c)
    tau, c, old = t.clip(knots.lo, knots.hi), c.copy(), c
    # Only the first and the last k coefficients change.
    _rewritten(knots, old, tau[: 2 * k + 1], k, c[:k])
    _rewritten(knots, old, tau[-2 * k - 1 :], k, c[-k:])
    return tau, c


def misplaced_knot(knots: Knots, x: float) -> ValueError:
    return ValueError(
        f"a new knot must lie in the domain [{knots.lo}, {knots.hi}], but x holds {x}."
    )


def insert(knots: Knots, c: Numbers, new: Floats) -> Parts:
    """With more knots, which are ascending, in the domain and at least one."""
    tau, out = np.empty(len(knots.t) + len(new)), room_for(len(c) + len(new), c)
    unchecked(loops.insert)(knots.t, flat(c), knots.k, new, tau, flat(out))
    return Knots(tau, knots.k, knots.rule), out


def insert_one(knots: Knots, c: Floats, x: float) -> Parts:
    """`insert` for one knot and a real scalar spline, in half the time."""
    t, k = knots.t, knots.k
    tau, out = np.empty(len(t) + 1), np.empty(len(c) + 1)
    unchecked(loops.insert_one)(t, c, k, x, tau, out)
    return Knots(tau, k, knots.rule), out


def elevate(knots: Knots, c: Numbers, by: int) -> Parts:
    """With the degree raised."""
    k = as_degree(knots.k + by)
    tau = _common_knots(knots, knots, k)
    return Knots(tau, k, knots.rule), _rewritten(knots, c, tau, k)


def bezier_points(knots: Knots, c: Numbers) -> tuple[Floats, Numbers]:
    """The distinct knots of the domain, and the k + 1 Bezier points between each two."""
    t, k = knots.padded, knots.k
    inside = t[k : len(t) - k]
    breaks = np.concatenate([inside[:1], inside[1:][inside[1:] > inside[:-1]]])
    points = room_for((len(breaks) - 1) * (k + 1), c)
    loops.bezier_pieces(t, flat(knots.pad(c)), k, np.empty(k + 1), flat(points))
    return breaks, points.reshape(len(breaks) - 1, k + 1, *c.shape[1:])


def add(first: Knots, c: Numbers, second: Knots, d: Numbers) -> Parts:
    """The sum of two splines with one domain and rule, whose values broadcast."""
    if first is second or (first.k == second.k and np.array_equal(first.t, second.t)):
        return first, c + d
    k = max(first.k, second.k)
    tau = _common_knots(first, second, k)
    return Knots(tau, k, first.rule), _rewritten(first, c, tau, k) + _rewritten(second, d, tau, k)


def multiply(first: Knots, c: Numbers, second: Knots, d: Numbers) -> Parts:
    """The product of two splines with one domain and rule, whose values broadcast."""
    k = as_degree(first.k + second.k)
    tau = _common_knots(first, second, k)
    _require_feasible(((first.k + 1) * (second.k + 1)) ** 2 * k / 2, first.k, second.k)
    if first.k < second.k:
        first, c, second, d = second, d, first, c
    c, d = first.pad(c), second.pad(d)
    shape = np.broadcast_shapes(c.shape[1:], d.shape[1:])
    if is_complex := "c" in (c.dtype.kind, d.dtype.kind):
        c = np.stack([c.real, c.imag, c.real, c.imag], axis=-1)
        d = np.stack([d.real, d.imag, d.imag, d.real], axis=-1)
        shape += (4,)
    c, d = (np.ascontiguousarray(np.broadcast_to(v, (len(v), *shape))) for v in (c, d))
    room = 2 * (first.k + 1) * (second.k + 1) ** 2
    out = room_for(len(tau) - k - 1, c)
    loops.multiply(
        first.padded,
        flat(c),
        first.k,
        second.padded,
        flat(d),
        second.k,
        tau,
        np.empty(room),
        flat(out),
    )
    if is_complex:
        with np.errstate(all="ignore"):
            out = out[..., 0] - out[..., 1] + 1j * (out[..., 2] + out[..., 3])
    return Knots(tau, k, _product_rule(first, second)), out


def _product_rule(higher: Knots, lower: Knots) -> Rule:
    """Two lines multiply to a parabola, which is a rule only if it continues the end piece."""
    if higher.rule != "linear" or lower.k == 0:
        return higher.rule
    return "polynomial" if higher.k == 1 else "raise"

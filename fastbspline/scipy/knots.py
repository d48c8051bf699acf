"""The knots that SciPy's methods leave, where ours would choose others for the same function."""

import numpy as np

from fastbspline.bases.bspline import periodic_knots
from fastbspline.runtime.compile import Floats
from fastbspline.splines import refinement
from fastbspline.splines.arrays import Numbers
from fastbspline.splines.knots import Knots, clamped_knots
from fastbspline.splines.refinement import Parts

# Numbers that agree to this share of their scale were meant to be equal.
_ALIKE = 1e-12


def _has_last_step(t: Floats) -> bool:
    """Whether t ends as `with_last_step` leaves it."""
    return len(t) > 2 and t[0] < t[-2] and t[-1] == np.nextafter(t[-2], np.inf)


def with_wide_last_step(t: Floats) -> Floats:
    """For a step that goes on for ever. Over 1 ulp, an antiderivative would lose its slope."""
    return np.append(t[:-1], t[-1] + (t[-1] - t[0])) if _has_last_step(t) else t


def without_last_step(t: Floats) -> Floats:
    """For steps that wrap. A period 1 ulp too long would put each knot's image in another step."""
    return np.append(t[:-1], t[-2]) if _has_last_step(t) else t


def _alike(first: Numbers, second: Numbers, scale: float) -> bool:
    return bool((abs(first - second) <= _ALIKE * scale).all())


def insert_periodic(knots: Knots, c: Numbers, x: float) -> Parts:
    """With one more knot. If knots and coefficients repeat beyond the domain, they still do."""
    t, k, count = knots.t, knots.k, knots.size - knots.k + 1
    if not knots.lo <= x <= knots.hi:
        raise refinement.misplaced_knot(knots, x)
    finer, d = refinement.insert(knots, c, np.array([x]))
    at = min(int(t.searchsorted(x, "right")), knots.size)
    if not (
        0 < k <= count
        and not 2 * k < at < count - 1
        and _alike(c[:k], c[-k:], float(abs(c[:k]).max(initial=0)))
        and _alike(t[: 2 * k + 1] - knots.lo, t[-2 * k - 1 :] - knots.hi, max(-t[0], t[-1]))
    ):
        return finer, d
    # From `start` on, a period of coefficients is not touched by the new knot's other images.
    start = max(at - count, 0)
    repeating = start + (np.arange(len(d)) - start) % count
    return Knots(periodic_knots(finer.t[k:-k], k), k, "periodic"), d[repeating]


def from_cubic_pieces(x: Floats, powers: Numbers, bc_type: str) -> tuple[Floats, Numbers]:
    """Knots and coefficients of a twice differentiable cubic, from its falling powers."""
    if bc_type not in ("not-a-knot", "natural", "clamped", "periodic"):
        raise ValueError(
            f'bc_type must be "not-a-knot", "natural", "clamped" or "periodic", but is {bc_type!r}.'
        )
    inner = x[2:-2] if bc_type == "not-a-knot" and _ends_are_whole(x, powers) else x[1:-1]
    t = periodic_knots(x, 3) if bc_type == "periodic" else clamped_knots(x[0], inner, x[-1], 3)
    # A coefficient is the blossom, at its three inner knots, of any piece under its B-spline.
    piece = (x.searchsorted(t[2:-2], "right") - 1).clip(0, len(x) - 2)
    u, v, w = t[1:-3] - x[piece], t[2:-2] - x[piece], t[3:-1] - x[piece]
    cubic, square, line, level = powers.take(piece, axis=1).swapaxes(1, -1)
    c = level + (line * (u + v + w) + square * (u * v + (u + v) * w)) / 3 + cubic * u * v * w
    return t, c.swapaxes(0, -1)


def _ends_are_whole(x: Floats, powers: Numbers) -> bool:
    """Whether the two pieces at each end are one cubic, so that the knot between them can go."""
    if len(x) < 3:
        return True
    for piece in (0, len(x) - 3):
        pair, gaps = powers[:, piece : piece + 2], np.diff(x[piece : piece + 3])
        scale = sum(abs(pair[3 - power]).max(axis=0) * gaps.sum() ** power for power in range(4))
        if not _alike(pair[0, 0], pair[0, 1], scale / gaps.min() / gaps.max() ** 2):
            return False
    return True

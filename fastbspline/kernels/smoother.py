"""The cubic smoothing spline as two information filters, for several values of lam at once.

The spline is the posterior mean of an integrated Wiener process (Wahba, 1978). What the points on
one side say about (f, f') is a *state*: the information matrix [[A, -B], [-B, C]], its
determinant E, the information vector (u, v), and (P, S), which is E times the mean. E is carried
rather than computed, so the matrix is updated without a subtraction or a division by a gap, and
near-ties and any lam cost no digits. The filter from the right sees x mirrored.
"""

import functools
from collections.abc import Callable
from typing import Any

from fastbspline.kernels.primitives import Lanes, if_less, load, multiply_add, scratch, store
from fastbspline.runtime.compile import (
    Floats,
    FloatsOut,
    Indices,
    IndicesOut,
    Strided,
    StridedRows,
    inlined,
    kernel,
)

type State = Any  # (A, B, C, E, u, v, P, S)

#: The filters hold their digits for lam within these, on sites that span 1 with weights near 1.
LEAST_LAM, MOST_LAM = 1e-100, 1e100
#: How many values of lam a pass takes. Few are faster, since a state then fits in registers.
LANES, FEW_LANES = 8, 2
# Only the first state of each block of this many is kept. The rest are found again in the cache.
_BLOCK = 48
#: The determinant is a product, from which this factor is taken whenever it can be.
CARRY = 1e150
#: The numbers in a state.
ENTRIES = 8
#: What a sweep runs. BACKWARD goes on from a FORWARD, and from the last state in `kept`.
LIKELIHOOD, FORWARD, BACKWARD = 0, 1, 2
BOTH_WAYS = FORWARD | BACKWARD


@inlined
def _observe(state: State, w: float, wy: float) -> State:
    A, B, C, E, u, v, P, S = state
    E, P = multiply_add(w, C, E), multiply_add(wy, C, P)
    return A + w, B, C, E, u + wy, v, P, S + multiply_add(wy, B, w * v)


@inlined
def _advance(state: State, h: float, inverse_lam: Lanes) -> tuple[State, Lanes]:
    """The state a distance h further on, and the factor d that this gives the determinant."""
    A, B, C, E, u, v, P, S = state
    g, third = h * inverse_lam, h * h * (1 / 3)
    Eg = E * g
    d = multiply_add(g, multiply_add(third, A, h * B) + multiply_add(0.25 * third, Eg, C), 1.0)
    shrink = 1.0 / d
    return (
        (A + Eg) * shrink,
        multiply_add(0.5 * h, Eg, multiply_add(h, A, B)) * shrink,
        multiply_add(third, Eg, multiply_add(h, multiply_add(h, A, B + B), C)) * shrink,
        E * shrink,
        multiply_add(g, multiply_add(0.5 * h, S, P), u) * shrink,
        (v - multiply_add(g, multiply_add(0.5 * third, S, (0.5 * h) * P), h * u)) * shrink,
        multiply_add(h, S, P) * shrink,
        S * shrink,
    ), d


@inlined
def _combine(left: State, right: State) -> State:
    A, B, C, E, u, v, P, S = left
    A2, B2, C2, E2, u2, v2, P2, S2 = right
    return (
        A + A2,
        B - B2,
        C + C2,
        E + E2 + multiply_add(A, C2, multiply_add(A2, C, 2.0 * B * B2)),
        u + u2,
        v - v2,
        P + P2 + multiply_add(C, u2, C2 * u) - multiply_add(B, v2, B2 * v),
        S - S2 + multiply_add(B, u2, A2 * v) - multiply_add(B2, u, A * v2),
    )


@inlined
def _keep(states: FloatsOut, index: int, state: State, lanes: int) -> None:
    at = index * ENTRIES * lanes
    A, B, C, E, u, v, P, S = state
    store(states, at, A)
    store(states, at + lanes, B)
    store(states, at + 2 * lanes, C)
    store(states, at + 3 * lanes, E)
    store(states, at + 4 * lanes, u)
    store(states, at + 5 * lanes, v)
    store(states, at + 6 * lanes, P)
    store(states, at + 7 * lanes, S)


@inlined
def _recall(states: Floats, index: int, lanes: int) -> State:
    at = index * ENTRIES * lanes
    return (
        load(states, at, lanes),
        load(states, at + lanes, lanes),
        load(states, at + 2 * lanes, lanes),
        load(states, at + 3 * lanes, lanes),
        load(states, at + 4 * lanes, lanes),
        load(states, at + 5 * lanes, lanes),
        load(states, at + 6 * lanes, lanes),
        load(states, at + 7 * lanes, lanes),
    )


@inlined
def _keep_first_states(
    lanes: int, gaps: Strided, w: Strided, wy: Strided, inverse_lams: Floats, kept: FloatsOut
) -> None:
    """Run from the left, keeping each block's first state, and the one beyond the last gap.

    gaps[i] lies before point i.
    """
    inverse_lam = load(inverse_lams, 0, lanes)
    zero = 0.0 * inverse_lam
    state = (zero, zero, zero, zero, zero, zero, zero, zero)
    for start in range(0, len(w), _BLOCK):
        _keep(kept, start // _BLOCK, state, lanes)
        for i in range(max(start, 0), min(start + _BLOCK, len(w))):
            state = _advance(_observe(state, w[i], wy[i]), gaps[i + 1], inverse_lam)[0]
    _keep(kept, len(w) // _BLOCK + 1, state, lanes)


@inlined
def _filter_forward(
    lanes: int, gaps: Strided, w: Strided, wy: Strided, inverse_lams: Floats, out: FloatsOut
) -> None:
    """Run from the left for the likelihood.

    `out` gets three rows: the minimum of the penalised sum of squares, and (m, e) such that
    det(W + lam K) / det(lam K) is proportional to m CARRY^e, where K is the penalty.
    """
    inverse_lam = load(inverse_lams, 0, lanes)
    zero = 0.0 * inverse_lam
    state = (zero, zero, zero, zero, zero, zero, zero, zero)
    squares, product, carries = zero, zero + 1.0, zero
    for i in range(len(w)):
        E, P = state[3], state[6]
        state = _observe(state, w[i], wy[i])
        surprise = wy[i] * E - w[i] * P
        squares += if_less(0.0, E, surprise / state[3] * (surprise / (w[i] * E)), 0.0)
        state, d = _advance(state, gaps[i + 1], inverse_lam)
        product *= d
        carries += if_less(CARRY, product, 1.0, 0.0)
        product *= if_less(CARRY, product, 1 / CARRY, 1.0)
    store(out, 0, squares)
    store(out, lanes, product * state[3])
    store(out, 2 * lanes, carries)


@inlined
def _report(lanes: int, state: State, entries: FloatsOut, posterior: StridedRows, i: int) -> None:
    _keep(entries, 0, state, lanes)
    inverse = 1 / entries[3 * lanes]
    for row, entry in enumerate((6, 7, 2, 1, 0)):  # P, S, C, B, A
        if row < len(posterior):
            posterior[row, i] = entries[entry * lanes] * inverse


@inlined
def _filter_backward(
    lanes: int,
    gaps: Strided,
    w: Strided,
    wy: Strided,
    inverse_lams: Floats,
    kept: Floats,
    out: FloatsOut,
    posterior: StridedRows,
) -> None:
    """Run from the right, and join the two sides at each point.

    `out` gets three rows: the weighted sum of squared residuals, of the leverages, and of their
    complements. `posterior` gets, for the first lam, as many as it has room for of the rows
    f, f', var f, cov(f, f') and var f'.
    """
    block, entries = scratch(_BLOCK * ENTRIES * lanes, 0.0), scratch(ENTRIES * lanes, 0.0)
    inverse_lam, n = load(inverse_lams, 0, lanes), len(w)
    squares = spent = spare = 0.0 * inverse_lam
    right = _recall(kept, n // _BLOCK + 1, lanes)
    for start in range((n - 1) // _BLOCK * _BLOCK, -1, -_BLOCK):
        stop, left = min(start + _BLOCK, n), _recall(kept, start // _BLOCK, lanes)
        for i in range(max(start, 0), stop):
            _keep(block, i - start, left, lanes)
            left = _advance(_observe(left, w[i], wy[i]), gaps[i + 1], inverse_lam)[0]
        for i in range(stop - 1, start - 1, -1):
            others = _combine(_recall(block, i - start, lanes), right)
            whole = _observe(others, w[i], wy[i])
            inverse = 1.0 / whole[3]
            weighted_residual = (wy[i] * others[3] - w[i] * others[6]) * inverse
            squares = multiply_add(weighted_residual * (1 / w[i]), weighted_residual, squares)
            spent = multiply_add(w[i] * others[2], inverse, spent)
            spare = multiply_add(others[3], inverse, spare)
            if len(posterior):
                _report(lanes, whole, entries, posterior, i)
            right = _advance(_observe(right, w[i], wy[i]), gaps[i], inverse_lam)[0]
    store(out, 0, squares)
    store(out, lanes, spent)
    store(out, 2 * lanes, spare)


@functools.cache
def sweeper(lanes: int) -> Callable[..., None]:
    """The kernel for the three results of the last filter run, for each lam, `lanes` at a time."""

    @kernel
    def sweep(
        gaps: Strided,
        w: Strided,
        wy: Strided,
        lams: Strided,
        passes: int,
        kept: FloatsOut,
        out: FloatsOut,
        posterior: StridedRows,
    ) -> None:
        inverses, results = scratch(lanes, 0.0), scratch(3 * lanes, 0.0)
        for start in range(0, len(lams), lanes):
            count = min(lanes, len(lams) - start)
            for lane in range(lanes):
                lam = lams[start + min(lane, count - 1)]
                inverses[lane] = 1 / min(max(lam, LEAST_LAM), MOST_LAM)
            if passes & FORWARD:
                _keep_first_states(lanes, gaps, w, wy, inverses, kept)
            if passes == BOTH_WAYS:
                for i in range(ENTRIES * lanes):
                    kept[len(kept) - 1 - i] = 0.0
            if passes & BACKWARD:
                _filter_backward(lanes, gaps, w, wy, inverses, kept, results, posterior)
            if passes == LIKELIHOOD:
                _filter_forward(lanes, gaps, w, wy, inverses, results)
            for i in range(3 * count):
                out[3 * start + i] = results[i % 3 * lanes + i // 3]

    return sweep


def kept_length(sites: int, lanes: int) -> int:
    """The floats that a sweep needs in `kept`."""
    return ENTRIES * lanes * (sites // _BLOCK + 2)


@kernel
def remove_line(offsets: Floats, w: Floats, wy: FloatsOut) -> tuple[float, float]:
    """Take y's weighted line from wy, and return its level and slope. The offsets have mean 0."""
    weight = level = spread = slope = 0.0
    for i in range(len(w)):
        weight += w[i]
        level += wy[i]
    level /= weight
    for i in range(len(w)):
        wy[i] -= level * w[i]
        slope += wy[i] * offsets[i]
        spread += w[i] * offsets[i] * offsets[i]
    slope /= spread
    for i in range(len(w)):
        wy[i] -= slope * (w[i] * offsets[i])
    return level, slope


@kernel
def thin_out(x: Floats, least_gap: float, kept: IndicesOut) -> int:
    """Choose both ends of x and all between that keep their distance. Returns how many."""
    kept[0], count = 0, 1
    for i in range(1, len(x) - 1):
        if x[i] - x[kept[count - 1]] >= least_gap and x[len(x) - 1] - x[i] >= least_gap:
            kept[count] = i
            count += 1
    kept[count] = len(x) - 1
    return count + 1


@kernel
def hermite_to_bspline(
    x: Floats, unit: float, kept: Indices, f: Floats, slopes: Floats, c: FloatsOut, j0: int, j1: int
) -> None:
    """The coefficients of the C2 cubic at the knots x[kept[j0:j1]], from f and f' per `unit` of x.

    Each is extrapolated from the inner Bezier points of the longer interval beside its knot.
    The two outermost, which are f at the ends, are left to the caller.
    """
    n = len(kept)
    for j in range(j0, j1):
        before, here, after = kept[max(j - 1, 0)], kept[j], kept[min(j + 1, n - 1)]
        left, right = x[before] - x[here], x[after] - x[here]
        # Which side is longer is a coin toss, so it is chosen without a branch.
        other = before + (after - before) * (right > -left)
        long, short = if_less(-left, right, right, left), if_less(-left, right, left, right)
        third = long / (3 * unit)
        near, far = f[here] + third * slopes[here], f[other] - third * slopes[other]
        c[j + 1] = near + short / long * (far - near)

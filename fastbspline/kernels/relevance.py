"""The steps of sequential sparse Bayesian learning (Tipping and Faul, 2003), for several outputs.

Feature i has unit length. In output j its weight has the variance gain[j] * v[i] * noise[j], and
v[i] = 0 leaves it out of the model. With C = I + gain Phi V Phi', each output keeps

    S[i] = phi_i' C^-1 phi_i     Q[i] = phi_i' C^-1 y     quadratic = y' C^-1 y

and the mean mu and covariance sigma (in units of the noise) of the weights in the model. A step
changes one v[i], which changes all of these by rank one. The noise is always quadratic / count.

`outputs` holds a block for each output: gain, quadratic, S, Q, mu, sigma. `gram` holds some rows
of Phi'Phi, and slots[i] is the place of row i, or -1. `model` is its own length, then the features.
"""

import math

from fastbspline.kernels.primitives import multiply_add
from fastbspline.kernels.vectors import add_multiple
from fastbspline.runtime.compile import Floats, FloatsOut, Indices, IndicesOut, inlined, kernel

#: Why `take_steps` returned.
CONVERGED, OUT_OF_STEPS, NEEDS_ROWS = range(3)
#: The most that gain * v may be. It bounds the condition number of the weights' precision.
GREATEST_VARIANCE = 1e11

_GAIN, _QUADRATIC, _HEAD = range(3)
_SCORING_ROUNDS = 4
# A step that needs no new row of the Gram matrix is taken if it gains this share of the best.
_GOOD_ENOUGH = 0.2
# Below the first, S is rounding. Below the second, the model spans a new feature already.
_ROUNDING, _SPANNED = 1e-14, 2 / GREATEST_VARIANCE
_QUIETEST = 1e-16


@inlined
def _combine_rows(
    gram: Floats, slots: Indices, features: Indices, factors: Floats, out: FloatsOut
) -> None:
    """out = sum_a factors[a] gram[features[a]], with four rows to each pass over it."""
    m, whole = len(out), len(factors) - len(factors) % 4
    out[:] = 0.0
    for a in range(0, whole, 4):
        r0, r1 = gram[slots[features[a]] * m :], gram[slots[features[a + 1]] * m :]
        r2, r3 = gram[slots[features[a + 2]] * m :], gram[slots[features[a + 3]] * m :]
        f0, f1, f2, f3 = factors[a], factors[a + 1], factors[a + 2], factors[a + 3]
        for i in range(m):
            out[i] += multiply_add(f0, r0[i], f1 * r1[i]) + multiply_add(f2, r2[i], f3 * r3[i])
    for a in range(whole, len(factors)):
        add_multiple(factors[a], gram[slots[features[a]] * m :][:m], out)


@inlined
def _left_out(
    block: Floats, m: int, room: int, i: int, at: int, v: float, count: int
) -> tuple[float, float]:
    """t = gain s and rho = q^2 / (s noise), where s and q are S and Q without feature i."""
    s, q, g = block[_HEAD + i], block[_HEAD + m + i], block[_GAIN] * v
    if at >= 0:
        variance = block[_HEAD + 2 * m + room + at * (room + 1)]
        # Each form cancels where the other does not.
        if variance < 0.5 * g:
            s, q = 1 / variance - 1 / g, block[_HEAD + 2 * m + at] / variance
        else:
            s, q = s / (1 - g * s), q / (1 - g * s)
    if not s > (_ROUNDING if at >= 0 else _SPANNED):
        return block[_GAIN] * _ROUNDING, 0.0
    return block[_GAIN] * s, q * q * count / (s * max(block[_QUADRATIC], _QUIETEST))


@inlined
def _best_variance(t: Floats, rho: Floats, v: float, cap: float) -> float:
    """Fisher scoring for one v: a weighted mean of what each output would choose alone."""
    if len(t) == 1:
        return min(max((rho[0] - 1) / t[0], 0.0), cap)
    for attempt in range(_SCORING_ROUNDS):
        above = below = 0.0
        for j in range(len(t)):
            # A new feature starts from infinity, since 0 may be a lesser maximum of its own.
            weight = 1.0 if attempt == 0 and v == 0 else (t[j] / (1 + v * t[j])) ** 2
            above, below = above + weight * (rho[j] - 1) / t[j], below + weight
        v = min(max(above / below, 0.0), cap)
    return v


@inlined
def _rise(t: Floats, rho: Floats, old: float, new: float) -> float:
    """The change in log evidence from moving one v."""
    total, product = 0.0, 1.0
    for j in range(len(t)):
        before, after = 1 + old * t[j], 1 + new * t[j]
        total += rho[j] * (new - old) * t[j] / (before * after)
        # One logarithm serves as many outputs as a product can hold.
        product *= after / before
        if not 1e-200 < product < 1e200:
            total, product = total - math.log(product), 1.0
    return (total - math.log(product)) / 2


@inlined
def _bound_rises(outputs: Floats, width: int, count: int, charge: float, out: FloatsOut) -> None:
    """The most that each feature could offer by entering, in a loop that vectorises.

    An output alone would gain (rho - 1 - log(rho)) / 2, which is at most (rho - 1)^2 / 4.
    """
    m, length = len(out), len(outputs) // width
    out[:] = -charge
    for j in range(width):
        s, q = outputs[j * length + _HEAD :], outputs[j * length + _HEAD + m :]
        precision = count / max(outputs[j * length + _QUADRATIC], _QUIETEST)
        for i in range(m):
            excess = precision * q[i] * q[i] / s[i] - 1
            out[i] += excess * excess / 4 if (excess > 0) & (s[i] > _SPANNED) else 0.0


@inlined
def _update(
    block: FloatsOut,
    room: int,
    gram: Floats,
    slots: Indices,
    model: Indices,
    column: Floats,
    kappa: float,
    amount: float,
    e: FloatsOut,
) -> None:
    """sigma += kappa column column' and mu += kappa amount column, with all that follows."""
    m, size = len(slots), len(column)
    _combine_rows(gram, slots, model[1:], column, e)
    for a in range(size):
        row = _HEAD + 2 * m + room * (1 + a)
        add_multiple(kappa * column[a], column, block[row : row + size])
    add_multiple(kappa * amount, column, block[_HEAD + 2 * m : _HEAD + 2 * m + size])
    add_multiple(-kappa * amount, e, block[_HEAD + m : _HEAD + 2 * m])
    s = block[_HEAD : _HEAD + m]
    for i in range(m):
        s[i] -= kappa * e[i] * e[i]
    block[_QUADRATIC] -= kappa * amount * amount


@inlined
def _entering_column(
    block: FloatsOut, m: int, room: int, products: Floats, model: Indices, column: FloatsOut
) -> None:
    """The last feature less its regression on the others, for which a place is cleared."""
    last, sigma = len(column) - 1, block[_HEAD + 2 * m + room :]
    column[:] = 0.0
    for a in range(last):
        add_multiple(-products[model[1 + a]], sigma[a * room : a * room + last], column)
    column[last], block[_HEAD + 2 * m + last] = 1.0, 0.0
    for a in range(last + 1):
        sigma[a * room + last] = sigma[last * room + a] = 0.0


@inlined
def _move_last_to(block: FloatsOut, m: int, room: int, at: int, last: int) -> None:
    mu, sigma = block[_HEAD + 2 * m :], block[_HEAD + 2 * m + room :]
    mu[at] = mu[last]
    for a in range(last + 1):
        sigma[at * room + a] = sigma[last * room + a]
    for a in range(last):
        sigma[a * room + at] = sigma[a * room + last]


@inlined
def _set_variance(
    outputs: FloatsOut,
    width: int,
    gram: Floats,
    slots: Indices,
    model: IndicesOut,
    places: IndicesOut,
    v: FloatsOut,
    i: int,
    new: float,
    work: FloatsOut,
) -> None:
    """Add, re-estimate or delete feature i."""
    m, room, length, old = len(v), len(model) - 1, len(outputs) // width, v[i]
    if old == 0:
        places[i], model[1 + model[0]] = model[0], i
        model[0] += 1
    at, size = int(places[i]), int(model[0])
    column, e = work[m : m + size], work[:m]
    for j in range(width):
        block = outputs[j * length : (j + 1) * length]
        gain = block[_GAIN]
        if old == 0:
            _entering_column(block, m, room, gram[slots[i] * m :], model, column)
            kappa, amount = 1 / (1 / (gain * new) + block[_HEAD + i]), block[_HEAD + m + i]
        else:
            for a in range(size):
                column[a] = block[_HEAD + 2 * m + room * (1 + at) + a]
            kappa = -1 / (column[at] + gain * old * new / (old - new))
            amount = block[_HEAD + 2 * m + at]
        _update(block, room, gram, slots, model, column, kappa, amount, e)
        if new == 0:
            _move_last_to(block, m, room, at, size - 1)
    v[i] = new
    if new == 0:
        model[1 + at], places[model[size]] = model[size], at
        model[0], places[i] = size - 1, -1


@kernel
def take_steps(
    outputs: FloatsOut,
    width: int,
    gram: Floats,
    slots: Indices,
    model: IndicesOut,
    places: IndicesOut,
    v: FloatsOut,
    rises: FloatsOut,
    work: FloatsOut,
    charges: Floats,
    count: int,
    tolerance: float,
    steps: int,
) -> tuple[int, int]:
    """Take up to `steps` steps, each of about the greatest rise. Returns why it ends, and how many.

    places[i] is the place of feature i in the model, or -1. A feature that joins k others pays
    charges[k]. `rises` is left holding what each feature offered, or a bound on that if
    another offered more. `work` has room for the features, the model and twice the outputs.
    """
    m, room, length = len(v), len(model) - 1, len(outputs) // width
    t, rho = work[m + room : m + room + width], work[m + room + width : m + room + 2 * width]
    cap = math.inf
    for j in range(width):
        cap = min(cap, GREATEST_VARIANCE / outputs[j * length + _GAIN])
    step = 0
    while True:
        best = ready = target = 0.0
        chosen = -1
        _bound_rises(outputs, width, count, charges[model[0]], rises)
        for i in range(m):
            if v[i] == 0 and rises[i] <= ready:
                continue
            for j in range(width):
                t[j], rho[j] = _left_out(outputs[j * length :], m, room, i, places[i], v[i], count)
            new = _best_variance(t, rho, v[i], cap)
            rise = 0.0 if new == v[i] else _rise(t, rho, v[i], new)
            if v[i] == 0:
                rise -= charges[model[0]]
            else:
                # A useless feature goes, however little that gains.
                leaving = _rise(t, rho, v[i], 0.0) + charges[model[0] - 1]
                if new == 0 or leaving > max(rise, 0.0):
                    new, rise = 0.0, max(leaving, 0.0) + 2 * tolerance
            rises[i], best = rise, max(best, rise)
            if rise > ready and slots[i] >= 0:
                ready, chosen, target = rise, i, new
        if not best > tolerance:
            return CONVERGED, step
        if step == steps:
            return OUT_OF_STEPS, step
        if ready < _GOOD_ENOUGH * best:
            return NEEDS_ROWS, step
        _set_variance(outputs, width, gram, slots, model, places, v, chosen, target, work)
        step += 1

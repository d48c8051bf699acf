"""Composite Gauss rules on an interval or a box, refined until they resolve an integrand.

`scipy.integrate` returns sums, one point at a time. Projection needs the nodes themselves, to
solve a least-squares problem on them, and calls its integrand on whole arrays.

A cell's error is the difference between its Gauss rule and a Lobatto rule of the same degree. The
latter has nodes at the cell's ends, so no jump can hide beyond the outermost node. Cells are held
in an array of shape (count, ndim, 2).
"""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers

#: Maps points of shape (n, ndim) to values of shape (n, m).
Integrand = Callable[[Floats], Numbers]

# Errors relative to the integral of the magnitude: the aim, and the most that passes in silence.
_AIM, _ACCEPTED = 1e-13, 1e-8
_MOST_ROUNDS = 300
# Refinement may spend this many points, beyond a few passes over the cells that it starts from.
_MOST_POINTS = 2**22
_POINTS_AT_ONCE = 2**13
_FIRST_CELLS = {1: 16, 2: 4, 3: 2}
_NODES = {1: 12, 2: 8, 3: 6}


class QuadratureWarning(RuntimeWarning):
    """An integral did not converge."""


class Quadrature(NamedTuple):
    """Nodes of shape (n, ndim) and their weights."""

    points: Floats
    weights: Floats
    converged: bool


def adapt(
    integrand: Integrand, box: Floats, breaks: Sequence[Floats] = (), noise: float = 0.0
) -> Quadrature:
    """A rule on `box` for each column of `integrand`. It warns if there is none within reach.

    `breaks` holds, for each axis, the places where the integrand is known not to be smooth.
    Errors are judged against the integral of a column's magnitude. `noise` is the share of that
    which rounding leaves uncertain, if the caller knows it to be large.
    """
    # Far from the origin, the rounding of the nodes themselves limits any rule.
    grain = float((np.spacing(np.abs(box).max(axis=1)) / (box[:, 1] - box[:, 0])).max())
    aim, accepted = max(_AIM, grain), max(_ACCEPTED, 100 * grain, 100 * noise)
    with np.errstate(over="ignore", invalid="ignore"):
        cells, shares = _refine(integrand, box, _first_cells(box, breaks), aim, accepted)
    if not (converged := bool(shares.sum() <= accepted)):
        warnings.warn(
            f"the quadrature did not converge: its relative error is about {shares.sum():.1e}, "
            f"most of all near {_worst_place(cells, shares)}. The integrand may be singular, noisy "
            "or rapidly oscillating there. Narrow the domain, or use InnerProduct.sampled with "
            "nodes and weights of your own.",
            QuadratureWarning,
            stacklevel=4,
        )
    cells = cells[np.lexsort(cells[:, ::-1, 0].T)]
    points, weights = _place(box, cells)
    return Quadrature(points.reshape(-1, len(box)), weights.ravel(), converged)


def is_within_reach(breaks: Sequence[Floats]) -> bool:
    """Whether the grid of those breaks takes at most half the points that refinement may."""
    cells = math.prod(len(np.unique(known)) + 1 for known in breaks)
    return cells * _points_a_cell(len(breaks)) <= _MOST_POINTS // 2


def _refine(
    integrand: Integrand, box: Floats, cells: Floats, aim: float, accepted: float
) -> tuple[Floats, Floats]:
    """Halve the worst cells while that helps. Also gives each one's relative error on each axis."""
    errors, sizes = _estimate(integrand, box, cells)
    if not np.isfinite(errors).all():
        raise ValueError(
            f"the integrand overflows near {_worst_place(cells, errors)}. Rescale it, or x."
        )
    most = 4 * len(cells) + _MOST_POINTS // (2 * _points_a_cell(len(box)))
    best, count_at_best = np.inf, len(cells)
    for _ in range(_MOST_ROUNDS):
        shares = _shares(errors, sizes)
        if (error := shares.sum()) < best / 2:
            best, count_at_best = error, len(cells)
        # An error that three times the cells have not halved is the integrand's own noise.
        if error <= aim or (error <= accepted and len(cells) > 3 * count_at_best):
            break
        shares[~_can_halve(cells)] = 0
        worst = shares.max(axis=1)
        split = worst > max(aim / shares.size, 1e-3 * worst.max())
        if not split.any() or len(cells) + split.sum() > most:
            break
        halves = _halve(cells[split], shares[split].argmax(axis=1))
        new = (halves, *_estimate(integrand, box, halves))
        if not np.isfinite(new[1]).all():
            break
        cells, errors, sizes = (
            np.concatenate([old[~split], added])
            for old, added in zip((cells, errors, sizes), new, strict=True)
        )
    return cells, _shares(errors, sizes)


def _shares(errors: Floats, sizes: Floats) -> Floats:
    shares: Floats = (errors / np.maximum(sizes.sum(axis=0), 1e-300)).max(axis=2, initial=0)
    return shares


def _worst_place(cells: Floats, errors: Floats) -> str:
    cell = cells[errors.reshape(len(cells), -1).max(axis=1).argmax()]
    return "x = " + ", ".join(f"{x:.6g}" for x in cell.mean(axis=1))


def _points_a_cell(ndim: int) -> int:
    return int((ndim + 1) * _NODES.get(ndim, 4) ** ndim)


def _first_cells(box: Floats, breaks: Sequence[Floats]) -> Floats:
    """The grid of the known breaks and a few more, so that a narrow feature is noticed."""
    edges = [np.linspace(lo, hi, _FIRST_CELLS.get(len(box), 1) + 1) for lo, hi in box]
    for axis, known in enumerate(breaks):
        inside = known[(known > box[axis, 0]) & (known < box[axis, 1])]
        gaps = np.diff(np.sort(np.append(inside, box[axis])))
        if gaps.max() < 2 * (edges[axis][1] - edges[axis][0]) and len(inside):
            edges[axis] = box[axis]
        edges[axis] = np.append(edges[axis], inside)
    edges = [np.unique(edge) for edge in edges]
    counts = [len(edge) - 1 for edge in edges]
    require_memory(
        int(np.prod(counts, dtype=object)) * _points_a_cell(len(box)) * 4 * len(box),
        f"a quadrature rule in {len(box)} dimensions",
        "Use InnerProduct.sampled.",
    )
    index = np.indices(counts).reshape(len(box), -1, 1) + np.arange(2)
    return np.stack([edge[at] for edge, at in zip(edges, index, strict=True)], axis=1)


def _can_halve(cells: Floats) -> Numbers:
    wide: Numbers = cells[..., 1] - cells[..., 0] > 8 * np.spacing(np.abs(cells).max(axis=2))
    return wide


def _halve(cells: Floats, axes: Numbers) -> Floats:
    left, right, each = cells.copy(), cells.copy(), np.arange(len(cells))
    left[each, axes, 1] = right[each, axes, 0] = cells[each, axes].mean(axis=1)
    return np.concatenate([left, right])


def _estimate(integrand: Integrand, box: Floats, cells: Floats) -> tuple[Floats, Floats]:
    """Each cell's error along each axis, and its integral of the magnitude, for each column."""
    errors, sizes = [], []
    step = max(_POINTS_AT_ONCE // _points_a_cell(len(box)), 1)
    for start in range(0, len(cells), step):
        rules = [_place(box, cells[start : start + step], axis) for axis in range(-1, len(box))]
        points = np.concatenate([nodes for nodes, _ in rules], axis=1)
        values = integrand(points.reshape(-1, len(box))).reshape(*points.shape[:2], -1)
        parts = np.split(values, np.cumsum([w.shape[1] for _, w in rules[:-1]]), axis=1)
        sums = [(w[:, None] @ part)[:, 0] for (_, w), part in zip(rules, parts, strict=True)]
        errors.append(np.abs(np.stack(sums[1:], axis=1) - sums[0][:, None]))
        sizes.append((rules[0][1][:, None] @ np.abs(parts[0]))[:, 0])
    return np.concatenate(errors), np.concatenate(sizes)


def _place(box: Floats, cells: Floats, checked_axis: int = -1) -> tuple[Floats, Floats]:
    """The nodes and weights of each cell: Gauss's, but for the rule that checks one axis."""
    count, ndim = cells.shape[:2]
    points, weights = np.empty((count, 1, 0)), np.ones((count, 1))
    for axis in range(ndim):
        lo, hi = cells[:, axis, :1], cells[:, axis, 1:]
        kind = np.zeros(count, int)
        if ndim == 1:
            kind[lo[:, 0] == box[0, 0]], kind[hi[:, 0] == box[0, 1]] = 1, 2
        shares, masses = _unit_rules(_NODES.get(ndim, 4), axis == checked_axis)
        # Nodes stay off the ends, where the integrand may jump or have no value.
        x = np.clip(lo + (hi - lo) * shares[kind], np.nextafter(lo, hi), np.nextafter(hi, lo))
        across = np.tile(x, weights.shape[1])[..., None]
        points = np.concatenate([points.repeat(x.shape[1], axis=1), across], axis=2)
        weights = (weights[:, :, None] * ((hi - lo) * masses[kind])[:, None]).reshape(count, -1)
    return points, weights


def rule_at_roots(n: int, *factors: float) -> tuple[Floats, Floats]:
    """Nodes and weights on (-1, 1), at the roots of a combination of P_(n-1), P_n and P_(n+1)."""
    legendre = np.polynomial.legendre
    nodes = legendre.legroots(np.r_[np.zeros(n - 1), factors]).real
    return nodes, np.linalg.solve(legendre.legvander(nodes, n).T, 2 * np.eye(n + 1)[0])


@functools.cache
def _unit_rules(n: int, checking: bool) -> tuple[Floats, Floats]:
    """Nodes and weights on (0, 1) for an inner cell, the first cell and the last.

    At an end of the interval x = u^2, which makes sqrt(x) and 1 / sqrt(x) smooth in u. The check
    there is Radau's rule, which has no node at that end.
    """
    gauss = np.polynomial.legendre.leggauss(n)
    (inner, masses), (outer, end_masses) = (
        (rule_at_roots(n, -1, 0, 1), rule_at_roots(n, 0, -1, 1)) if checking else (gauss, gauss)
    )
    # The slight shift keeps the middle node off a round number, such as 0 in sin(x) / x.
    inner = np.clip((inner + 1) / 2 + checking * 2.0**-50, 2.0**-52, 1 - 2.0**-52)
    u = np.minimum((outer + 1) / 2, 1 - 2.0**-52)
    end_masses = end_masses * u
    return np.stack([inner, u**2, 1 - u[::-1] ** 2]), np.stack(
        [masses / 2, end_masses, end_masses[::-1]]
    )

"""The sparse optimiser: one prior variance a feature, by marginal likelihood, most of them zero."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fastbspline.kernels.relevance import CONVERGED, GREATEST_VARIANCE, NEEDS_ROWS, take_steps
from fastbspline.regression.progress import Advance
from fastbspline.regression.reduction import Reduced
from fastbspline.regression.scales import divisors, shuffled, squared_norms
from fastbspline.runtime.compile import Floats

# A rise in log evidence below this, for each output, is not worth a step.
# Features that are alike trade variance in many small steps, which change no prediction.
_TOLERANCE, _TOLERANCE_IF_ALIKE = 1e-3, 1e-2
_FEWEST_STEPS_A_ROUND = 200
_STRAINED = GREATEST_VARIANCE / 1000
_STEPS_A_LEAP, _OPTIMISM = 40, 100
# The rise in log evidence for which the far side of a leap is preferred, or a list renewed.
_WORTH_A_LEAP = 3.0
# One pass over the features gives this many rows of their Gram matrix at the price of five.
_ROWS_A_FETCH = 24
_CHEAP_PRODUCTS = 2**22
# The length of the first shortlist, and the least that each later one adds to the support.
_SHORTLIST, _NEWCOMERS = 512, 256
# Up to so many features, one symmetric product costs less than the rows that a search asks for.
_WHOLE_GRAM = 768


class Selection(NamedTuple):
    support: NDArray[np.intp]
    #: Divided by these, the features kept have weights of equal prior variance.
    unit: Floats
    steps: int
    converged: bool
    #: Whether the weights cancel so heavily that rounding may have ended the search.
    strained: bool


class _Summit(NamedTuple):
    score: float
    v: Floats
    gains: Floats
    converged: bool


class _GramRows:
    """The rows of the Gram matrix of unit-length features that have been asked for."""

    def __init__(self, features: Floats, norms: Floats) -> None:
        self._features, self._norms = features, norms
        self.slots = np.full(len(norms), -1, np.int32)
        self.rows, self._filled = np.empty((0, len(norms))), 0
        if len(norms) <= _WHOLE_GRAM:
            self.rows = features.T @ features
            self.rows *= 1 / norms
            self.rows *= 1 / norms[:, None]
            self.slots[:] = np.arange(len(norms))

    def fetch(self, merits: Floats) -> None:
        """Add the missing rows of greatest merit."""
        missing = np.flatnonzero(self.slots < 0)
        count = max(_ROWS_A_FETCH, _CHEAP_PRODUCTS // self._features.size)
        self.require(missing[np.argsort(-merits[missing], kind="stable")[:count]])

    def require(self, features: NDArray[np.intp]) -> None:
        """Add the rows of those features, where they are missing."""
        wanted = features[self.slots[features] < 0]
        if len(wanted) == 0:
            return
        start, self._filled = self._filled, self._filled + len(wanted)
        if self._filled > len(self.rows):
            grown = np.empty((min(2 * self._filled, len(self.slots)), len(self.slots)))
            grown[:start], self.rows = self.rows[:start], grown
        chosen = self._features[:, wanted] / self._norms[wanted]
        self.rows[start : self._filled] = chosen.T @ self._features / self._norms
        self.slots[wanted] = np.arange(start, self._filled)


class _Search:
    """The state that `take_steps` works on, with features and targets scaled to unit length."""

    def __init__(self, data: Reduced, tolerance: float, max_iter: int, advance: Advance) -> None:
        norms, totals = data.norms, squared_norms(data.targets.T) + data.leftover
        self._data, self._norms, self._own = data, divisors(norms), (norms > 0) * 1.0
        # A constant output has no say in the support.
        (self._live,) = totals.nonzero()
        targets = data.targets[:, self._live] / np.sqrt(totals[self._live])
        self._moments = targets.T @ data.features / self._norms
        self._gram = _GramRows(data.features, self._norms)
        self._count = data.rows - (data.centre is not None)
        self.v, self.gains = np.zeros(len(norms)), np.ones(len(self._live))
        self._rises = np.empty(len(norms))
        self._tolerance_each, self.tolerance = tolerance, tolerance * len(self._live)
        self.steps, self._max_iter, self._advance = 0, max_iter, advance

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.v))

    @property
    def steps_left(self) -> int:
        return self._max_iter - self.steps

    def kept(self) -> tuple[NDArray[np.intp], Floats]:
        """The support and the unit of a `Selection`."""
        (support,) = self.v.nonzero()
        return support, self._norms[support] / np.sqrt(self.v[support])

    def refit_gains(self) -> None:
        """Let each output choose its own ratio of signal to noise. One output needs none."""
        if len(self.gains) > 1 and self.v.any():
            self.v /= self.v.max()
            support, unit = self.kept()
            gains = self._data.keeping(support).posterior(unit).variances.gain
            # An output that looks like noise so far keeps enough gain to ask for features later.
            self.gains = gains[self._live].clip(1, GREATEST_VARIANCE)

    def restart(self, steps: int) -> float:
        """Compute the state afresh, with room for that many steps. Returns the log evidence."""
        (support,), m = self.v.nonzero(), len(self.v)
        size, room = len(support), min(len(support) + steps, m)
        self._model = np.zeros(1 + room, np.int32)
        self._model[0], self._model[1 : 1 + size] = size, support
        self._places = np.full(m, -1, np.int32)
        self._places[support] = np.arange(size)
        self._outputs = np.zeros((len(self.gains), 2 + 2 * m + room + room**2))
        self._gram.require(support)
        rows, evidence = self._gram.rows.take(self._gram.slots[support], 0), 0.0
        for block, gain, moments in zip(self._outputs, self.gains, self._moments, strict=True):
            head, s, q, rest = (
                block[:2],
                block[2 : 2 + m],
                block[2 + m : 2 + 2 * m],
                block[2 + 2 * m :],
            )
            mu, sigma = rest[:room], rest[room:]
            root, log_det = _covariance_root(rows.take(support, 1), gain * self.v[support])
            along, z = root @ rows, root @ moments[support]
            head[:], mu[:size] = (gain, 1 - z @ z), z @ root
            s[:], q[:] = self._own - squared_norms(along.T), moments - z @ along
            sigma.reshape(room, room)[:size, :size] = root.T @ root
            evidence -= (log_det + self._count * math.log(max(head[1], 1e-16))) / 2
        return evidence

    def step(self, charges: Floats, steps: int, optimism: int = 1) -> tuple[bool, int]:
        """Whether the search converged within that many steps, and how many it took.

        The noise is taken to be `optimism` times less than it looks.
        """
        width, gram, taken = len(self.gains), self._gram, 0
        work = np.empty(len(self.v) + len(self._model) + 2 * width)
        while True:
            state = self._outputs.ravel(), width, gram.rows.ravel(), gram.slots, self._model
            arrays = self._places, self.v, self._rises, work, charges
            limits = self._count * optimism, self.tolerance, steps - taken
            status, more = take_steps(*state, *arrays, *limits)
            taken += more
            if status != NEEDS_ROWS:
                self.steps += taken
                self._advance(taken, f"{self.size} kept")
                return status == CONVERGED, taken
            gram.fetch(self._rises)

    def offers(self, charges: Floats) -> Floats:
        """How much a step in each feature would raise the log evidence, or a bound on that."""
        self.restart(0)
        self.step(charges, 0)
        return self._rises

    def among(self, features: NDArray[np.intp]) -> _Search:
        """This search, continued with only those features, which include the support."""
        part = _Search(
            self._data.keeping(features), self._tolerance_each, self._max_iter, self._advance
        )
        part.v, part.gains, part.steps = self.v[features], self.gains, self.steps
        return part

    def climb(self, charges: Floats) -> _Summit:
        """Step until the evidence less the charges stops rising, or the steps run out.

        Steps come in rounds. Each begins with a fresh factorisation, so rounding does not build up.
        """
        best, longest, taken = _Summit(-np.inf, self.v, self.gains, True), self._max_iter, 0
        while True:
            allowed = min(max(_FEWEST_STEPS_A_ROUND, 2 * self.size), longest, self.steps_left)
            self.refit_gains()
            score = self.restart(allowed) - charges[: self.size].sum()
            if not score > best.score - self.tolerance:
                # The last round followed rounding errors. Shorter ones gather fewer.
                if taken <= 1:
                    return best
                self.v, self.gains, longest = best.v.copy(), best.gains, max(taken // 4, 1)
                allowed = min(longest, self.steps_left)
                self.restart(allowed)
            else:
                stalled = score < best.score + self.tolerance
                best = _Summit(score, self.v.copy(), self.gains, True)
                if stalled:
                    return best
                # Short rounds are dear, and rounding errors come only in patches.
                longest = min(2 * longest, self._max_iter)
            finished, taken = self.step(charges, allowed)
            if taken == 0:
                return best._replace(converged=finished)

    def leap(self) -> None:
        """Take on features as if there were little noise.

        Features that help only together, as wide kernels do by cancelling, never enter one by one.
        """
        steps = min(_STEPS_A_LEAP, self.steps_left)
        # With as many features as rows the noise vanishes, and then every feature looks needed.
        crowded = 2 * np.arange(len(self.v) + 1) >= self._count
        self.restart(steps)
        self.step(np.where(crowded, np.inf, 0.0), steps, _OPTIMISM)


def select(
    data: Reduced, parsimony: bool, alike: bool, max_iter: int, advance: Advance
) -> Selection:
    """Add, re-estimate and delete one feature at a time while the marginal likelihood rises.

    That alone keeps a third of all useless features, by chance. With `parsimony` the support has a
    prior too, under which each of its sizes is as likely as any other. So a feature that joins k
    of m must raise the log evidence by log((m - k) / (k + 1)), where that is positive.

    Features that are `alike`, as the columns of a kernel matrix are, can stand in for each other.
    Many of those are searched by shortlists, until a new list gains little.
    """
    search = _Search(data, _TOLERANCE_IF_ALIKE if alike else _TOLERANCE, max_iter, advance)
    sizes = np.arange(data.features.shape[1] + 1)
    charges = parsimony * np.log(np.maximum(sizes[::-1] / (sizes + 1), 1))
    is_long = alike and len(search.v) > 1.5 * _SHORTLIST and len(search.gains) > 0
    best = _ascend_by_shortlists(search, charges) if is_long else _ascend(search, charges)
    search.v = best.v
    strained = best.v.max(initial=0) * best.gains.max(initial=0) > _STRAINED
    return Selection(*search.kept(), search.steps, best.converged, bool(strained))


def _ascend(search: _Search, charges: Floats) -> _Summit:
    """Climb, and leap from each summit until that finds none much higher."""
    best = _Summit(-np.inf, search.v, search.gains, True)
    while len(search.gains):
        summit = search.climb(charges)
        if not summit.score > best.score + _WORTH_A_LEAP:
            break
        best = summit
        if not best.converged:
            break
        search.v, search.gains = best.v.copy(), best.gains
        search.leap()
    return best


def _ascend_by_shortlists(search: _Search, charges: Floats) -> _Summit:
    """Ascend among a sample of the features, then among those kept and those that offer most.

    A step then costs the length of the list, and only the features kept meet all the others.
    """
    listed, score = shuffled(len(search.v))[:_SHORTLIST], -np.inf
    while True:
        part = search.among(listed)
        best = _ascend(part, charges)
        search.v[listed], search.gains, search.steps = best.v, best.gains, part.steps
        was_everything = len(listed) == len(search.v)
        if was_everything or not best.converged or best.score < score + _WORTH_A_LEAP:
            break
        offers, score = search.offers(charges), best.score
        offers[search.v > 0] = np.inf
        listed = np.argsort(-offers, kind="stable")[: search.size + max(_NEWCOMERS, search.size)]
    return best._replace(v=search.v)


def _covariance_root(gram: Floats, prior: Floats) -> tuple[Floats, float]:
    """W with ``W'W = (gram + 1 / prior)^-1``, and ``log det(I + prior gram)``. Spoils `gram`."""
    if len(prior) == 0:
        return gram, 0.0
    gram.flat[:: len(prior) + 1] += 1 / prior
    factor, failed = lapack.dpotrf(gram, lower=1)
    if failed:
        return np.zeros_like(gram), np.inf
    log_det = np.log(factor.diagonal() ** 2 * prior).sum()
    return lapack.dtrtri(factor, lower=1)[0], float(log_det)

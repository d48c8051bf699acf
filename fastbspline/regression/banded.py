"""The evidence and the posterior on a local basis, at a cost that is linear in its size."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import eye_array

from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.band import layout_of
from fastbspline.fitting.covariance import Covariance
from fastbspline.fitting.system import System, Trial, log_determinant, rank_tolerance
from fastbspline.fitting.triangle import Triangle, inverse_norm
from fastbspline.regression.design import spans_constant, triangle_on
from fastbspline.regression.evidence import (
    Variances,
    fit_variances,
    maximum_likelihood,
    remove_offset,
)
from fastbspline.regression.inputs import is_flat, undetermined
from fastbspline.regression.posterior import Features, Posterior
from fastbspline.runtime.compile import Floats

# Eigenvalues below this share of the largest can add no further maximum that matters.
_SPAN = 1e-3


@dataclass(frozen=True)
class _BandSpread:
    """One covariance an output, each in units of its noise."""

    covariances: list[Covariance]
    noise: Floats

    def __call__(self, features: Features, joint: bool) -> Floats:
        if joint:
            columns = features.T.toarray()
            each = [features @ covariance.times(columns) for covariance in self.covariances]
        else:
            each = [covariance.variances_of(features) for covariance in self.covariances]
        spread: Floats = np.stack(each, axis=-1) * self.noise
        return spread


class _BandEvidence:
    """The `Evidence` of a triangle: each gain is a ridge fit, of y and of a constant at once."""

    def __init__(self, triangle: Triangle, centre: bool, intercept: bool) -> None:
        self._system = System(triangle, [eye_array(len(triangle.r), format="csr")])
        self._intercept, self._rows = intercept, triangle.row_count
        shift, self._scale = triangle.units.levels
        self.level, self._shift = shift * centre, shift * (not centre)
        self._leftover = triangle.squares * self._scale**2
        self.count = self._rows - intercept
        self.totals = self._squares(triangle.targets)[2]
        greatest = float(self._system.grams[0, :, 0].max()) or 1.0
        self.extent = _SPAN * greatest, greatest
        self._known: dict[float, Floats] = {}

    def terms(self, output: int, gains: Floats) -> tuple[Floats, Floats]:
        for gain in gains:
            if gain not in self._known:
                trial = self._trial(gain)
                _, weight, squares = self._squares(trial.residuals)
                log_det = log_determinant(trial) + self._system.size * math.log(gain)
                log_det += math.log(weight / self._rows) if self._intercept else 0.0
                self._known[gain] = np.append(squares, log_det)
        known = np.array([self._known[gain] for gain in gains])
        return known[:, -1], known[:, output]

    def posterior(self, basis: LocalBasis, variances: Variances) -> Posterior:
        positions, parts, covariances = layout_of(basis).positions, [], []
        for output, gain in enumerate(variances.gain):
            trial = self._trial(gain)
            offsets, weight, _ = self._squares(trial.residuals)
            solution = trial.solution if positions is None else trial.solution[positions]
            of_ones = solution[:, -1] * self._intercept
            coef = self._of_y(solution)[:, output] - offsets[output] * of_ones
            parts.append((coef, offsets[output], of_ones, weight))
            covariances.append(Covariance(basis, trial.r, positions))
        coef, offset, offset_coef, weights = (np.array(part).T for part in zip(*parts, strict=True))
        spread, noise = _BandSpread(covariances, variances.noise), variances.noise
        return Posterior(coef, offset + self.level, spread, offset_coef, noise / weights, variances)

    def _trial(self, gain: float) -> Trial:
        return self._system.solve(np.array([1 / gain]))

    def _of_y(self, columns: Floats) -> Floats:
        """From the triangle's ``[y | 1]`` to y less `level`, in its own units."""
        of_y: Floats = columns[:, :-1] * self._scale + columns[:, -1:] * self._shift
        return of_y

    def _squares(self, residuals: Floats) -> tuple[Floats, float, Floats]:
        """The best constants, their precision, and the sums of squares that they leave."""
        ones = residuals[:, -1] if self._intercept else None
        offsets, weight, rest = remove_offset(
            self._of_y(residuals), ones, np.ones((len(residuals), 1))
        )
        return offsets, weight[0], (rest**2).sum(axis=0) + self._leftover


def banded_posterior(
    basis: LocalBasis,
    X: Floats,
    y: Floats,
    prior: Floats | None,
    noise: Floats | None,
    intercept: bool,
) -> Posterior:
    """The posterior of Bayesian regression, with the variances that are not given fitted."""
    triangle = triangle_on(basis, X, y)
    if not is_flat(prior):
        evidence = _BandEvidence(triangle, intercept, intercept)
        return evidence.posterior(basis, fit_variances(evidence, prior, noise))
    _require_determined(basis, triangle)
    # Without a prior, a constant that the basis can form is no further unknown.
    evidence = _BandEvidence(triangle, intercept, intercept and not spans_constant(triangle))
    return evidence.posterior(basis, maximum_likelihood(evidence, len(y), noise))


def _require_determined(basis: LocalBasis, triangle: Triangle) -> None:
    r, positions = triangle.r, layout_of(basis).positions
    weakest = np.abs(r[:, 0]).argmin()
    if r[weakest, 0]:
        growth, direction = inverse_norm(r, np.full(len(r), np.abs(r).max()))
        if growth < rank_tolerance(triangle.row_count) ** -2:
            return
        weakest = np.abs(direction).argmax()
    function = int(weakest if positions is None else (positions == weakest).argmax())
    raise undetermined(f"too few distinct rows lie in and near {basis._support(function)}")

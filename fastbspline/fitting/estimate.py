"""What a fit knows apart from its rows."""

from typing import NamedTuple

from fastbspline.bases.base import Basis
from fastbspline.fitting.covariance import Uncertainty
from fastbspline.fitting.options import Constraint
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers


class Smoothing(NamedTuple):
    """A penalty in words, how its lam came about, and each lam with the term that it belongs to."""

    name: str
    origin: str
    lam: Floats
    owners: tuple[int, ...]


class Estimate(NamedTuple):
    """A solution. Weights count in units of `weight_unit`, here and in `uncertainty`."""

    basis: Basis
    coef: Numbers
    #: None under a constraint.
    uncertainty: Uncertainty | None
    edf: float
    rank: int
    solver: str
    #: The rows of positive weight.
    row_count: int
    total_weight: float
    weight_unit: float
    #: The root of the weighted mean squared residual, or None if the rows are to give it.
    rms: Floats | None = None
    intercept: Numbers | None = None
    smoothing: Smoothing | None = None
    constraint: Constraint | None = None
    #: In an additive model, the edf of each term, and the mean of each function over the data.
    term_edfs: Floats | None = None
    means: Floats | None = None

"""Bases: families of functions that models are linear combinations of."""

from fastbspline.bases.base import Basis
from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.dense import Combination, DenseBasis
from fastbspline.bases.features import ArctanBasis, LinearBasis, RadialBasis, ReLUBasis
from fastbspline.bases.fourier import FourierBasis
from fastbspline.bases.polynomial import (
    BernsteinBasis,
    LegendreBasis,
    MonomialBasis,
    TruncatedPowerBasis,
)

__all__ = [
    "ArctanBasis",
    "BSplineBasis",
    "Basis",
    "BernsteinBasis",
    "Combination",
    "DenseBasis",
    "FourierBasis",
    "LegendreBasis",
    "LinearBasis",
    "MonomialBasis",
    "RadialBasis",
    "ReLUBasis",
    "TruncatedPowerBasis",
]

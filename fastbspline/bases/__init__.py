"""Bases: families of functions that models are linear combinations of."""

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis
from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.dense import Combination, DenseBasis
from fastbspline.bases.features import ArctanBasis, LinearBasis, RadialBasis, ReLUBasis
from fastbspline.bases.fourier import FourierBasis
from fastbspline.bases.natural import NaturalBasis
from fastbspline.bases.polynomial import (
    BernsteinBasis,
    LegendreBasis,
    MonomialBasis,
    TruncatedPowerBasis,
)

__all__ = [
    "AdditiveBasis",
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
    "NaturalBasis",
    "RadialBasis",
    "ReLUBasis",
    "TruncatedPowerBasis",
]

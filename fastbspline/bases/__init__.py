"""Bases: families of functions that models are linear combinations of."""

from fastbspline.bases.bspline import BSplineBasis

__all__ = ["BSplineBasis"]

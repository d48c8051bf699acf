"""Shape constraints, as linear conditions on B-spline coefficients.

A spline rises, is convex or is positive wherever its control polygon is, so the conditions are
sufficient on the whole domain.
"""

from typing import Any

import numpy as np
lazy from scipy.optimize import nnls

from fastbspline.bases.base import Basis
from fastbspline.bases.bspline import BSplineBasis
from fastbspline.bases.natural import NaturalBasis
from fastbspline.fitting.options import Constraint
from fastbspline.fitting.penalties import greville
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers


def conditions(basis: Basis, constraint: Constraint) -> Floats:
    """Independent rows A of unit length, such that A c >= 0 gives that shape."""
    splines = basis._splines if isinstance(basis, NaturalBasis) else basis
    if not isinstance(splines, BSplineBasis):
        raise ValueError(
            f"a constraint needs a BSplineBasis or NaturalBasis, not a {type(basis).__name__}."
        )
    require_memory(16 * basis.size**2, "a constrained fit", "Use fewer basis functions.")
    rows = _on_splines(splines, constraint)
    if isinstance(basis, NaturalBasis):
        # The end conditions make one row at each end follow from its neighbours.
        implied = [1, -2] if constraint == "nonnegative" else [0, -1]
        rows = np.delete(rows, implied, axis=0) @ basis._expanded(np.eye(basis.size))
    normalised: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return normalised


def _on_splines(basis: BSplineBasis, constraint: Constraint) -> Floats:
    rows = np.eye(basis.size)
    if constraint == "nonnegative":
        return rows
    if basis.periodic or basis.extrapolate == "zero":
        raise ValueError(
            f"a spline that is periodic or returns to zero cannot be {constraint}. Use another "
            "extrapolation rule."
        )
    rows = np.diff(rows, axis=0)
    if constraint in ("convex", "concave"):
        gaps = np.diff(greville(basis))
        if basis.k == 0 or not gaps.all():
            raise ValueError(
                f"a spline that may jump cannot be held {constraint}. Use a degree of 1 or more, "
                "and repeat no knot inside the domain more often than the degree."
            )
        rows = np.diff(rows / gaps[:, None], axis=0)
    return -rows if constraint in ("decreasing", "concave") else rows


def solve_constrained(
    rows: Floats, matrix: Floats, target: Floats, in_data: Any
) -> tuple[Floats, float]:
    """The c that minimises |matrix c - target| with rows c >= 0, and the fit's degrees of freedom.

    Those are the leverages of the rows `in_data`, with the binding conditions held as equalities.
    """
    # In the unknowns (free directions, values of the conditions), the conditions are signs.
    free = np.linalg.qr(rows.T, "complete")[0][:, len(rows) :]
    expansion, count = np.linalg.inv(np.r_[free.T, rows]), free.shape[1]
    design = matrix @ expansion
    upper = np.asarray(np.linalg.qr(np.c_[design, target], "r"))[: len(expansion)]
    unknowns = np.zeros(len(expansion))
    if len(rows):
        signed = upper[count:, count:-1]
        norms = np.linalg.norm(signed, axis=0)
        unknowns[count:] = (
            nnls(signed / norms, upper[count:, -1], maxiter=30 * len(rows))[0] / norms
        )
    rest = upper[:count, -1] - upper[:count, :-1] @ unknowns
    unknowns[:count] = np.linalg.solve(upper[:count, :count], rest)
    face = np.linalg.qr(design[:, (unknowns > 0) | (np.arange(len(unknowns)) < count)])[0]
    return expansion @ unknowns, float(np.square(face[in_data]).sum())


def without_rounding(basis: Basis, constraint: Constraint, coef: Numbers) -> Numbers:
    """Coefficients that are in order exactly, where they were so to rounding."""
    if not isinstance(basis, BSplineBasis) or constraint in ("convex", "concave"):
        return coef
    if constraint == "nonnegative":
        return np.maximum(coef, 0)
    return (np.maximum if constraint == "increasing" else np.minimum).accumulate(coef)

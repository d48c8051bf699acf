"""From rows to a triangle, by the fastest route that keeps the digits."""

from fastbspline.bases.base import Basis
from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.band import BandedProblem
from fastbspline.fitting.dense import DenseProblem
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.triangle import NO_DIGITS, TEN_DIGITS, Solver, Triangle

# Below this many operations, a dense QR takes about a millisecond.
_CHEAP = 10**7


def reduce_rows(basis: Basis, rows: Rows, solver: Solver, need_squares: bool = True) -> Triangle:
    """The triangle of rows that have positive weights.

    Its sums of squares are accurate if `need_squares`, and its `solver` tells the route.
    """
    problem: BandedProblem | DenseProblem
    if isinstance(basis, LocalBasis):
        problem, worthwhile = BandedProblem(basis, rows), True
    else:
        problem, worthwhile = DenseProblem(basis, rows), len(rows.x) * basis.size**2 > _CHEAP
    if solver == "cholesky" or (solver == "auto" and worthwhile):
        triangle = problem.by_normal_equations(TEN_DIGITS if solver == "auto" else NO_DIGITS)
        if triangle is not None and (not need_squares or triangle.squares_are_accurate()):
            return triangle
    return problem.by_rotations()

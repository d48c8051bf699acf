"""The options of a fit, checked."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.fitting.penalties import Kind, Order
from fastbspline.fitting.selection import Method
from fastbspline.fitting.triangle import Solver
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_choice, as_numbers

Constraint = Literal["increasing", "decreasing", "convex", "concave", "nonnegative"]
Lam = ArrayLike | Method | None

_SOLVERS, _KINDS, _CONSTRAINTS = get_args(Solver), get_args(Kind), get_args(Constraint)


class Smoothness(NamedTuple):
    """One of: the values of lam, the criterion that chooses them, or the edf that they give."""

    lam: Floats | None = None
    method: Method | None = None
    df: float | None = None

    @property
    def origin(self) -> str:
        """In words, where lam comes from."""
        if self.method is not None:
            return f"by {self.method.upper()}"
        return "as given" if self.df is None else f"for df = {self.df:g}"


_UNPENALISED = Smoothness()


class Options(NamedTuple):
    intercept: bool = False
    penalty: Kind | None = None
    order: Order = 2
    smoothness: Smoothness = _UNPENALISED
    constraint: Constraint | None = None
    solver: Solver = "auto"


def checked_options(
    intercept: bool,
    penalty: Kind | None,
    order: Order,
    lam: Lam,
    df: float | None,
    constraint: Constraint | None,
    solver: Solver,
) -> Options:
    as_choice(solver, "solver", _SOLVERS)
    if constraint is not None:
        as_choice(constraint, "constraint", _CONSTRAINTS)
    require_flag(intercept, "intercept")
    if penalty is not None:
        as_choice(penalty, "penalty", _KINDS)
        return Options(intercept, penalty, order, checked_smoothness(lam, df), constraint, solver)
    if lam is not None or df is not None:
        raise ValueError(
            f"{'df' if lam is None else 'lam'} sets the strength of a penalty, but there is none. "
            'Pass penalty="difference", "derivative" or "ridge".'
        )
    return Options(intercept, None, 2, _UNPENALISED, constraint, solver)


def checked_smoothness(lam: Lam, df: float | None) -> Smoothness:
    if df is not None:
        if lam is not None:
            raise ValueError("lam and df both set the smoothness. Pass only one.")
        number = as_numbers(df, "df")
        if number.ndim or not 0 < float(number) < np.inf:
            raise ValueError(f"df must be one positive number, but is {df!r}.")
        return Smoothness(df=float(number))
    if lam is None or isinstance(lam, str):
        if lam not in (None, "reml", "gcv"):
            raise ValueError(f'lam must be a number, "reml" or "gcv", but is {lam!r}.')
        return Smoothness(method="gcv" if lam == "gcv" else "reml")
    values = as_numbers(lam, "lam", copy=True)
    if values.ndim > 1 or not ((values >= 0) & (values < np.inf)).all():
        raise ValueError(f"lam must be finite and not negative, in one dimension, but is {lam!r}.")
    return Smoothness(values.ravel())


def require_flag(value: object, name: str) -> None:
    """Stricter than `as_flag`: a number here is likely meant as a value, as in ``noise=2``."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, but is {value!r}.")

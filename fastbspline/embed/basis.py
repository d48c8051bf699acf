"""`BSplineBasis` in compiled code."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.embed import arguments
from fastbspline.embed.arguments import distrusted
from fastbspline.embed.calls import Form
from fastbspline.embed.line import degree, domain
from fastbspline.embed.native import FLOATS, Traits, allocating_closure, attach, contents_of
from fastbspline.embed.values import contiguous, deliver, floats_of, numbers_in
from fastbspline.kernels.points import basis_point
from fastbspline.kernels.primitives import scratch
from fastbspline.runtime.compile import Floats, inlined

# Longer tuples are slow to compile, so the values of higher degrees come in an array.
_LONGEST_TUPLE = 32


class Functions(NamedTuple):
    search: Floats
    t: Floats
    size: int


@inlined
def _size(basis: Any) -> int:
    return int(contents_of(basis).size)


@dataclass(frozen=True)
class BasisTraits(Traits):
    degree: int

    CLASS = "BSplineBasis"
    METHODS = ("nonzero",)
    ATTRIBUTES = ("domain", "k", "size")

    def __repr__(self) -> str:
        return f"BSplineBasis(k={self.degree})"

    def contents_type(self) -> Any:
        return types.NamedTuple([FLOATS, FLOATS, types.int64], Functions)

    def domain(self) -> Form:
        return Form(domain)

    def k(self) -> Form:
        return Form(degree)

    def size(self) -> Form:
        return Form(_size)

    def nonzero(self, x: Any, nu: Any = 0) -> Form:
        x, (at_point, at_many) = arguments.reals(x, "x"), _forms(self.degree)
        is_point = x.type is types.float64 and self.degree < _LONGEST_TUPLE
        return Form(at_point if is_point else at_many, (x, arguments.order(nu)), not is_point)


@functools.cache
def _forms(k: int) -> tuple[Any, Any]:
    weigh, order = basis_point(k), k + 1

    @inlined
    def at_point(basis: Any, x: float, nu: int) -> Any:
        b, functions = scratch(order, 0.0), contents_of(basis)
        first = weigh(functions.search, functions.t, distrusted(x), nu, b)
        return first, numbers_in(b, order, 0.0)

    @allocating_closure
    def at_many(basis: Any, x: Any, nu: int) -> Any:
        given, functions = contiguous(x, 0.0), contents_of(basis)
        first, values = np.empty(given.shape, np.int64), np.empty(given.shape + (order,))
        found, b = first.reshape(-1), floats_of(values)
        for p, point in enumerate(floats_of(given)):
            found[p] = weigh(functions.search, functions.t, distrusted(point), nu, b[p * order :])
        return deliver(first, None), values

    return at_point, at_many


def _describe(basis: BSplineBasis) -> tuple[BasisTraits, Functions]:
    knots = basis._knots
    return BasisTraits(knots.k), Functions(knots.search(), knots.padded, basis.size)


attach(BSplineBasis, _describe)

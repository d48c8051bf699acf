"""`Interpolator` in compiled code: the solves of `fitting.plans`, into memory that numba owns."""

import functools
import math
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.core.errors import TypingError

from fastbspline.embed import arguments
from fastbspline.embed.calls import Argument, Form
from fastbspline.embed.line import LOOP_IN_C, NO_FLOATS, Line, LineTraits
from fastbspline.embed.native import (
    FLOATS,
    INDICES,
    Traits,
    allocating_closure,
    assemble,
    attach,
    contents_of,
    embedded_type,
)
from fastbspline.embed.table import Table, TableTraits
from fastbspline.embed.values import Values, contiguous, floats_of
from fastbspline.fitting.collocation import Collocation
from fastbspline.fitting.hermite import Hermite
from fastbspline.fitting.interpolation import Interpolator
from fastbspline.fitting.plans import LinePlan
from fastbspline.kernels.collocation import first_unclosed, solver
from fastbspline.kernels.hermite import hermite_coefficients, monotone_slopes
from fastbspline.kernels.inverse import build_bounds, compiled_bounds_length
from fastbspline.kernels.layout import MAX_TABLE_DEGREE, ROWS, compiled_row_length
from fastbspline.kernels.piece_table import piece_builder
from fastbspline.kernels.primitives import read, write
from fastbspline.kernels.vectors import copy_run
from fastbspline.runtime.compile import Floats, Indices, allocating, inlined
from fastbspline.splines.arrays import COMPLEX, flat
from fastbspline.splines.sites import Order

#: How an axis is solved, besides by `Collocation`, for which its `constants` stand.
_MONOTONE, _GIVEN_SLOPES = "monotone", "slopes"


class Stage(NamedTuple):
    """One axis of a plan.

    `given` holds the fixed derivatives at the ends, or the slopes, as complex numbers: `outputs` in
    a row, or one for all if that is 0. `first` and `last` are the sites that periodic data must
    match at, or -1. `margin` is the padding of the "zero" rule. A Hermite stage has its sites in
    `factors`, and their order in `sources`.
    """

    factors: Floats
    sources: Indices
    closure: Floats
    given: Floats
    outputs: int
    k: int
    lead: int
    count: int  # type: ignore[assignment]
    size: int
    margin: int
    first: int
    last: int


class Plan(NamedTuple):
    """`search` is the search table of a line, or the axis table of a grid."""

    stages: tuple[Stage, ...]
    search: Floats
    t: Floats
    loop_in_c: int


@dataclass(frozen=True)
class PlanTraits(Traits):
    degrees: tuple[int, ...]
    methods: tuple[Any, ...]
    is_complex: bool
    #: The axis of y that runs over the sites, or None for a grid.
    axis: int | None

    CLASS = "Interpolator"
    METHODS = ("call",)

    def __repr__(self) -> str:
        return "Interpolator(k={}, by={}, complex={}, axis={})".format(*astuple(self))

    def contents_type(self) -> Any:
        stage = types.NamedTuple([FLOATS, INDICES, FLOATS, FLOATS] + [types.int64] * 8, Stage)
        stages = types.UniTuple(stage, len(self.degrees))
        return types.NamedTuple([stages, FLOATS, FLOATS, types.int64], Plan)

    def call(self, y: Any) -> Form:
        ndim, axis = len(self.degrees), self.axis or 0
        is_complex = isinstance(getattr(y, "dtype", None), types.Complex)
        fewest = max(ndim, axis + 1, -axis)
        if not (is_complex or arguments.is_real_array(y)) or y.ndim < fewest:
            raise arguments.refusal("y", f"an array of numbers with {fewest} or more axes", y)
        if is_complex and _MONOTONE in self.methods:
            raise TypingError('slopes="monotone" needs real y.')
        values = Values(y.ndim - ndim, is_complex or self.is_complex)
        return Form(_refit(self, values), (Argument(y),), allocates=True)


@allocating
def _right_sides(stage: Stage, width: int, parts: int) -> Any:
    """`given`, with `width` floats in a row."""
    outputs = max(stage.outputs, 1)
    rows = np.empty(len(stage.given) // (2 * outputs) * width)
    for row in range(len(stage.given) // (2 * outputs)):
        for o in range(width):
            at = 2 * (row * outputs + o // parts % outputs) + o % parts
            write(rows, row * width, o, read(stage.given, at, 0))
    return rows


@functools.cache
def _solve_along(method: Any, is_scalar: bool) -> Any:
    """``solve(stage, y, width, parts)``: coefficients for y, and whether they are finite."""
    is_monotone = method == _MONOTONE

    @allocating_closure
    def by_slopes(stage: Stage, y: Floats, width: int, parts: int) -> Any:
        if len(stage.sources):
            given, y = y, np.empty(len(y))
            for i in range(len(stage.sources)):
                copy_run(given, stage.sources[i] * width, width, y, i * width)
        c = np.empty(2 * len(y))
        if is_monotone:
            slopes = np.empty(len(y))
            monotone_slopes(stage.factors, y, width, stage.first >= 0, slopes)
        else:
            slopes = _right_sides(stage, width, parts)
        return c, hermite_coefficients(stage.factors, y, slopes, width, c)

    if isinstance(method, str):
        return by_slopes
    solve = solver(method, is_scalar)

    @allocating_closure
    def by_collocation(stage: Stage, y: Floats, width: int, parts: int) -> Any:
        c = np.empty(len(y) // stage.count * stage.size)
        ends = _right_sides(stage, width, parts) if len(stage.given) else c[:0]
        spare = np.empty(stage.k * width) if len(stage.closure) else c[:0]
        a, k, lead = stage.factors, stage.k, stage.lead
        return c, solve(a, k, lead, width, stage.sources, ends, stage.closure, spare, y, c)

    return by_collocation


@functools.cache
def _solve_from(methods: tuple[Any, ...], is_scalar: bool) -> Any:
    """``solve(stages, y, floats, parts)`` along each axis in turn, for `floats` in a value."""
    if not methods:
        return allocating_closure(lambda _stages, y, _floats, _parts: (y, True))
    along = _solve_along(methods[0], is_scalar and len(methods) == 1)
    rest = _solve_from(methods[1:], is_scalar)

    @allocating_closure
    def solve(stages: Any, y: Floats, floats: int, parts: int) -> Any:
        c, finite = along(stages[0], y, _width(stages, floats), parts)
        c, still_finite = rest(stages[1:], c, floats, parts)
        return c, finite and still_finite

    return solve


@inlined
def _width(stages: Any, floats: int) -> int:
    """The floats in one step along the first of these axes of y."""
    for axis in range(1, len(stages)):
        floats *= stages[axis].count
    return floats


@inlined
def _check(stages: Any, shape: Any, y: Floats, outputs: int, parts: int) -> None:
    width = len(y)
    for axis, stage in enumerate(stages):
        if shape[axis] != stage.count:
            raise ValueError("y needs one value for each site of the Interpolator.")
        if outputs == 0 or (stage.outputs and stage.outputs != outputs):
            raise ValueError("y must have values, of the shape of those in bc or slopes.")
        width //= stage.count
        first, last = stage.first, stage.last
        if first >= 0 and first_unclosed(y, stage.count, width, first, last, outputs, parts) >= 0:
            raise ValueError("periodic data must be finite, and close to rounding.")


@allocating
def _padded(stages: Any, c: Any) -> Any:
    lines = 1
    for stage in stages:
        if stage.margin:
            length = len(c) // lines
            gap = stage.margin * (length // stage.size)
            given, c = c, np.zeros(lines * (length + 2 * gap))
            for line in range(lines):
                copy_run(given, line * length, length, c, line * (length + 2 * gap) + gap)
        lines *= stage.size + 2 * stage.margin
    return c


@functools.cache
def _line_maker(traits: LineTraits) -> Any:
    k, result = traits.degree, embedded_type(traits)
    is_tabulated, is_invertible = k <= MAX_TABLE_DEGREE, traits.values.is_real_scalar
    build_pieces = piece_builder(min(k, MAX_TABLE_DEGREE), traits.values.is_real_scalar)

    @allocating_closure
    def make(interpolator: Any, found: Floats, width: int, shape: Any) -> Any:
        plan, n = contents_of(interpolator), len(found)
        end = n + int(plan.search[ROWS]) * compiled_row_length(k, width) * is_tabulated
        storage = np.empty(end + compiled_bounds_length(n) * is_invertible)
        c, pieces, bounds = storage[:n], storage[n * is_tabulated : end], storage[end:]
        copy_run(found, 0, n, c, 0)
        if is_tabulated:
            build_pieces(
                plan.search, plan.t, c, width, width, compiled_row_length(k, width), pieces
            )
        if is_invertible:
            build_bounds(c, bounds)
        line = Line(plan.search, plan.t, c, pieces, bounds, plan.loop_in_c, width, shape)
        return assemble(result, interpolator, storage, line)

    return make


@functools.cache
def _table_maker(traits: TableTraits) -> Any:
    result = embedded_type(traits)

    @allocating_closure
    def make(interpolator: Any, c: Floats, width: int, shape: Any) -> Any:
        table = Table(contents_of(interpolator).search, c, width, shape)
        return assemble(result, interpolator, c, table)

    return make


@functools.cache
def _refit(traits: PlanTraits, values: Values) -> Any:
    ndim, like, parts = len(traits.degrees), values.dtype(0), 1 + values.is_complex
    solve, axis = _solve_from(traits.methods, values.is_real_scalar), traits.axis
    if axis is None:
        make = _table_maker(TableTraits(tuple(k + 1 for k in traits.degrees), values))
    else:
        axis %= 1 + values.rank
        make = _line_maker(LineTraits(traits.degrees[0], values, axis))
    permutation = (axis, *(i for i in range(1 + values.rank) if i != axis)) if axis else None

    @allocating_closure
    def refit(interpolator: Any, given: Any) -> Any:
        if permutation is None:
            y = contiguous(given, like)
        else:
            y = contiguous(given.transpose(permutation), like)
        stages, floats = contents_of(interpolator).stages, floats_of(y)
        width = len(floats) // (stages[0].count * _width(stages, 1))
        _check(stages, y.shape, floats, width // parts, parts)
        shape = y.shape[ndim:]
        c, finite = solve(stages, floats, width, parts)
        if not finite:
            raise ValueError("y must be finite, and must not make the spline overflow or swing.")
        return make(interpolator, _padded(stages, c), width, shape)

    return refit


def _stage(method: Collocation | Hermite, order: Order, count: int, periodic: bool) -> Stage:
    knots = method.knots
    if isinstance(method, Hermite):
        sources = np.array([] if order is None else order, np.int32)
        arrays, lead = (method.x, sources, NO_FLOATS), 0
        given = NO_FLOATS if method.slopes is None else method.slopes
        outputs = given.size // count
    else:
        arrays, lead = (method.factors, method.sources, method.closure), method.lead
        given = np.array(np.broadcast_arrays(*method.ends))
        outputs = math.prod(given.shape[1:]) if given.size > len(given) else 0
    ends = (0, count - 1) if order is None else (order.item(0), order.item(-1))
    sizes = outputs, knots.k, lead, count, knots.size, (len(knots.padded) - len(knots.t)) // 2
    return Stage(*arrays, flat(given.astype(COMPLEX)), *sizes, *(ends if periodic else (-1, -1)))


def _how_solved(method: Collocation | Hermite) -> Any:
    if isinstance(method, Collocation):
        return method.constants
    return _MONOTONE if method.slopes is None else _GIVEN_SLOPES


def _describe(interpolator: Interpolator) -> tuple[PlanTraits, Plan]:
    plan = interpolator._plan
    if isinstance(plan, LinePlan):
        assert isinstance(plan.method, Collocation | Hermite)
        methods, knots, axis = [plan.method], plan.method.knots, plan.axis
        stage = _stage(plan.method, plan.order, plan.count, plan.periodic)
        contents = Plan((stage,), knots.search(), knots.padded, LOOP_IN_C)
    else:
        methods, axis = [*plan.methods], None
        stages = tuple(map(_stage, methods, plan.orders, plan.shape, plan.periodic, strict=True))
        contents = Plan(stages, plan.axes.table(), NO_FLOATS, 0)
    degrees = tuple(method.knots.k for method in methods)
    is_complex = any(method.is_complex for method in methods)
    return PlanTraits(degrees, tuple(map(_how_solved, methods)), is_complex, axis), contents


attach(Interpolator, _describe)

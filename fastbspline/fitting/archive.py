"""An `Accumulator`, or a `Fit` without its rows, as a flat dict of plain arrays, and back.

Every later release must read these entries, so their names and meanings are fixed.

``basis``
    JSON of constructor calls, ``{"kind": class, "args": [...], "with": {keywords}}``, in which
    ``{"array": name}`` stands for another entry.
An accumulator that has rows
    ``r``, ``targets``, ``squares``, ``row_count``, ``total_weight`` and ``solver`` of its
    `Triangle`; ``levels``, ``weight``, ``value_shape`` and ``parts`` of its `Units`.
A fit
    The fields of its `Estimate` that are not None, those of its `Smoothing`, and its uncertainty:
    a band ``r`` or a dense ``root``, with a border ``vectors`` and ``mixing``; or the ``sites``,
    ``site_weights`` and ``scaled_lam`` of a smoothing spline.

A band's columns are in the order of `layout_of`. Reading checks every shape and index, since
kernels trust them.
"""

import json
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from fastbspline import bases
from fastbspline.bases import AdditiveBasis, Basis, BSplineBasis
from fastbspline.bases.local import LocalBasis
from fastbspline.bases.tensor import TensorBasis
from fastbspline.fitting.accumulator import Accumulator, recipe
from fastbspline.fitting.band import layout_of
from fastbspline.fitting.covariance import Border, Covariance, Uncertainty
from fastbspline.fitting.estimate import Estimate, Smoothing
from fastbspline.fitting.options import Constraint
from fastbspline.fitting.result import Fit
from fastbspline.fitting.smoothing_bands import SmootherUncertainty
from fastbspline.fitting.triangle import Triangle, Units
from fastbspline.splines.arrays import as_numbers

Arrays = dict[str, NDArray[Any]]

_BASES = {
    kind.__name__: kind
    for kind in [*vars(bases).values(), TensorBasis]
    if isinstance(kind, type) and issubclass(kind, Basis) and not kind.__abstractmethods__
}


def accumulator_to_arrays(accumulator: Accumulator) -> Arrays:
    arrays, triangle = _basis_to_arrays(accumulator.basis), accumulator._triangle
    if triangle is None:
        return arrays
    arrays |= _fields(triangle, "r targets squares row_count total_weight solver")
    return arrays | _fields(triangle.units, "levels weight value_shape parts")


def accumulator_from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Accumulator:
    read = _Reader(arrays)
    basis = read.basis()
    if all(name.startswith("basis") for name in arrays):
        return Accumulator(basis)
    value_shape = tuple(int(length) for length in read.floats("value_shape", None))
    parts = int(read.positive("parts"))
    width = int(np.prod(value_shape)) * parts
    _require(parts in (1, 2) and min(value_shape, default=1) > 0, "value_shape")
    units = Units(read.floats("levels", 2, width), read.positive("weight"), value_shape, parts)
    _require((units.levels[1] > 0).all(), "levels")
    reach = layout_of(basis).reach if isinstance(basis, LocalBasis) else basis.size
    triangle = Triangle(
        read.floats("r", basis.size, reach),
        read.floats("targets", basis.size + 1, width + 1),
        read.floats("squares", width),
        units,
        int(read.positive("row_count")),
        read.positive("total_weight"),
        "cholesky" if read.text("solver") == "cholesky" else "qr",
    )
    return Accumulator._holding(basis, triangle)


def fit_to_arrays(fit: Fit) -> Arrays:
    estimate, uncertainty = fit._estimate._replace(rms=fit._rms), fit._estimate.uncertainty
    arrays = _basis_to_arrays(estimate.basis)
    arrays |= _fields(estimate, "coef edf rank solver row_count total_weight weight_unit rms")
    arrays |= _fields(estimate, "intercept constraint term_edfs means")
    arrays |= _fields(estimate.smoothing, "name origin lam owners")
    if isinstance(uncertainty, Covariance):
        arrays |= _fields(uncertainty, "r root") | _fields(uncertainty.border, "vectors mixing")
    elif isinstance(uncertainty, SmootherUncertainty):
        arrays |= {"sites": uncertainty.sites, "site_weights": uncertainty.weights}
        arrays["scaled_lam"] = np.array(uncertainty.lam)
    return arrays


def fit_from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Fit:
    read = _Reader(arrays)
    basis = read.basis()
    coef = basis._checked_coef(read.entry("coef"))
    estimate = Estimate(
        basis,
        coef,
        _read_uncertainty(read, basis),
        float(read.floats("edf")),
        int(read.floats("rank")),
        read.text("solver"),
        int(read.positive("row_count")),
        read.positive("total_weight"),
        read.positive("weight_unit"),
        read.floats("rms", *coef.shape[1:]),
    )
    if "intercept" in arrays:
        intercept = as_numbers(arrays["intercept"], "intercept", allow_complex=True, copy=True)
        _require(intercept.shape == coef.shape[1:] and np.isfinite(intercept).all(), "intercept")
        estimate = estimate._replace(intercept=intercept)
    if "lam" in arrays:
        # In extreme units lam overflows, and the fit is still right.
        lam = as_numbers(arrays["lam"], "lam", copy=True)
        _require(lam.ndim == 1 and (lam >= 0).all(), "lam")
        owners = tuple(int(owner) for owner in read.floats("owners", len(lam)))
        smoothing = Smoothing(read.text("name"), read.text("origin"), lam, owners)
        estimate = estimate._replace(smoothing=smoothing)
    if estimate.uncertainty is None:
        constraint: Any = read.text("constraint")
        _require(constraint in get_args(Constraint), "constraint")
        estimate = estimate._replace(constraint=constraint)
    if isinstance(basis, AdditiveBasis):
        _require(isinstance(estimate.uncertainty, Covariance), "root")
        edfs, means = read.floats("term_edfs", len(basis.bases)), read.floats("means", basis.size)
        estimate = estimate._replace(term_edfs=edfs, means=means)
    return Fit(estimate, None)


def _read_uncertainty(read: _Reader, basis: Basis) -> Uncertainty | None:
    if "constraint" in read.arrays:
        return None
    if "sites" in read.arrays and isinstance(basis, BSplineBasis):
        sites = read.floats("sites", None)
        _require(len(sites) > 1 and (sites[1:] > sites[:-1]).all(), "sites")
        weights, lam = read.floats("site_weights", len(sites)), read.positive("scaled_lam")
        _require((weights > 0).all(), "site_weights")
        return SmootherUncertainty(basis, sites, weights, lam)
    border = None
    if "intercept" in read.arrays:
        vectors = read.floats("vectors", basis.size + 1, None)
        border = Border(vectors, read.floats("mixing", vectors.shape[1], vectors.shape[1]))
    if "r" in read.arrays and isinstance(basis, LocalBasis):
        r, layout = read.floats("r", basis.size, None), layout_of(basis)
        _require(layout.reach <= r.shape[1], "r")
        return Covariance(basis, r, layout.positions, border=border)
    return Covariance(basis, root=read.floats("root", basis.size, None), border=border)


def _fields(holder: object, names: str) -> Arrays:
    """Those attributes that are not None, if there is a holder."""
    values = {} if holder is None else {name: getattr(holder, name) for name in names.split()}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def _basis_to_arrays(basis: Basis) -> Arrays:
    """The constructor calls as JSON, under "basis", with the arrays that they name."""
    arrays: Arrays = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"basis_{len(arrays)}"] = value
            return {"array": name}
        if not isinstance(value, Basis):
            return value
        if _BASES.get(type(value).__name__) is not type(value):
            raise TypeError(f"a fit on a {type(value).__name__} cannot be saved. Pickle it.")
        arguments, keywords = recipe(value)
        return {"kind": type(value).__name__, "args": [*map(describe, arguments)], "with": keywords}

    return {"basis": np.array(json.dumps(describe(basis)))} | arrays


class _Reader:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays = arrays

    def entry(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            raise ValueError(f"the saved object is damaged: it has no entry {name!r}.")
        return self.arrays[name]

    def text(self, name: str) -> str:
        return str(self.entry(name))

    def floats(self, name: str, *shape: int | None) -> NDArray[np.float64]:
        """A finite array of that shape, where None is any length."""
        array = as_numbers(self.entry(name), name, copy=True)
        _require(array.ndim == len(shape) and np.isfinite(array).all(), name)
        _require(
            all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name
        )
        return array

    def positive(self, name: str) -> float:
        number = float(self.floats(name))
        _require(number > 0, name)
        return number

    def basis(self) -> Basis:
        def build(entry: dict[str, Any]) -> Any:
            if "array" in entry:
                return self.entry(entry["array"])
            return (
                _BASES[entry["kind"]](*entry["args"], **entry["with"]) if "kind" in entry else entry
            )

        try:
            basis = json.loads(self.text("basis"), object_hook=build)
        except KeyError, TypeError, RecursionError, json.JSONDecodeError:
            basis = None
        _require(isinstance(basis, Basis), "basis")
        return basis  # type: ignore[no-any-return]


def _require(holds: bool | np.bool_, name: str) -> None:
    if not holds:
        raise ValueError(f"the saved object is damaged: its entry {name!r} does not fit the rest.")

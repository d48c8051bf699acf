"""Checks data and parameters: by scikit-learn's conventions, then by this library's."""

from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbspline.kernels.scan import first_outside
from fastbspline.regression.covariance import Kernel
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.splines.arrays import Numbers, as_numbers, entry, flat, numeric, require_finite

# Asking for float64 here would turn dates into numbers in silence.
_UNCONVERTED = {"dtype": "numeric", "ensure_all_finite": False}
_LARGEST = 1e120


def as_table(estimator: Any, X: ArrayLike, *, reset: bool, fewest: int = 1) -> Numbers:
    """X as a 2-D array of its own dtype. Its columns are recorded if `reset`, else checked."""
    if _is_plain(X, estimator, fewest):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", None) == X.shape[1]:
            return X
    if not reset:
        check_is_fitted(estimator)
    table: Numbers = validate_data(
        estimator, _screened(X, "X"), reset=reset, ensure_min_samples=fewest, **_UNCONVERTED
    )
    return table


def query_points(estimator: Any, X: ArrayLike) -> Floats:
    """Finite points at which to predict."""
    return finite(as_table(estimator, X, reset=False), "X")


def training_rows(
    estimator: Any, X: ArrayLike, y: ArrayLike, fewest: int = 2
) -> tuple[Floats, Floats]:
    """Finite points, and targets of one or two dimensions. Either may be the caller's own array."""
    if _is_real_array(y) and y.ndim in (1, 2):
        table, values = as_table(estimator, X, reset=True, fewest=fewest), y
    else:
        checks = _UNCONVERTED | {"ensure_min_samples": fewest}, _UNCONVERTED | {"ensure_2d": False}
        table, values = validate_data(
            estimator, _screened(X, "X"), _screened(y, "y"), validate_separately=checks
        )
    if len(table) != len(values):
        raise ValueError(f"X has {len(table)} rows, but y has {len(values)}.")
    points, targets = _squarable(table, "X"), _squarable(values, "y")
    for column in targets.reshape(len(targets), -1).T:
        _require_not_tiny(column, "an output of y")
    _require_not_tiny(points, "X")
    return points, targets


def finite(
    values: ArrayLike, name: str, remedy: str = "Remove or impute each NaN and infinity."
) -> Floats:
    """`values` as float64, with an error that names the first NaN or infinity."""
    array = as_numbers(values, name)
    require_finite(array, name, remedy)
    return array


def as_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    """One weight a row: none negative, and not all zero."""
    if sample_weight is None:
        return None
    weights = finite(sample_weight, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight must have shape {(rows,)}, but has {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but holds {weights.min()}.")
    if not weights.any():
        raise ValueError("every sample_weight is zero. At least one must be positive.")
    return np.full(rows, weights)


def as_variances(
    given: ArrayLike | None, name: str, outputs: int, also: float | None = None
) -> Floats | None:
    """One variance an output: each positive and finite, or else equal to `also`."""
    if given is None:
        return None
    values = as_numbers(given, name)
    if values.shape not in ((), (outputs,)):
        raise ValueError(
            f"{name} must be one number or one for each of {outputs} outputs, "
            f"but has shape {values.shape}."
        )
    if not (((values > 0) & (values < np.inf)) | (values == also)).all():
        others = "" if also is None else f", {also}"
        raise ValueError(
            f"{name} must be positive and finite{others} or None (to fit it), but is {given!r}."
        )
    return np.full(outputs, values)


def is_flat(prior: Floats | None) -> bool:
    """Whether the prior variances ask for maximum likelihood."""
    if prior is None or not np.isinf(prior).any():
        return False
    if not np.isinf(prior).all():
        raise ValueError(f"prior_variance must be inf for every output or none, but is {prior}.")
    return True


def undetermined(cause: str) -> ValueError:
    """The error for a flat prior on weights that the data leave open."""
    return ValueError(
        f"{cause}, so maximum likelihood has no unique solution. Leave prior_variance as None or "
        "make it finite, or use fewer features."
    )


def checked_kernel(kernel: object, X: Floats, matrices: int, standardise: bool) -> Kernel:
    """`kernel`, if it is one, is finite on X, and that many of its matrices fit in memory.

    With `standardise`, its dot products no longer depend on the origin and units of X.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            "kernel must be built from Linear, Polynomial, RBF or Matern of "
            f"fastbspline.regression, but is {kernel!r}."
        )
    require_memory(
        matrices * len(X) ** 2,
        f"working with the kernel matrix of {len(X):,} rows",
        "Use a basis model, such as BayesianRegression(basis) or SplineRegressor, or fewer rows.",
    )
    kernel = kernel._standardised(X) if standardise else kernel
    with np.errstate(over="ignore"):
        if not np.isfinite(kernel._diagonal(X) ** 2).all():
            raise ValueError(f"{kernel!r} overflows float64 on this X. Rescale X.")
    return kernel


def _squarable(values: ArrayLike, name: str) -> Floats:
    array = as_numbers(values, name)
    if (at := first_outside(flat(array), -_LARGEST, _LARGEST, False)) >= 0:
        finite(array, name)
        raise ValueError(
            f"{entry(name, array.shape, at)} is {array.flat[at]}, and variances of numbers beyond "
            f"{_LARGEST:g} overflow float64. Rescale {name}."
        )
    return array


def _require_not_tiny(values: Floats, name: str) -> None:
    if abs(values.flat[0]) < 1 / _LARGEST and 0 < max(values.max(), -values.min()) < 1 / _LARGEST:
        raise ValueError(
            f"all of {name} is below {1 / _LARGEST:g}, so its variance underflows float64. "
            "Rescale it."
        )


def _is_real_array(values: object) -> TypeGuard[Numbers]:
    return type(values) is np.ndarray and values.dtype.kind in "fiub" and values.size > 0


def _is_plain(X: object, estimator: Any, fewest: int) -> TypeGuard[Numbers]:
    """Whether scikit-learn's checks, which cost more than a small prediction, have no say."""
    is_table = _is_real_array(X) and X.ndim == 2 and len(X) >= fewest
    return is_table and not hasattr(estimator, "feature_names_in_")


def _screened(values: Any, name: str) -> Any:
    """scikit-learn would drop a mask, and would not say which column holds dates or text."""
    if isinstance(values, np.ma.MaskedArray):
        return as_numbers(values, name)
    if hasattr(values, "columns") and hasattr(values, "iloc"):
        for at, dtype in enumerate(values.dtypes):
            if dtype.kind in "mMO":
                numeric(values.iloc[:, at], f"column {values.columns[at]!r} of {name}")
    return values

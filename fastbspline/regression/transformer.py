"""B-spline features, with the parameters and the output of scikit-learn's `SplineTransformer`."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fastbspline.bases.bspline import BSplineBasis, periodic_knots
from fastbspline.kernels.features import dense_placer, sparse_placer
from fastbspline.kernels.layout import constant_degree
from fastbspline.regression.inputs import as_table, as_weights, finite
from fastbspline.runtime.compile import Floats, Indices
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import as_choice, as_flag, as_integer, as_numbers
from fastbspline.splines.bspline import BSpline
from fastbspline.splines.knots import Rule, as_degree
from fastbspline.splines.output import csr_index_type

_RULES: dict[str, Rule] = {
    "error": "raise",
    "constant": "constant",
    "linear": "linear",
    "continue": "polynomial",
    "periodic": "periodic",
}
_PLACEMENTS = ("uniform", "quantile")
# All features fill this much of the output before moving on, so that it stays in the cache.
_FLOATS_A_BLOCK, _FEWEST_ROWS_A_BLOCK = 2**17, 2048

#: (feature, first row, first function of each row, weights)
Place = Callable[[int, int, Indices, Floats], None]


class SplineTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Expands each feature into ``n_knots + degree - 1`` B-splines, or ``n_knots - 1`` if periodic.

    Parameters
    ----------
    n_knots : int
        The number of knots, both ends included, unless `knots` is an array.
    degree : int
    knots : {"uniform", "quantile"} or array_like of shape (n_knots, features)
        `degree` more are added beyond each end, at the spacing of the last two.
    extrapolation : {"error", "constant", "linear", "continue", "periodic"}
    include_bias : bool
        If False, each feature's last B-spline is dropped, so that the rest do not sum to one.
    order : {"C", "F"}
        The layout of a dense result.
    handle_missing : {"error", "zeros"}
        What NaN gives.
    sparse_output : bool
        Return a CSR matrix.

    Attributes
    ----------
    bases_ : list of BSplineBasis
        One a feature. A constant feature has None, and gives zeros.
    bsplines_ : list of BSpline
        The same, as splines with one output for each B-spline.
    n_features_out_ : int

    Examples
    --------
    >>> SplineTransformer(n_knots=3, degree=1).fit_transform([[0], [1], [4]])
    array([[1. , 0. , 0. ],
           [0.5, 0.5, 0. ],
           [0. , 0. , 1. ]])
    """

    def __init__(
        self,
        n_knots: int = 5,
        degree: int = 3,
        *,
        knots: Literal["uniform", "quantile"] | ArrayLike = "uniform",
        extrapolation: Literal["error", "constant", "linear", "continue", "periodic"] = "constant",
        include_bias: bool = True,
        order: Literal["C", "F"] = "C",
        handle_missing: Literal["error", "zeros"] = "error",
        sparse_output: bool = False,
    ) -> None:
        self.n_knots = n_knots
        self.degree = degree
        self.knots = knots
        self.extrapolation = extrapolation
        self.include_bias = include_bias
        self.order = order
        self.handle_missing = handle_missing
        self.sparse_output = sparse_output

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Place the knots. Quantiles are weighted, and rows of zero weight are ignored."""
        k = as_degree(self.degree)
        rule = _RULES[as_choice(self.extrapolation, "extrapolation", tuple(_RULES))]
        as_choice(self.order, "order", ("C", "F"))
        as_flag(self.include_bias, "include_bias")
        as_flag(self.sparse_output, "sparse_output")
        columns = self._columns(as_table(self, X, reset=True, fewest=2))
        breaks = self._breaks(columns, as_weights(sample_weight, columns.shape[1]))
        count = breaks.shape[1]
        if rule == "periodic" and count <= k:
            raise ValueError(
                f"Periodic splines require degree < n_knots. Got n_knots={count} and degree={k}."
            )
        self.bases_ = _bases_on(breaks, k, rule)
        self._degree, self._size = k, count - 1 if rule == "periodic" else count + k - 1
        self._kept = self._size - (not self.include_bias)
        self.n_features_out_ = len(columns) * self._kept
        return self

    def transform(self, X: ArrayLike) -> Any:
        """The B-splines of each feature side by side, of shape (n, `n_features_out_`)."""
        table = as_table(self, X, reset=False)
        columns = self._columns(table)
        for feature, (basis, x) in enumerate(zip(self.bases_, columns, strict=True)):
            if basis is not None:
                _refuse_outside(basis, x, feature)
        if self.sparse_output:
            return self._sparse(columns)
        is_short_float = table.dtype in (np.float32, np.float16)
        return self._dense(columns).astype(table.dtype if is_short_float else float, copy=False)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """``name_sp_0``, ``name_sp_1``, ... for each feature's name."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([f"{name}_sp_{j}" for name in names for j in range(self._kept)], object)

    @property
    def bsplines_(self) -> list[BSpline]:
        check_is_fitted(self)
        nothing = BSpline([0, 1], np.zeros((1, self._size)), 0)
        return [nothing if b is None else b.function(np.eye(self._size)) for b in self.bases_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.handle_missing == "zeros"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _columns(self, table: NDArray[Any]) -> Floats:
        """One feature a row, checked for values that are not allowed."""
        columns = as_numbers(table.T, "X")
        allows_nan = as_choice(self.handle_missing, "handle_missing", ("error", "zeros")) == "zeros"
        if not np.isfinite(columns).all():
            remedy = "Remove or impute each infinity."
            if not allows_nan:
                remedy = 'Remove or impute each NaN and infinity; handle_missing="zeros" takes NaN.'
            finite(np.where(np.isnan(columns) & allows_nan, 0, columns).T, "X", remedy)
        return columns

    def _breaks(self, columns: Floats, weights: Floats | None) -> Floats:
        """The knots from end to end, one feature a row."""
        if not isinstance(self.knots, str):
            return _given_breaks(self.knots, len(columns))
        is_even = as_choice(self.knots, "knots", _PLACEMENTS) == "uniform"
        place, count = _even if is_even else _quantiles, as_integer(self.n_knots, "n_knots", 2)
        if weights is None and self.handle_missing == "error":
            return place(columns, None, count)
        breaks = np.zeros((len(columns), count))
        for row, x in zip(breaks, columns, strict=True):
            used = x == x if weights is None else (x == x) & (weights > 0)
            if used.any():
                row[:] = place(x[used], None if weights is None else weights[used], count)
        return breaks

    def _dense(self, columns: Floats) -> Floats:
        rows, width = columns.shape[1], self.n_features_out_
        require_memory(rows * width, "the dense result", "Set sparse_output=True.")
        out, put = np.zeros(rows * width), dense_placer(constant_degree(self._degree))
        down, across = (width, 1) if self.order == "C" else (1, rows)
        layout = self._size, self._kept, down, across

        def place(feature: int, row: int, first: Indices, weights: Floats) -> None:
            corner = row * down + feature * self._kept * across
            put(self._degree, first, weights, *layout, out[corner:])

        self._place_all(columns, width if self.order == "C" else 1, place)
        return out.reshape((rows, width), order=self.order)

    def _sparse(self, columns: Floats) -> Any:
        rows, order = columns.shape[1], self._degree + 1
        step = len(columns) * order
        require_memory(2 * rows * step, "the result", "Take fewer rows at a time.")
        index_type = csr_index_type(rows * step, self.n_features_out_)
        indices, values = np.zeros(rows * step, index_type), np.zeros(rows * step)
        put = sparse_placer(constant_degree(self._degree), 8 * index_type.itemsize)

        def place(feature: int, row: int, first: Indices, weights: Floats) -> None:
            at, layout = row * step + feature * order, (self._size, self._kept, step)
            put(
                self._degree,
                first,
                weights,
                *layout,
                feature * self._kept,
                indices[at:],
                values[at:],
            )

        self._place_all(columns, step, place)
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        starts = np.arange(0, len(values) + 1, step, dtype=index_type)
        matrix = kind((values, indices, starts), shape=(rows, self.n_features_out_))
        if self._kept < self._size or None in self.bases_ or self.handle_missing == "zeros":
            matrix.eliminate_zeros()
        if self._size < order:
            matrix.sum_duplicates()
        return matrix

    def _place_all(self, columns: Floats, floats_a_row: int, place: Place) -> None:
        finders = {
            feature: basis._cell_finder(columns[feature])
            for feature, basis in enumerate(self.bases_)
            if basis is not None and self._kept
        }
        length = max(_FLOATS_A_BLOCK // max(floats_a_row, 1), _FEWEST_ROWS_A_BLOCK)

        def fill(start: int, stop: int) -> None:
            for block in range(start, stop, length):
                for feature, find in finders.items():
                    for part, first, weights in find(block, min(block + length, stop)):
                        place(feature, part.start, first, weights)

        run_sliced(fill, columns.shape[1], len(finders) * (4 + 0.5 * (self._degree + 1) ** 2))


def _even(x: Floats, weights: Floats | None, count: int) -> Floats:
    return np.linspace(x.min(axis=-1), x.max(axis=-1), count).T


def _quantiles(x: Floats, weights: Floats | None, count: int) -> Floats:
    percents = 100 * np.linspace(0, 1, count)
    if weights is None:
        return np.percentile(np.sort(x), percents, axis=-1).T
    order = x.argsort()
    totals = weights[order].cumsum()
    reached: Floats = x[order].take(totals.searchsorted(percents / 100 * totals[-1]), mode="clip")
    return reached


def _given_breaks(knots: ArrayLike, features: int) -> Floats:
    given = finite(knots, "knots")
    if given.ndim != 2 or len(given) < 2 or given.shape[1] != features:
        raise ValueError(
            f"knots must have 2 or more rows and one column for each of {features} features, "
            f"but has shape {given.shape}."
        )
    if (unsorted := np.argwhere(np.diff(given, axis=0) <= 0)).size:
        row, column = unsorted[0]
        raise ValueError(
            f"knots must be sorted without duplicates, but knots[{row + 1}, {column}] is not "
            "above the one before."
        )
    return given.T


def _bases_on(breaks: Floats, k: int, rule: Rule) -> list[BSplineBasis | None]:
    periodic, steps = rule == "periodic", np.arange(1, k + 1)
    if periodic:
        knots = np.array([periodic_knots(row, k) for row in breaks])
    else:
        first, last = breaks[:, :1], breaks[:, -1:]
        before = first - steps[::-1] * (breaks[:, 1:2] - first)
        knots = np.hstack([before, breaks, last + steps * (last - breaks[:, -2:-1])])
    return [
        None if t[k] == t[-1 - k] else BSplineBasis(t, k, rule, periodic=periodic) for t in knots
    ]


def _refuse_outside(basis: BSplineBasis, x: Floats, feature: int) -> None:
    if basis.extrapolate == "raise":
        lo, hi = basis.domain
        if (outside := (x < lo) | (x > hi)).any():
            row = outside.argmax()
            raise ValueError(
                f"X contains values beyond the limits of the knots: X[{row}, {feature}] = {x[row]} "
                f'is outside [{lo}, {hi}]. Choose an extrapolation other than "error".'
            )

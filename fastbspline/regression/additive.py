"""An additive model that needs no tuning."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.bspline import BSplineBasis
from fastbspline.fitting.least_squares import fit
from fastbspline.fitting.result import Fit
from fastbspline.fitting.triangle import Solver
from fastbspline.regression.copies import without_copies
from fastbspline.regression.design import reduce_on
from fastbspline.regression.estimator import Prediction, Regressor
from fastbspline.regression.inputs import query_points
from fastbspline.regression.scales import divisors
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_integer
from fastbspline.splines.knots import Rule, as_degree

# Standardised columns with a singular value below this are dependent.
_DEPENDENT = 1e-7
# With more functions than this over all terms, REML is slow and tends to interpolate the noise.
_SPLINES_A_ROW = 1.5
# In interquartile ranges.
_FARTHEST = 1e9


class SplineRegressor(Regressor):
    """``y = intercept + f_1(x_1) + f_2(x_2) + ... + noise``, with one P-spline a column.

    REML chooses the smoothness of each term, for each output. A column with few distinct values
    gets as many functions as it has values, so one with two is a straight line, and a constant one
    adds nothing. Beyond the data each term is linear. Values over 1e9 interquartile ranges away,
    such as fill values, count as lying at that distance, and their term is then constant outside.

    Parameters
    ----------
    n_splines : int
        The most B-splines in a term. It bounds the detail; the penalty does the rest. Terms get
        fewer where all together would far outnumber the rows.
    degree : int
        At least 1.

    Attributes
    ----------
    fit_ : Fit, or a list of one an output
        With its `terms`, `summary` and `plot`. Term j belongs to column j.
    intercept_, noise_variance_, edf_ : float, or ndarray of shape (outputs,)

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> model = SplineRegressor().fit(X, X[:, 0] ** 2 + 3 * X[:, 1])
    >>> model.predict([[0.5, 0.25]]).round(3)
    array([1.])
    """

    def __init__(self, n_splines: int = 20, degree: int = 3) -> None:
        self.n_splines = n_splines
        self.degree = degree

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        X, y = self._training_rows(X, y)
        k = as_degree(as_integer(self.degree, "degree", 1))
        size = as_integer(self.n_splines, "n_splines", k + 1)
        X, y, _ = without_copies(X, y, size * X.shape[1])
        distinct = [np.unique(column) for column in X.T]
        curved = max(sum(len(values) > 2 for values in distinct), 1)
        size = min(size, max(int(_SPLINES_A_ROW * len(X) / curved), k + 1))
        bases = [_basis_for(values, size, k) for values in distinct]
        basis, solver = AdditiveBasis(*bases), _solver_for(X)
        self._fits = [fit(X, each, basis, penalty="difference", solver=solver) for each in y.T]
        self.fit_: Fit | list[Fit] = self._fits[0] if self._y_is_vector else self._fits
        self.intercept_ = self._like_y(np.array([each.intercept for each in self._fits]))
        self.noise_variance_ = self._like_y(np.array([each.sigma**2 for each in self._fits]))
        self.edf_ = self._like_y(np.array([each.edf for each in self._fits]))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, noise: bool = False) -> Prediction:
        """The fit at X, and with `return_std` its standard error.

        With `noise`, that is the standard deviation of a new observation.
        """
        points = query_points(self, X)
        if not return_std:
            mean: Floats = self._like_y(np.stack([each(points) for each in self._fits], axis=-1))
            return mean
        pairs = [each.predict(points, return_std=True, noise=noise) for each in self._fits]
        mean, std = (self._like_y(np.stack(part, axis=-1)) for part in zip(*pairs, strict=True))
        return mean, std


def _basis_for(values: Floats, size: int, k: int) -> BSplineBasis:
    """Knots at quantiles of the distinct values never coincide, and follow a skewed column."""
    if len(values) == 1:
        return BSplineBasis([0, 1], 0, "constant")
    # A piece that ran to a fill value such as 1e20 would have coefficients that swamp the rest.
    low, high = values[[(len(values) - 1) // 4, 3 * (len(values) - 1) // 4]]
    reach = _FARTHEST * (high - low) or np.inf
    rule: Rule = "linear"
    if values[0] < low - reach or high + reach < values[-1]:
        values, rule = np.unique(values.clip(low - reach, high + reach)), "constant"
    size = min(size, len(values))
    return BSplineBasis.quantile(values, size, min(k, size - 1), extrapolate=rule)


def _solver_for(X: Floats) -> Solver:
    """Straight lines go unpenalised, so dependent columns, such as dummies, have many solutions."""
    data = reduce_on(None, X, X[:, :0], intercept=True)
    norms = data.norms
    rank = np.linalg.matrix_rank(data.features / divisors(norms), tol=_DEPENDENT)
    return "auto" if rank == np.count_nonzero(norms) else "svd"

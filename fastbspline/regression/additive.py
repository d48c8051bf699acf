"""An additive model that needs no tuning."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases import AdditiveBasis, BSplineBasis
from fastbspline.fitting.least_squares import fit
from fastbspline.fitting.result import Fit
from fastbspline.regression.estimator import Prediction, Regressor
from fastbspline.regression.inputs import as_weights, query_points
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_integer
from fastbspline.splines.knots import as_degree


class SplineRegressor(Regressor):
    """``y = intercept + f_1(x_1) + f_2(x_2) + ... + noise``, with one P-spline a column.

    REML chooses the smoothness of each term, for each output. A column with few distinct values
    gets as many functions as it has values, so one with two is a straight line, and a constant one
    is left out. Beyond the data each term is linear.

    Parameters
    ----------
    n_splines : int
        The most B-splines in a term. It bounds the detail; the penalty does the rest.
    degree : int
        At least 1.

    Attributes
    ----------
    fit_ : Fit, or a list of one an output
        With its `terms`, `summary` and `plot`. It takes the columns ``X[:, columns_]``.
    columns_ : int ndarray
        The columns that have a term.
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
        values = [np.unique(column) for column in X.T]
        self.columns_ = np.flatnonzero([len(each) > 1 for each in values])
        basis = AdditiveBasis(*(_basis_for(values[at], size, k) for at in self.columns_))
        self._fits = [fit(X[:, self.columns_], each, basis, penalty="difference") for each in y.T]
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, noise: bool = False) -> Prediction:
        """The fit at X, and with `return_std` its standard error.

        With `noise`, that is the standard deviation of a new observation.
        """
        points = query_points(self, X)[:, self.columns_]
        return self._like_y(np.stack([each(points) for each in self._fits], axis=-1))


def _basis_for(values: Floats, size: int, k: int) -> BSplineBasis:
    size = min(size, len(values))
    return BSplineBasis.quantile(values, size, min(k, size - 1), extrapolate="linear")

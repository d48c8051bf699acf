"""The result of a fit."""

import functools
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse.linalg import LinearOperator

from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.base import Basis, as_integers
from fastbspline.fitting import report
from fastbspline.fitting.covariance import Covariance, Uncertainty
from fastbspline.fitting.estimate import Estimate
from fastbspline.fitting.options import require_flag
from fastbspline.fitting.rows import Rows
from fastbspline.fitting.terms import Term, function_of, predict
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers, as_numbers, flat

# With fewer residual degrees of freedom than this, a fit interpolates to rounding.
_NO_FREEDOM = 1e-9


class Fit:
    """A fitted function, with its uncertainty. Call it to predict.

    `fit`, `smooth` and `Accumulator.fit` make it. What it reports for each row is in the caller's
    order, NaN for an omitted row, and is computed on first use. Standard errors come from the
    Bayesian covariance ``sigma^2 (X'WX + penalty)^-1``, and assume independent errors. For a
    vector-valued y, `sigma`, `gcv` and `loocv` have one entry for each quantity.
    """

    def __init__(self, estimate: Estimate, rows: Rows | None) -> None:
        self._estimate, self._own_rows = estimate, rows
        self._function = function_of(estimate.basis, estimate.coef, estimate.intercept)
        estimate.coef.setflags(write=False)

    def __call__(self, x: ArrayLike) -> Any:
        """The fitted function at x."""
        return self._function(x)

    def predict(
        self, x: ArrayLike, nu: Any = 0, *, return_std: bool = False, noise: bool = False
    ) -> Any:
        """The function or its derivative nu at x, and with `return_std` its standard error too.

        With `noise`, that is the standard deviation of a new observation of weight 1.
        """
        require_flag(return_std, "return_std")
        require_flag(noise, "noise")
        if noise and (any(as_integers(nu, "nu")) or not return_std):
            raise ValueError("noise=True needs return_std=True and nu=0: it is about new values.")
        extra = 1.0 if noise else 0.0

        def spread(points: Floats, nu: Any) -> Floats:
            variances = self._uncertainty("standard errors").variances(points, nu)
            return self._std(variances + extra * self._estimate.weight_unit)

        return predict(self._function, self._value_shape, x, nu, spread if return_std else None)

    @property
    def basis(self) -> Basis:
        """The functions that `coef` combines."""
        return self._estimate.basis

    @property
    def function(self) -> Any:
        """The fitted function, intercept included. On a spline basis it is a spline."""
        return self._function

    @property
    def coef(self) -> Numbers:
        """One coefficient for each basis function, read-only."""
        return self._estimate.coef.view()

    @property
    def coef_std(self) -> Floats:
        """The standard error of each coefficient."""
        return self._std(self._uncertainty("standard errors").coef_variances())

    @property
    def intercept(self) -> Any:
        """The constant that the terms are added to; 0 for a model without one."""
        estimate = self._estimate
        if estimate.means is not None:
            return _plain(np.tensordot(estimate.means, estimate.coef, 1))
        zero = np.zeros(self._value_shape)
        return _plain(zero if estimate.intercept is None else estimate.intercept.copy())

    @property
    def terms(self) -> tuple[Term, ...]:
        """One for each basis of an additive model. Any other model is one term."""
        estimate, basis = self._estimate, self._estimate.basis
        if isinstance(basis, AdditiveBasis):
            return tuple(self._additive_term(basis, at) for at in range(len(basis.bases)))
        function, edf = basis.function(estimate.coef), self.edf - (estimate.intercept is not None)
        return (Term(basis, function, self._value_shape, edf, self.lam, self._only_term_std),)

    @property
    def rank(self) -> int:
        """The number of independent coefficients that the data and the penalty determine."""
        return self._estimate.rank

    @property
    def solver(self) -> str:
        """``"cholesky"``, ``"qr"`` or ``"svd"``; for `smooth`, ``"filter"``."""
        return self._estimate.solver

    @property
    def lam(self) -> Any:
        """The strength of the penalty (a number, or one a term or axis), or None without one."""
        smoothing = self._estimate.smoothing
        if smoothing is None:
            return None
        single = len(smoothing.lam) == 1 and not isinstance(self.basis, AdditiveBasis)
        return smoothing.lam.item() if single else smoothing.lam.copy()

    @property
    def edf(self) -> float:
        """The effective degrees of freedom, or the trace of `hat`, which counts the intercept."""
        return float(self._estimate.edf)

    @property
    def sigma(self) -> Any:
        """The errors' standard deviation at weight 1, on n - edf degrees of freedom.

        n counts the rows of positive weight. It is NaN for a fit that interpolates.
        """
        return _plain(self._sigma * np.sqrt(self._estimate.weight_unit))

    @property
    def gcv(self) -> Any:
        """The weighted mean squared residual over ``(1 - edf / n)^2``."""
        return _plain(np.square(self._rms * (self._estimate.row_count / self._freedom)))

    @property
    def loocv(self) -> Any:
        """The weighted mean squared error of predicting each row from the others, at this lam.

        It is infinite if some row alone determines its fitted value.
        """
        rows, spare = self._rows("loocv"), 1 - self._leverage
        if (spare <= 1e-14).any():
            return _plain(np.full(self._value_shape, np.inf))
        errors = ((rows.y - self._at_rows).T / spare).T
        return _plain(np.square(_root_mean_square(errors, self._weights)))

    @property
    def fitted(self) -> Numbers:
        """The function at each row."""
        return self._rows("fitted").for_caller(self._at_rows.view())

    @property
    def residuals(self) -> Numbers:
        """y minus `fitted`, unweighted."""
        return self._residuals.view()

    @property
    def leverage(self) -> Floats:
        """The diagonal of `hat`, which is how much each row's fitted value follows its own y."""
        return self._rows("leverage").for_caller(self._leverage.view())

    @property
    def hat(self) -> LinearOperator[np.float64]:
        """The matrix ``X (X'WX + penalty)^-1 X'W`` that takes y to `fitted`, never formed."""
        rows, weights = self._rows("hat"), self._weights
        spread = self._uncertainty("the hat matrix").spreader(rows.x, weights)
        size = len(rows.x if rows.kept is None else rows.kept)

        def apply(v: Numbers, transposed: bool) -> Numbers:
            v = as_numbers(v if rows.kept is None else v[rows.kept], "v", allow_complex=True)
            columns = flat(v).reshape(len(v), -1)
            columns = spread(columns if transposed else columns * weights[:, None])
            columns = np.ascontiguousarray(columns * weights[:, None] if transposed else columns)
            return rows.for_caller(columns.view(v.dtype).reshape(v.shape)).copy()

        forward, back = (functools.partial(apply, transposed=flag) for flag in (False, True))
        operator: Any = LinearOperator
        return operator((size, size), forward, back, forward, float, back)  # type: ignore[no-any-return]

    def summary(self) -> str:
        """The model, its statistics and its terms, as text to print."""
        return report.summary(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw the data, the curve and its 95% band, and return matplotlib's axes.

        An additive model gets one panel a term, with partial residuals, and `ax` is then a
        sequence. A function of two variables is drawn as filled contours.
        """
        return report.plot(self, ax)

    @property
    def _value_shape(self) -> tuple[int, ...]:
        return self._estimate.coef.shape[1:]

    def _rows(self, wanted: str) -> Rows:
        if self._own_rows is None:
            raise ValueError(
                f"{wanted} needs the rows, which a fit from an accumulator or a saved file does "
                "not keep. Call the fit, or its predict, on the rows that you want."
            )
        return self._own_rows

    def _uncertainty(self, wanted: str) -> Uncertainty:
        if self._estimate.uncertainty is None:
            raise ValueError(
                f"{wanted} cannot be given under constraint={self._estimate.constraint!r}, since "
                "the fit is not linear in y. Bootstrap the fit, or drop the constraint."
            )
        return self._estimate.uncertainty

    @property
    def _weights(self) -> Floats:
        rows = self._rows("weights")
        if rows.weights is None:
            return np.ones(len(rows.x))
        return rows.weights / self._estimate.weight_unit

    @cached_property
    def _at_rows(self) -> Numbers:
        fitted: Numbers = self._function(self._rows("fitted").x)
        fitted.setflags(write=False)
        return fitted

    @cached_property
    def _residuals(self) -> Numbers:
        rows = self._rows("residuals")
        return rows.for_caller(rows.y - self._at_rows)

    @cached_property
    def _leverage(self) -> Floats:
        points, weights = self._rows("leverage").x, self._weights
        leverage, counted = np.zeros(len(points)), weights > 0
        variances = self._uncertainty("leverages").variances(points[counted])
        leverage[counted] = np.minimum(weights[counted] * variances, 1)
        leverage.setflags(write=False)
        return leverage

    @cached_property
    def _rms(self) -> Floats:
        if self._estimate.rms is not None:
            return self._estimate.rms
        return _root_mean_square(self._rows("sigma").y - self._at_rows, self._weights)

    @property
    def _freedom(self) -> float:
        freedom = self._estimate.row_count - self._estimate.edf
        return freedom if freedom > _NO_FREEDOM else np.nan

    @property
    def _sigma(self) -> Floats:
        sigma: Floats = self._rms * np.sqrt(self._estimate.total_weight / self._freedom)
        return sigma

    def _std(self, variances: Floats) -> Floats:
        if np.isnan(self._freedom):
            raise ValueError(
                f"the fit interpolates its {self._estimate.row_count} rows, so nothing is left to "
                "estimate standard errors from. Use fewer functions, or a larger lam."
            )
        return np.multiply.outer(np.sqrt(variances), self._sigma)

    def _only_term_std(self, points: Floats, nu: Any) -> Floats:
        uncertainty = self._uncertainty("standard errors")
        if isinstance(uncertainty, Covariance):
            return self._std(uncertainty.variances(points, nu, with_intercept=False))
        return self._std(uncertainty.variances(points, nu))

    def _additive_term(self, model: AdditiveBasis, at: int) -> Term:
        estimate, basis, own = self._estimate, model.bases[at], model._slices[at]
        assert estimate.means is not None
        assert estimate.term_edfs is not None
        coef, lam = estimate.coef[own], None
        mean = np.tensordot(estimate.means[own], coef, 1)
        # A term that can form a constant was centred in its coefficients.
        centred = (abs(mean) <= 1e-12 * np.tensordot(abs(estimate.means[own]), abs(coef), 1)).all()
        function = function_of(basis, coef, None if centred else -mean)
        if estimate.smoothing is not None:
            lams = estimate.smoothing.lam[np.equal(estimate.smoothing.owners, at)]
            lam = lams.item() if len(lams) == 1 else lams
        edf, spread = float(estimate.term_edfs[at]), functools.partial(self._term_std, model, at)
        return Term(basis, function, self._value_shape, edf, lam, spread)

    def _term_std(self, model: AdditiveBasis, at: int, points: Floats, nu: Any) -> Floats:
        whole, means, own = self._estimate.uncertainty, self._estimate.means, model._slices[at]
        assert isinstance(whole, Covariance)
        assert means is not None
        return self._std(whole.centred_part(model.bases[at], own, means[own]).variances(points, nu))

    def __reduce__(self) -> tuple[object, ...]:
        return Fit, (self._estimate, self._own_rows)

    def __repr__(self) -> str:
        count = self._estimate.row_count
        return (
            f"<Fit of {count} rows on {self.basis!r}, edf={self.edf:.4g}, solver={self.solver!r}>"
        )


def _plain(values: Any) -> Any:
    """A Python number for a 0-d array."""
    return values if np.ndim(values) else values.item()


def _root_mean_square(errors: Numbers, weights: Floats) -> Floats:
    sizes, weights = np.abs(errors[weights > 0]), weights[weights > 0]
    largest = np.maximum(sizes.max(axis=0), 1e-300)
    mean = np.tensordot(weights / weights.sum(), np.square(sizes / largest), 1)
    return np.asarray(largest * np.sqrt(mean))

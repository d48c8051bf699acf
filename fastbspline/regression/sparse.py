"""Regression that keeps few features, or few training rows."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.base import Basis
from fastbspline.regression.copies import without_copies
from fastbspline.regression.covariance import Kernel
from fastbspline.regression.design import design_of, floats_a_row, reduce_on, size_of
from fastbspline.regression.estimator import ProbabilisticRegressor
from fastbspline.regression.inputs import checked_kernel
from fastbspline.regression.posterior import Features, Posterior
from fastbspline.regression.progress import progress, warn_unconverged
from fastbspline.regression.reduction import Reduced, centred
from fastbspline.regression.scales import means, snapped, spreads
from fastbspline.regression.sequential import Selection, select
from fastbspline.regression.stationary import RBF
from fastbspline.regression.width import select_at_best_width
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_flag, as_integer


class _SparseRegressor(ProbabilisticRegressor):
    max_iter: int
    verbose: bool

    def _select(self, data: Reduced, parsimony: bool, alike: bool) -> Selection:
        max_iter = as_integer(self.max_iter, "max_iter", 1)
        with progress(self.verbose, type(self).__name__) as advance:
            return select(data, parsimony, alike, max_iter, advance)

    def _keep(self, selection: Selection, posterior: Posterior) -> None:
        if not selection.converged:
            warn_unconverged(self, self.max_iter)
        self.support_, self.n_iter_ = selection.support, max(selection.steps, 1)
        prior = np.outer(selection.unit**-2, posterior.variances.prior)
        self.prior_variance_ = self._like_y(prior).T
        self._adopt(posterior)


class SparseRegression(_SparseRegressor):
    """``y = intercept + features @ w + noise``, with a broad Student-t prior on each weight.

    That prior is a normal one with a hidden precision for each weight. Marginal likelihood sends
    the precisions of useless features to infinity, which prunes them.

    Parameters
    ----------
    basis : Basis, optional
        The features. By default, the columns of X.
    parsimony : bool
        Also prune the features that raise the marginal likelihood no more than one of so many
        would by chance. If False, about a third of the useless features stay, with small weights.
    max_iter : int
        The most steps. Each adds, deletes or re-estimates one feature.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    support_ : int ndarray
        The features kept, ascending. All outputs share them.
    coef_ : ndarray of shape (features,) or (outputs, features)
        Zero outside the support.
    prior_variance_ : ndarray of shape (kept,) or (outputs, kept)
    noise_variance_, intercept_ : float, or ndarray of shape (outputs,)
    log_marginal_likelihood_ : float
        Summed over the outputs.
    n_iter_ : int
    """

    def __init__(
        self,
        basis: Basis | None = None,
        *,
        parsimony: bool = True,
        max_iter: int = 100_000,
        verbose: bool = False,
    ) -> None:
        self.basis = basis
        self.parsimony = parsimony
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        X, y = self._training_rows(X, y)
        X, y, _ = without_copies(X, y, size_of(self.basis, X))
        data, self._basis = reduce_on(self.basis, X, y, intercept=True), self.basis
        selection = self._select(data, as_flag(self.parsimony, "parsimony"), alike=False)
        self._keep(selection, data.keeping(selection.support).posterior(selection.unit))
        coef = np.zeros((data.features.shape[1], y.shape[1]))
        coef[self.support_] = self._posterior.weights
        self.coef_ = self._like_y(coef).T
        return self

    def _features(self, X: Floats) -> Features:
        return design_of(self._basis, X)[:, self.support_]

    def _floats_a_row(self, spread: bool) -> int:
        return floats_a_row(self._basis, self.coef_.shape[-1]) + spread * len(self.support_)


class RelevanceVectorRegression(_SparseRegressor):
    """``y = intercept + sum_i psi_i kernel(x, x_i) + noise``, over few of the training rows.

    It is `SparseRegression` on the dual parameters psi.

    Parameters
    ----------
    kernel : Kernel, optional
        Its hyperparameters are kept, and `Linear` and `Polynomial` take standardised columns. By
        default, an `RBF` scaled to the spread of each feature, times a factor chosen by marginal
        likelihood.
    max_iter : int
        The most steps. Each adds, deletes or re-estimates one row.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    support_ : int ndarray
        The training rows kept, ascending. All outputs share them.
    relevance_vectors_ : ndarray of shape (kept, features)
    dual_coef_, prior_variance_ : ndarray of shape (kept,) or (outputs, kept)
    kernel_ : Kernel
    noise_variance_, intercept_ : float, or ndarray of shape (outputs,)
    log_marginal_likelihood_ : float
        Summed over the outputs.
    n_iter_ : int

    References
    ----------
    Tipping and Faul (2003), Fast marginal likelihood maximisation for sparse Bayesian models.
    """

    kernel_: Kernel

    def __init__(
        self, kernel: Kernel | None = None, *, max_iter: int = 100_000, verbose: bool = False
    ) -> None:
        self.kernel = kernel
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        X, y = self._training_rows(X, y)
        X, y, rows = without_copies(X, y, len(X))
        # Among columns so alike, the last bit of the data can turn the search to another summit.
        # So it sees them rounded, and only the posterior sees every digit.
        targets = snapped((y - means(y)) / spreads(y))

        def select_under(kernel: Kernel) -> tuple[Selection, Posterior]:
            # The matrix is symmetric, and in its transpose each feature is contiguous.
            data = centred(kernel._repeatable_matrix(X).T, targets)
            found = self._select(data, parsimony=False, alike=True)
            return found, centred(kernel._matrix(X, X[found.support]), y).posterior(found.unit)

        kernel = RBF() if self.kernel is None else self.kernel
        kernel = checked_kernel(kernel, X, matrices=4, standardise=True)
        if self.kernel is None:
            self.kernel_, fitted = select_at_best_width(X, y, select_under)
        else:
            self.kernel_, fitted = kernel, select_under(kernel)
        self._keep(*fitted)
        self.relevance_vectors_, self.support_ = X[self.support_], rows[self.support_]
        self.dual_coef_ = self._like_y(self._posterior.weights).T
        return self

    def _features(self, X: Floats) -> Floats:
        return self.kernel_._matrix(X, self.relevance_vectors_)

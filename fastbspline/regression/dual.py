"""Regression with one parameter for each training row."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, lapack, svd

from fastbspline.fitting.triangle import EPS
from fastbspline.regression.copies import without_copies
from fastbspline.regression.covariance import Kernel
from fastbspline.regression.dot_products import Linear
from fastbspline.regression.estimator import ProbabilisticRegressor
from fastbspline.regression.evidence import fit_variances, maximum_likelihood
from fastbspline.regression.inputs import as_variances, checked_kernel, is_flat
from fastbspline.regression.posterior import Posterior
from fastbspline.regression.reduction import spectrum_along
from fastbspline.regression.rounding import require_digits
from fastbspline.regression.scales import means
from fastbspline.runtime.compile import Floats


class DualRegression(ProbabilisticRegressor):
    """``y = sum_i psi_i kernel(x, x_i) + noise``, with a normal prior on each psi_i.

    Under the linear kernel this is linear regression with the weights ``X' psi``.

    A given `prior_variance` states the whole model, which is then used as written. Where it is
    fitted, the model has an intercept too, and `Linear` and `Polynomial` take standardised columns.

    Parameters
    ----------
    kernel : Kernel, optional
        By default `Linear`.
    prior_variance, noise_variance : float or array_like, optional
        One, or one an output; fitted by marginal likelihood if not given. A `prior_variance` of
        ``inf`` gives maximum likelihood, with the shortest psi that reaches it.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n,) or (outputs, n)
        psi.
    kernel_ : Kernel
        The one that psi multiplies. It takes raw columns.
    prior_variance_, noise_variance_, intercept_ : float, or ndarray of shape (outputs,)
    log_marginal_likelihood_ : float
        Summed over the outputs. Under a flat prior it is the greatest log likelihood.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        prior_variance: ArrayLike | None = None,
        noise_variance: ArrayLike | None = None,
    ) -> None:
        self.kernel = kernel
        self.prior_variance = prior_variance
        self.noise_variance = noise_variance

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        intercept = self.prior_variance is None
        X, y = self._training_rows(X, y, fewest=1 + intercept)
        prior = as_variances(self.prior_variance, "prior_variance", y.shape[1], also=np.inf)
        noise = as_variances(self.noise_variance, "noise_variance", y.shape[1])
        kernel, flat = Linear() if self.kernel is None else self.kernel, is_flat(prior)
        dual_coef, rows = np.zeros(y.shape), np.arange(len(X))
        if intercept and noise is None:
            is_linear = isinstance(kernel, Linear)
            X, y, rows = without_copies(X, y, X.shape[1] if is_linear else len(X))
        self.kernel_, self._points = checked_kernel(kernel, X, 4, standardise=intercept), X.copy()
        level = means(y) * intercept
        values, vectors = _positive_eigenpairs(self.kernel_._matrix(X, X))
        spectrum = spectrum_along(vectors, values**2, y - level, len(y), intercept=intercept)
        if flat:
            variances = maximum_likelihood(spectrum, len(y), noise)
        else:
            variances = fit_variances(spectrum, prior, noise)
        if prior is not None:
            require_digits(kernel, X, y, prior, variances.noise, 2, "leave prior_variance=None")
        posterior = Posterior.of_weights(spectrum, vectors, variances, flat)
        self._adopt(dataclasses.replace(posterior, offset=posterior.offset + level))
        dual_coef[rows] = posterior.coef
        self.dual_coef_ = self._like_y(dual_coef).T
        self.prior_variance_ = self._like_y(variances.prior if prior is None else prior)
        return self

    def _features(self, X: Floats) -> Floats:
        return self.kernel_._matrix(X, self._points)


def _positive_eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are more than rounding, and their eigenvectors. Overwrites `matrix`."""
    size = len(matrix)
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, lower=1)
    # Smooth kernels in few dimensions have a low rank, which makes a thin SVD far cheaper.
    if 0 < rank < size // 3:
        thin = np.empty((size, rank))
        thin[pivots - 1] = np.tril(factor[:, :rank])
        vectors, roots, _ = svd(thin, full_matrices=False, check_finite=False)
        values = roots**2
    else:
        del factor
        values, vectors = eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
    kept = values > 16 * EPS * values.max()
    return values[kept], vectors[:, kept]

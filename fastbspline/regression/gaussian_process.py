"""Regression with a Gaussian prior on the function itself."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from fastbspline.fitting.triangle import EPS
from fastbspline.regression.copies import without_copies
from fastbspline.regression.covariance import Kernel, mean_variance
from fastbspline.regression.estimator import ProbabilisticRegressor
from fastbspline.regression.evidence import (
    Spectrum,
    Variances,
    fit_variances,
    log_density,
    remove_offset,
)
from fastbspline.regression.hyperparameters import tune
from fastbspline.regression.inputs import as_variances, checked_kernel
from fastbspline.regression.posterior import Posterior, products
from fastbspline.regression.progress import progress, warn_unconverged
from fastbspline.regression.rounding import require_digits
from fastbspline.regression.scales import means
from fastbspline.regression.stationary import rbf_for
from fastbspline.regression.whitening import ByEigenvectors, Whitening, whiten
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_flag, as_integer


class GaussianProcessRegression(ProbabilisticRegressor):
    """``y = f(x) + noise``, where f has covariance ``amplitude * kernel``.

    Parameters
    ----------
    kernel : Kernel, optional
        By default an `RBF` with one scale a feature.
    noise_variance : float or array_like, optional
        One, or one an output. It is kept if given, and fitted if not. 0 interpolates.
    optimize : bool
        Fit the kernel's hyperparameters, and an amplitude and a constant mean for each output.
        `Linear` and `Polynomial` then take standardised columns.
        If False, the kernel is used exactly as given, with a mean of zero.
    max_iter : int
        The most steps of one climb.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    kernel_ : Kernel
        Shared by the outputs. It takes raw columns.
    amplitude_, noise_variance_, intercept_ : float, or ndarray of shape (outputs,)
    log_marginal_likelihood_ : float
        Summed over the outputs.
    n_iter_ : int

    Examples
    --------
    >>> X = np.linspace(0, 6, 20)[:, None]
    >>> model = GaussianProcessRegression().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(3)
    array([1.])
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        noise_variance: ArrayLike | None = None,
        optimize: bool = True,
        *,
        max_iter: int = 500,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.noise_variance = noise_variance
        self.optimize = optimize
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        optimize = as_flag(self.optimize, "optimize")
        X, y = self._training_rows(X, y, fewest=2 if optimize else 1)
        noise = as_variances(self.noise_variance, "noise_variance", y.shape[1], also=0.0)
        max_iter = as_integer(self.max_iter, "max_iter", 1)
        if noise is None:
            X, y, _ = without_copies(X, y, len(X))
        kernel = rbf_for(X) if self.kernel is None else self.kernel
        kernel = checked_kernel(kernel, X, 8 if optimize else 4, standardise=optimize)
        amplitude, self.n_iter_ = np.ones(y.shape[1]), 1
        if optimize:
            with progress(self.verbose, type(self).__name__) as advance:
                tuned = tune(kernel, X, y, noise, max_iter, advance)
            kernel, amplitude, noise = tuned.kernel, tuned.amplitude, tuned.noise
            self.n_iter_ = max(tuned.iterations, 1)
            if not tuned.converged:
                warn_unconverged(self, max_iter)
        self.kernel_, self.X_train_, self.amplitude_ = kernel, X.copy(), self._like_y(amplitude)
        self._amplitude, matrix = amplitude, kernel._matrix(X, X)
        if noise is None:
            noise = _noise_alone(matrix, y)
        noise = np.maximum(noise, EPS**2 * amplitude * mean_variance(kernel, X))
        if not optimize:
            require_digits(kernel, X, y, amplitude, noise, 1, "use optimize=True")
        self._adopt(_condition(matrix, y, amplitude, noise, optimize))
        return self

    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: Any = 0,
        noise: bool = False,
    ) -> Floats:
        """Draws of the function at X, or with `noise` of new observations.

        `random_state` is a seed, a NumPy generator or None. The shape is (n, n_samples), or
        (n, outputs, n_samples).
        """
        n_samples = as_integer(n_samples, "n_samples", 1)
        is_legacy = isinstance(random_state, np.random.RandomState)
        rng = random_state if is_legacy else np.random.default_rng(random_state)
        mean, covariance = self.predict(X, return_cov=True, noise=noise)
        deviations = []
        for matrix in np.atleast_3d(covariance).T:
            # Nearby points make the covariance singular, so it has no Cholesky factor.
            values, vectors = eigh(matrix, driver="evd")
            normals = rng.standard_normal((len(values), n_samples))
            deviations.append(vectors * np.sqrt(np.maximum(values, 0)) @ normals)
        draws: Floats = mean[..., None] + np.stack(deviations, axis=1).reshape(*mean.shape, -1)
        return draws

    def _features(self, X: Floats) -> Floats:
        return self.kernel_._matrix(X, self.X_train_)

    def _covariance(self, X: Floats, features: Floats, joint: bool) -> Floats:
        prior = self.kernel_._matrix(X, X) if joint else self.kernel_._diagonal(X)
        return np.multiply.outer(prior, self._amplitude) + super()._covariance(X, features, joint)


@dataclasses.dataclass(frozen=True)
class _ProcessSpread:
    """The spread of a process: what the data take off its prior covariance."""

    whitening: Whitening
    variances: Floats

    def __call__(self, features: Floats, joint: bool) -> Floats:
        return -products(self.whitening.to_coordinates(features.T).T, self.variances, joint)


def _noise_alone(matrix: Floats, y: Floats) -> Floats:
    """The noise of greatest marginal likelihood under a kernel that is not to be touched."""
    ones = np.ones(y.shape[1])
    eigen = ByEigenvectors(matrix, ones)
    spectrum = Spectrum(eigen.eigenvalues, eigen.to_coordinates(y), None, len(y))
    return fit_variances(spectrum, ones, None).noise


def _condition(
    matrix: Floats, y: Floats, amplitude: Floats, noise: Floats, has_mean: bool
) -> Posterior:
    """The posterior of the kernel's coefficients."""
    gain, level = amplitude / noise, means(y) * has_mean
    whitening = whiten(matrix, gain)
    targets, constant = whitening.coordinates(y - level)
    ones, shrinkage = constant if has_mean else None, whitening.shrinkage
    quadratic = (shrinkage * remove_offset(targets, ones, shrinkage)[2] ** 2).sum(axis=0)
    variances = Variances(gain, noise, log_density(len(y), whitening.log_det, quadratic, noise))
    spread = _ProcessSpread(whitening, amplitude * gain * shrinkage * whitening.informative)
    posterior = Posterior.along(
        whitening.from_coordinates,
        whitening.informative,
        targets,
        ones,
        shrinkage,
        variances,
        spread,
    )
    return dataclasses.replace(posterior, offset=posterior.offset + level)

"""scikit-learn estimators on bases and kernels. They need the extra ``regression``.

The probabilistic ones are one model: for each output, ``y ~ N(offset, noise (I + gain K))``, where
K is the Gram matrix of the rows' features or a kernel matrix, and ``gain * noise`` is the prior
variance. Each estimator chooses K, and all predict from one `Posterior`.
"""

from fastbspline.regression.additive import SplineRegressor
from fastbspline.regression.bayesian import BayesianRegression
from fastbspline.regression.covariance import Kernel
from fastbspline.regression.dot_products import Linear, Polynomial
from fastbspline.regression.dual import DualRegression
from fastbspline.regression.gaussian_process import GaussianProcessRegression
from fastbspline.regression.network import ProjectionNetwork
from fastbspline.regression.sparse import RelevanceVectorRegression, SparseRegression
from fastbspline.regression.stationary import RBF, Matern
from fastbspline.regression.transformer import SplineTransformer

__all__ = [
    "RBF",
    "BayesianRegression",
    "DualRegression",
    "GaussianProcessRegression",
    "Kernel",
    "Linear",
    "Matern",
    "Polynomial",
    "ProjectionNetwork",
    "RelevanceVectorRegression",
    "SparseRegression",
    "SplineRegressor",
    "SplineTransformer",
]

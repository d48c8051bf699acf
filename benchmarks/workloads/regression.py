"""Spline features and probabilistic regression. Models race to fit, and must predict alike."""

import numpy as np
from elsewhere import InOlderPython
from sklearn import gaussian_process, linear_model, preprocessing
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from table import Race, add

from fastbspline import regression


def features(rng, rows=200_000, columns=1, **options):
    X = rng.random((rows, columns))
    ours = regression.SplineTransformer(**options).fit(X)
    return Race(lambda: ours.transform(X), (X, options), items=rows, result=first_rows)


def first_rows(matrix):
    return matrix[:1000] if isinstance(matrix, np.ndarray) else matrix[:1000].toarray()


def spline_transformer(X, options):
    theirs = preprocessing.SplineTransformer(**options).fit(X)
    return lambda: theirs.transform(X)


PEERS = {"scikit-learn": spline_transformer}
for name, sparse in [("dense", False), ("sparse", True)]:
    usual = {"peers": PEERS, "sparse_output": sparse}
    add(f"spline features, {name}", 5, features, **usual)
    add(f"spline features, {name}, 20 knots", 5, features, **usual, n_knots=20)
    add(f"spline features, {name}, 10 columns", 1, features, **usual, rows=50_000, columns=10)
    add(f"spline features, {name}, 100 rows", 1, features, **usual, rows=100, columns=3)


def linear(rng, model, shape=(50_000, 200), useful=None):
    X, weights = rng.normal(size=shape), rng.normal(size=shape[1])
    weights[useful or shape[1] :] = 0
    return race(model, X, X @ weights + rng.normal(size=len(X)), tolerance=0.1)


def curved(rng, model, shape):
    X = rng.uniform(-2, 2, shape)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * np.cos(X[:, 2]) + 0.3 * (X[:, 3:] ** 2).sum(axis=1)
    return race(model, X, y + 0.1 * rng.normal(size=len(X)), tolerance=0.15)


def race(model, X, y, tolerance):
    def predicted(fitted):
        return np.asarray(fitted) if isinstance(fitted, InOlderPython) else fitted.predict(X[:200])

    return Race(lambda: model().fit(X, y), (X, y), result=predicted, tolerance=tolerance)


def predictions(rng, rows):
    X = rng.normal(size=(300, 5))
    y = X.sum(axis=1) + rng.normal(size=300)
    ours = regression.BayesianRegression().fit(X, y)
    return Race(lambda: ours.predict(X[:rows]), (X, y, rows), tolerance=1e-3)


def ridge_predictions(X, y, rows):
    theirs = linear_model.BayesianRidge().fit(X, y)
    return lambda: theirs.predict(X[:rows])


def fitted(make):
    return lambda X, y: lambda: make().fit(X, y)


def process(X, y):
    kernel = 1.0 * RBF(np.ones(X.shape[1])) + WhiteKernel()
    return lambda: gaussian_process.GaussianProcessRegressor(kernel).fit(X, y)


def friedman(rng, model, shape):
    """Smooth enough that few rows are kept, which is where the peer is fastest."""
    X = rng.random(shape)
    y = np.sin(np.pi * X[:, 0] * X[:, 1]) + 2 * (X[:, 2] - 0.5) ** 2 + X[:, 3]
    return race(model, X, y + 0.1 * rng.normal(size=len(X)), tolerance=0.15)


def with_the_peers_kernel(rng, data, shape):
    """fastrvm takes gamma = 1 / (features * X.var())."""

    def model():
        return regression.RelevanceVectorRegression(kernel)

    contest = data(rng, model, shape)
    kernel = regression.RBF(np.sqrt(shape[1] * contest.given[0].var() / 2))
    return contest


def fastrvm(X, y):
    fit = "fastrvm.RVR(fit_intercept=True).fit(X, y)"
    return InOlderPython(fit, "r.predict(X[:200])", "fastrvm", X=X, y=y)


BAYESIAN = {
    "peers": {"scikit-learn BayesianRidge": fitted(linear_model.BayesianRidge)},
    "model": regression.BayesianRegression,
}
SPARSE = {
    "peers": {"scikit-learn ARDRegression": fitted(linear_model.ARDRegression)},
    "model": regression.SparseRegression,
}
PROCESS = {"peers": {"scikit-learn": process}, "model": regression.GaussianProcessRegression}
RELEVANCE = {"peers": {"fastrvm": fastrvm}, "model": regression.RelevanceVectorRegression}
add("Bayesian regression, 50,000 x 200", 4, linear, **BAYESIAN)
add("Bayesian regression, 100 x 5", 1, linear, **BAYESIAN, shape=(100, 5))
add("Bayesian regression, 300 x 3,000", 1, linear, **BAYESIAN, shape=(300, 3000))
add("Bayesian prediction, 30 rows", 1, predictions, {"scikit-learn": ridge_predictions}, rows=30)
add("sparse regression, 50,000 x 200", 2, linear, **SPARSE)
add("sparse regression, the same with 10 useful", 2, linear, **SPARSE, useful=10)
add("sparse regression, 100 x 5", 1, linear, **SPARSE, shape=(100, 5))
add("Gaussian process, 1,500 x 3", 4, curved, **PROCESS, shape=(1500, 3))
add("Gaussian process, 100 x 3", 1, curved, **PROCESS, shape=(100, 3))
add("relevance vectors, 3,000 x 4", 2, curved, **RELEVANCE, shape=(3000, 4))
add("relevance vectors, 3,000 x 4, smooth", 2, friedman, **RELEVANCE, shape=(3000, 4))
for name, data in [("", curved), (", smooth", friedman)]:
    title = f"relevance vectors, 3,000 x 4{name}, the peer's kernel"
    add(title, 2, with_the_peers_kernel, RELEVANCE["peers"], data=data, shape=(3000, 4))
add("relevance vectors, 300 x 3", 1, curved, **RELEVANCE, shape=(300, 3))

"""Kernels against scikit-learn's, and their gradients against differences."""

import pickle

import numpy as np
import pytest
from cases import assert_close
from sklearn.gaussian_process import kernels as theirs

from fastbspline.regression import RBF, Linear, Matern, Polynomial

SCALES = [0.5, 2.0, 1.0]
PAIRS = [
    (Linear(), theirs.DotProduct(0)),
    (Polynomial(3), theirs.DotProduct(1) ** 3),
    (Polynomial(1, offset=4), theirs.DotProduct(2)),
    (RBF(0.7), theirs.RBF(0.7)),
    (RBF(SCALES), theirs.RBF(SCALES)),
    *[(Matern(SCALES, nu), theirs.Matern(SCALES, nu=nu)) for nu in (0.5, 0.8, 1, 1.5, 2.5, 3.2)],
    (Matern(2.0, 0.5), theirs.Matern(2.0, nu=0.5)),
    (2 * RBF(1.0) + Linear() * 0.5, 2 * theirs.RBF(1.0) + theirs.DotProduct(0) * 0.5),
    (
        np.float64(3) * (RBF(SCALES) + Matern(1.0)) * Polynomial(2),
        3 * (theirs.RBF(SCALES) + theirs.Matern(1.0)) * theirs.DotProduct(1) ** 2,
    ),
]
KERNELS = [ours for ours, _ in PAIRS]


@pytest.mark.parametrize(("kernel", "oracle"), PAIRS, ids=map(repr, KERNELS))
def test_values(kernel, oracle, rng):
    X, Z = rng.normal(size=(12, 3)), rng.normal(size=(7, 3))
    assert_close(kernel(X, Z), oracle(X, Z))
    assert_close(kernel(X), oracle(X))
    assert_close(kernel.diagonal(X), oracle.diag(X))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_gradients(kernel, rng):
    X, weights = rng.normal(size=(12, 3)), rng.normal(size=(12, 12))
    X[1] = X[0]

    def total(step):
        return np.sum(weights * kernel.with_theta(kernel.theta + step)(X))

    expected = [(total(step) - total(-step)) / 2e-5 for step in 1e-5 * np.eye(len(kernel.theta))]
    assert_close(kernel.gradient(X, weights), expected, 1e-7)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_kernels_are_values(kernel):
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert_close(eval(repr(kernel))(np.eye(3)), kernel(np.eye(3)))
    with pytest.raises(AttributeError):
        setattr(kernel, next(iter(vars(kernel)), "theta"), 1.0)


def test_a_far_origin_costs_no_digits():
    x = np.arange(8) / 8
    assert_close(RBF(0.3)(x + 2.0**31), RBF(0.3)(x), 1e-15)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, 0.7, 30])
def test_extreme_distances(nu):
    assert_close(Matern(1.0, nu)([0.0], [0, 1e-100, 1e100])[0], [1, 1, 0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBF(0), "length_scale must be a positive"),
        (lambda: RBF([[1.0]]), "one number or one a feature"),
        (lambda: RBF([1, 2])(np.ones((2, 3))), "2 entries, but X has 3 features"),
        (lambda: RBF()(np.ones((2, 3)), np.ones((2, 2))), "3 features, but Z has 2"),
        (lambda: RBF()([0, np.nan]), r"X\[1\] is nan"),
        (lambda: Matern(1, nu=-1), "nu must be a positive"),
        (lambda: Matern(1, nu=50), "Use RBF"),
        (lambda: Polynomial(0), "degree must be 1 or more"),
        (lambda: -2 * Linear(), "factor must be a positive"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()

"""Slow, plain versions of penalised fits, as oracles."""

from types import SimpleNamespace

import numpy as np
import scipy.interpolate as si
import scipy.linalg


def design(basis, x, *nu):
    matrix = basis.design_matrix(x, *nu)
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def dense_gram(basis, nu):
    gram = basis.gram(nu)
    return gram if isinstance(gram, np.ndarray) else gram.toarray()


def difference_penalty(size, order, periodic=False):
    rows = np.eye(size)
    for _ in range(order):
        rows = np.roll(rows, -1, axis=0) - rows if periodic else np.diff(rows, axis=0)
    return rows.T @ rows


def solve_densely(matrix, y, penalty, weights=None):
    """The textbook's formulas. `penalty` includes lam."""
    w = np.ones(len(y)) if weights is None else weights
    inverse = np.linalg.inv(matrix.T * w @ matrix + penalty)
    coef, hat = inverse @ matrix.T * w @ y, matrix @ inverse @ matrix.T * w
    residuals, n, edf = y - matrix @ coef, np.count_nonzero(w), np.trace(hat)
    rss = w @ np.abs(residuals) ** 2
    return SimpleNamespace(
        coef=coef,
        fitted=matrix @ coef,
        hat=hat,
        edf=edf,
        rss=rss,
        sigma=np.sqrt(rss / (n - edf)),
        gcv=rss / w.sum() / (1 - edf / n) ** 2,
        std=lambda rows: np.multiply.outer(
            np.sqrt(np.einsum("ij,jk,ik->i", rows, inverse, rows)), np.sqrt(rss / (n - edf))
        ),
    )


def reml_score(matrix, y, penalty, rank):
    """-2 log of the restricted likelihood, with sigma profiled out, up to a constant."""
    fit, free = solve_densely(matrix, y, penalty), matrix.shape[1] - rank
    return (
        (len(y) - free) * np.log(fit.rss + fit.coef @ penalty @ fit.coef)
        + np.linalg.slogdet(matrix.T @ matrix + penalty)[1]
        - np.log(np.linalg.eigvalsh(penalty)[free:]).sum()
    )


def cardinal_splines(sites, x, nu=0):
    """Natural cubic splines that are 1 at one site and 0 at the rest, by SciPy."""
    spline = si.CubicSpline(sites, np.eye(len(sites)), bc_type="natural")
    edge = np.clip(x, sites[0], sites[-1])
    return spline(edge, nu) + (nu == 0) * (x - edge)[:, None] * spline(edge, 1)


def curvature_penalty(sites):
    """The integral of f''^2 for the natural spline through values at the sites."""
    h = np.diff(sites)
    second = np.diff(np.diff(np.eye(len(sites)), axis=0) / h[:, None], axis=0)
    hats = np.diag(h[:-1] + h[1:]) / 3 + (np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)) / 6
    return second.T @ scipy.linalg.solve(hats, second)

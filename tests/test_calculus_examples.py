"""What the examples on Runge's function, curves and Galerkin's method claim."""

import functools
import runpy
import types

import numpy as np
import pytest
import scipy.integrate
import scipy.interpolate as si
from cases import ROOT, assert_close, run_python


@functools.cache
def example(name):
    return types.SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / f"{name}.py")))


def test_runge():
    x = np.linspace(-1, 1, 2001)
    errors = [
        np.abs(function(x) - 1 / (1 + 25 * x**2)).max()
        for _, function in example("runge").APPROXIMATIONS.values()
    ]
    assert errors[:3] == pytest.approx([1.92, 0.109, 0.022], rel=0.01)
    assert errors[3] < 0.11


def test_curves():
    curves = example("curves")
    path, loop = curves.open_curve(curves.POINTS), curves.closed_curve(curves.POINTS)
    assert_close(path(np.unique(path.t)), curves.POINTS)
    assert_close([loop(1, nu) for nu in range(3)], [loop(0, nu) for nu in range(3)])
    steps, velocity = curves.equal_steps(loop, 9), loop.to_scipy().derivative()
    arcs = [
        scipy.integrate.quad(lambda t: np.hypot(*velocity(t)), *steps[i : i + 2], points=loop.t)[0]
        for i in range(9)
    ]
    assert_close(arcs, np.full(9, np.mean(arcs)), 1e-8)


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_galerkin_converges_with_order_k_plus_one(k):
    coarse, fine = (example("galerkin").l2_error(pieces, k) for pieces in (64, 128))
    assert np.log2(coarse / fine) == pytest.approx(k + 1, abs=0.05)


@pytest.mark.parametrize("k", [1, 2, 3, 4])
@pytest.mark.parametrize("pieces", [3, 12])
def test_ceas_bound(k, pieces):
    """The form is the energy inner product itself, so Cea's constant is 1."""
    problem, (nodes, weights) = example("galerkin"), np.polynomial.legendre.leggauss(20)
    u = problem.galerkin(problem.source, pieces, k)
    x = ((np.arange(pieces)[:, None] + (nodes + 1) / 2) / pieces).ravel()
    roots = np.sqrt(np.tile(weights / (2 * pieces), 2 * pieces))
    slope = problem.solution(x + 1e-30j).imag * 1e30
    # Weighted values above weighted slopes: the length of such a vector is an energy norm.
    exact = roots * np.r_[problem.solution(x), slope]
    splines = si.BSpline(u.t, np.eye(len(u.c))[:, 1:-1], k)
    design = roots[:, None] * np.r_[splines(x), splines(x, 1)]
    best = np.linalg.norm(exact - design @ np.linalg.lstsq(design, exact)[0])
    error = np.linalg.norm(exact - roots * np.r_[u(x), u(x, 1)])
    assert error == pytest.approx(best, rel=1e-10)


@pytest.mark.process
def test_the_examples_draw_their_figures(tmp_path):
    names = ["runge", "curves", "galerkin"]
    scripts = [str(ROOT / "examples" / f"{name}.py") for name in names]
    code = f"import runpy\nfor script in {scripts}: runpy.run_path(script, run_name='__main__')"
    assert "maximum error 1.916" in run_python(code, tmp_path, MPLBACKEND="agg")
    assert all((tmp_path / f"{name}.png").stat().st_size for name in names)

"""Plots hold the numbers that a fit reports, and summaries name them."""

import numpy as np
import pytest
from cases import assert_close
from dense_fits import design
from matplotlib.figure import Figure
from scipy.interpolate import BSpline

import fastbspline as fb
from fastbspline import bases

CUBIC = fb.BSplineBasis.uniform(0, 1, 7)
SEASON = fb.BSplineBasis.uniform(0, 0.25, 5, periodic=True)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def rows(rng):
    x = rng.random(80)
    return x, np.sin(5 * x) + 0.1 * rng.normal(size=80)


def check_curve_and_band(ax, model):
    points, curve = ax.lines[-1].get_data()
    mean, std = model.predict(points, return_std=True)
    assert_close(curve, mean)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    expected = [(mean - 1.96 * std).min(), (mean + 1.96 * std).max()]
    assert_close([heights.min(), heights.max()], expected, 1e-4)


@pytest.mark.parametrize("basis", [CUBIC, bases.MonomialBasis(3), None])
def test_data_curve_and_band(basis, rows, ax):
    r = fb.smooth(*rows) if basis is None else fb.fit(*rows, basis)
    assert r.plot(ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_data(), rows)
    check_curve_and_band(ax, r)


def test_what_a_fit_lacks_is_left_out(rows):
    (x, y), axes = rows, Figure().subplots(3)
    fb.Accumulator(CUBIC).add(x, y).fit().plot(axes[0])
    fb.fit(x, y, CUBIC, constraint="concave").plot(axes[1])
    fb.fit(x, y + 1j * x**4, CUBIC).plot(axes[2])
    assert [(len(ax.lines), len(ax.collections)) for ax in axes] == [(1, 1), (2, 0), (4, 2)]


def test_each_term_gets_a_panel_with_partial_residuals(rows, ax):
    r = fb.fit(*rows, fb.AdditiveBasis(CUBIC, SEASON, columns=(0, 0)), penalty="difference")
    for panel, term in zip(r.plot(Figure().subplots(2)), r.terms, strict=True):
        x, partial = panel.lines[0].get_data()
        assert x.max() <= term.basis.domain[1]
        assert_close(partial, term(rows[0]) + r.residuals, 1e-12)
        check_curve_and_band(panel, term)
    with pytest.raises(ValueError, match="needs 2 axes"):
        r.plot(ax)


def test_surfaces(rng, ax):
    x, plane = rng.random((300, 3)), fb.TensorBasis(CUBIC, CUBIC)
    r = fb.fit(x[:, :2], x.sum(axis=1), plane, penalty="difference")
    levels = r.plot(ax).collections[0].levels
    assert levels[0] <= r.fitted.min() < r.fitted.max() <= levels[-1]
    with pytest.raises(ValueError, match="one or two variables"):
        fb.fit(x, x[:, 0], bases.LinearBasis(3)).plot(ax)


@pytest.mark.parametrize("basis", [SEASON, fb.NaturalBasis([0, 1, 3]), bases.FourierBasis(1)])
def test_a_basis_draws_each_function(basis, ax):
    lines = basis.plot(ax).lines
    assert_close([line.get_ydata() for line in lines], design(basis, lines[0].get_xdata()).T)


@pytest.mark.parametrize("rule", ["raise", "zero"])
def test_a_spline_draws_its_control_polygon(rule, rng):
    t, c, (graph, plane) = [0, 0, 0, 1, 4, 4, 4], rng.normal(size=(2, 4)), Figure().subplots(2)
    curve, polygon = fb.BSpline(t, c[0], 2, rule).plot(graph).lines
    x = curve.get_xdata()
    assert (x[0], x[-1]) == (0, 4)
    assert_close(curve.get_ydata(), BSpline(t, c[0], 2)(x))
    assert_close(polygon.get_data(), [[0, 0.5, 2.5, 4], c[0]])
    curve, polygon = fb.BSpline(t, c, 2, rule, axis=1).plot(plane).lines
    assert_close(curve.get_data(), BSpline(t, c, 2, axis=1)(x))
    assert_close(polygon.get_data(), c)


def test_without_axes_a_figure_is_made(rows, monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.figure", Figure)
    assert len(fb.fit(*rows, fb.AdditiveBasis(CUBIC, SEASON, columns=(0, 0))).plot()) == 2
    assert len(fb.TensorBasis(SEASON, SEASON).plot().collections) == 25


def test_summaries(rows):
    r = fb.smooth(*rows, df=5)
    for fact in (f"{r.lam:.6g}, for df = 5", f"{r.sigma:.6g}", f"{r.gcv:.6g}", "80"):
        assert fact in r.summary()
    r = fb.fit(*rows, bases.MonomialBasis(2))
    assert r.summary().split()[-2:] == [f"{r.coef[2]:.6g}", f"{r.coef_std[2]:.6g}"]
    r = fb.fit(*rows, fb.AdditiveBasis(CUBIC, SEASON, columns=(0, 0)), penalty="difference")
    assert r.summary().split()[-2:] == [f"{r.terms[1].edf:.3f}", f"{r.lam[1]:.6g}"]

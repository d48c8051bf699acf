"""A fit as text and as a picture."""

from typing import Any

import numpy as np

from fastbspline import plotting
from fastbspline.bases.additive import AdditiveBasis
from fastbspline.bases.dense import DenseBasis
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import Numbers
lazy from fastbspline.fitting.result import Fit
lazy from fastbspline.fitting.terms import Term

# Standard errors either side of a 95% band.
_BAND = 1.959963984540054
_MOST_LISTED = 20


def summary(fit: Fit) -> str:
    """One fact a line, then the terms of an additive model or the coefficients of a small one."""
    estimate, additive = fit._estimate, isinstance(fit.basis, AdditiveBasis)
    facts = {"basis": repr(fit.basis).strip("<>"), "rows": f"{estimate.row_count:,}"}
    facts["solver"] = f"{fit.solver}, rank {fit.rank}"
    if estimate.smoothing is not None:
        facts["penalty"] = estimate.smoothing.name
        facts["lam"] = f"{_numbers(fit.lam)}, {estimate.smoothing.origin}"
    if estimate.constraint is not None:
        facts["constraint"] = estimate.constraint
    if additive or estimate.intercept is not None:
        facts["intercept"] = _numbers(fit.intercept)
    facts |= {"edf": _numbers(fit.edf), "sigma": _numbers(fit.sigma), "GCV": _numbers(fit.gcv)}
    lines = [f"{name:<12}{value}" for name, value in facts.items()]
    if isinstance(fit.basis, AdditiveBasis):
        lines += ["", f"{'term':<6}{'column':<8}{'size':>6}{'edf':>9}  lam"]
        for at, (term, column) in enumerate(zip(fit.terms, fit.basis.columns, strict=True)):
            lam = "none" if term.lam is None else _numbers(term.lam)
            lines.append(f"{at:<6}{column!s:<8}{term.basis.size:>6}{term.edf:>9.3f}  {lam}")
    elif isinstance(fit.basis, DenseBasis) and fit.coef.size <= _MOST_LISTED and _has_band(fit):
        lines += ["", f"{'function':<10}{'coef':>14}{'std':>14}"]
        for at, (coef, std) in enumerate(zip(fit.coef, fit.coef_std, strict=True)):
            lines.append(f"{at:<10}{_numbers(coef):>14}{_numbers(std):>14}")
    return "\n".join(lines)


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.6g}" for value in np.ravel(values))


def _has_band(fit: Fit) -> bool:
    return fit._estimate.uncertainty is not None and not np.isnan(fit._freedom)


def plot(fit: Fit, ax: Any) -> Any:
    """The whole fit on one axes or, if it is additive, each term on its own."""
    basis, rows = fit.basis, fit._own_rows
    if not isinstance(basis, AdditiveBasis):
        (ax,) = plotting.panels(1, ax)
        _draw(ax, fit, _has_band(fit), None if rows is None else (rows.x, rows.y))
        return ax
    axes = plotting.panels(len(basis.bases), ax)
    for at, (panel, term) in enumerate(zip(axes, fit.terms, strict=True)):
        data = None
        if rows is not None:
            x = basis._input(at, rows.x)
            if getattr(term.basis, "periodic", False):
                x = term.basis.domain[0] + (x - term.basis.domain[0]) % np.ptp(term.basis.domain)
            data = x, term(x) + (rows.y - fit._at_rows)
        _draw(panel, term, _has_band(fit), data)
        panel.set_title(f"term {at}: column {basis.columns[at]}, edf {term.edf:.1f}")
    return np.array(axes)


def _draw(ax: Any, model: Fit | Term, band: bool, data: tuple[Floats, Numbers] | None) -> None:
    domain = model.basis.domain
    # The domain of a global basis is only where its integrals are taken.
    if data is not None and isinstance(model.basis, DenseBasis):
        domain = np.c_[data[0].min(axis=0), data[0].max(axis=0)]
    points = plotting.grid(domain, model.basis.size)
    at = points[:, None] if points.ndim == 1 and np.ndim(model.basis.domain) == 2 else points
    mean, std = model.predict(at, return_std=True) if band else (model(at), None)
    count = len(points) if points.ndim == 1 else points[..., 0].size
    values, margin = _as_columns(mean, count), None
    if std is not None:
        margin = _BAND * std.reshape(count, -1).repeat(1 + np.iscomplexobj(mean), axis=1)
    if points.ndim == 1:
        if data is not None:
            plotting.draw_data(ax, data[0].ravel(), _as_columns(data[1], len(data[0])))
        plotting.draw_curves(ax, points, values, margin)
        return
    if values.shape[1] > 1:
        raise ValueError("a surface is drawn only for one real quantity. Fit each column alone.")
    shape = points.shape[:2]
    widths = None if margin is None else margin.reshape(shape)
    plotting.draw_surface(ax, points, values.reshape(shape), widths)
    if data is not None:
        plotting.draw_data(ax, *data[0].T)


def _as_columns(values: Numbers, count: int) -> Floats:
    """One column for each quantity, or two if it is complex."""
    return np.ascontiguousarray(values).reshape(count, -1).view(np.float64)

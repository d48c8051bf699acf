"""Calculus on splines, Bezier curves and Lagrange polynomials."""

import numpy as np
import scipy.interpolate as si
from elsewhere import InOlderPython
from table import Race, add, sites

import fastbspline as fb
from fastbspline.bases import LegendreBasis

AT = np.linspace(0, 1, 101)
LIMITS = np.random.default_rng(1).random((2, 10_000))


def as_values(result):
    """Something to compare, from a number, an array, a spline or its pieces."""
    if hasattr(result, "breaks"):
        result = si.BPoly(result.points.T, result.breaks)
    elif isinstance(result, tuple):
        result = si.BSpline(*result)
    return result(AT) if callable(result) else np.sort(np.ravel(result))


def operation(rng, knots, act):
    t = np.pad(sites("random", knots, rng), 3, mode="edge")
    s = fb.BSpline(t, np.sin(0.9 * np.arange(knots + 2)) + 0.1, 3)
    if act is insert:
        return Race(lambda: act(s), (s.to_scipy(),), result=as_values)
    # The others get a new object each time, so that nothing kept from a call counts in our favour.
    return Race(lambda: act(s._from_parts(s._knots, s._c)), (s.to_scipy(),), result=as_values)


def on_bspline(act):
    return {"SciPy BSpline": lambda s: lambda: act(s)}


def on_ppoly(act):
    def prepare(s):
        pieces = si.PPoly.from_spline(s)
        pieces = si.PPoly(pieces.c[:, 3:-3].copy(), pieces.x[3:-3], extrapolate=False)
        return lambda: act(pieces)

    return {"SciPy PPoly": prepare}


def on_tck(act):
    def prepare(s):
        tck = s.t, np.pad(s.c, (0, s.k + 1)), s.k
        return lambda: act(tck)

    return {"SciPy FITPACK": prepare}


def differences(s):
    primitive = s.antiderivative()
    return primitive(LIMITS[1]) - primitive(LIMITS[0])


def on_both(act):
    return act, on_bspline(act) | on_ppoly(act)


def insert(s):
    return s.insert_knot(0.4)


def fitpack_roots(s):
    return si.sproot(s.tck, mest=len(s.c))


OPERATIONS = {
    "derivative": on_both(lambda s: s.derivative()),
    "antiderivative": on_both(lambda s: s.antiderivative()),
    "integrate": (
        lambda s: s.integrate(0.1, 0.9),
        on_both(lambda s: s.integrate(0.1, 0.9))[1] | on_tck(lambda tck: si.splint(0.1, 0.9, tck)),
    ),
    "integrate 10^4 ranges": (lambda s: s.integrate(*LIMITS), on_both(differences)[1]),
    "roots": (lambda s: s.roots(), on_ppoly(lambda s: s.roots()) | on_bspline(fitpack_roots)),
    "solve": (lambda s: s.solve(0.5), on_ppoly(lambda s: s.solve(0.5))),
    "insert_knot": (insert, on_bspline(insert) | on_tck(lambda tck: si.insert(0.4, tck))),
    "to_bezier": (lambda s: s.to_bezier(), on_bspline(si.PPoly.from_spline)),
}
for name, (act, peers) in OPERATIONS.items():
    for knots in (20, 10**5):
        # BSpline searches its knots one by one, so that is too slow to enter for many limits.
        slow = knots > 20 and name == "integrate 10^4 ranges"
        entrants = {"SciPy PPoly": peers["SciPy PPoly"]} if slow else peers
        add(f"calculus: {name}, {knots} knots", 1, operation, entrants, knots=knots, act=act)


def one_integral(rng, knots, limits, shape=(), rule=True):
    t = np.pad(sites("random", knots, rng), 3, mode="edge")
    s = fb.BSpline(t, rng.normal(size=(knots + 2, *shape)), 3, rule)
    return Race(lambda: s._from_parts(s._knots, s._c).integrate(*limits), (s.to_scipy(), limits))


INTEGRATE = {"SciPy BSpline": lambda s, limits: lambda: s.integrate(*limits)}
for knots in (20, 10**5):
    for name, options in {
        "periodic": {"limits": (-0.3, 2.4), "rule": "periodic"},
        "3 outputs": {"limits": (0.1, 0.9), "shape": (3,)},
    }.items():
        row = f"calculus: integrate, {name}, {knots} knots"
        add(row, 1, one_integral, INTEGRATE, knots=knots, **options)


def global_fit(rng, n, degree):
    x, y, basis = rng.uniform(-1, 1, n), rng.normal(size=n), LegendreBasis(degree)
    return Race(lambda: fb.fit(x, y, basis).coef, (x, y, degree))


LEGFIT = {"NumPy legfit": lambda *given: lambda: np.polynomial.legendre.legfit(*given)}
add("Legendre fit, 100 rows, degree 5", 1, global_fit, LEGFIT, n=100, degree=5)
add("Legendre fit, 10^5 rows, degree 20", 1, global_fit, LEGFIT, n=10**5, degree=20)


def curve(rng, n, degree=3, ndim=2):
    points, t = rng.normal(size=(degree + 1, ndim)), rng.random(n)
    ours = fb.Bezier(points)
    return Race(lambda: ours(t), (points, t), items=n)


def bezier_package(points, t):
    setup = "curve = bezier.Curve.from_nodes(np.asfortranarray(points.T))"
    return InOlderPython("curve.evaluate_multi(t)", "r.T", "bezier", setup, points=points, t=t)


BEZIER = {"bezier": bezier_package}
add("Bezier, plane cubic", 5, curve, BEZIER, n=10**6)
add("Bezier, plane cubic, 10^4 points", 1, curve, BEZIER, n=10**4)
add("Bezier, plane cubic, 30 points", 1, curve, BEZIER, n=30)
add("Bezier, degree 12 in space", 1, curve, BEZIER, n=10**5, degree=12, ndim=3)


def polynomial(rng, nodes, n, shape=()):
    x, y, at = fb.chebyshev_nodes(nodes), rng.normal(size=(nodes, *shape)), rng.uniform(-1, 1, n)
    ours = fb.Lagrange(x, y)
    return Race(lambda: ours(at), (x, y, at), items=n)


def barycentric(x, y, at):
    peer = si.BarycentricInterpolator(x, y)
    return lambda: peer(at)


BARYCENTRIC = {"SciPy Barycentric": barycentric}
add("Lagrange, 64 nodes", 8, polynomial, BARYCENTRIC, nodes=64, n=10**5)
add("Lagrange, 64 nodes, 32 outputs", 1, polynomial, BARYCENTRIC, nodes=64, n=10**4, shape=(32,))
add("Lagrange, 8 nodes, 10 points", 1, polynomial, BARYCENTRIC, nodes=8, n=10)
add("Lagrange, 2,000 nodes", 1, polynomial, BARYCENTRIC, nodes=2000, n=2000)

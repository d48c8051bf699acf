"""SciPy's names give SciPy's results. run_scipy_suite.py runs SciPy's own tests of them."""

import copy
import inspect
import pickle

import numba
import numpy as np
import pytest
import scipy.interpolate as si
from numpy.testing import assert_allclose, assert_array_equal

import fastbspline as fb
import fastbspline.scipy as ours

X = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 12))
Y = np.sin(X)
CLOSED = np.r_[Y[:-1], Y[0]]
AT = np.linspace(X[0] - 2, X[-1] + 2, 41)
UNCLAMPED = X, Y[:8], 3
CLAMPED = np.r_[[X[0]] * 4, X[4], X[7], [X[-1]] * 4]
TABLE = (X, CLAMPED), np.outer(Y[:8], Y[:6]), 3
POINTS = np.c_[AT, AT[::-1]]
RULES = [True, False, "periodic"]


def assert_same(found, expected, tolerance=1e-11):
    if isinstance(expected, si.BSpline):
        assert type(found) is ours.BSpline
        assert (found.k, found.axis) == (expected.k, expected.axis)
        assert repr(found.extrapolate) == repr(expected.extrapolate)
        for pair in [(found.t, expected.t), (found.c, expected.c), (found(AT), expected(AT))]:
            assert_same(*pair, tolerance)
    else:
        assert type(found) is np.ndarray
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance, strict=True)


def assert_agree(program, tolerance=1e-11):
    assert_same(program(ours), program(si), tolerance)


@pytest.mark.parametrize("name", ours.__all__)
def test_scipys_parameters_come_first_and_none_of_its_methods_is_inherited(name):
    pairs = [(getattr(ours, name), getattr(si, name))]
    if inspect.isclass(pairs[0][0]):
        ((own, theirs),) = pairs
        for member in ["__call__", *(name for name in vars(theirs) if name[0] != "_")]:
            assert inspect.getattr_static(own, member) is not vars(theirs)[member]
            if callable(getattr(theirs, member)):
                pairs.append((getattr(own, member), getattr(theirs, member)))
    for pair in pairs:
        found, expected = (
            [(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in pair
        )
        assert found[: len(expected)] == expected


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "arguments",
    [
        {"t": X, "c": Y[:8], "k": 3},
        dict(zip("tck", si.splrep(X, Y), strict=True)),
        {"t": X, "c": np.outer([1, 2], Y[:8]), "k": 3, "axis": -1},
    ],
    ids=["unclamped", "surplus", "batch"],
)
def test_methods(arguments, rule):
    for method in [
        lambda s: s,
        lambda s: s(6.0),
        lambda s: s(6),
        lambda s: s([]),
        lambda s: s([[6, 7]], 1),
        *(lambda s, other=other: s(AT, 2, other) for other in RULES),
        lambda s: s.derivative(2),
        lambda s: s.derivative(-1)(6.0),
        lambda s: s.antiderivative(0),
        lambda s: s.antiderivative(),
        lambda s: s.integrate(7, 6),
        *(lambda s, other=other: s.integrate(-1, 15.5, other) for other in [None, *RULES]),
        lambda s: type(s).construct_fast(*s.tck, s.extrapolate, s.axis),
    ]:
        assert_agree(lambda m, f=method: f(m.BSpline(**arguments, extrapolate=rule)))


def test_a_periodic_spline_stays_periodic_with_a_new_knot():
    splines = [m.make_interp_spline(X, CLOSED, bc_type="periodic") for m in (ours, si)]
    for site in np.r_[X[1:-1], X[:-1] + 0.25]:
        found, expected = (s.insert_knot(site, 2) for s in splines)
        # The outermost knots have no effect, and SciPy does not always move them.
        assert_same(found.t[1:-1], expected.t[1:-1])
        assert_same(found.c, expected.c)


def test_a_new_knot_never_changes_the_function():
    periodic = [
        ours.make_interp_spline(X[:n], np.r_[Y[: n - 1], Y[0]], bc_type="periodic")
        for n in (2, 3, 4, 6, 12)
    ]
    for s in [*periodic, ours.BSpline(CLAMPED, Y[:6], 3, "periodic")]:
        for site in np.linspace(*s.domain, 9):
            assert_same(s.insert_knot(site, 2)(AT), s(AT))


@pytest.mark.parametrize("rule", [True, "periodic"])
def test_a_new_knot_leaves_a_tck_that_fitpack_takes(rule):
    tck = si.splrep(X, CLOSED, per=rule == "periodic")
    found, expected = (m.BSpline(*tck, rule).insert_knot(6.0, 2).tck for m in (ours, si))
    assert_same(found[1], expected[1])
    assert_same(si.splder(found)[1], si.splder(expected)[1])


def test_class_methods():
    assert_agree(lambda m: m.BSpline.basis_element(X[:5], False))
    for rule in (True, "periodic"):
        assert_agree(lambda m, rule=rule: m.BSpline.design_matrix(AT, X, 3, rule).toarray())
    for bc in ("not-a-knot", "natural", "periodic"):
        pp = si.CubicSpline(X, CLOSED, bc_type=bc)
        assert_agree(lambda m, pp=pp, bc=bc: m.BSpline.from_power_basis(pp, bc))


@pytest.mark.parametrize("count", [2, 3, 4, 12])
@pytest.mark.parametrize("bc", ["not-a-knot", "clamped"])
def test_from_power_basis_keeps_the_knots_that_the_cubic_needs(bc, count):
    pp = si.CubicSpline(X[:count], np.outer([1, 2], Y[:count]), axis=1, bc_type=bc)
    assert_same(ours.BSpline.from_power_basis(pp)(AT), pp(AT))


def test_from_power_basis_takes_a_cubics_derivative():
    pp = si.CubicSpline(X, Y).derivative()
    assert_same(ours.BSpline.from_power_basis(pp)(AT), pp(AT))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 1},
        {"k": 2},
        {"k": 2, "bc_type": ("natural", None)},
        {"k": 2, "bc_type": "periodic"},
        {"bc_type": "natural"},
        {"bc_type": (None, None), "check_finite": False},
        {"bc_type": ([(1, np.ones(1))], "clamped")},
        {"t": np.r_[[X[0]] * 4, X[2:-2], [X[-1]] * 4]},
        {"t": np.pad(X, 3, "edge"), "bc_type": "clamped"},
        {"t": np.r_[X[0] - [3, 2, 1, 0], X[2:-2] + 0.3, [X[-1] + 1] * 4]},
        {"t": np.r_[[X[0]] * 4, X[1:-1] + 0.1, [X[-1]] * 4], "bc_type": ([(1, 2)], "natural")},
    ],
)
def test_interpolation(options):
    assert_agree(lambda m: m.make_interp_spline(X, CLOSED, **options))


@pytest.mark.parametrize("t", [None, np.r_[[X[0]] * 4, X[1:-1] + 0.1, [X[-1]] * 4]])
def test_interpolation_of_complex_batches(t):
    y, bc = np.outer([1, 2j], Y), ([(1, [1, 1j])], "natural")
    assert_agree(lambda m: m.make_interp_spline(X, y, t=t, bc_type=bc, axis=1))
    found = ours.make_interp_spline(X[::-1], y.T[::-1], t=t, bc_type=bc)
    assert_same(found(X), y.T)
    assert ours.make_interp_spline(X, np.ones((12, 0)), t=t, bc_type="natural").c.shape == (14, 0)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_end_conditions_on_given_knots_do_not_depend_on_units(unit):
    t = np.pad(np.r_[X[0], X[1:-1] + 0.1, X[-1]], 3, "edge")
    found = ours.make_interp_spline(X * unit, Y, t=t * unit, bc_type=([(1, 2 / unit)], "natural"))
    assert_same(found.c, si.make_interp_spline(X, Y, t=t, bc_type=([(1, 2)], "natural")).c)


def test_the_last_site_of_a_step_function_keeps_its_value():
    expected, at = si.make_interp_spline(X, Y, k=0), np.r_[X, AT]
    for found in [ours.make_interp_spline(X, Y, k=0), ours.BSpline(*expected.tck)]:
        assert_same(found, expected)
        assert_array_equal(found(at, extrapolate=False), expected(at, extrapolate=False))
        assert_same(found.antiderivative()(X[:-1]), expected.antiderivative()(X[:-1]))
        assert_same(found.antiderivative()(20), found.integrate(X[0], 20))
    t = expected.t
    assert_same(ours.make_lsq_spline(X, Y, t, k=0), expected)
    assert_same(ours.NdBSpline((t,), Y, 0).on_grid([X]), Y)
    assert_same(ours.NdBSpline.design_matrix(X[:, None], (t,), 0) @ Y, Y)


def test_a_step_function_wraps_with_the_period_of_its_sites():
    x, at = np.arange(12.0), np.r_[-22:11, 12:34]
    assert_agree(lambda m: m.make_interp_spline(x, Y, k=0)(at, extrapolate="periodic"))
    s = ours.make_interp_spline(x, Y, k=0)
    expected = s(at, extrapolate="periodic")
    assert_array_equal(s.design_matrix(at, s.t, 0, "periodic") @ Y, expected)
    s.extrapolate = "periodic"
    assert_array_equal(s(at), expected)
    s.extrapolate = True
    assert_array_equal(s(x), Y)


def test_periodic_data_need_close_only_as_well_as_in_scipy():
    y = np.r_[Y[:-1], Y[0] * (1 + 1e-7)]
    assert_agree(lambda m: m.make_interp_spline(X, y, bc_type="periodic"))
    assert y[-1] != y[0]
    assert ours.make_interp_spline([0, 1, 3], [2, 6, 2], 1, bc_type="periodic")(4) == 6


@pytest.mark.parametrize("method", ["qr", "norm-eq"])
def test_least_squares(method):
    y, w = np.outer([1, 2], Y), np.cos(X) + 0.5
    assert_agree(lambda m: m.make_lsq_spline(X, y, CLAMPED, w=w, axis=1, method=method))
    for unit in (1e-200, 1e200):
        found = ours.make_lsq_spline(X, Y, CLAMPED, w=w * unit, method=method)
        assert_same(found, si.make_lsq_spline(X, Y, CLAMPED, w=w))


@pytest.mark.parametrize("weighted", [False, True])
def test_smoothing(weighted, rng):
    x = np.linspace(AT[0], AT[-1], 40)
    w = rng.uniform(0.2, 5, 40) if weighted else None
    y = np.sin(x / 2) + rng.normal(size=(2, 40)) * [[0.1], [0.4]]
    assert_agree(lambda m: m.make_smoothing_spline(x, y[0], w, lam=0.3))
    found = ours.make_smoothing_spline(x, y, w, axis=1)
    for at, series in enumerate(y):
        # SciPy stops its search for lam at about five digits.
        assert_same(found(x)[at], si.make_smoothing_spline(x, series, w)(x), 1e-4)
    for unit in (1e-6, 1e6):
        rescaled = ours.make_smoothing_spline(x * unit, y * unit, w, axis=1)
        assert_same(rescaled(x * unit) / unit, found(x), 1e-6)


@pytest.mark.parametrize("lam", [None, 1])
def test_smoothing_a_batch_of_no_series(lam):
    assert_agree(lambda m: m.make_smoothing_spline(X, np.ones((0, 12)), lam=lam, axis=1))


def test_series_share_knots_when_x_nearly_ties(rng):
    x = np.sort(np.r_[np.linspace(0, 1, 30), 1e-11])
    y = np.c_[np.sin(9 * x), rng.normal(size=31)]
    alone = [ours.make_smoothing_spline(x, series) for series in y.T]
    assert len(alone[0].t) != len(alone[1].t)
    assert_same(ours.make_smoothing_spline(x, y)(x), np.stack([s(x) for s in alone], axis=1))


@pytest.mark.parametrize("rule", [None, False])
def test_tables(rule):
    for method in [
        lambda f: f((6, 7)),
        lambda f: f(POINTS),
        lambda f: f(POINTS, extrapolate=not f.extrapolate),
        lambda f: f(POINTS, nu=np.eye(2)[0]),
        lambda f: f(POINTS, nu=(0.0, 1.0)),
        lambda f: f.derivative((1, 0))(POINTS),
    ]:
        assert_agree(lambda m, f=method: f(m.NdBSpline(*TABLE, extrapolate=rule)))


def test_the_design_matrix_of_a_table_has_every_column():
    t, c, k = TABLE
    found = ours.NdBSpline.design_matrix(POINTS[:5], t, k) @ c.ravel()
    assert_same(found, si.NdBSpline(*TABLE)(POINTS[:5]))


def test_scipys_functions_take_our_splines():
    def program(m):
        s = m.make_interp_spline(X, CLOSED, bc_type="periodic")
        plain = m.BSpline(*si.splrep(X, Y))
        return [
            si.splev(AT, s, der=1),
            si.splev(AT, s.tck),
            np.asarray(si.splint(0, 5, s)),
            si.sproot(plain),
            si.splder(s),
            si.splantider(plain),
            si.splder(plain.derivative().tck)[1],
            si.insert(5.0, plain)(AT),
            si.PPoly.from_spline(s)(AT),
        ]

    for pair in zip(program(ours), program(si), strict=True):
        assert_same(*pair)


@numba.njit
def compiled(spline, x):
    return spline(x)


def test_assignment_leaves_nothing_stale():
    def observed(s):
        values = s(6.0), s(20.0), s(AT), s(AT, extrapolate="periodic"), compiled(s, 20.0)
        return np.hstack([*values, s.integrate([5, 6], 7), s.inverse(s(6.0)), s.c])

    s, given = ours.BSpline(*UNCLAMPED), {"t": X, "c": Y[:8], "extrapolate": True}
    for name, value in [("c", X), ("t", X + 0.5), ("c", Y[2:10]), ("extrapolate", False)]:
        observed(s)
        setattr(s, name, value)
        given[name] = value
        assert_array_equal(observed(s), observed(ours.BSpline(**given, k=3)))
    with pytest.raises(ValueError, match="need 8 coefficients"):
        s.c = [1]
    with pytest.raises(ValueError, match="read-only"):
        s.c[0] = 1
    assert_array_equal(s.c, Y[2:10])

    f = ours.NdBSpline(*TABLE)
    assert compiled(f, (20.0, 5.0)) == pytest.approx(f((20, 5)))
    f.extrapolate = False
    assert np.isnan([compiled(f, (20.0, 5.0)), f((20, 5))]).all()


def test_the_degree_and_the_axis_can_be_assigned():
    def program(m):
        s = m.BSpline(X, np.c_[Y, X], 3)
        s(AT), s(AT, extrapolate=False)
        s.k, s.axis = 1, 1
        return s

    assert_agree(program)
    assert_agree(lambda m: program(m)(AT, extrapolate=False))


SPLINES = [
    pytest.param(lambda: ours.BSpline(X, [Y, X], 3, False, 1).derivative(), AT, id="line"),
    pytest.param(lambda: ours.NdBSpline(*TABLE, extrapolate=False), POINTS, id="table"),
]


@pytest.mark.parametrize(("make", "at"), SPLINES)
def test_copies(make, at):
    s = make()
    s.label = "mine"
    for twin in [copy.copy(s), copy.deepcopy(s), pickle.loads(pickle.dumps(s))]:
        assert (type(twin), twin.label, twin.extrapolate) == (type(s), "mine", False)
        assert_array_equal(twin.c, s.c)
        twin(at, extrapolate=True)
        assert_array_equal(twin(at), s(at))
        twin.extrapolate = True
        assert s.extrapolate is False


@pytest.mark.parametrize(("make", "at"), SPLINES)
def test_save(make, at, tmp_path):
    fb.save(tmp_path / "s.npz", make())
    assert_array_equal(fb.load(tmp_path / "s.npz")(at), make()(at))


def test_our_own_methods_remain():
    s, f = ours.make_interp_spline(X, Y).derivative(), ours.NdBSpline(*TABLE)
    assert_same((2 * s + 1)(AT), 2 * s(AT) + 1)
    assert_same(s.with_coefficients(2 * s.c)(AT), 2 * s(AT))
    assert_same(s(AT, out=np.empty_like(AT)), fb.BSpline.from_scipy(s)(AT))
    assert_same(s(s.roots()), np.zeros(len(s.roots())))
    assert type(s.to_scipy()) is si.BSpline
    assert_same(f.hessian([6, 7]), fb.NdBSpline(*TABLE).hessian([6, 7]))


EVEN = np.r_[[X[0]] * 4, X[2:-2], [X[-1]] * 4]
CROWDED = np.r_[[X[0]] * 4, X[0] + np.linspace(0.1, 0.2, 8), [X[-1]] * 4]
GAPPY = np.r_[Y[:-1], np.nan]
LONG = np.arange(60.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.BSpline(X, Y[:7], 3), "need 8 coefficients"),
        (lambda: ours.BSpline(X, Y, 3, "linear"), "more rules"),
        (lambda: ours.BSpline(X, Y, 3, axis=1), "axis 1 is out of bounds"),
        (lambda: ours.BSpline(X, 1.0, 3), "c must be an array"),
        (lambda: ours.BSpline.construct_fast(X[::-1], Y, 3), "must not decrease"),
        (lambda: ours.BSpline.basis_element([1]), "at least 2 knots"),
        (lambda: ours.BSpline.design_matrix(AT, X, 3), "outside the domain"),
        (lambda: ours.BSpline.from_power_basis(si.PchipInterpolator(X, Y)), "from_scipy"),
        (lambda: ours.BSpline.from_power_basis(si.CubicSpline(X, Y), "loose"), "bc_type"),
        (lambda: ours.BSpline(*UNCLAMPED, "periodic").insert_knot(99), "in the domain"),
        (lambda: ours.NdBSpline(*TABLE, extrapolate="periodic"), "True or False"),
        (lambda: ours.make_interp_spline(X, GAPPY, check_finite=False), r"y\[11\] is nan"),
        (lambda: ours.make_interp_spline(X, Y, bc_type="periodic"), "must close"),
        (lambda: ours.make_interp_spline(X, Y, bc_type="loose"), "bc_type"),
        (lambda: ours.make_interp_spline(X, Y, t=EVEN, bc_type="periodic"), "t must be None"),
        (lambda: ours.make_interp_spline(X, GAPPY, t=EVEN), r"y\[11\] is nan"),
        (lambda: ours.make_interp_spline(X, Y[1:], t=EVEN), "12 points"),
        (lambda: ours.make_interp_spline(X, Y, t=CLAMPED), "need 16 knots"),
        (lambda: ours.make_interp_spline(X, Y, t=CROWDED), "singular"),
        (
            lambda: ours.make_interp_spline(
                LONG,
                LONG % 2,
                t=np.pad(LONG, 3, "reflect", reflect_type="odd"),
                bc_type=([(1, 0), (2, 0)], None),
            ),
            "singular",
        ),
        (lambda: ours.make_lsq_spline(X, Y, CROWDED), "undetermined"),
        (lambda: ours.make_lsq_spline(X, Y, CLAMPED, w=GAPPY), r"w\[11\] is nan"),
        (lambda: ours.make_lsq_spline(X, Y, CLAMPED, method="svd"), "method"),
        (lambda: ours.make_smoothing_spline(X, Y, lam=-1), "not negative"),
        (lambda: ours.make_smoothing_spline(X, np.c_[Y, GAPPY]), r"y\[11, 1\] is nan"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("conditions", [0, 1, 2])
@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_knots_that_drift_about_the_sites(k, conditions, rng):
    x, y = np.cumsum(rng.uniform(0.5, 1, 300)), rng.normal(size=(300, 2)) @ [[1, 1j], [0, 1]]
    ends = [[(1, [0.5, 2.0])] if i < conditions else None for i in range(2)]
    sites = np.r_[x[:1][:conditions], x, x[-1:][: conditions // 2]]
    inner = np.convolve(sites[1:-1], np.ones(k) / k, "valid")
    inner += 0.2 * np.sin(np.arange(len(inner)) / 9)
    t, bc = np.r_[[x[0]] * (k + 1), inner, [x[-1]] * (k + 1)], ends if conditions else None
    found = ours.make_interp_spline(x, y, k, t, bc)
    np.testing.assert_allclose(found.c, si.make_interp_spline(x, y, k, t, bc).c, atol=1e-10)
    np.testing.assert_array_equal(found(x[[0, -1]])[conditions:], y[[0, -1]][conditions:])

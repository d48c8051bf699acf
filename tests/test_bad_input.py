"""Every public entry point answers a spoilt argument, or refuses it in our own words.

An entry is a function with good arguments. Each example spoils each of them in turn, and then two
at once. For a longer run, set the environment variable BAD_INPUT_EXAMPLES.
"""

import dis
import os
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

import fastbspline as fb
from fastbspline import bases

PACKAGE = Path(fb.__file__).parent
EXTREMES = [np.nan, np.inf, -np.inf, 1.7e308, -1e304, 1e200, 1e-200, 5e-324, 0.0, -1.0]
# No valid degree but 0 and 1 is among these, since each would be compiled.
STRANGERS = [
    *EXTREMES,
    *[-1, 0, True, 2.5, 2001, 10**12, 10**30, 10**400, 1j, None, "", "text", object(), {}],
    *[[], [[]], [1, [2]], [None], ["a", "b"], (1, 0), (-1, 10**12), [0.5], [[0.5]]],
    *[np.array(0.5), np.array(1), np.empty((0, 2)), np.empty((2, 0)), np.ones((2, 2, 2))],
    *[np.datetime64("2020"), np.arange(3).astype("m8[s]"), np.ma.masked, np.broadcast_to(0.5, 99)],
]


def with_entry(a, at, value):
    a.flat[at % a.size] = value
    return a


CHANGES = {
    "reversed": lambda a: a[::-1],
    "shorter": lambda a: a[:-1],
    "one row": lambda a: a[:1],
    "no rows": lambda a: a[:0],
    "no columns": lambda a: a[..., None][..., :0],
    "a column": lambda a: a[..., None],
    "a row": lambda a: a[None],
    "transposed": lambda a: a.T,
    "doubled": lambda a: a.repeat(2, axis=0),
    "masked": lambda a: np.ma.masked_equal(a, a.flat[-1]),
    "far": lambda a: a + 1e15,
}


class Spoiler:
    """Turns a good argument into a bad one. In a tuple of arrays, it spoils the last."""

    def __init__(self, name, change, *parameters):
        self.name, self.change, self.parameters = name, change, parameters

    def __call__(self, good):
        if self.name == "replaced":
            return self.parameters[0]
        if isinstance(good, tuple) and isinstance(good[-1], np.ndarray):
            return (*good[:-1], self(good[-1]))
        if not isinstance(good, np.ndarray | float):
            return good
        with np.errstate(all="ignore"):
            bad = self.change(np.array(good, float, ndmin=1), *self.parameters)
        return bad[0] if isinstance(good, float) and bad.shape == (1,) else bad

    def __repr__(self):
        return f"{self.name} {self.parameters}"


def spoilers_of(name, change, *choices):
    return st.builds(Spoiler, st.just(name), st.just(change), *map(st.sampled_from, choices))


spoilers = st.one_of(
    spoilers_of("replaced", None, STRANGERS),
    spoilers_of("with an entry", with_entry, [0, 1, -1], EXTREMES),
    spoilers_of("scaled", np.multiply, EXTREMES),
    spoilers_of("cast", np.ndarray.astype, ["f2", ">f8", "g", "i1", "u8", "?", "c8", "O", "U4"]),
    st.sampled_from([Spoiler(*item) for item in CHANGES.items()]),
)

X, AT = np.linspace(0, 1, 9), np.array([0.1, 0.5, 0.8])
Y, W, T, C = np.cos(3 * X), 1 + X, np.pad([0, 0.4, 1], 3, "edge"), np.arange(5.0) - 1.5
GRID, POINTS = np.outer(Y, W), np.c_[AT, AT[::-1]]
CLOUD = np.stack(np.meshgrid(X, X), axis=-1).reshape(-1, 2)
BASIS, LEGENDRE, INNER = fb.BSplineBasis(T, 3), bases.LegendreBasis(2), fb.InnerProduct((0, 1))
SPLINE, TABLE = fb.BSpline(T, C, 3), fb.NdBSpline((T, T), np.outer(C, C), 3)
FIT_OPTIONS = {"penalty": "difference", "order": 2, "lam": 0.1, "constraint": None}

#: Each public name, and good arguments for it.
MAKERS = {
    "Accumulator": [BASIS],
    "AdditiveBasis": [BASIS, BASIS, {"columns": (0, 1)}],
    "ArctanBasis": [AT, 0.3, (0, 1)],
    "BSpline": [T, C, 3, True, 0],
    "BSplineBasis": [T, 3, "raise", {"periodic": False}],
    "BernsteinBasis": [3, np.array([0.0, 1])],
    "Bezier": [POINTS],
    "Combination": [LEGENDRE, AT],
    "FourierBasis": [1, np.array([0.0, 1])],
    "InnerProduct": [np.array([0.0, 1]), np.exp],
    "Interpolator": [X, 3, {"bc": "natural", "slopes": None, "extrapolate": None, "axis": 0}],
    "Lagrange": [X, Y],
    "LegendreBasis": [2, np.array([0.0, 1])],
    "LinearBasis": [2, np.array([0.0, 1])],
    "MonomialBasis": [2, np.array([0.0, 1])],
    "NaturalBasis": [np.array([0, 0.5, 1])],
    "NdBSpline": [(T, T), np.outer(C, C), 3, {"extrapolate": True}],
    "RadialBasis": [AT, 0.3, None],
    "ReLUBasis": [AT, -(AT**2), 0.1, None],
    "RecurrenceBasis": [AT[:2], AT, (0, 1)],
    "TensorBasis": [BASIS, BASIS],
    "TransformedBasis": [LEGENDRE, np.eye(3), None],
    "TruncatedPowerBasis": [AT, 3, None],
    "approximate": [np.tanh, 0.0, 1.0, {"rtol": 1e-6, "atol": None, "k": 3, "extrapolate": True}],
    "arc_length": [SPLINE, 0.1, AT],
    "chebyshev_nodes": [4, 0.0, 1.0, {"kind": 2}],
    "chord_length": [POINTS],
    "fit": [X, Y, BASIS, {"weights": W, "intercept": False, "solver": "auto", "df": None}],
    "interpolate": [X, Y, 3, {"bc": "not-a-knot", "extrapolate": None, "axis": 0}],
    "interpolate_grid": [(X, X), GRID, 3, {"bc": "natural", "extrapolate": None}],
    "low_level_callable": [SPLINE, 0],
    "orthonormalize": [LEGENDRE, INNER],
    "project": [np.sin, LEGENDRE, INNER],
    "relu_to_spline": [bases.ReLUBasis(AT, -(AT**2)), AT, 0.5],
    "set_num_threads": [1],
    "smooth": [X, Y, {"weights": W, "lam": None, "df": None, "nan_policy": "raise"}],
    "spline_to_relu": [fb.BSpline([0, 0, 1, 1], [0, 1], 1)],
}
#: Names that take nothing, that only the library constructs, or that tests of their own damage.
EXEMPT = {"Basis", "DenseBasis", "Fit", "Projection", "QuadratureWarning", "get_num_threads"}
EXEMPT |= {"export_c", "load", "save", "show_config"}


def split(arguments):
    """A last dict holds keyword arguments."""
    named = arguments[-1] if isinstance(arguments[-1], dict) else {}
    return dict(enumerate(arguments[: len(arguments) - bool(named)])) | named


def call(function, arguments):
    by_place = [value for key, value in arguments.items() if isinstance(key, int)]
    return function(*by_place, **{key: v for key, v in arguments.items() if isinstance(key, str)})


def public(name):
    return getattr(fb, name, None) or getattr(bases, name)


def made(name):
    return call(public(name), split(MAKERS[name]))


def on(owner, method):
    """A method of what a public name makes, on a new object each time."""
    return lambda *args, **kwargs: getattr(made(owner), method)(*args, **kwargs)


def methods_of_basis(name):
    basis = made(name)
    x = POINTS if np.ndim(basis.domain) == 2 else AT
    return {
        "design_matrix": [x, 0],
        "gram": [0],
        "function": [np.ones(basis.size)],
    }


METHODS = {name: methods_of_basis(name) for name in MAKERS if name.endswith("Basis")} | {
    "Accumulator": {"add": [X, Y, W, {"nan_policy": "omit"}], "__add__": [fb.Accumulator(BASIS)]},
    "BSpline": {
        "__call__": [AT, 0, None],
        "__add__": [SPLINE],
        "__mul__": [2.0],
        "__rsub__": [2.0],
        "__truediv__": [2.0],
        "antiderivative": [1],
        "derivative": [1],
        "elevate_degree": [1],
        "from_scipy": [(T, C, 3)],
        "insert_knot": [0.5, 1],
        "integrate": [0.2, AT],
        "solve": [0.5],
        "with_coefficients": [C],
    },
    "Bezier": {
        "__call__": [AT, 0, None],
        "derivative": [1],
        "elevate_degree": [1],
        "length": [0.1, AT],
        "split": [0.5],
    },
    "Combination": {"__call__": [AT, 0]},
    "InnerProduct": {
        "__call__": [np.sin, 2.0],
        "gram": [LEGENDRE, 0],
        "norm": [2.0],
        "sampled": [X, W],
    },
    "Interpolator": {"__call__": [Y]},
    "Lagrange": {"__call__": [AT, 0], "cardinal": [AT, 0], "derivative": [1]},
    "NdBSpline": {
        "__call__": [POINTS, None, None],
        "derivative": [(1, 0)],
        "from_scipy": [TABLE.to_scipy()],
        "hessian": [POINTS],
        "integrate": [0.1, POINTS],
        "on_grid": [(AT, AT), None],
        "value_and_gradient": [POINTS, None],
        "with_coefficients": [np.outer(C, C)],
    },
    "fit": {"__call__": [AT], "predict": [AT, 0, {"return_std": True, "noise": False}]},
    "project": {"__call__": [AT, 0]},
}
METHODS["BSplineBasis"] |= {"nonzero": [AT, 0], "quantile": [X, 5, 3], "uniform": [0.0, 1.0, 5, 3]}
METHODS["NaturalBasis"] |= {"quantile": [X, 4]}


def accumulated(x, y, **options):
    return fb.Accumulator(BASIS).add(x, y).fit(**options)


def interpolate_with(x, y, slope):
    return fb.interpolate(x, y, bc=([(1, slope)], [(2, 0.0)]))


def project_values(x, y, weights, basis):
    return fb.project(y, basis, fb.InnerProduct.sampled(x, weights))


def solutions_of(owner):
    """NaN is the right answer where there is no solution."""
    return lambda *arguments: np.nan_to_num(made(owner).inverse(*arguments))


def used_on_data(name):
    """Arguments that a constructor accepts must not trouble the methods."""

    def use(*arguments):
        basis = public(name)(*arguments)
        return basis.design_matrix(POINTS if np.ndim(basis.domain) == 2 else AT, 0)

    return use


def calculus_on(t, c, rule):
    s = fb.BSpline(t, c, 3, rule)
    lo, hi = s.domain
    return (
        s.derivative(),
        s.antiderivative(),
        s.insert_knot(lo),
        s.integrate(lo, hi),
        s * s,
        s.roots(),
    )


ENTRIES = {name: (public(name), arguments) for name, arguments in MAKERS.items()}
ENTRIES |= {
    f"{owner}.{method}": (on(owner, method), arguments)
    for owner, methods in METHODS.items()
    for method, arguments in methods.items()
}
ENTRIES |= {
    f"{name}, used": (used_on_data(name), arguments)
    for name, arguments in MAKERS.items()
    if name.endswith("Basis") and issubclass(public(name), bases.DenseBasis)
}
ENTRIES |= {
    "Accumulator.fit": (accumulated, [X, Y, FIT_OPTIONS]),
    "BSpline, used": (calculus_on, [T, C, "zero"]),
    "BSpline.inverse": (solutions_of("BSpline"), [AT, AT]),
    "Bezier, used": (lambda points: fb.Bezier(points).length(), [POINTS]),
    "Lagrange, used": (lambda x, y: fb.Lagrange(x, y)(AT, 1), [X, Y]),
    "NdBSpline.component": (TABLE.with_coefficients(np.ones((5, 5, 2))).component, [1]),
    "NdBSpline.inverse": (solutions_of("NdBSpline"), [AT, POINTS, 1]),
    "fit, penalised": (fb.fit, [X, Y, BASIS, FIT_OPTIONS | {"lam": None, "nan_policy": "omit"}]),
    "fit, dense": (fb.fit, [X, Y, LEGENDRE, {"weights": W}]),
    "fit, tensor": (fb.fit, [CLOUD, GRID.ravel(), made("TensorBasis")]),
    "fit, additive": (fb.fit, [CLOUD, GRID.ravel(), made("AdditiveBasis"), FIT_OPTIONS]),
    "interpolate, periodic": (fb.interpolate, [X, X * (1 - X), {"bc": "periodic"}]),
    "interpolate, derivatives": (interpolate_with, [X, Y, 1.0]),
    "interpolate, slopes": (fb.interpolate, [X, Y, {"slopes": W}]),
    "interpolate, monotone": (fb.interpolate, [X, Y, {"slopes": "monotone"}]),
    "project, sampled": (project_values, [X, Y, W, LEGENDRE]),
}


def is_ours(error):
    """Whether a `raise` statement of the package made this error."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    raises = code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return raises and Path(code.co_filename).is_relative_to(PACKAGE)


def is_tame(argument):
    """Whether it holds no number that could excuse a NaN."""
    if isinstance(argument, tuple | list):
        return all(item is not None and is_tame(item) for item in argument)
    if not isinstance(argument, np.ndarray | np.generic | float | int):
        return True
    if np.ma.is_masked(argument) or np.asarray(argument).dtype.kind not in "biufc":
        return False
    sizes = np.abs(np.asarray(argument, complex))
    return bool(((sizes == 0) | ((sizes > 1e-30) & (sizes < 1e30))).all())


def require_sound(result, tame):
    if isinstance(result, tuple):
        for part in result:
            require_sound(part, tame)
    elif scipy.sparse.issparse(result):
        result.check_format()
        require_sound(result.data, tame)
    elif isinstance(result, np.ndarray | float | complex):
        assert not (tame and np.isnan(result).any()), "NaN in the result"
    else:
        repr(result)
        for name in ("c", "coef", "points", "y"):
            assert np.isfinite(getattr(result, name, 0)).all(), f"{name} is not finite"


def require_answer_or_refusal(function, good, bad):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fb.QuadratureWarning)
            result = call(function, good | bad)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        if not is_ours(error):
            raise
    else:
        require_sound(result, all(value is not None and is_tame(value) for value in bad.values()))


@pytest.mark.usefixtures("set_threads")
@pytest.mark.parametrize("name", ENTRIES)
def test_spoilt_arguments(name):
    function, arguments = ENTRIES[name]
    good = split(arguments)

    @settings(
        phases=[Phase.generate],
        report_multiple_bugs=False,
        max_examples=int(os.environ.get("BAD_INPUT_EXAMPLES", 25)),
    )
    @seed(zlib.crc32(name.encode()))
    @given(spoilers, spoilers, st.permutations(list(good)))
    def spoil(first, second, keys):
        for spoiler in (first, second):
            for key in keys:
                require_answer_or_refusal(function, good, {key: spoiler(good[key])})
        pair = zip(keys, (first, second), strict=False)
        require_answer_or_refusal(function, good, {key: s(good[key]) for key, s in pair})

    spoil()


def test_every_public_name_is_driven():
    assert {*fb.__all__, *bases.__all__} - EXEMPT == set(MAKERS)

"""Data as users hold it gives the result of its float64 copy, at every entry point."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import fastbspline as fb

CLEAN = np.arange(8.0)
BASIS = fb.BSplineBasis.uniform(0, 7, 5)
SPLINE = BASIS.function([1, -2, 3, 0, 5])

FORMS = {
    "list": list,
    "tuple of ints": lambda x: tuple(map(int, x)),
    "uint8": lambda x: x.astype(np.uint8),
    "float16": lambda x: x.astype(np.float16),
    "float32": lambda x: x.astype(np.float32),
    "long double": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f8"),
    "with metadata": lambda x: x.astype(np.dtype(float, metadata={"unit": "m"})),
    "strided": lambda x: x.repeat(2)[::2],
    "reversed twice": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.frombuffer(x.tobytes()),
    "unaligned": lambda x: np.frombuffer(bytearray(b"." + x.tobytes()), offset=1),
    "masked": np.ma.array,
    "decimals": lambda x: [Decimal(value) for value in x],
    "series": lambda x: pd.Series(x, index=x[::-1]),
    "nullable": lambda x: pd.Series(x, dtype="Int64"),
}
USES = {
    "points": SPLINE,
    "knots": lambda v: fb.BSpline(v, CLEAN[:5], 2)(CLEAN),
    "coefficients": lambda v: fb.BSpline(np.arange(10), v, 1)(CLEAN),
    "design": lambda v: BASIS.design_matrix(v).toarray(),
    "nonzero": lambda v: BASIS.nonzero(v)[1],
    "quantile": lambda v: fb.BSplineBasis.quantile(v, 6).t,
    "interpolate": lambda v: fb.interpolate(v, v)(CLEAN / 3),
    "slopes": lambda v: fb.interpolate(v, v, slopes=v)(CLEAN / 3),
    "fit": lambda v: fb.fit(v, v, BASIS, weights=v).fitted,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("form", FORMS)
def test_any_real_array_like(form, use):
    expected = USES[use](CLEAN)
    np.testing.assert_array_equal(USES[use](FORMS[form](CLEAN)), expected)
    assert CLEAN.flags.writeable


@pytest.mark.parametrize("form", ["float32", "strided", "big-endian", "unaligned"])
def test_long_arrays_that_need_converting(form, rng):
    x = FORMS[form](rng.uniform(0, 7, 300_000))
    np.testing.assert_array_equal(SPLINE(x), SPLINE(np.array(x, float)))


def test_shapes_and_orders(rng):
    x = rng.random((3, 4))
    np.testing.assert_array_equal(SPLINE(np.asfortranarray(x)), SPLINE(x.ravel()).reshape(3, 4))
    assert SPLINE([]).shape == (0,)
    assert SPLINE(np.empty((2, 0))).shape == (2, 0)
    assert BASIS.design_matrix([]).shape == (0, 5)


@pytest.mark.parametrize(
    "x",
    [
        np.ma.array([0, 99], mask=[False, True]),
        pd.Series([0, None], dtype="Float64"),
        [0, None],
        [0, pd.NA],
    ],
)
def test_missing_entries_are_nan(x):
    np.testing.assert_array_equal(SPLINE(x), [1, np.nan])


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "times",
    [
        np.arange(8).astype("M8[D]"),
        np.arange(8).astype("m8[s]"),
        pd.Series(pd.date_range("2020", periods=8, tz="UTC")),
        [datetime.date(2020, 1, day + 1) for day in range(8)],
    ],
)
def test_dates_are_refused_with_the_remedy(times, use):
    with pytest.raises(TypeError, match=r'np.timedelta64\(1, "D"\)'):
        USES[use](times)


@pytest.mark.parametrize("x", [[1j], ["1.0"], np.array(["1"], object), [{}], [10**400]])
def test_points_that_are_not_real_numbers_are_refused(x):
    with pytest.raises(TypeError, match="x must"):
        SPLINE(x)


def test_masks_inside_lists():
    s, row = fb.BSpline([0, 0, 1, 1], [0, 2], 1), np.ma.array([0.5, 0.6], mask=[0, 1])
    np.testing.assert_equal(s([row, [0, 1]]), [[1, np.nan], [0, 2]])
    np.testing.assert_equal(s([(row,)]), [[[1, np.nan]]])

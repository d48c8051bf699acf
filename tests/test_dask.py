import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cases import assert_close

import fastbspline as fb
from fastbspline.dask import accumulate, evaluate, fit

CUBIC = fb.BSplineBasis.uniform(0, 1, 9)


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture
def frame(rng):
    x, z, w = rng.random((3, 2000))
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": np.sin(5 * x) + z + rng.normal(size=2000)})


def assert_same_fit(r, expected, x):
    assert_close(r.predict(x, return_std=True), expected.predict(x, return_std=True), 1e-7)


def test_arrays_cut_at_different_rows(frame):
    x, y, w = frame.x.to_numpy(), frame[["y", "z"]].to_numpy(), frame.w.to_numpy()
    r = fit(da.from_array(x, 90), da.from_array(y, (700, 1)), CUBIC, weights=w, penalty="ridge")
    assert_same_fit(r, fb.fit(x, y, CUBIC, weights=w, penalty="ridge"), x)


def test_a_filtered_dataframe_is_read_once(frame):
    reads, basis = [], fb.AdditiveBasis(CUBIC, CUBIC)
    frame.loc[500, "y"] = np.nan

    def read(at):
        reads.append(at)
        return frame[200 * at : 200 * (at + 1)].assign(part=at)

    lazy = dd.from_map(read, range(10), meta=frame.assign(part=0)[:0])
    lazy, kept = lazy[lazy.part > 0], frame[200:]
    r = fit(lazy[["x", "z"]], lazy.y, basis, weights=lazy.w, nan_policy="omit")
    assert sorted(reads) == list(range(10))
    assert_same_fit(
        r, fb.fit(kept[["x", "z"]], kept.y, basis, weights=kept.w, nan_policy="omit"), [[0.3, 0.6]]
    )


def test_bad_input_names_the_cause(frame):
    x = da.from_array(frame.x.to_numpy(), 500)
    with pytest.raises(ValueError, match=r"in chunk 2.*y\[3\] is nan"):
        fit(x, da.where(da.arange(2000) == 1003, np.nan, x), CUBIC)
    with pytest.raises(ValueError, match="equally many rows"):
        fit(x, x[1:], CUBIC)
    with pytest.raises(ValueError, match="of unknown length"):
        fit(x[x > 0], x.rechunk(100), CUBIC)
    with pytest.raises(ValueError, match="penalty must be"):
        fit(x, x, CUBIC, penalty="lasso")


def test_evaluation_is_lazy_and_keeps_shapes(frame, rng):
    strict = CUBIC.function(rng.random(9))
    outside = evaluate(strict, da.full(4, 2.0))
    with pytest.raises(ValueError, match="outside the domain"):
        outside.compute()
    points = rng.random((30, 2))
    for function, nu in [
        (strict, 1),
        (fb.BSpline(CUBIC.t, 1j * rng.random((3, 9, 4)), 3, axis=1), 0),
        (fb.TensorBasis(CUBIC, CUBIC).function(rng.random((81, 3))), (1, 0)),
        (fb.fit(frame[["x", "z"]], frame.y, fb.AdditiveBasis(CUBIC, CUBIC)).function, (0, 0)),
    ]:
        lazy, expected = evaluate(function, da.from_array(points, (7, 1)), nu), function(points, nu)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(lazy.compute(), expected)
    r = fb.smooth(frame.x, frame.y)
    series = evaluate(r, dd.from_pandas(frame[5:], 3).x).compute()
    pd.testing.assert_series_equal(series, pd.Series(r.fitted)[5:])


@pytest.mark.process
def test_on_a_cluster_that_loses_a_worker(frame, tmp_path):
    from distributed import Client, LocalCluster

    x, y, lost = frame.x.to_numpy(), frame.y.to_numpy(), tmp_path / "lost"
    expected, lazy = fb.fit(x, y, CUBIC, penalty="difference"), da.from_array(x, 50)

    def die_once(chunk, block_id=None):
        """The worker goes down with the results that it holds."""
        if block_id == (22,) and not lost.exists():
            lost.touch()
            os._exit(1)
        return chunk

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, local_directory=tmp_path, **options) as cluster,
        Client(cluster),
    ):
        assert_same_fit(fit(lazy, y, CUBIC, penalty="difference"), expected, x)
        assert_close(evaluate(expected, lazy).compute(), expected.fitted)
        total = accumulate(lazy.map_blocks(die_once, meta=x[:0]), y, CUBIC)
    assert lost.exists()
    assert total.count == len(x)
    assert_same_fit(total.fit(penalty="difference"), expected, x)

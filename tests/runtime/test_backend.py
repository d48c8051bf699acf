import os

import numpy as np
import pytest
from cases import RULES, SPACINGS, assert_close, knots, points_inside, run_python

import fastbspline as fb
from fastbspline.kernels.horner import array_evaluator
from fastbspline.runtime.backend import c_kernel
from fastbspline.splines.evaluation import tabulate


def test_show_config_names_the_back_end_that_was_asked_for(capsys):
    fb.show_config()
    config = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert config["back end"] == os.environ.get("FASTBSPLINE_BACKEND", config["back end"])
    assert config["instruction set"]
    assert config["threads"] == str(fb.get_num_threads())


@pytest.mark.process
def test_an_unknown_back_end_is_an_error():
    with pytest.raises(AssertionError, match="must be 'c' or 'numba'"):
        run_python("import fastbspline", FASTBSPLINE_BACKEND="gpu")


@pytest.mark.skipif(not c_kernel, reason="needs the C kernel")
@pytest.mark.parametrize(("k", "width"), [(0, 1), (1, 1), (3, 1), (3, 2), (3, 5), (8, 1), (9, 1)])
@pytest.mark.parametrize("spacing", SPACINGS)
def test_each_c_loop_reads_the_tables_as_numba_does(spacing, k, width, rng):
    t = knots(spacing, k, rng, 300)
    c = rng.normal(size=(len(t) - k - 1, width))
    x = np.r_[rng.uniform(t[0], t[-1], 600), points_inside(t, k, rng), t[0] - 1, np.nan, np.inf]
    for rule in RULES:
        held = fb.BSpline(t, c, k, rule)._knots
        search = held.search()
        _, pieces, _ = tabulate(held, search, held.pad(c).ravel(), width)
        for nu in (0, 1):
            expected, got = np.empty((2, len(x), width))
            array_evaluator(k, width, nu > 0)(search, pieces, nu, x, expected.ravel())
            for loop in (c_kernel.lib.fbs_evaluate, c_kernel.lib.fbs_evaluate_portable):
                buffers = [c_kernel.ffi.from_buffer(array) for array in (search, pieces, x, got)]
                loop(*buffers[:2], width, nu, len(x), *buffers[2:])
                assert_close(got[:-3], expected[:-3])
                np.testing.assert_allclose(got[-3:], expected[-3:], rtol=1e-12)

"""Runs the installed SciPy's own test_bsplines.py against the names in `fastbspline.scipy`.

    python tests/run_scipy_suite.py [pytest's options]

SciPy's other functions stay its own, so its tests also hand them our splines.
"""

import contextlib
import functools
import inspect
import os
import re
import sys
from pathlib import Path
from unittest import mock

import pytest
import scipy.interpolate
from scipy._lib import _array_api

import fastbspline.scipy

#: With these versions, an expected failure that passes is an error. Others have other tests.
KNOWN_VERSIONS = ("1.18.",)

#: The reason, and the tests that it makes fail, with any parameters.
EXPECTED_FAILURES = {
    "the ValueError is raised, in our own words": [
        "TestInterp::test_incompatible_x_y",
        "TestInterp::test_deriv_order_too_large",
        "TestNdBSpline::test_design_matrix",
    ],
    "a repeated x is refused in our own words, and x may be unsorted": [
        "TestInterp::test_broken_x",
    ],
    "smoothing takes unsorted x, ties and fewer than five points": [
        "TestSmoothingSpline::test_invalid_input",
    ],
    "an end knot repeated too often leaves the last piece in force, where SciPy gives 0": [
        "TestBSpline::test_derivative_jumps",
    ],
    "insert_knot keeps a spline that wraps on clamped knots the same function": [
        "TestInsert::test_insert_periodic",
        "TestInsert::test_insert_periodic_too_few_internal_knots",
    ],
    "SciPy's insert returns SciPy's class, which is not a subclass of ours": [
        "TestInterop::test_insert",
    ],
}
#: These classes test make_splrep and make_splprep, and use our names only to compare.
NOT_OURS = "TestMakeSpl"

_NAMES = {name: getattr(fastbspline.scipy, name) for name in fastbspline.scipy.__all__}


@functools.cache
def _uses_our_names(test):
    return bool(re.search(rf"\b({'|'.join(_NAMES)})\b", inspect.getsource(test)))


class Substitution:
    """A pytest plugin."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        """The test module binds our names as it is imported."""
        with contextlib.ExitStack() as patches:
            if isinstance(collector, pytest.Module):
                patches.enter_context(mock.patch.multiple(scipy.interpolate, **_NAMES))
                # This decorator looks functions up in a table of SciPy's own.
                mark = pytest.mark.uses_xp_capabilities(False)
                patches.enter_context(
                    mock.patch.object(_array_api, "make_xp_test_case", return_value=mark)
                )
            return (yield)

    def pytest_collection_modifyitems(self, config, items):
        if any(item.module.BSpline is not _NAMES["BSpline"] for item in items):
            raise pytest.UsageError("SciPy's tests did not import fastbspline's names.")
        config.hook.pytest_deselected(items=[item for item in items if not self._concerns(item)])
        items[:] = filter(self._concerns, items)
        strict = scipy.__version__.startswith(KNOWN_VERSIONS)
        for reason, names in EXPECTED_FAILURES.items():
            for item in items:
                if f"{item.parent.name}::{item.originalname}" in names:
                    item.add_marker(pytest.mark.xfail(reason=reason, strict=strict))

    @staticmethod
    def _concerns(item):
        if item.parent.name.startswith(NOT_OURS):
            return False
        return _uses_our_names(item.cls or item.function)


if __name__ == "__main__":
    root = Path(scipy.__file__).parent
    # Our pytest settings are not for SciPy's tests, and its folder is not ours to write in.
    sys.dont_write_bytecode = True
    options = ["-q", "-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
    tests = root / "interpolate" / "tests" / "test_bsplines.py"
    arguments = [*options, "-p", "no:cacheprovider", str(tests), *sys.argv[1:]]
    sys.exit(pytest.main(arguments, plugins=[Substitution()]))

"""Exported C, compiled as strictly as a user might, against the library and exact arithmetic."""

import ctypes
import pickle
import shutil
import subprocess

import exact
import numpy as np
import pytest
from cases import EPS, RULES, assert_close, by_rule, knots, points_inside

import fastbspline as fb

pytestmark = [
    pytest.mark.process,
    pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed"),
]

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
X = np.linspace(0, 1, 9)
SQUARE = fb.interpolate(X, X**2)
PRODUCT = fb.interpolate_grid([X, X], np.outer(X, X**2))


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compiled(folder, *names):
    sources = [f"{name}.c" for name in names]
    run(
        folder, "gcc", "-std=c99", "-O2", *STRICT, "-shared", "-fPIC", *sources, "-o", "a.so", "-lm"
    )
    library = ctypes.CDLL(str(folder / "a.so"))

    def call(name, *arguments):
        kinds = {float: ctypes.c_double, int: ctypes.c_size_t, bytes: ctypes.c_char_p}
        function = getattr(library, name)
        function.restype = ctypes.c_int if name.endswith("_load") else ctypes.c_double
        return function(*(kinds.get(type(a), lambda a: a.ctypes)(a) for a in arguments))

    return call


@pytest.mark.parametrize("k", [0, 3, 7])
def test_a_line_meets_the_accuracy_contract(k, rng, tmp_path):
    t = knots("log", k, rng)
    s, x = fb.BSpline(t, rng.normal(size=len(t) - k - 1), k), points_inside(t, k, rng)
    fb.export_c(s, "x", tmp_path)
    call, many = compiled(tmp_path, "x"), np.empty(len(x))
    call("x_many", len(x), x, many)
    expected = np.array([float(exact.value(t, s.c, k, point)) for point in x])
    scale = np.array([np.abs(s.c[exact.span_of(t, k, point) - k :][: k + 1]).max() for point in x])
    for got in (many, [call("x", point) for point in x.tolist()]):
        assert (np.abs(got - expected) <= 32 * EPS * scale).all()
    for nu in (1, 50):
        slopes = [call("x_derivative", point, nu) for point in x.tolist()]
        assert_close(slopes, by_rule(t, s.c, k, "polynomial", x, min(nu, k + 1)), 1e-11)
    assert np.isnan([call("x", np.nan), call("x_derivative", 0.5, -1)]).all()


def test_complex_vectors_and_every_rule(rng, tmp_path):
    t = knots("random", 2, rng, 4)
    s = fb.BSpline(t, rng.normal(size=(6, 3)) * (1 + 2j), 2, "periodic")
    degrees = [1, 0, 2, 1, 1, 1, 1]
    axes = [knots("random", k, rng, 2) for k in degrees]
    f = fb.NdBSpline(axes, rng.normal(size=np.add(degrees, 2)), degrees, extrapolate=RULES)
    fb.export_c(s, "curve", tmp_path)
    fb.export_c(f, "Table", tmp_path)
    call, out = compiled(tmp_path, "curve", "Table"), np.empty(3, complex)
    call("curve_derivative", 1.25, 1, out)
    assert_close(out, by_rule(t, s.c, 2, "periodic", np.array([1.25]), 1)[0])
    points, values = rng.uniform(-0.1, 1.1, (200, 7)), np.empty(200)
    call("Table_many", 200, points, values)
    rules = [rule.replace("raise", "nan") for rule in RULES]
    assert_close(values, fb.NdBSpline(*f.tck, extrapolate=rules)(points))


@pytest.mark.parametrize("shape", [(), (3,), (7,)])
def test_a_table_against_scipy(shape, rng, tmp_path):
    t = [knots("random", k, rng, 5) for k in (3, 2, 3)]
    f = fb.NdBSpline(t, rng.normal(size=(8, 7, 8, *shape)), (3, 2, 3))
    fb.export_c(f, "field", tmp_path)
    call, oracle = compiled(tmp_path, "field"), f.to_scipy()
    value, gradient = np.empty(shape), np.empty((3, *shape))
    for point in rng.random((20, 3)):
        call("field_gradient", point, value, gradient)
        assert_close(value, oracle(point), 1e-11)
        assert_close(gradient, [oracle(point, nu=nu) for nu in np.eye(3, dtype=int)], 1e-11)
        for name, nu in [("field", ()), ("field_derivative", (np.int32([2, 0, 1]),))]:
            result = call(name, point, *nu, value)
            assert_close(value if shape else result, oracle(point, nu=[*nu, None][0]), 1e-11)


def test_a_data_file_is_checked(tmp_path):
    fb.export_c(PRODUCT, "big", tmp_path, data="file")
    fb.export_c(PRODUCT.with_coefficients(-PRODUCT.c), "other", tmp_path, data="file")
    call, whole, path = (
        compiled(tmp_path, "big"),
        (tmp_path / "big.bin").read_bytes(),
        tmp_path / "t",
    )
    point = np.array([0.5, 0.5])
    assert call("big_load", bytes(path)) == 1
    for contents in (b"", whole[:-1], whole + b"\0", (tmp_path / "other.bin").read_bytes()):
        path.write_bytes(contents)
        assert call("big_load", bytes(path)) == 2
    assert np.isnan(call("big", point))
    assert [call("big_load", bytes(tmp_path / name)) for name in ("big.bin", "t")] == [0, 2]
    assert call("big", point) == pytest.approx(0.125)


PROGRAM = r"""
#include <math.h>
#include <stdio.h>
#include "square.h"
#include "product.h"
int main(void) {
    double wild[8] = {NAN, HUGE_VAL, -HUGE_VAL, 1e308, -1e308, 0, 1, 0.5}, out[8], value, slopes[2];
    if (product_load("product.bin")) return 1;
    square_many(8, wild, out);
    for (int i = 0; i < 7; i++) product_gradient(wild + i, &value, slopes);
    for (int i = 0; i < 8; i++) out[0] = square_derivative(wild[i], i - 1);
    printf("%g %g %g %g", out[7], square(0.25), value, slopes[1]);
    return 0;
}
"""


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-std=c++11", "-x", "c++"]])
def test_two_splines_in_one_program_under_the_sanitizers(compiler, tmp_path):
    fb.export_c(SQUARE, "square", tmp_path)
    fb.export_c(PRODUCT, "product", tmp_path, data="file")
    (tmp_path / "main.c").write_text(PROGRAM)
    checks = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    run(tmp_path, *compiler, *STRICT, *checks, "main.c", "square.c", "product.c", "-lm")
    assert run(tmp_path, "env", "ASAN_OPTIONS=detect_leaks=0", "./a.out") == "0.25 0.0625 0.25 1"


def test_what_would_give_wrong_numbers_does_not_compile(tmp_path):
    fb.export_c(SQUARE, "square", tmp_path)
    with pytest.raises(AssertionError, match="without -ffast-math"):
        run(tmp_path, "gcc", "-Ofast", "-E", "square.c")
    header = tmp_path / "fastbspline.h"
    header.write_text(header.read_text().replace("FBS_VERSION 0x", "FBS_VERSION 0x1"))
    with pytest.raises(AssertionError, match="from another release"):
        run(tmp_path, "gcc", "-E", "square.c")


def test_equal_splines_give_equal_files(tmp_path):
    for spline in (SQUARE, PRODUCT, fb.BSpline([0, 0, 0, 1, 1, 2, 2, 2], np.arange(5), 2)):
        texts = set()
        for litter in (1.5, 2.5):
            del [np.full(n, litter) for n in range(200) for _ in range(8)][:]
            fb.export_c(pickle.loads(pickle.dumps(spline)), "same", tmp_path)
            texts.add((tmp_path / "same.c").read_text())
        assert len(texts) == 1


@pytest.mark.parametrize(
    "name",
    [
        *["", "2d", "a b", "a\n", "../up", "x(); int y", "é", "double", "class", "exp", "fbs_x"],
        *["logf", "nan", "fma", "features", "c_double", "FastBSpline"],
    ],
)
def test_a_name_must_be_free_in_c(name, tmp_path):
    with pytest.raises(ValueError, match=r"C identifier|already use the name"):
        fb.export_c(SQUARE, name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="degrees up to 9"):
        fb.export_c(fb.Bezier(np.arange(11.0)).to_bspline(), "high", tmp_path)
    with pytest.raises(ValueError, match="data must be"):
        fb.export_c(SQUARE, "square", tmp_path, data="binary")
    monkeypatch.setattr("fastbspline.embed.export.MAX_SOURCE_FLOATS", 10)
    with pytest.raises(ValueError, match='Use data="file"'):
        fb.export_c(SQUARE, "square", tmp_path)


FORTRAN = """program main
  use, intrinsic :: iso_c_binding
  use x_module
  implicit none
  real(c_double) :: slopes(2), values(4)
  if (x_load("x.bin" // c_null_char) /= 0) stop 1
  call x_derivative(0.25_c_double, 1, slopes)
  call x_many(2_c_size_t, [0.5_c_double, 1.0_c_double], values)
  print '(6f5.2)', slopes, values
end program
"""


@pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
def test_fortran(tmp_path):
    fb.export_c(fb.interpolate(X, np.c_[X, X**2]), "x", tmp_path, data="file", fortran=True)
    (tmp_path / "main.f90").write_text(FORTRAN)
    run(tmp_path, "gcc", "-c", "x.c")
    run(tmp_path, "gfortran", "-std=f2008", *STRICT, "x_module.f90", "main.f90", "x.o")
    assert run(tmp_path, "./a.out").split() == ["1.00", "0.50", "0.50", "0.25", "1.00", "1.00"]

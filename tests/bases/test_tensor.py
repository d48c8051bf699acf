import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from cases import assert_close

import fastbspline as fb

RADIUS = fb.BSplineBasis.uniform(0, 1, 5)
ANGLE = fb.BSplineBasis.uniform(0, 1, 7, 2, periodic=True)
SHORT_ANGLE = fb.BSplineBasis.uniform(0, 1, 2, periodic=True)
HATS = fb.BSplineBasis.uniform(0, 1, 3, 1)


def test_the_design_matrix_is_scipys(rng):
    x, basis = rng.random((200, 3)), fb.TensorBasis(RADIUS, HATS, RADIUS)
    expected = si.NdBSpline.design_matrix(x, (RADIUS.t, HATS.t, RADIUS.t), (3, 1, 3))
    matrix = pickle.loads(pickle.dumps(basis)).design_matrix(x)
    matrix.check_format()
    assert_close(matrix.toarray(), expected.toarray())
    assert basis.design_matrix(x[:0]).shape == (0, 75)


@pytest.mark.parametrize("solver", ["auto", "qr", "svd"])
@pytest.mark.parametrize(
    "bases", [(RADIUS,), (RADIUS, ANGLE), (SHORT_ANGLE, RADIUS), (HATS, ANGLE, RADIUS)]
)
def test_scattered_fits_match_the_dense_solution(bases, solver, rng):
    basis, x = fb.TensorBasis(*bases), rng.random((3000, len(bases)))
    y, matrix = rng.normal(size=(3000, 2)), basis.design_matrix(x).toarray()
    r, expected = fb.fit(x, y, basis, solver=solver), np.linalg.lstsq(matrix, y)[0]
    assert_close(r.coef, expected, 1e-10)
    assert_close(r.fitted, matrix @ expected, 1e-10)
    np.testing.assert_array_equal(basis.function(r.coef.reshape(*basis.shape, 2)).c, r.function.c)


def test_gram_integrates_a_square(rng):
    basis, (nodes, weights) = fb.TensorBasis(RADIUS, HATS), np.polynomial.legendre.leggauss(4)
    x, w, c = np.r_[nodes + 1, nodes + 3] / 4, np.tile(weights / 4, 2), rng.normal(size=15)
    assert_close(c @ basis.gram((2, 0)) @ c, w @ basis.function(c).on_grid((x, x), (2, 0)) ** 2 @ w)


def test_bad_input_names_the_cause(rng):
    basis, x = fb.TensorBasis(HATS, HATS), rng.random((500, 2))
    x = x[x.min(axis=1) < 0.5]
    with pytest.raises(ValueError, match=r"no data lie in \(0.5, 1.0\) x \(0.5, 1.0\)"):
        fb.fit(x, x[:, 0], basis)
    with pytest.raises(ValueError, match=r"axis 1: x = 2.0 \(point 0\) is outside"):
        basis.design_matrix([[0, 2]])
    with pytest.raises(ValueError, match="2 coordinates"):
        fb.fit(x[:, 0], x[:, 0], basis)
    with pytest.raises(TypeError, match="axis 1: it needs a spline basis of one variable"):
        fb.TensorBasis(HATS, basis)


def test_indices_widen_past_two_billion_columns():
    hats = fb.BSplineBasis.uniform(0, 1, 2049, 1)
    matrix = fb.TensorBasis(hats, hats, hats).design_matrix([[0, 0, 0], [1, 1, 1]])
    assert matrix.indices.dtype == matrix.indptr.dtype == np.int64
    assert matrix.indices[matrix.data == 1].tolist() == [0, 2049**3 - 1]


def test_wide_indices_give_the_same_matrix(rng, monkeypatch):
    """The 2^31 entries that need them do not fit in memory."""
    x = rng.random(50)
    narrow = ANGLE.design_matrix(x)
    monkeypatch.setattr("fastbspline.bases.bspline.csr_index_type", lambda *_: np.dtype(np.int64))
    wide = ANGLE.design_matrix(x)
    assert (narrow.indices.dtype, wide.indices.dtype) == (np.int32, np.int64)
    np.testing.assert_array_equal(wide.toarray(), narrow.toarray())

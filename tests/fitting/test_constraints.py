import itertools

import numpy as np
import pytest
from cases import assert_close
from dense_fits import dense_gram, design

import fastbspline as fb

#: The derivative that keeps its sign, and that sign.
SHAPES = {
    "nonnegative": (0, 1),
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
}
UNEVEN = fb.BSplineBasis(np.pad([0, 0.1, 0.5, 0.7, 1], 3, mode="edge"), 3)
each_shape = pytest.mark.parametrize("shape", SHAPES)


def wavy(rng, n=150):
    x = rng.random(n)
    return x, np.sin(8 * x) + 0.2 * rng.normal(size=n)


def best_face(gram, moments, conditions):
    """The constrained minimum, by holding each subset of the conditions as equalities."""
    candidates = []
    for binding in itertools.product([False, True], repeat=len(conditions)):
        held = conditions[list(binding)]
        system = np.block([[gram, held.T], [held, np.zeros((len(held),) * 2)]])
        c = np.linalg.solve(system, np.r_[moments, np.zeros(len(held))])[: len(gram)]
        if (conditions @ c > -1e-9).all():
            candidates.append(c)
    return min(candidates, key=lambda c: c @ gram @ c - 2 * c @ moments)


@each_shape
@pytest.mark.parametrize("penalty", [None, "derivative"])
def test_it_is_the_constrained_minimum_at_the_free_lam(shape, penalty, rng):
    (x, y), weights, (nu, sign) = wavy(rng), 1 + rng.random(150), SHAPES[shape]
    r = fb.fit(x, y, UNEVEN, weights=weights, penalty=penalty, constraint=shape)
    assert r.lam == fb.fit(x, y, UNEVEN, weights=weights, penalty=penalty).lam
    matrix, each = design(UNEVEN, x), UNEVEN.function(np.eye(7)).to_scipy()
    gram = matrix.T * weights @ matrix + (r.lam or 0) * dense_gram(UNEVEN, 2)
    conditions = sign * each.derivative(nu).c[: 7 - nu]
    assert_close(r.coef, best_face(gram, matrix.T * weights @ y, conditions), 1e-9)
    assert_close(r.sigma**2 * (150 - r.edf), weights @ r.residuals**2, 1e-10)


@each_shape
@pytest.mark.parametrize("size", [2, 3, 4, 5, 40])
def test_the_shape_holds_on_the_whole_domain(shape, size, rng):
    (x, y), (nu, sign) = wavy(rng), SHAPES[shape]
    points = np.linspace(x.min(), x.max(), 2000)
    for basis in (fb.NaturalBasis.quantile(x, size), fb.BSplineBasis.quantile(x, size + 1, 2)):
        r = fb.fit(x, np.c_[y, -y], basis, penalty="difference", constraint=shape)
        assert (sign * r.predict(points, nu)).min() > -1e-12 * size ** (2 * nu)


@each_shape
@pytest.mark.parametrize("size", [2, 3, 4, 9])
def test_data_of_that_shape_are_left_alone(shape, size, rng):
    x, sign = rng.random(100), SHAPES[shape][1]
    for basis in (UNEVEN, fb.NaturalBasis.quantile(x, size)):
        y = sign * (1 + x) ** 2
        assert_close(fb.fit(x, y, basis, constraint=shape).coef, fb.fit(x, y, basis).coef, 1e-10)


@each_shape
def test_units_origins_intercepts_and_chunks_do_not_matter(shape, rng):
    (x, y), origin = wavy(rng), 0 if shape == "nonnegative" else 1e6
    options = {"penalty": "difference", "constraint": shape}
    plain = fb.fit(x, y, UNEVEN, **options)
    moved = fb.fit(1e9 * x, 1e-30 * (y + origin), fb.BSplineBasis(1e9 * UNEVEN.t, 3), **options)
    assert_close(1e30 * moved.fitted - origin, plain.fitted, 1e-7)
    assert_close(fb.fit(x, y, UNEVEN, intercept=True, **options).fitted, plain.fitted, 1e-12)
    total = fb.Accumulator(UNEVEN).add(x[:50], y[:50]).add(x[50:], y[50:])
    assert_close(total.fit(**options).coef, plain.coef, 1e-8)


def test_standard_errors_are_refused(rng):
    r = fb.fit(*wavy(rng), UNEVEN, constraint="increasing")
    for name in ("coef_std", "leverage", "hat", "loocv"):
        with pytest.raises(ValueError, match="under constraint='increasing'"):
            getattr(r, name)
    with pytest.raises(ValueError, match="not linear in y"):
        r.predict(0.5, return_std=True)
    assert "increasing" in r.summary()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"constraint": "monotone"}, "constraint must be"),
        ({"basis": fb.bases.LegendreBasis(3)}, "needs a BSplineBasis"),
        ({"basis": fb.BSplineBasis.uniform(0, 1, 6, periodic=True)}, "periodic"),
        ({"basis": fb.BSplineBasis.uniform(0, 1, 6, 0)}, "may jump"),
        ({"y": np.full(150, 1j)}, "complex"),
    ],
)
def test_bad_input_names_the_cause(change, message, rng):
    x, y = wavy(rng)
    with pytest.raises(ValueError, match=message):
        fb.fit(**{"x": x, "y": y, "basis": UNEVEN, "constraint": "convex"} | change)

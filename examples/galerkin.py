"""Solve -u'' + u = f on (0, 1), with u = 0 at both ends, by Galerkin's method on B-splines.

Multiplying by a test function v and integrating by parts gives <u', v'> + <u, v> = <f, v>. On a
basis, that is (gram(1) + gram(0)) c = b, with b_i = <f, B_i>.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.sparse.linalg import spsolve

import fastbspline as fb

L2 = fb.InnerProduct((0, 1))


def solution(x):
    return np.exp(x) * np.sin(3 * np.pi * x)


def source(x):
    """The f that has that solution."""
    return 9 * np.pi**2 * solution(x) - 6 * np.pi * np.exp(x) * np.cos(3 * np.pi * x)


def galerkin(f, pieces, k):
    basis = fb.BSplineBasis.uniform(0, 1, pieces + k, k)
    mass, stiffness = basis.gram(0), basis.gram(1)
    # The projection of f has the same inner products with the basis as f itself.
    load = mass @ fb.project(f, basis).coef
    # Only the first and last B-splines are not 0 at an end, so their coefficients are.
    inner = spsolve((stiffness + mass)[1:-1, 1:-1], load[1:-1])
    return basis.function(np.pad(inner, 1))


def l2_error(pieces, k):
    u = galerkin(source, pieces, k)
    return L2.norm(lambda x: u(x) - solution(x))


if __name__ == "__main__":
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="tight")
    x, pieces = np.linspace(0, 1, 400), np.array([4, 8, 16, 32, 64])
    left.plot(x, solution(x), color="0.75", linewidth=4, label="exact")
    for k in (1, 2):
        left.plot(x, galerkin(source, 6, k)(x), label=f"degree {k}")
    left.set(title="$-u'' + u = f$ on 6 pieces", xlabel="x", ylabel="u")
    for k in range(1, 5):
        errors = [l2_error(n, k) for n in pieces]
        label = f"degree {k}: order {np.log2(errors[-2] / errors[-1]):.2f}"
        print(label)
        right.loglog(pieces, errors, "o-", label=label)
    right.set(title="The error falls as $h^{k+1}$", xlabel="pieces", ylabel="$L^2$ error")
    right.set_xticks(pieces, pieces)
    right.minorticks_off()
    left.legend()
    right.legend()
    figure.savefig("galerkin.png", dpi=130)
    print("Saved galerkin.png")

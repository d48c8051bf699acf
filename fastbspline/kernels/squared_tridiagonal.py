"""Terms of a normal density with the covariance C = I + gain T^2, for a symmetric tridiagonal T.

With M = I + i sqrt(gain) T, C^-1 is the real part of M^-1 and det C = |det M|^2. So one complex
L D L' serves, and T is never squared. The real part of each pivot is at least 1.
"""

import math

from fastbspline.runtime.compile import Floats, FloatsOut, kernel


@kernel
def density_terms(
    diagonal: Floats,
    beside: Floats,
    y: Floats,
    ones: Floats,
    gains: Floats,
    log_det: FloatsOut,
    quadratic: FloatsOut,
) -> None:
    """log det C and y' C^-1 y at each gain, with a multiple of `ones` integrated out."""
    rows = len(y)
    for at in range(len(gains)):
        root, total, product = math.sqrt(gains[at]), 0.0, 1.0
        inverse = z = u = 0j
        yy = yu = uu = 0.0
        for k in range(rows):
            link = complex(0.0, root * beside[k - 1] if k else 0.0)
            multiplier = link * inverse
            pivot = complex(1.0, root * diagonal[k]) - multiplier * link
            z, u = y[k] - multiplier * z, ones[k] - multiplier * u
            square = pivot.real**2 + pivot.imag**2
            inverse = pivot.conjugate() * (1 / square)
            yy += (z * z * inverse).real
            yu += (z * u * inverse).real
            uu += (u * u * inverse).real
            # One logarithm serves as many pivots as a product can hold.
            product *= square
            if product > 1e200:
                total, product = total + math.log(product), 1.0
        log_det[at] = total + math.log(product * uu / rows)
        quadratic[at] = yy - yu * yu / uu

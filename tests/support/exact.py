"""Splines in rational arithmetic, straight from their definitions."""

import bisect
from fractions import Fraction


def span_of(t, k, x):
    """The piece under x, or the nearest one that is not empty."""
    t = list(t)
    lo, hi = t[k], t[-k - 1]
    return bisect.bisect_left(t, hi) - 1 if x >= hi else bisect.bisect_right(t, max(x, lo)) - 1


def weights(t, k, span, x, nu=0):
    """Derivative nu at x of the polynomials that B-splines span - k to span are on that piece."""
    knots = {i: Fraction(float(t[i])) for i in range(span - k, span + k + 2)}
    x, values = Fraction(float(x)), {span: Fraction(nu <= k)}
    for p in range(1, k + 1):
        lower, values = values, {}
        for i in range(span - p, span + 1):
            rising, falling = (x - knots[i], knots[i + p + 1] - x) if p + nu <= k else (p, -p)
            values[i] = Fraction(0)
            if i in lower:
                values[i] += rising * lower[i] / (knots[i + p] - knots[i])
            if i + 1 in lower:
                values[i] += falling * lower[i + 1] / (knots[i + p + 1] - knots[i + 1])
    return list(values.values())


def value(t, c, k, x, nu=0):
    span = span_of(t, k, x)
    terms = zip(weights(t, k, span, x, nu), c[span - k : span + 1], strict=True)
    return sum(weight * Fraction(float(coefficient)) for weight, coefficient in terms)

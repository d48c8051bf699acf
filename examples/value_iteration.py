"""Optimal growth by value-function iteration, with a monotone refit in each step of @njit code.

With log utility and output k^alpha, the best policy is known: save alpha * beta of the output.
"""

import numba
import numpy as np

import fastbspline as fb

ALPHA, BETA = 0.4, 0.95


@numba.njit
def best_saving(value, output):
    """Bisect on the first-order condition, 1 / consumption = beta * value'(saving)."""
    low, high = value.domain[0], min(output, value.domain[1])
    for _ in range(50):
        saving = (low + high) / 2
        if BETA * value(saving, 1) * (output - saving) > 1:
            low = saving
        else:
            high = saving
    return low


@numba.njit
def solve(plan, capital):
    values, policy, change = np.zeros(len(capital)), np.empty(len(capital)), np.inf
    value = plan(values)
    while change > 1e-9:
        change = 0.0
        for i in range(len(capital)):
            output = capital[i] ** ALPHA
            policy[i] = best_saving(value, output)
            improved = np.log(output - policy[i]) + BETA * value(policy[i])
            change, values[i] = max(change, abs(improved - values[i])), improved
        value = plan(values)
    return value, policy


capital = np.geomspace(0.01, 2, 200)
value, policy = solve(fb.Interpolator(capital, slopes="monotone"), capital)
error = np.abs(policy / (ALPHA * BETA * capital**ALPHA) - 1).max()
print(f"{value}\nlargest relative error of the policy: {error:.1e}")
assert error < 1e-3

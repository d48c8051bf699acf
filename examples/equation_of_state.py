"""A 3-D equation of state, tabulated in logs: gradients give the sound speed, `inverse` the heat.

The matter is an ideal gas with radiation, in CGS units, so that the answers can be checked.
"""

import numba
import numpy as np

import fastbspline as fb

GAS_CONSTANT, RADIATION_CONSTANT = 8.314e7, 7.566e-15


def pressures(density, temperature, hydrogen):
    """Of the gas, fully ionised with that mass fraction of hydrogen, and of the radiation."""
    gas = (0.75 + 1.25 * hydrogen) * GAS_CONSTANT * density * temperature
    return gas, RADIATION_CONSTANT * temperature**4 / 3


axes = np.linspace(-14, 7, 80), np.linspace(11, 21, 120), np.linspace(0, 1, 12)
log_density, log_temperature, hydrogen = np.ix_(*axes)
gas, light = pressures(np.exp(log_density), np.exp(log_temperature), hydrogen)
LOG_PRESSURE = fb.interpolate_grid(axes, np.log(gas + light), extrapolate="raise")
LOG_ENERGY = fb.interpolate_grid(
    axes, np.log(1.5 * gas + 3 * light) - log_density, extrapolate="raise"
)


@numba.njit
def cell_state(density, energy, hydrogen, last_temperature):
    """The temperature and the sound speed, from what a hydrodynamics code evolves."""
    guess = np.log(density), np.log(last_temperature), hydrogen
    point = guess[0], LOG_ENERGY.inverse(np.log(energy), guess, 1), hydrogen
    log_pressure, (by_density, by_temperature, _) = LOG_PRESSURE.value_and_gradient(point)
    pressure, heat_capacity = np.exp(log_pressure), energy * LOG_ENERGY(point, (0, 1, 0))
    gamma = by_density + by_temperature**2 * pressure / (density * heat_capacity)
    return np.exp(point[1]), np.sqrt(gamma * pressure / density)


worst = np.zeros(2)
for draw in np.random.default_rng(0).uniform((-13, 12, 0), (6, 20, 1), (1000, 3)):
    density, temperature = np.exp(draw[:2])
    gas, light = pressures(density, temperature, draw[2])
    share = gas / (gas + light)
    gamma = (32 - 24 * share - 3 * share**2) / (24 - 21 * share)
    found = cell_state(density, (1.5 * gas + 3 * light) / density, draw[2], 1e7)
    exact = temperature, np.sqrt(gamma * (gas + light) / density)
    worst = np.maximum(worst, np.abs(np.divide(found, exact) - 1))
print(f"largest relative error: temperature {worst[0]:.1e}, sound speed {worst[1]:.1e}")
assert (worst < (1e-4, 1e-3)).all()

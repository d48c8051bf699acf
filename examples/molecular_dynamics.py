"""Lennard-Jones atoms in a periodic box, with a tabulated pair potential inside @njit."""

import numba
import numpy as np

import fastbspline as fb

CUTOFF, BOX, STEP = 2.5, 6.5, 0.002


def pair_energy(squared):
    """As a function of r^2, which spares a square root, and shifted to end with zero force."""

    def plain(s):
        return 4 * (s**-6 - s**-3)

    end = CUTOFF**2
    return plain(squared) - plain(end) - (12 * end**-4 - 24 * end**-7) * (squared - end)


@numba.njit
def find_forces(potential, position, force):
    force[:] = 0
    energy, gap = 0.0, np.empty(3)
    for i in range(len(position)):
        for j in range(i):
            for axis in range(3):
                gap[axis] = position[i, axis] - position[j, axis]
                gap[axis] -= BOX * np.rint(gap[axis] / BOX)
            squared = gap[0] ** 2 + gap[1] ** 2 + gap[2] ** 2
            if squared < potential.domain[1]:
                energy += potential(squared)
                pull = 2 * potential(squared, 1)
                for axis in range(3):
                    force[i, axis] -= pull * gap[axis]
                    force[j, axis] += pull * gap[axis]
    return energy


def total_energies(potential, position, velocity, steps):
    """Velocity Verlet, for atoms of mass 1."""
    force = np.empty_like(position)
    find_forces(potential, position, force)
    for _ in range(steps):
        velocity += STEP / 2 * force
        position += STEP * velocity
        energy = find_forces(potential, position, force)
        velocity += STEP / 2 * force
        yield energy + np.sum(velocity**2) / 2


potential = fb.approximate(pair_energy, 0.6**2, CUTOFF**2)
lattice = np.indices((6, 6, 6)).reshape(3, -1).T * (BOX / 6)
velocity = np.random.default_rng(0).normal(size=lattice.shape)
energies = np.array([*total_energies(potential, lattice, velocity, 2000)])
drift = np.ptp(energies) / abs(energies.mean())
print(f"{len(potential.t)} knots; over {len(energies)} steps the energy varies by {drift:.1e}")
assert drift < 1e-3

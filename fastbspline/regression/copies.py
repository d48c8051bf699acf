"""Rows that were copied, as a bootstrap or a join leaves them.

They look like repeated measurements that agree exactly. A model that can pass through every
distinct row would conclude that there is no noise, and its likelihood would have no maximum.
"""

import numpy as np
from numpy.typing import NDArray

from fastbspline.runtime.compile import Floats

# More repeats on average, or fewer points, are taken at their word: y is an exact function of X.
_MOST_REPEATS, _FEWEST_POINTS = 4, 10


def without_copies(X: Floats, y: Floats, unknowns: int) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """The first of each set of identical rows, and their indices.

    All rows stay if they show noise anyway: if a point has two values of y, or the distinct points
    outnumber the model's `unknowns`.
    """
    everything = X, y, np.arange(len(X))
    if len(X) > _MOST_REPEATS * (unknowns + 1) or np.diff(np.sort(X[:, 0])).all():
        return everything
    # As bytes, rows sort quickly however wide they are. Adding 0 turns -0 into 0.
    keys = (X + 0.0).view(f"V{X.itemsize * X.shape[1]}").ravel()
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    could_be_copies = max(len(X) / _MOST_REPEATS, _FEWEST_POINTS) <= len(firsts) <= unknowns + 1
    if not could_be_copies or (y != y[firsts[groups]]).any():
        return everything
    firsts.sort()
    return X[firsts], y[firsts], firsts

"""Squared distances, from differences: expanding the square would cancel between near points."""

from fastbspline.kernels.primitives import multiply_add
from fastbspline.runtime.compile import Floats, FloatsOut, kernel


@kernel
def squared_distances(points: Floats, columns: Floats, features: int, out: FloatsOut) -> None:
    """out[i, j] = sum_d (points[i, d] - columns[d, j])^2"""
    m = len(columns) // features
    for i in range(len(points) // features):
        row = out[i * m : (i + 1) * m]
        row[:] = 0.0
        for d in range(features):
            x, column = points[i * features + d], columns[d * m :]
            for j in range(m):
                row[j] = multiply_add(x - column[j], x - column[j], row[j])

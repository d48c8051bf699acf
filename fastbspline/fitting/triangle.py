"""What a least-squares problem comes down to, however many rows it has.

A band is an array whose row i holds the entries (i, i), (i, i + 1), ... of an upper triangle.
Its transpose is LAPACK's lower band storage. A dense triangle is a band as wide as it is long.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.linalg import lapack

from fastbspline.fitting.rows import Rows
from fastbspline.kernels import triangles
from fastbspline.kernels.dense import apply_units, remove_last_column, unpack_rows
from fastbspline.kernels.least_squares import choose_units, restore_units
from fastbspline.kernels.scan import largest_size
from fastbspline.runtime.compile import Floats, Indices, unchecked
from fastbspline.splines.arrays import COMPLEX, Numbers, flat

Solver = Literal["auto", "cholesky", "qr", "svd"]

EPS = float(np.finfo(float).eps)
#: Normal equations lose the digits of their condition number. This one leaves about ten.
TEN_DIGITS = 1e5
NO_DIGITS = 0.01 / EPS
#: Up to this reach, our own loops are faster on a band than LAPACK's.
NARROW = 16
NOTHING = np.empty(0)


class Units(NamedTuple):
    """How the caller's rows are brought to a size of about 1.

    y becomes real columns, two for a complex value. Column o has ``levels[0, o]`` subtracted, so
    that a large mean costs no digits, and is divided by ``levels[1, o]``.
    """

    levels: Floats
    weight: float
    value_shape: tuple[int, ...]
    parts: int

    @classmethod
    def of(cls, rows: Rows) -> Units:
        """The units of rows that have positive weights."""
        y, parts = rows.y, rows.y.itemsize // 8
        levels = np.empty((2, y.size // len(y) * parts))
        unchecked(choose_units)(flat(y), parts, levels.ravel())
        heaviest = 1.0 if rows.weights is None else unchecked(largest_size)(rows.weights)
        power = math.frexp(heaviest)[1] - 1
        return cls(levels, 4.0 ** (power // 2), y.shape[1:], parts)

    def columns(self, y: Numbers, ones: int = 0) -> Floats:
        """y in these units, and then so many columns of ones."""
        out = np.empty((len(y), self.levels.shape[1] + ones))
        unchecked(apply_units)(flat(y), self.levels.ravel(), out.shape[1], out.ravel())
        return out

    def restored(self, solution: Floats, level: Floats | None) -> Floats:
        """The first columns of a solution, in the units of y. `level` takes up the shift."""
        out = np.empty((len(solution), self.levels.shape[1]))
        level = NOTHING if level is None else level
        unchecked(restore_units)(solution.ravel(), self.levels.ravel(), level, out.ravel())
        return out

    def as_values(self, columns: Floats) -> Numbers:
        """Real columns, in the shape and type of y."""
        values = np.ascontiguousarray(columns)
        shape = columns.shape[:-1] + self.value_shape
        return (values.view(COMPLEX) if self.parts == 2 else values).reshape(shape)

    def pooled(self, squares: Floats) -> Floats:
        """Sums of squares along the last axis, with those of real and imaginary parts added."""
        return squares if self.parts == 1 else squares[..., ::2] + squares[..., 1::2]

    def root_mean(self, squares: Floats, total: float) -> Floats:
        """The root of each pooled sum of squares over `total`, in the units and shape of y."""
        roots: Floats = np.sqrt(self.pooled(squares) / total) * self.levels[1, :: self.parts]
        return roots.reshape(self.value_shape)

    def covering(self, other: Units) -> Units:
        """Units that suit the rows of both."""
        shifts = np.array([self.levels[0], other.levels[0]])
        shift = np.clip(0, shifts.min(axis=0), shifts.max(axis=0))
        spread = np.max([self.levels[1], other.levels[1], *np.abs(shifts - shift)], axis=0)
        spread = spread.reshape(-1, self.parts).max(axis=1).repeat(self.parts)
        levels = np.array([shift, np.ldexp(0.5, np.frexp(spread)[1])])
        return self._replace(levels=levels, weight=max(self.weight, other.weight))

    def unshifted(self) -> Units:
        """Units that leave the origin of y alone."""
        return self.covering(self._replace(levels=self.levels * [[0], [1]]))


class Triangle(NamedTuple):
    """The QR factorisation of W^(1/2) [X | 1 | y], with X's columns in band order.

    ::

        r       z_y  z_1     `r` is a band. `targets` is the block on the right: it has one more row
        0       a    b       than r, and one more column than y. `squares` holds the sum of squares
        0       e    0       of each column of e, the residuals that even a constant leaves.

    The column of ones lets the origin of y be moved, or an intercept added, without the rows.
    """

    r: Floats
    targets: Floats
    squares: Floats
    units: Units
    row_count: int
    total_weight: float
    solver: Solver

    def in_units(self, units: Units) -> Triangle:
        """The triangle of the same rows, in other units."""
        (shift, scale), (new_shift, new_scale) = self.units.levels, units.levels
        root, stretch = math.sqrt(self.units.weight) / math.sqrt(units.weight), scale / new_scale
        targets = self.targets * root
        targets[:, :-1] *= stretch
        targets[:, :-1] += targets[:, -1:] * ((shift - new_shift) / new_scale)
        squares, total = self.squares * (root * stretch) ** 2, self.total_weight * root**2
        return Triangle(self.r * root, targets, squares, units, self.row_count, total, self.solver)

    def merged(self, other: Triangle) -> Triangle:
        """The triangle of the rows of both."""
        units = self.units.covering(other.units)
        a, b = self.in_units(units), other.in_units(units)
        size, reach = a.r.shape
        starts = np.arange(size, dtype=np.int32).repeat(2)
        rows = np.stack([a.r, b.r], axis=1).reshape(-1, reach)
        targets = np.stack([a.targets, b.targets], axis=1).reshape(2 * size + 2, -1)
        r, z = rotated(starts, rows, np.ones(2 * size), targets[:-2], size)
        squares = a.squares + b.squares + close(z, targets)
        count, total = a.row_count + b.row_count, a.total_weight + b.total_weight
        return Triangle(r, z, squares, units, count, total, "qr")

    def as_complex(self) -> Triangle:
        """The triangle of the same rows, with y taken as complex."""
        if self.units.parts == 2:
            return self
        targets = np.zeros((len(self.targets), 2 * len(self.squares) + 1))
        targets[:, ::2] = self.targets
        levels = self.units.levels.repeat(2, axis=1)
        levels[0, 1::2] = 0
        units = self.units._replace(levels=levels, parts=2)
        squares = np.column_stack([self.squares, 0 * self.squares]).ravel()
        return self._replace(targets=targets, squares=squares, units=units)

    def squares_are_accurate(self) -> bool:
        """Whether `squares` has ten digits. Normal equations get it as a difference."""
        explained = np.square(self.targets[:, :-1]).sum(axis=0)
        return self.solver != "cholesky" or bool((self.squares * TEN_DIGITS >= explained).all())


def rotated(
    starts: Indices, rows: Floats, factors: Floats, targets: Floats, size: int
) -> tuple[Floats, Floats]:
    """R and z, with a spare row, for rows in order of `starts`. Leaves residuals in `targets`."""
    r, z = np.zeros((size, rows.shape[1])), np.zeros((size + 1, targets.shape[1]))
    triangles.rotate_rows(starts, rows.ravel(), factors, targets.ravel(), r.ravel(), z.ravel())
    return r, z


def close(z: Floats, residuals: Floats) -> Floats:
    """Fill the last row of z from the residuals of [y | 1], and return the squares that remain."""
    along, squares = np.zeros(z.shape[1]), np.zeros(z.shape[1] - 1)
    unchecked(remove_last_column)(residuals.ravel(), along, squares)
    z[-1] = along
    return squares


def substitute(r: Floats, z: Floats, transposed: bool = False) -> None:
    """Replace the rows of z that R has by R^-1 times them, or by R'^-1 times them."""
    unchecked(triangles.substitute)(r.ravel(), r.shape[1], transposed, z.ravel(), z.shape[1])


def inverse_norm(r: Floats, norms: Floats) -> tuple[float, Floats]:
    """About the 2-norm of (R'R)^-1 with columns divided by `norms`, and its weakest direction."""
    direction = np.empty(len(r))
    return unchecked(triangles.inverse_norm)(r.ravel(), norms, direction), direction


def cholesky(gram: Floats, worst_condition: float) -> Floats | None:
    """R for a band, unless the band scaled to a unit diagonal is conditioned worse than that."""
    if gram.shape[1] <= NARROW:
        r, norms = gram.copy(), np.empty(len(gram))
        failed = not unchecked(triangles.factor_band)(r.ravel(), r.shape[1], norms)
    else:
        factor, info = lapack.dpbtrf(gram.T, lower=1)
        r, norms, failed = factor.T, np.sqrt(gram[:, 0]), info != 0
    return None if failed or not inverse_norm(r, norms)[0] < worst_condition else r


def gram_of(starts: Indices, rows: Floats, size: int) -> Floats:
    """The band of A'A, where A holds the rows."""
    gram = np.zeros((size, rows.shape[1]))
    triangles.add_products(starts, flat(rows), rows.shape[1], flat(gram))
    return gram


def unpacked(rows: Floats, starts: Indices | None = None, size: int | None = None) -> Floats:
    """A band, or rows that begin at `starts`, as a dense matrix."""
    first = np.arange(len(rows), dtype=np.int32) if starts is None else starts
    dense = np.zeros((len(rows), size or len(rows)))
    unpack_rows(first, rows.ravel(), dense.shape[1], dense.ravel())
    return dense


def packed(upper: Floats) -> Floats:
    """The upper triangle of a square matrix, as a band."""
    size = len(upper)
    wide = np.zeros(size * (2 * size + 1))
    wide[: 2 * size * size].reshape(size, 2 * size)[:, :size] = upper
    return wide.reshape(size, 2 * size + 1)[:, :size].copy()


def require_no_overflow(finite: bool) -> None:
    if not finite:
        raise ValueError(
            "the basis overflows float64 at points far outside its domain. Widen the domain."
        )

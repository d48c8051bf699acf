"""Reduces the rows of a fit to a band, without forming the design matrix.

A band is an array whose row i holds the entries (i, i), (i, i + 1), ... of an upper triangle.
Its transpose is LAPACK's lower band storage.
"""

import numpy as np

from fastbspline.bases.local import LocalBasis
from fastbspline.fitting.rows import Rows
from fastbspline.kernels.least_squares import gatherer, merge_sums, merge_triangles
from fastbspline.kernels.scan import column_ranges
from fastbspline.runtime.compile import Floats
from fastbspline.runtime.memory import require_memory
from fastbspline.runtime.threads import run_sliced
from fastbspline.splines.arrays import Numbers, flat

# Rows are summed in parts that do not depend on the number of threads, so neither does the result.
_MOST_PARTS, _FEWEST_ROWS_A_PART = 8, 2**15
_MOST_UNROLLED_COLUMNS = 8
# Lanes in which the range of a narrow y is found.
_LANES = 64


class BandedProblem:
    """Least squares on a local basis, with functions in band order and y in convenient units.

    y is moved toward 0 if `shift`, so that a large mean costs no digits, and is scaled to about 1.
    """

    def __init__(self, basis: LocalBasis, rows: Rows, shift: bool) -> None:
        self.basis, self.rows = basis, rows
        self.positions = basis._band_positions()
        self._columns = self.positions[basis._cell_columns()].astype(np.int32)
        self._reach = int(np.ptp(self._columns, axis=1).max()) + 1
        self._width = rows.y.nbytes // (8 * len(rows.y))
        least, most = _ranges(flat(rows.y), self._width)
        self._shift = np.clip(0.0, least, most) * (shift and basis._sums_to_one)
        self._scale = _power_of_two_near(np.maximum(most - self._shift, self._shift - least))
        weights = rows.weights
        self._weights = (
            np.empty(0) if weights is None else weights / _power_of_two_near(weights.max())
        )

    def normal_equations(self) -> tuple[Floats, Floats]:
        """The band of X'WX, and X'Wy."""
        cells, band = self._gather(orthogonal=False)
        m = self._columns.shape[1]
        merge_sums(
            cells.sum(axis=0), self._columns.ravel(), m, self._width, self._reach, flat(band)
        )
        return self._split(band)

    def triangle(self) -> tuple[Floats, Floats]:
        """The band of R and the vector Q'W^(1/2)y, where W^(1/2)X = QR."""
        cells, band = self._gather(orthogonal=True)
        m = self._columns.shape[1]
        order = (
            np.tile(self._columns.min(axis=1), len(cells)).argsort(kind="stable").astype(np.int32)
        )
        merge_triangles(
            flat(cells), self._columns.ravel(), order, m, self._width, self._reach, flat(band)
        )
        root, band[:, 0] = np.sqrt(band[:, :1]), 1.0
        with np.errstate(invalid="ignore"):
            return self._split(band * root)

    def coefficients(self, solution: Floats) -> Numbers:
        """A solution in the basis's order, and in the units and shape of y."""
        y = self.rows.y
        with np.errstate(over="ignore"):
            floats = np.ascontiguousarray(solution[self.positions] * self._scale + self._shift)
        return floats.view(y.dtype).reshape(self.basis.size, *y.shape[1:])

    def _gather(self, orthogonal: bool) -> tuple[Floats, Floats]:
        """The cells of each part of the rows, and an empty band to merge them into."""
        (count, m), n, width = self._columns.shape, len(self.rows.x), self._width
        parts = min(max(n // max(_FEWEST_ROWS_A_PART, count * m * m), 1), _MOST_PARTS)
        parts = 1 << (parts.bit_length() - 1)
        floats = (parts + 1) * count * m * (m + width) + 3 * self.basis.size * (self._reach + width)
        require_memory(floats, "this fit", "Use fewer basis functions.")
        cells = np.zeros((parts, count * m * (m + width)))
        gather = gatherer(m if m <= _MOST_UNROLLED_COLUMNS else -1, orthogonal, width == 1)
        find, y = self.basis._cell_finder(self.rows.x), flat(self.rows.y)
        units = np.stack([self._shift, 1 / self._scale], axis=1).ravel()

        def gather_parts(start: int, stop: int) -> None:
            for part in range(start, stop):
                for at, found, values in find(n * part // parts, n * (part + 1) // parts):
                    targets = y[at.start * width : at.stop * width]
                    gather(m, found, values, self._weights[at], targets, units, cells[part])

        run_sliced(gather_parts, parts, n / parts * 0.4 * m * (m + width))
        return cells, np.zeros((self.basis.size, self._reach + width))

    def _split(self, band: Floats) -> tuple[Floats, Floats]:
        if not np.isfinite(band).all():
            raise ValueError(
                "the basis overflows float64 at points far outside its domain. Widen the knots."
            )
        return band[:, : self._reach].copy(), band[:, self._reach :].copy()


def _ranges(y: Floats, width: int) -> tuple[Floats, Floats]:
    least = np.full((-(-_LANES // width), width), np.inf)
    most = -least
    column_ranges(y, flat(least), flat(most))
    return least.min(axis=0), most.max(axis=0)


def _power_of_two_near(magnitude: Floats) -> Floats:
    power: Floats = np.ldexp(1.0, np.frexp(magnitude)[1].clip(-1000, 1000))
    return power

"""The bases of linear models and of networks with one hidden layer."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.dense import DenseBasis, Orders, as_count, interval_round, owned
from fastbspline.runtime.compile import Floats


class LinearBasis(DenseBasis):
    """1, then each of the `n_features` columns of x. The domain defaults to (-1, 1) in each."""

    __slots__ = ()
    _ARGUMENTS = ("n_features",)

    def __init__(self, n_features: int, domain: ArrayLike = (-1, 1)) -> None:
        count = as_count(n_features, "n_features", 1)
        super().__init__(count + 1, domain, (count,))

    @property
    def n_features(self) -> int:
        """The number of inputs."""
        return self._size - 1

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        if any(nu):
            out[0], out[1:] = 0, np.array(nu)[:, None] * (sum(nu) == 1)
        else:
            out[0], out[1:] = 1, x

    def _gram(self, nu: Orders) -> Floats:
        widths = self._box[:, 1] - self._box[:, 0]
        means = self._values(self._box.mean(axis=1)[None], nu)
        variances = np.r_[0, widths**2 / 12] * (not any(nu))
        gram: Floats = widths.prod() * (means @ means.T + np.diag(variances))
        return gram


class _Centred(DenseBasis):
    """Shifted and stretched copies of one shape."""

    __slots__ = ("_centres", "_width")
    _ARGUMENTS = ("centres", "width")

    def __init__(self, centres: Floats, width: ArrayLike, domain: ArrayLike | None) -> None:
        self._centres, self._width = centres, owned(width, "width", (0, 1))
        if self._width.shape not in ((), centres.shape[:1]):
            raise ValueError(
                f"width must be one number, or one for each of the {len(centres)} centres, but "
                f"has shape {self._width.shape}."
            )
        if self._width.min() <= 0:
            raise ValueError(f"width must be positive, but holds {self._width.min()}.")
        if domain is None:
            columns = centres.reshape(len(centres), -1).T
            domain = np.c_[(columns - self._width).min(axis=1), (columns + self._width).max(axis=1)]
        super().__init__(len(centres), domain, centres.shape[1:])

    @property
    def centres(self) -> Floats:
        """The centre of each function, read-only."""
        return self._centres.view()

    @property
    def width(self) -> float | Floats:
        """The width of all functions, or of each."""
        return self._width.view() if self._width.ndim else self._width.item()

    def _offsets(self, x: Floats, axis: int) -> Floats:
        """The distance along one axis from each centre to each point, in widths."""
        offsets: Floats = x[axis] - self._centres.reshape(self._size, -1)[:, axis, None]
        offsets /= self._width[..., None]
        return offsets

    def _breaks(self) -> list[Floats]:
        narrow = np.broadcast_to(self._width, self._size)[:, None] * [-8, -2, 2, 8]
        return [
            (column[:, None] + narrow)[narrow[:, -1] < (hi - lo) / 16].ravel()
            for column, (lo, hi) in zip(
                self._centres.reshape(self._size, -1).T, self._box, strict=True
            )
        ]


class RadialBasis(_Centred):
    """The Gaussians ``exp(-|x - centre|^2 / (2 width^2))``.

    Parameters
    ----------
    centres : array_like, shape (size,) or (size, n_features)
    width : float, or one for each centre
    domain : (lo, hi), or one such pair an input
        By default, the centres' range and one width more each way.
    """

    __slots__ = ()

    def __init__(
        self, centres: ArrayLike, width: ArrayLike, domain: ArrayLike | None = None
    ) -> None:
        super().__init__(owned(centres, "centres", (1, 2)), width, domain)

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        out[...] = 0
        for axis in range(len(x)):
            offsets = self._offsets(x, axis)
            out -= np.square(offsets, out=offsets)
        out *= 0.5
        np.exp(out, out=out)
        for axis in np.flatnonzero(nu).tolist():
            # Beyond 40 widths the Gaussian is 0, and the Hermite polynomial must stay finite.
            offsets = self._offsets(x, axis).clip(-40, 40)
            out *= np.polynomial.hermite_e.hermeval(offsets, [0] * nu[axis] + [1])
            out /= (-self._width[..., None]) ** nu[axis]

    def _gram(self, nu: Orders) -> Floats:
        if not self._point_shape:
            return super()._gram(nu)
        factors = (
            RadialBasis(column, self._width, ends).gram(order)
            for column, ends, order in zip(self._centres.T, self._box, nu, strict=True)
        )
        return functools.reduce(np.multiply, factors)


class ArctanBasis(_Centred):
    """The smooth steps ``arctan((x - centre) / width)``, in one variable.

    `width` is one number, or one for each centre. The domain defaults to the centres' range and
    one width more each way.
    """

    __slots__ = ()

    def __init__(
        self, centres: ArrayLike, width: ArrayLike, domain: ArrayLike | None = None
    ) -> None:
        super().__init__(owned(centres, "centres", (1,)), width, domain)

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        z, width = self._offsets(x, 0), self._width[..., None]
        if not nu[0]:
            np.arctan(z, out=out)
            return
        # The slope 1 / (1 + z^2) is the imaginary part of 1 / (z - i).
        pole = 1 / (z - 1j) / width
        term = pole.copy()
        for order in range(1, nu[0]):
            term *= -order * pole
        out[...] = term.imag


class ReLUBasis(DenseBasis):
    """The units ``max(z, 0) + slope * min(z, 0)``, with ``z = weights[j] @ x + biases[j]``.

    Parameters
    ----------
    weights : array_like, shape (size,) or (size, n_features)
    biases : array_like, shape (size,)
    slope : float
        The slope where z < 0. Any but 0 makes the units leaky.
    domain : (lo, hi), or one such pair an input
        By default, the kinks' range and one mean spacing more each way; with several inputs,
        (-1, 1) in each.

    Examples
    --------
    >>> ReLUBasis([1, -2], [0, 2], slope=0.1).design_matrix([3])
    array([[ 3. , -0.4]])
    """

    __slots__ = ("_biases", "_slope", "_weights")
    _ARGUMENTS = ("weights", "biases", "slope")

    def __init__(
        self,
        weights: ArrayLike,
        biases: ArrayLike,
        slope: float = 0.0,
        domain: ArrayLike | None = None,
    ) -> None:
        self._weights = owned(weights, "weights", (1, 2))
        self._biases = owned(biases, "biases", (1,))
        self._slope = float(owned(slope, "slope", (0,)))
        if len(self._weights) != len(self._biases):
            raise ValueError(
                f"weights needs one row for each of the {len(self._biases)} biases, but has "
                f"shape {self._weights.shape}."
            )
        if domain is None:
            kinks = self._breaks()
            domain = interval_round(kinks[0]) if kinks else (-1, 1)
        super().__init__(len(self._biases), domain, self._weights.shape[1:])

    @property
    def weights(self) -> Floats:
        """The weights of each unit, read-only."""
        return self._weights.view()

    @property
    def biases(self) -> Floats:
        """The bias of each unit, read-only."""
        return self._biases.view()

    @property
    def slope(self) -> float:
        """The slope of a unit where its input is negative."""
        return self._slope

    def _fill(self, x: Floats, nu: Orders, out: Floats) -> None:
        weights = self._weights.reshape(self._size, -1)
        z = weights * x if len(x) == 1 else weights @ x
        z += self._biases[:, None]
        if not any(nu):
            np.maximum(z, 0, out=out)
            if self._slope:
                out += self._slope * np.minimum(z, 0, out=z)
        elif sum(nu) == 1:
            # At a kink, take the limit from the right, as splines do.
            along = weights[:, nu.index(1), None]
            out[...] = np.where((z > 0) | ((z == 0) & (along > 0)), along, self._slope * along)
        else:
            out[...] = 0

    def _breaks(self) -> list[Floats]:
        if self._weights.size > len(self._biases):
            return []
        with np.errstate(all="ignore"):
            kinks = -self._biases / self._weights.ravel()
        return [kinks[np.isfinite(kinks)]]

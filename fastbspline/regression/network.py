"""A ReLU network that is fitted by projections, without gradient descent."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastbspline.bases import ReLUBasis
from fastbspline.regression.estimator import Regressor, in_blocks
from fastbspline.regression.inputs import query_points
from fastbspline.regression.posterior import Posterior
from fastbspline.regression.progress import progress
from fastbspline.regression.reduction import reduce_rows
from fastbspline.regression.scales import means, spreads
from fastbspline.runtime.compile import Floats
from fastbspline.splines.arrays import as_integer

_ROWS_A_UNIT, _WIDEST = 15, 128
# Kinks stay this share of the rows from either end, so that no unit hangs on a few points.
_MARGIN = 0.05
_ROWS_FOR_KINKS = 2000


class _Layer(NamedTuple):
    """Its state is the standardised inputs, then the standardised prediction so far."""

    units: ReLUBasis | None
    correction: Posterior


class ProjectionNetwork(Regressor):
    """Layers of random ReLU units, each followed by a least-squares projection.

    The first result is the projection of y onto the inputs. Each layer then makes ReLU features of
    the inputs and the last result, and projects y onto the span of all three. That span holds the
    last result, so the training error never rises with depth.

    Parameters
    ----------
    n_layers : int
        The number of ReLU layers. With one seed, a deeper network starts with a shallower one.
    width : int, optional
        The units in a layer. By default one for every 15 rows beyond the number of features, and
        at most 128. So very few rows get a linear fit, which is all that they support.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    training_errors_ : ndarray of shape (n_layers + 1,) or (n_layers + 1, outputs)
        The mean squared error of the linear projection, and after each layer.
    noise_variance_ : float, or ndarray of shape (outputs,)
        The last of those.
    """

    def __init__(
        self,
        n_layers: int = 4,
        width: int | None = None,
        *,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.n_layers = n_layers
        self.width = width
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to X, of shape (n, features), and y, of shape (n,) or (n, outputs)."""
        X, y = self._training_rows(X, y)
        depth, rng = as_integer(self.n_layers, "n_layers"), check_random_state(self.random_state)
        usual = min(max(len(X) - X.shape[1], 0) // _ROWS_A_UNIT, _WIDEST)
        width = usual if self.width is None else as_integer(self.width, "width", 1)
        self._origin, self._unit = means(X), spreads(X)
        self._level, self._amplitude = means(y), spreads(y)
        state, targets = self._first_state(X), (y - self._level) / self._amplitude
        result, errors = state[:, X.shape[1] :], []
        self._layers: list[_Layer] = []
        with progress(self.verbose, type(self).__name__, depth + 1) as advance:
            for layer in range(depth + 1):
                units = _random_units(state, width, rng) if layer and width else None
                self._layers.append(_Layer(units, _project(units, state, targets - result)))
                result += self._correction(self._layers[-1], state)
                errors.append(((targets - result) ** 2).mean(axis=0) * self._amplitude**2)
                advance(1, f"training error {errors[-1].mean():.3g}")
        self.training_errors_ = self._like_y(np.array(errors))
        self.noise_variance_ = self._like_y(errors[-1])
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The network's output at X."""
        points = query_points(self, X)
        state = self._first_state(points)
        result = state[:, points.shape[1] :]
        for layer in self._layers:
            result += self._correction(layer, state)
        prediction: Floats = self._like_y(self._level + self._amplitude * result)
        return prediction

    def _first_state(self, X: Floats) -> Floats:
        return np.hstack([(X - self._origin) / self._unit, np.zeros((len(X), len(self._level)))])

    def _correction(self, layer: _Layer, state: Floats) -> Floats:
        return in_blocks(
            lambda rows: layer.correction.mean(_activations(layer.units, rows)),
            state,
            len(layer.correction.coef),
        )


def _activations(units: ReLUBasis | None, state: Floats) -> Floats:
    return state if units is None else np.hstack([state, units.design_matrix(state)])


def _project(units: ReLUBasis | None, state: Floats, residuals: Floats) -> Posterior:
    """Projecting what is left, not y, keeps the last result even if rounding drops a direction."""
    data = reduce_rows(lambda rows: _activations(units, rows), state, residuals, intercept=True)
    return data.least_squares()


def _random_units(state: Floats, width: int, rng: np.random.RandomState) -> ReLUBasis:
    """Units with kinks inside the data. Many read few columns, as most effects need few."""
    columns = state.shape[1]
    counts = columns ** (rng.random_sample((width, 1)) ** 2)
    is_read = rng.random_sample((width, columns)).argsort() < counts.round()
    weights = rng.standard_normal((width, columns)) * is_read
    sample = (
        state if len(state) <= _ROWS_FOR_KINKS else state[rng.choice(len(state), _ROWS_FOR_KINKS)]
    )
    heights = np.sort(weights @ sample.T)
    # Between two rows, not on one: a unit then has a row on either side of its kink.
    ranks = (rng.uniform(_MARGIN, 1 - _MARGIN, width) * (len(sample) - 1)).astype(int)
    each = np.arange(width)
    return ReLUBasis(weights, -(heights[each, ranks] + heights[each, ranks + 1]) / 2)

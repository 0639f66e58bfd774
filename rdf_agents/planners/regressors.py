"""The regressors of fitted Q-iteration: each is refitted many times at the same states."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

# From observations (W, N, D), and which of the fitted preferences (W,) each block has, to Q-values (W, N, A).
Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Regressor(ABC):
    """Targets and predictions are (rows, A, W): all actions and preferences are fitted together."""

    # (N, D)
    states: np.ndarray
    iterations: int

    @abstractmethod
    def onto(self, observations: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function that fits targets at ``states``, and predicts at these observations (M, D)."""

    @abstractmethod
    def fit(self, targets: np.ndarray) -> Predictor: ...


class Lattice(Regressor):
    """Linear interpolation in the simplices of a regular lattice (Kuhn's triangulation).

    It is an averager, so the iteration converges, and each round is one sparse product.

    :param count: about how many states to have.
    :param clock: a feature that gets a node at each whole number.
    :param extrapolate: go on linearly outside the box. That is safe only where a clock ends the iteration.
    """

    iterations = 2000

    def __init__(
        self, low: np.ndarray, high: np.ndarray, count: int, clock: int | None, extrapolate: bool
    ) -> None:
        free, nodes = (high > low) & (np.arange(len(low)) != clock), np.ones(len(low), np.int64)
        if clock is not None:
            nodes[clock] = min(high[clock] - low[clock] + 1, max(count // 2 ** int(free.sum()), 2))
        nodes[free] = max(2, int((count / nodes.prod()) ** (1 / max(free.sum(), 1)) + 1e-9))
        self.low, self.last, self.extrapolate = low, nodes - 1, extrapolate
        self.density = self.last / np.where(high > low, high - low, 1)
        self.strides = np.append(nodes[:0:-1].cumprod()[::-1], 1) * (nodes > 1)
        # A clock with a node at each step is looked up, and a simplex never spans two steps.
        whole = (np.arange(len(low)) == clock) & (self.density == 1)
        self.last_cell, self.moves = np.maximum(self.last - ~whole, 0), self.strides * ~whole
        axes = [np.linspace(*axis) for axis in zip(low, high, nodes, strict=True)]
        self.states = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(low))

    def corners(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes (..., D + 1) around observations (..., D), and their weights."""
        places = (observations - self.low) * self.density
        places = places if self.extrapolate else places.clip(0, self.last)
        cells = np.floor(places).clip(0, self.last_cell)
        order = (cells - places).argsort(-1)
        fractions, edge = np.take_along_axis(places - cells, order, -1), np.zeros_like(places[..., :1])
        first = cells.astype(np.int64) @ self.strides[:, None]
        nodes = np.concatenate([first, self.moves[order]], -1).cumsum(-1)
        return nodes, -np.diff(np.concatenate([edge + 1, fractions, edge], -1))

    def onto(self, observations: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        nodes, weights = self.corners(observations)
        weights[np.abs(weights) < 1e-9] = 0
        rows = np.arange(0, nodes.size + 1, nodes.shape[1])
        shape = len(observations), len(self.states)
        matrix = sparse.csr_array((weights.ravel(), nodes.ravel(), rows), shape)
        matrix.eliminate_zeros()
        return lambda targets: (matrix @ targets.reshape(shape[1], -1)).reshape(-1, *targets.shape[1:])

    def fit(self, targets: np.ndarray) -> Predictor:
        def predict(observations: np.ndarray, preferences: np.ndarray) -> np.ndarray:
            nodes, weights = self.corners(observations)
            return (targets[nodes, :, preferences[:, None, None]] * weights[..., None]).sum(-2)

        return predict


class Estimator(Regressor):
    """Any scikit-learn regressor, cloned for every fit. It sees standardised observations."""

    iterations = 50

    def __init__(self, estimator: Any, states: np.ndarray, seed: int) -> None:
        from sklearn.base import clone
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils import get_tags

        self.states, self.centre, self.scale = states, states.mean(axis=0), states.std(axis=0) + 1e-12
        self.template = clone(estimator)
        # An unseeded regressor would draw from the global generator, and plan differently each time.
        options = self.template.get_params().items()
        self.template.set_params(
            **{name: seed for name, value in options if name.endswith("random_state") and value is None}
        )
        if not get_tags(self.template).target_tags.multi_output:
            self.template = MultiOutputRegressor(self.template)

    def onto(self, observations: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return lambda targets: self._fitted(targets)(observations)

    def fit(self, targets: np.ndarray) -> Predictor:
        fitted = self._fitted(targets)

        def predict(observations: np.ndarray, preferences: np.ndarray) -> np.ndarray:
            blocks, count, features = observations.shape
            every = fitted(observations.reshape(-1, features)).reshape(blocks, count, *targets.shape[1:])
            return every[np.arange(blocks), :, :, preferences]

        return predict

    def _fitted(self, targets: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        from sklearn.base import clone

        # Outputs that share a tree's splits must weigh alike.
        units = np.abs(targets).mean(axis=(0, 1)) + 1e-30
        outputs = (targets / units).reshape(len(targets), -1)
        fitted = clone(self.template).fit((self.states - self.centre) / self.scale, outputs)
        return lambda seen: (
            fitted.predict((seen - self.centre) / self.scale).reshape(-1, *targets.shape[1:]) * units
        )

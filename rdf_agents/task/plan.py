"""What a planner gives and a return estimator takes: a policy for each model and preference."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Plan(ABC):
    """C * W policies. Observations and actions are encoded, and have the leading axes (C, W, N).

    A soft plan draws its actions, and is differentiable. A deployed one is greedy.
    """

    # (C, W)
    shape: tuple[int, int]

    @abstractmethod
    def act(self, observations: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """The actions: drawn with ``rng``, or the best if it is None."""

    def act_once(self, observation: np.ndarray) -> Any:
        """The first policy's best action at one observation. Override it where that can be quicker."""
        return self.act(observation[None, None, None], None)[0, 0, 0]

    @abstractmethod
    def log_prob(self, observations: np.ndarray, actions: np.ndarray) -> Tensor:
        """The log-probabilities (C, W, N) of the actions under a soft plan."""

    @abstractmethod
    def gaps(self, observations: np.ndarray) -> np.ndarray:
        """How much (C, W, N) the best action is worth over the others, by the model."""


class DiscretePlan(Plan):
    """A plan that scores each action. A soft one takes the softmax of the scores."""

    @abstractmethod
    def scores(self, observations: np.ndarray, gradient: bool) -> Any:
        """The scores (C, W, N, A): a differentiable tensor with ``gradient``, else an array."""

    def act(self, observations: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        scores = self.scores(observations, False)
        return (scores if rng is None else scores + rng.gumbel(size=scores.shape)).argmax(-1)

    def log_prob(self, observations: np.ndarray, actions: np.ndarray) -> Tensor:
        scores = self.scores(observations, True)
        return scores.log_softmax(-1).gather(-1, torch.as_tensor(actions, device=scores.device)[..., None])[
            ..., 0
        ]

    def gaps(self, observations: np.ndarray) -> np.ndarray:
        ranked = np.sort(self.scores(observations, False))[..., -2:]
        return np.nan_to_num(ranked[..., -1] - ranked[..., 0], posinf=0)


class TablePlan(DiscretePlan):
    """Scores ``table`` (C, W, rows, A), looked up by ``row``.

    :param policy: the probabilities (C, W, rows, A), where the planner has them.
    """

    def __init__(self, table: Any, policy: Any = None) -> None:
        self.table, self.policy = table, policy
        self.array = table.numpy(force=True) if isinstance(table, Tensor) else table
        chains, preferences = self.shape = table.shape[:2]
        self._first_rows = table.shape[2] * np.arange(chains * preferences).reshape(chains, preferences, 1)
        self._flat = self.array.reshape(-1, table.shape[3])

    def row(self, observations: np.ndarray) -> Any:
        return observations

    def scores(self, observations: np.ndarray, gradient: bool) -> Any:
        rows = self._first_rows + self.row(observations)
        if not gradient:
            return self._flat.take(rows, axis=0)
        index = torch.as_tensor(rows.ravel(), device=self.table.device)
        return self.table.flatten(0, 2).index_select(0, index).view(*rows.shape, -1)

"""Models that predict a vector of numbers."""

from abc import abstractmethod

import numpy as np
from torch import Tensor

from rdf_agents.models.base import Model
from rdf_agents.task import ContinuousTask, Samples


class ContinuousModel(Model):
    task: ContinuousTask

    @abstractmethod
    def forward(self, thetas: Tensor, observations: Tensor, actions: Tensor) -> Tensor:
        """The next observations (C, N, D), from observations (C, N, D) and action features (C, N, U)."""

    def predict(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The next observations (N, D), from observations (N, D) and actions (N,) from 0, or (N, U)."""
        inputs = self.task.encode(observations), self.task.action_features(np.asarray(actions))
        return self(self.current(), *(self.tensor(part).double()[None] for part in inputs))[0].numpy(
            force=True
        )

    def error(self, data: Samples) -> float:
        """The root-mean-square error, with each feature in units of its standard deviation."""
        misses = self.predict(data.observation, data.action) - data.next_observation
        spread = data.next_observation.std(axis=0)
        return float(np.sqrt(np.mean((misses / np.where(spread > 0, spread, 1)) ** 2)))

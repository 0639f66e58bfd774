"""Models that predict a vector of numbers."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rdf_agents.models.base import Model
from rdf_agents.task import ContinuousTask, Samples
from rdf_agents.task.networks import descend, like, spread

# From observations (N, D) and action features (N, U) to next observations (N, D).
Dynamics = Callable[[Tensor, Tensor], Tensor]
# The likelihood term of training looks at no more samples than this.
LOSS_SAMPLES = 2048


class ContinuousModel(Model):
    task: ContinuousTask
    planner = "dqn"

    @abstractmethod
    def forward(self, thetas: Tensor, observations: Tensor, actions: Tensor) -> Tensor:
        """The next observations (C, N, D), from observations (C, N, D) and action features (C, N, U)."""

    def dynamics(self, theta: Tensor) -> Dynamics:
        """One model (P,) as a function of tensors of ``theta``'s type. Override it to prepare only once."""
        thetas = theta.double()[None]
        return lambda *inputs: self(thetas, *(part.double()[None] for part in inputs))[0].to(theta.dtype)

    def stepper(self, theta: Tensor) -> Dynamics:
        """``dynamics`` for rolling out: the clock is exact, and an unstable model cannot overflow."""
        dynamics, (low, high), clock = self.dynamics(theta), self.task.bounds, self.task.clock
        reach = 1000 * (high - low + np.abs(high)) + 1
        least, most = like(theta, low - reach, high + reach)
        is_clock = self.tensor(np.arange(len(low)) == clock)

        def step(observations: Tensor, actions: Tensor) -> Tensor:
            successors = dynamics(observations, actions).clamp(least, most)
            return successors if clock is None else torch.where(is_clock, observations + 1, successors)

        return step

    def predict(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The next observations (N, D), from observations (N, D) and actions (N,) from 0, or (N, U)."""
        inputs = self.task.encode(observations), self.task.action_features(np.asarray(actions))
        return self.dynamics(self.current()[0])(*like(self.theta, *inputs)).numpy(force=True)

    def error(self, data: Samples) -> float:
        """The root-mean-square error, with each feature in units of its standard deviation."""
        misses = self.predict(data.observation, data.action) - data.next_observation
        return float(np.sqrt(np.mean((misses / spread(data.next_observation)) ** 2)))


class DescendedModel(ContinuousModel):
    """A model that is written as ``dynamics``, and fitted by gradient descent.

    Its likelihood is Gaussian, with each feature's variance that of its change in a step.
    """

    learning_rate = 0.003
    restart_noise = search_width = 0.02
    fit_steps, fit_rate = 1000, 0.02

    @abstractmethod
    def dynamics(self, theta: Tensor) -> Dynamics: ...

    @abstractmethod
    def initial(self, data: Samples, rng: np.random.Generator) -> Tensor:
        """Where (P,) fitting starts."""

    def forward(self, thetas: Tensor, observations: Tensor, actions: Tensor) -> Tensor:
        chains = zip(thetas.to(observations.dtype), observations, actions, strict=True)
        return torch.stack([self.dynamics(theta)(*inputs) for theta, *inputs in chains])

    def fit(self, data: Samples, rng: np.random.Generator) -> None:
        start = self.initial(data, rng).float()
        loss, rows = self._squared_error(data, start, 1)
        self.assign(descend(loss, start, rows, rng, self.fit_steps, self.fit_rate))
        if not self.theta.isfinite().all():
            raise ValueError("Fitting the model gave parameters that are not finite; check its forward.")

    def loss(self, thetas: Tensor, data: Samples) -> Tensor:
        singles = thetas.float()
        loss, rows = self._squared_error(data, singles, 1 + len(data.step) // LOSS_SAMPLES)
        return torch.stack([loss(theta, *rows) for theta in singles]).double()

    def _squared_error(
        self, data: Samples, kind: Tensor, stride: int
    ) -> tuple[Callable[..., Tensor], list[Tensor]]:
        """The loss of one model, and every ``stride``-th sample as the tensors that it takes."""
        parts = data.observation, self.task.action_features(data.action), data.next_observation
        units, *rows = like(kind, spread(parts[2] - parts[0]), *(part[::stride] for part in parts))

        def loss(theta: Tensor, observations: Tensor, actions: Tensor, successors: Tensor) -> Tensor:
            misses = (self.dynamics(theta)(observations, actions) - successors) / units
            return misses.square().sum() / (2 * len(misses))

        return loss, rows


def one_hot(features: Tensor) -> Tensor:
    """Discrete actions (..., A) from their features (..., A - 1)."""
    return torch.cat([1 - features.sum(-1, keepdim=True), features], -1)

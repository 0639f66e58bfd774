"""What environments and logs have in common."""

import math
import zlib
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rdf_agents.returns import Returns, Simulator
from rdf_agents.task import Counts, FiniteTask, Samples, Task
from rdf_gym.checks import check_names


class Request(NamedTuple):
    """What an agent asks of a source."""

    # Whether the model is one of finitely many states.
    finite: bool
    gamma: float
    estimator: str | None
    options: dict[str, Any]
    max_steps: float
    # The same seed gives the same data, and the same split of the logs.
    seed: int
    # The task of a model that exists already. Returns then score its plans.
    task: Task | None = None


class Problem(NamedTuple):
    task: Task
    # What a model is fitted to.
    data: Counts | Samples
    returns: Returns
    simulator: Simulator | None = None

    def checksum(self) -> int:
        """Tells these data from others. In single precision, machines that round differently agree on it."""
        total, task = 0, self.task
        parts = (task.reward_bases, task.start, task.action_mask) if isinstance(task, FiniteTask) else ()
        for part in (*self.data, *parts):
            total = zlib.crc32(np.ascontiguousarray(part, np.float32).data, total)
        return total


class Source(ABC):
    """``declared`` reads what the environment or the logs say of themselves."""

    env: gym.Env
    observation_space: Any
    action_space: Any
    n_bases: int
    # All the samples of a finite problem, once it has been built from any.
    sampled: Samples | None = None

    @abstractmethod
    def declared(self, name: str, default: Any = None) -> Any: ...

    @abstractmethod
    def estimators(self, finite: bool) -> tuple[str, ...]:
        """The names of the return estimators that it offers, the default first."""

    @abstractmethod
    def problem(self, request: Request) -> Problem: ...

    def names(self, name: str, count: int, stem: str) -> tuple[str, ...]:
        return check_names(name, self.declared(name), count, stem)

    def basics(self, gamma: float) -> dict[str, Any]:
        """The fields that every task has."""
        space = self.action_space
        actions = int(space.n) if isinstance(space, gym.spaces.Discrete) else math.prod(space.shape)
        return {
            "observation_space": self.observation_space,
            "action_space": space,
            "gamma": gamma,
            "reward_names": self.names("reward_names", self.n_bases, "basis"),
            "action_names": self.names("action_names", actions, "action"),
        }

    def encode_actions(self, actions: np.ndarray) -> np.ndarray:
        if isinstance(self.action_space, gym.spaces.Discrete):
            return actions - self.action_space.start
        return actions.reshape(len(actions), -1).astype(np.float64)

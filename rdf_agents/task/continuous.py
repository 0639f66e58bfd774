"""Tasks whose observations are vectors of numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdf_agents.task.base import BaseTask
from rdf_agents.task.rewards import Rewards


class Samples(NamedTuple):
    """N encoded transitions, none of which spans a reset."""

    observation: np.ndarray
    action: np.ndarray
    # (N, K)
    bases: np.ndarray
    next_observation: np.ndarray
    terminated: np.ndarray
    # How many steps of the episode came before.
    step: np.ndarray


@dataclass(eq=False, kw_only=True)
class ContinuousTask(BaseTask):
    observation_names: tuple[str, ...]
    rewards: Rewards
    # The steps that a plan looks ahead.
    horizon: int
    # The feature that counts the steps, if there is one.
    clock: int | None

    def encode(self, observations: np.ndarray) -> np.ndarray:
        return np.asarray(observations, np.float64).reshape(-1, len(self.observation_names))

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the U action features."""
        return self.action_names[1:] if self.discrete_actions else self.action_names

    def action_features(self, actions: np.ndarray) -> np.ndarray:
        """The features (..., U) of encoded actions: indicators of all but the first, or the action itself."""
        return action_features(actions, len(self.action_names) if self.discrete_actions else None)


def action_features(actions: np.ndarray, choices: int | None) -> np.ndarray:
    return actions if choices is None else np.eye(choices)[:, 1:][actions]


def find_clock(samples: Samples) -> int | None:
    """The feature that equals the number of steps taken, if there is one."""
    steps = samples.step[:, None]
    counts = ((samples.observation == steps) & (samples.next_observation == steps + 1)).all(axis=0)
    return int(counts.argmax()) if counts.any() else None

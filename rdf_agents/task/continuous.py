"""Tasks whose observations are vectors of numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rdf_agents.task.base import BaseTask
from rdf_agents.task.ending import Ending
from rdf_agents.task.networks import like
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

    def inputs(self, choices: int | None) -> np.ndarray:
        """``z`` (N, Z), on which rewards and endings depend. ``choices`` counts discrete actions."""
        actions = action_features(self.action, choices)
        return np.column_stack([np.ones(len(actions)), self.observation, actions, self.next_observation])


@dataclass(eq=False)
class Region:
    """Where observations lie, in summary: each field is (D,)."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, observations: np.ndarray) -> "Region":
        return cls(observations.min(0), observations.max(0), observations.mean(0), observations.std(0))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Observations (count, D) with independent features: Gaussian, cut to the bounds."""
        return rng.normal(self.mean, self.deviation, (count, len(self.mean))).clip(self.low, self.high)


@dataclass(eq=False, kw_only=True)
class ContinuousTask(BaseTask):
    observation_names: tuple[str, ...]
    rewards: Rewards
    # The nearest quadratic rewards, where the learned ones are something else.
    quadratic: Rewards | None = None
    ending: Ending
    # The observations met, and those that began an episode.
    region: Region
    start: Region
    # (D,), how much of each next feature a linear fit leaves unexplained.
    noise: np.ndarray
    # The steps that a plan looks ahead.
    horizon: int
    # The feature that counts the steps, if there is one.
    clock: int | None

    def encode(self, observations: np.ndarray) -> np.ndarray:
        return np.asarray(observations, np.float64).reshape(-1, len(self.observation_names))

    @cached_property
    def choices(self) -> int | None:
        """The number of actions, if they are discrete."""
        return len(self.action_names) if self.discrete_actions else None

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the U action features."""
        return self.action_names[1:] if self.discrete_actions else self.action_names

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The box (D,) that plans must cover: the observations met and a little more, up to any ending."""
        region, ending = self.region, self.ending
        slack = 0.1 * (region.high - region.low)
        low = np.where(np.isfinite(ending.low), ending.low, region.low - slack)
        high = np.where(np.isfinite(ending.high), ending.high, region.high + slack)
        if hasattr(space := self.observation_space, "low"):
            low, high = np.maximum(low, space.low.ravel()), np.minimum(high, space.high.ravel())
        if self.clock is not None:
            low[self.clock], high[self.clock] = 0, np.floor(high[self.clock])
        return low, np.maximum(high, low)

    @property
    def timed(self) -> bool:
        """Whether the clock ends every episode."""
        return self.clock in self.ending.bounded()

    @property
    def ends_by_state(self) -> bool:
        """Whether what a policy does can end an episode."""
        return self.ending.network is not None or len(self.ending.bounded()) > self.timed

    def action_features(self, actions: np.ndarray) -> np.ndarray:
        """The features (..., U) of encoded actions: indicators of all but the first, or the action itself."""
        return action_features(actions, self.choices)

    def outcome(
        self, observations: Tensor, actions: Tensor, successors: Tensor, cautious: bool = True
    ) -> tuple[Tensor, Tensor]:
        """The bases (N, K) of steps with action features (N, U), and the chance (N,) of going on."""
        z = torch.cat([torch.ones_like(observations[:, :1]), observations, actions, successors], 1)
        bases, survival = self.rewards(z), self.ending.survival(z, cautious)
        if self.ending.bonus is not None:
            bases = bases + (1 - survival[:, None]) * like(z, self.ending.bonus)[0]
        return bases, survival


def action_features(actions: np.ndarray, choices: int | None) -> np.ndarray:
    return actions if choices is None else np.eye(choices)[:, 1:][actions]


def find_clock(samples: Samples) -> int | None:
    """The feature that equals the number of steps taken, if there is one."""
    steps = samples.step[:, None]
    counts = ((samples.observation == steps) & (samples.next_observation == steps + 1)).all(axis=0)
    return int(counts.argmax()) if counts.any() else None

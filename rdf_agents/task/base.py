"""What finite and continuous tasks share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces


@dataclass(eq=False, kw_only=True)
class BaseTask:
    """Plans work on *encoded* observations and actions: indices from 0, or flat float vectors."""

    observation_space: Any
    action_space: Any
    gamma: float
    reward_names: tuple[str, ...]
    # One for each discrete action, or for each component of a continuous one.
    action_names: tuple[str, ...]

    @cached_property
    def discrete_actions(self) -> bool:
        return isinstance(self.action_space, spaces.Discrete)

    def decode(self, actions: np.ndarray) -> np.ndarray:
        """The environment's form (N, ...) of encoded actions, (N,) or (N, U)."""
        space = self.action_space
        if self.discrete_actions:
            return actions + space.start
        return actions.reshape(-1, *space.shape).clip(space.low, space.high).astype(space.dtype)

    def encode(self, observations: np.ndarray) -> np.ndarray:
        """The encoded form, (N,) or (N, D), of the environment's observations (N, ...)."""
        raise NotImplementedError

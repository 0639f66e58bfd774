"""Tasks with finitely many states."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rdf_agents.task.base import BaseTask

MAX_OBSERVATIONS = 100_000
# The code of the state in which episodes end, and which stands for observations never seen.
END = MAX_OBSERVATIONS


class Counts(NamedTuple):
    """How often (M,) each ``pair``, ``state * A + action``, led to each ``successor``."""

    pair: np.ndarray
    successor: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    # What an unrestricted fit adds to every count.
    pseudocount: float = 0.0


class Grid(NamedTuple):
    """A finite observation space: the least value and the number of values of each component."""

    low: np.ndarray
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, space: spaces.Space) -> "Grid | None":
        if isinstance(space, spaces.Discrete):
            return cls(np.array([space.start]), (int(space.n),))
        if isinstance(space, spaces.MultiDiscrete):
            return cls(space.start.ravel(), tuple(space.nvec.ravel().tolist()))
        if isinstance(space, spaces.MultiBinary):
            return cls(np.zeros(math.prod(space.shape), int), (2,) * math.prod(space.shape))
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer):
            bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
            return cls(space.low.ravel().astype(np.int64), tuple(high - low + 1 for low, high in bounds))
        return None

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def codes(self, observations: Any) -> np.ndarray:
        """The position (N,) in the grid of each observation (N, ...)."""
        given = np.asarray(observations).reshape(-1, len(self.sizes))
        try:
            if given.dtype.kind == "f" and (given != given.round()).any():
                raise ValueError
            return np.ravel_multi_index(tuple((given.astype(np.int64) - self.low).T), self.sizes)
        except ValueError:
            high = (self.low + self.sizes - 1).tolist()
            raise ValueError(
                f"An observation is outside the space; pass whole numbers from {self.low.tolist()} to {high}."
            ) from None

    def observations(self, codes: np.ndarray) -> np.ndarray:
        """The flat observations (N, D) at these positions."""
        return np.stack(np.unravel_index(codes, self.sizes), axis=-1) + self.low


@dataclass(eq=False, kw_only=True)
class FiniteTask(BaseTask):
    # (S,), ascending: each state's position in the observation grid. The last may be END.
    codes: np.ndarray
    state_names: tuple[str, ...]
    # (S, A, K)
    reward_bases: np.ndarray
    # (S,)
    start: np.ndarray
    terminal: np.ndarray
    # (S, A), true where a plan may take the action.
    action_mask: np.ndarray
    # (S, A), how often each pair was sampled; None where the transitions were known.
    visits: np.ndarray | None = None

    @cached_property
    def grid(self) -> Grid:
        grid = Grid.of(self.observation_space)
        assert grid is not None
        return grid

    @cached_property
    def _state_of_code(self) -> np.ndarray:
        states, seen = np.full(self.grid.size + 1, len(self.codes) - 1), self.codes != END
        states[self.codes[seen]] = np.flatnonzero(seen)
        return states

    def states_at(self, codes: np.ndarray) -> np.ndarray:
        """The states (N,) at these positions in the grid."""
        return self._state_of_code.take(codes, mode="clip")

    def encode(self, observations: np.ndarray) -> np.ndarray:
        return self.states_at(self.grid.codes(observations))

    def rewards(self, weights: np.ndarray) -> np.ndarray:
        """The rewards (W, S, A) for weights (W, K)."""
        flat = weights @ self.reward_bases.reshape(-1, weights.shape[1]).T
        return flat.reshape(-1, *self.action_mask.shape)

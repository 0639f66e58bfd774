"""What every environment shares: preferences, reward bases in ``info`` and the vector-reward mode."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rdf_gym.checks import preference_weights

if TYPE_CHECKING:
    from rdf_gym.vector import PreferenceVectorEnv

# Its fields are numbers in a single environment and (copies,) arrays in a vector environment.
State = tuple[Any, ...]


class Draws(Protocol):
    """Random numbers: one per call for a single environment, (copies,) for a vector environment."""

    def random(self) -> Any: ...

    def standard_normal(self) -> Any: ...


class PreferenceEnv(gym.Env, ABC):
    """An environment with discrete actions whose reward is ``weights @ bases``.

    A subclass writes ``begin``, ``advance`` and ``observe`` in arithmetic that holds for numbers and
    for arrays alike. That one copy of the dynamics then serves the vector environment too.

    :param preference: the weights of the bases, and the default learning preference of agents.
    :param vector_reward: return the bases as the reward, as MO-Gymnasium expects.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    action_space: gym.spaces.Discrete
    gamma: float
    deployment: Any = "simplex"
    max_episode_steps: int | None = None

    def __init__(
        self,
        reward_names: Sequence[str],
        preference: ArrayLike | None,
        vector_reward: bool,
        render_mode: str | None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode is {render_mode!r}; pass 'rgb_array' or None.")
        self.reward_names = tuple(reward_names)
        self.reward_dim = len(self.reward_names)
        if preference is None:
            preference = np.full(self.reward_dim, 1 / self.reward_dim)
        self.preference = preference_weights(preference, self.reward_dim)
        self.vector_reward = vector_reward
        self.render_mode = render_mode
        if vector_reward:
            # MO-Gymnasium's wrappers take anything with a reward_space for a vector-reward environment.
            self.reward_space = gym.spaces.Box(-np.inf, np.inf, (self.reward_dim,), np.float64)
        self._state: State | None = None
        self._steps = 0
        self._history: list[tuple[State, int | None]] = []

    @abstractmethod
    def begin(self, draws: Draws) -> State:
        """The first state of an episode."""

    @abstractmethod
    def advance(self, state: State, action: Any, draws: Draws) -> tuple[State, np.ndarray, Any]:
        """The next state, a new array of reward bases (..., K), and whether the episode has ended."""

    @abstractmethod
    def observe(self, state: State) -> Any:
        """The observation of a state, sharing no memory with it."""

    @abstractmethod
    def picture(self, states: list[State], actions: list[int]) -> np.ndarray:
        """An RGB image (height, width, 3) of the episode so far."""

    def describe(self, state: State) -> dict[str, Any]:
        """Entries of ``info`` that depend on the state alone."""
        return {}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._state = state = self.begin(self.np_random)
        self._steps = 0
        self._history = [(state, None)]
        return self.observe(state), {"reward_weights": self.preference.copy(), **self.describe(state)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        choice = int(action)
        if choice != action or not 0 <= choice < self.action_space.n:
            raise ValueError(f"action is {action!r}; pass an integer from 0 to {self.action_space.n - 1}.")
        state, bases, terminated = self.advance(self._state, choice, self.np_random)
        self._state = state
        self._steps += 1
        if self.render_mode:
            self._history.append((state, choice))
        info = {"vector_reward": bases, "reward_weights": self.preference.copy(), **self.describe(state)}
        reward = bases.copy() if self.vector_reward else float(bases.dot(self.preference))
        return self.observe(state), reward, bool(terminated), self._steps == self.max_episode_steps, info

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("Pass render_mode='rgb_array' to the constructor to get pictures.")
            return None
        if self._state is None:
            raise gym.error.ResetNeeded("Call reset() before render().")
        actions = [action for _, action in self._history if action is not None]
        return self.picture([state for state, _ in self._history], actions)

    @classmethod
    def vectorized(
        cls, num_envs: int = 1, max_episode_steps: int | None = None, **options: Any
    ) -> "PreferenceVectorEnv":
        """The native vector form, as ``gym.make_vec`` builds it."""
        from rdf_gym.vector import PreferenceVectorEnv

        return PreferenceVectorEnv(cls(**options), num_envs, max_episode_steps)

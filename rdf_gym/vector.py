"""Many copies of an environment, stepped as arrays."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rdf_gym.checks import check_count

if TYPE_CHECKING:
    from rdf_gym.envs.base import PreferenceEnv, State

# The first states drawn at once, for each copy.
RESTARTS_AHEAD = 8


class _Streams:
    """One draw for each copy; copies that name the same stream get the same number."""

    def __init__(
        self, rng: np.random.Generator, count: int, of_copy: np.ndarray | slice = slice(None)
    ) -> None:
        self._rng, self._count, self._of_copy = rng, count, of_copy

    def random(self) -> np.ndarray:
        return self._rng.random(self._count)[self._of_copy]

    def standard_normal(self) -> np.ndarray:
        return self._rng.standard_normal(self._count)[self._of_copy]


class PreferenceVectorEnv(VectorEnv):
    """``num_envs`` copies of ``env``, each reset on the step after its episode ends.

    ``reset(options={"streams": numbers})`` gives copies with equal numbers the same random draws,
    so that different policies can be compared on the same patients and the same noise.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 4,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(self, env: "PreferenceEnv", num_envs: int, max_episode_steps: int | None = None) -> None:
        self.dynamics = env
        self.num_envs = check_count("num_envs", num_envs)
        self.max_episode_steps = max_episode_steps or env.max_episode_steps
        self.render_mode = env.render_mode
        self.reward_names, self.reward_dim = env.reward_names, env.reward_dim
        if env.vector_reward:
            self.reward_space = env.reward_space
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space = batch_space(env.observation_space, num_envs)
        self.action_space = batch_space(env.action_space, num_envs)
        self._weights = np.tile(env.preference, (num_envs, 1))
        self._everywhere = np.ones(num_envs, dtype=bool)
        self._state: State = ()
        self._history: list[tuple[State, np.ndarray]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        streams = (options or {}).get("streams")
        # Restarts have a generator of their own, so they shift no stream.
        self._restarts = _Streams(self.np_random.spawn(1)[0], RESTARTS_AHEAD * self.num_envs)
        self._ahead: State = ()
        if streams is None:
            self._draws = _Streams(self.np_random, self.num_envs)
        else:
            self._draws = _Streams(self.np_random, int(np.max(streams)) + 1, np.asarray(streams))
        self._state = self._begin(self._draws, self.num_envs)
        self._steps = np.zeros(self.num_envs, dtype=np.int64)
        self._ended = np.zeros(self.num_envs, dtype=bool)
        self._history = [(self._state, self._steps.copy())]
        return self.dynamics.observe(self._state), self._info()

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        env, actions, restarting = self.dynamics, self._checked(actions), self._ended
        state, bases, terminated = env.advance(self._state, actions, self._draws)
        self._steps += 1
        if len(again := restarting.nonzero()[0]):
            state = tuple(map(np.array, state))
            for field, first in zip(state, self._first_states(len(again)), strict=True):
                field[again] = first
            # Column by column is quicker than by short rows.
            for column in (*bases.T, self._steps, terminated):
                column[again] = 0
        truncated = self._steps == (self.max_episode_steps or -1)
        self._state, self._ended = state, terminated | truncated
        if self.render_mode:
            self._history = [*self._history, (state, actions.copy())][-1 - self._steps.max() :]
        info = self._info()
        info["vector_reward"], info["_vector_reward"] = bases, ~restarting
        rewards = bases.copy() if env.vector_reward else bases.dot(env.preference)
        return env.observe(state), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        pictures = []
        for copy, steps in enumerate(self._steps):
            episode = self._history[-1 - steps :]
            states = [tuple(field[copy] for field in state) for state, _ in episode]
            pictures.append(self.dynamics.picture(states, [int(taken[copy]) for _, taken in episode[1:]]))
        return tuple(pictures)

    def _begin(self, draws: _Streams, count: int) -> "State":
        return tuple(np.full(count, field) for field in self.dynamics.begin(draws))

    def _first_states(self, count: int) -> list[np.ndarray]:
        """They are drawn ahead, since a call for a few costs nearly as much as one for many."""
        if not self._ahead or len(self._ahead[0]) < count:
            self._ahead = self._begin(self._restarts, RESTARTS_AHEAD * self.num_envs)
        first = [field[:count] for field in self._ahead]
        self._ahead = tuple([field[count:] for field in self._ahead])
        return first

    def _checked(self, actions: Any) -> np.ndarray:
        if not self._state:
            raise gym.error.ResetNeeded("Call reset() before step().")
        actions, count = np.asarray(actions), self.dynamics.action_space.n
        suits = actions.shape == (self.num_envs,) and actions.dtype.kind in "iub"
        if not suits or np.maximum.reduce(actions.astype(np.int64, copy=False).view(np.uint64)) >= count:
            raise ValueError(f"actions is {actions}; pass {self.num_envs} integers from 0 to {count - 1}.")
        return actions

    def _info(self) -> dict[str, Any]:
        info = {"reward_weights": self._weights.copy(), "_reward_weights": self._everywhere.copy()}
        for key, value in self.dynamics.describe(self._state).items():
            info[key], info["_" + key] = value, self._everywhere.copy()
        return info

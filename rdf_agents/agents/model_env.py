"""The learned model as a Gymnasium environment."""

import copy
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rdf_agents.models import ContinuousModel, FiniteModel, Model
from rdf_agents.models.continuous import Dynamics
from rdf_agents.task.finite import END
from rdf_gym import TabularEnv
from rdf_gym.checks import check_count, preference_weights


class ContinuousModelEnv(gym.Env):
    """A copy of a continuous model, with the task's rewards and endings, in the real environment's spaces.

    Observations are cut to the space, and the model's own state is not. Episodes start in the box in
    which the real ones did.

    :param vector_reward: return the bases as the reward, as MO-Gymnasium expects.
    :param max_episode_steps: where episodes are truncated; by default where the real ones were.
    """

    def __init__(
        self,
        model: ContinuousModel,
        preference: Any,
        vector_reward: bool = False,
        max_episode_steps: int | None = None,
    ) -> None:
        self.model = copy.deepcopy(model).cpu()
        task = self.task = self.model.task
        self.observation_space, self.action_space = task.observation_space, task.action_space
        self.observation_names, self.action_names = task.observation_names, task.action_names
        self.reward_names, self.reward_dim, self.gamma = task.reward_names, len(task.reward_names), task.gamma
        self.preference, self.vector_reward = preference_weights(preference, self.reward_dim), vector_reward
        limit = task.horizon if max_episode_steps is None else max_episode_steps
        self.max_episode_steps = check_count("max_episode_steps", limit)
        if vector_reward:
            self.reward_space = gym.spaces.Box(-np.inf, np.inf, (self.reward_dim,), np.float64)
        self._state: torch.Tensor | None = None
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._state, self._steps = torch.as_tensor(self.task.start.draw(1, self.np_random)), 0
        return self._observe(self._state), {"reward_weights": self.preference.copy()}

    @torch.no_grad()
    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        before, features = self._state, torch.as_tensor(self.task.action_features(self._encode(action)))
        self._state, self._steps = self._advance(before, features), self._steps + 1
        paid, survival = self.task.outcome(before, features, self._state, cautious=False)
        bases, terminated = paid[0].numpy(), self.np_random.random() >= survival.item()
        reward = bases.copy() if self.vector_reward else float(bases @ self.preference)
        info = {"vector_reward": bases, "reward_weights": self.preference.copy()}
        truncated = self._steps >= self.max_episode_steps and not terminated
        return self._observe(self._state), reward, terminated, truncated, info

    @cached_property
    def _advance(self) -> Dynamics:
        return self.model.stepper(self.model.current()[0])

    def __getstate__(self) -> dict[str, Any]:
        """A copy prepares its own dynamics, since a closure cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_advance"}

    def _encode(self, action: Any) -> np.ndarray:
        space: Any = self.action_space
        given = np.asarray(action)
        if self.task.discrete_actions:
            if given.size == 1 and given.item() in range(space.start, space.start + space.n):
                return given.reshape(1).astype(np.int64) - space.start
        elif given.shape == space.shape and np.isfinite(given).all():
            return given.clip(space.low, space.high).reshape(1, -1).astype(np.float64)
        raise ValueError(f"action is {action!r}; pass one from {space}.")

    def _observe(self, state: torch.Tensor) -> np.ndarray:
        space: Any = self.observation_space
        values = state.numpy().reshape(space.shape)
        box = isinstance(space, gym.spaces.Box)
        values = values.clip(
            *((space.low, space.high) if box else (space.start, space.start + space.nvec - 1))
        )
        return (values if space.dtype.kind == "f" else values.round()).astype(space.dtype)


def model_env(model: Model, preference: Any, **options: Any) -> gym.Env:
    if isinstance(model, ContinuousModel):
        return ContinuousModelEnv(model, preference, **options)
    assert isinstance(model, FiniteModel)
    task = model.task
    env = TabularEnv(
        model.probabilities(),
        task.reward_bases,
        task.start,
        task.gamma,
        preference,
        action_mask=task.action_mask,
        reward_names=task.reward_names,
        state_names=task.state_names,
        action_names=task.action_names,
        **options,
    )
    space = task.observation_space
    if (env.observation_space, env.action_space) == (space, task.action_space):
        return env
    observations = task.grid.observations(np.where(task.codes == END, 0, task.codes))
    observations = observations.reshape(-1, *space.shape).astype(space.dtype)
    seen = gym.wrappers.TransformObservation(env, lambda state: observations[state].copy(), space)
    return gym.wrappers.TransformAction(
        seen, lambda action: action - task.action_space.start, task.action_space
    )

"""The learned model as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from rdf_agents.models import FiniteModel, Model
from rdf_agents.task.finite import END
from rdf_gym import TabularEnv


def model_env(model: Model, preference: Any, **options: Any) -> gym.Env:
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

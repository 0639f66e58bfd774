"""Between Stable-Baselines3's environments and ours."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from rdf_agents.sources import Environment, Source


def as_source(env: Any, reward_bases: Any) -> Source:
    if isinstance(env, str):
        # The passive checker objects to vector rewards.
        env = gym.make(env, disable_env_checker=True)
    while isinstance(env, VecMonitor):
        env = env.venv
    if isinstance(env, DummyVecEnv):
        env = env.envs[0]
    if isinstance(env, VecEnv):
        raise ValueError(
            f"env is a {type(env).__name__}. The agent runs its own copies, and must see them in the "
            "coordinates of deployment; pass one environment, or a plain DummyVecEnv."
        )
    if not isinstance(env, gym.Env):
        raise TypeError(
            f"env is a {type(env).__name__}; pass a Gymnasium environment, its id, or Trajectories."
        )
    while isinstance(env, Monitor):
        env = env.env
    return Environment(env, reward_bases)


def as_vec_env(source: Source, preference: np.ndarray) -> VecEnv:
    """What callbacks and ``get_env`` expect: the reward at the learning preference, with a Monitor."""
    source.env.weights = preference  # type: ignore[attr-defined]
    return DummyVecEnv([lambda: Monitor(source.env)])

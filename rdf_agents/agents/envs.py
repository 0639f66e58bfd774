"""Between Stable-Baselines3's environments and ours."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from rdf_agents.sources import Environment, Logs, Source
from rdf_gym import Trajectories


def as_source(env: Any, reward_bases: Any) -> Source:
    if isinstance(env, Trajectories):
        if reward_bases is not None:
            raise ValueError("Logs hold their own reward bases; leave out reward_bases.")
        return Logs(env)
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
    # Taking the frequencies of a replayed cohort for the truth would invent gains.
    if isinstance(logs := getattr(env.unwrapped, "dataset", None), Trajectories):
        if reward_bases is not None or env.observation_space != logs.observation_space:
            raise ValueError(
                "The agent learns from this environment's dataset, which wrappers do not change."
            )
        return Logs(logs, env)
    return Environment(_with_array_observations(env), reward_bases)


def _with_array_observations(env: gym.Env) -> gym.Env:
    """A tuple of ``Discrete``, as in Blackjack, is a ``MultiDiscrete`` in all but name."""
    space: Any = env.observation_space
    if not isinstance(space, gym.spaces.Tuple) or {*map(type, space)} != {gym.spaces.Discrete}:
        return env
    sizes, starts = [one.n for one in space], [one.start for one in space]
    return gym.wrappers.TransformObservation(env, np.array, gym.spaces.MultiDiscrete(sizes, start=starts))


def as_vec_env(source: Source, preference: np.ndarray) -> VecEnv:
    """What callbacks and ``get_env`` expect: the reward at the learning preference, with a Monitor."""
    if isinstance(source, Environment):
        source.env.weights = preference
    return DummyVecEnv([lambda: Monitor(source.env)])

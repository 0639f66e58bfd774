"""Steps through ``gym.make`` and ``gym.make_vec``, resets included, beside CartPole's."""

import itertools

import gymnasium as gym
import numpy as np
from timing import seconds, show

import rdf_gym  # noqa: F401


def single(name):
    env = gym.make(name)
    env.reset(seed=0)
    actions = itertools.cycle(np.random.default_rng(0).integers(env.action_space.n, size=997).tolist())

    def step():
        _, _, terminated, truncated, _ = env.step(next(actions))
        if terminated or truncated:
            env.reset()

    return step


def vector(name):
    envs = gym.make_vec(name, 1024)
    envs.reset(seed=0)
    actions = itertools.cycle(np.random.default_rng(0).integers(envs.single_action_space.n, size=(97, 1024)))
    return lambda: envs.step(next(actions))


if __name__ == "__main__":
    for label, form in (("one", single), ("1,024", vector)):
        for name in (name for name in list(gym.registry) if name.startswith("rdf_gym/")):
            mine, other = seconds(form(name), form("CartPole-v1"), least=0.15)
            show(f"{name}, {label}", mine, "CartPole-v1", other)

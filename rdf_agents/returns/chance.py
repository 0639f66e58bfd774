"""The random generators of a user's environment."""

import pickle
import random
from typing import Any

import gymnasium as gym
import numpy as np


def reseed(env: gym.Env, seed: int) -> None:
    """Seed the generators that it holds. Copies whose ``reset`` does not would all play one episode."""
    for index, generator in enumerate(_generators(env)):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)([seed, index]).state
        else:
            generator.seed((seed + index * 1_000_003) % 2**32)


def position(env: gym.Env) -> bytes:
    """Where its generators and the global ones stand. A draw shows here, even if nothing came of it."""
    return pickle.dumps((_generators(env), np.random.get_state(), random.getstate()))  # noqa: NPY002


def _generators(env: gym.Env) -> list[Any]:
    kinds = np.random.Generator, np.random.RandomState, random.Random
    return [value for value in vars(env.unwrapped).values() if type(value) in kinds]

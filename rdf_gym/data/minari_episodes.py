"""From a Minari dataset to ``Trajectories``."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from rdf_gym.data import arrays
from rdf_gym.data.trajectories import Trajectories


def read_minari(dataset: Any) -> Trajectories:
    """The bases are ``infos["vector_reward"]`` where that was recorded, and otherwise the rewards."""
    if isinstance(dataset, str):
        if find_spec("minari") is None:
            raise ModuleNotFoundError("Reading a Minari dataset needs: pip install 'rdf-rl[minari]'")
        dataset = import_module("minari").load_dataset(dataset)
    arrays.check_spaces(dataset.observation_space, dataset.action_space)
    steps = [
        (
            np.full(len(episode), index),
            episode.observations[:-1],
            episode.actions,
            # Infos may begin with the reset's, which pays nothing.
            (episode.infos or {}).get("vector_reward", episode.rewards)[-len(episode) :],
            episode.observations[1:],
            episode.terminations,
        )
        for index, episode in enumerate(dataset.iterate_episodes())
        if len(episode)
    ]
    if not steps:
        raise ValueError("The Minari dataset has no steps.")
    return Trajectories.from_arrays(
        *map(np.concatenate, zip(*steps, strict=True)),
        observation_space=dataset.observation_space,
        action_space=dataset.action_space,
    )

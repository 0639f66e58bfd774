import gymnasium as gym
import pytest

import rdf_gym  # noqa: F401
from rdf_agents import RDF


@pytest.fixture(scope="session")
def world_agent():
    return RDF("shared-step", gym.make("rdf_gym/World2D-v0"), delta=0.85, seed=0).learn()

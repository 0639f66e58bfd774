import gymnasium as gym
import pytest

import rdf_gym  # noqa: F401
from rdf_agents import RDF


@pytest.fixture
def synthetic():
    return gym.make("rdf_gym/SyntheticMDP-v0", mdp_seed=7)


@pytest.fixture(scope="session")
def cancer_agent():
    """Shared between tests, so none may change it."""
    return RDF("linear", "rdf_gym/Cancer-v0", seed=20).learn()

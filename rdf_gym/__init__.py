"""Gymnasium environments whose reward is a weighted sum of named bases, and logged episodes.

Importing this package registers the environments under the ``rdf_gym/`` namespace.
"""

import gymnasium as gym

from rdf_gym.data.extraction import Extraction, extract_mimic
from rdf_gym.data.layout import TableLayout
from rdf_gym.data.rules import CohortRules
from rdf_gym.data.simulation import collect
from rdf_gym.data.trajectories import Trajectories
from rdf_gym.envs.base import PreferenceEnv
from rdf_gym.envs.cancer import CancerEnv
from rdf_gym.envs.hypotension import HypotensionEnv
from rdf_gym.envs.mimic_replay import MimicReplayEnv
from rdf_gym.envs.sepsis import IcuSepsisEnv
from rdf_gym.envs.synthetic import SyntheticMDPEnv
from rdf_gym.envs.tabular import TabularEnv
from rdf_gym.envs.world2d import World2DEnv
from rdf_gym.vector import PreferenceVectorEnv

__all__ = [
    "CancerEnv",
    "CohortRules",
    "Extraction",
    "HypotensionEnv",
    "IcuSepsisEnv",
    "MimicReplayEnv",
    "PreferenceEnv",
    "PreferenceVectorEnv",
    "SyntheticMDPEnv",
    "TableLayout",
    "TabularEnv",
    "Trajectories",
    "World2DEnv",
    "collect",
    "extract_mimic",
]

for _name in ("Cancer", "Hypotension", "IcuSepsis", "MimicReplay", "SyntheticMDP", "World2D"):
    gym.register(
        f"rdf_gym/{_name}-v0",
        entry_point=f"rdf_gym:{_name}Env",
        vector_entry_point=globals()[f"{_name}Env"].vectorized,
    )

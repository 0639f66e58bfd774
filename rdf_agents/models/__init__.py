"""Simple models of the dynamics. They know nothing of preferences."""

from rdf_agents.models.base import Model
from rdf_agents.models.continuous import ContinuousModel
from rdf_agents.models.finite import FiniteModel, LowRankModel, TabularModel
from rdf_agents.models.linear import LinearModel
from rdf_agents.models.mlp import MLPModel
from rdf_agents.models.shared_step import SharedStepModel

__all__ = [
    "ContinuousModel",
    "FiniteModel",
    "LinearModel",
    "LowRankModel",
    "MLPModel",
    "Model",
    "SharedStepModel",
    "TabularModel",
]

"""Simple models of the dynamics. They know nothing of preferences."""

from rdf_agents.models.base import Model
from rdf_agents.models.continuous import ContinuousModel
from rdf_agents.models.finite import FiniteModel, LowRankModel, TabularModel
from rdf_agents.models.linear import LinearModel

__all__ = ["ContinuousModel", "FiniteModel", "LinearModel", "LowRankModel", "Model", "TabularModel"]

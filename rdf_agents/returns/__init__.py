"""Estimators of a plan's true return. They know nothing of models."""

from rdf_agents.returns.base import Evaluation, Returns
from rdf_agents.returns.exact import ExactReturns
from rdf_agents.returns.rollouts import RolloutReturns
from rdf_agents.returns.simulator import BudgetSpent, Simulator

__all__ = ["BudgetSpent", "Evaluation", "ExactReturns", "Returns", "RolloutReturns", "Simulator"]

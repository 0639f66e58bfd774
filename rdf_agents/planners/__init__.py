"""Planners turn a model and preferences into policies. They know nothing of the true environment."""

from rdf_agents.planners.base import Planner
from rdf_agents.planners.lqr import LQR
from rdf_agents.planners.vi import ValueIteration

__all__ = ["LQR", "Planner", "ValueIteration"]

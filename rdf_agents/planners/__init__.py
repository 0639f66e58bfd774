"""Planners turn a model and preferences into policies. They know nothing of the true environment."""

from rdf_agents.planners.base import Planner
from rdf_agents.planners.dqn import DQN
from rdf_agents.planners.fqi import FQI
from rdf_agents.planners.lqr import LQR
from rdf_agents.planners.vi import ValueIteration

__all__ = ["DQN", "FQI", "LQR", "Planner", "ValueIteration"]

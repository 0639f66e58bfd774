"""Returns estimated from logs alone. Shapes use N for logged steps, E for episodes and T for the longest."""

from rdf_agents.returns.logged.estimator import Part
from rdf_agents.returns.logged.fitted import Fitted
from rdf_agents.returns.logged.held_out import LoggedReturns
from rdf_agents.returns.logged.importance import CWPDIS, cwpdis

__all__ = ["CWPDIS", "Fitted", "LoggedReturns", "Part", "cwpdis"]

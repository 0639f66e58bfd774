"""Where the truth comes from: an environment or logs, turned into a task, data and a return estimator."""

from rdf_agents.sources.base import Problem, Request, Source
from rdf_agents.sources.environment import Environment
from rdf_agents.sources.logs import Logs

__all__ = ["Environment", "Logs", "Problem", "Request", "Source"]

"""Solve and evaluate finite Markov decision processes, with exact implicit gradients.

Shapes use S for states, A for actions, W for preferences and B for a stack of models.
Inside the package N = B * W counts the problems solved at once.
"""

from rdf_agents.tabular.bellman import ConvergenceError
from rdf_agents.tabular.inputs import LowRank, prepare
from rdf_agents.tabular.interface import Solution, evaluate, solve

__all__ = ["ConvergenceError", "LowRank", "Solution", "evaluate", "prepare", "solve"]

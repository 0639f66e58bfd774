"""Robust Markov decision processes: plan against the worst kernel in an uncertainty set.

Dynamic programming finds that worst case only for some sets. Every result says whether it is exact,
and ``diagnose`` says so in advance. Shapes follow ``tabular``.
"""

from rdf_agents.robust.confidence import confidence_set
from rdf_agents.robust.diagnosis import Diagnosis, Witness, diagnose, solvability_gap
from rdf_agents.robust.horizon import HorizonSolution, solve_horizon
from rdf_agents.robust.interface import evaluate, solve
from rdf_agents.robust.results import Evaluation, RobustSolution
from rdf_agents.robust.sets.base import UncertaintySet
from rdf_agents.robust.sets.combinations import Extension, Product
from rdf_agents.robust.sets.factors import Factors
from rdf_agents.robust.sets.intervals import Intervals, LInfBall
from rdf_agents.robust.sets.kl import KLBall, LikelihoodBall
from rdf_agents.robust.sets.l1 import L1Ball
from rdf_agents.robust.sets.polytopes import Polytope
from rdf_agents.tabular import ConvergenceError

__all__ = [
    "ConvergenceError",
    "Diagnosis",
    "Evaluation",
    "Extension",
    "Factors",
    "HorizonSolution",
    "Intervals",
    "KLBall",
    "L1Ball",
    "LInfBall",
    "LikelihoodBall",
    "Polytope",
    "Product",
    "RobustSolution",
    "UncertaintySet",
    "Witness",
    "confidence_set",
    "diagnose",
    "evaluate",
    "solvability_gap",
    "solve",
    "solve_horizon",
]

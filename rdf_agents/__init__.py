"""Robust decision-focused model learning: simple models that still plan well after the goal changes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rdf_agents.agents.algorithms import DF, MLE, RDF
    from rdf_agents.agents.callbacks import RangeEvalCallback
    from rdf_agents.agents.learning import ConstraintWarning
    from rdf_agents.preferences import Preferences
    from rdf_agents.returns import Evaluation

__all__ = ["DF", "MLE", "RDF", "ConstraintWarning", "Evaluation", "Preferences", "RangeEvalCallback"]

_MODULES = {
    "ConstraintWarning": "agents.learning",
    "DF": "agents.algorithms",
    "Evaluation": "returns",
    "MLE": "agents.algorithms",
    "Preferences": "preferences",
    "RDF": "agents.algorithms",
    "RangeEvalCallback": "agents.callbacks",
}


def __getattr__(name: str) -> Any:
    """Importing torch takes seconds, so it waits until an agent is asked for."""
    if name not in _MODULES:
        raise AttributeError(f"module 'rdf_agents' has no attribute {name!r}")
    return getattr(import_module(f"rdf_agents.{_MODULES[name]}"), name)

"""Named tasks, comparisons of the agents, and the paper's experiments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rdf_agents.studies.comparison import Method, compare
    from rdf_agents.studies.paper import reproduce
    from rdf_agents.studies.study import Study

__all__ = ["Method", "Study", "compare", "reproduce"]

_MODULES = {"Method": "comparison", "Study": "study", "compare": "comparison", "reproduce": "paper"}


def __getattr__(name: str) -> Any:
    """Opening a task by name should not wait for the plots and tables to import."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

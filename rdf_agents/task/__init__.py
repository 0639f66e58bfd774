"""What a planner knows of a problem besides the model, and the data that a model is fitted to.

Shapes use S for states, A for actions, K for reward bases, D for observation features, U for action
features, W for preferences, C for chains (models trained side by side) and N for samples.
"""

from rdf_agents.task.continuous import ContinuousTask, Samples
from rdf_agents.task.finite import Counts, FiniteTask

Task = FiniteTask | ContinuousTask

__all__ = ["ContinuousTask", "Counts", "FiniteTask", "Samples", "Task"]

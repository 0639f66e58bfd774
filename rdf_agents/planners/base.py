"""The protocol that every planner follows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.models import Model
from rdf_agents.task.plan import Plan


class Planner(ABC):
    """Plans in ``model``, whose ``task`` holds the rewards. Options follow as keywords."""

    # The kind of model that it can plan in.
    needs: type[Model] = Model
    continuous_actions = False
    # Whether soft plans carry a gradient. Without one, training searches over theta.
    differentiable = True
    effort = Effort()

    def __init__(self, model: Any) -> None:
        self.model, self.task = model, model.task

    @abstractmethod
    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> Plan:
        """The policies for models ``thetas`` (C, P) and preferences ``weights`` (W, K).

        :param temperatures: (W,) for soft policies, in units of return; None for the deployed ones.
        """

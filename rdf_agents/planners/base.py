"""The protocol that every planner follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.models import Model
from rdf_agents.task.plan import Plan

Memory = dict[str, np.ndarray]


class Planner(ABC):
    """Plans in ``model``, whose ``task`` holds the rewards. Options follow as keywords."""

    # The kind of model that it can plan in.
    needs: Any = Model
    continuous_actions = False
    # Whether soft plans carry a gradient. Without one, training searches over theta.
    differentiable = True
    # Whether plans allow for rewards that jump, and for episodes that end because of the state.
    handles_steps = follows_endings = True
    # Whether it plans over the observations that the data show. More are then gathered where its plans go.
    imagines = False
    # Whether it has a ``memory``.
    learns = False
    effort = Effort()
    # The agent sets it. A planner that draws random numbers gives the same plan for the same seed.
    seed = 0

    def __init__(self, model: Any) -> None:
        self.model, self.task = model, model.task

    @classmethod  # noqa: B027
    def check(cls, **options: Any) -> None:
        """Refuse bad options before any data are gathered."""

    @abstractmethod
    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> Plan:
        """The policies for models ``thetas`` (C, P) and preferences ``weights`` (W, K).

        :param temperatures: (W,) for soft policies, in units of return; None for the deployed ones.
        """

    def drafts(self, thetas: Tensor, weights: np.ndarray, played: np.ndarray, rough: bool) -> Iterator[Plan]:
        """Ever better plans to gather data with, at the preferences ``played``. The last is the deployed one.

        :param weights: all the preferences that matter.
        :param rough: whether to offer a cheaper plan first.
        """
        yield self.plan(thetas, played)

    # The rest serves a planner that learns, and carries what it has learned from one model to the next.

    def begin(self, thetas: Tensor, weights: np.ndarray) -> None:  # noqa: B027
        """Chains (C, P) are about to move in small steps, and to be planned for some of ``weights``."""

    def follow(self, thetas: Tensor) -> None:  # noqa: B027
        """The chains have moved to ``thetas`` (C, P)."""

    def pace(self, remaining: float) -> float:
        """The share of the model's usual step that it can follow, with this share of a descent left."""
        return 1.0

    def memory(self, theta: np.ndarray) -> Memory:
        """What it needs, besides ``theta`` (P,), to act again as it does now in that model."""
        return {}

    def recall(self, memory: Memory) -> None:  # noqa: B027
        """Take back what ``memory`` gave."""

"""Exact planning in a finite model."""

from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents import tabular
from rdf_agents.effort import Effort
from rdf_agents.models import FiniteModel
from rdf_agents.planners.base import Planner
from rdf_agents.task.plan import TablePlan

# A learned model need not end, so an undiscounted task is planned with this discount.
MAX_GAMMA = 1 - 1e-6


class ValueIteration(Planner):
    """Solves the model's Bellman equation, by policy iteration."""

    needs = FiniteModel

    def __init__(self, model: FiniteModel) -> None:
        super().__init__(model)
        task = model.task
        self.gamma = min(task.gamma, MAX_GAMMA)
        self.limits: dict[str, Any] = {
            "action_mask": None if task.action_mask.all() else task.action_mask,
            "terminal": task.terminal if task.terminal.any() else None,
        }
        # Entropy would otherwise pay a soft policy for long episodes and for states with many actions.
        self._entropy = np.log(task.action_mask.sum(axis=1, keepdims=True))
        self._last: Any = None
        if len(model.theta) > 500_000:
            # An update takes a good part of a second, and so flexible a model has little to gain.
            self.effort = Effort(updates=40, chains=1, batch=4, pool=11, period=10)
        elif max(task.action_mask.size, len(model.theta) / 8) > 2000:
            self.effort = Effort(updates=240, chains=2, batch=4, pool=21, period=10)
        elif task.action_mask.size > 150:
            self.effort = Effort(updates=400, chains=4, period=10)

    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> TablePlan:
        if temperatures is None:
            solution = self.solve(self.model(thetas), self.task.rewards(weights), 0.0, None, 1e-8)
        else:
            rewards = self.task.rewards(weights / temperatures[:, None]) - self._entropy
            warm = self._last is not None and self._last.shape[:2] == (len(thetas), len(weights))
            units = self.model.tensor(temperatures[:, None])
            # The values are in units of the temperature, so a thousandth of one is close enough.
            solution = self.solve(
                self.model(thetas), rewards, 1.0, self._last / units if warm else None, 1e-3
            )
            self._last = solution.values.detach() * units
        return TablePlan(solution.q_values, solution.policy)

    def solve(
        self, transitions: Any, rewards: np.ndarray, temperature: float, init: Any, tol: float
    ) -> tabular.Solution:
        return tabular.solve(transitions, rewards, self.gamma, temperature, init, tol, **self.limits)

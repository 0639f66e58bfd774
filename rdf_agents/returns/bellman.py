"""Bellman errors, negated so that training can raise them as it does returns."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rdf_agents import tabular
from rdf_agents.returns.base import Returns
from rdf_agents.returns.exact import GRADIENT_TOL, ExactReturns
from rdf_agents.task.plan import Plan, TablePlan


class ValuedPlan(TablePlan):
    """A plan with its model's values (C, W, S), and their discounted expectation (C, W, S, A)."""

    def __init__(self, plan: TablePlan, values: Tensor, expected: Tensor) -> None:
        super().__init__(plan.table, plan.policy)
        self.values, self.expected = values, expected


class BellmanObjective(Returns):
    """Minus a Bellman error under the true transitions, at each preference.

    :param constrained: keep the return itself at the first preference, for RDF's constraint.
    """

    def __init__(self, exact: ExactReturns, constrained: bool) -> None:
        self.exact, self.constrained = exact, constrained
        self.counted = torch.from_numpy(exact.truth.action_mask & ~exact.truth.terminal[:, None])
        rows = exact.operator.graph(0).tocoo()
        places = torch.tensor(np.array(rows.coords))
        with torch.sparse.check_sparse_tensor_invariants():
            self.rows = torch.sparse_coo_tensor(places, torch.tensor(rows.data), rows.shape).coalesce()

    @abstractmethod
    def error(self, plan: Any, weights: np.ndarray, soft: bool) -> Tensor:
        """The error (C, W)."""

    def estimate(self, plan: Plan, weights: np.ndarray, soft: bool = True) -> Tensor:
        gains = -self.error(plan, weights, soft)
        if not self.constrained:
            return gains
        assert isinstance(plan, TablePlan)
        first = TablePlan(plan.table[:, :1], plan.policy[:, :1])
        kept = self.exact.estimate(first, weights[:1], GRADIENT_TOL if soft else 1e-7)
        return torch.cat([kept, gains[:, 1:]], 1)

    def score(self, plan: Plan, weights: np.ndarray) -> np.ndarray:
        return self.estimate(plan, weights, False).numpy(force=True)

    def scales(self, weights: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        return self.exact.scales(weights, fitted)

    def observations(self) -> np.ndarray:
        return self.exact.observations()

    def _expected(self, values: Tensor) -> Tensor:
        """The discounted true expectation (C, W, S, A) of the next state's ``values`` (C, W, S)."""
        expected = torch.sparse.mm(self.rows.to(values.device), values.flatten(0, 1).T)
        return self.exact.gamma * expected.T.reshape(*values.shape, -1)

    def _sizes(self, misses: Tensor) -> Tensor:
        """The sizes (C, W, pairs) of ``misses`` (C, W, S, A), where the action can be taken."""
        return misses[..., self.counted.to(misses.device)].abs()


class PolicyBellmanError(BellmanObjective):
    """Equation 2: the sum of ``|Q - BQ|``, where Q is the policy's true Q. It is 0 for an optimal policy."""

    def error(self, plan: TablePlan, weights: np.ndarray, soft: bool) -> Tensor:
        exact, rewards = self.exact, self.exact.truth.rewards(weights)
        values = tabular.evaluate(exact.operator, rewards, plan.policy, exact.gamma, terminal=exact.terminal)
        q_values = values.new_tensor(rewards) + self._expected(values)
        counted = self.counted.to(values.device)
        best = q_values.masked_fill(~counted, -torch.inf).amax(-1).where(counted.any(-1), 0)
        return self._sizes(self._expected(best - values)).sum(-1)

    def scales(self, weights: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        allowed = self.exact.truth.action_mask
        uniform = torch.tensor(np.tile(allowed / allowed.sum(1, keepdims=True), (1, len(weights), 1, 1)))
        scales = self.error(TablePlan(uniform, uniform), weights, False)[0].numpy()
        if self.constrained:
            scales[:1] = super().scales(weights[:1], fitted[:1])
        return scales


class ModelBellmanError(BellmanObjective):
    """Theorem 1's epsilon: the largest ``|Q - BQ|``, where Q is the model's own optimal Q."""

    def error(self, plan: ValuedPlan, weights: np.ndarray, soft: bool) -> Tensor:
        sizes = self._sizes(self._expected(plan.values) - plan.expected)
        # A maximum would give a gradient to one pair at a time.
        return sizes.norm(8, -1) if soft else sizes.amax(-1)

"""Returns in a finite problem whose transitions are known."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from rdf_agents import tabular
from rdf_agents.effort import Effort
from rdf_agents.returns.base import Evaluation, Returns
from rdf_agents.tabular.kernels import MAX_COMPILED_STATES
from rdf_agents.task import FiniteTask
from rdf_agents.task.plan import Plan, TablePlan

# A learned policy need not end, so an undiscounted task is scored with this discount.
MAX_GAMMA = 1 - 1e-10
# A step of training needs the direction of the gradient, not its digits.
GRADIENT_TOL = 1e-3


class ExactReturns(Returns):
    """One linear solve for each policy.

    :param truth: the rewards, start, terminal states and mask of the true problem.
    :param transitions: sparse (S * A, S).
    :param codes: (true states,), the position in the observation grid that each one shows.
    :param task: that of the plans.
    :param markov: whether the observation tells the true state.
    """

    # What reports on a model instead, where these transitions are only estimates.
    reporter: Returns | None = None

    def __init__(
        self, truth: FiniteTask, transitions: Any, codes: np.ndarray, task: Any, markov: bool = True
    ) -> None:
        self.truth, self.markov = truth, markov
        self.observed = None if np.array_equal(codes, task.codes) else task.states_at(codes)
        self.operator = operator_for(transitions)
        self.gamma = min(truth.gamma, MAX_GAMMA)
        self.terminal = truth.terminal if truth.terminal.any() else None

    def effort(self) -> Effort:
        large = self.operator.states > MAX_COMPILED_STATES
        return Effort(updates=240, chains=4, batch=4, pool=21, period=10) if large else Effort()

    def estimate(self, plan: Plan, weights: np.ndarray, tol: float = GRADIENT_TOL) -> Tensor:
        assert isinstance(plan, TablePlan)
        policy = plan.policy if self.observed is None else plan.policy[..., self.observed, :]
        rewards = self.truth.rewards(weights)
        values = tabular.evaluate(self.operator, rewards, policy, self.gamma, tol, terminal=self.terminal)
        return values @ torch.as_tensor(self.truth.start, device=values.device)

    def score(self, plan: Plan, weights: np.ndarray) -> np.ndarray:
        return self.estimate(plan, weights, 1e-7).numpy(force=True)

    def limits(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The returns (W,) of the random policy, and of the best one that sees the true state."""
        truth, rewards, allowed = self.truth, self.truth.rewards(weights), self.truth.action_mask
        uniform = allowed / allowed.sum(axis=1, keepdims=True)
        random = tabular.evaluate(self.operator, rewards, uniform, self.gamma, terminal=self.terminal)
        best = tabular.solve(self.operator, rewards, self.gamma, action_mask=allowed, terminal=self.terminal)
        return random @ truth.start, best.values @ truth.start

    def ceiling(self, weights: np.ndarray) -> np.ndarray:
        return self.limits(weights)[1]

    def scales(self, weights: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        random, best = self.limits(weights)
        return best - random

    def observations(self) -> np.ndarray:
        live = np.flatnonzero(~self.truth.terminal)
        return live if self.observed is None else self.observed[live]

    def report(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Evaluation:
        if self.reporter is not None:
            return self.reporter.report(plan, weights, mass)
        evaluation = super().report(plan, weights, mass)
        if self.markov:
            random, best = self.limits(weights[1:])
            matters = best - random > 1e-9 * np.abs(best)
            regret = np.divide(best - evaluation.returns, best - random, np.zeros(len(best)), where=matters)
            evaluation.optimum, evaluation.j_scaled = best, float(1 - regret @ mass[1:])
        return evaluation


def operator_for(transitions: sparse.csr_array) -> Any:
    """Transitions (S * A, S), prepared in whichever form is faster to solve."""
    states = transitions.shape[1]
    dense = states <= MAX_COMPILED_STATES or transitions.nnz > np.prod(transitions.shape) / 4
    return tabular.prepare(transitions.toarray().reshape(states, -1, states) if dense else transitions)


def frequencies(counts: sparse.csr_array) -> sparse.csr_array:
    """Counts (S * A, S) as transitions. A pair never tried stays where it is."""
    totals = counts.sum(axis=1)
    untried = np.flatnonzero(totals == 0)
    loops = (np.ones(len(untried)), (untried, untried // (counts.shape[0] // counts.shape[1])))
    return sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ counts + sparse.csr_array(
        loops, counts.shape
    )


def group_means(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The mean (size, K) of the ``values`` (N, K) in each of the ``groups`` (N,); 0 for an empty one."""
    totals = np.stack([np.bincount(groups, column, size) for column in values.T], axis=-1)
    return totals / np.maximum(np.bincount(groups, minlength=size), 1)[:, None]

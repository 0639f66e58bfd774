"""Torch gradients through the robust optimum of an sa-rectangular L1 or KL ball.

Nature's reply is optimal, so to first order it may be frozen. What remains is an ordinary problem under
the worst kernel, in which a change of the nominal acts as a change of reward.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse

from rdf_agents import tabular
from rdf_agents.robust.layout import block_diagonal
from rdf_agents.robust.problems import Batch
from rdf_agents.robust.results import RobustSolution
from rdf_agents.robust.sets.balls import Ball
from rdf_agents.robust.sets.base import UncertaintySet
from rdf_agents.robust.sets.kl import KLBall
from rdf_agents.robust.sets.l1 import L1Ball


def tensors(uncertainty: UncertaintySet, *others: Any) -> list[torch.Tensor]:
    nominal = uncertainty.tensor if isinstance(uncertainty, Ball) else None
    return [array for array in (*others, nominal) if isinstance(array, torch.Tensor)]


def wants_gradient(sources: list[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(source.requires_grad for source in sources)


def check_differentiable(uncertainty: UncertaintySet) -> None:
    if not (isinstance(uncertainty, (L1Ball, KLBall)) and uncertainty.rectangularity == "sa"):
        raise ValueError(
            "An input requires a gradient, which only an sa-rectangular L1Ball or KLBall can give. "
            "Detach it, or use torch.no_grad()."
        )


def nominal_slopes(nature: Any, sign: float) -> np.ndarray:
    """The derivative (N * S * A, S) of each row's mean outcome for the nominal, at nature's last reply."""
    layout, slopes = nature.layout, sign * nature.slopes()
    # The ball scales its nominal to sum to 1, which cancels any constant in a row.
    return layout.matrix(slopes - layout.spread(layout.reduce(np.add, slopes * nature.centre))).toarray()


def attach(
    solution: RobustSolution,
    batch: Batch,
    rewards: Any,
    kernels: list[Any],
    slopes: list[np.ndarray],
    temperature: float,
) -> RobustSolution:
    """The solution as float64 tensors that depend on ``rewards`` and on the ball's nominal."""
    ball: Any = batch.uncertainty
    (states, actions), device = batch.allowed.shape, tensors(ball, rewards)[-1].device
    shape, count = (-1, len(batch.rewards), states, actions, states), solution.values.size // states

    def tensor(array: Any) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float64, device=device)

    worst = sparse.vstack(kernels, format="csr")
    if batch.next_rewards is None:
        income = tensor(rewards).expand(*batch.shape, states, actions)
    else:
        paid = tensor(rewards.toarray() if sparse.issparse(rewards) else rewards)
        income = (tensor(worst.toarray().reshape(shape)) * paid.reshape(shape[1:])).sum(-1)
    income = income.reshape(shape[:-1])
    if slopes:
        nominal = tensor(ball.tensor).reshape(-1, states, actions, states)
        change = nominal - nominal.detach()
        income = income + torch.einsum(
            "bwsat,bsat->bwsa", tensor(np.concatenate(slopes).reshape(shape)), change
        )
    # Each problem gets states of its own, so that one solve covers them all.
    frozen = tabular.solve(
        block_diagonal(worst.indptr, worst.indices, worst.data, count, states),
        income.reshape(-1, actions),
        batch.gamma,
        temperature,
        replace(solution, values=solution.values.ravel()),
        batch.tol,
        action_mask=np.tile(batch.allowed, (count, 1)),
        terminal=None if batch.live.all() else np.tile(~batch.live, count),
    )
    parts = {
        name: getattr(frozen, name).reshape(getattr(solution, name).shape)
        for name in ("values", "q_values", "policy")
    }
    return replace(solution, lower=parts["values"], upper=parts["values"], **parts)


def as_tensors(solution: RobustSolution, sources: list[torch.Tensor]) -> RobustSolution:
    """The solution's arrays on the device of the inputs, in single precision if they all are."""
    dtype = torch.float32 if all(source.dtype == torch.float32 for source in sources) else torch.float64
    names = ("values", "q_values", "policy", "lower", "upper")
    converted: dict[str, Any] = {
        name: torch.as_tensor(getattr(solution, name)).to(sources[-1].device, dtype) for name in names
    }
    return replace(solution, **converted)

"""``solve`` and ``evaluate``."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rdf_agents.tabular import bellman, inputs, sweeps
from rdf_agents.tabular.backends import Array, to_numpy
from rdf_agents.tabular.endings import Endings, optimise_undiscounted
from rdf_agents.tabular.implicit import Optimum, PolicyValues, tensor_form
from rdf_agents.tabular.operators import Sparse
from rdf_gym.checks import check_count, check_number


@dataclass
class Solution:
    """An optimum: ``values`` (..., S), ``q_values`` (..., S, A) and the ``policy``'s probabilities.

    ``residual`` is the largest change in the last Bellman backup.
    """

    values: Array
    q_values: Array
    policy: Array
    residual: float
    iterations: int


def solve(
    transitions: Any,
    rewards: Any,
    gamma: float,
    temperature: float = 0.0,
    init: Solution | None = None,
    tol: float = 1e-6,
    *,
    action_mask: Any = None,
    terminal: Any = None,
    max_iterations: int | None = None,
) -> Solution:
    """The optimal values and policy for each reward. With torch input they are differentiable.

    :param transitions: dense (S, A, S), SciPy sparse (S * A, S), ``LowRank``, or from ``prepare``.
        A stack of models (B, S, A, S) solves every reward in each, and puts B first in the results.
    :param rewards: (S, A), or (W, S, A) for a batch.
    :param gamma: the discount. With 1, the result is the best policy among those that end.
    :param temperature: 0 for a greedy policy. Otherwise ``policy = softmax(q_values / temperature)``
        and ``values = temperature * logsumexp(q_values / temperature)``.
    :param init: an earlier solution to start from.
    :param tol: the largest error in the values, times the largest reward plus the temperature where that is
        below 1.
    :param action_mask: (S, A), true where the action is allowed. Others get Q = -inf.
    :param terminal: (S,), true in states that end the episode. Their value is 0.
    :param max_iterations: S + 1,000 by default.
    :raises ConvergenceError: if ``tol`` is not reached.
    """
    operator = inputs.prepare(transitions)
    rewards = inputs.per_action(operator, "rewards", rewards)
    shape = (*operator.stack, *rewards.shape)
    problems = inputs.pose(operator, rewards, shape, gamma, tol, terminal)
    temperature = check_number("temperature", temperature)
    limit = (
        operator.states + 1000 if max_iterations is None else check_count("max_iterations", max_iterations)
    )
    masked = inputs.masked_rewards(operator, problems, action_mask)

    if problems.gamma < 1:
        earlier = init.values if isinstance(init, Solution) else init
        first = inputs.first_values(operator.backend, problems, earlier, shape[:-1])
        head_start = not temperature and max_iterations is None
        if head_start and init is None and sweeps.worth_a_shortlist(operator):
            first = sweeps.shortlist(operator, problems, masked, limit)
        if head_start and isinstance(operator, Sparse) and len(masked) >= 4:
            result = sweeps.optimise_in_blocks(operator, problems, masked, first, limit)
        else:
            sweeping = operator.sweeps and problems.drift > 0
            result = bellman.optimise(operator, problems, masked, temperature, first, sweeping, limit)
    else:
        problems, result = optimise_undiscounted(operator, problems, masked, temperature, limit)
    *optimum, residual, iterations, settled = result
    if not settled:
        remedy = (
            "Raise max_iterations or tol" if iterations == limit else "Check rewards and init for extremes"
        )
        if problems.gamma == 1:
            remedy += ", or lower gamma: at 1 a loop can earn reward, or entropy, for ever"
        raise bellman.ConvergenceError(
            f"solve did not converge: the residual is {residual:.3g} after {iterations} iterations. {remedy}."
        )

    sources = (rewards, *_parts(transitions))
    if form := tensor_form(sources, shape):
        q_values, values, policy = Optimum.apply((operator, problems, optimum, temperature, form), *sources)
    else:
        q_values, values, policy = (to_numpy(part).reshape(shape[:-2] + part.shape[1:]) for part in optimum)
    return Solution(values, q_values, policy, residual, iterations)


def evaluate(
    transitions: Any, rewards: Any, policy: Any, gamma: float, tol: float = 1e-6, *, terminal: Any = None
) -> Array:
    """The values (..., S) of a policy. With torch input they are differentiable.

    ``policy`` holds probabilities (..., S, A), and broadcasts against ``rewards``. The other
    arguments are those of ``solve``. With ``gamma=1`` the policy must end from every state.
    """
    operator = inputs.prepare(transitions)
    rewards = inputs.per_action(operator, "rewards", rewards)
    policy = inputs.per_action(operator, "policy", policy)
    shape = (*operator.stack, *_joint_shape(tuple(rewards.shape), tuple(policy.shape)))
    problems = inputs.pose(operator, rewards, shape, gamma, tol, terminal)
    probabilities = inputs.batched(operator, inputs.distributions(operator.backend, "policy", policy), shape)
    if problems.gamma == 1:
        problems = Endings(operator, problems, probabilities > 0).problems
    values, system = bellman.policy_values(operator, problems, probabilities)

    sources = (policy, rewards, *_parts(transitions))
    if form := tensor_form(sources, shape):
        return PolicyValues.apply((operator, problems, system, probabilities, values, form), *sources)
    return to_numpy(values).reshape(shape[:-1])


def _parts(transitions: Any) -> tuple[Any, ...]:
    if isinstance(transitions, inputs.SomeRows):
        return (transitions.rows,)
    return tuple(transitions) if isinstance(transitions, inputs.LowRank) else (transitions,)


def _joint_shape(rewards: tuple[int, ...], policy: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return rewards if rewards == policy else np.broadcast_shapes(rewards, policy)
    except ValueError:
        raise ValueError(
            f"rewards has shape {rewards} and policy {policy}; pass one policy, or one for each reward."
        ) from None

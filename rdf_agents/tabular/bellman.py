"""The Bellman equations of a batch of problems: their fixed points and their adjoints.

The algorithms are written once, over an operator's backup and linear solve. They run on NumPy, on
torch and compiled by numba, so they keep to what all three understand.
"""

import math
from typing import Any, NamedTuple

from rdf_agents.tabular.backends import Array
from rdf_agents.tabular.fused import fusible, helper
from rdf_agents.tabular.linear import ROUNDING
from rdf_agents.tabular.operators import Operator


class ConvergenceError(RuntimeError):
    """A solve did not reach its tolerance."""


class Problems(NamedTuple):
    """N problems over one operator."""

    # (N, S, A), zero in terminal states.
    rewards: Array
    # (N,), each problem's largest reward.
    scale: Array
    # (N, S), 0 in terminal states and 1 elsewhere.
    live: Array
    gamma: float
    # What a constant added to one step adds to all later ones; 0 where episodes end, since it varies.
    drift: float
    # The residual that bounds the error in the values by the caller's tolerance.
    accuracy: float


@helper
def threshold(accuracy: float, scale: Array) -> Array:
    """The residual (N,) at which to stop. It shrinks with small rewards, or zero values would pass."""
    # No rewards at all would ask for a residual of exactly zero.
    scale = scale + (scale == 0)
    return accuracy * scale / (1 + scale)


@helper
def policy_system(operator: Operator, problems: Problems, policy: Array) -> Any:
    return operator.system(operator.backend.spread(policy, problems.gamma * problems.live), problems.drift)


@helper
def occupancy(operator: Operator, problems: Problems, system: Any, source: Array) -> Array:
    """The discounted visits (N, S) to live states that start from ``source`` (N, S)."""
    tolerance = problems.accuracy * operator.backend.largest(source)
    return operator.solve(system, source, tolerance, True) * problems.live


@fusible
def optimise(
    operator: Operator,
    problems: Problems,
    rewards: Array,
    temperature: float,
    values: Array,
    sweeping: bool,
    max_iterations: int,
) -> tuple[Array, Array, Array, float, int, bool]:
    """Q-values, values and policy at the fixed point; the residual, the iterations, and whether it settled.

    This is policy iteration, which is Newton's method, so a warm start needs few steps.

    :param rewards: those of ``problems``, with minus infinity for masked actions.
    :param sweeping: begin with plain sweeps, and keep to them while they beat a linear solve.
    """
    backend, scale = operator.backend, problems.scale + temperature
    enough = threshold(problems.accuracy, scale)
    # A loose solve could make an undiscounted policy one that never ends.
    looseness = 0.1 if problems.gamma < 1 else 0.0
    iteration, span, least, system = 0, math.inf, math.inf, None
    while True:
        iteration += 1
        expected = operator.expect(values)
        q_values, improved, policy = backend.choose(
            expected, rewards, problems.live, problems.gamma, temperature
        )
        change = backend.add(improved, values, -1.0)
        residual, size = backend.largest(change), backend.largest(values)
        # Rounding bounds the residual from below, but must not excuse values that have run away.
        settled = ((residual <= enough) | ((residual <= ROUNDING * size) & (residual <= 1e-3 * scale))).all()
        worst = float(residual.max())
        if settled or worst == math.inf or iteration == max_iterations:
            return q_values, improved, policy, worst, iteration, bool(settled)
        if sweeping:
            previous = span
            values, span = backend.recentre(improved, change, problems.drift)
            if span <= 2 * enough.min():
                # What is left is a constant, which moves every Q-value alike.
                shift = (values - improved).reshape(len(values), -1, 1)
                return q_values + shift, values, policy, span / 2, iteration, True
            sweeping = span < 0.6 * previous
        else:
            # After so good a step a soft policy has hardly moved, and the last one's system will do.
            if system is None or not (temperature > 0 and problems.gamma < 1 and worst < least / 100):
                system = policy_system(operator, problems, policy)
            least = min(least, worst)
            step = operator.solve(system, change, backend.add(enough / 2, residual, looseness), False)
            values = backend.add(values, step, 1.0)
            looseness *= 0.9


@fusible
def policy_values(operator: Operator, problems: Problems, policy: Array) -> tuple[Array, Any]:
    """The values (N, S) of a policy (N, S, A), and its linear system."""
    system = policy_system(operator, problems, policy)
    rewards = operator.backend.weigh(policy, problems.rewards)
    return operator.solve(system, rewards, threshold(problems.accuracy / 2, problems.scale), False), system


@fusible
def policy_values_adjoint(
    operator: Operator, problems: Problems, system: Any, values: Array, for_values: Array
) -> tuple[Array, Array]:
    """The visits (N, S) that weigh each state's reward, and the gradient (N, S, A) for the policy."""
    visits = occupancy(operator, problems, system, for_values)
    q_values = operator.backend.add(problems.rewards, operator.expect(values), problems.gamma)
    return visits, operator.backend.spread(q_values, visits)


@fusible
def optimum_adjoint(
    operator: Operator,
    problems: Problems,
    policy: Array,
    sharpness: float,
    for_q: Array,
    for_values: Array,
    for_policy: Array,
) -> Array:
    """The gradient (N, S, A) for the rewards, from those for the optimum's three parts.

    At the optimum a change of policy has no first-order effect on the values, so the policy is frozen.

    :param sharpness: one over the temperature, or 0 for a greedy policy.
    """
    backend = operator.backend
    direct = backend.choose_adjoint(policy, problems.live, sharpness, for_q, for_values, for_policy)
    arrivals = problems.gamma * operator.propagate(direct)
    visits = occupancy(operator, problems, policy_system(operator, problems, policy), arrivals)
    return backend.add(direct, backend.spread(policy, visits), 1.0)

"""Theorem 1 of Sharma et al.: how far a model's Q-values can lie from the true ones."""

from typing import Any, NamedTuple

import numpy as np

from rdf_agents.tabular.backends import to_numpy
from rdf_agents.tabular.inputs import prepare
from rdf_agents.tabular.interface import solve
from rdf_agents.tabular.operators import Operator
from rdf_gym.checks import check_number, finite_array


class Bounds(NamedTuple):
    """One number for each reward, (W,). Always ``gap <= bound <= loose_bound``."""

    # The largest change that one true Bellman backup makes to the model's optimal Q-values.
    bellman_error: np.ndarray
    # The largest difference between those Q-values and the true optimal ones.
    gap: np.ndarray
    # bellman_error / (1 - gamma): equations 9 and 11.
    bound: np.ndarray
    # gamma r_max / (1 - gamma)^2, which holds for any model: equation 10.
    loose_bound: np.ndarray


def q_bounds(
    transitions: Any, model: Any, rewards: Any, gamma: float, *, action_mask: Any = None, terminal: Any = None
) -> Bounds:
    """Theorem 1 for the true ``transitions`` and a ``model`` of them. Arguments are as in ``solve``.

    The theorem takes rewards in [0, r_max]. A shift changes no gap, so r_max here is their range.
    """
    if check_number("gamma", gamma, 0, 1) == 1:
        raise ValueError("gamma is 1, and the bounds divide by 1 - gamma; pass gamma < 1.")
    truth, model, rewards = prepare(transitions), prepare(model), finite_array("rewards", rewards)
    sizes = [(*operator.stack, operator.states, operator.actions) for operator in (truth, model)]
    if sizes[0] != sizes[1] or truth.stack:
        raise ValueError(
            f"transitions and model have the sizes {sizes}; pass one (states, actions) for both."
        )
    best, planned = (
        solve(operator, rewards, gamma, tol=1e-10, action_mask=action_mask, terminal=terminal)
        for operator in (truth, model)
    )
    ended = np.zeros(truth.states, bool) if terminal is None else np.asarray(terminal, bool)
    counted = np.isfinite(planned.q_values) & ~ended[:, None]

    def largest_miss(q_values: np.ndarray) -> np.ndarray:
        return np.abs(q_values - np.where(counted, planned.q_values, 0)).max(
            (-2, -1), where=counted, initial=0
        )

    error = largest_miss(backup(truth, rewards, planned.values, gamma))
    # An ended episode pays 0 for ever, which widens the range.
    least, most = (0, 0) if ended.any() else (np.inf, -np.inf)
    span = rewards.max((-2, -1), where=counted, initial=most) - rewards.min(
        (-2, -1), where=counted, initial=least
    )
    return Bounds(error, largest_miss(best.q_values), error / (1 - gamma), gamma * span / (1 - gamma) ** 2)


def backup(operator: Operator, rewards: np.ndarray, values: np.ndarray, gamma: float) -> np.ndarray:
    """The Q-values (..., S, A) of taking each action once, and then getting ``values`` (..., S)."""
    expected = operator.expect(operator.backend.array(values.reshape(-1, operator.states)))
    return rewards + gamma * to_numpy(expected).reshape(rewards.shape)

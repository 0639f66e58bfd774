"""Check the caller's arrays and put them in the form that the solver needs."""

from typing import Any, NamedTuple

import numpy as np
import torch

from rdf_agents.tabular.backends import COMPILED, Array, Backend, Batched, to_numpy
from rdf_agents.tabular.bellman import Problems
from rdf_agents.tabular.kernels import MAX_COMPILED_STATES
from rdf_agents.tabular.operators import Dense, Factored, Listed, Operator, Sparse
from rdf_gym import checks

ARRAYS = (np.ndarray, torch.Tensor)


class LowRank(NamedTuple):
    """Transitions ``weights @ factors`` that are never multiplied out.

    ``weights`` (S, A, R) mixes R distributions over the next state, the rows of ``factors`` (R, S).
    """

    weights: Any
    factors: Any


class SomeRows(NamedTuple):
    """The ``rows`` (M, S) of the ``pairs`` (M,) that a mask allows, each ``state * actions + action``."""

    rows: Any
    pairs: np.ndarray
    actions: int


def prepare(transitions: Any) -> Operator:
    """Check transitions once, for many calls of ``solve`` or ``evaluate``. No gradient reaches them."""
    if type(transitions) in ARRAYS:
        return _dense(transitions)
    if isinstance(transitions, Operator):
        return transitions
    if checks.is_sparse(transitions):
        return Sparse(checks.sparse_transitions(transitions))
    if isinstance(transitions, SomeRows):
        batched_backend = Batched(transitions.rows.device)
        return Listed(
            batched_backend, distributions(batched_backend, "rows", transitions.rows), *transitions[1:]
        )
    if isinstance(transitions, LowRank):
        weights, factors = as_array("weights", transitions.weights), as_array("factors", transitions.factors)
        shape = tuple(weights.shape)
        if len(shape) not in (3, 4) or 0 in shape or factors.shape != (*shape[:-3], shape[-1], shape[-3]):
            raise ValueError(
                f"weights and factors have shapes {shape} and {tuple(factors.shape)}; "
                "pass (states, actions, rank) and (rank, states)."
            )
        backend = _backend(weights, shape[-3])
        return Factored(
            backend, distributions(backend, "weights", weights), distributions(backend, "factors", factors)
        )
    return _dense(as_array("transitions", transitions))


def _dense(dense: Array) -> Dense:
    shape = tuple(dense.shape)
    states, _ = checks.transition_shape(shape[1:] if len(shape) == 4 else shape, sparse=False)
    backend = _backend(dense, states)
    return Dense(backend, distributions(backend, "transitions", dense))


def as_array(name: str, values: Any) -> Array:
    return values if isinstance(values, ARRAYS) else checks.float_array(name, values)


def distributions(backend: Backend, name: str, given: Array) -> Array:
    """The checked float64 form of an array whose last axis holds probabilities."""
    rows = backend.array(given)
    if not backend.are_distributions(rows, checks.SUM_TOLERANCE):
        checks.check_distributions(name, to_numpy(rows))
    # Single precision leaves sums off by 1e-7, which a discount near 1 would magnify.
    return rows if given.itemsize == 8 else rows / rows.sum(-1)[..., None]


def per_action(operator: Operator, name: str, values: Any) -> Array:
    """``values`` as an array whose last two axes are states and actions."""
    array = as_array(name, values)
    shape = tuple(array.shape)
    if shape[-2:] != (operator.states, operator.actions) or 0 in shape:
        size = f"{operator.states}, {operator.actions}"
        raise ValueError(
            f"{name} has shape {shape}; pass (states, actions) = ({size}) or (preferences, {size})."
        )
    return array


def batched(operator: Operator, array: Array, shape: tuple[int, ...]) -> Array:
    """A backend array repeated to ``shape`` (..., S, A), as (N, S, A)."""
    if array.shape != shape:
        array = array + operator.backend.zeros(shape)
    return array if len(shape) == 3 else array.reshape(-1, operator.states, operator.actions)


def pose(
    operator: Operator, rewards: Array, shape: tuple[int, ...], gamma: float, tol: float, terminal: Any
) -> Problems:
    """The problems for rewards that broadcast to ``shape`` (..., S, A)."""
    backend = operator.backend
    gamma, tol = checks.check_number("gamma", gamma, 0, 1), checks.check_number("tol", tol)
    rewards = backend.array(rewards)
    flat = batched(operator, rewards, shape)
    scale, finite, live = backend.survey(flat)
    if not finite:
        checks.finite_array("rewards", to_numpy(rewards))
    if terminal is not None:
        ended = backend.array(as_array("terminal", terminal))
        if ended.shape != (operator.states,):
            raise ValueError(f"terminal has shape {tuple(ended.shape)}; pass {operator.states} booleans.")
        live = live * (ended == 0)
        flat = backend.spread(flat, live)
    drift = gamma / (1 - gamma) if terminal is None and gamma < 1 else 0.0
    return Problems(flat, scale, live, gamma, drift, tol * max(1 - gamma, 1e-4))


def masked_rewards(operator: Operator, problems: Problems, action_mask: Any) -> Array:
    """The rewards (N, S, A), with minus infinity where the mask (S, A) forbids the action."""
    if action_mask is None:
        return problems.rewards
    allowed = checks.check_mask(
        to_numpy(as_array("action_mask", action_mask)), operator.states, operator.actions
    )
    return problems.rewards + operator.backend.array(np.where(allowed, 0, -np.inf))


def first_values(backend: Backend, problems: Problems, init: Any, shape: tuple[int, ...]) -> Array:
    """The values (N, S) to start from: zeros, or ``init``, which broadcasts to ``shape`` (..., S)."""
    if init is None:
        return backend.zeros(problems.live.shape)
    values = backend.array(init)
    if values.shape != shape[len(shape) - values.ndim :]:
        raise ValueError(f"init has values of shape {tuple(values.shape)}; pass a solution of shape {shape}.")
    if problems.drift and values.shape == problems.live.shape:
        return values
    return (values * problems.live.reshape(shape)).reshape(problems.live.shape)


def _backend(array: Array, states: int) -> Backend:
    if isinstance(array, torch.Tensor) and not array.is_cpu:
        return Batched(array.device)
    return COMPILED if states <= MAX_COMPILED_STATES else Batched("cpu")

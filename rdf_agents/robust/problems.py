"""Check the caller's problem and split a batch into games."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rdf_agents.robust.iteration import Game
from rdf_agents.robust.layout import read_alike
from rdf_agents.robust.sets.base import NextRewards, UncertaintySet
from rdf_agents.robust.sets.rows import RowSet
from rdf_agents.tabular.backends import to_numpy
from rdf_gym import checks

# Small problems are solved side by side, up to this many entries at a time.
_ENTRIES_AT_ONCE = 2**18


class Part(NamedTuple):
    """Some of a batch's problems, as one game."""

    uncertainty: UncertaintySet
    game: Game
    # (N,), the problems' places in the flattened batch.
    places: np.ndarray
    # As nature sees them.
    next_rewards: NextRewards


@dataclass(frozen=True)
class Batch:
    """One set, or a stack of B, with W rewards."""

    uncertainty: UncertaintySet
    # () or (W,), as the caller sees it.
    preferences: tuple[int, ...]
    # (W, S, A). Zero where the rewards depend on the next state; ``next_rewards`` then lists them.
    rewards: np.ndarray
    next_rewards: list[Any] | None
    # (W,), the largest reward in size.
    scale: np.ndarray
    # (S, A) and (S,), booleans.
    allowed: np.ndarray
    live: np.ndarray
    gamma: float
    sign: float
    tol: float
    max_iterations: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.uncertainty.stack + self.preferences

    def is_exact(self, uncertainty: UncertaintySet) -> bool:
        """Whether the structure of a set makes dynamic programming exact for these rewards."""
        if self.next_rewards is None:
            return uncertainty.is_weakly_tractable()
        return bool(uncertainty.is_rectangular("s" if uncertainty.convex else "sa"))

    def widened(self, preferences: tuple[int, ...]) -> "Batch":
        """The rewards repeated for each of several policies."""
        picks = np.arange(math.prod(preferences)) % len(self.rewards)
        next_rewards = self.next_rewards and [self.next_rewards[pick] for pick in picks]
        repeated: dict[str, Any] = {
            "rewards": self.rewards[picks],
            "scale": self.scale[picks],
            "next_rewards": next_rewards,
        }
        return replace(self, preferences=preferences, **repeated)

    def parts(self) -> Iterator[Part]:
        whole, count, step = self.uncertainty, math.prod(self.shape), 1
        if isinstance(whole, RowSet) and self.next_rewards is None and whole.is_rectangular("s"):
            step = max(1, _ENTRIES_AT_ONCE * whole.layout.copies // len(whole.layout.indices))
        for first in range(0, count, step):
            places = np.arange(first, min(first + step, count))
            yield self.part(
                whole.select(places // len(self.rewards)) if isinstance(whole, RowSet) else whole, places
            )

    def part(self, uncertainty: UncertaintySet, places: np.ndarray) -> Part:
        preferences = places % len(self.rewards)
        next_rewards = self.next_rewards and self.sign * self.next_rewards[preferences[0]]
        rewards = np.where(self.allowed, self.rewards[preferences] * self.live[:, None], -np.inf)
        # Half of the tolerance is left for comparing two bounds. It shrinks with small rewards.
        scale = self.scale[preferences]
        accuracy = np.maximum(
            self.tol * (1 - self.gamma) / 2 * np.where(scale > 0, np.minimum(scale, 1), 1), 1e-280
        )
        game = Game(
            uncertainty.nature(next_rewards),
            rewards.reshape(-1, uncertainty.actions),
            np.tile(self.live.astype(np.float64), (len(places), 1)),
            self.gamma,
            self.sign,
            accuracy,
            self.max_iterations,
        )
        return Part(uncertainty, game, places, next_rewards)

    def per_state(self, name: str, given: Any) -> np.ndarray:
        """Finite numbers that broadcast to the batch's values, as (B * W, S); zeros for None."""
        shape = (*self.shape, self.uncertainty.states)
        array = np.zeros(shape) if given is None else checks.finite_array(name, to_numpy(given))
        if array.shape != shape[len(shape) - array.ndim :]:
            raise ValueError(f"{name} has values of shape {array.shape}; pass {shape}.")
        return (np.broadcast_to(array, shape) * self.live).reshape(-1, shape[-1])

    def gather(self, pieces: list[np.ndarray], *axes: int) -> np.ndarray:
        """The parts' results as one array with the batch's leading axes."""
        return np.concatenate(pieces).reshape(self.shape + axes)


def pose(
    uncertainty: UncertaintySet,
    rewards: Any,
    gamma: float,
    *,
    next_state: bool | None = None,
    action_mask: Any = None,
    terminal: Any = None,
    nature: str = "min",
    tol: float = 1e-6,
    max_iterations: int | None = None,
) -> Batch:
    states, actions = uncertainty.states, uncertainty.actions
    if nature not in ("min", "max"):
        raise ValueError(f"nature is {nature!r}; pass 'min' for the worst case or 'max' for the best.")
    return Batch(
        uncertainty,
        *_read_rewards(rewards, states, actions, next_state),
        *read_rules(action_mask, terminal, states, actions),
        checks.check_number("gamma", gamma, 0, 1),
        1.0 if nature == "min" else -1.0,
        checks.check_number("tol", tol),
        states + 1000 if max_iterations is None else checks.check_count("max_iterations", max_iterations),
    )


def read_rules(action_mask: Any, terminal: Any, states: int, actions: int) -> tuple[np.ndarray, np.ndarray]:
    """The allowed actions (S, A) and the states (S,) that are not terminal."""
    ended = np.zeros(states) if terminal is None else checks.finite_array("terminal", to_numpy(terminal))
    if ended.shape != (states,):
        raise ValueError(f"terminal has shape {ended.shape}; pass {states} booleans.")
    if action_mask is None:
        return np.ones((states, actions), bool), ended == 0
    return checks.check_mask(to_numpy(action_mask), states, actions), ended == 0


def read_policy(batch: Batch, policy: Any) -> np.ndarray:
    """Checked probabilities (..., S, A), with zero rows in terminal states."""
    array = checks.finite_array("policy", to_numpy(policy))
    if array.shape[-2:] != batch.allowed.shape or not array.size:
        raise ValueError(
            f"policy has shape {array.shape}; pass probabilities of shape {batch.allowed.shape}."
        )
    checks.check_distributions("policy", array)
    array = array / array.sum(-1, keepdims=True) * batch.live[:, None]
    for *_, state, action in np.argwhere((array > 0) & ~batch.allowed)[:1]:
        raise ValueError(f"policy takes action {action} in state {state}, which action_mask forbids.")
    return array


def read_start(start: Any, states: int) -> np.ndarray:
    """The start distribution (S,); uniform for None."""
    array = np.full(states, 1 / states) if start is None else checks.finite_array("start", to_numpy(start))
    if array.shape != (states,):
        raise ValueError(f"start has shape {array.shape}; pass a probability for each of {states} states.")
    checks.check_distributions("start", array)
    return array / array.sum()


def _read_rewards(
    given: Any, states: int, actions: int, next_state: bool | None
) -> tuple[tuple[int, ...], np.ndarray, list[Any] | None, np.ndarray]:
    """The first four fields that follow the set in a ``Batch``."""
    pair, triple = (states, actions), (states, actions, states)
    if checks.is_sparse(given):
        matrix = read_alike("rewards", given, triple)
        return (), np.zeros((1, *pair)), [matrix], np.abs(matrix.data).max(initial=0, keepdims=True)
    array = checks.finite_array("rewards", to_numpy(given))
    by_pair = array.ndim in (2, 3) and array.shape[-2:] == pair and not next_state
    by_triple = array.ndim in (3, 4) and array.shape[-3:] == triple and (next_state is None or next_state)
    if not (by_pair or by_triple) or not array.size:
        raise ValueError(
            f"rewards has shape {array.shape}; pass (states, actions) = {pair}, or {triple} if they "
            "depend on the next state. Either may have a leading axis of preferences."
        )
    if by_pair and by_triple:
        warnings.warn(
            f"rewards of shape {array.shape} is read as (preferences, states, actions). Pass "
            "next_state=False to confirm that, or next_state=True for (states, actions, next states).",
            stacklevel=4,
        )
    preferences = array.shape[: -2 if by_pair else -3]
    flat = array.reshape(math.prod(preferences), states * actions, -1)
    scale = np.abs(flat).max((1, 2))
    if by_pair:
        return preferences, flat.reshape(-1, *pair), None, scale
    return preferences, np.zeros((len(flat), *pair)), list(flat), scale

"""A finite task from samples: its states, rewards, endings and transition counts."""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse

from rdf_agents.returns.exact import frequencies, group_means
from rdf_agents.sources.base import Source
from rdf_agents.task import Counts, FiniteTask, Samples
from rdf_agents.task.finite import END, Grid


def tabulate(
    source: Source,
    gamma: float,
    samples: Samples,
    allowed: dict[int, Any] | None = None,
    support: float = 0.0,
) -> tuple[FiniteTask, Counts, sparse.csr_array]:
    """The task, the counts, and the observed frequencies (S * A, S). Plans keep to the actions sampled.

    :param samples: with positions in the observation grid for observations.
    :param allowed: the mask (A,) at each position that has one.
    :param support: the share of a state's samples that an action needs.
    """
    grid, actions = Grid.of(source.observation_space), int(source.action_space.n)
    assert grid is not None
    if source.sampled is None:
        source.sampled = samples
    codes, terminal, successors = _states(source, grid, samples)
    states, size = codes.searchsorted(samples.observation), len(codes)
    pairs = states * actions + samples.action
    counts = sparse.coo_array((np.ones(len(pairs)), (pairs, successors)), (size * actions, size)).tocsr()
    tried = counts.sum(axis=1).reshape(size, actions)
    of_state = np.where(
        tried.any(1)[:, None], group_means(states, samples.bases, size), samples.bases.mean(0)
    )
    of_pair = group_means(pairs, samples.bases, tried.size).reshape(size, actions, -1)
    legal = np.ones(tried.shape, bool)
    for code, row in (allowed or {}).items():
        legal[codes.searchsorted(code)] = row
    mask = legal & (tried > 0) & (tried >= support * tried.sum(axis=1, keepdims=True))
    # Where that leaves no action, take the state's commonest, or else the commonest of all.
    commonest = np.where(legal, tried + tried.sum(0) / (1 + tried.sum()), -1).argmax(1)
    mask[np.arange(size), commonest] |= ~mask.any(axis=1)
    first = states[samples.step == 0]
    task = FiniteTask(
        **source.basics(gamma),
        codes=codes,
        state_names=_names(source, grid, codes, terminal),
        reward_bases=np.where(tried[..., None] > 0, of_pair, of_state[:, None]) * ~terminal[:, None, None],
        start=np.bincount(first, minlength=size) / len(first),
        terminal=terminal,
        action_mask=mask,
        visits=tried,
    )
    entries = counts.tocoo()
    return task, Counts(entries.row, entries.col, entries.data), frequencies(counts)


def _states(source: Source, grid: Grid, samples: Samples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The states' codes (S,), which of them are terminal (S,), and each sample's next state (N,)."""
    live, ending = np.zeros((2, grid.size), bool)
    live[samples.observation] = live[samples.next_observation[~samples.terminated]] = True
    ending[samples.next_observation[samples.terminated]] = True
    # A product space is mostly observations that cannot happen.
    kept = live | ending | isinstance(source.observation_space, gym.spaces.Discrete)
    codes, terminal = np.flatnonzero(kept), (ending & ~live)[kept]
    # An observation that only sometimes ends the episode cannot be terminal itself.
    diverted = samples.terminated & live[samples.next_observation]
    if diverted.any() or not kept.all():
        codes, terminal = np.append(codes, END), np.append(terminal, ending.any())
    return codes, terminal, codes.searchsorted(np.where(diverted, END, samples.next_observation))


def _names(source: Source, grid: Grid, codes: np.ndarray, terminal: np.ndarray) -> tuple[str, ...]:
    if isinstance(source.observation_space, gym.spaces.Discrete):
        names = source.names("state_names", grid.size, "state")
    else:
        names = tuple(str(tuple(row)) for row in grid.observations(codes[codes != END]).tolist())
    return (*names, "end" if terminal[-1] else "unseen") if codes[-1] == END else names

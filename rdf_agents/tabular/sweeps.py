"""Head starts for greedy problems with many rewards, which need not be exact.

They only bring the values close. ``bellman.optimise`` checks them, and finishes what is left.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch

from rdf_agents.tabular import bellman
from rdf_agents.tabular.backends import Array, to_numpy
from rdf_agents.tabular.bellman import Problems
from rdf_agents.tabular.kernels import aligned, compiled
from rdf_agents.tabular.lanes import WIDTH, fill, load, maximum, minimum, store
from rdf_agents.tabular.operators import Dense, Listed, Operator, Sparse

# Sweeps between two extrapolations are twice WINDOW. After ROUNDS of them, factorising is the better bet.
WINDOW, ROUNDS = 8, 100
THREADED_ENTRIES = 20_000


def worth_a_shortlist(operator: Operator) -> bool:
    """Whether this is one large table in the main memory, so that reading it is most of the work."""
    return (
        isinstance(operator, Dense) and not operator.fused and operator.models == 1 and operator.rows.is_cpu
    )


def shortlist(operator: Any, problems: Problems, rewards: Array, limit: int) -> Array:
    """Values (N, S) nearer to the optimum: that among the actions which two backups leave in the running."""
    backend, live = operator.backend, problems.live
    first = live * rewards.amax(-1)
    q_values, second, _ = backend.choose(operator.expect(first), rewards, live, problems.gamma, 0.0)
    change = second - first
    reach = change.amax(-1, keepdim=True) - change.amin(-1, keepdim=True)
    kept = (q_values >= (q_values.amax(-1) - reach / 2)[..., None]).any(0)
    pairs = np.flatnonzero(to_numpy(kept))
    if 3 * len(pairs) > kept.numel():
        return backend.recentre(second, change, problems.drift)[0]
    listed = Listed(
        backend, operator.rows[0].index_select(0, torch.as_tensor(pairs)), pairs, operator.actions
    )
    rewards = rewards.masked_fill(~kept, -np.inf)
    return bellman.optimise(listed, problems, rewards, 0.0, second, problems.drift > 0, limit)[1]


def optimise_in_blocks(
    operator: Sparse, problems: Problems, rewards: np.ndarray, values: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int, bool]:
    """``bellman.optimise`` for WIDTH problems at a time, whose values fit the cache, on torch's threads."""
    rows, enough = operator.rows, bellman.threshold(problems.accuracy, problems.scale)
    optimum = np.empty(rewards.shape), np.empty(values.shape), np.empty(rewards.shape)

    def solve(start: int) -> tuple[float, int, bool]:
        part = slice(start, start + WIDTH)
        block = Problems(problems.rewards[part], problems.scale[part], problems.live[part], *problems[3:])
        paid, discounts = _across(rewards[part]), problems.gamma * problems.live[0]
        sweep = partial(_sweep, rows.indptr, rows.indices, rows.data, paid, discounts)
        found, settled = _shifted_sweeps(sweep, _across(values[part]), problems.drift, _across(enough[part]))
        if not settled:
            found = _ordered_sweeps(sweep, found, discounts.max(), _across(enough[part]))
        near = found.T[: len(block.scale)].copy()
        result = bellman.optimise(operator, block, rewards[part], 0.0, near, problems.drift > 0, limit)
        for whole, piece in zip(optimum, result, strict=False):
            whole[part] = piece
        return result[3:]

    with ThreadPoolExecutor(torch.get_num_threads() if rows.nnz > THREADED_ENTRIES else 1) as pool:
        residuals, iterations, settled = zip(*pool.map(solve, range(0, len(values), WIDTH)), strict=True)
    return *optimum, max(residuals), max(iterations), all(settled)


def _across(array: np.ndarray) -> np.ndarray:
    """Up to WIDTH problems (N, ...) as (..., WIDTH), with the last one repeated to fill the lanes."""
    result = aligned(array[0].size * WIDTH).reshape(*array.shape[1:], WIDTH)
    result[..., : len(array)], result[..., len(array) :] = np.moveaxis(array, 0, -1), array[-1][..., None]
    return result


def _shifted_sweeps(
    sweep: Any, values: np.ndarray, drift: float, enough: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Where the chain mixes fast, the error soon is a constant, and the midrange of the change reveals it."""
    if not drift:
        return values, False
    spare, widest = aligned(values.size).reshape(values.shape), np.inf
    while True:
        low, high = sweep(values, spare)
        values, spare, previous, widest = spare, values, widest, (high - low).max()
        settled = bool((high - low <= 2 * enough).all())
        if settled or not widest < 0.8 * previous:
            values += drift * (low + high) / 2
            return values, settled


def _ordered_sweeps(sweep: Any, values: np.ndarray, gamma: float, enough: np.ndarray) -> np.ndarray:
    """Gauss-Seidel sweeps. Their slow errors all fade at about one rate, so the rest is extrapolated."""
    for _ in range(ROUNDS):
        changes = []
        for _ in range(2):
            before = values.copy()
            for _ in range(WINDOW):
                low, high = sweep(values, values)
            if not (np.maximum(high, -low) > enough).any():
                return values
            changes.append(np.subtract(values, before, out=before))
        first, second = changes
        rate = np.einsum("sn,sn->n", second, first) / (np.einsum("sn,sn->n", first, first) + 1e-300)
        rate = rate.clip(0, gamma**WINDOW)
        values += second * (rate / (1 - rate))
    return values


@compiled
def _sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    values: np.ndarray,
    result: np.ndarray,
) -> np.ndarray:
    """Back up ``values`` (S, WIDTH) into ``result``, or in place. Gives the change's range (2, WIDTH)."""
    # Unsigned indices need no wraparound test.
    states, actions, one = np.uint64(rewards.shape[0]), np.uint64(rewards.shape[1]), np.uint64(1)
    low, high = fill(np.inf), fill(-np.inf)
    for state in range(states):
        best = fill(-np.inf)
        for row in range(state * actions, (state + one) * actions):
            expected = fill(0.0)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + one])):
                expected = expected + data[entry] * load(values, indices[entry])
            best = maximum(best, load(rewards, row) + discounts[state] * expected)
        change = best - load(values, state)
        low, high = minimum(low, change), maximum(high, change)
        store(result, state, best)
    extremes = np.empty((2, WIDTH))
    store(extremes, 0, low)
    store(extremes, 1, high)
    return extremes

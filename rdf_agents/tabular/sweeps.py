"""A head start for greedy sparse problems: value sweeps that serve all rewards in one pass over the matrix.

They only bring the values close. ``bellman.optimise`` checks them, and finishes what is left.
Here the problem axis comes last, so that each transition is one run of vector instructions.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import carray

from rdf_agents.tabular.kernels import compiled, scratch

# Sweeps between two extrapolations are twice WINDOW. After ROUNDS of them, factorising is the better bet.
WINDOW, ROUNDS = 8, 100
# Problems go in blocks that keep their values in the cache, and each block can have a thread.
BLOCK = 32
THREADED_ENTRIES = 20_000


def approach(
    rows: Any,
    rewards: np.ndarray,
    discounts: np.ndarray,
    drift: float,
    enough: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Values (N, S) nearer to the optimum, with a residual below ``enough`` (N,) if sweeps can get there.

    :param rows: CSR (S * A, S).
    :param rewards: (N, S, A).
    :param discounts: (S,), 0 in terminal states.
    """

    def solve(part: slice) -> np.ndarray:
        paid = np.ascontiguousarray(rewards[part].transpose(1, 2, 0))
        sweep = partial(_sweep, rows.indptr, rows.indices, rows.data, paid, discounts)
        found, settled = _shifted_sweeps(sweep, values[part].T.copy(), drift, enough[part])
        return (found if settled else _ordered_sweeps(sweep, found, discounts.max(), enough[part])).T

    threads = torch.get_num_threads() if rows.nnz > THREADED_ENTRIES else 1
    size = BLOCK if len(values) >= threads * BLOCK else BLOCK // 2
    parts = [slice(first, first + size) for first in range(0, len(values), size)]
    result = np.empty(values.shape)
    with ThreadPoolExecutor(threads) as pool:
        for part, found in zip(parts, pool.map(solve, parts), strict=True):
            result[part] = found
    return result


def _shifted_sweeps(
    sweep: Any, values: np.ndarray, drift: float, enough: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Where the chain mixes fast, the error soon is a constant, and the midrange of the change reveals it."""
    if not drift:
        return values, False
    spare, widest = np.empty(values.shape), np.inf
    while True:
        low, high = sweep(values, spare)
        values, spare, previous, widest = spare, values, widest, (high - low).max()
        settled = bool((high - low <= 2 * enough).all())
        if settled or not widest < 0.8 * previous:
            return values + drift * (low + high) / 2, settled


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
) -> tuple[np.ndarray, np.ndarray]:
    """Back up ``values`` (S, N) into ``result``, or in place. Gives the range (N,) of the change."""
    states, actions, size = rewards.shape[0], rewards.shape[1], np.uint64(rewards.shape[2])
    q, best, low, high = scratch(), scratch(), scratch(), scratch()
    for n in range(size):
        low[n], high[n] = np.inf, -np.inf
    for s in range(np.uint64(states)):
        for a in range(np.uint64(actions)):
            row = s * np.uint64(actions) + a
            last, discount = indptr[row + np.uint64(1)] - 1, discounts[s]
            # Four successors at a time, padded with zeros, so that the sum is stored a quarter as often.
            for e0 in range(indptr[row], last + 1, 4):
                e1, e2, e3 = min(e0 + 1, last), min(e0 + 2, last), min(e0 + 3, last)
                t0, t1 = np.uint64(indices[e0]), np.uint64(indices[e1])
                t2, t3 = np.uint64(indices[e2]), np.uint64(indices[e3])
                p0, p1 = discount * data[e0], discount * data[e1] * (e1 > e0)
                p2, p3 = discount * data[e2] * (e2 > e1), discount * data[e3] * (e3 > e2)
                if e0 == indptr[row]:
                    for n in range(size):
                        q[n] = (
                            rewards[s, a, n]
                            + p0 * values[t0, n]
                            + p1 * values[t1, n]
                            + p2 * values[t2, n]
                            + p3 * values[t3, n]
                        )
                else:
                    for n in range(size):
                        q[n] += (
                            p0 * values[t0, n] + p1 * values[t1, n] + p2 * values[t2, n] + p3 * values[t3, n]
                        )
            for n in range(size):
                best[n] = q[n] if a == 0 or q[n] > best[n] else best[n]
        for n in range(size):
            change = best[n] - values[s, n]
            low[n], high[n] = change if change < low[n] else low[n], change if change > high[n] else high[n]
        for n in range(size):
            result[s, n] = best[n]
    return carray(low, rewards.shape[2]).copy(), carray(high, rewards.shape[2]).copy()

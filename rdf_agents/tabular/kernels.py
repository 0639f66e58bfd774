"""Compiled inner loops, for problems where the cost of calling torch exceeds the arithmetic."""

import math

import numpy as np
from numba import njit

# An action this many temperatures below the best has no weight in float64.
NEGLIGIBLE = -40.0

# Reordered sums let the loops vectorise; infinities stay meaningful, since they mark masked actions.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@compiled
def choose(
    expected: np.ndarray, rewards: np.ndarray, live: np.ndarray, gamma: float, temperature: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Q-values (N, S, A), values (N, S) and policy (N, S, A). Overwrites ``expected`` (N, S, A)."""
    problems, states, actions = expected.shape
    q, values, policy = expected, np.empty((problems, states)), np.empty(expected.shape)
    sharpness = 1 / temperature
    for n in range(problems):
        for s in range(states):
            best, chosen, discount = -np.inf, 0, gamma * live[n, s]
            for a in range(actions):
                q[n, s, a] = value = rewards[n, s, a] + discount * expected[n, s, a]
                policy[n, s, a] = 0.0
                chosen = a if value > best else chosen
                best = max(best, value)
            policy[n, s, chosen] = total = 1.0
            if temperature > 0:
                for a in range(actions):
                    exponent = (q[n, s, a] - best) * sharpness
                    policy[n, s, a] = weight = math.exp(exponent) if exponent > NEGLIGIBLE else 0.0
                    total += weight
                total -= 1.0
                for a in range(actions):
                    policy[n, s, a] *= 1 / total
                best += temperature * math.log(total)
            values[n, s] = live[n, s] * best
    return q, values, policy


@compiled
def weigh(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum (N, S) over actions of the product of two (N, S, A) arrays."""
    result = np.empty(weights.shape[:2])
    for n in range(weights.shape[0]):
        for s in range(weights.shape[1]):
            total = 0.0
            for a in range(weights.shape[2]):
                total += weights[n, s, a] * values[n, s, a]
            result[n, s] = total
    return result


@compiled
def spread(weights: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Weights (N, S, A) times each state's amount (N, S)."""
    result = np.empty(weights.shape)
    for n in range(weights.shape[0]):
        for s in range(weights.shape[1]):
            for a in range(weights.shape[2]):
                result[n, s, a] = weights[n, s, a] * amounts[n, s]
    return result


@compiled
def largest(rows: np.ndarray) -> np.ndarray:
    """The largest magnitude (N,) in each of the rows (N, M); infinite where a row holds NaN."""
    # Magnitudes order as their bits do, and integer maxima vectorise.
    bits, result = rows.view(np.int64), np.empty(len(rows), np.int64)
    for n in range(len(rows)):
        top = 0
        for m in range(rows.shape[1]):
            top = max(top, bits[n, m] & 0x7FFFFFFFFFFFFFFF)
        result[n] = min(top, 0x7FF0000000000000)
    return result.view(np.float64)


@compiled
def recentre(values: np.ndarray, change: np.ndarray, drift: float) -> tuple[np.ndarray, float]:
    """Values (N, S) plus ``drift`` times the midrange of ``change``, and the widest range of ``change``."""
    result, widest = np.empty(values.shape), 0.0
    for n in range(len(values)):
        low = high = change[n, 0]
        for s in range(values.shape[1]):
            low, high = min(low, change[n, s]), max(high, change[n, s])
        for s in range(values.shape[1]):
            result[n, s] = values[n, s] + drift * (low + high) / 2
        widest = max(widest, high - low)
    return result, widest


@compiled
def are_distributions(entries: np.ndarray, width: int, tolerance: float) -> bool:
    """Whether each run of ``width`` among the flat ``entries`` is a probability distribution."""
    faults = 0
    for start in range(0, len(entries), width):
        total, magnitude = 0.0, 0.0
        for index in range(np.uint64(start), np.uint64(start + width)):
            total += entries[index]
            magnitude -= min(entries[index], 0.0)
        faults += not (abs(total - 1) <= tolerance and magnitude == 0)
    return faults == 0


@compiled
def lu_factor(rows: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """LU factors (N, S, S) of ``I - P_flow``, from transitions (B, S * A, S) and a flow (N, S, A).

    The matrix is diagonally dominant, so it needs no pivoting. The diagonal holds reciprocals.
    """
    problems, states, actions = flow.shape
    size = np.uint64(states)  # Unsigned indices need no wraparound test.
    factors = np.zeros((problems, states, states))
    for n in range(problems):
        lu, model = factors[n], rows[n // (problems // len(rows))]
        for s in range(states):
            for a in range(actions):
                weight = flow[n, s, a]
                if weight != 0:
                    for t in range(size):
                        lu[s, t] -= weight * model[s * actions + a, t]
            lu[s, s] += 1
            # Four pivots at a time, so that the row is loaded and stored a quarter as often.
            for k in range(0, s - 3, 4):
                k1, k2, k3 = k + 1, k + 2, k + 3
                f0 = lu[s, k] * lu[k, k]
                f1 = (lu[s, k1] - f0 * lu[k, k1]) * lu[k1, k1]
                f2 = (lu[s, k2] - f0 * lu[k, k2] - f1 * lu[k1, k2]) * lu[k2, k2]
                f3 = (lu[s, k3] - f0 * lu[k, k3] - f1 * lu[k1, k3] - f2 * lu[k2, k3]) * lu[k3, k3]
                lu[s, k], lu[s, k1], lu[s, k2], lu[s, k3] = f0, f1, f2, f3
                for t in range(np.uint64(k + 4), size):
                    lu[s, t] -= f0 * lu[k, t] + f1 * lu[k1, t] + f2 * lu[k2, t] + f3 * lu[k3, t]
            for k in range(s - s % 4, s):
                lu[s, k] = f0 = lu[s, k] * lu[k, k]
                for t in range(np.uint64(k + 1), size):
                    lu[s, t] -= f0 * lu[k, t]
            lu[s, s] = 1 / lu[s, s]
    return factors


@compiled
def lu_solve(lu: np.ndarray, right: np.ndarray, transpose: bool) -> np.ndarray:
    """The solutions (N, S) of the factored systems, or of their transposes."""
    x = right.copy()
    size, one = np.uint64(x.shape[1]), np.uint64(1)
    for n in range(len(x)):
        for s in range(size):
            if transpose:
                x[n, s] = known = x[n, s] * lu[n, s, s]
                for t in range(s + one, size):
                    x[n, t] -= lu[n, s, t] * known
            else:
                known = 0.0
                for t in range(s):
                    known += lu[n, s, t] * x[n, t]
                x[n, s] -= known
        for back in range(size):
            s = size - one - back
            if transpose:
                known = x[n, s]
                for t in range(s):
                    x[n, t] -= lu[n, s, t] * known
            else:
                known = 0.0
                for t in range(s + one, size):
                    known += lu[n, s, t] * x[n, t]
                x[n, s] = (x[n, s] - known) * lu[n, s, s]
    return x


@compiled
def sparse_follow(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    flow: np.ndarray,
    values: np.ndarray,
    transpose: bool,
) -> np.ndarray:
    """``P_flow @ values`` (N, S), or with the transpose, for CSR transitions. It skips actions not taken."""
    problems, states, actions = flow.shape
    result = np.zeros((problems, states))
    for n in range(problems):
        for s in range(states):
            for a in range(actions):
                if flow[n, s, a] != 0:
                    row = s * actions + a
                    entries = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
                    if transpose:
                        mass = flow[n, s, a] * values[n, s]
                        for entry in entries:
                            result[n, np.uint64(indices[entry])] += data[entry] * mass
                    else:
                        expected = 0.0
                        for entry in entries:
                            expected += data[entry] * values[n, np.uint64(indices[entry])]
                        result[n, s] += flow[n, s, a] * expected
    return result

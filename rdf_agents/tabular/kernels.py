"""Compiled inner loops, for problems where the cost of calling torch exceeds the arithmetic."""

import math

import numpy as np

from rdf_agents.tabular.lanes import WIDTH, fill, load, store
from rdf_gym.compiling import compiler

# An action this many temperatures below the best has no weight in float64.
NEGLIGIBLE = -40.0

# Up to this many states, compiled loops beat batched torch.
MAX_COMPILED_STATES = 128


# Reordered sums let the loops vectorise; infinities stay meaningful, since they mark masked actions.
compiled = compiler(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@compiled
def _exponentiate(exponents: np.ndarray) -> None:
    """``exp`` in place of numbers (M,) up to 0, within 1e-13. Unlike the C library's, it vectorises."""
    for index in range(len(exponents)):
        small, weight = exponents[index] / 256, 1.0
        for order in range(10, 0, -1):
            weight = 1 + weight * (small * (1 / order))
        for _ in range(8):
            weight *= weight
        exponents[index] = weight if exponents[index] > NEGLIGIBLE else 0.0


@compiled
def choose(
    expected: np.ndarray, rewards: np.ndarray, live: np.ndarray, gamma: float, temperature: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Q-values (N, S, A), values (N, S) and policy (N, S, A). Overwrites ``expected`` (N, S, A)."""
    q, values, policy = expected, np.full(live.shape, -np.inf), np.empty(expected.shape)
    states, actions, totals = np.uint64(q.shape[1]), np.uint64(q.shape[2]), np.empty(q.shape[1])
    sharpness = 1 / temperature
    # The loops over states come innermost, since they are long and free of dependence.
    for n in range(len(q)):
        for a in range(actions):
            for s in range(states):
                q[n, s, a] = value = rewards[n, s, a] + gamma * live[n, s] * q[n, s, a]
                values[n, s] = value if value > values[n, s] else values[n, s]
        totals[:] = 0.0
        if temperature > 0:
            for a in range(actions):
                for s in range(states):
                    policy[n, s, a] = (q[n, s, a] - values[n, s]) * sharpness
            _exponentiate(policy[n].reshape(-1))
        for a in range(actions):
            for s in range(states):
                if temperature == 0:
                    policy[n, s, a] = (q[n, s, a] == values[n, s]) * (1.0 - totals[s])
                totals[s] += policy[n, s, a]
        if temperature > 0:
            for s in range(states):
                values[n, s] += temperature * math.log(totals[s])
                totals[s] = 1 / totals[s]
            for a in range(actions):
                for s in range(states):
                    policy[n, s, a] *= totals[s]
        for s in range(states):
            values[n, s] *= live[n, s]
    return q, values, policy


@compiled
def weigh(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum (N, S) over actions of the product of two (N, S, A) arrays."""
    result = np.zeros(weights.shape[:2])
    for n in range(len(weights)):
        for a in range(np.uint64(weights.shape[2])):
            for s in range(np.uint64(weights.shape[1])):
                result[n, s] += weights[n, s, a] * values[n, s, a]
    return result


@compiled
def spread(weights: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Weights (N, S, A) times each state's amount (N, S)."""
    result = np.empty(weights.shape)
    for n in range(len(weights)):
        for a in range(np.uint64(weights.shape[2])):
            for s in range(np.uint64(weights.shape[1])):
                result[n, s, a] = weights[n, s, a] * amounts[n, s]
    return result


@compiled
def choose_adjoint(
    policy: np.ndarray,
    live: np.ndarray,
    sharpness: float,
    for_q: np.ndarray,
    for_values: np.ndarray,
    for_policy: np.ndarray,
) -> np.ndarray:
    """The gradient (N, S, A) for the Q-values, from those for all three results of ``choose``."""
    result, means = np.empty(policy.shape), weigh(policy, for_policy)
    for n in range(len(policy)):
        for a in range(np.uint64(policy.shape[2])):
            for s in range(np.uint64(policy.shape[1])):
                pull = for_values[n, s] + sharpness * (for_policy[n, s, a] - means[n, s])
                result[n, s, a] = live[n, s] * (for_q[n, s, a] + policy[n, s, a] * pull)
    return result


@compiled
def add(total: np.ndarray, part: np.ndarray, factor: float) -> np.ndarray:
    """``total + factor * part``, for arrays of one shape. Numba's own arithmetic is slow on short axes."""
    result, first, second = np.empty(total.size), total.reshape(-1), part.reshape(-1)
    for index in range(len(result)):
        result[index] = first[index] + factor * second[index]
    return result.reshape(total.shape)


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
def aligned(size: int) -> np.ndarray:
    """Room for ``size`` numbers that starts on a cache line, so that no lanes straddle two."""
    room = np.empty(size + WIDTH)
    start = -np.int64(room.ctypes.data) // 8 % WIDTH
    return room[start : start + size]


@compiled
def _pad(rows: np.ndarray, wider: np.ndarray) -> None:
    for row in range(len(rows)):
        store(wider, (row + 1) * wider.shape[1] // WIDTH - 1, fill(0.0))
        for column in range(np.uint64(rows.shape[1])):
            wider[row, column] = rows[row, column]


@compiled
def lu_factor(rows: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """LU factors of ``I - P_flow``, from transitions (B, S * A, S) and a flow (N, S, A).

    The matrix is diagonally dominant, so it needs no pivoting. The factors are (N, S, S), with rows
    padded to whole lanes, and their diagonal holds reciprocals.
    """
    problems, states, actions = flow.shape
    # Unsigned indices need no wraparound test.
    size, one, four, width = np.uint64(states), np.uint64(1), np.uint64(4), np.uint64(WIDTH)
    tiles = (size + width - one) // width
    padded = np.int64(tiles * width)
    factors = aligned(problems * states * padded).reshape(problems, states, padded)
    model = aligned(states * actions * padded).reshape(states * actions, padded)
    for n in range(problems):
        if n % (problems // len(rows)) == 0:
            _pad(rows[n // (problems // len(rows))], model)
        lu = factors[n]
        for s in range(size):
            for tile in range(tiles):
                total = fill(0.0)
                for a in range(np.uint64(actions)):
                    total = total - flow[n, s, a] * load(model, (s * np.uint64(actions) + a) * tiles + tile)
                store(lu, s * tiles + tile, total)
    # Four pivots at a time, so that the rows below are loaded and stored a quarter as often.
    for n in range(problems):
        lu = factors[n]
        for block in range((size + four - one) // four):
            k0, end = block * four, min(block * four + four, size)
            for k in range(k0, end):
                lu[k, k] = pivot = 1 / (lu[k, k] + 1)
                for s in range(k + one, end):
                    lu[s, k] = f0 = lu[s, k] * pivot
                    for t in range(k + one, size):
                        lu[s, t] -= f0 * lu[k, t]
            k1, k2, k3 = k0 + one, k0 + one + one, end - one
            for s in range(end, size):
                f0 = lu[s, k0] * lu[k0, k0]
                f1 = (lu[s, k1] - f0 * lu[k0, k1]) * lu[k1, k1]
                f2 = (lu[s, k2] - f0 * lu[k0, k2] - f1 * lu[k1, k2]) * lu[k2, k2]
                f3 = (lu[s, k3] - f0 * lu[k0, k3] - f1 * lu[k1, k3] - f2 * lu[k2, k3]) * lu[k3, k3]
                for tile in range(end // width, tiles):
                    first = f0 * load(lu, k0 * tiles + tile) + f1 * load(lu, k1 * tiles + tile)
                    second = f2 * load(lu, k2 * tiles + tile) + f3 * load(lu, k3 * tiles + tile)
                    store(lu, s * tiles + tile, load(lu, s * tiles + tile) - first - second)
                # The first tile may reach back over these four columns, but no further.
                lu[s, k0], lu[s, k1], lu[s, k2], lu[s, k3] = f0, f1, f2, f3
    return factors


@compiled
def lu_solve(lu: np.ndarray, right: np.ndarray, transpose: bool) -> np.ndarray:
    """The solutions (N, S) of the factored systems, or of their transposes."""
    x = right.copy()
    size, one = np.uint64(x.shape[1]), np.uint64(1)
    # Each step waits for the last of its own problem, so the problems take turns.
    for s in range(size):
        for n in range(len(x)):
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
        s = size - one - back  # type: ignore[assignment]
        for n in range(len(x)):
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


@compiled
def survey(rewards: np.ndarray) -> tuple[np.ndarray, bool, np.ndarray]:
    """Each problem's largest reward (N,), whether all are finite, and ones (N, S), from rewards (N, S, A)."""
    scale = largest(rewards.reshape(len(rewards), -1))
    return scale, scale.max() < np.inf, np.ones(rewards.shape[:2])

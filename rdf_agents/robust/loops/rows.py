"""Loops that every set shares."""

import numpy as np

from rdf_agents.tabular.kernels import compiled

# Insertion sort gives up on a row after this many shifts per entry.
_PATIENCE = 16


@compiled
def gather(
    indptr: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    bonus: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each entry's next value, from ``values`` (N, S), plus its ``bonus`` unless that is empty."""
    rows_per_copy = np.uint32((len(indptr) - 1) // len(values))
    for row in rows:
        copy = row // rows_per_copy
        for entry in range(indptr[row], indptr[row + 1]):
            out[entry] = values[copy, indices[entry]]
        if len(bonus):
            for entry in range(indptr[row], indptr[row + 1]):
                out[entry] += bonus[entry]


@compiled
def expect(indptr: np.ndarray, rows: np.ndarray, kernel: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The mean outcome of every row; zero in rows that are not listed."""
    means = np.zeros(len(indptr) - 1)
    for row in rows:
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += kernel[entry] * outcomes[entry]
        means[row] = total
    return means


@compiled
def sort(indptr: np.ndarray, rows: np.ndarray, keys: np.ndarray, order: np.ndarray) -> None:
    """Rearrange ``order`` so that each row's entries rise by key. A nearly sorted row takes linear time."""
    earlier, earlier_size = 0, 0
    for row in rows:
        start, size = int(np.int64(indptr[row])), int(np.int64(indptr[row + 1] - indptr[row]))
        gap, patience, borrow = 1, _PATIENCE * size, size == earlier_size
        while gap:
            for position in range(start + gap, start + size):
                entry, hole = order[np.uint64(position)], position
                key = keys[entry]
                while hole >= start + gap and keys[order[np.uint64(hole - gap)]] > key:
                    order[np.uint64(hole)] = order[np.uint64(hole - gap)]
                    hole -= gap
                order[np.uint64(hole)] = entry
                patience -= position - hole
                if patience < 0:
                    break
            if patience >= 0:
                gap //= 3
            elif borrow:
                # Dense rows all sort alike, so try the order of the row before.
                for offset in range(size):
                    order[start + offset] = order[earlier + offset] + (start - earlier)
                patience, borrow = size, False
            else:
                # Shell sort, with the gaps ..., 40, 13, 4, 1.
                patience = 1 << 62
                while 9 * gap < size:
                    gap = 3 * gap + 1
        earlier, earlier_size = start, size


@compiled
def pour(
    indptr: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    floor: np.ndarray,
    room: np.ndarray,
    amounts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Pour each row's amount into its entries in ``order``, on top of ``floor``, until ``room`` is full."""
    for row in rows:
        left = amounts[row]
        for position in range(indptr[row], indptr[row + 1]):
            entry = order[position]
            poured = min(left, room[entry])
            out[entry] = floor[entry] + poured
            left -= poured


@compiled
def mix_actions(
    indptr: np.ndarray, indices: np.ndarray, kernel: np.ndarray, flow: np.ndarray, columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The CSR arrays of each state's rows, summed with the weights ``flow`` (S, A)."""
    states, actions = flow.shape
    capacity = 0
    for row in range(states * actions):
        if flow.flat[row] != 0:
            capacity += indptr[row + 1] - indptr[row]
    starts, targets, data = np.zeros(states + 1, np.uint32), np.empty(capacity, np.uint32), np.empty(capacity)
    slots, count = np.full(columns, -1), 0
    for state in range(states):
        first = count
        for action in range(actions):
            if flow[state, action] == 0:
                continue
            row = state * actions + action
            for entry in range(indptr[row], indptr[row + 1]):
                column, mass = indices[entry], flow[state, action] * kernel[entry]
                if slots[column] >= first:
                    data[slots[column]] += mass
                else:
                    slots[column], targets[count], data[count] = count, column, mass
                    count += 1
        starts[state + 1] = count
    return starts, targets[:count], data[:count]

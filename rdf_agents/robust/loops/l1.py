"""Nature's reply within an L1 ball.

A row's lowest mean is a convex, piecewise linear function of the budget spent on it. Each piece is a
*move* of mass between two entries. List the moves, divide the budget among the rows, then make them.
"""

from typing import NamedTuple

import numpy as np

from rdf_agents.tabular.kernels import compiled

# Below this rate a move gains nothing, and its reciprocal could overflow.
_FLAT = 1e-200


class Moves(NamedTuple):
    """Those of the i-th listed row lie at ``starts[i]:starts[i + 1]``, best first."""

    starts: np.ndarray
    source: np.ndarray
    target: np.ndarray
    mass: np.ndarray
    # The budget that the whole move takes.
    cost: np.ndarray
    # The fall in the row's mean for each unit of budget.
    rate: np.ndarray


def room_for_moves(rows: int, count: int) -> Moves:
    entries = np.empty((2, count), np.uint32)
    return Moves(np.zeros(rows + 1, np.uint32), *entries, *np.empty((3, count)))


@compiled
def list_moves(
    indptr: np.ndarray,
    rows: np.ndarray,
    nominal: np.ndarray,
    outcomes: np.ndarray,
    order: np.ndarray,
    radius: np.ndarray,
    moves: Moves,
) -> None:
    """Without weights, the best outcomes give their mass to the worst. Stops once past the radius."""
    starts, sources, targets, masses, costs, rates = moves
    count = 0
    for index, row in enumerate(rows):
        target, left = order[indptr[row]], radius[row]
        for position in range(np.int64(indptr[row + 1]) - 1, np.int64(indptr[row]), -1):
            source = order[np.uint64(position)]
            mass, rate = nominal[source], (outcomes[source] - outcomes[target]) / 2
            if left < 0 or rate <= _FLAT:
                break
            if mass > 0:
                at = np.uint64(count)
                sources[at], targets[at], masses[at], costs[at], rates[at] = (
                    source,
                    target,
                    mass,
                    2 * mass,
                    rate,
                )
                left -= 2 * mass
                count += 1
        starts[index + 1] = count


@compiled
def list_weighted_moves(
    indptr: np.ndarray,
    rows: np.ndarray,
    nominal: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    radius: np.ndarray,
    moves: Moves,
) -> None:
    """With weights, the target changes too: from the cheapest entry towards the worst one."""
    starts, sources, targets, masses, costs, rates = moves
    count = 0
    for index, row in enumerate(rows):
        start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
        worth, weight, unmoved = outcomes[start:stop], weights[start:stop], nominal[start:stop].copy()
        target, moved, left = int(weight.argmin()), 0.0, radius[row]
        while left >= 0:
            successor, switch_rate = -1, _FLAT
            for entry in range(stop - start):
                if worth[entry] < worth[target]:
                    rate = (worth[target] - worth[entry]) / max(weight[entry] - weight[target], 0.0)
                    if rate > switch_rate:
                        successor, switch_rate = entry, rate
            gains = (worth - worth[target]) / (weight + weight[target])
            donors = np.flatnonzero((gains > switch_rate) & (unmoved > 0))
            for donor in donors[np.argsort(-gains[donors])]:
                if left >= 0:
                    mass, fare = unmoved[donor], weight[donor] + weight[target]
                    sources[count], targets[count], masses[count] = start + donor, start + target, mass
                    costs[count], rates[count] = mass * fare, gains[donor]
                    moved, left, unmoved[donor] = moved + mass, left - costs[count], 0.0
                    count += 1
            if successor < 0:
                break
            if moved > 0 and left >= 0:
                sources[count], targets[count], masses[count] = start + target, start + successor, moved
                costs[count] = moved * max(weight[successor] - weight[target], 0.0)
                # A switch between equal weights is free, and its infinite rate must not reach the sums.
                rates[count] = min(switch_rate, rates[count - 1])
                left -= costs[count]
                count += 1
            target = successor
        starts[index + 1] = count


@compiled
def make_moves(
    indptr: np.ndarray,
    rows: np.ndarray,
    nominal: np.ndarray,
    moves: Moves,
    budgets: np.ndarray,
    kernel: np.ndarray,
    prices: np.ndarray,
) -> None:
    """Spend each listed row's budget. ``prices`` takes the rate at which more budget would pay."""
    starts, sources, targets, masses, costs, rates = moves
    for index, row in enumerate(rows):
        for entry in range(indptr[row], indptr[row + 1]):
            kernel[entry] = nominal[entry]
        left, price = budgets[index], 0.0
        for move in range(starts[index], starts[index + 1]):
            mass = masses[move]
            if left < costs[move]:
                mass, price = mass * (left / costs[move]), rates[move]
            kernel[sources[move]] = max(kernel[sources[move]] - mass, 0.0)
            kernel[targets[move]] += mass
            left -= costs[move]
            if left < 0:
                break
        prices[row] = price


@compiled
def level_actions(q_values: np.ndarray, radius: np.ndarray, moves: Moves) -> tuple[np.ndarray, np.ndarray]:
    """The budgets (S * A,) and policy (S, A) at the saddle point of each state.

    Nature presses the best of the nominal ``q_values`` (S, A) down together, until the budget runs out
    or one action can fall no further. The policy makes it indifferent among the actions that it presses.
    """
    states, actions = q_values.shape
    starts, costs, rates = moves.starts, moves.cost, moves.rate
    budgets, policy = np.zeros(states * actions), np.zeros((states, actions))
    upcoming, drop, slope = np.empty(actions, np.int64), np.empty(actions), np.empty(actions)
    for state in range(states):
        first = state * actions
        top, left, stuck, spent = q_values[state].max(), radius[first], -1, False
        for action in range(actions):
            upcoming[action], drop[action], slope[action] = (
                starts[first + action],
                top - q_values[state, action],
                0,
            )
        while not spent:
            total, step = 0.0, np.inf
            for action in range(actions):
                if not drop[action] > 0:
                    move = upcoming[action]
                    if move == starts[first + action + 1]:
                        stuck = action
                        break
                    upcoming[action], drop[action], slope[action] = (
                        move + 1,
                        costs[move] * rates[move],
                        1 / rates[move],
                    )
                total, step = total + slope[action], min(step, drop[action])
            if stuck >= 0:
                policy[state, stuck] = 1.0
                break
            spent = step * total >= left
            step = left / total if spent else step
            left -= step * total
            for action in range(actions):
                budgets[first + action] += step * slope[action]
                drop[action] -= step
                if spent:
                    policy[state, action] = slope[action] / total
    return budgets, policy

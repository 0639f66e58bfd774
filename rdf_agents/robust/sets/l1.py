"""L1 balls."""

from typing import Any

import numpy as np

from rdf_agents.robust.layout import read_alike
from rdf_agents.robust.loops import l1 as loops
from rdf_agents.robust.loops.rows import pour, sort
from rdf_agents.robust.sets.balls import Ball, BallNature
from rdf_agents.robust.sets.base import NextRewards


class L1Ball(Ball):
    """The kernels with ``sum(weights * abs(kernel - nominal)) <= radius``. A radius k moves k / 2 of mass.

    :param nominal: dense (S, A, S), a stack (B, S, A, S), or SciPy sparse (S * A, S).
    :param radius: a number, or one for each sum: (S, A) or (S,).
    :param rectangularity: the sum is taken over each pair's row (``"sa"``), over each state's rows
        (``"s"``), or over the whole kernel (``"none"``).
    :param keep_support: whether mass stays on next states of positive nominal probability.
    :param weights: positive, shaped like ``nominal``, or (S,) by next state. All 1 by default.
    :param support: shaped like ``nominal``, true at further next states that mass may reach.
    """

    def __init__(
        self,
        nominal: Any,
        radius: Any,
        rectangularity: str = "sa",
        keep_support: bool = True,
        *,
        weights: Any = None,
        support: Any = None,
    ) -> None:
        super().__init__(nominal, radius, rectangularity, keep_support, support, alike=weights is None)
        self.weights = None
        if weights is not None:
            self.weights = self.layout.take(read_alike("weights", weights, self.stack + self.layout.shape))
            self.entry_arrays = ("centre", "weights")
            for entry in np.flatnonzero(self.weights <= 0)[:1]:
                place = self.layout.name_entry(entry)
                raise ValueError(f"weights is {self.weights[entry]} at {place}; it must be positive.")

    def reach(self) -> np.ndarray:
        layout, weights = self.layout, 1.0 if self.weights is None else self.weights
        gains = weights * (1 - 2 * self.centre)
        if layout.spare:
            # A row that lists every state has nowhere new to go.
            gains[layout.indptr[1:][np.diff(layout.indptr) > self.states] - 1] = -np.inf
        return layout.reduce(np.add, weights * self.centre) + layout.reduce(np.maximum, gains)

    def make_nature(self, next_rewards: NextRewards) -> "L1Nature":
        return L1Nature(self, next_rewards)


class L1Nature(BallNature):
    def __init__(self, ball: L1Ball, next_rewards: NextRewards) -> None:
        super().__init__(ball, next_rewards)
        self.weights = ball.weights
        self.moves = loops.room_for_moves(
            ball.layout.rows, len(self.centre) * (1 if ball.weights is None else 2)
        )

    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        self._list_moves(rows)
        self._spend(rows, self.radii[rows] if self.sharing == 1 else self._share(rows, weights))

    def fill_saddle(self, rewards: np.ndarray) -> np.ndarray:
        rows = self.layout.every_row
        self._list_moves(rows)
        q_values = rewards + self.means(rows, self.centre).reshape(rewards.shape)
        budgets, policy = loops.level_actions(q_values, self.radii, self.moves)
        self._spend(rows, budgets)
        return policy

    def slopes(self) -> np.ndarray:
        # Extra mass on an entry stays there, or pays its way to the cheapest target.
        fares = self.layout.spread(self.duals) * (1.0 if self.weights is None else self.weights)
        cheapest = self.layout.spread(self.layout.reduce(np.minimum, self.outcomes + fares))
        return np.minimum(self.outcomes, cheapest + fares)

    def _list_moves(self, rows: np.ndarray) -> None:
        problem = self.indptr, rows, self.centre, self.outcomes
        if self.weights is None:
            loops.list_moves(*problem, self.sorted_entries(rows), self.radii, self.moves)
        else:
            loops.list_weighted_moves(*problem, self.weights, self.radii, self.moves)

    def _spend(self, rows: np.ndarray, budgets: np.ndarray) -> None:
        loops.make_moves(self.indptr, rows, self.centre, self.moves, budgets, self.reply, self.duals)

    def _share(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each listed row's budget: a fractional knapsack over the moves that share a radius."""
        starts, groups = self.moves.starts[: len(rows) + 1], self.groups(rows)
        owners = np.repeat(np.arange(len(rows)), np.diff(starts))
        count, knapsacks = len(owners), np.arange(len(groups) - 1, dtype=np.uint32)
        gains = weights[rows][owners] * self.moves.rate[:count]
        order, spent = np.arange(count, dtype=np.uint32), np.zeros(count)
        sort(starts[groups], knapsacks, -gains, order)
        costs = self.moves.cost[:count] * (gains > 0)
        pour(starts[groups], knapsacks, order, spent, costs, self.radii[rows[groups[:-1]]], spent)
        return np.bincount(owners, spent, len(rows)).astype(np.float64)

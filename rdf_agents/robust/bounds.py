"""Bounds on a policy's worst case over a set that dynamic programming cannot solve.

Nature minimises throughout; callers negate the rewards for a nature that maximises.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rdf_agents.robust.chains import Chain
from rdf_agents.robust.sets.base import Kernel, NextRewards, Point, UncertaintySet, as_rows, mean_outcomes
from rdf_agents.robust.sets.l1 import L1Ball
from rdf_agents.tabular.linear import ROUNDING
from rdf_agents.tabular.operators import state_chain

_RANDOM_STARTS = 4
_DESCENT_STEPS = 40
# The occupancy bound inverts a dense (S, S) matrix.
_MAX_INVERTED_STATES = 3_000


class Trial(NamedTuple):
    """A member of the set, and how the policy fares under it."""

    point: Point
    kernel: sparse.csr_array
    chain: sparse.csr_array
    values: np.ndarray
    value: float


class Search(NamedTuple):
    """One policy, with zero rows in terminal states, against one set."""

    uncertainty: UncertaintySet
    rewards: np.ndarray
    next_rewards: NextRewards
    policy: np.ndarray
    gamma: float
    start: np.ndarray
    # The difference in value that counts as none.
    tolerance: float

    def bracket(self, extension_values: np.ndarray) -> tuple[float, float, Kernel]:
        """A lower bound, an upper bound and the member that attains it, from the extension's values (S,)."""
        floor = self.lower_bound(extension_values)
        trial = self.worst_found(extension_values, floor)
        return min(floor, trial.value), trial.value, self.uncertainty.assemble(trial.point)

    def lower_bound(self, extension_values: np.ndarray) -> float:
        bounds = [float(self.start @ extension_values)]
        if self.uncertainty.convex or self.next_rewards is None:
            # No member's backup is below these values, and each state is visited at least at the start.
            bounds.append(self._linear_bound(extension_values, self.start))
        if isinstance(self.uncertainty, L1Ball) and self.uncertainty.states <= _MAX_INVERTED_STATES:
            bounds.append(self._occupancy_bound(self.uncertainty))
        return max(bounds)

    def worst_found(self, extension_values: np.ndarray, floor: float) -> Trial:
        """The best of several Frank-Wolfe descents. They stop early if one reaches ``floor``."""
        best = self._descend(self._lowest(np.ones(len(self.start)), extension_values), floor)
        rng, spread = np.random.default_rng(0), 1 + np.ptp(extension_values)
        for restart in range(1 + _RANDOM_STARTS):
            if best.value <= floor + self.tolerance:
                break
            # With no weights a ball stays at its nominal, so that is the first restart.
            visits = rng.exponential(size=len(self.start)) * (restart > 0)
            point = self._lowest(visits, spread * rng.normal(size=len(self.start)))
            best = min(best, self._descend(point, floor), key=lambda trial: trial.value)
        return best

    def _descend(self, point: Point, floor: float) -> Trial:
        trial = self._try(point)
        for _ in range(_DESCENT_STEPS):
            if trial.value <= floor + self.tolerance:
                break
            visits = self._solve(trial.chain.T, self.start, 1e-10)
            target = self._lowest(np.maximum(visits, 0), trial.values, trial.point)
            step, candidate = 1.0, self._try(target)
            slope = float(visits @ (self._backup(candidate.kernel, trial.values) - trial.values))
            if slope > -self.tolerance:
                return min(trial, candidate, key=lambda trial: trial.value)
            # Back off to the least point of a parabola, until the fall is a fair share of that promised.
            while candidate.value > trial.value + 0.4 * slope * step and step > 1e-6:
                step *= max(0.1, -slope * step / (2 * (candidate.value - trial.value - slope * step)))
                candidate = self._try(_mix(trial.point, target, step))
            if candidate.value > trial.value - self.tolerance / 10:
                break
            trial = candidate
        return trial

    def _linear_bound(self, values: np.ndarray, visits: np.ndarray) -> float:
        """The least return if every member visited the states ``visits`` (S,) times.

        A member's return is ``start @ values`` plus its visits times the change that its backup makes.
        """
        kernel = as_rows(self.uncertainty.assemble(self._lowest(visits, values)))
        return float(self.start @ values + visits @ (self._backup(kernel, values) - values))

    def _occupancy_bound(self, ball: L1Ball) -> float:
        """A small shared budget changes the visits little, so cap them and let nature harm each state."""
        nominal = self._try([ball.layout.matrix(ball.centre)])
        fundamental = np.linalg.inv(np.eye(ball.states) - nominal.chain.toarray())
        moved = ball.radii[0] / (2 if ball.weights is None else 2 * ball.weights.min())
        visits = self.start @ fundamental
        leverage = self.gamma * min(moved, ball.states) * np.ptp(fundamental, axis=0)
        most = 1 / (1 - self.gamma)
        if leverage.max() < 1:
            most = min(most, (visits / (1 - leverage)).max())
        return self._linear_bound(nominal.values, np.minimum(most, visits + leverage * most))

    def _lowest(self, visits: np.ndarray, values: np.ndarray, near: Point | None = None) -> Point:
        return self.uncertainty.lowest(
            visits[:, None] * self.policy, self.gamma * values, self.next_rewards, near
        )

    def _backup(self, kernel: sparse.csr_array, values: np.ndarray) -> np.ndarray:
        return (
            self.policy * (self.rewards + mean_outcomes(kernel, self.gamma * values, self.next_rewards))
        ).sum(-1)

    def _try(self, point: Point) -> Trial:
        kernel = as_rows(self.uncertainty.assemble(point))
        chain = state_chain(kernel, self.gamma * self.policy)
        values = self._solve(chain, self._backup(kernel, np.zeros(len(self.start))), self.tolerance / 100)
        return Trial(point, kernel, chain, values, float(self.start @ values))

    def _solve(self, chain: sparse.sparray, right: np.ndarray, error: float) -> np.ndarray:
        residual = max(error * (1 - self.gamma), ROUNDING * np.abs(right).max())
        return Chain.of(chain).solve(right[None], np.array([residual]))[0]


def _mix(first: Any, second: Any, share: float) -> Any:
    if isinstance(first, list):
        return [_mix(*pair, share) for pair in zip(first, second, strict=True)]
    return (1 - share) * first + share * second

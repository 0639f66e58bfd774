"""Robust dynamic programming: one backup, a policy's worst case, and the optimum."""

from typing import NamedTuple

import numpy as np

from rdf_agents.robust.sets.base import Nature, greedy
from rdf_agents.tabular import ConvergenceError
from rdf_agents.tabular.kernels import choose
from rdf_agents.tabular.linear import ROUNDING


class Game(NamedTuple):
    """N problems against one nature. Arrays written (S, A) have N * S rows."""

    nature: Nature
    # (S, A), minus infinity where the action is masked.
    rewards: np.ndarray
    # (N, S), 0 in terminal states and 1 elsewhere.
    live: np.ndarray
    gamma: float
    # 1 if nature minimises. If it maximises, -1, and it is shown every outcome negated.
    sign: float
    # (N,), the residual at which to stop.
    accuracy: np.ndarray
    max_iterations: int

    def seen(self, values: np.ndarray) -> np.ndarray:
        """Next values as nature sees them."""
        return self.sign * self.gamma * values

    def means(self, values: np.ndarray, policy: np.ndarray, everywhere: bool = False) -> np.ndarray:
        """The discounted mean outcomes (S, A) under nature's reply to a policy."""
        return self.sign * self.nature.respond(self.seen(values), policy, everywhere)

    def average(self, policy: np.ndarray, per_action: np.ndarray) -> np.ndarray:
        """A policy's mean (N, S) of finite numbers (S, A); zero in terminal states."""
        return self.live * np.einsum("sa,sa->s", policy, per_action).reshape(self.live.shape)

    def enough(self, values: np.ndarray, slack: np.ndarray | float = 1.0) -> np.ndarray:
        """The accuracy (N,) times ``slack``, or what rounding allows if that is coarser."""
        return np.maximum(slack * self.accuracy, ROUNDING * np.abs(values).max(-1))

    def newton_step(self, policy: np.ndarray, change: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
        """The step (N, S) to the values of the policy under nature's last reply."""
        return self.nature.chain(policy * (self.gamma * self.live.reshape(-1, 1))).solve(change, tolerance)


class Backup(NamedTuple):
    q_values: np.ndarray
    values: np.ndarray
    policy: np.ndarray
    # (S, A), the part of the Q-values that nature decides.
    means: np.ndarray


def back_up(game: Game, values: np.ndarray, temperature: float = 0.0) -> Backup:
    """One optimal backup of ``values`` (N, S)."""
    nature, rewards, shape = game.nature, game.rewards, (*game.live.shape, -1)
    if nature.per_pair:
        means = game.means(values, np.ones(rewards.shape), everywhere=True)
        q_values, improved, policy = choose(
            means.reshape(shape).copy(), rewards.reshape(shape), game.live, 1.0, temperature
        )
        return Backup(q_values.reshape(rewards.shape), improved, policy.reshape(rewards.shape), means)
    if game.sign > 0:
        means, policy = nature.contest(game.seen(values), rewards)
    else:
        # A helpful nature gives a state's whole budget to the one action taken.
        singles = (np.tile(single, (len(rewards), 1)) for single in np.eye(rewards.shape[1]))
        policy = greedy(rewards + sum(single * game.means(values, single) for single in singles))
        means = game.means(values, policy, everywhere=True)
    q_values = rewards + game.live.reshape(-1, 1) * means
    return Backup(q_values, game.average(policy, np.where(policy > 0, q_values, 0)), policy, means)


def worst_values(
    game: Game, policy: np.ndarray, income: np.ndarray, values: np.ndarray, slack: np.ndarray | float = 1.0
) -> np.ndarray:
    """The worst-case values (N, S) of a policy that earns ``income`` (N, S), by nature's policy iteration."""
    looseness, residual = 0.1, np.inf
    for _ in range(game.max_iterations):
        change = income + game.average(policy, game.means(values, policy)) - values
        residual, enough = np.abs(change).max(-1), game.enough(values, slack)
        if _settled(residual, enough):
            return values + change
        values = values + game.newton_step(policy, change, looseness * np.maximum(residual, enough))
        # Loose solves are cheap but can cycle, so they tighten.
        looseness = max(0.7 * looseness, 1e-12)
    raise _unsettled(residual, game)


def optimise(game: Game, values: np.ndarray, temperature: float) -> tuple[Backup, float, int]:
    """The backup at the fixed point, its residual, and the number of backups made.

    A Newton step on both players at once is fastest, but can cycle. So whenever it fails to halve the
    best residual so far, nature replies in full, as in partial policy iteration (Ho, Petrik and
    Wiesemann 2021). Either the halving goes on for ever or that method takes over, and both converge.
    """
    record, allowance, residual = np.inf, np.inf, np.inf
    for iteration in range(1, game.max_iterations + 1):
        backup = back_up(game, values, temperature)
        change = backup.values - values
        residual, enough = np.abs(change).max(-1), game.enough(values)
        if _settled(residual, enough):
            return backup, float(residual.max()), iteration
        values = values + game.newton_step(backup.policy, change, 0.01 * np.maximum(residual, enough))
        excess = (residual / enough).max()
        if excess > record / 2:
            allowance = np.minimum(0.8 * allowance, 0.1 * np.maximum(residual, enough))
            income = backup.values - game.average(backup.policy, backup.means)
            values = worst_values(
                game, backup.policy, income, values, np.maximum(allowance / game.accuracy, 0.01)
            )
        record = min(record, excess)
    raise _unsettled(residual, game)


def _settled(residual: np.ndarray, enough: np.ndarray) -> bool:
    if not np.isfinite(residual).all():
        raise ConvergenceError("The values overflowed. Check rewards and init for extremes.")
    return bool((residual <= enough).all())


def _unsettled(residual: np.ndarray | float, game: Game) -> ConvergenceError:
    return ConvergenceError(
        f"The robust values did not converge: the residual is {np.max(residual):.3g} after "
        f"{game.max_iterations} iterations. Raise max_iterations or tol."
    )

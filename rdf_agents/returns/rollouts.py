"""Returns by running a simulator, which need not be differentiable."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.preferences import Points
from rdf_agents.returns.base import Evaluation, Returns, summarise
from rdf_agents.returns.simulator import Episodes, Simulator
from rdf_agents.task import ContinuousTask, Task
from rdf_agents.task.plan import DiscretePlan, Plan, TablePlan
from rdf_gym.checks import check_count


class _Shaken(DiscretePlan):
    """Another plan's best actions, replaced at random with a chance that grows from episode to episode."""

    def __init__(self, plan: Any) -> None:
        self.shape, self.plan = plan.shape, plan

    def scores(self, observations: np.ndarray, gradient: bool) -> Any:
        scores = self.plan.scores(observations, False)
        count, actions = scores.shape[-2:]
        chance = (np.linspace(0, 1, count) ** 2 / 3 + 1e-12)[:, None]
        return np.log((1 - chance) * np.eye(actions)[scores.argmax(-1)] + chance / actions)


class RolloutReturns(Returns):
    """Monte Carlo returns, with the score-function gradient.

    :param explore: gives episodes of a random policy, which show what is at stake.
    :param episodes: how many a score averages, if the environment is random.
    """

    def __init__(
        self,
        task: Task,
        simulator: Simulator,
        explore: Callable[[], Episodes],
        rng: np.random.Generator,
        episodes: int | None = None,
    ) -> None:
        self.task, self.simulator, self._explore, self.rng = task, simulator, explore, rng
        fast = simulator.native is not None
        # Episodes in a group meet the same random draws, and serve as each other's baseline.
        self.group, self.groups = (8, 4) if fast else (4, 2)
        self._episodes = (32 if fast else 8) if episodes is None else check_count("episodes", episodes)
        self._score_seed = self._seed()

    def effort(self) -> Effort:
        if self.simulator.native is None:
            return Effort(updates=160, chains=2, batch=3, pool=11, period=10)
        return Effort(320, 4) if self.episodes == 1 else Effort(320, 4, pool=21, period=20)

    @cached_property
    def explored(self) -> Episodes:
        return self._explore()

    @cached_property
    def episodes(self) -> int:
        """One episode is enough where the same actions give the same episodes under other seeds."""
        count = min(8, self.explored.alive.shape[1])
        actions, alive = self.explored.actions[:, :count], self.explored.alive[:, :count]
        script = iter(np.resize(actions, (self.simulator.horizon, *actions.shape[1:])))
        again = self.simulator.run(lambda _: next(script), np.arange(count), self._seed())
        same = np.array_equal(again.alive.sum(0), alive.sum(0)) and all(
            np.array_equal(new[: len(again.alive)][again.alive], old[: len(alive), :count][alive])
            for new, old in (
                (again.observations, self.explored.observations),
                (again.bases, self.explored.bases),
            )
        )
        return 1 if same and not self.simulator.drew() else self._episodes

    def estimate(self, plan: Plan, weights: np.ndarray) -> Tensor:
        groups = math.ceil(self.groups / len(weights))
        streams = np.arange(len(weights) * groups).repeat(self.group).reshape(len(weights), -1)
        episodes, seen, taken = self._run(plan, streams, self._seed(), self.rng)
        ahead = self._rewards(episodes, plan, weights)[::-1].cumsum(0)[::-1]
        grouped = ahead.reshape(-1, self.group)
        advantages = (self.group * grouped - grouped.sum(1, keepdims=True)).reshape(ahead.shape) / (
            self.group - 1
        )
        advantages *= episodes.alive.reshape(ahead.shape) / ahead.shape[-1]
        log_probs = plan.log_prob(_by_policy(seen), _by_policy(taken))
        surrogate = (log_probs * log_probs.new_tensor(_by_policy(advantages))).sum(-1)
        return surrogate.new_tensor(ahead[0].mean(-1)) + (surrogate - surrogate.detach())

    def score(self, plan: Plan, weights: np.ndarray) -> np.ndarray:
        return self._totals(plan, weights, self._score_seed)[0].mean(-1)

    def report(self, plan: Plan, weights: np.ndarray, mass: np.ndarray) -> Evaluation:
        """On episodes that chose no model. Their steps are not training's, so they neither count nor stop."""
        simulator = self.simulator
        steps, cap, simulator.max_steps = simulator.steps, simulator.max_steps, math.inf
        try:
            rounds = range(4 if self.episodes > 1 else 1)
            played = [self._totals(plan, weights, self._score_seed + 10_000 * (1 + n)) for n in rounds]
        finally:
            simulator.steps, simulator.max_steps = steps, cap
        totals = np.concatenate([returns[0] for returns, _ in played], axis=-1)
        evaluation, count = summarise(totals.mean(-1), Points(weights, mass)), totals.shape[-1]
        notes = []
        if count > 1:
            error = (mass @ totals).std(ddof=1) / count**0.5
            notes.append(f"The standard error of j_avg is {error:.2g}, from {count} episodes of each policy.")
        if any(cut for _, cut in played) and 0.05 < self.task.gamma**simulator.horizon < 1:
            notes.append(f"These returns stop at the time limit of {simulator.horizon} steps.")
        evaluation.note = " ".join(notes)
        return evaluation

    def ceiling(self, weights: np.ndarray) -> np.ndarray:
        """Where every step pays the same gain, it is the return of an episode that never ends early."""
        task = self.task
        if isinstance(task, ContinuousTask) and task.ending.bonus is None:
            bases = task.rewards.constant()
            if bases is not None and bases.min() >= 0:
                return weights @ bases * (task.gamma ** np.arange(task.horizon)).sum()
        return super().ceiling(weights)

    def scales(self, weights: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        random = self.explored.discounted(self.task.gamma).sum(0)
        spread = weights @ random.std(0)
        # What the MLE gains over chance sets the size. It can vanish at one preference, so not the shape.
        size = np.hypot(fitted - weights @ random.mean(0), spread).mean()
        return size * (0.05 + spread / spread.mean()) if spread.any() else np.full(len(weights), size)

    def observations(self) -> np.ndarray:
        met = self.explored.observations[:-1][self.explored.alive]
        return self.task.encode(met[:: 1 + len(met) // 300])

    def play(self, plan: Plan, count: int) -> Episodes:
        """``count`` episodes of each policy, from none to a third of whose actions are random."""
        return self._run(
            _Shaken(plan), np.arange(plan.shape[1] * count).reshape(-1, count), self._seed(), self.rng
        )[0]

    def _seed(self) -> int:
        return int(self.rng.integers(2**30))

    def _totals(self, plan: Plan, weights: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
        """The return (C, W, N) of each episode of a deployed plan, and whether any ran out of time."""
        shape, copies = plan.shape, np.arange(math.prod(plan.shape))
        if type(plan) is TablePlan:
            # Neighbouring preferences mostly share a policy, which need play only once.
            tables = plan.array.reshape(-1, *plan.array.shape[2:])
            _, distinct, copies = np.unique(tables.argmax(-1), True, True, axis=0)
            plan = TablePlan(tables[distinct][None])
        episodes, _, _ = self._run(plan, np.arange(self.episodes), seed, None)
        bases = episodes.discounted(self.task.gamma).sum(0).reshape(-1, self.episodes, weights.shape[1])
        totals = np.einsum("cwnk,wk->cwn", bases[copies].reshape(*shape, *bases.shape[1:]), weights)
        return totals, not episodes.terminated.any(0).all()

    def _rewards(self, episodes: Episodes, plan: Plan, weights: np.ndarray) -> np.ndarray:
        """The discounted rewards (T, C, W, N)."""
        bases = episodes.discounted(self.task.gamma)
        return np.einsum(
            "tcwnk,wk->tcwn", bases.reshape(len(bases), *plan.shape, -1, bases.shape[-1]), weights
        )

    def _run(
        self, plan: Plan, streams: np.ndarray, seed: int, rng: np.random.Generator | None
    ) -> tuple[Episodes, list[np.ndarray], list[np.ndarray]]:
        """Episodes for ``streams`` (..., N), and each step's encoded observations and actions."""
        shape, seen, taken = (*plan.shape, streams.shape[-1]), [], []

        def act(observations: np.ndarray) -> np.ndarray:
            encoded = self.task.encode(observations)
            seen.append(encoded.reshape(*shape, *encoded.shape[1:]))
            taken.append(actions := plan.act(seen[-1], rng))
            return self.task.decode(actions.reshape(-1, *actions.shape[3:]))

        return self.simulator.run(act, np.broadcast_to(streams, shape).ravel(), seed), seen, taken


def _by_policy(steps: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """T arrays (C, W, N, ...) as one (C, W, T * N, ...)."""
    return np.concatenate(steps, axis=2)

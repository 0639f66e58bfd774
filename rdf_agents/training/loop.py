"""Algorithm 1 of Sharma et al., with annealing, restarts and a choice among all the models met."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.planners import Planner
from rdf_agents.planners.base import Memory
from rdf_agents.preferences import Points
from rdf_agents.returns import Returns
from rdf_agents.training.archive import Archive, Candidate
from rdf_agents.training.search import GradientSearch, GridSearch, PopulationSearch, Search

# The share of RDF's first round that goes to finding the DF model.
FOCUSED_SHARE = 0.25
# Longer runs are cut into rounds of this many updates, and stop after so many that find nothing better.
ROUND, PATIENCE = 2000, 2
DUAL_STEP = 5.0
# How much hotter DF starts. RDF has its other preferences to pull it out of a local optimum.
DF_HEAT = 16.0


@dataclass
class Recipe:
    """``robust`` is false for DF. The agents' docstrings describe the rest."""

    robust: bool
    delta: float | None
    multiplier: float | None
    temperature: tuple[float, float]
    likelihood: float
    learning_rate: Callable[[float], float]
    effort: Effort
    search: str = "gradient"


class Trainer:
    """Trains the planner's model, starting from its present ``theta``.

    :param points: the learning preference, with no mass, and then the deployment preferences.
    """

    def __init__(
        self,
        planner: Planner,
        returns: Returns,
        data: Any,
        points: Points,
        recipe: Recipe,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.planner, self.returns, self.data = planner.model, planner, returns, data
        self.weights, self.mass, self.recipe, self.rng = *points, recipe, rng
        self.temperature, self.multipliers, self.begun = recipe.temperature[0], np.zeros(1), False
        self._margins: dict[Candidate, float] = {}
        self._grid: GridSearch | None = None
        # The best of the models that a search without gradients tried last.
        self._latest: list[Candidate] = []

    def begin(self, fitted: np.ndarray, others: list[np.ndarray], memories: Iterable[Memory] = ()) -> None:
        """Score the MLE (P,), which sets the units of return and temperature, and any earlier models."""
        for memory in memories:
            self.planner.recall(memory)
        plan = self.planner.plan(self.model.tensor(fitted[None]), self.weights)
        returns = self.returns.score(plan, self.weights)[0]
        self.scales = _positive(self.returns.scales(self.weights, returns))
        observations = self.returns.observations()
        gaps = plan.gaps(np.broadcast_to(observations, (*plan.shape, *observations.shape)))[0].mean(-1)
        # A model that sees no difference between the actions still needs a temperature.
        self.gaps = np.maximum(gaps, 1e-3 * self.scales)
        self.archive = Archive.of(self._candidate(fitted, returns), self.returns.guarded)
        earlier = [self._score(self.model.tensor(theta[None]))[0] for theta in others]
        # A deployed model other than the MLE comes first, and keeps its place only if it is validated.
        if earlier and self.returns.guarded:
            self._validate(earlier[0])
        self.begun = True

    def leader(self) -> Candidate:
        """The best model so far, by the scores of training."""
        return self.archive.best(self.recipe.delta) if self.recipe.robust else self.archive.focused

    def choice(self) -> Candidate:
        """The model to deploy. Where scores can flatter: the MLE, or the leader surest to beat it."""
        leader, fitted = self.leader(), self.archive.fitted
        if not self.returns.guarded:
            return leader
        self._validate(leader)
        floor = self.archive.floor(self.recipe.delta) if self.recipe.robust else -np.inf
        margins = {fitted: 0.0} | {
            model: m for model, m in self._margins.items() if model.j_learning >= floor
        }
        return max(margins, key=margins.__getitem__)

    def _validate(self, model: Candidate) -> None:
        if model not in self._margins and model is not self.archive.fitted:
            count = len(self.mass) if self.recipe.robust else 1
            weights, mass = self.weights[:count], self.mass if self.recipe.robust else np.ones(1)
            plan = self.planner.plan(self._recalled([self.archive.fitted, model]), weights)
            self._margins[model] = self.returns.margin(plan, weights, mass)

    def unbeatable(self) -> bool:
        """Whether the leader has reached a known ceiling at every preference that counts."""
        leader, count = self.leader(), len(self.mass) if self.recipe.robust else 1
        reached = np.append(leader.j_learning, leader.returns) >= self._ceiling - 1e-6 * self.scales
        return bool(reached[:count].all())

    @cached_property
    def _ceiling(self) -> np.ndarray:
        return self.returns.ceiling(self.weights)

    def run(self, updates: int, focus_first: bool) -> Iterator[None]:
        """Yields after each update."""
        stale = 0
        while updates and stale < PATIENCE:
            length, before = min(updates, ROUND), self.leader()
            focused = math.ceil(FOCUSED_SHARE * length) * focus_first if self.recipe.robust else length
            alone = not (self.recipe.robust or self.planner.learns)
            yield from self._anneal(focused, robust=False, heat=DF_HEAT if alone else 1.0)
            yield from self._anneal(length - focused, robust=True)
            after = self.leader()
            gain = (
                after.score - before.score
                if self.recipe.robust
                else (after.j_learning - before.j_learning) / self.scales[0]
            )
            updates, focus_first, stale = updates - length, False, 0 if gain > 1e-4 else stale + 1

    def _anneal(self, updates: int, robust: bool, heat: float = 1.0) -> Iterator[None]:
        """One descent of the temperature. DF is the case of a single preference."""
        if not updates:
            return
        recipe, search = self.recipe, self._search(robust)
        fixed = recipe.multiplier if robust and recipe.delta is not None else 0.0
        self.multipliers = np.full(len(search.thetas) if search.soft else 1, fixed or 0.0)
        first, last = recipe.temperature
        for update, temperature in enumerate(np.geomspace(heat * first, last, updates), start=1):
            if search.done:
                return
            self.temperature, rate = temperature, recipe.learning_rate(1 - (update - 1) / updates)
            search.step(partial(self._soft if search.soft else self._deployed, robust), rate)
            if search.soft:
                self.planner.follow(search.thetas)
            if not search.soft or update % recipe.effort.period == 0 or update == updates:
                scored = self._score(search.thetas) if search.soft else self._latest
                if fixed is None:
                    self._ascend(scored)
            yield

    def _soft(self, robust: bool, thetas: Tensor) -> Tensor:
        """The Lagrangian (C,) of soft plans, on a sample of the preferences."""
        chosen, mass = self._sample() if robust else (np.zeros(1, int), np.ones(1))
        weights = self.weights[chosen]
        plan = self.planner.plan(thetas, weights, self.temperature * self.gaps[chosen])
        return self._lagrangian(self.returns.estimate(plan, weights), chosen, mass)

    def _deployed(self, robust: bool, thetas: Tensor) -> Tensor:
        """The Lagrangian (C,) of deployed plans, which has no gradient."""
        scored, every = self._score(thetas), np.arange(len(self.mass))
        returns = self.model.tensor(np.array([np.append(one.j_learning, one.returns) for one in scored]))
        values = self._lagrangian(returns, every, self.mass if robust else every == 0)
        if self.recipe.likelihood:
            values -= self.recipe.likelihood * self.model.loss(thetas, self.data)
        self._latest = [scored[int(values.argmax())]]
        return values

    def _lagrangian(self, returns: Tensor, chosen: np.ndarray, mass: np.ndarray) -> Tensor:
        """From ``returns`` (C, W) at the ``chosen`` preferences, the first of which is the learning one."""
        multipliers = self.multipliers[:, None]
        shares = (mass + multipliers * (np.arange(len(chosen)) == 0)) / (1 + multipliers)
        return (returns * self.model.tensor(shares / self.scales[chosen])).sum(1)

    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The learning preference and a stratified sample of the others, with their mass."""
        count = self.recipe.effort.batch
        if len(self.mass) <= 1 + count:
            return np.arange(len(self.mass)), self.mass
        drawn = np.cumsum(self.mass)[:-1].searchsorted(
            (np.arange(count) + self.rng.random()) / count, "right"
        )
        return np.append(0, drawn), np.append(0, np.full(count, 1 / count))

    def _score(self, thetas: Tensor) -> list[Candidate]:
        """Score the deployed policies in the truth, and keep the models that are worth it."""
        returns = self.returns.score(self.planner.plan(thetas, self.weights), self.weights)
        scored = [self._candidate(*pair) for pair in zip(thetas.numpy(force=True), returns, strict=True)]
        for candidate in scored:
            self.archive.add(candidate)
        return scored

    def _candidate(self, theta: np.ndarray, returns: np.ndarray) -> Candidate:
        score = float(returns / self.scales @ self.mass)
        j_learning, j_avg, memory = float(returns[0]), float(returns @ self.mass), self.planner.memory(theta)
        return Candidate(j_learning, j_avg, score, returns[1:], theta.copy(), memory=memory)

    def _recalled(self, candidates: list[Candidate]) -> Tensor:
        """Their models (C, P), in which the planner will act as it did."""
        for candidate in candidates:
            self.planner.recall(candidate.memory)
        return self.model.tensor(np.stack([candidate.theta for candidate in candidates]))

    def _ascend(self, scored: list[Candidate]) -> None:
        """Dual ascent. The first of several chains stays free, to show what the constraint costs."""
        shortfall = self.archive.floor(self.recipe.delta) - np.array([c.j_learning for c in scored])
        self.multipliers = (
            self.multipliers + DUAL_STEP * np.clip(shortfall / self.scales[0], -0.2, 0.2)
        ).clip(0, 100)
        self.multipliers[0] *= len(scored) == 1

    def _search(self, robust: bool) -> Search:
        """Chains start from the MLE and the best model so far, which is feasible; later ones are shaken."""
        model, chains, fitted = self.model, self.recipe.effort.chains, self.archive.fitted
        best = self.leader() if robust else self.archive.focused
        if self.recipe.search == "grid":
            # Every point is scored at every preference, so one sweep serves both DF and RDF.
            self._grid = self._grid or GridSearch(model, fitted.theta)
            return self._grid
        if self.recipe.search == "population":
            return PopulationSearch(model, best.theta, chains, self.rng)
        thetas = self._recalled(
            [(fitted, best)[chain % 2] for chain in range(chains)] if chains > 1 else [best]
        )
        shaken = np.arange(chains) >= (1 if fitted is best else 2)
        noise = model.restart_noise * shaken[:, None] * self.rng.standard_normal(tuple(thetas.shape))
        thetas = model.constrain(thetas + model.tensor(noise))
        self.planner.begin(thetas, self.weights)
        return GradientSearch(model, thetas, self.data, self.recipe.likelihood)


def _positive(scales: np.ndarray) -> np.ndarray:
    """Where next to nothing is at stake, dividing by it would magnify noise."""
    return np.maximum(scales, 1e-6 * scales.max()) if scales.max() > 0 else np.ones(len(scales))

"""Q-values by rolling a continuous model out, and the gradient that this gives any fitted Q-function.

At a planner's optimum the policy's own change has no first-order effect on its value. So dQ/dtheta is the
gradient of the model's return with the greedy policy frozen.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rdf_agents.models import ContinuousModel
from rdf_agents.planners.base import Planner
from rdf_agents.task.networks import like
from rdf_agents.task.plan import DiscretePlan
from rdf_gym.checks import check_count

# The observations from which one gradient rolls the model out, however many preferences there are.
GRADIENT_SAMPLES = 256
# Rollouts run to the end of a short episode of fixed length, and otherwise bootstrap after STEPS.
SHORT_EPISODE, STEPS = 64, 16


class Guide(NamedTuple):
    """A Q-function on observations (N, D), each row with its own preference."""

    # The greedy actions (N,), and the values (N,).
    choose: Callable[[Tensor], Tensor]
    value: Callable[[Tensor], Tensor]


class Rollouts(NamedTuple):
    """T steps from each of N observations and A first actions."""

    # (N, A), bootstrapped, and (N, A, K), over the T steps alone.
    q_values: Tensor
    bases: Tensor
    # (T, N * A, D) and (T, N * A): where each step led, and the chance that the episode was still on.
    successors: Tensor
    alive: Tensor


class QFunction(ABC):
    """What a planner has fitted in one model, for the W preferences of a plan."""

    @abstractmethod
    def advantages(self, observations: np.ndarray) -> np.ndarray:
        """The Q-values (W, N, A) at observations (W, N, D), up to a shift for each observation."""

    @abstractmethod
    def guide(self, preferences: np.ndarray) -> Guide:
        """For rows whose preferences are at these positions (N,) among the W."""

    def best(self, observation: np.ndarray) -> Any:
        """The greedy action at one observation (D,), for the first preference."""
        return self.advantages(observation[None, None])[0, 0].argmax()


class LookaheadPlanner(Planner):
    """A planner for any continuous model and discrete actions, which fits a Q-function to the model."""

    needs = ContinuousModel
    imagines = True

    def __init__(self, model: ContinuousModel, steps: int | None) -> None:
        super().__init__(model)
        task = model.task
        if steps is None:
            steps = task.horizon if task.timed and task.horizon <= SHORT_EPISODE else STEPS
        self.actions, self.steps = (
            len(task.action_names),
            min(check_count("steps", steps, 1, 10_000), task.horizon),
        )
        # Undiscounted values are unbounded in a model that never ends.
        self.gamma = task.gamma if task.timed else min(task.gamma, 1 - 1 / max(task.horizon, 2))
        self.rng = np.random.default_rng(0)
        self._features = self.single(task.action_features(np.arange(self.actions)))

    def single(self, array: Any) -> Tensor:
        """An array in single precision, on the model's device."""
        return self.model.tensor(array).float()

    def uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Observations (count, D) from all over the box that plans must cover."""
        (low, high), clock = self.task.bounds, self.task.clock
        observations = rng.uniform(low, high, (count, len(low)))
        if clock is not None:
            observations[:, clock] = rng.integers(int(high[clock]) + 1, size=count)
        return observations

    def roll_out(
        self, theta: Tensor, observations: Tensor, weights: Tensor, guide: Guide, steps: int
    ) -> Rollouts:
        """Try every action at each observation (N, D), then follow a ``guide`` for the N * A rows.

        :param weights: (N, K), each observation's preference.
        """
        advance, count = self.model.stepper(theta.float()), len(observations)
        states = [observations.repeat_interleave(self.actions, 0)]
        taken = [self._features.repeat(count, 1)]
        for step in range(1, steps + 1):
            states.append(advance(states[-1], taken[-1]))
            if step < steps:
                with torch.no_grad():
                    taken.append(self._features.index_select(0, guide.choose(states[-1])))
        path, rows = torch.cat(states), len(states[0])
        bases, survival = self.task.outcome(path[:-rows], torch.cat(taken), path[rows:])
        alive = survival.view(steps, rows).cumprod(0)
        discounts = self.single(self.gamma ** np.arange(1, steps + 1))[:, None]
        reach = torch.cat([torch.ones_like(alive[:1]), alive * discounts])
        totals = (bases.view(steps, rows, -1) * reach[:-1, :, None]).sum(0).view(count, self.actions, -1)
        later = (reach[-1] * guide.value(states[-1])).view(count, self.actions)
        q_values = (totals * weights[:, None]).sum(-1) + later
        return Rollouts(q_values.nan_to_num(), totals, path[rows:].view(steps, rows, -1), alive)


class FittedPlan(DiscretePlan):
    """Its scores are those of the ``functions``, one a model. Their gradient comes from rollouts."""

    def __init__(
        self,
        planner: LookaheadPlanner,
        functions: Sequence[QFunction],
        thetas: Tensor,
        weights: np.ndarray,
        temperatures: np.ndarray | None,
    ) -> None:
        self.planner, self.functions, self.thetas, self.weights = planner, functions, thetas, weights
        self.shape = len(functions), len(weights)
        self.temperatures = np.ones((1, 1, 1)) if temperatures is None else temperatures[:, None, None]

    def act_once(self, observation: np.ndarray) -> Any:
        return self.functions[0].best(observation)

    def scores(self, observations: np.ndarray, gradient: bool) -> Any:
        values = np.array([q.advantages(seen) for q, seen in zip(self.functions, observations, strict=True)])
        if not gradient:
            return values / self.temperatures
        fitted, temperatures = like(self.thetas, values, self.temperatures)
        return _Envelope.apply(self.thetas, fitted, self, observations) / temperatures

    def gradient(self, chain: int, observations: np.ndarray, pull: np.ndarray) -> Tensor:
        """The gradient (P,) of ``sum(pull * Q)``, for observations (W, N, D) and ``pull`` (W, N, A).

        Few observations are near enough to a tie to matter, so they are sampled by their pull.
        """
        planner, leaf = self.planner, self.thetas[chain].detach().requires_grad_()
        sizes = np.abs(pull).sum(-1).ravel()
        if not (total := sizes.sum()) > 0:
            return torch.zeros_like(leaf)
        marks = (np.arange(GRADIENT_SAMPLES) + planner.rng.random()) * total / GRADIENT_SAMPLES
        drawn = sizes.cumsum().searchsorted(marks, "right").clip(max=np.flatnonzero(sizes)[-1])
        rows, counts = np.unique(drawn, return_counts=True)
        where = np.unravel_index(rows, pull.shape[:2])
        shares = pull[where] * (counts * total / GRADIENT_SAMPLES / sizes[rows])[:, None]
        guide = self.functions[chain].guide(where[0].repeat(planner.actions))
        starts, weights = planner.single(observations[where]), planner.single(self.weights[where[0]])
        with torch.enable_grad():
            value = (
                planner.roll_out(leaf, starts, weights, guide, planner.steps).q_values
                * planner.single(shares)
            ).sum()
        if not value.requires_grad:
            return torch.zeros_like(leaf)
        return torch.autograd.grad(value, leaf, materialize_grads=True)[0]


class _Envelope(torch.autograd.Function):
    """``fitted + rolled_out - rolled_out.detach()``, rolling out only once it is known where that matters."""

    @staticmethod
    def forward(
        context: Any, thetas: Tensor, fitted: Tensor, plan: FittedPlan, observations: np.ndarray
    ) -> Tensor:
        context.plan, context.observations = plan, observations
        return fitted.clone()

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor, None, None, None]:
        chains = enumerate(zip(context.observations, pulls[0].numpy(force=True), strict=True))
        return torch.stack([context.plan.gradient(chain, *pair) for chain, pair in chains]), None, None, None

"""The linear-quadratic regulator: planning in a linear model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.models import LinearModel
from rdf_agents.planners import riccati
from rdf_agents.planners.base import Planner
from rdf_agents.tabular import ConvergenceError
from rdf_agents.tabular.backends import by_lu
from rdf_agents.task import ContinuousTask
from rdf_agents.task.plan import DiscretePlan, Plan, TablePlan
from rdf_gym.checks import check_count

MAX_HORIZON = 10_000


class LQR(Planner):
    """Finite-horizon control for rewards that are linear or quadratic in the state and the action.

    With a clock in the observation each step has its own rule. Without one, every step looks the whole
    horizon ahead. Continuous actions are clipped to their bounds. Among discrete ones it takes the best
    by Q, which is exact for linear rewards and treats later actions as continuous for quadratic ones.

    :param horizon: the steps to look ahead; the length of an episode by default.
    """

    needs = LinearModel
    continuous_actions = True
    follows_endings = handles_steps = False
    effort = Effort(updates=320, chains=4)

    def __init__(self, model: LinearModel, horizon: int | None = None) -> None:
        super().__init__(model)
        task = model.task
        self.horizon = check_count("horizon", task.horizon if horizon is None else horizon, 1, MAX_HORIZON)
        rewards = task.quadratic or task.rewards
        if rewards.has_steps(task.clock):
            raise ValueError(
                "planner 'lqr' needs linear or quadratic rewards, and these have steps; pass 'fqi'."
            )
        steps = np.arange(self.horizon)[:, None, None]
        # 1 where each piece of the rewards pays in each step, (T, R).
        self.paying = np.array(((rewards.low < steps) & (steps <= rewards.high)).all(-1), np.float64)
        self.forms = rewards.forms
        # Rewards that are linear and change only in the last step need no Riccati recursion.
        self.linear: tuple[Tensor, Tensor] | None = None
        steady = (self.paying[:-1] == self.paying[0]).all()
        if task.discrete_actions and steady and not self.forms[..., 1:, 1:].any():
            first, final = np.tensordot(self.paying[[0, -1]], 2 * self.forms[..., 0, :], 1)
            self.linear = model.tensor(first), model.tensor(final - first)

    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> Plan:
        task, coefficients = self.task, self.model.coefficients(thetas)
        weights = weights if temperatures is None else weights / temperatures[:, None]
        if self.linear is not None:
            gains = riccati.action_gains(coefficients, *self.linear, self.horizon, task.gamma)
            gains = (self.model.tensor(weights) @ gains.flatten(2)).unflatten(2, gains.shape[2:])
            return Schedule(task, torch.nn.functional.pad(_finite(gains), (1, 0)))
        rewards = self.model.tensor(
            np.einsum("tr,rkyz,wk->wtyz", self.paying, self.forms, weights, optimize=True)
        )
        forms = _finite(riccati.q_forms(coefficients, rewards, task.gamma))
        forms = forms if task.clock is not None else forms[:, :, :1]
        return (
            Choices(task, forms) if task.discrete_actions else Feedback(task, forms, temperatures is not None)
        )


class Schedule(TablePlan):
    """The scores (C, W, T, A) of each step's actions, whatever the state."""

    def __init__(self, task: ContinuousTask, table: Tensor) -> None:
        super().__init__(table)
        self.clock = task.clock

    def row(self, observations: np.ndarray) -> np.ndarray:
        return _steps(observations, self.clock, self.array.shape[2])


class _Rule:
    """Outputs affine in the observation, by a ``matrix`` (C, W, T, outputs, 1 + D) for each step."""

    def __init__(self, task: ContinuousTask, matrix: Tensor) -> None:
        self.matrices = Schedule(task, matrix.flatten(3))

    def __call__(self, observations: np.ndarray, gradient: bool) -> Any:
        matrices = self.matrices.scores(observations, gradient)
        matrices = matrices.reshape(*matrices.shape[:3], -1, 1 + observations.shape[-1])
        states = torch.as_tensor(observations, device=matrices.device) if gradient else observations
        return matrices[..., 0] + (matrices[..., 1:] * states[..., None, :]).sum(-1)


class Choices(DiscretePlan):
    """Discrete actions scored by quadratic Q-functions (C, W, T, Y, Y)."""

    def __init__(self, task: ContinuousTask, forms: Tensor) -> None:
        known = 1 + len(task.observation_names)
        own = forms[..., known:, known:].diagonal(dim1=-2, dim2=-1)[..., None]
        matrix = 2 * forms[..., known:, :known] + torch.nn.functional.pad(own, (0, known - 1))
        self.shape = (len(forms), forms.shape[1])
        self.rule = _Rule(task, torch.nn.functional.pad(matrix, (0, 0, 1, 0)))

    def scores(self, observations: np.ndarray, gradient: bool) -> Any:
        return self.rule(observations, gradient)


class Feedback(Plan):
    """Continuous actions that maximise quadratic Q-functions (C, W, T, Y, Y).

    A soft plan is the Gaussian proportional to ``exp(Q)`` times a prior as wide as the bounds.
    """

    def __init__(self, task: ContinuousTask, forms: Tensor, soft: bool) -> None:
        known, space = 1 + len(task.observation_names), task.action_space
        self.low, self.high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
        self.shape = (len(forms), forms.shape[1])
        cost, pull = riccati.curvature(forms, known), forms[..., known:, :known]
        self.slope = _Rule(task, 2 * pull)
        if soft:
            prior = 8 / np.maximum(self.high - self.low, 1e-12) ** 2
            cost = cost + forms.new_tensor(np.diag(prior))
            pull = pull + forms.new_tensor(np.outer(prior * (self.low + self.high) / 2, np.eye(known)[0]))
        self.mean = _Rule(task, by_lu(torch.linalg.solve, cost, pull))
        self.precision = Schedule(task, 2 * cost.detach().flatten(3))

    def act(self, observations: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        mean = self.mean(observations, False)
        if rng is None:
            return mean
        root = np.linalg.cholesky(self._precision(observations), upper=True)
        return mean + np.linalg.solve(root, rng.standard_normal((*mean.shape, 1)))[..., 0]

    def log_prob(self, observations: np.ndarray, actions: np.ndarray) -> Tensor:
        """Up to a constant: the spread is held fixed, so only the mean has a gradient."""
        mean = self.mean(observations, True)
        miss = mean.new_tensor(actions) - mean
        return (
            -(miss[..., None] * mean.new_tensor(self._precision(observations)) * miss[..., None, :]).sum(
                (-2, -1)
            )
            / 2
        )

    def gaps(self, observations: np.ndarray) -> np.ndarray:
        """What the best action is worth over the middle of the bounds."""
        best, middle = self.mean(observations, False).clip(self.low, self.high), (self.low + self.high) / 2
        slope = self.slope(observations, False) - self._precision(observations) @ middle
        change = best - middle
        bend = (self._precision(observations) @ change[..., None])[..., 0] / 2
        return np.abs(((slope - bend) * change).sum(-1))

    def _precision(self, observations: np.ndarray) -> np.ndarray:
        flat = self.precision.scores(observations, False)
        return flat.reshape(*flat.shape[:3], len(self.low), len(self.low))


def _steps(observations: np.ndarray, clock: int | None, count: int) -> np.ndarray:
    if clock is None:
        return np.zeros(observations.shape[:-1], np.int64)
    return np.minimum(np.maximum(observations[..., clock], 0), count - 1).astype(np.int64)


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise ConvergenceError("The model's values overflow; pass a shorter planner_kwargs['horizon'].")
    return values

"""Ways to move a batch of models towards a better objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.models import Model
from rdf_agents.planners import Planner
from rdf_agents.task import ContinuousTask
from rdf_agents.task.networks import Adam

# Gives a value (C,) for each of the models (C, P).
Objective = Callable[[Tensor], Tensor]
SEARCHES = ("gradient", "grid", "population")
# The points along each axis of a grid, by the number of parameters.
GRID_POINTS = {1: 50, 2: 15}
# Beyond this many parameters, even a biased gradient serves better than a population.
MAX_POPULATION_PARAMETERS = 16


class Search(ABC):
    # (C, P), the models of the last step.
    thetas: Tensor
    # Whether it climbs the gradient of soft plans. If not, it ranks deployed ones.
    soft = False
    done = False

    @abstractmethod
    def step(self, objective: Objective, learning_rate: float) -> None:
        """Raise ``objective``."""


class GradientSearch(Search):
    """Adam on each of the chains ``thetas`` (C, P). Torch's optimisers would clip them together.

    It climbs the objective less ``likelihood`` times the model's loss on ``data``.
    """

    soft = True

    def __init__(self, model: Model, thetas: Tensor, data: Any, likelihood: float) -> None:
        self.model, self.thetas, self.adam = model, thetas, Adam(thetas)
        self.data, self.likelihood = data, likelihood

    def step(self, objective: Objective, learning_rate: float) -> None:
        leaf = self.thetas.detach().requires_grad_()
        gradient = torch.autograd.grad(objective(leaf).sum(), leaf)[0].contiguous()
        if self.likelihood:
            self.model.add_loss_gradient(gradient, self.thetas, self.data, -self.likelihood)
        gradient.nan_to_num_(0, 0, 0)
        if self.adam.steps:
            # A near tie at a low temperature gives a spike that would silence the steps after it.
            excess = 3 * self.adam.usual_norm() / gradient.norm(dim=1, keepdim=True)
            gradient *= excess.nan_to_num_(1).clamp_(1e-3, 1)
        self.thetas = self.model.constrain(self.adam.ascend(self.thetas, gradient, learning_rate))


class GridSearch(Search):
    """One point a step of an even grid around the MLE (P,), coarse to fine, so a short run covers it too."""

    def __init__(self, model: Model, fitted: np.ndarray) -> None:
        count = GRID_POINTS[len(fitted)]
        places = np.indices((count,) * len(fitted)).reshape(len(fitted), -1).T
        # The largest power of two that divides all of a point's indices says how coarse a grid has it.
        merged = np.bitwise_or.reduce(places, axis=1) | 64
        places, (low, high) = places[np.argsort(-(merged & -merged), kind="stable")], model.search_box(fitted)
        self.left = model.constrain(model.tensor(low + places * (high - low) / (count - 1)))
        self.thetas = self.left[:1]

    def step(self, objective: Objective, learning_rate: float) -> None:
        self.thetas, self.left = self.left[:1], self.left[1:]
        self.done = not len(self.left)
        objective(self.thetas)


class PopulationSearch(Search):
    """The cross-entropy method from ``origin`` (P,), with a spread for each parameter."""

    def __init__(self, model: Model, origin: np.ndarray, size: int, rng: np.random.Generator) -> None:
        self.model, self.mean, self.rng = model, origin, rng
        self.spread, self.size = np.full(len(origin), model.search_width), size
        self.thetas = model.tensor(np.tile(origin, (size, 1)))

    def step(self, objective: Objective, learning_rate: float) -> None:
        noise = self.rng.standard_normal((self.size, len(self.mean)))
        self.thetas = self.model.constrain(self.model.tensor(self.mean + self.spread * noise))
        values = objective(self.thetas).numpy(force=True)
        elite = self.thetas.numpy(force=True)[np.argsort(-values)[: max(self.size // 3, 1)]]
        # Measured from the old mean, the spread grows for as long as the elite keep moving one way.
        self.spread = np.sqrt(0.7 * self.spread**2 + 0.3 * ((elite - self.mean) ** 2).mean(axis=0))
        self.mean = elite.mean(axis=0)


def search_effort(search: str, effort: Effort, parameters: int) -> Effort:
    """The effort of a search, given that of following the gradient."""
    if search == "grid":
        # DF gets a quarter of the updates, and must finish the sweep too.
        return effort._replace(updates=4 * GRID_POINTS[parameters] ** parameters)
    if search == "population":
        size = 4 + int(3 * np.log(parameters))
        return effort._replace(chains=size, updates=max(effort.updates * effort.chains // 20, 8))
    return effort


def check_search(search: str | None, parameters: int) -> None:
    if search == "grid" and parameters not in GRID_POINTS:
        raise ValueError(
            f"search='grid' takes 1 or 2 parameters, not {parameters:,}; pass search='population'."
        )


def choose_search(asked: str | None, planner: Planner) -> str:
    """The search that was ``asked`` for, if it can work, or the one that suits."""
    task, parameters = planner.task, len(planner.model.theta)
    check_search(asked, parameters)
    if asked == "gradient" and not planner.differentiable:
        raise ValueError("The planner gives no gradient; pass search='population'.")
    if asked is not None:
        return asked
    # No gradient sees a step in the rewards.
    steps = isinstance(task, ContinuousTask) and planner.handles_steps and task.rewards.has_steps(task.clock)
    # A planner that learns would start again for every member of a population.
    few = parameters <= (max(GRID_POINTS) if planner.learns else MAX_POPULATION_PARAMETERS)
    if planner.differentiable and not (steps and few):
        return "gradient"
    return "grid" if parameters in GRID_POINTS else "population"

"""One step length for every axis."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from rdf_agents.models.continuous import ContinuousModel, one_hot
from rdf_agents.task import ContinuousTask, Samples
from rdf_gym.checks import check_number

if TYPE_CHECKING:
    import pandas as pd


class SharedStepModel(ContinuousModel):
    """Action i adds ``theta`` to feature i of the observation.

    :param bounds: the step lengths to search; by default from 0 to 1.2 times the longest step seen.
    """

    span: Tensor
    planner = "fqi"

    def __init__(self, task: ContinuousTask, bounds: tuple[float, float] | None = None) -> None:
        super().__init__(task, 1)
        self.given = bounds is not None
        if bounds is not None:
            if np.shape(bounds) != (2,):
                raise ValueError(f"bounds is {bounds!r}; pass the least and the greatest step, as in (0, 6).")
            low = check_number("the low bound", bounds[0], -math.inf)
            bounds = low, check_number("the high bound", bounds[1], low)
        self.register_buffer("span", self.tensor(np.array(bounds or (0.0, 1.0))))

    @classmethod
    def obstacle(cls, observations: Any, actions: Any) -> str | None:
        if getattr(actions, "n", None) != math.prod(observations.shape):
            return "the model needs one discrete action for each feature of the observation"
        return None

    def forward(self, thetas: Tensor, observations: Tensor, actions: Tensor) -> Tensor:
        return observations + thetas[..., None].to(actions.dtype) * one_hot(actions)

    def fit(self, data: Samples, rng: np.random.Generator) -> None:
        steps = _steps(data)
        if not self.given:
            self.span = self.tensor(1.2 * np.array([min(steps.min(), 0), max(steps.max(), 0)]))
        self.assign(self.constrain(self.tensor(np.full((1, 1), steps.mean())))[0])

    def loss(self, thetas: Tensor, data: Samples) -> Tensor:
        steps = _steps(data)
        return (thetas[:, 0] - steps.mean()).square() / (2 * (np.mean(steps**2) or 1.0))

    def constrain(self, thetas: Tensor) -> Tensor:
        return thetas.clamp(self.span[0], self.span[1])

    @property
    def search_width(self) -> float:  # type: ignore[override]
        return self.span.diff().item() / 4

    def search_box(self, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.span.numpy(force=True)[:, None]
        return low, high

    def table(self) -> "pd.DataFrame":
        """What each action adds to each feature."""
        import pandas as pd

        task = self.task
        steps = self.theta.item() * np.eye(len(task.action_names))
        return pd.DataFrame(
            steps,
            pd.Index(task.action_names, name="action"),
            pd.Index(task.observation_names, name="adds to"),
        )


def _steps(data: Samples) -> np.ndarray:
    """How far (N,) each sample moved along its action's axis."""
    return (data.next_observation - data.observation)[np.arange(len(data.action)), data.action]

"""The next observation as an affine function of the observation and the action."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from rdf_agents.models.continuous import ContinuousModel, Dynamics
from rdf_agents.task import ContinuousTask, Samples

if TYPE_CHECKING:
    import pandas as pd


class LinearModel(ContinuousModel):
    """``next observation = coefficients @ (1, observation, action features)``.

    ``theta`` measures the departure from least squares, with whitened inputs and each outcome in units
    of its error. Training is then the same in any units, and what the fit gets right stays right.
    """

    least_squares: Tensor
    whitening: Tensor
    errors: Tensor
    learning_rate = 0.012
    restart_noise = 0.05
    likelihood = 0.0005
    planner = "lqr"

    def __init__(self, task: ContinuousTask) -> None:
        outputs = len(task.observation_names)
        inputs = 1 + outputs + len(task.feature_names)
        super().__init__(task, outputs * inputs)
        self.register_buffer("least_squares", torch.zeros(outputs, inputs, dtype=torch.float64))
        self.register_buffer("whitening", torch.eye(inputs, dtype=torch.float64))
        self.register_buffer("errors", torch.ones(outputs, 1, dtype=torch.float64))

    def coefficients(self, thetas: Tensor) -> Tensor:
        """The coefficients (C, D, 1 + D + U), in natural units."""
        return self.least_squares + self.errors * thetas.view(-1, *self.least_squares.shape) @ self.whitening

    def forward(self, thetas: Tensor, observations: Tensor, actions: Tensor) -> Tensor:
        return _affine(self.coefficients(thetas).to(observations.dtype).mT)(observations, actions)

    def dynamics(self, theta: Tensor) -> Dynamics:
        return _affine(self.coefficients(theta.double())[0].to(theta.dtype).T)

    def fit(self, data: Samples, rng: np.random.Generator) -> None:
        inputs = np.column_stack(
            [np.ones(len(data.step)), data.observation, self.task.action_features(data.action)]
        )
        whitening = _whitening(inputs, [0] if self.task.clock is None else [0, 1 + self.task.clock])
        white = inputs @ whitening.T
        # Fitting the change leaves a feature that never varied at its value.
        change = data.next_observation - data.observation
        solution = np.linalg.lstsq(white, change, rcond=1e-6)[0]
        errors = (change - white @ solution).std(axis=0) + 0.03 * change.std(axis=0)
        self.least_squares = self.tensor(solution.T @ whitening + np.eye(solution.shape[1], len(solution), 1))
        self.whitening, self.errors = self.tensor(whitening), self.tensor(errors[:, None])
        self.assign(torch.zeros_like(self.theta))

    def loss(self, thetas: Tensor, data: Samples) -> Tensor:
        """In these units the Gaussian likelihood needs no pass over the data."""
        return thetas.square().sum(1) / 2

    def table(self) -> "pd.DataFrame":
        """One row of coefficients for each feature of the next observation."""
        import pandas as pd

        names = self.task.observation_names
        columns = pd.Index(["1", *names, *self.task.feature_names], name="input")
        values = self.coefficients(self.current())[0].numpy(force=True)
        return pd.DataFrame(values, pd.Index(names, name="next"), columns)


def _affine(matrix: Tensor) -> Dynamics:
    """The dynamics of transposed coefficients (..., 1 + D + U, D)."""
    intercept, slopes = matrix[..., :1, :], matrix[..., 1:, :].contiguous()
    return lambda observations, actions: torch.cat([observations, actions], -1) @ slopes + intercept


def _whitening(inputs: np.ndarray, first: list[int]) -> np.ndarray:
    """The matrix (F, F) that makes ``inputs`` (N, F) orthonormal, taking the ``first`` features first.

    An open-loop plan does not depend on the intercept or the clock. Coming first, their coefficients
    stay the best fit whatever training does to the others. A redundant feature gets a row of zeros.
    """
    size = inputs.shape[1]
    whitening = np.zeros((size, size))
    for feature in [*first, *(index for index in range(size) if index not in first)]:
        row = np.eye(size)[feature]
        for _ in range(2):  # Gram-Schmidt needs a second pass to be accurate.
            row = row - whitening.T @ (whitening @ (inputs.T @ (inputs @ row))) / len(inputs)
        left = np.sqrt(np.mean((inputs @ row) ** 2))
        if left > 1e-6 * np.sqrt(np.mean(inputs[:, feature] ** 2)):
            whitening[feature] = row / left
    return whitening

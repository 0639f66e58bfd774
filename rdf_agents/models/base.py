"""The protocol that every model follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Model(nn.Module, ABC):
    """A family of dynamics with one flat vector of parameters, ``theta`` (P,).

    Methods take a stack ``thetas`` (C, P), so that several chains train in one batch.
    """

    # Adam's step, and the noise that sets restarts apart, in the units of theta.
    learning_rate = 0.01
    restart_noise = 0.1
    # What one unit of ``loss`` costs in scaled return.
    likelihood = 0.01
    # The spread with which a population search starts, in the units of theta.
    search_width = 0.5
    # The planner to try first, where the user names none.
    planner: str | None = None

    def __init__(self, task: Any, size: int) -> None:
        super().__init__()
        self.task = task
        self.theta = nn.Parameter(torch.zeros(size, dtype=torch.float64))

    @classmethod
    def obstacle(cls, observations: Any, actions: Any) -> str | None:
        """Why the family cannot describe an environment with these spaces, if it cannot."""
        return None

    @abstractmethod
    def fit(self, data: Any, rng: np.random.Generator) -> None:
        """Set ``theta`` to the maximum-likelihood estimate."""

    @abstractmethod
    def loss(self, thetas: Tensor, data: Any) -> Tensor:
        """The mean negative log-likelihood (C,) of the data, up to a constant."""

    @abstractmethod
    def table(self) -> "pd.DataFrame":
        """The model as a labelled table."""

    def add_loss_gradient(self, total: Tensor, thetas: Tensor, data: Any, factor: float) -> None:
        """Add ``factor`` times the gradient of ``loss`` to ``total`` (C, P)."""
        leaf = thetas.detach().requires_grad_()
        total.add_(torch.autograd.grad(self.loss(leaf, data).sum(), leaf)[0], alpha=factor)

    def error(self, data: Any) -> float:
        """How badly the model predicts the data."""
        return self.loss(self.current(), data).item()

    def constrain(self, thetas: Tensor) -> Tensor:
        """The nearest parameters (C, P) inside the family."""
        return thetas

    def search_box(self, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest ``theta`` (P,) of a grid search, given the MLE's."""
        reach = np.maximum(np.abs(fitted), 3 * self.search_width)
        return fitted - reach, fitted + reach

    def current(self) -> Tensor:
        """``theta`` as a stack (1, P) without a gradient."""
        return self.theta.detach()[None]

    def assign(self, theta: Any) -> None:
        self.theta.data = torch.as_tensor(theta, dtype=torch.float64, device=self.theta.device).clone()

    def tensor(self, array: Any) -> Tensor:
        """An array as a tensor on the model's device."""
        return torch.as_tensor(array, device=self.theta.device)

    def plot(self) -> "Figure":
        """The table as a heat map."""
        from rdf_agents.figures import heat_map

        return heat_map(self.table())

    def __str__(self) -> str:
        return (self.table().round(3) + 0.0).to_string(max_rows=60, max_cols=25)


def parameter_table(parts: dict[str, Tensor]) -> "pd.DataFrame":
    """Every value of a few named parameters, or a summary of each of many."""
    import pandas as pd

    arrays = {name: part.numpy(force=True) for name, part in parts.items()}
    rows: dict[str, dict[str, float]]
    if sum(array.size for array in arrays.values()) <= 60:
        rows = {
            f"{name}{list(index) or ''}": {"value": value}
            for name, array in arrays.items()
            for index, value in np.ndenumerate(array)
        }
    else:
        rows = {name: {"min": x.min(), "mean": x.mean(), "max": x.max()} for name, x in arrays.items()}
    return pd.DataFrame(rows, dtype=float).T.rename_axis(index="parameter", columns="")


def minimise(loss: Callable[[Tensor], Tensor], start: Tensor, iterations: int = 500) -> Tensor:
    """A local minimum (P,) of a smooth function of a vector."""
    from scipy.optimize import minimize

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        leaf = torch.tensor(point, device=start.device, requires_grad=True)
        value = loss(leaf)
        return value.item(), torch.autograd.grad(value, leaf)[0].numpy(force=True)

    options = {"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-9}
    found = minimize(
        value_and_gradient, start.numpy(force=True), jac=True, method="L-BFGS-B", options=options
    )
    return torch.as_tensor(found.x, device=start.device)

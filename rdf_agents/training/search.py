"""Ways to move a batch of models towards a better objective."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rdf_agents.models import Model


class GradientSearch:
    """Adam on each of the chains ``thetas`` (C, P), which it keeps apart.

    Torch's optimisers would clip the chains together, and cannot restart one of them.
    """

    def __init__(self, model: Model, thetas: Tensor) -> None:
        self.model, self.thetas = model, thetas
        self.mean, self.square = torch.zeros_like(thetas), torch.zeros_like(thetas)
        self.steps = 0

    def step(self, objective: Callable[[Tensor], Tensor], learning_rate: float) -> None:
        """Raise ``objective``, which gives a value (C,) for each chain."""
        leaf = self.thetas.detach().requires_grad_()
        gradient = torch.autograd.grad(objective(leaf).sum(), leaf)[0].nan_to_num_(0, 0, 0)
        if self.steps:
            # A near tie at a low temperature gives a spike that would silence the steps after it.
            usual = (self.square.sum(1, keepdim=True) / (1 - 0.99**self.steps)).sqrt_()
            gradient *= (3 * usual / gradient.norm(dim=1, keepdim=True)).nan_to_num_(1).clamp_(1e-3, 1)
        self.steps += 1
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(gradient.square_(), 0.01)
        size = learning_rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.thetas = self.model.constrain(
            self.thetas.addcdiv(self.mean, self.square.sqrt().add_(1e-12), value=size)
        )

    def copy_chains(self, sources: np.ndarray) -> None:
        """Let chain c go on from where chain ``sources[c]`` is."""
        self.thetas, self.mean, self.square = (
            part[sources] for part in (self.thetas, self.mean, self.square)
        )

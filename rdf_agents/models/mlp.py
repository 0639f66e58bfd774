"""The change of the observation as a small neural network."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from rdf_agents.models.base import parameter_table
from rdf_agents.models.continuous import DescendedModel, Dynamics
from rdf_agents.task import ContinuousTask, Samples, networks
from rdf_gym.checks import check_count

if TYPE_CHECKING:
    import pandas as pd


class MLPModel(DescendedModel):
    """``next observation = observation + network(observation, action features)``, with SiLU units.

    Inputs and outputs are standardised, so training is the same in any units.

    :param hidden: the width of each hidden layer, or one number for a single layer.
    """

    # The mean and the deviation of the inputs (2, D + U), and of the change (2, D).
    inputs: Tensor
    changes: Tensor

    def __init__(self, task: ContinuousTask, hidden: int | Sequence[int] = (32, 32)) -> None:
        outputs = len(task.observation_names)
        self.sizes = (outputs + len(task.feature_names), *layer_widths(hidden), outputs)
        super().__init__(task, sum((1 + before) * after for before, after in pairwise(self.sizes)))
        self.register_buffer("inputs", torch.ones(2, self.sizes[0], dtype=torch.float64))
        self.register_buffer("changes", torch.ones(2, outputs, dtype=torch.float64))

    def initial(self, data: Samples, rng: np.random.Generator) -> Tensor:
        inputs = np.hstack([data.observation, self.task.action_features(data.action)])
        changes = data.next_observation - data.observation
        self.inputs = self.tensor(np.array([inputs.mean(axis=0), networks.spread(inputs)]))
        self.changes = self.tensor(np.array([changes.mean(axis=0), changes.std(axis=0)]))
        return self.tensor(networks.initial_parameters(self.sizes, rng))

    def dynamics(self, theta: Tensor) -> Dynamics:
        layers = networks.unpack(theta, self.sizes)
        (centre, scale), (drift, units) = self.inputs.to(theta.dtype), self.changes.to(theta.dtype)

        def step(observations: Tensor, actions: Tensor) -> Tensor:
            inputs = (torch.cat([observations, actions], 1) - centre) / scale
            return torch.addcmul(observations + drift, networks.run(layers, inputs, silu), units)

        return step

    def table(self) -> "pd.DataFrame":
        """Each layer's weights and biases, in summary."""
        layers = enumerate(networks.unpack(self.current()[0], self.sizes), start=1)
        names = "weights", "biases"
        return parameter_table(
            {
                f"layer {n} {name}": part
                for n, layer in layers
                for name, part in zip(names, layer, strict=True)
            }
        )


def layer_widths(hidden: int | Sequence[int]) -> tuple[int, ...]:
    """Checked widths of hidden layers."""
    widths = hidden if isinstance(hidden, list | tuple) else [hidden]
    if not widths:
        raise ValueError("hidden is empty; pass the width of each layer, as in (32, 32).")
    return tuple(check_count("hidden", width, 1, 8192) for width in widths)

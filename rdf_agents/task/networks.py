"""Small fully connected networks on one flat vector of parameters, and how to fit them.

Torch's modules and optimisers cost more in calls than networks of this size do in arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

Layers = list[tuple[Tensor, Tensor]]
BATCH = 256


def initial_parameters(sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Random parameters (P,) for layers of these widths. The output starts near zero."""
    parts = [rng.standard_normal((1 + before, after)) / before**0.5 for before, after in pairwise(sizes)]
    parts[-1] *= 0.1
    return np.concatenate([part.ravel() for part in parts])


def unpack(parameters: Tensor, sizes: Sequence[int]) -> Layers:
    """Each layer's weights (inputs, outputs) and biases (outputs,), as views."""
    parts = parameters.split([size for pair in pairwise(sizes) for size in (pair[0] * pair[1], pair[1])])
    return [
        (weights.view(-1, len(bias)), bias) for weights, bias in zip(parts[::2], parts[1::2], strict=True)
    ]


def run(layers: Layers, inputs: Tensor, activation: Callable[[Tensor], Tensor] = torch.relu_) -> Tensor:
    """The outputs (N, outputs) for ``inputs`` (N, inputs)."""
    for weights, bias in layers[:-1]:
        inputs = activation(torch.addmm(bias, inputs, weights))
    return torch.addmm(layers[-1][1], inputs, layers[-1][0])


def spread(values: np.ndarray) -> np.ndarray:
    """The standard deviations (F,) of ``values`` (N, F), with 1 for a feature that never varies."""
    deviations = values.std(axis=0)
    return np.where(deviations > 1e-9 * np.abs(values).max(axis=0), deviations, 1.0)


class Adam:
    """The moments of the gradients of a tensor shaped like ``parameters``."""

    def __init__(self, parameters: Tensor) -> None:
        self.mean, self.square, self.steps = torch.zeros_like(parameters), torch.zeros_like(parameters), 0

    def usual_norm(self) -> Tensor:
        """The root-mean-square norm (..., 1) of recent gradients."""
        return (self.square.sum(-1, keepdim=True) / (1 - 0.99**self.steps)).sqrt_()

    def ascend(self, parameters: Tensor, gradient: Tensor, learning_rate: float) -> Tensor:
        """New parameters, a step up the gradient. They take its memory, since large tables fault slowly."""
        self.steps += 1
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(gradient.square_(), 0.01)
        size = learning_rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        root = torch.sqrt(self.square, out=gradient).add_(1e-12)
        return torch.addcdiv(parameters, self.mean, root, value=size, out=gradient)

    def descend(self, parameters: Tensor, loss: Callable[[Tensor], Tensor], learning_rate: float) -> Tensor:
        """New parameters, a step down ``loss``."""
        leaf = parameters.detach().requires_grad_()
        with torch.enable_grad():
            gradient = torch.autograd.grad(loss(leaf), leaf)[0]
        return self.ascend(parameters, gradient, -learning_rate)


def descend(
    loss: Callable[..., Tensor],
    parameters: Tensor,
    data: Sequence[Tensor],
    rng: np.random.Generator,
    steps: int,
    learning_rate: float,
) -> Tensor:
    """Minimise ``loss(parameters, *rows of data)`` on minibatches, at a rate that falls to zero."""
    adam = Adam(parameters)
    batches = torch.as_tensor(rng.integers(len(data[0]), size=(steps, BATCH)), device=parameters.device)
    for step, rows in enumerate(batches):
        batch = [part.index_select(0, rows) for part in data]
        rate = learning_rate * min(1, 1.5 * (1 - step / steps))
        parameters = adam.descend(parameters, lambda leaf, batch=batch: loss(leaf, *batch), rate)  # type: ignore[misc]
    return parameters


@dataclass(eq=False)
class Network:
    """A fitted function, as data that a checkpoint can hold."""

    sizes: tuple[int, ...]
    parameters: np.ndarray
    # (inputs,), which standardise the inputs, and (outputs,), the units of the outputs.
    centre: np.ndarray
    scale: np.ndarray
    units: np.ndarray

    @classmethod
    def fit(
        cls, inputs: np.ndarray, targets: np.ndarray, units: np.ndarray, loss: Callable[..., Tensor]
    ) -> "Network":
        """Minimise ``loss(outputs, targets)`` in ``units``. The same data always give the same network."""
        rng, sizes = np.random.default_rng(0), (inputs.shape[1], 64, 64, targets.shape[1])
        centre, scale = inputs.mean(axis=0), spread(inputs)
        start, *data = (
            torch.tensor(part, dtype=torch.float32)
            for part in (initial_parameters(sizes, rng), (inputs - centre) / scale, targets / units)
        )
        found = descend(lambda flat, x, y: loss(run(unpack(flat, sizes), x), y), start, data, rng, 800, 0.01)
        return cls(sizes, found.numpy(), centre, scale, units)

    def __call__(self, inputs: Tensor) -> Tensor:
        parameters, centre, scale, units = like(inputs, self.parameters, self.centre, self.scale, self.units)
        return run(unpack(parameters, self.sizes), (inputs - centre) / scale) * units


def like(tensor: Tensor, *arrays: Any) -> list[Tensor]:
    """The arrays as tensors of that one's type and device."""
    return [torch.as_tensor(array, dtype=tensor.dtype, device=tensor.device) for array in arrays]

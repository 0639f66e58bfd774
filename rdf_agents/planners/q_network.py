"""One dueling network for all preferences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rdf_agents.planners.lookahead import Guide, QFunction
from rdf_agents.task import networks

# Weights from 0 to 1 become inputs about as wide as the standardised observations.
PREFERENCE_GAIN = 3.0


@dataclass(frozen=True)
class QNetwork:
    """Takes an observation and a preference, and gives 1 + A heads: the value, and a score for each action.

    Each head has an output for every basis, and the preference mixes them. A score is the inverse
    hyperbolic sine of the action's advantage, so near ties and disasters are both within its range.
    """

    sizes: tuple[int, ...]
    parameters: Tensor
    # (2, D): the centre and the scale of the observations.
    frame: Tensor
    # (2, K): the usual size of each basis's value, and of its gap between actions.
    units: Tensor

    def scales(self, weights: Tensor) -> Tensor:
        """The units (N, 2) of value and of advantage at each preference (N, K)."""
        return weights @ self.units.T

    def encode(self, observations: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs (N, D + K), and how to mix the outputs (N, 1 + A, K)."""
        shares = weights[:, None] * self.units / self.scales(weights)[..., None]
        actions = self.sizes[-1] // weights.shape[1] - 1
        mix = torch.cat([shares[:, :1], shares[:, 1:].expand(-1, actions, -1)], 1)
        centred = PREFERENCE_GAIN * (weights - 1 / weights.shape[1])
        return torch.cat([(observations - self.frame[0]) / self.frame[1], centred], 1), mix

    def heads(self, parameters: Tensor, inputs: Tensor, mix: Tensor) -> Tensor:
        """The heads (N, 1 + A) under these parameters."""
        return _mixed(networks.run(networks.unpack(parameters, self.sizes), inputs), mix)

    def targets(self, q_values: Tensor, weights: Tensor) -> Tensor:
        """What the heads (N, 1 + A) should be for ``q_values`` (N, A)."""
        best, scales = q_values.amax(1, keepdim=True), self.scales(weights)
        scores = ((q_values - best) / scales[:, 1:]).asinh()
        return torch.cat([best / scales[:, :1], scores - scores.mean(1, keepdim=True)], 1)

    def folded(self, weights: Tensor) -> tuple[networks.Layers, Tensor]:
        """Layers on raw observations, whose first bias (N, H) holds each preference (N, K); and the mix."""
        (first, bias), *rest = networks.unpack(self.parameters, self.sizes)
        features = self.frame.shape[1]
        inputs, mix = self.encode(weights.new_zeros(len(weights), features), weights)
        return [(first[:features] / self.frame[1, :, None], torch.addmm(bias, inputs, first)), *rest], mix

    def guide(self, weights: Tensor) -> Guide:
        """For rows with these preferences (N, K)."""
        (layers, mix), unit = self.folded(weights), self.scales(weights)[:, 0]
        low, high = self.frame[0] - 4 * self.frame[1], self.frame[0] + 4 * self.frame[1]

        def heads(observations: Tensor) -> Tensor:
            return _mixed(networks.run(layers, observations), mix)

        # Far outside the box that it learns on, the network's value is a guess that could feed on itself.
        return Guide(
            lambda seen: heads(seen)[:, 1:].max(1).indices,
            lambda seen: heads(seen.clamp(low, high))[:, 0] * unit,
        )


class NetworkFunction(QFunction):
    """The network at fixed preferences (W, K), as a plain NumPy pass."""

    def __init__(self, network: QNetwork, weights: Tensor) -> None:
        self.network, self.weights = network, weights
        layers, mix = network.folded(weights)
        arrays = [[part.numpy(force=True) for part in layer] for layer in layers]
        *self.hidden, (last, bias) = arrays
        self.first_biases, shares = arrays[0][1], mix.numpy(force=True)[:, 1:]
        self.hidden[0][1] = self.first_biases[:, None]
        self.last = np.einsum("hak,wak->wha", last.reshape(len(last), -1, shares.shape[2])[:, 1:], shares)
        self.bias = (bias.reshape(-1, shares.shape[2])[1:] * shares).sum(-1)[:, None]
        self.unit = network.scales(weights).numpy(force=True)[:, 1, None, None]
        self.alone = [[self.hidden[0][0], self.first_biases[0]], *self.hidden[1:]]

    def advantages(self, observations: np.ndarray) -> np.ndarray:
        scores = (_hidden(observations, self.hidden, np.matmul) @ self.last + self.bias).astype(np.float64)
        return np.sinh(np.maximum(scores - scores.max(-1, keepdims=True), -50)) * self.unit

    def best(self, observation: np.ndarray) -> Any:
        return (_hidden(observation, self.alone, np.dot).dot(self.last[0]) + self.bias[0, 0]).argmax()

    def guide(self, preferences: np.ndarray) -> Guide:
        return self.network.guide(self.weights[torch.as_tensor(preferences)])


def _hidden(
    observations: np.ndarray, layers: list[list[np.ndarray]], product: Callable[..., Any]
) -> np.ndarray:
    values = observations.astype(np.float32)
    for weights, bias in layers:
        values = product(values, weights)
        values += bias
        np.maximum(values, _ZERO, out=values)
    return values


_ZERO = np.zeros((), np.float32)


def _mixed(outputs: Tensor, mix: Tensor) -> Tensor:
    return outputs if mix.shape[2] == 1 else (outputs.view_as(mix) * mix) @ mix.new_ones(mix.shape[2])

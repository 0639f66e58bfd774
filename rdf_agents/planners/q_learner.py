"""Q-learning inside a model, with replay, a target network and multi-step targets."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rdf_agents.planners.lookahead import LookaheadPlanner, Rollouts
from rdf_agents.planners.q_network import QNetwork
from rdf_agents.task.networks import BATCH, Adam

# Every PERIOD updates, FRESH new targets replace the oldest of the last KEPT batches of them.
PERIOD, FRESH, KEPT = 16, 384, 4
# How many of the states that rollouts met are kept to start from.
VISITED = 4096
# The target network's step towards the one being trained.
AVERAGING = 0.15
# Errors of value are small numbers beside errors of score.
VALUE_WEIGHT = 5.0
# The advantage at which scores turn from linear to logarithmic, as a share of the mean gap at the start.
GAP_SHARE = 0.1


class QLearner:
    """Trains ``network``, the target network: a running average, which is also the one that acts.

    :param weights: (W, K), the preferences that matter most. The first is the learning preference.
    """

    def __init__(
        self, planner: LookaheadPlanner, network: QNetwork, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.planner, self.network, self.weights, self.rng = planner, network, weights, rng
        self.online, self.adam = network.parameters, Adam(network.parameters)
        self.batches: list[tuple[Tensor, ...]] = []
        self.replay: list[Tensor] = []
        # Each row is an observation and then a preference.
        self.visited = np.zeros((0, network.sizes[0]))

    def calibrate(self, theta: Tensor) -> None:
        """Take the units of value and advantage from rollouts, so that the scale of rewards is immaterial."""
        planner = self.planner
        rollouts = self._roll_out(theta)[2]
        bases, steps = rollouts.bases, 1 + rollouts.alive[:-1].sum(0).mean()
        horizon = min(planner.task.horizon, 1 / (1 - planner.gamma + 1e-12))
        values = bases.abs().mean((0, 1)) * (horizon / steps).clamp(min=1) / 2
        gaps = GAP_SHARE * (bases.amax(1) - bases.amin(1)).mean(0)
        # A basis that these rollouts never met takes after the others.
        values = torch.where(values > 0, values, values.max() if values.any() else 1.0)
        self.network = replace(self.network, units=torch.stack([values, torch.maximum(gaps, 1e-4 * values)]))

    def update(self, theta: Tensor, learning_rate: float) -> None:
        """One Q-update in the model ``theta`` (P,)."""
        if self.adam.steps % PERIOD == 0:
            self._refresh(theta)
        rows = torch.as_tensor(self.rng.integers(len(self.replay[0]), size=BATCH), device=theta.device)
        inputs, mix, targets = (part.index_select(0, rows) for part in self.replay)
        emphasis = targets.new_tensor([VALUE_WEIGHT] + [1.0] * self.planner.actions)

        def loss(parameters: Tensor) -> Tensor:
            heads = self.network.heads(parameters, inputs, mix)
            return torch.nn.functional.huber_loss(heads * emphasis, targets * emphasis, delta=0.5)

        self.online = self.adam.descend(self.online, loss, learning_rate)
        self.network = replace(self.network, parameters=self.network.parameters.lerp(self.online, AVERAGING))

    def _refresh(self, theta: Tensor) -> None:
        """Add targets for every action, from the present model and the target network."""
        observations, weights, rollouts = self._roll_out(theta)
        batch = *self.network.encode(observations, weights), self.network.targets(rollouts.q_values, weights)
        self.batches = [*self.batches[1 - KEPT :], batch]
        self.replay = [torch.cat(parts) for parts in zip(*self.batches, strict=True)]

    @torch.no_grad()
    def _roll_out(self, theta: Tensor) -> tuple[Tensor, Tensor, Rollouts]:
        """Observations (N, D) and preferences (N, K) to learn from, and the rollouts that start there."""
        planner, starts = self.planner, self._starts()
        observations, weights = planner.single(starts).tensor_split([len(planner.task.noise)], 1)
        guide = self.network.guide(weights.repeat_interleave(planner.actions, 0))
        rollouts = planner.roll_out(theta, observations, weights, guide, planner.steps)
        self._visit(rollouts, starts[:, observations.shape[1] :])
        return observations, weights, rollouts

    def _starts(self) -> np.ndarray:
        """Rows (FRESH, D + K): where the policy has been, where episodes start, and anywhere at all."""
        task, rng, count = self.planner.task, self.rng, min(FRESH // 2, len(self.visited))
        new, first = FRESH - count, FRESH // 16
        observations = np.vstack([task.start.draw(first, rng), self.planner.uniform(new - first, rng)])
        # Any preference may be asked for later, so a part of the batch covers them all.
        weights, kind = self.weights[rng.integers(len(self.weights), size=new)], rng.random(new)
        weights[kind < 0.1] = self.weights[0]
        weights[kind > 0.8] = rng.dirichlet(np.full(weights.shape[1], 0.7), int((kind > 0.8).sum()))
        return np.vstack(
            [
                np.hstack([observations, weights]),
                self.visited[rng.integers(len(self.visited) or 1, size=count)],
            ]
        )

    def _visit(self, rollouts: Rollouts, weights: np.ndarray) -> None:
        """Keep some of the states met, blurred by what the model cannot predict of the real ones."""
        task, rng = self.planner.task, self.rng
        steps, rows = (rng.integers(size, size=FRESH) for size in rollouts.alive.shape)
        met = rollouts.successors.numpy(force=True)[steps, rows].astype(np.float64)
        blur = (task.noise + 0.01 * (task.bounds[1] - task.bounds[0])) * (
            np.arange(met.shape[1]) != task.clock
        )
        met = (met + blur * rng.standard_normal(met.shape)).clip(*task.bounds)
        going = (rollouts.alive.numpy(force=True)[steps, rows] > 0.1) & np.isfinite(met).all(axis=1)
        new = np.hstack([met, weights[rows // self.planner.actions]])[going]
        self.visited = np.vstack([new, self.visited])[:VISITED]

"""When the episodes of a continuous task end, as data that a checkpoint can hold."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rdf_agents.task.networks import Network, spread

# A plan starts to fear a learned bound at about this many standard deviations from it.
MARGIN = 0.25
# The share of endings that bounds may leave unexplained.
TOLERANCE = 0.02


@dataclass(eq=False)
class Ending:
    """An episode ends when the next observation leaves ``low`` to ``high`` (D,), or else by chance."""

    low: np.ndarray
    high: np.ndarray
    # (D,), zero where a bound is known exactly.
    margin: np.ndarray
    # The chance of ending anywhere, or its logit as a function of z (see ``rewards``).
    chance: float = 0.0
    network: Network | None = None
    # (K,), what the step that ends an episode adds to the bases.
    bonus: np.ndarray | None = None

    @classmethod
    def outside(cls, low: np.ndarray, high: np.ndarray) -> "Ending":
        return cls(np.asarray(low, np.float64), np.asarray(high, np.float64), np.zeros(len(low)))

    def bounded(self) -> list[int]:
        """The features that have a bound."""
        return np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high)).tolist()

    def survival(self, z: Tensor, cautious: bool) -> Tensor:
        """The chance (N,) that the episode goes on after ``z`` (N, Z).

        :param cautious: let the chance of ending rise towards a learned bound. Plans then keep clear of
            a bound that they know only roughly, and have a gradient to follow.
        """
        chance = torch.full_like(z[:, 0], 1 - self.chance)
        for feature in self.bounded():
            value, margin = z[:, feature - len(self.low)], cautious * float(self.margin[feature])
            for bound, side in ((float(self.low[feature]), 1), (float(self.high[feature]), -1)):
                if np.isfinite(bound):
                    room = side * (value - bound)
                    chance = chance * (1 - (room.clamp(min=0) / -margin).exp() if margin else room >= 0)
        return chance if self.network is None else chance * (-self.network(z)[:, 0]).sigmoid()


def fit_ending(z: np.ndarray, ended: np.ndarray, features: int, clock: int | None) -> Ending:
    """The fewest bounds that explain which samples ``z`` (N, Z) ``ended`` (N,); failing that, a network."""
    after = z[:, -features:]
    ending = Ending.outside(np.full(features, -np.inf), np.full(features, np.inf))
    live, left = np.concatenate([z[:, 1 : 1 + features], after[~ended]]), after[ended]
    # Both sides of every feature as upper bounds: first the low sides, negated.
    limits, left = np.hstack([-live, live]).max(axis=0), np.hstack([-left, left])
    bounds, allowed = np.full(2 * features, np.inf), TOLERANCE * len(left)
    while (beyond := left > limits).any():
        face = int(beyond.sum(axis=0).argmax())
        bounds[face] = (limits[face] + left[beyond[:, face], face].min()) / 2
        left = left[~beyond[:, face]]
    if len(left) <= allowed:
        ending.low, ending.high = -bounds[:features], bounds[features:]
        ending.margin = MARGIN * spread(live) * (np.arange(features) != clock)
        return ending
    return _by_chance(ending, z, ended)


def _by_chance(ending: Ending, z: np.ndarray, ended: np.ndarray) -> Ending:
    """A classifier, unless held-out samples show that a constant chance does as well."""
    held, targets = np.arange(len(z)) % 5 == 0, ended[:, None].astype(np.float64)
    if not held.all():
        loss = torch.nn.functional.binary_cross_entropy_with_logits
        network = Network.fit(z[~held], targets[~held], np.ones(1), loss)
        predicted = network(torch.as_tensor(z[held])).sigmoid().numpy()
        if np.mean((predicted - targets[held]) ** 2) < 0.9 * targets[held].var():
            ending.network = network
            return ending
    ending.chance = float(ended.mean())
    return ending

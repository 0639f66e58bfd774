"""Kullback-Leibler balls."""

from typing import Any

import numpy as np

from rdf_agents.robust.loops import kl as loops
from rdf_agents.robust.sets.balls import Ball, BallNature
from rdf_agents.robust.sets.base import NextRewards


class KLBall(Ball):
    """The kernels with ``sum(kernel * log(kernel / nominal)) <= radius``. Mass cannot leave the support.

    The arguments are those of ``L1Ball``.
    """

    def __init__(
        self, nominal: Any, radius: Any, rectangularity: str = "sa", keep_support: bool = True
    ) -> None:
        if not keep_support:
            raise ValueError(
                "Mass outside the support has infinite divergence; use LikelihoodBall or L1Ball."
            )
        super().__init__(nominal, radius, rectangularity, True, None, alike=False)

    def reach(self) -> np.ndarray:
        return -np.log(self.layout.reduce(np.minimum, self.centre))

    def make_nature(self, next_rewards: NextRewards) -> "KLNature":
        return KLNature(self, next_rewards)


class KLNature(BallNature):
    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        weights = np.ones(len(weights)) if self.sharing == 1 else weights
        loops.respond(_problem(self), rows, self.groups(rows), weights, self.radii, self.duals)

    def fill_saddle(self, rewards: np.ndarray) -> np.ndarray:
        floors = rewards + self.layout.reduce(np.minimum, self.outcomes).reshape(rewards.shape)
        return loops.level_actions(_problem(self), floors, self.radii)

    def slopes(self) -> np.ndarray:
        tilts = self.layout.spread(self.duals)
        return np.divide(1 - self.reply / self.centre, tilts, out=self.outcomes.copy(), where=tilts > 0)


class LikelihoodBall(Ball):
    """The kernels with ``sum(nominal * log(nominal / kernel)) <= radius`` in each row.

    These are the kernels under which observed frequencies ``nominal`` stay likely. By default mass may
    reach next states that were never observed. The arguments are those of ``L1Ball``.
    """

    def __init__(self, nominal: Any, radius: Any, keep_support: bool = False, *, support: Any = None) -> None:
        super().__init__(nominal, radius, "sa", keep_support or support is not None, support, alike=True)

    def reach(self) -> np.ndarray:
        return np.full(self.layout.rows, np.inf)

    def make_nature(self, next_rewards: NextRewards) -> "LikelihoodNature":
        return LikelihoodNature(self, next_rewards)


class LikelihoodNature(BallNature):
    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        loops.respond_likelihood(_problem(self), rows, self.radii)


def _problem(nature: BallNature) -> tuple[np.ndarray, ...]:
    return nature.indptr, nature.centre, nature.outcomes, nature.reply

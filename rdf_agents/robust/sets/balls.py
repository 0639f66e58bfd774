"""What the balls share: a nominal kernel, and a radius for each pair, each state or the whole kernel."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import torch

from rdf_agents.robust.layout import Layout, reachable, read_distributions
from rdf_agents.robust.sets.base import NextRewards, Point, full_reply
from rdf_agents.robust.sets.rows import RowNature, RowSet
from rdf_agents.tabular.backends import to_numpy
from rdf_gym import checks

# How many axes of (state, action) the radius has.
_RADIUS_AXES = {"sa": 2, "s": 1, "none": 0}


class Ball(RowSet):
    """The kernels whose rows' distances from the nominal add up to at most a radius."""

    entry_arrays: tuple[str, ...] = ("centre",)
    row_arrays = ("radii",)

    def __init__(
        self, nominal: Any, radius: Any, rectangularity: str, keep_support: bool, support: Any, alike: bool
    ) -> None:
        if rectangularity not in _RADIUS_AXES:
            raise ValueError(f"rectangularity is {rectangularity!r}; pass 'sa', 's' or 'none'.")
        matrix, shape = read_distributions("nominal", nominal, stacks=rectangularity != "none")
        if len(shape) == 2 and rectangularity != "sa":
            raise ValueError(
                f"nominal has shape {shape}, with no axis for actions; pass (states, actions, states)."
            )
        # A spare entry has no place of its own to take a gradient.
        self.tensor = nominal if torch.is_tensor(nominal) else None
        alike = alike and self.tensor is None
        super().__init__(reachable(matrix, shape, checks.is_sparse(nominal), keep_support, support, alike))
        self.stack, self.rectangularity = shape[:-3], rectangularity
        self.centre = self.layout.take(matrix)
        self.radii = read_radius(radius, self.layout, self.stack, rectangularity)

    @abstractmethod
    def reach(self) -> np.ndarray:
        """The farthest that each row could get from the nominal."""

    @abstractmethod
    def make_nature(self, next_rewards: NextRewards) -> "BallNature": ...

    def movable(self) -> np.ndarray:
        return self._usable() > 0

    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool:
        if self.rectangularity in ("sa", level):
            return True
        # A shared radius ties blocks together unless all of them can go their farthest at once.
        used = self._usable().reshape(-1, self.actions) * (1 if among is None else among[:, None])
        radius = self.radii[:: self.actions]
        by_state = used.sum(1) if level == "sa" else np.minimum(used.sum(1), radius)
        demand = by_state if self.rectangularity == "s" else by_state.sum()
        return bool((demand <= radius * (1 + 1e-12)).all())

    def lowest(
        self,
        weights: np.ndarray,
        values: np.ndarray,
        next_rewards: NextRewards = None,
        near: Point | None = None,
    ) -> Point:
        nature = self.suited_to(next_rewards).make_nature(next_rewards)
        if self.rectangularity == "none":
            nature.sharing = self.layout.rows
        return [full_reply(nature, values, weights)]

    def _usable(self) -> np.ndarray:
        has_choice = np.diff(self.layout.indptr) > 1
        return np.minimum(self.reach(), self.radii) * (has_choice & (self.states > 1))


class BallNature(RowNature):
    def __init__(self, ball: Ball, next_rewards: NextRewards) -> None:
        super().__init__(ball.layout, next_rewards)
        self.centre, self.radii, self.per_pair = ball.centre, ball.radii, ball.rectangularity == "sa"
        # How many consecutive rows draw on one radius.
        self.sharing = 1 if self.per_pair else ball.actions
        # Each row's Lagrange multiplier, in whatever form its subclass likes.
        self.duals = np.zeros(ball.layout.rows)

    def groups(self, rows: np.ndarray) -> np.ndarray:
        """The positions in ``rows`` at which a new radius starts, and their end."""
        return np.flatnonzero(np.diff(rows.astype(np.int64) // self.sharing, prepend=-1, append=-1))

    def slopes(self) -> np.ndarray:
        """The derivative of each row's last worst mean for each nominal entry, up to a constant a row."""
        raise NotImplementedError


def read_radius(radius: Any, layout: Layout, stack: tuple[int, ...], rectangularity: str) -> np.ndarray:
    """The radius that each row draws on."""
    if getattr(radius, "requires_grad", False):
        raise ValueError("radius requires a gradient, and none is computed for it; pass radius.detach().")
    given = checks.float_array("radius", to_numpy(radius))
    own = layout.shape[:-1][: _RADIUS_AXES[rectangularity]]
    if given.shape not in ((), own, stack + own):
        choices = f"a number or an array of shape {own}" if own else "a number"
        raise ValueError(
            f"radius has shape {given.shape}; with rectangularity={rectangularity!r} pass {choices}."
        )
    radii = np.repeat(np.broadcast_to(given, stack + own), layout.rows // math.prod(stack + own))
    for row in np.flatnonzero(~(radii >= 0))[:1]:
        raise ValueError(f"radius is {radii[row]} at {layout.name_row(row)}; pass a number of at least 0.")
    return radii

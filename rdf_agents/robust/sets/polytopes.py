"""General polytopes of kernels."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rdf_agents.robust.layout import Layout, nonzero_rows
from rdf_agents.robust.sets.base import Nature, NextRewards, Point, UncertaintySet, dense_outcomes
from rdf_agents.robust.sets.rows import RowNature
from rdf_agents.robust.sets.shapes import TOLERANCE, Hull, Inequalities, Shape
from rdf_gym import checks

MAX_ENTRIES = 2_000
MAX_VERTICES = 1_024
MAX_CONSTRAINTS = 5_000


class Polytope(UncertaintySet):
    """A polytope of kernels, given in one of three ways.

    - ``Polytope(vertices)``: the convex hull of kernels (K, S, A, S).
    - ``Polytope(inequalities=(G, h), equalities=(E, f))``: the kernels with
      ``sum(G[m] * kernel) <= h[m]``, and likewise with equality. G and E are (M, S, A, S).
    - ``Polytope(base=, directions=, inequalities=(G, h), equalities=(E, f))``: the kernels
      ``base + sum(x[d] * directions[d])`` with ``G @ x <= h`` and ``E @ x == f``. ``directions`` is
      (D, S, A, S), and G and E are (M, D).

    Rows are always distributions; that need not be stated. The limits are 2,000 entries in a kernel,
    1,024 vertices and 5,000 constraints.
    """

    def __init__(
        self,
        vertices: Any = None,
        *,
        inequalities: tuple[Any, Any] | None = None,
        equalities: tuple[Any, Any] | None = None,
        base: Any = None,
        directions: Any = None,
    ) -> None:
        constraints = {"inequalities": inequalities, "equalities": equalities}
        if vertices is None:
            self.shape: Shape = self._constrained(constraints, base, directions)
        elif any(part is not None for part in (inequalities, equalities, base, directions)):
            raise ValueError("Pass either vertices or constraints, not both.")
        else:
            corners = self._kernels("vertices", vertices, MAX_VERTICES)
            checks.check_distributions("vertices", corners)
            self.shape = Hull((corners / corners.sum(-1, keepdims=True)).reshape(len(corners), -1))
        self._products: dict[tuple[str, bytes], bool | None] = {}

    def nature(self, next_rewards: NextRewards = None) -> Nature:
        return PolytopeNature(self, next_rewards)

    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool | None:
        among = np.ones(self.states, bool) if among is None else among
        block = self.states * (self.actions if level == "s" else 1)
        kept, key = np.repeat(among, self.actions * self.states), (level, among.tobytes())
        if key not in self._products:
            self._products[key] = bool(kept.sum() <= block) or self.shape.is_product(
                np.arange(len(kept)) // block, kept
            )
        return self._products[key]

    def is_weakly_tractable(self, among: np.ndarray | None = None) -> bool:
        return super().is_weakly_tractable(among) or self._has_factors

    def lowest(
        self,
        weights: np.ndarray,
        values: np.ndarray,
        next_rewards: NextRewards = None,
        near: Point | None = None,
    ) -> Point:
        cost = weights[..., None] * _above_lowest(dense_outcomes(values, next_rewards, self.actions))
        return [nonzero_rows(self.tidy(self.shape.minimise(cost.ravel())))]

    def tidy(self, kernel: np.ndarray) -> np.ndarray:
        """A flat kernel as (S, A, S), cleared of the linear program's rounding."""
        rows = np.maximum(kernel, 0).reshape(self.states, self.actions, self.states)
        return rows / rows.sum(-1, keepdims=True)

    @cached_property
    def _has_factors(self) -> bool:
        """Whether the rows fall into independent groups, each moving as one: an r-rectangular set."""
        moves = self.shape.spans().reshape(-1, self.states * self.actions, self.states).swapaxes(0, 1)
        sizes = np.linalg.norm(moves, axis=(1, 2), keepdims=True)
        units = np.where(sizes > TOLERANCE, moves / np.maximum(sizes, TOLERANCE), 0)
        groups = [(np.abs(units - unit).max((1, 2), initial=0) <= TOLERANCE).argmax() for unit in units]
        labels = np.repeat(groups, self.states)
        return bool(self.shape.is_product(labels, np.ones(len(labels), bool)))

    def _kernels(self, name: str, given: Any, most: int) -> np.ndarray:
        """A stack (K, S, A, S), which fixes the numbers of states and actions. Size is checked first."""
        shape = np.shape(given)
        if len(shape) != 4 or 0 in shape or shape[1] != shape[3]:
            raise ValueError(f"{name} has shape {shape}; pass (count, states, actions, states).")
        if math.prod(shape[1:]) > MAX_ENTRIES:
            raise ValueError(
                f"A kernel of shape {shape[1:]} has {math.prod(shape[1:]):,} entries; the limit for a "
                f"polytope is {MAX_ENTRIES:,}. Use a ball, Intervals or Factors."
            )
        _check_count(name, shape[0], most)
        self.states, self.actions = shape[1:3]
        return checks.finite_array(name, given)

    def _constrained(self, constraints: dict[str, Any], base: Any, directions: Any) -> Inequalities:
        given = {name: pair for name, pair in constraints.items() if pair is not None}
        for name, pair in given.items():
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise ValueError(f"{name} must be a pair: the rows of the constraints, and their limits.")
            _check_count(name, np.size(pair[1]), MAX_CONSTRAINTS)
        if (base is None) != (directions is None) or (base is None and not given):
            raise ValueError("Pass vertices, or constraints, or base and directions with constraints.")
        if directions is None:
            name, (rows, _) = next(iter(given.items()))
            unknowns = shape = self._kernels(name, rows, MAX_CONSTRAINTS).shape[1:]
            base = np.zeros(shape)
        else:
            stack, base = (
                self._kernels("directions", directions, MAX_ENTRIES),
                checks.finite_array("base", base),
            )
            shape, unknowns, directions = stack.shape[1:], stack.shape[:1], stack.reshape(len(stack), -1)
            if base.shape != shape:
                raise ValueError(f"base has shape {base.shape}; pass {shape}, as in directions.")
            if np.linalg.matrix_rank(directions) < len(directions):
                raise ValueError("directions are linearly dependent; drop some, or pass vertices.")
        less, equal = (_read_constraints(name, pair, unknowns) for name, pair in constraints.items())
        return Inequalities(shape, base.ravel(), directions, less, equal)


class PolytopeNature(RowNature):
    """One linear program for each state, or one for all where they are independent."""

    def __init__(self, polytope: Polytope, next_rewards: NextRewards) -> None:
        shape = (polytope.states, polytope.actions, polytope.states)
        super().__init__(Layout.full(shape), next_rewards)
        self.polytope, independent = polytope, polytope.is_rectangular("s")
        self.per_pair = bool(independent and polytope.is_rectangular("sa"))
        self.groups = np.ones((1, shape[0]), bool) if independent else np.eye(shape[0], dtype=bool)
        self.outcome_blocks, self.reply_blocks = self.outcomes.reshape(shape), self.reply.reshape(shape)

    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        costs = _above_lowest(self.outcome_blocks)
        if not self.per_pair:
            costs *= weights.reshape(*costs.shape[:2], 1)
        sizes = costs.max(-1 if self.per_pair else (1, 2), keepdims=True)
        costs /= np.where(sizes > 0, sizes, 1)
        for group in self.groups[self.groups[:, rows // self.polytope.actions].any(-1)]:
            self._keep(group, self.polytope.shape.minimise((costs * group[:, None, None]).ravel()))

    def fill_saddle(self, rewards: np.ndarray) -> np.ndarray:
        shape, policy = self.polytope.shape, np.empty(rewards.shape)
        costs = _above_lowest(self.outcome_blocks).ravel()
        by_row = sparse.csr_array((costs, np.arange(len(costs)), self.indptr.astype(np.int64)))
        offsets = rewards + self.outcome_blocks.min(-1) + (by_row @ shape.base).reshape(rewards.shape)
        slopes = by_row @ shape.directions.T
        for group in self.groups:
            x, policy[group] = shape.region.minimax(
                offsets[group], slopes[np.repeat(group, rewards.shape[1])]
            )
            self._keep(group, shape.kernel(x))
        return policy

    def _keep(self, group: np.ndarray, kernel: np.ndarray) -> None:
        self.reply_blocks[group] = self.polytope.tidy(kernel)[group]


def _above_lowest(outcomes: np.ndarray) -> np.ndarray:
    """A constant in a row changes no choice, but would swamp the linear program's tolerance."""
    return outcomes - outcomes.min(-1, keepdims=True)


def _check_count(name: str, count: int, most: int) -> None:
    if count > most:
        raise ValueError(
            f"There are {count:,} {name}; the limit is {most:,}. Use a ball, Intervals or Factors."
        )


def _read_constraints(name: str, pair: Any, unknowns: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    if pair is None:
        return np.zeros((0, math.prod(unknowns))), np.zeros(0)
    rows, limits = (checks.finite_array(name, part) for part in pair)
    if limits.ndim != 1 or rows.shape != limits.shape + unknowns:
        raise ValueError(
            f"{name} has rows of shape {rows.shape} and limits of shape {limits.shape}; "
            f"pass (count, {', '.join(map(str, unknowns))}) and (count,)."
        )
    return rows.reshape(len(rows), math.prod(unknowns)), limits

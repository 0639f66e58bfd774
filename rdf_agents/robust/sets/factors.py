"""Factor models: every row mixes the same few distributions."""

from typing import Any

import numpy as np

from rdf_agents.robust.chains import Chain
from rdf_agents.robust.layout import Layout
from rdf_agents.robust.programs import Region
from rdf_agents.robust.sets.base import (
    Nature,
    NextRewards,
    Point,
    UncertaintySet,
    dense_outcomes,
    full_reply,
    greedy,
)
from rdf_agents.robust.sets.l1 import L1Ball
from rdf_agents.robust.sets.rows import RowNature, RowSet
from rdf_agents.tabular import ConvergenceError, LowRank
from rdf_agents.tabular.backends import to_numpy
from rdf_gym import checks

_MAX_COLUMNS = 300


class Factors(UncertaintySet):
    """The kernels ``weights @ factors``, where each factor varies in a set of its own.

    With fixed weights the set is r-rectangular. If each pair's weights vary too it is
    (xi, eta)-rectangular, and need not be convex. ``Factors(*low_rank, radius)`` takes a ``LowRank``.

    :param weights: distributions (S, A, R), or a ball or ``Intervals`` built from arrays (S * A, R).
    :param factors: distributions (R, S), or a ball or ``Intervals`` built from arrays (R, S).
    :param radius: for plain ``factors``, the radius of an L1 ball around each: a number or (R,).
    :param weight_radius: likewise for plain ``weights``: a number or (S, A).
    :param keep_support: whether those balls keep to the entries that are positive.
    """

    def __init__(
        self,
        weights: Any,
        factors: Any,
        radius: Any = 0.0,
        weight_radius: Any = 0.0,
        keep_support: bool = True,
    ) -> None:
        self.factors = _row_set("factors", factors, radius, keep_support, "(rank, states)")
        self.weights = _row_set("weights", weights, weight_radius, keep_support, "(states, actions, rank)")
        (self.rank, self.states), (pairs, rank) = self.factors.layout.shape, self.weights.layout.shape
        plain = not isinstance(weights, RowSet)
        if rank != self.rank or pairs % self.states or (plain and len(weights) != self.states):
            raise ValueError(
                f"weights has shape {tuple(np.shape(weights)) if plain else (pairs, rank)} and factors "
                f"{(self.rank, self.states)}; pass (states, actions, rank) and (rank, states)."
            )
        self.actions = pairs // self.states
        self.convex = not self.weights.movable().any()

    def nature(self, next_rewards: NextRewards = None) -> Nature:
        return FactorNature(self) if next_rewards is None else SplitFactorNature(self, next_rewards)

    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool | None:
        # Two blocks that share a factor cannot pull it opposite ways, unless their weights make up for it.
        layout = self.weights.layout
        if self.convex:
            uses = self.some_weights() > 0
        else:
            uses = (layout.matrix(np.ones(len(layout.indices))).toarray() > 0) | layout.spare
        uses = uses.reshape(self.states, self.actions, -1)[slice(None) if among is None else among]
        users = uses.any(1).sum(0) if level == "s" else uses.sum((0, 1))
        if not (self.factors.movable() & (users > 1)).any():
            return True
        return False if self.convex else None

    def is_weakly_tractable(self, among: np.ndarray | None = None) -> bool:
        return True

    def lowest(
        self,
        weights: np.ndarray,
        values: np.ndarray,
        next_rewards: NextRewards = None,
        near: Point | None = None,
    ) -> Point:
        if next_rewards is None:
            return list(full_reply(self.nature(), values, weights))
        outcomes = dense_outcomes(values, next_rewards, self.actions).reshape(-1, self.states)
        mixtures = self.some_weights() if near is None else near[0].reshape(-1, self.rank)
        factors = cheapest_rows(self.factors, (weights.reshape(-1, 1) * mixtures).T @ outcomes)
        return [cheapest_rows(self.weights, outcomes @ factors.T).reshape(*weights.shape, -1), factors]

    def assemble(self, point: Point) -> LowRank:
        return LowRank(*point)

    def some_weights(self) -> np.ndarray:
        """One choice of the weights (S * A, R); in a convex set, the only one."""
        return cheapest_rows(self.weights, np.zeros(self.weights.layout.shape))


class FactorNature(Nature):
    """For rewards r(s, a), every state wants the same of a factor: its lowest mean."""

    def __init__(self, model: Factors) -> None:
        self.on_factors, self.on_weights = model.factors.nature(), model.weights.nature()
        self.each, self.shape = np.ones((model.rank, 1)), (model.states, model.actions, model.rank)

    def respond(self, values: np.ndarray, weights: np.ndarray, everywhere: bool = False) -> np.ndarray:
        return self.on_weights.respond(self.on_factors.respond(values, self.each).T, weights, everywhere)

    def chain(self, flow: np.ndarray) -> Chain:
        inward, outward = self.on_weights.chain(flow), self.on_factors.chain(self.each)
        return Chain(
            np.append(inward.indptr, outward.indptr[1:] + inward.indptr[-1]),
            np.append(inward.indices + np.uint32(len(flow)), outward.indices),
            np.append(inward.data, outward.data),
        )

    def kernel(self) -> LowRank:
        return LowRank(
            self.on_weights.kernel().toarray().reshape(self.shape), self.on_factors.kernel().toarray()
        )


class SplitFactorNature(RowNature):
    """With next-state rewards, states disagree about a factor, so each gets a copy.

    Where the weights vary too, each pair gets a copy, since one state's problem is then not convex.
    """

    def __init__(self, model: Factors, next_rewards: NextRewards) -> None:
        shape = (model.states, model.actions, model.states)
        super().__init__(Layout.full(shape, is_sparse=True), next_rewards)
        self.model, self.per_pair = model, not model.convex or bool(model.is_rectangular("sa"))
        self.factors = model.factors.suited_to(next_rewards)
        self.mixtures = model.some_weights().reshape(*shape[:2], -1)
        self.outcome_blocks, self.reply_blocks = self.outcomes.reshape(shape), self.reply.reshape(shape)

    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        model = self.model
        if model.convex:
            weights = (np.ones(len(weights)) if self.per_pair else weights).reshape(model.states, -1)
            for state in np.unique(rows // model.actions):
                self.reply_blocks[state] = self._block(state, weights[state])
            return
        outcomes = self.outcomes.reshape(-1, model.states)[rows]
        factors = np.stack([cheapest_rows(self.factors, np.tile(row, (model.rank, 1))) for row in outcomes])
        costs = np.zeros(model.weights.layout.shape)
        costs[rows] = np.einsum("prt,pt->pr", factors, outcomes)
        mixtures = cheapest_rows(model.weights, costs)[rows]
        self.reply.reshape(-1, model.states)[rows] = np.einsum("pr,prt->pt", mixtures, factors)

    def fill_saddle(self, rewards: np.ndarray) -> np.ndarray:
        return np.stack([self._saddle(state, row) for state, row in enumerate(rewards)])

    def _block(self, state: int, policy: np.ndarray) -> np.ndarray:
        """One state's worst rows (A, S) against a policy (A,)."""
        costs = (policy[:, None] * self.mixtures[state]).T @ self.outcome_blocks[state]
        return self.mixtures[state] @ cheapest_rows(self.factors, costs)

    def _saddle(self, state: int, rewards: np.ndarray) -> np.ndarray:
        """Column generation: solve the game over the replies found so far, then look for a better reply."""
        outcomes = self.outcome_blocks[state]
        centred = outcomes - outcomes.min(-1, keepdims=True)
        offsets, tolerance = rewards + outcomes.min(-1), 1e-10 * centred.max()
        mixed = self._block(state, np.ones(len(rewards)))
        blocks, policy = [mixed], greedy((offsets + (mixed * centred).sum(-1))[None])
        for _ in range(_MAX_COLUMNS):
            blocks.append(self._block(state, policy[0]))
            if policy[0] @ ((mixed - blocks[-1]) * centred).sum(-1) <= tolerance:
                self.reply_blocks[state] = mixed
                return policy[0]
            slopes = (np.stack(blocks) * centred).sum(-1).T
            shares, policy = Region.simplex(len(blocks)).minimax(offsets[None], slopes)
            mixed = np.tensordot(np.maximum(shares, 0) / np.maximum(shares, 0).sum(), blocks, 1)
        raise ConvergenceError(f"The game in state {state} did not settle within {_MAX_COLUMNS} replies.")


def cheapest_rows(rows: RowSet, costs: np.ndarray) -> np.ndarray:
    """The member (R, K) of a set of rows whose every row has the least cost, for ``costs`` (R, K)."""
    return full_reply(rows.nature(costs), np.zeros(costs.shape[1]), np.ones((len(costs), 1))).toarray()


def _row_set(name: str, given: Any, radius: Any, keep_support: bool, axes: str) -> RowSet:
    """The set that a part of the model ranges over."""
    radius = checks.float_array("radius", to_numpy(radius))
    if isinstance(given, UncertaintySet):
        if not isinstance(given, RowSet) or given.actions or radius.any():
            raise ValueError(
                f"As a set, {name} must be a ball or Intervals of 2-D arrays, with no further radius."
            )
        return given
    array = checks.finite_array(name, to_numpy(given))
    if array.ndim != axes.count(",") + 1 or not array.size:
        raise ValueError(f"{name} has shape {array.shape}; pass {axes}.")
    checks.check_distributions(name, array)
    if radius.shape == array.shape[:-1]:
        for place in np.argwhere(~(radius >= 0))[:1]:
            raise ValueError(
                f"The radius of {name}{place.tolist()} is {radius[tuple(place)]}; pass at least 0."
            )
        radius = radius.ravel()
    return L1Ball(array.reshape(-1, array.shape[-1]), radius, keep_support=keep_support)

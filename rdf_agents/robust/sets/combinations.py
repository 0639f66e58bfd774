"""Sets made from other sets."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rdf_agents.robust.chains import Chain
from rdf_agents.robust.sets.base import Kernel, Nature, NextRewards, Point, UncertaintySet, as_rows, check_set


class Extension(UncertaintySet):
    """The smallest s-rectangular set that holds another: each state takes its rows from any member."""

    def __init__(self, uncertainty: UncertaintySet) -> None:
        check_set("uncertainty", uncertainty)
        self.inner, self.sparse = uncertainty, uncertainty.sparse
        self.states, self.actions = uncertainty.states, uncertainty.actions

    def nature(self, next_rewards: NextRewards = None) -> Nature:
        if next_rewards is not None and not (self.inner.convex or self.is_rectangular("sa")):
            raise ValueError(
                "With uncertain weights and next-state rewards, the extension of a factor model is not "
                "convex and cannot be solved exactly. Pass the factor model itself, for bounds."
            )
        return self.inner.nature(next_rewards)

    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool | None:
        if level == "s" or self.inner.is_rectangular(level, among):
            return True
        states = np.arange(self.states)
        considered = states if among is None else states[among]
        return _all(self.inner.is_rectangular(level, states == state) for state in considered)


class Product(UncertaintySet):
    """Independent sets for disjoint groups of states.

    :param parts: pairs of a list of states and a set. Every set covers all states and actions, but only
        the rows of its listed states count. Each state must be listed once.
    """

    def __init__(self, parts: Sequence[tuple[Any, UncertaintySet]]) -> None:
        if not len(parts) or not all(isinstance(part, (tuple, list)) and len(part) == 2 for part in parts):
            raise ValueError("parts must be a list of pairs (states, uncertainty set).")
        self.sets = [uncertainty for _, uncertainty in parts]
        for index, uncertainty in enumerate(self.sets):
            check_set(f"The set of part {index}", uncertainty)
        sizes = sorted({(part.states, part.actions) for part in self.sets})
        if len(sizes) > 1:
            raise ValueError(f"The parts' (states, actions) are {sizes}; each must cover the whole problem.")
        self.states, self.actions = sizes[0]
        counts = np.array([_tally(states, self.states) for states, _ in parts])
        for state in np.flatnonzero(counts.sum(0) != 1)[:1]:
            raise ValueError(f"State {state} is listed {counts[:, state].sum()} times; list each state once.")
        self.masks = counts > 0
        self.sparse = any(part.sparse for part in self.sets)
        self.convex = all(part.convex for part in self.sets)

    def nature(self, next_rewards: NextRewards = None) -> Nature:
        return ProductNature(self, next_rewards)

    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool | None:
        return _all(part.is_rectangular(level, mask) for part, mask in self._parts(among))

    def is_weakly_tractable(self, among: np.ndarray | None = None) -> bool:
        return all(part.is_weakly_tractable(mask) for part, mask in self._parts(among))

    def lowest(
        self,
        weights: np.ndarray,
        values: np.ndarray,
        next_rewards: NextRewards = None,
        near: Point | None = None,
    ) -> Point:
        return [
            part.lowest(weights * mask[:, None], values, next_rewards, None if near is None else near[index])
            for index, (part, mask) in enumerate(self._parts())
        ]

    def assemble(self, point: Point) -> Kernel:
        return self.join(part.assemble(piece) for part, piece in zip(self.sets, point, strict=True))

    def join(self, kernels: Iterable[Kernel]) -> sparse.csr_array:
        """One kernel from one for each part."""
        rows = np.repeat(self.masks, self.actions, axis=1).astype(np.float64)
        return sum(
            sparse.diags_array(kept) @ as_rows(kernel) for kept, kernel in zip(rows, kernels, strict=True)
        )

    def _parts(self, among: np.ndarray | None = None) -> list[tuple[UncertaintySet, np.ndarray]]:
        masks = self.masks if among is None else self.masks & among
        return [(part, mask) for part, mask in zip(self.sets, masks, strict=True) if mask.any()]


class ProductNature(Nature):
    def __init__(self, product: Product, next_rewards: NextRewards) -> None:
        self.product = product
        self.parts = [
            (part.nature(next_rewards), mask[:, None])
            for part, mask in zip(product.sets, product.masks, strict=True)
        ]
        self.per_pair = all(nature.per_pair for nature, _ in self.parts)

    def respond(self, values: np.ndarray, weights: np.ndarray, everywhere: bool = False) -> np.ndarray:
        return np.sum(
            [mask * nature.respond(values, weights * mask, everywhere) for nature, mask in self.parts], 0
        )

    def contest(self, values: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        saddles = [mask * np.array(nature.contest(values, rewards)) for nature, mask in self.parts]
        means, policy = np.sum(saddles, 0)
        return means, policy

    def chain(self, flow: np.ndarray) -> Chain:
        states = size = len(flow)
        data, nodes = [], []
        for nature, mask in self.parts:
            links = nature.chain(flow * mask).matrix().tocoo()
            # Each part's extra nodes go after those of the parts before it.
            ends = np.array(links.coords)
            nodes.append(np.where(ends < states, ends, ends + size - states))
            data.append(links.data)
            size += links.shape[0] - states
        return Chain.of(sparse.coo_array((np.concatenate(data), tuple(np.hstack(nodes))), (size, size)))

    def kernel(self) -> Kernel:
        return self.product.join(nature.kernel() for nature, _ in self.parts)


def _all(answers: Iterable[bool | None]) -> bool | None:
    """False if any answer is, else None if any is undecided."""
    result: bool | None = True
    for answer in answers:
        if answer is False:
            return False
        result = result and answer
    return result


def _tally(states: Any, count: int) -> np.ndarray:
    listed = np.atleast_1d(states)
    if (
        listed.ndim != 1
        or not listed.size
        or listed.dtype.kind not in "iu"
        or not 0 <= listed.min() <= listed.max() < count
    ):
        raise ValueError(
            f"A part lists the states {states!r}; pass one or more whole numbers from 0 to {count - 1}."
        )
    return np.bincount(listed.astype(np.intp), minlength=count)

"""Sets whose kernels lie on one sparse pattern."""

import copy
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from rdf_agents.robust.chains import Chain
from rdf_agents.robust.layout import Layout
from rdf_agents.robust.loops import rows as loops
from rdf_agents.robust.sets.base import Nature, NextRewards, UncertaintySet


class RowNature(Nature):
    """Holds the outcomes and the reply on a layout. A subclass fills in the reply."""

    def __init__(self, layout: Layout, next_rewards: NextRewards) -> None:
        self.layout, self.indptr = layout, layout.indptr
        self.indices = layout.indices.copy() if layout.spare else layout.indices
        self.bonus = np.empty(0) if next_rewards is None else layout.take(next_rewards)
        self.outcomes, self.reply = np.zeros((2, len(layout.indices)))

    @abstractmethod
    def fill(self, rows: np.ndarray, weights: np.ndarray) -> None:
        """Write the reply to ``weights``, one for every row, into the listed ``rows``."""

    def fill_saddle(self, rewards: np.ndarray) -> np.ndarray:
        """Write the reply at the saddle point and return the policy (S, A). Not for ``per_pair`` sets."""
        raise NotImplementedError

    def respond(self, values: np.ndarray, weights: np.ndarray, everywhere: bool = False) -> np.ndarray:
        flat = weights.ravel()
        rows = self.layout.every_row if everywhere else self.layout.every_row[flat != 0]
        if len(rows):
            self._look_ahead(rows, values)
            self.fill(rows, flat)
        return self.means(rows, self.reply).reshape(weights.shape)

    def contest(self, values: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.per_pair:
            return super().contest(values, rewards)
        self._look_ahead(self.layout.every_row, values)
        policy = self.fill_saddle(rewards)
        return self.means(self.layout.every_row, self.reply).reshape(rewards.shape), policy

    def means(self, rows: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return loops.expect(self.indptr, rows, probabilities, self.outcomes)

    def chain(self, flow: np.ndarray) -> Chain:
        return Chain(*loops.mix_actions(self.indptr, self.indices, self.reply, flow, self.layout.shape[-1]))

    def kernel(self) -> sparse.csr_array:
        return self.layout.matrix(self.reply, self.indices)

    def sorted_entries(self, rows: np.ndarray) -> np.ndarray:
        """Each listed row's entries, from the worst outcome up. Kept, since the order changes little."""
        loops.sort(self.indptr, rows, self.outcomes, self._order)
        return self._order

    @cached_property
    def _order(self) -> np.ndarray:
        return np.arange(len(self.indices), dtype=np.uint32)

    def _look_ahead(self, rows: np.ndarray, values: np.ndarray) -> None:
        if self.layout.spare:
            self.indices[self.indptr[1:] - 1] = np.repeat(values.argmin(-1), self.layout.rows // len(values))
        loops.gather(self.indptr, self.indices, rows, np.ascontiguousarray(values), self.bonus, self.outcomes)


class RowSet(UncertaintySet):
    """A set described by arrays with a number for each entry, or for each row, of a layout."""

    entry_arrays: tuple[str, ...] = ()
    row_arrays: tuple[str, ...] = ()

    def __init__(self, layout: Layout) -> None:
        self.layout, self.sparse = layout, layout.is_sparse
        self.states, self.actions = layout.shape[-1], layout.shape[1] if len(layout.shape) == 3 else 0

    @abstractmethod
    def make_nature(self, next_rewards: NextRewards) -> RowNature:
        """Nature on this set's own layout."""

    @abstractmethod
    def movable(self) -> np.ndarray:
        """For each row, whether it has more than one possible value."""

    def nature(self, next_rewards: NextRewards = None) -> RowNature:
        return self.suited_to(next_rewards).make_nature(next_rewards)

    def suited_to(self, next_rewards: NextRewards) -> Self:
        """Where rewards differ by next state, so does the worst state, and one spare entry will not do."""
        if next_rewards is None or not self.layout.spare:
            return self
        filled = copy.copy(self)
        filled.layout = Layout.full(self.layout.shape, self.sparse, self.layout.copies)
        for name in self.entry_arrays:
            setattr(filled, name, self.layout.matrix(getattr(self, name)).toarray().ravel())
        return filled

    def select(self, models: np.ndarray) -> Self:
        """The listed members of a stack, side by side as one set, so that one pass serves them all."""
        if len(models) == self.layout.copies == 1:
            return self
        chosen, layout = copy.copy(self), self.layout
        size = layout.rows // layout.copies
        edges = layout.indptr[::size]

        def by_entry(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array[edges[model] : edges[model + 1]] for model in models])

        def by_row(array: np.ndarray) -> np.ndarray:
            return array.reshape(-1, size)[models].ravel()

        indptr = np.append(0, by_row(np.diff(layout.indptr)).cumsum()).astype(np.uint32)
        chosen.layout, chosen.stack = replace(layout, indptr=indptr, indices=by_entry(layout.indices)), ()
        for names, pick in ((self.entry_arrays, by_entry), (self.row_arrays, by_row)):
            for name in names:
                setattr(chosen, name, pick(getattr(self, name)))
        return chosen

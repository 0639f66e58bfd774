"""Draws from many discrete distributions at once, in constant time each, by the alias method."""

from typing import Any

import numpy as np


class RowSampler:
    """Samples the rows of a CSR matrix of probabilities.

    Each entry gets a slot of equal chance, which it shares with at most one other entry of its row.
    """

    def __init__(self, rows: Any) -> None:
        # Tables often repeat rows. Sharing their slots keeps them in the cache.
        marks = rows @ np.random.default_rng(0).random((rows.shape[1], 2))
        _, distinct, shared = np.unique(marks.view(np.complex128).ravel(), True, True)
        rows = rows[distinct]
        widths = np.diff(rows.indptr)
        owners = np.repeat(np.arange(len(widths)), widths)
        cuts, aliases = _pair_up(rows.data * widths[owners], owners, rows.indptr)
        # The margin keeps a rounded draw inside the row.
        self._firsts, self._widths = rows.indptr[shared].astype(np.float64), widths[shared] * (1 - 1e-8)
        self._cuts = np.arange(len(cuts)) + cuts
        self._outcomes = np.stack([rows.indices, rows.indices[aliases]], axis=1).astype(np.int64).ravel()

    def draw(self, row: Any, uniform: Any) -> Any:
        """The column, for a row and a number in [0, 1); or for arrays of each."""
        place = self._firsts[row] + self._widths[row] * uniform
        slot = np.int64(place)
        return self._outcomes[slot + slot + (self._cuts[slot] <= place)]


def _pair_up(sizes: np.ndarray, owners: np.ndarray, indptr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share (M,) of its slot that each entry keeps, and the entry (M,) that fills the rest.

    Entries larger than a slot fill the smaller ones in order. One that gives away too much is filled by
    the next, so the pairs follow from two running sums.
    """
    large = sizes >= np.minimum(np.maximum.reduceat(sizes, indptr[:-1]), 1)[owners]
    givers, takers = np.flatnonzero(large), np.flatnonzero(~large)
    given, taken = np.cumsum((sizes[givers] - 1).clip(min=0)), np.append(0, np.cumsum(1 - sizes[takers]))
    # Rounding must not carry a pair across the end of a row.
    giver_ends, taker_ends = givers.searchsorted(indptr), takers.searchsorted(indptr)
    row, own = owners[takers], owners[givers]
    cuts, aliases = sizes.copy(), np.empty(len(sizes), np.int64)
    aliases[takers] = givers[
        given.searchsorted(taken[:-1], "right").clip(giver_ends[row], giver_ends[row + 1] - 1)
    ]
    aliases[givers] = givers[np.minimum(np.arange(len(givers)) + 1, giver_ends[own + 1] - 1)]
    cuts[givers] = 1 + given - taken[taken.searchsorted(given).clip(taker_ends[own], taker_ends[own + 1])]
    return cuts, aliases

"""Draws from many discrete distributions at once, in constant time each, by the alias method."""

from functools import cache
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
        self._tables = (
            rows.indptr[shared].astype(np.float64),
            widths[shared] * (1 - 1e-8),
            np.arange(len(cuts)) + cuts,
            np.stack([rows.indices, rows.indices[aliases]], axis=1).astype(np.int64).ravel(),
        )

    def draw(self, row: Any, uniform: Any) -> Any:
        """The column, for a row and a number in [0, 1); or for numbers (N,), and one row or as many."""
        if type(uniform) is not np.ndarray:
            return _draw(*self._tables, row, uniform)
        return _compiled()(
            *self._tables, row if type(row) is np.ndarray else np.full(len(uniform), row), uniform
        )


def _draw(firsts: Any, widths: Any, cuts: Any, outcomes: Any, row: Any, uniform: Any) -> Any:
    place = firsts[row] + widths[row] * uniform
    slot = int(place)
    return outcomes[2 * slot + (1 if cuts[slot] <= place else 0)]


def _draw_each(firsts: Any, widths: Any, cuts: Any, outcomes: Any, rows: Any, uniforms: Any) -> np.ndarray:
    columns = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        columns[index] = _draw(firsts, widths, cuts, outcomes, rows[index], uniforms[index])
    return columns


@cache
def _compiled() -> Any:
    """Importing numba takes longer than importing this package, so it waits for the first array."""
    from numba.extending import register_jitable

    from rdf_gym.compiling import compiler

    register_jitable(_draw)
    return compiler(boundscheck=True)(_draw_each)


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

"""Which next states each row may reach, and how the caller's arrays map onto them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rdf_agents.tabular.backends import to_numpy
from rdf_gym import checks

# The most entries that sparse input may be spread to, where a set needs every next state listed.
MAX_FILLED_ENTRIES = 20_000_000


@dataclass(frozen=True)
class Layout:
    """A CSR pattern with a row for each distribution. Stacked copies each number their own columns."""

    indptr: np.ndarray
    indices: np.ndarray
    # (S, A, S) for transitions, or (R, K) for the parts of a factor model.
    shape: tuple[int, ...]
    # Whether the caller's arrays were sparse.
    is_sparse: bool
    # Whether each row ends in a spare entry, which nature points at the worst state.
    spare: bool = False

    @classmethod
    def of(cls, pattern: Any, shape: tuple[int, ...], is_sparse: bool) -> "Layout":
        return cls(pattern.indptr.astype(np.uint32), pattern.indices.astype(np.uint32), shape, is_sparse)

    @classmethod
    def full(cls, shape: tuple[int, ...], is_sparse: bool = False, copies: int = 1) -> "Layout":
        """Every next state in every row."""
        size, width = copies * math.prod(shape), shape[-1]
        if is_sparse and size > MAX_FILLED_ENTRIES:
            raise ValueError(
                f"This set lets mass reach every state, which takes {size:,} entries; the limit for sparse "
                f"input is {MAX_FILLED_ENTRIES:,}. Keep the support, pass support, or use rewards r(s, a)."
            )
        indices = np.tile(np.arange(width, dtype=np.uint32), size // width)
        return cls(np.arange(0, size + 1, width, dtype=np.uint32), indices, shape, is_sparse)

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def copies(self) -> int:
        return self.rows // math.prod(self.shape[:-1])

    @cached_property
    def every_row(self) -> np.ndarray:
        return np.arange(self.rows, dtype=np.uint32)

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """Each row's number, once for each of its entries."""
        return np.repeat(per_row, np.diff(self.indptr))

    def reduce(self, operation: np.ufunc, entries: np.ndarray) -> np.ndarray:
        """The sum, minimum or maximum of each row's entries. No row may be empty."""
        return operation.reduceat(entries, self.indptr[:-1].astype(np.intp))

    def with_spare(self) -> "Layout":
        indices = np.insert(self.indices, self.indptr[1:].astype(np.intp), 0)
        indptr = self.indptr + np.arange(self.rows + 1, dtype=np.uint32)
        return replace(self, indptr=indptr, indices=indices, spare=True)

    def take(self, array: Any) -> np.ndarray:
        """The entries of a dense or CSR array (rows, columns). Spare entries get zero."""
        same = sparse.issparse(array) and np.array_equal(array.indptr, self.indptr)
        if same and np.array_equal(array.indices, self.indices):
            return array.data.copy()
        entries = np.asarray(array[self.spread(self.every_row), self.indices], np.float64)
        if self.spare:
            entries[self.indptr[1:] - 1] = 0
        return entries

    def matrix(self, entries: np.ndarray, indices: np.ndarray | None = None) -> sparse.csr_array:
        """The entries as a new CSR array (rows, columns)."""
        columns = self.indices if indices is None else indices
        arrays = entries.copy(), columns.astype(np.int32), self.indptr.astype(np.int32)
        matrix = sparse.csr_array(arrays, (self.rows, self.shape[-1]))
        if self.spare:
            matrix.sum_duplicates()
        return matrix

    def name_row(self, row: int) -> str:
        """A row's place, in words."""
        if len(self.shape) == 2:
            return f"row {row}"
        model, state, action = np.unravel_index(row, (self.copies, *self.shape[:2]))
        return f"{f'model {model}, ' if self.copies > 1 else ''}state {state}, action {action}"

    def name_entry(self, entry: int) -> str:
        row = int(np.searchsorted(self.indptr, entry, side="right")) - 1
        noun = "column" if len(self.shape) == 2 else "next state"
        return f"{self.name_row(row)}, {noun} {self.indices[entry]}"


def read_rows(name: str, given: Any, stacks: bool = False) -> tuple[sparse.csr_array, tuple[int, ...]]:
    """Finite numbers as CSR (rows, columns), and their dense shape. Repeated sparse entries add up."""
    if checks.is_sparse(given):
        states, actions = checks.transition_shape(given.shape, sparse=True)
        matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        shape = (states, actions, states)
        for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            place = Layout.of(matrix, shape, True).name_entry(entry)
            raise ValueError(f"{name} is {matrix.data[entry]} at {place}; replace it with a finite number.")
        return matrix, shape
    array = checks.finite_array(name, to_numpy(given))
    if array.ndim != 2 or not array.size:
        checks.transition_shape(array.shape[1:] if stacks and array.ndim == 4 else array.shape, sparse=False)
    return nonzero_rows(array), array.shape


def nonzero_rows(array: np.ndarray) -> sparse.csr_array:
    """A dense array (..., K) as CSR, several times faster than by way of COO."""
    rows = array.reshape(-1, array.shape[-1])
    kept = rows != 0
    columns = np.broadcast_to(np.arange(rows.shape[1], dtype=np.int32), rows.shape)[kept]
    return sparse.csr_array((rows[kept], columns, np.append(0, kept.sum(1).cumsum())), rows.shape)


def block_diagonal(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, copies: int, columns: int
) -> sparse.csr_array:
    """Stacked CSR arrays, in which each copy numbers its own ``columns``, as one matrix."""
    rows = len(indptr) - 1
    offsets = np.repeat(columns * np.arange(copies), np.diff(indptr[:: rows // copies]))
    return sparse.csr_array((data, indices + offsets, indptr.astype(np.int64)), (rows, copies * columns))


def read_distributions(
    name: str, given: Any, stacks: bool = False
) -> tuple[sparse.csr_array, tuple[int, ...]]:
    """As ``read_rows``, for rows of probabilities. They are scaled to sum to exactly 1."""
    matrix, shape = read_rows(name, given, stacks)
    matrix.eliminate_zeros()
    layout, sums = Layout.of(matrix, shape[-3:], False), matrix @ np.ones(shape[-1])
    for entry in np.flatnonzero(matrix.data < 0)[:1]:
        raise ValueError(
            f"{name} is {matrix.data[entry]} at {layout.name_entry(entry)}; it must not be negative."
        )
    for row in np.flatnonzero(np.abs(sums - 1) > checks.SUM_TOLERANCE)[:1]:
        raise ValueError(f"{name} sums to {sums[row]:.6g} at {layout.name_row(row)}; scale it to sum to 1.")
    matrix.data /= layout.spread(sums)
    return matrix, shape


def read_alike(name: str, given: Any, shape: tuple[int, ...]) -> Any:
    """A second array as (rows, columns): CSR if it is sparse, or else broadcast to the first one's shape."""
    if checks.is_sparse(given):
        matrix, found = read_rows(name, given)
        if found == shape:
            return matrix
    else:
        array = checks.finite_array(name, to_numpy(given))
        found = array.shape
        if found == shape[len(shape) - array.ndim :]:
            rows = array.reshape(-1, shape[-1]) if array.ndim > 1 else array
            repeated = np.tile(rows, (math.prod(shape) // array.size, 1)) if array.ndim > 1 else rows
            return np.broadcast_to(repeated, (math.prod(shape[:-1]), shape[-1]))
    raise ValueError(f"{name} has shape {found}; pass {shape}.")


def reachable(
    nominal: sparse.csr_array,
    shape: tuple[int, ...],
    is_sparse: bool,
    keep_support: bool,
    support: Any,
    alike: bool,
) -> Layout:
    """The layout of a set around ``nominal``.

    :param alike: whether the set treats all unlisted states alike, so that one spare entry can serve.
    """
    if support is not None:
        if not keep_support:
            raise ValueError("support lists where mass may go, so it needs keep_support=True.")
        listed = sparse.csr_array(read_alike("support", support, shape) != 0)
        return Layout.of(nominal + listed, shape[-3:], is_sparse)
    layout = Layout.of(nominal, shape[-3:], is_sparse)
    if keep_support or nominal.nnz == math.prod(shape):
        return layout
    return layout.with_spare() if alike else Layout.full(shape[-3:], is_sparse, layout.copies)

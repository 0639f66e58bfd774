"""The linear system of one policy under one kernel."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from rdf_agents.robust.layout import block_diagonal
from rdf_agents.tabular.kernels import compiled

# Krylov directions kept between restarts, and the steps tried before factorising.
_MEMORY = 12
_PATIENCE = 240


class Chain(NamedTuple):
    """Discounted transitions among nodes, as CSR arrays. N problems are stacked, each with its own columns.

    The states come first. Factor models add a node for each factor, and so avoid an (S, S) matrix.
    """

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.sparray) -> "Chain":
        rows = matrix.tocsr()
        return cls(rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32), rows.data)

    def matrix(self, copies: int = 1) -> sparse.csr_array:
        """The square matrix, block diagonal where problems are stacked."""
        return block_diagonal(*self, copies, (len(self.indptr) - 1) // copies)

    def solve(self, right: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
        """The x (N, S) with ``x = right + chain @ x``, to a residual of ``tolerance`` (N,)."""
        copies, states = right.shape
        padded = np.zeros((copies, (len(self.indptr) - 1) // copies))
        padded[:, :states] = right
        x, settled = _minimise_residuals(*self, padded, tolerance)
        if not settled:
            system = sparse.eye_array(padded.size) - self.matrix(copies)
            x = splu(system.tocsc()).solve(padded.ravel()).reshape(copies, -1)
        return x[:, :states]


@compiled
def _minimise_residuals(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, right: np.ndarray, tolerance: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Restarted conjugate residuals, led by Gauss-Seidel. Also says whether every problem settled."""
    copies, size = right.shape
    x, directions, images = np.zeros((copies, size)), np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    for copy in range(copies):
        starts, residual = indptr[copy * size : (copy + 1) * size + 1], right[copy].copy()
        for step in range(_PATIENCE + 1):
            unsettled = 0
            for node in range(size):
                unsettled += not abs(residual[node]) <= tolerance[copy]
            if not unsettled:
                break
            if step == _PATIENCE:
                return x, False
            slot = step % _MEMORY
            direction, image = directions[slot], images[slot]
            # A constant is the slow mode of every chain, so each restart begins with it.
            direction[:] = slot == 0
            if slot:
                _gauss_seidel(starts, indices, data, residual, direction)
            for node in range(size):
                total = direction[node]
                for entry in range(starts[node], starts[node + 1]):
                    total -= data[entry] * direction[indices[entry]]
                image[node] = total
            before = _dot(image, image)
            for earlier in range(slot):
                overlap = _dot(images[earlier], image)
                for node in range(size):
                    image[node] -= overlap * images[earlier, node]
                    direction[node] -= overlap * directions[earlier, node]
            after = _dot(image, image)
            scale = 1 / np.sqrt(after) if after > 1e-16 * before else 0.0
            length = scale * _dot(image, residual)
            for node in range(size):
                image[node] *= scale
                direction[node] *= scale
                x[copy, node] += length * direction[node]
                residual[node] -= length * image[node]
    return x, True


@compiled
def _gauss_seidel(
    starts: np.ndarray, indices: np.ndarray, data: np.ndarray, right: np.ndarray, x: np.ndarray
) -> None:
    """One sweep forwards and one back."""
    size = len(x)
    for visit in range(2 * size - 1):
        node = np.uint64(min(visit, 2 * size - 2 - visit))
        total, stay = right[node], 0.0
        x[node] = 0.0
        for entry in range(starts[node], starts[node + np.uint64(1)]):
            total += data[entry] * x[indices[entry]]
            stay += data[entry] * (indices[entry] == node)
        x[node] = total * (1 / (1 - stay))


@compiled
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total

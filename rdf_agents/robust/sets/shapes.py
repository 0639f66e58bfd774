"""The geometry of a polytope of kernels, by vertices or by inequalities, with its exact product test.

A kernel here is flat, with E = S * A * S entries. *Labels* (E,) split the entries into blocks.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import nnls

from rdf_agents.robust.programs import Region
from rdf_gym.checks import SUM_TOLERANCE

# Points closer than this are one point, and a constraint broken by less holds.
TOLERANCE = 1e-9
MAX_CROSS_TERMS = 5_000


class Shape(ABC):
    """The kernels ``base + x @ directions`` for x in ``region``."""

    base: np.ndarray
    directions: Any
    region: Region

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return self.base + x @ self.directions

    def minimise(self, cost: np.ndarray) -> np.ndarray:
        """The kernel (E,) of least ``cost @ kernel``."""
        return self.kernel(self.region.minimise(self.directions @ cost))

    @abstractmethod
    def is_product(self, labels: np.ndarray, kept: np.ndarray) -> bool | None:
        """Whether the projection on the ``kept`` entries (E,) is the product of its blocks."""

    @abstractmethod
    def spans(self) -> np.ndarray:
        """Directions (D, E) that span every difference of two members."""


class Hull(Shape):
    def __init__(self, vertices: np.ndarray) -> None:
        self.base, self.directions = np.zeros(vertices.shape[1]), vertices
        self.region = Region.simplex(len(vertices))

    def minimise(self, cost: np.ndarray) -> np.ndarray:
        return self.directions[(self.directions @ cost).argmin()]

    def is_product(self, labels: np.ndarray, kept: np.ndarray) -> bool:
        """It is when every combination of the blocks' extreme points is among the vertices."""
        names, needed = [], 1
        for label in np.unique(labels[kept]):
            block = self.directions[:, labels == label]
            corners = _extreme_points(block)
            needed *= len(corners)
            if needed > len(block):
                return False
            matches = np.array([np.abs(block - corner).max(-1) <= 10 * TOLERANCE for corner in corners])
            names.append(np.where(matches.any(0), matches.argmax(0), -1))
        combinations = np.unique(np.transpose(names), axis=0)
        return bool((combinations >= 0).all(-1).sum() == needed)

    def spans(self) -> np.ndarray:
        return self.directions - self.directions[0]


class Inequalities(Shape):
    """Valid kernels whose x meets ``less`` and ``equal``, two pairs of rows (M, D) and limits (M,).

    :param directions: (D, E) and independent, or None where x is the kernel itself.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        base: np.ndarray,
        directions: np.ndarray | None,
        less: tuple,
        equal: tuple,
    ) -> None:
        self.shape, self.base = shape, base
        self.directions = (
            sparse.eye_array(len(base)).tocsr() if directions is None else sparse.csr_array(directions)
        )
        sums = sparse.kron(sparse.eye_array(shape[0] * shape[1]), np.ones((1, shape[2])))
        # A direction whose row sums to zero but for rounding must not become a constraint on x.
        drifts = sums @ self.directions.T
        drifts = drifts.multiply(abs(drifts) > SUM_TOLERANCE * (sums @ abs(self.directions.T)))
        self.region = Region(
            sparse.vstack([sparse.csr_array(less[0]), -self.directions.T], format="csr"),
            np.append(less[1], base),
            sparse.vstack([sparse.csr_array(equal[0]), drifts], format="csr"),
            np.append(equal[1], 1 - sums @ base),
        )
        # The same set as ``rows @ kernel <= limits``, which the product test needs.
        rows, limits = (
            np.vstack([less[0], equal[0], -equal[0]]),
            np.concatenate([less[1], equal[1], -equal[1]]),
        )
        given = len(rows)
        if directions is not None:
            inverse = np.linalg.pinv(directions)
            off_plane = np.eye(len(base)) - inverse @ directions
            off_plane = off_plane[np.abs(off_plane).max(-1) > TOLERANCE]
            rows = np.vstack([rows @ inverse.T, off_plane, -off_plane])
            limits = np.append(limits, np.zeros(2 * len(off_plane))) + rows @ base
        scales = np.abs(rows).max(-1, initial=0)
        scales[scales == 0] = 1
        self.rows, self.limits = rows / scales[:, None], limits / scales
        self.rows[np.abs(self.rows) < 1e-12] = 0
        self._check_size(given)
        if self.region.is_empty():
            raise ValueError(f"The polytope is empty: {self._conflict()}. Loosen the constraints.")

    def is_product(self, labels: np.ndarray, kept: np.ndarray) -> bool | None:
        """It is when each constraint holds even with every block at its own maximum."""
        for row, limit in zip(self.rows, self.limits, strict=True):
            touched = np.unique(labels[row != 0])
            parts = (row * (labels == label) for label in touched)
            if len(touched) > 1 and sum(part @ self.minimise(-part) for part in parts) > limit + TOLERANCE:
                # A projection of a coupled set can still be a product, and its inequalities are not at hand.
                return False if kept.all() else None
        return True

    def spans(self) -> np.ndarray:
        equal = self.region.equal.toarray()
        sizes = np.abs(equal).max(-1, keepdims=True)
        return null_space(equal / np.where(sizes > 0, sizes, 1), TOLERANCE).T @ self.directions

    def _check_size(self, given: int) -> None:
        pairs = self.rows[:given].reshape(given, self.shape[0] * self.shape[1], self.shape[2]).any(-1).sum(-1)
        if (terms := pairs[pairs > 1].sum()) > MAX_CROSS_TERMS:
            raise ValueError(
                f"The constraints that join several state-action pairs touch {terms:,} pairs in all; the "
                f"limit is {MAX_CROSS_TERMS:,}. Drop some, or use a ball."
            )

    def _conflict(self) -> str:
        """The first pair, or else state, whose own constraints admit no probabilities."""
        states, actions, _ = self.shape
        for count in (1, actions):
            width, sums = count * states, sparse.kron(sparse.eye_array(count), np.ones((1, states)))
            for start in range(0, len(self.base), width):
                block = self.rows[:, start : start + width]
                own = block.any(-1) & (np.count_nonzero(block, axis=1) == np.count_nonzero(self.rows, axis=1))
                less = sparse.csr_array(np.vstack([block[own], -np.eye(width)]))
                if Region(
                    less, np.append(self.limits[own], np.zeros(width)), sums, np.ones(count)
                ).is_empty():
                    state, action = divmod(start // states, actions)
                    return f"no probabilities suit state {state}" + (
                        f", action {action}" if count == 1 else ""
                    )
        return "each state can be satisfied alone, but the constraints that join states cannot"


def _extreme_points(points: np.ndarray) -> np.ndarray:
    """Those of ``points`` (K, D) that are no mixture of the others."""
    points = np.unique(points, axis=0)
    lifted, kept = np.vstack([points.T, np.ones(len(points))]), np.ones(len(points), bool)
    # A point that lies farthest out in its own direction needs no further test.
    heights = (points - points.mean(0)) @ points.T
    leads = heights.diagonal() - np.where(np.eye(len(points)), -np.inf, heights).max(-1)
    for index in np.flatnonzero(leads <= 100 * TOLERANCE):
        kept[index] = False
        kept[index] = (
            not kept.any() or nnls(lifted[:, kept], lifted[:, index], maxiter=50 * len(points))[1] > TOLERANCE
        )
    return points[kept]

"""The linear programs behind general polytopes."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from rdf_agents.tabular import ConvergenceError

_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_INFEASIBLE = 2


class Region(NamedTuple):
    """The points x with ``less @ x <= limits`` and ``equal @ x == levels``."""

    less: sparse.csr_array
    limits: np.ndarray
    equal: sparse.csr_array
    levels: np.ndarray

    @classmethod
    def simplex(cls, size: int) -> "Region":
        return cls(
            -sparse.eye_array(size).tocsr(), np.zeros(size), sparse.csr_array(np.ones((1, size))), np.ones(1)
        )

    def is_empty(self) -> bool:
        return self._run(np.zeros(self.less.shape[1])).status == _INFEASIBLE

    def minimise(self, cost: np.ndarray) -> np.ndarray:
        return self._optimum(cost / (np.abs(cost).max() or 1)).x

    def minimax(self, offsets: np.ndarray, slopes: Any) -> tuple[np.ndarray, np.ndarray]:
        """The x that minimises the sum over states of the best Q-value, and the policy (S, A) that it meets.

        The Q-values are ``offsets`` (S, A) plus ``slopes @ x`` (S * A,). Minus infinity masks an action.
        """
        (states, actions), allowed = offsets.shape, np.flatnonzero(offsets > -np.inf)
        size, slopes = self.less.shape[1], sparse.csr_array(slopes)
        # Each state is scaled apart, so that the solver's tolerance means the same in all of them.
        scales = abs(slopes).max(axis=1).toarray().reshape(offsets.shape).max(-1, keepdims=True)
        scales = np.broadcast_to(np.where(scales > 0, scales, 1), offsets.shape).ravel()
        heights = (offsets - offsets.max(-1, keepdims=True)).ravel()[allowed] / scales[allowed]
        ceilings = sparse.kron(sparse.eye_array(states), -np.ones((actions, 1)))
        q_rows = sparse.hstack([sparse.diags_array(1 / scales) @ slopes, ceilings], format="csr")[allowed]
        less, equal = (sparse.hstack([rows, sparse.csr_array((rows.shape[0], states))]) for rows in self[::2])
        lifted = Region(
            sparse.vstack([q_rows, less]),
            np.append(np.minimum(-heights, 1e9), self.limits),
            equal,
            self.levels,
        )
        result = lifted._optimum(np.append(np.zeros(size), np.ones(states)))
        policy = np.zeros(offsets.shape)
        policy.flat[allowed] = np.maximum(-result.ineqlin.marginals[: len(allowed)], 0)
        return result.x[:size], policy / policy.sum(-1, keepdims=True)

    def _run(self, cost: np.ndarray) -> Any:
        return linprog(cost, *self, bounds=(None, None), method="highs-ds", options=_OPTIONS)

    def _optimum(self, cost: np.ndarray) -> Any:
        result = self._run(cost)
        if not result.success:
            raise ConvergenceError(f"A linear program failed: {result.message} Rescale the constraints.")
        return result

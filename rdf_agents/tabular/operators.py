"""Transitions as linear operators: dense, low-rank or sparse.

A *flow* (N, S, A) weighs each state's actions; it is usually the discount times a policy.
``P_flow`` (S, S) is the sum over actions of the flow times the transitions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu

from rdf_agents.tabular import kernels
from rdf_agents.tabular.backends import COMPILED, Array, Backend, by_lu, to_numpy
from rdf_agents.tabular.fused import Fused
from rdf_agents.tabular.linear import DirectSolver, PolicySystem

Product = Callable[[Array, bool], Array]


class Operator(ABC):
    """The transitions of B models. Problem n belongs to model ``n // (N / B)``."""

    # How many Krylov iterations to try before factorising; zero where factorising is cheap.
    patience = 0
    # Whether a sweep costs much less than a linear solve.
    sweeps = True
    fused: Fused | None = None

    def __init__(self, backend: Backend, stack: tuple[int, ...], states: int, actions: int) -> None:
        self.backend, self.stack, self.states, self.actions = backend, stack, states, actions
        self.models = stack[0] if stack else 1

    @abstractmethod
    def expect(self, values: Array) -> Array:
        """The expectation (N, S, A) of the next state's value, for values (N, S)."""

    @abstractmethod
    def propagate(self, flow: Array) -> Array:
        """The mass (N, S) that a flow sends to each next state: the transpose of ``expect``."""

    @abstractmethod
    def factorize(self, flow: Array) -> DirectSolver:
        """Prepare exact solves with ``I - P_flow``."""

    @abstractmethod
    def gradients(self, flow: Array, values: Array) -> tuple[Array, ...]:
        """The gradient of ``sum(flow * expect(values))`` for each array that makes the transitions."""

    @abstractmethod
    def graph(self, model: int) -> sparse.csr_array:
        """One model's transitions as CSR (S * A, S)."""

    def system(self, flow: Array, drift: float) -> PolicySystem:
        return PolicySystem(self, flow, drift)

    def solve(self, system: PolicySystem, right: Array, tolerance: Array, transpose: bool) -> Array:
        return system.solve(right, tolerance, transpose)

    def follower(self, flow: Array) -> Product:
        """The function that gives ``P_flow @ values`` (N, S), or the same with the transpose."""

        def follow(values: Array, transpose: bool) -> Array:
            if transpose:
                return self.propagate(self.backend.spread(flow, values))
            return self.backend.weigh(flow, self.expect(values))

        return follow

    def _by_model(self, array: Array) -> Array:
        """(N, ...) as (B, W, the rest)."""
        return array.reshape(self.models, len(array) // self.models, -1)

    def _mix_actions(self, flow: Array, rows: Array) -> Array:
        """The flow's mixture (B, W, S, X) of ``rows`` (B, S * A, X)."""
        shape = (self.models, -1, self.states, self.actions)
        rows = rows.reshape(self.models, self.states, self.actions, -1)
        return self.backend.product(flow.reshape(shape).swapaxes(1, 2), rows).swapaxes(1, 2)


class Dense(Operator):
    def __init__(self, backend: Backend, transitions: Array) -> None:
        *stack, states, actions, _ = transitions.shape
        super().__init__(backend, tuple(stack), states, actions)
        self.rows = transitions.reshape(self.models, states * actions, states)
        if backend is COMPILED:
            self.fused, self.sweeps = Fused(self.rows), states > 48
        else:
            self.patience = 12 + states // (4 * actions)

    def expect(self, values: Array) -> Array:
        # A cold start need not read the whole table.
        if self.fused is None and self.rows.is_cpu and not values.any():
            return self.backend.zeros((*values.shape, self.actions))
        return (self._by_model(values) @ self.rows.mT).reshape(-1, self.states, self.actions)

    def follower(self, flow: Array) -> Product:
        """With fewer policies than actions, their chains take less to read than the table does."""
        if 2 * len(flow) > self.actions * self.models:
            return super().follower(flow)
        chains = self._mix_actions(flow, self.rows).reshape(-1, self.states, self.states)
        return lambda values, transpose: (values[:, None] @ (chains if transpose else chains.mT))[:, 0]

    def propagate(self, flow: Array) -> Array:
        return (self._by_model(flow) @ self.rows).reshape(-1, self.states)

    def factorize(self, flow: Array) -> DirectSolver:
        system = self._mix_actions(-flow, self.rows).reshape(-1, self.states, self.states)
        system.diagonal(dim1=1, dim2=2).add_(1)
        lu, pivots, _ = by_lu(torch.linalg.lu_factor_ex, system)
        return lambda right, transpose: torch.linalg.lu_solve(
            lu, pivots, right[..., None], adjoint=transpose
        )[..., 0]

    def gradients(self, flow: Array, values: Array) -> tuple[Array, ...]:
        if not self.stack and self.fused:
            return (flow.reshape(len(flow), -1).T.dot(values).reshape(*flow.shape[1:], -1),)
        gradient = self.backend.product(self._by_model(flow).mT, self._by_model(values))
        return (gradient.reshape(*self.stack, self.states, self.actions, self.states),)

    def graph(self, model: int) -> sparse.csr_array:
        return sparse.csr_array(to_numpy(self.rows[model]))


class Listed(Operator):
    """Dense rows (B, M, S) for M of the pairs. The others lead nowhere, and must be masked."""

    def __init__(self, backend: Backend, rows: Array, pairs: np.ndarray, actions: int) -> None:
        *stack, count, states = rows.shape
        super().__init__(backend, tuple(stack), states, actions)
        self.rows, self.pairs = rows.reshape(self.models, count, states), pairs
        self.patience = 12 + states // 8

    def expect(self, values: Array) -> Array:
        expected = self.backend.zeros((len(values), self.states * self.actions))
        expected[:, self.pairs] = (self._by_model(values) @ self.rows.mT).reshape(len(values), -1)
        return expected.reshape(-1, self.states, self.actions)

    def propagate(self, flow: Array) -> Array:
        return (self._listed(flow) @ self.rows).reshape(-1, self.states)

    def follower(self, flow: Array) -> Product:
        listed, owners = self._listed(flow), torch.as_tensor(self.pairs // self.actions, device=flow.device)

        def follow(values: Array, transpose: bool) -> Array:
            if transpose:
                return ((listed * self._by_model(values)[..., owners]) @ self.rows).flatten(0, 1)
            expected = listed * (self._by_model(values) @ self.rows.mT)
            return torch.zeros_like(values).index_add_(1, owners, expected.flatten(0, 1))

        return follow

    def factorize(self, flow: Array) -> DirectSolver:
        return Dense(self.backend, self.dense()).factorize(flow)

    def gradients(self, flow: Array, values: Array) -> tuple[Array, ...]:
        gradient = self.backend.product(self._listed(flow).mT, self._by_model(values))
        return (gradient.reshape(*self.stack, -1, self.states),)

    def graph(self, model: int) -> sparse.csr_array:
        return Dense(self.backend, self.dense()).graph(model)

    def dense(self) -> Array:
        table = self.backend.zeros((self.models, self.states * self.actions, self.states))
        table[:, self.pairs] = self.rows
        return table.reshape(self.models, self.states, self.actions, self.states)

    def _listed(self, flow: Array) -> Array:
        return self._by_model(flow)[..., self.pairs]


class Factored(Operator):
    """``weights @ factors``, solved in the rank's R dimensions."""

    sweeps = False

    def __init__(self, backend: Backend, weights: Array, factors: Array) -> None:
        *stack, states, actions, self.rank = weights.shape
        super().__init__(backend, tuple(stack), states, actions)
        self.weights = weights.reshape(self.models, states * actions, self.rank)
        self.factors = factors.reshape(self.models, self.rank, states)

    def expect(self, values: Array) -> Array:
        expected = self._by_model(values) @ self.factors.mT @ self.weights.mT
        return expected.reshape(-1, self.states, self.actions)

    def propagate(self, flow: Array) -> Array:
        return (self._by_model(flow) @ self.weights @ self.factors).reshape(-1, self.states)

    def factorize(self, flow: Array) -> DirectSolver:
        # Woodbury: (I - U F)^-1 = I + U (I - F U)^-1 F.
        mixed, factors = self._mix_actions(flow, self.weights), self.factors[:, None]
        xp = self.backend.xp
        inverse = by_lu(xp.linalg.inv, xp.diag(self.backend.full((self.rank,), 1.0)) - factors @ mixed)

        def solve(right: Array, transpose: bool) -> Array:
            first, middle, last = (
                (mixed.mT, inverse.mT, factors.mT) if transpose else (factors, inverse, mixed)
            )
            return right + (last @ (middle @ (first @ self._by_model(right)[..., None]))).reshape(right.shape)

        return solve

    def gradients(self, flow: Array, values: Array) -> tuple[Array, ...]:
        flow, values = self._by_model(flow), self._by_model(values)
        weights, factors = flow.mT @ (values @ self.factors.mT), (flow @ self.weights).mT @ values
        return (
            weights.reshape(*self.stack, self.states, self.actions, self.rank),
            factors.reshape(*self.stack, self.rank, self.states),
        )

    def graph(self, model: int) -> sparse.csr_array:
        weights, factors = (sparse.csr_array(to_numpy(part[model])) for part in (self.weights, self.factors))
        return weights @ factors


class Sparse(Operator):
    patience = 200

    def __init__(self, rows: Any) -> None:
        super().__init__(COMPILED, (), rows.shape[1], rows.shape[0] // rows.shape[1])
        self.rows = rows

    def expect(self, values: Array) -> Array:
        return np.ascontiguousarray((self.rows @ values.T).T).reshape(-1, self.states, self.actions)

    def propagate(self, flow: Array) -> Array:
        return np.ascontiguousarray(flow.reshape(len(flow), -1) @ self.rows)

    def follower(self, flow: Array) -> Product:
        return partial(kernels.sparse_follow, self.rows.indptr, self.rows.indices, self.rows.data, flow)

    def factorize(self, flow: Array) -> DirectSolver:
        identity = sparse.eye_array(self.states)
        factors = [splu((identity - state_chain(self.rows, weights)).tocsc()) for weights in flow]
        return lambda right, transpose: np.stack(
            [lu.solve(column, "T" if transpose else "N") for lu, column in zip(factors, right, strict=True)]
        )

    def gradients(self, flow: Array, values: Array) -> tuple[Array, ...]:
        return ()

    def graph(self, model: int) -> sparse.csr_array:
        return self.rows


def state_chain(rows: sparse.csr_array, flow: np.ndarray) -> sparse.csr_array:
    """``P_flow`` as CSR (S, S), from CSR transitions (S * A, S) and one flow (S, A)."""
    states, actions = flow.shape
    taken = np.flatnonzero(flow)
    return sparse.csr_array((flow.ravel()[taken], (taken // actions, taken)), (states, flow.size)) @ rows

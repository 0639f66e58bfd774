"""What the solvers need from an uncertainty set."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from rdf_agents.robust.chains import Chain
from rdf_agents.robust.layout import nonzero_rows
from rdf_agents.tabular import LowRank

# Transitions inside the package: CSR (S * A, S), or ``LowRank``.
Kernel = Any
# Rewards that depend on the next state, as a dense or CSR array (S * A, S); or None.
NextRewards = Any
# A member of a set, as arrays. Mixing two points array by array gives another member.
Point = list[Any]


class Nature(ABC):
    """Nature at work on one problem, choosing for each state separately. It remembers its last reply.

    An *outcome* is the next state's entry in ``values`` (N, S) plus any reward for reaching it.
    With N problems stacked, arrays written (S, A) have N * S rows.
    """

    # Whether the reply to one action is the same whatever the policy.
    per_pair = True

    @abstractmethod
    def respond(self, values: np.ndarray, weights: np.ndarray, everywhere: bool = False) -> np.ndarray:
        """The mean outcomes (S, A) whose sum with ``weights`` (S, A) is least in each state.

        Pairs of zero weight may be skipped, unless ``everywhere``.
        """

    def contest(self, values: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean outcomes (S, A) and the policy (S, A) at each state's saddle point."""
        means = self.respond(values, np.ones(rewards.shape), everywhere=True)
        return means, greedy(rewards + means)

    @abstractmethod
    def chain(self, flow: np.ndarray) -> Chain:
        """The last reply, summed over actions with the weights ``flow`` (S, A)."""

    @abstractmethod
    def kernel(self) -> Kernel:
        """The last reply, which must have covered every pair."""


class UncertaintySet(ABC):
    """A set of transition kernels over ``states`` and ``actions``."""

    states: int
    actions: int
    # (B,) for a stack of sets.
    stack: tuple[int, ...] = ()
    # Whether kernels go back to the caller as sparse matrices.
    sparse = False
    # Whether ``lowest`` finds the true minimum even for rewards that depend on the next state.
    convex = True

    @abstractmethod
    def nature(self, next_rewards: NextRewards = None) -> Nature:
        """Nature on the s-rectangular extension."""

    @abstractmethod
    def is_rectangular(self, level: str, among: np.ndarray | None = None) -> bool | None:
        """Whether the set is a product over states (``"s"``) or pairs (``"sa"``); None if undecided.

        :param among: (S,), true for the states to consider. All by default.
        """

    def is_weakly_tractable(self, among: np.ndarray | None = None) -> bool:
        """Whether the set's structure proves dynamic programming exact for rewards r(s, a)."""
        return bool(self.is_rectangular("s", among))

    def lowest(
        self,
        weights: np.ndarray,
        values: np.ndarray,
        next_rewards: NextRewards = None,
        near: Point | None = None,
    ) -> Point:
        """The member whose mean outcomes, summed with ``weights`` (S, A), are least; ``values`` is (S,).

        A set that is not convex improves on the point ``near`` instead. This default suits a product
        over states.
        """
        return [as_rows(full_reply(self.nature(next_rewards), values, weights))]

    def assemble(self, point: Point) -> Kernel:
        return point[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(states={self.states}, actions={self.actions})"


def full_reply(nature: Nature, values: np.ndarray, weights: np.ndarray) -> Kernel:
    nature.respond(np.atleast_2d(values), weights, everywhere=True)
    return nature.kernel()


def greedy(q_values: np.ndarray) -> np.ndarray:
    policy = np.zeros(q_values.shape)
    policy[np.arange(len(policy)), q_values.argmax(-1)] = 1
    return policy


def as_rows(kernel: Kernel) -> sparse.csr_array:
    return nonzero_rows(kernel.weights @ kernel.factors) if isinstance(kernel, LowRank) else kernel


def mean_outcomes(kernel: sparse.csr_array, values: np.ndarray, next_rewards: NextRewards) -> np.ndarray:
    """The mean outcomes (S, A) under one kernel, for ``values`` (S,)."""
    means = kernel @ values
    if next_rewards is not None:
        means = means + np.ravel(kernel.multiply(next_rewards).sum(axis=1))
    return means.reshape(len(values), -1)


def dense_outcomes(values: np.ndarray, next_rewards: NextRewards, actions: int) -> np.ndarray:
    """Every outcome (S, A, S), for ``values`` (S,)."""
    shape = (len(values), actions, len(values))
    if next_rewards is None:
        return np.broadcast_to(values, shape)
    return (next_rewards.toarray() if sparse.issparse(next_rewards) else next_rewards).reshape(shape) + values


def check_set(name: str, given: Any, stacks: bool = False) -> None:
    """Require a set of transition kernels."""
    if not isinstance(given, UncertaintySet):
        raise TypeError(
            f"{name} is a {type(given).__name__}; pass an uncertainty set, such as L1Ball(nominal, 0.1)."
        )
    if not given.actions:
        raise ValueError(
            f"{name} was built from a dense 2-D array, which only Factors takes. Build it from a dense "
            "(states, actions, states) array or a SciPy sparse (states * actions, states) matrix."
        )
    if given.stack and not stacks:
        raise ValueError(f"{name} is a stack of {given.stack[0]} sets; pass one.")

"""A lower bound on a policy's true return, from the samples alone."""

import numpy as np
from scipy import sparse

from rdf_agents import robust
from rdf_agents.models.finite import check_table_size
from rdf_agents.task import Samples

ASSUMPTIONS = (
    "the states are Markov",
    "nothing unrecorded affects both the action and what follows",
    "rewards depend on what the samples show them to, and never fall below the least seen",
    "episodes can terminate only if one was seen to",
    "no time limit cuts an episode short",
)


class Certificate(float):
    """A number: the lower bound. It holds with probability ``confidence``, given the ``assumptions``."""

    confidence: float
    assumptions: tuple[str, ...]

    @classmethod
    def of(cls, bound: float, confidence: float, assumptions: tuple[str, ...]) -> "Certificate":
        certificate = cls(bound)
        certificate.confidence, certificate.assumptions = confidence, assumptions
        return certificate

    def __str__(self) -> str:
        claim = f"The return is at least {float(self):.6g} with probability {self.confidence:g}"
        return f"{claim}, if {'; '.join(self.assumptions)}."


def certify(
    samples: Samples, size: int, actions: np.ndarray, weights: np.ndarray, gamma: float, confidence: float
) -> Certificate:
    """The worst return over one confidence set, which serves all policies and preferences at once.

    :param samples: with positions in an observation grid of that ``size``.
    :param actions: (size,), the policy.
    """
    if gamma == 1:
        raise ValueError("gamma is 1, and no sample rules out an episode that never ends. Pass gamma < 1.")
    codes = np.unique(np.append(samples.observation, samples.next_observation[~samples.terminated]))
    # Three more states: any that was never seen, the end, and one whose successor is the first state.
    unseen, end, start = len(codes) + np.arange(3)
    states, choices = len(codes) + 3, int(max(actions.max(), samples.action.max())) + 1
    state = codes.searchsorted(samples.observation)
    successor = np.where(samples.terminated, end, codes.searchsorted(samples.next_observation))
    pair, first = state * choices + samples.action, state[samples.step == 0]
    rows, columns = np.append(pair, np.full(len(first), start * choices)), np.append(successor, first)
    counts = sparse.coo_array((np.ones(len(rows)), (rows, columns)), (states * choices, states)).tocsr()

    check_table_size(states, choices)
    support = np.ones((states, choices, states), bool)
    support[..., [unseen, end, start]] = len(codes) < size, samples.terminated.any(), False
    mask = np.ones((states, choices), bool)
    mask[unseen:, 1:] = False
    limits = {"action_mask": mask, "terminal": np.arange(states) == end}
    ball = robust.confidence_set(
        counts.toarray().reshape(support.shape), confidence, support=support, **limits
    )
    rewards = _least_rewards(samples.bases @ weights, (state, samples.action, successor), support.shape)
    rewards[start] = 0
    policy = np.eye(choices)[np.append(actions[codes], [0, 0, 0])]
    # A discount of 0 would hide the first state behind the extra one; a tiny one changes nothing else.
    gamma = max(gamma, 1e-4)
    worst = robust.evaluate(
        ball,
        rewards,
        policy,
        gamma,
        np.arange(states) == start,
        1e-7 * gamma,
        next_state=rewards.ndim == 3,
        **limits,
    )
    return Certificate.of(worst.lower / gamma, confidence, ASSUMPTIONS)


def _least_rewards(paid: np.ndarray, where: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    """The least reward (S, A) or (S, A, S), by the fewest of state, action and next state that explain it."""
    for depth in (1, 2, 3):
        least = np.full(shape[:depth], np.inf)
        np.minimum.at(least, where[:depth], paid)
        if np.allclose(least[where[:depth]], paid, rtol=1e-9, atol=0):
            break
    least[np.isinf(least)] = paid.min()
    return np.repeat(least[:, None], shape[1], axis=1) if depth == 1 else least

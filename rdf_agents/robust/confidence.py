"""A confidence set for the true kernel, from transition counts.

Take one state and action. Its successive next states are independent draws from the true row p, whatever
policy led there. The probability of those draws under a prior over rows, divided by their probability
under p, is a martingale of mean 1. By Ville's inequality it ever reaches 1 / delta with probability at
most delta. The rows that keep it below 1 / delta form a likelihood ball, and that holds p at every sample
size at once, so the size may depend on the data, as it does along trajectories.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln, logsumexp

from rdf_agents.robust.layout import Layout, read_alike, read_rows
from rdf_agents.robust.problems import read_rules
from rdf_agents.robust.sets.kl import LikelihoodBall
from rdf_gym import checks


def confidence_set(
    counts: Any,
    confidence: float = 0.95,
    *,
    support: Any = None,
    action_mask: Any = None,
    terminal: Any = None,
) -> LikelihoodBall:
    """An sa-rectangular set that holds the true kernel with probability at least ``confidence``.

    The guarantee covers every policy and reward at once, even ones chosen from the same counts. It
    assumes that the states are Markov, that nothing hidden affects both the action and the next state,
    and that no step was dropped for its outcome. A pair that was never seen may lead anywhere.

    The keyword arguments tighten the set, and must come from knowledge other than these counts.

    :param counts: whole numbers, dense (S, A, S) or SciPy sparse (S * A, S).
    :param support: shaped like ``counts``, true where a transition is possible.
    :param action_mask: (S, A), true where the action is allowed. Nothing is claimed of the others.
    :param terminal: (S,), true in states that end the episode. Nothing is claimed of their rows.
    """
    if not 0 < checks.check_number("confidence", confidence, 0, 1) < 1:
        raise ValueError(f"confidence is {confidence}; pass a number strictly between 0 and 1.")
    seen, shape = _read_counts(counts)
    states, actions, _ = shape
    visits = seen @ np.ones(states)
    if support is None:
        pairs = np.arange(len(visits))
        guess, choices = (
            sparse.csr_array((np.ones(len(pairs)), (pairs, pairs // actions))),
            np.full(len(pairs), states),
        )
    else:
        guess = _read_support(support, seen, shape)
        choices = guess @ np.ones(states)
    allowed, live = read_rules(action_mask, terminal, states, actions)
    claimed = (allowed & live[:, None]).ravel() & (choices > 1)

    allowance = np.log(max(claimed.sum(), 1) / (1 - confidence)) + _regret(seen, visits, choices)
    radius = np.divide(allowance, visits, out=np.full(len(visits), np.inf), where=claimed & (visits > 0))
    # An unseen pair has an infinite radius, so any nominal row will do.
    tallies = seen + sparse.diags_array((visits == 0).astype(np.float64)) @ guess
    nominal = sparse.diags_array(1 / (tallies @ np.ones(states))) @ tallies
    if not checks.is_sparse(counts):
        nominal = nominal.toarray().reshape(shape)
    return LikelihoodBall(nominal, radius.reshape(states, actions), support=support)


def _regret(seen: sparse.csr_array, visits: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """For each pair, the log of its best likelihood over its likelihood under the prior.

    The prior mixes Dirichlet distributions from flat to sparse, so a pair pays for the next states that it
    does reach, and little for those that it might.
    """
    owners = np.repeat(np.arange(len(visits)), np.diff(seen.indptr))

    def by_pair(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owners, terms, len(visits))

    concentrations = 2 / 4.0 ** np.arange(2 + np.ceil(np.log2(choices.max()) / 2))
    evidence = [
        by_pair(gammaln(seen.data + alpha) - gammaln(alpha))
        + gammaln(choices * alpha)
        - gammaln(choices * alpha + visits)
        for alpha in concentrations
    ]
    best = by_pair(seen.data * np.log(seen.data / visits[owners]))
    return best - logsumexp(evidence, axis=0) + np.log(len(concentrations))


def _read_counts(counts: Any) -> tuple[sparse.csr_array, tuple[int, ...]]:
    seen, shape = read_rows("counts", counts)
    checks.transition_shape(shape, sparse=False)
    seen.eliminate_zeros()
    for entry in np.flatnonzero((seen.data < 0) | (seen.data % 1 != 0))[:1]:
        place = Layout.of(seen, shape, True).name_entry(entry)
        raise ValueError(
            f"counts is {seen.data[entry]:g} at {place}; pass whole numbers of at least 0, unweighted."
        )
    return seen, shape


def _read_support(support: Any, seen: sparse.csr_array, shape: tuple[int, ...]) -> sparse.csr_array:
    possible = sparse.csr_array(read_alike("support", support, shape) != 0, dtype=np.float64)
    layout = Layout.of(seen, shape, True)
    for row in np.flatnonzero(np.diff(possible.indptr) == 0)[:1]:
        raise ValueError(f"support allows no next state at {layout.name_row(row)}; allow at least one.")
    for entry in np.flatnonzero(layout.take(possible) == 0)[:1] if seen.nnz else ():
        raise ValueError(f"counts has a transition at {layout.name_entry(entry)}, which support rules out.")
    return possible

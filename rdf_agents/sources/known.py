"""A finite environment that shows its arrays."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from rdf_agents.returns import ExactReturns
from rdf_agents.sources.base import Request, Source
from rdf_agents.tabular.operators import state_chain
from rdf_agents.task import Counts, FiniteTask
from rdf_gym import TabularEnv, checks


def known_problem(source: Source, env: Any, request: Request) -> tuple[FiniteTask, Counts, ExactReturns]:
    """With ``env.observed`` the arrays describe hidden states, and the model fits what is seen of them."""
    hidden, states = hasattr(env, "observed"), int(source.observation_space.n)
    observed = env.observed if hidden else np.arange(states)
    mask = source.declared("action_mask", np.ones((states, source.action_space.n), bool))
    if not isinstance(env, TabularEnv):
        env = TabularEnv(env.transitions, env.reward_bases, env.start, env.gamma, action_mask=mask[observed])
    shared = source.basics(request.gamma)
    bases = env.reward_bases * ~env.terminal[:, None, None]
    truth = FiniteTask(
        **shared,
        codes=observed,
        state_names=(),
        reward_bases=bases,
        start=env.start,
        terminal=env.terminal,
        action_mask=mask[observed],
    )
    rows = (
        env.transitions
        if checks.is_sparse(env.transitions)
        else sparse.csr_array(env.transitions.reshape(-1, len(observed)))
    )
    weights = truth.action_mask.astype(np.float64)
    if hidden:
        weights *= _visits(
            rows, truth, source.declared("behaviour", mask / mask.sum(1, keepdims=True))[observed]
        )

    actions, pairs = mask.shape[1], np.arange(weights.size)
    merged = (observed[:, None] * actions + np.arange(actions)).ravel()
    mix = sparse.csr_array((weights.ravel(), (merged, pairs)), (mask.size, weights.size))
    merge = sparse.csr_array(
        (np.ones(len(observed)), (np.arange(len(observed)), observed)), (len(observed), states)
    )
    counts = (mix @ rows @ merge).tocoo()
    mean_bases = mix @ bases.reshape(weights.size, -1) / np.maximum(mix.sum(axis=1), 1e-300)[:, None]
    task = FiniteTask(
        **shared,
        codes=np.arange(states),
        state_names=source.names("state_names", states, "state"),
        reward_bases=mean_bases.reshape(states, actions, -1) if hidden else bases,
        start=env.start @ merge,
        terminal=~env.terminal @ merge == 0,
        action_mask=mask,
    )
    if request.task is None or np.array_equal(getattr(request.task, "action_mask", ()), mask):
        rows = _without(rows, ~truth.action_mask)
    returns = ExactReturns(truth, rows, observed, request.task or task, markov=not hidden)
    return task, Counts(counts.row, counts.col, counts.data), returns


def _visits(rows: sparse.csr_array, truth: FiniteTask, policy: np.ndarray) -> np.ndarray:
    """The discounted visits (S, A) of a policy, and a trace of every pair."""
    chain = state_chain(rows, min(truth.gamma, 0.999) * policy * ~truth.terminal[:, None])
    return spsolve((sparse.eye_array(len(policy)) - chain).T.tocsc(), truth.start)[:, None] * policy + 1e-12


def _without(rows: sparse.csr_array, unused: np.ndarray) -> sparse.csr_array:
    """Rows (S * A, S) with a self-loop for each pair (S, A) that no plan takes, which saves their work."""
    loops = np.flatnonzero(unused)
    stay = sparse.csr_array((np.ones(len(loops)), (loops, loops // unused.shape[1])), rows.shape)
    return sparse.diags_array(1.0 - unused.ravel()) @ rows + stay

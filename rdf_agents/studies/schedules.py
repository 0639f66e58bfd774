"""Fixed dosing schedules, which are all that matters in a Cancer environment without randomness."""

import itertools

import numpy as np

from rdf_gym import CancerEnv


def schedule_returns(env: CancerEnv, schedules: np.ndarray) -> np.ndarray:
    """The return (N, K) in each basis of the schedules (N, T)."""
    if env.noise or env.start_variation:
        raise ValueError("With noise or start_variation, a schedule has no single return.")
    rng = np.random.default_rng(0)
    state, totals = env.begin(rng), np.zeros((len(schedules), env.reward_dim))
    for doses in np.ascontiguousarray(schedules.T):
        state, bases, _ = env.advance(state, doses, rng)
        totals += bases
    return totals


def best_schedules(env: CancerEnv, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The returns (W,) and schedules (W, T) that a local search finds for the preferences (W, K).

    It starts from every early course followed by a last one, and changes one or two months at a time.
    ``benchmarks/cancer.py`` checks it against all schedules.
    """
    months = np.arange(env.horizon)
    edges = [
        edge for edge in itertools.combinations_with_replacement(range(env.horizon + 1), 3) if edge[0] < 4
    ]
    best = np.array([(first <= months) & (months < stop) | (again <= months) for first, stop, again in edges])
    first, second = np.triu_indices(env.horizon)
    changes = np.vstack([months < 0, (months == first[:, None]) | (months == second[:, None])])
    returns, candidates = np.full(len(weights), -np.inf), best
    while True:
        table = schedule_returns(env, candidates) @ weights.T
        if (table.max(axis=0) <= returns + 1e-12).all():
            return returns, best
        returns, best = table.max(axis=0), candidates[table.argmax(axis=0)]
        candidates = (np.unique(best, axis=0)[:, None] ^ changes).reshape(-1, env.horizon)

"""Default RDF on Cancer against the exact optimum, found by trying all 2^30 schedules.

python benchmarks/cancer.py [SEEDS]
"""

import sys
import time

import gymnasium as gym
import numpy as np
from numba import njit

import rdf_gym
from rdf_agents import DF, RDF
from rdf_agents.studies.schedules import best_schedules

W = np.linspace(0.5, 1, 51)


@njit(fastmath=True)
def search(month, c, p, q, d, exposure, best):
    """Keeps the smallest last diameter for each total exposure, in bins of 0.0001, with its exposure."""
    if month == 30:
        place = int(exposure * 1e4)
        if p + q + d < best[place, 0]:
            best[place, 0], best[place, 1] = p + q + d, exposure
        return
    for dose in (0.0, 1.0):
        drug = 0.76 * (c + dose)
        killed = 0.729 * 0.24 * drug
        p2 = p * (1 + 0.121 * (1 - (p + q + d) / 100) - 0.0295 - killed) + 0.0031 * d
        q2 = q * (1 - killed) + 0.0295 * p2
        search(month + 1, drug, p2, q2, d * (1 - 0.0031 - 0.00867) + killed * q2, exposure + drug, best)


def deployed_returns(agent, env):
    """By plain episodes, apart from the library's own evaluation."""
    returns = []
    for w in W:
        policy, (observation, _), total, ended = agent.plan(w), env.reset(), 0, False
        while not ended:
            observation, _, ended, _, info = env.step(policy.predict(observation)[0])
            total += info["vector_reward"] @ [w, 1 - w]
        returns.append(total)
    return np.array(returns)


def main(seeds=10):
    best = np.full((900_000, 2), 1e9)
    search(0, 0.0, 7.13, 41.2, 0.0, 0.0, best)
    diameter, exposure = best[best[:, 0] < 1e9].T
    for c2 in (0.5, 1.0):
        env = gym.make("rdf_gym/Cancer-v0", c2=c2)
        optimum = np.array([(1.1 * w * (48.33 - diameter) - c2 * (1 - w) * exposure).max() for w in W])
        np.testing.assert_allclose(best_schedules(env.unwrapped, np.c_[W, 1 - W])[0], optimum, atol=1e-4)
        logs, rows = rdf_gym.collect(env, 200, seed=999), []
        for seed in range(int(seeds)):
            start = time.perf_counter()
            agent = RDF("linear", env, seed=seed).learn()
            seconds, returns = time.perf_counter() - start, deployed_returns(agent, env)
            misses = agent.model.predict(logs.observation, logs.action) - logs.next_observation
            focused = DF("linear", env, seed=seed).learn().evaluate().j_learning
            error = np.sqrt(np.mean(misses[:, 0] ** 2))
            rows.append(((optimum - returns).mean(), error, returns[25] / focused, seconds))
        regret, error, kept, seconds = np.array(rows).T
        print(
            f"c2 = {c2}: optimum {optimum.mean():.4f}; "
            f"regret {regret.mean():.3f} (worst {regret.max():.3f}); "
            f"worst RMSE of concentration {error.max():.3f}; least share of DF's return {kept.min():.3f}; "
            f"learn() {np.median(seconds):.1f} s (longest {seconds.max():.1f})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

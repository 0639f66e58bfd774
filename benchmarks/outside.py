"""Finite environments written by others: the full table against the optimum, then a restricted model.

python benchmarks/outside.py [SEEDS]
"""

import itertools
import sys
import warnings

import gymnasium as gym
import mo_gymnasium
import numpy as np
import pandas as pd

from rdf_agents import DF, MLE, RDF, tabular

LINE = np.linspace(0, 1, 101)
QUARTERS = [
    np.bincount(picks, minlength=6) / 4 for picks in itertools.combinations_with_replacement(range(6), 4)
]


def lake_return(env, agent):
    """Exact, from the environment's own table, which the agent never reads."""
    size = env.observation_space.n
    transitions, rewards = np.zeros((size, 4, size)), np.zeros((size, 4))
    for state, action in np.ndindex(size, 4):
        for chance, successor, reward, _ in env.unwrapped.P[state][action]:
            transitions[state, action, successor] += chance
            rewards[state, action] += chance * reward
    return tabular.evaluate(transitions, rewards, np.eye(4)[agent.predict(np.arange(size))[0]], 0.99)[0]


TASKS = {
    "deep-sea-treasure": (
        mo_gymnasium.make("deep-sea-treasure-v0"),
        lambda _, agent: agent.evaluate(LINE).j_avg,
    ),
    "fruit-tree": (mo_gymnasium.make("fruit-tree-v0"), lambda _, agent: agent.evaluate(QUARTERS).j_avg),
    "FrozenLake 4x4": (gym.make("FrozenLake-v1"), lake_return),
    "FrozenLake 8x8": (gym.make("FrozenLake8x8-v1"), lake_return),
}


def main(seeds=3):
    warnings.simplefilter("ignore")
    rows = []
    for (name, (env, score)), seed in itertools.product(TASKS.items(), range(int(seeds))):
        full = RDF("tabular", env, seed=seed).learn()
        row = {"task": name, "steps": full.env_steps, "tabular RDF": score(env, full)}
        for kind in (MLE, DF, RDF):
            agent = kind("low-rank", env, model_kwargs={"rank": 4}, max_env_steps=100_000, seed=seed).learn()
            row[f"rank 4 {kind.__name__}"] = score(env, agent)
        rows.append(row)
    print(pd.DataFrame(rows).groupby("task", sort=False).agg(["mean", "min", "max"]).T.round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])

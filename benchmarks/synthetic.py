"""Rank-2 models of ten synthetic problems: default RDF beside the paper's recipe as printed.

python benchmarks/synthetic.py

Scores are on preferences off the training grid; 0 is the random policy and 1 the optimum.
"""

import numpy as np
import pandas as pd
import torch

from rdf_agents import DF, MLE, RDF, tabular
from rdf_gym import SyntheticMDPEnv, TabularEnv

OFF_GRID = (np.arange(97) + 0.41) / 97


def literal(env, seed):
    """From the MLE: temperature 0.01, multiplier 1, 300 Adam steps of 0.01, one start, the last iterate."""
    agent = MLE("low-rank", env, seed=seed).learn()
    model, w = agent.model, np.append(0.2, np.linspace(0, 1, 51))
    rewards, optimiser = (
        agent.task.rewards(np.c_[w, 1 - w]),
        torch.optim.Adam([model.theta], 0.01, maximize=True),
    )
    for _ in range(300):
        policy = tabular.solve(
            model(model.theta[None]), rewards, env.gamma, 0.01, terminal=env.terminal
        ).policy
        returns = tabular.evaluate(env.transitions, rewards, policy[0], env.gamma) @ torch.tensor(env.start)
        optimiser.zero_grad()
        (returns[1:].mean() + returns[0]).backward()
        optimiser.step()
    return agent


def scaled(env, factor):
    return TabularEnv(env.transitions, factor * env.reward_bases, env.start, env.gamma, env.preference)


def main():
    rows = []
    for seed in range(10):
        env = SyntheticMDPEnv(mdp_seed=seed)
        agents = {kind.__name__: kind("low-rank", env, seed=seed).learn() for kind in (MLE, DF, RDF)}
        agents["RDF, literal recipe"] = literal(env, seed)
        for factor in (1000, 0.001):
            agents[f"RDF, rewards × {factor}"] = RDF("low-rank", scaled(env, factor), seed=seed).learn()
        rows.append({name: agent.evaluate(OFF_GRID).j_scaled for name, agent in agents.items()})
    print(pd.DataFrame(rows).agg(["mean", "sem", "min"]).T.round(4))


if __name__ == "__main__":
    main()

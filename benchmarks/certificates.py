"""``certify`` and ``robust-vi`` on logs drawn from known problems.

python benchmarks/certificates.py
"""

import numpy as np
import pandas as pd

from rdf_agents import MLE
from rdf_gym import SyntheticMDPEnv, TabularEnv, collect

W = [0.0, 0.5, 1.0]


def coverage(env):
    for episodes in (100, 1000, 10_000):
        truth, bound = np.empty((2, 200, len(W)))
        for seed in range(200):
            agent = MLE(
                "tabular", collect(env, episodes, lengths=30, seed=seed), n_preferences=2, seed=seed
            ).learn()
            truth[seed], bound[seed] = agent.evaluate(W, env).returns, [agent.certify(w) for w in W]
        held = (bound <= truth).all(axis=1).sum()
        print(
            f"{episodes:,} episodes: held in {held} of 200; "
            f"true {truth.mean():.1f}, gap {(truth - bound).mean():.1f}"
        )


def scarce(name, env):
    rows = []
    for episodes in (11, 50):
        for seed in range(200):
            logs = collect(env, episodes, lengths=30, seed=seed)
            for planner in ("vi", "robust-vi"):
                agent = MLE("tabular", logs, planner, n_preferences=2, seed=seed).learn()
                rows.append((episodes, planner, agent.evaluate(W, env).j_avg))
    groups = pd.DataFrame(rows, columns=["episodes", "planner", "j"]).groupby(["episodes", "planner"]).j
    print(
        name,
        groups.agg(mean="mean", sem="sem", worst_tenth=lambda j: j.nsmallest(20).mean()).round(2),
        sep="\n",
    )


def machine(states=10):
    """Wear grows by chance. Repair costs a little, and running a worn machine risks a dear breakdown."""
    transitions, bases = np.zeros((states, 2, states)), np.zeros((states, 2, 2))
    for state in range(states - 1):
        risk = 0.02 * state
        np.add.at(transitions[state, 0], [state, min(state + 1, states - 2), -1], [0.5 - risk, 0.5, risk])
    transitions[:, 1, 0] = transitions[-1, 0, 0] = 1
    bases[:, 1], bases[-1] = (-1, -3), -20
    return TabularEnv(transitions, bases, np.ones(states) / states, 0.9)


if __name__ == "__main__":
    coverage(SyntheticMDPEnv())
    scarce("synthetic", SyntheticMDPEnv())
    scarce("machine repair", machine())

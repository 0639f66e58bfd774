"""RDF on Cancer with the linear model and the dqn planner, before and after its network is discarded.

python benchmarks/cancer_dqn.py [--seeds 0 1 2 3 4]
"""

import argparse
import time

import numpy as np
import pandas as pd

import rdf_gym  # noqa: F401
from rdf_agents import RDF

PREFERENCES = np.linspace(0.5, 1, 11)
# The mean over these preferences of the best return among all 2 ** 30 schedules.
OPTIMUM = 17.7621


def measure(seed: int) -> dict:
    def regret() -> float:
        return OPTIMUM - agent.evaluate(PREFERENCES).j_avg

    wall, cpu = time.perf_counter(), time.process_time()
    agent = RDF("linear", "rdf_gym/Cancer-v0", "dqn", seed=seed).learn()
    row = {"seed": seed, "trained network": regret()}
    agent.replan()
    row |= {
        "planned again": regret(),
        "wall s": time.perf_counter() - wall,
        "CPU s": time.process_time() - cpu,
    }
    agent.select(agent.archive.fitted)
    return row | {"MLE": regret()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    table = pd.DataFrame([measure(seed) for seed in parser.parse_args().seeds]).set_index("seed")
    table.loc["mean"] = table.mean()
    print("Mean regret on 11 preferences. Times cover training and planning again.")
    print(table.round(3).to_string())

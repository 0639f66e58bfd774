"""MLE, DF and RDF in World2D, with the shared-step model and fitted Q-iteration.

python benchmarks/world2d.py [--seeds 0 1 2 3 4]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import rdf_gym  # noqa: F401
from rdf_agents import DF, MLE, RDF, ConstraintWarning

PREFERENCES = np.linspace(0.8, 1, 11)
AGENTS = {
    "MLE": (MLE, 0.85),
    "DF": (DF, 0.85),
    "RDF, delta 0.85": (RDF, 0.85),
    "RDF, delta 0.95": (RDF, 0.95),
}


def measure(name: str, seed: int) -> dict:
    kind, delta = AGENTS[name]
    wall, cpu = time.perf_counter(), time.process_time()
    agent = kind("shared-step", "rdf_gym/World2D-v0", "fqi", delta=delta, seed=seed).learn()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    result = agent.evaluate(PREFERENCES)
    returns = {"w = 1": result.j_learning, "w = 0.8": result.returns[0], "mean": result.j_avg}
    return {
        "agent": name,
        "seed": seed,
        "step": agent.model.theta.item(),
        **returns,
        "wall s": wall,
        "CPU s": cpu,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    seeds = parser.parse_args().seeds
    # With delta 0.95 the constraint is costly by design.
    warnings.simplefilter("ignore", ConstraintWarning)
    print(
        pd.DataFrame([measure(name, seed) for name in AGENTS for seed in seeds])
        .round(2)
        .to_string(index=False)
    )
    print("The optimum is 26.09 at w = 1, 172.0 at w = 0.8, and 93.25 on average.")

"""IcuSepsis as a simulator: the regret of rank-4 models, and the time of ``learn``.

python benchmarks/sepsis.py [SEEDS]
"""

import sys
import time

from rdf_agents import MLE, RDF

if __name__ == "__main__":
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        for kind in (MLE, RDF):
            agent = kind("low-rank", "rdf_gym/IcuSepsis-v0", model_kwargs={"rank": 4}, seed=seed)
            start = time.perf_counter()
            agent.learn()
            seconds, found = time.perf_counter() - start, agent.evaluate()
            regret = found.optimum.mean() - found.j_avg
            print(f"seed {seed}, {kind.__name__}: regret {regret:.4f}, {seconds:.1f} s")

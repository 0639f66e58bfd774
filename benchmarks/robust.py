"""The time of ``robust.solve`` in products: multiples of one SciPy ``transitions @ values``.

    python benchmarks/robust.py BASELINES

BASELINES is a folder with ``instances.py``. Times are CPU times on one core, the best of a few, and
include building the set. The peers' products are recorded figures: craam2's, and Storm's for intervals.
"""

import importlib
import os
import sys
import time
import tracemalloc

import numpy as np

from rdf_agents import robust

GAMMA = 0.99
# The error in the values that a residual of 1e-6 allows.
TOL = 1e-6 / (1 - GAMMA)


def intervals(nominal):
    lower, upper = nominal.copy(), nominal.copy()
    lower.data, upper.data = np.maximum(nominal.data - 0.01, nominal.data / 2), nominal.data + 0.01
    return robust.Intervals(lower, upper)


SETS = {
    "sa L1, 0.2": lambda nominal: robust.L1Ball(nominal, 0.2),
    "s L1, 0.5": lambda nominal: robust.L1Ball(nominal, 0.5, "s"),
    "intervals": intervals,
}
# Instance, states, set, the known value of state 0, the peer's products and the target.
CASES = [
    ("garnet", 1000, "sa L1, 0.2", 87.588905, 800, 400),
    ("garnet", 5000, "sa L1, 0.2", 87.375615, 1080, 400),
    ("ring", 1000, "sa L1, 0.2", 90.847583, 1840, 900),
    ("garnet", 1000, "s L1, 0.5", 84.079245, 4600, 900),
    ("garnet", 5000, "s L1, 0.5", 83.864735, 6800, 900),
    ("ring", 1000, "s L1, 0.5", 87.3773, 84000, 8000),
    ("garnet", 1000, "intervals", 88.613830, 35000, 400),
]


def seconds(function, calls=1, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        for _ in range(calls):
            function()
        times.append((time.process_time() - start) / calls)
    return min(times)


def solver(name, nominal, rewards):
    return lambda: robust.solve(SETS[name](nominal), rewards, GAMMA, tol=TOL)


def products_table(instances):
    print("| Instance | Set | Value of state 0 | Backups | ms | Products | Target | Peer | Peer / ours |")
    print("|---" * 9 + "|")
    for family, states, name, known, peer, target in CASES:
        nominal, rewards = getattr(instances, family)(states)
        solve = solver(name, nominal, rewards)
        solution = solve()
        values = solution.values
        if abs(values[0] - known) > 3 * TOL:
            raise SystemExit(f"{family}({states}), {name}: the value is {values[0]}, not {known}.")
        taken = seconds(solve)
        products = taken / seconds(lambda nominal=nominal, values=values: nominal @ values, calls=50)
        print(
            f"| {family}({states}) | {name} | {values[0]:.6f} | {solution.iterations} | {1e3 * taken:.1f} "
            f"| {products:,.0f} | {target:,} | {peer:,} | {peer / products:.1f} |"
        )


def cost(name, nominal, rewards):
    """Seconds, and the peak of bytes allocated."""
    solve = solver(name, nominal, rewards)
    tracemalloc.start()
    solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds(solve), peak])


def scaling_table(instances):
    print("| From 1,000 to 10,000 states | Set | Time, times | Memory, times |")
    print("|---" * 4 + "|")
    for family in ("garnet", "ring"):
        small, large = (getattr(instances, family)(states) for states in (1000, 10000))
        for name in SETS:
            time_ratio, memory_ratio = cost(name, *large) / cost(name, *small)
            print(f"| {family} | {name} | {time_ratio:.1f} | {memory_ratio:.1f} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sys.path.insert(0, sys.argv[1])
    instances = importlib.import_module("instances")
    products_table(instances)
    print()
    scaling_table(instances)

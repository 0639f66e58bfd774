"""32 rewards at a discount of 0.99, to 1e-6, beside quantecon's fastest method."""

import resource

import instances
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse
from timing import clock, seconds, show

from rdf_agents import tabular

GAMMA, TOL = 0.99, 1e-6


def peer(transitions, rewards, method):
    states, actions = rewards.shape[1:]
    pairs = np.divmod(np.arange(states * actions), actions) if sparse.issparse(transitions) else ()

    def solve():
        problems = (DiscreteDP(r.ravel() if pairs else r, transitions, GAMMA, *pairs) for r in rewards)
        return np.array([problem.solve(method, epsilon=TOL, max_iter=10**5).v for problem in problems])

    return solve


def compare(name, transitions):
    states = transitions.shape[-1]
    rewards = instances.mixed_rewards(states, int(np.prod(transitions.shape[:-1])) // states, seed=5)
    # Policy iteration factorises, which a large random graph fills in.
    methods = ("mpi",) if "garnet" in name else ("mpi", "pi")
    best = min(methods, key=lambda method: seconds(peer(transitions, rewards[:2], method), rounds=1)[0])
    theirs = peer(transitions, rewards, best)
    np.testing.assert_allclose(
        tabular.solve(transitions, rewards, GAMMA, tol=TOL).values, theirs(), atol=3 * TOL
    )
    mine, other = seconds(lambda: tabular.solve(transitions, rewards, GAMMA, tol=TOL), theirs, rounds=3)
    show(name, mine, f"quantecon {best}", other)


def million_states(states=1_000_000, actions=4, width=5):
    rng = np.random.default_rng(0)
    entries = states * actions * width
    arrays = (
        np.full(entries, 1 / width),
        rng.integers(states, size=entries, dtype=np.int32),
        np.arange(0, entries + 1, width),
    )
    transitions, rewards, start = sparse.csr_array(arrays), rng.random((states, actions)), clock()
    tabular.solve(transitions, rewards, GAMMA)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    show(f"a million states; peak {peak:.1f} GB", clock() - start)


if __name__ == "__main__":
    compare("dense 24 x 4", instances.dense(24, 4, seed=5))
    compare("dense 716 x 25", instances.dense(716, 25, seed=5))
    compare("garnet(10000, 4, 10)", instances.garnet(10_000, 4, 10, seed=5)[0])
    compare("grid 100 x 100", instances.grid(100))
    million_states()

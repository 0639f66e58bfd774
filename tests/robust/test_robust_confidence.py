import numpy as np
import pytest
from robust_oracles import GAMMA, kl, policy_values, random_kernel
from scipy import sparse

from rdf_agents import robust

RNG = np.random.default_rng(0)
TRUE, REWARDS = random_kernel(RNG, 5, 2, holes=0.5), RNG.random((5, 2))


def explore(rng, runs, steps):
    """Counts (runs, S, A, S) from single trajectories whose actions depend on what has been seen."""
    counts, state, each = np.zeros((runs, 5, 2, 5)), np.zeros(runs, int), np.arange(runs)
    for _ in range(steps):
        action = (counts[each, state, :, 0] + 3 * rng.random((runs, 2))).argmax(-1)
        following = (rng.random((runs, 1)) > TRUE[state, action].cumsum(-1)[:, :-1]).sum(-1)
        counts[each, state, action, following] += 1
        state = following
    return counts


def holds(ball, kernel):
    centre = ball.layout.matrix(ball.centre).toarray()
    return (kl(centre, kernel.reshape(centre.shape)) <= ball.radii).all()


@pytest.mark.parametrize("steps", [10, 300])
def test_coverage_along_trajectories(steps):
    runs = explore(np.random.default_rng(steps), 200, steps)
    assert (runs.sum(-1) == 0).any()
    assert np.mean([holds(robust.confidence_set(counts, 0.95), TRUE) for counts in runs]) >= 0.95


def test_coverage_when_sampling_stops_at_the_worst_moment():
    """Exact, for one coin: the chance that the set ever loses the truth in 300 tosses."""
    chance, alive, tosses = 0.3, np.ones(1), 300
    for total in range(1, tosses + 1):
        alive = np.append(alive * (1 - chance), 0) + np.append(0, alive * chance)
        # The counts that keep the truth form an interval, so its two ends are all that need testing.
        for end in (0, -1):
            while not holds_coin(np.flatnonzero(alive)[end], total, chance):
                alive[np.flatnonzero(alive)[end]] = 0
    # Valid, and not so wide as to waste most of the allowance.
    assert 0.04 < 1 - alive.sum() <= 0.2


def holds_coin(heads, total, chance):
    counts = np.array([[[heads, total - heads]], [[0, 0]]])
    return holds(robust.confidence_set(counts, 0.8, terminal=[0, 1]), np.tile([chance, 1 - chance], (2, 1)))


def test_the_guarantee_tightens_with_data_and_with_knowledge():
    rng, gaps = np.random.default_rng(0), []
    for size in (100, 10_000, 1_000_000):
        counts = rng.multinomial(size, TRUE)
        solution = robust.solve(robust.confidence_set(counts), REWARDS, GAMMA)
        gaps.append((policy_values(TRUE, REWARDS, solution.policy) - solution.values).mean())
        informed = robust.solve(robust.confidence_set(counts, support=TRUE > 0), REWARDS, GAMMA)
        assert informed.values.mean() > solution.values.mean()
    assert gaps[0] > 5 * gaps[1] > 25 * gaps[2] > 0


def test_with_no_data_the_worst_state_is_certain():
    for counts in (np.zeros((5, 2, 5)), sparse.csr_array((10, 5))):
        best = REWARDS.max(-1)
        values = robust.solve(robust.confidence_set(counts), REWARDS, GAMMA).values
        np.testing.assert_allclose(values, best + GAMMA * best.min() / (1 - GAMMA), atol=1e-6)


def test_sparse_counts_give_the_same_set():
    counts = explore(np.random.default_rng(0), 1, 200)[0]
    dense, packed = (
        robust.confidence_set(form) for form in (counts, sparse.coo_array(counts.reshape(10, 5)))
    )
    np.testing.assert_allclose(
        robust.solve(packed, REWARDS, GAMMA).values, robust.solve(dense, REWARDS, GAMMA).values
    )

"""Rectangular sets against a linear program or a general convex solver."""

import numpy as np
import pytest
from robust_oracles import (
    GAMMA,
    check_against,
    convex_backup,
    kl,
    likelihood_floor,
    lp_backup,
    random_kernel,
    random_policy,
)
from scipy import sparse
from scipy.special import logsumexp, softmax

from rdf_agents import robust, tabular

SEEDS = range(4)


def problem(seed):
    """Odd seeds have next-state rewards. Seeds 2 and 3 have whole rewards, which make ties."""
    rng = np.random.default_rng(seed)
    rewards = rng.normal(size=(4, 3, 4) if seed % 2 else (4, 3))
    return rng, random_kernel(rng), rewards.round() if seed % 4 > 1 else rewards, random_policy(rng)


def radii(rng, rectangularity):
    return rng.choice([0, 0.05, 0.3, 0.8, 5], (4, 3) if rectangularity == "sa" else 4)


def totals(distances, rectangularity):
    return distances if rectangularity == "sa" else distances.sum(-1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rectangularity", ["sa", "s"])
@pytest.mark.parametrize("keep_support", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_l1_ball(seed, rectangularity, keep_support, weighted):
    rng, nominal, rewards, policy = problem(seed)
    radius, high = radii(rng, rectangularity), 1.0 * ((nominal > 0) | (not keep_support))
    weights = rng.choice([0.2, 0.5, 1, 3], nominal.shape) if weighted else np.ones(nominal.shape)
    ball = robust.L1Ball(nominal, radius, rectangularity, keep_support, weights=weights if weighted else None)

    def backup(s, outcomes, chosen):
        budgets = (
            list(zip(np.eye(3), radius[s], strict=True))
            if rectangularity == "sa"
            else [(np.ones(3), radius[s])]
        )
        return lp_backup(outcomes, 0 * high[s], high[s], chosen, nominal[s], weights[s], budgets)

    def is_member(kernel):
        spent = totals((weights * abs(kernel - nominal)).sum(-1), rectangularity)
        return (spent <= radius + 1e-12).all() and not kernel[high == 0].any()

    check_against(backup, ball, rewards, policy, is_member)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["intervals", "kept", "open"])
def test_intervals_and_the_l_infinity_ball(seed, kind):
    rng, nominal, rewards, policy = problem(seed)
    below, above = rng.uniform(0, 0.3, (2, 4, 3, 4)) if kind == "intervals" else (0.15, 0.15)
    low, high = np.maximum(nominal - below, 0), (nominal + above) * ((nominal > 0) | (kind != "kept"))
    box = (
        robust.Intervals(nominal - below, high)
        if kind == "intervals"
        else robust.LInfBall(nominal, 0.15, kind == "kept")
    )
    check_against(
        lambda s, outcomes, chosen: lp_backup(outcomes, low[s], high[s], chosen),
        box,
        rewards,
        policy,
        lambda kernel: (low - 1e-12 <= kernel).all() and (kernel <= high + 1e-12).all(),
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["sa", "s", "likelihood"])
def test_kl_balls(seed, kind):
    rng, nominal, rewards, policy = problem(seed)
    reverse, rectangularity = kind == "likelihood", "s" if kind == "s" else "sa"
    radius = 0.01 + radii(rng, rectangularity) / 2
    ball = robust.LikelihoodBall(nominal, radius) if reverse else robust.KLBall(nominal, radius, kind)

    def spent(rows, centre):
        return totals(kl(centre, rows) if reverse else kl(rows, centre), rectangularity)

    def backup(s, outcomes, chosen):
        if not reverse:
            return convex_backup(
                outcomes, nominal[s], lambda rows: radius[s] - spent(rows, nominal[s]), chosen
            )
        means = list(map(likelihood_floor, outcomes, nominal[s], radius[s]))
        return max(means) if chosen is None else chosen @ means

    check_against(
        backup, ball, rewards, policy, lambda kernel: (spent(kernel, nominal) <= radius + 1e-10).all(), 1e-5
    )


@pytest.mark.parametrize(
    "ball",
    [robust.KLBall, robust.LikelihoodBall, lambda nominal, radius: robust.KLBall(nominal, radius, "s")],
)
def test_a_tiny_kl_ball_costs_a_multiple_of_the_deviation(ball):
    rng = np.random.default_rng(0)
    nominal, rewards = random_kernel(rng, 15, 1, holes=0), 1e6 * rng.normal(size=(15, 1))
    solution = robust.solve(ball(nominal, 1e-12), rewards, GAMMA)
    mean, square = nominal @ solution.values, nominal @ solution.values**2
    cost = rewards + GAMMA * mean - solution.q_values
    np.testing.assert_allclose(cost, GAMMA * np.sqrt(2e-12 * (square - mean**2)), rtol=1e-4)


BALLS = {
    "l1": robust.L1Ball,
    "open l1": lambda nominal, radius: robust.L1Ball(nominal, radius, keep_support=False),
    "s l1": lambda nominal, radius: robust.L1Ball(nominal, radius, "s"),
    "weighted": lambda nominal, radius: robust.L1Ball(nominal, radius, "s", False, weights=[1, 2, 3, 4]),
    "kl": robust.KLBall,
    "s kl": lambda nominal, radius: robust.KLBall(nominal, radius, "s"),
    "likelihood": robust.LikelihoodBall,
    "box": robust.LInfBall,
}


@pytest.mark.parametrize("ball", BALLS.values(), ids=BALLS)
def test_no_radius_is_the_ordinary_problem(ball):
    _, nominal, rewards, _ = problem(0)
    rules = {"action_mask": ~np.eye(4, 3, dtype=bool), "terminal": [0, 0, 1, 0]}
    solution = robust.solve(ball(nominal, 0), rewards, GAMMA, **rules)
    expected = tabular.solve(nominal, rewards, GAMMA, **rules)
    np.testing.assert_allclose(solution.values, expected.values, atol=2e-6)
    np.testing.assert_allclose(solution.q_values, expected.q_values, atol=2e-6)


@pytest.mark.parametrize("ball", BALLS.values(), ids=BALLS)
@pytest.mark.parametrize("shape", [(3, 4, 3), (3, 4, 3, 4)])
def test_a_sparse_batch_equals_dense_problems_one_by_one(ball, shape):
    rng, nominal, _, _ = problem(0)
    rewards = (rng.normal(size=shape).T * [1e-6, 1, 1e3]).T
    uncertainty = ball(sparse.csr_matrix(nominal.reshape(12, 4)), 0.2)
    batch = robust.solve(uncertainty, rewards, GAMMA)
    for reward, values, kernel in zip(rewards, batch.values, batch.transitions, strict=True):
        single = robust.solve(ball(nominal, 0.2), reward, GAMMA)
        np.testing.assert_allclose(values, single.values, rtol=1e-5)
        np.testing.assert_allclose(kernel.toarray(), single.transitions.reshape(12, 4), atol=1e-5)
    worst = robust.evaluate(uncertainty, rewards, batch.policy, GAMMA, start=[0, 1, 0, 0])
    np.testing.assert_allclose(worst.value, batch.values[:, 1], rtol=1e-5)


@pytest.mark.parametrize("ball", BALLS.values(), ids=BALLS)
def test_masks_and_terminals_equal_a_rewritten_problem(ball):
    _, nominal, rewards, _ = problem(0)
    allowed = ~np.eye(4, 3, dtype=bool)
    solution = robust.solve(ball(nominal, 0.3), rewards, GAMMA, action_mask=allowed, terminal=[0, 0, 0, 1])
    assert not solution.policy[~allowed].any()
    assert (solution.q_values[~allowed] == -np.inf).all()
    absorbing = robust.L1Ball(np.tile([0, 0, 0, 1.0], (4, 3, 1)), 0)
    rewritten = robust.Product([([0, 1, 2], ball(nominal, 0.3)), ([3], absorbing)])
    expected = robust.solve(rewritten, np.where(allowed, rewards, -1e3) * [[1], [1], [1], [0]], GAMMA)
    np.testing.assert_allclose(solution.values, expected.values, atol=2e-6)
    worst = robust.evaluate(ball(nominal, 0.3), rewards, solution.policy, GAMMA, terminal=[0, 0, 0, 1])
    np.testing.assert_allclose(worst.state_bounds, solution.values, atol=1e-5)


@pytest.mark.parametrize("name", ["l1", "open l1", "kl", "likelihood", "box"])
def test_the_soft_optimum_is_a_fixed_point(name):
    _, nominal, rewards, _ = problem(0)
    ball = BALLS[name](nominal, 0.2)
    solution = robust.solve(ball, rewards, GAMMA, temperature=0.5, tol=1e-9)
    q_values = robust.solve(ball, rewards[..., None] + GAMMA * solution.values, 0.0).q_values
    np.testing.assert_allclose(solution.values, 0.5 * logsumexp(q_values / 0.5, -1), atol=1e-8)
    np.testing.assert_allclose(solution.policy, softmax(q_values / 0.5, -1), atol=1e-8)
    assert robust.solve(ball, rewards, GAMMA, temperature=0.5, init=solution).iterations == 1


@pytest.mark.parametrize("size", [6, 300])
def test_long_rows_against_the_dual(size):
    """An L1 row's worst mean is the best of mean(min(z, c)) - radius * (c - min z) / 2 over ceilings c."""
    rng = np.random.default_rng(size)
    nominal, rewards = random_kernel(rng, size, 2, holes=0.005), rng.normal(size=(size, 2))
    solution = robust.solve(robust.L1Ball(nominal, 0.4, keep_support=False), rewards, GAMMA)
    z = solution.values
    worst = (nominal @ np.minimum.outer(z, z) - 0.2 * (z - z.min())).max(-1)
    np.testing.assert_allclose(solution.q_values, rewards + GAMMA * worst, atol=1e-6)


@pytest.mark.parametrize("rectangularity", ["sa", "s"])
def test_a_slow_ring_needs_few_backups(rectangularity):
    rng, states = np.random.default_rng(0), 400
    neighbours = (np.arange(states).repeat(3)[:, None] + np.arange(-2, 3)) % states
    rows = rng.dirichlet(np.ones(5), 3 * states).ravel(), neighbours.ravel(), np.arange(0, 15 * states + 1, 5)
    ball, rewards = robust.L1Ball(sparse.csr_array(rows), 0.3, rectangularity), rng.random((states, 3))
    solution = robust.solve(ball, rewards, 0.999)
    assert solution.iterations <= 40
    np.testing.assert_allclose(
        tabular.solve(solution.transitions, rewards, 0.999).values, solution.values, atol=1e-5
    )
    np.testing.assert_allclose(
        robust.evaluate(ball, rewards, solution.policy, 0.999).state_bounds, solution.values, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["sa", "s", "likelihood"])
def test_kl_balls_around_nearly_impossible_outcomes(kind):
    """Probabilities down to 1e-250 give the divergence long plateaus, on which Newton's method fails."""
    for seed in range(40):
        rng = np.random.default_rng(seed)
        nominal, rewards = softmax(-570 * rng.random((15, 4, 15)), -1), rng.normal(size=(15, 4)).round()
        radius, reverse = rng.choice([0.01, 3]), kind == "likelihood"
        ball = robust.LikelihoodBall(nominal, radius) if reverse else robust.KLBall(nominal, radius, kind)
        solution = robust.solve(ball, rewards, 0.9999)
        # The kernel holds every policy to the values, and the policy earns them against every kernel.
        spent = kl(nominal, solution.transitions) if reverse else kl(solution.transitions, nominal)
        assert (spent.sum(-1) if kind == "s" else spent).max() <= radius + 1e-9
        for values in (
            tabular.solve(solution.transitions, rewards, 0.9999).values,
            robust.evaluate(ball, rewards, solution.policy, 0.9999).state_bounds,
        ):
            np.testing.assert_allclose(values, solution.values, atol=1e-5, rtol=0)

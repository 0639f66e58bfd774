"""Factor models, polytopes, products and extensions, against enumeration of their vertices."""

import itertools

import numpy as np
import pytest
from robust_oracles import (
    GAMMA,
    check_against,
    deterministic_policies,
    kl,
    policy_values,
    random_kernel,
    random_policy,
)
from scipy.optimize import linprog, nnls

from rdf_agents import robust, tabular

SEEDS = range(3)


def segments(rng, count, width):
    """Intervals that let each of ``count`` rows slide between two ends, and the ends (count, 2, width)."""
    ends = np.repeat(rng.dirichlet(np.ones(width), count)[:, None], 2, 1)
    for row in ends:
        first, second = rng.choice(width, 2, replace=False)
        row[1, [first, second]] += row[0, second] * np.array([0.9, -0.9])
    return robust.Intervals(ends.min(1), ends.max(1)), ends


def factor_model(rng, states=3, actions=2, uncertain_weights=False):
    """A model of rank 2, and the kernels at its corners."""
    factors, factor_ends = segments(rng, 2, states)
    weights, weight_ends = segments(rng, states * actions, 2)
    if not uncertain_weights:
        weights, weight_ends = weight_ends[:, 0].reshape(states, actions, 2), weight_ends[:, :1]
    pairs = itertools.product(itertools.product(*weight_ends), itertools.product(*factor_ends))
    corners = np.array([np.array(mixture) @ np.array(rows) for mixture, rows in pairs])
    return robust.Factors(weights, factors), corners.reshape(-1, states, actions, states)


def hull_backup(corners):
    def backup(state, outcomes, policy):
        means = (corners[:, state] * outcomes).sum(-1)
        if policy is not None:
            return (means @ policy).min()
        count, actions = means.shape
        rows, total = np.hstack([means.T, -np.ones((actions, 1))]), [[1] * count + [0]]
        return linprog(
            np.eye(count + 1)[-1], rows, np.zeros(actions), total, [1], [(0, 1)] * count + [(None, None)]
        ).fun

    return backup


def in_hull(corners, kernel):
    return nnls(corners.reshape(len(corners), -1).T, kernel.ravel())[1] < 1e-7


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["r", "xi-eta"])
def test_factor_models_are_exact_for_plain_rewards(seed, kind):
    rng = np.random.default_rng(seed)
    model, corners = factor_model(rng, uncertain_weights=kind == "xi-eta")
    rewards, policy = rng.normal(size=(3, 2)), random_policy(rng, 3, 2)

    def worst(policy):
        return np.min([policy_values(corner, rewards, policy) for corner in corners], 0)

    evaluation, solution = robust.evaluate(model, rewards, policy, GAMMA), robust.solve(model, rewards, GAMMA)
    assert solution.exact
    assert evaluation.value == pytest.approx(worst(policy).mean(), abs=1e-6)
    np.testing.assert_allclose(
        solution.values, np.max([worst(pure) for pure in deterministic_policies(3, 2)], 0), atol=1e-6
    )
    np.testing.assert_allclose(
        tabular.evaluate(evaluation.transitions, rewards, policy, GAMMA), worst(policy), atol=2e-6
    )
    assert in_hull(corners, solution.transitions.weights @ solution.transitions.factors)


@pytest.mark.parametrize("ball", [robust.L1Ball, robust.KLBall])
def test_one_factor_for_each_pair_is_a_ball(ball):
    rng = np.random.default_rng(0)
    nominal, rewards = random_kernel(rng), rng.normal(size=(2, 4, 3))
    low_rank = tabular.LowRank(np.eye(12).reshape(4, 3, 12), nominal.reshape(12, 4))
    model = (
        robust.Factors(*low_rank, 0.2)
        if ball is robust.L1Ball
        else robust.Factors(low_rank.weights, ball(low_rank.factors, 0.2))
    )
    for paid in (rewards, rng.normal(size=(4, 3, 4))):
        solution = robust.solve(model, paid, GAMMA)
        assert solution.exact
        np.testing.assert_allclose(
            solution.values, robust.solve(ball(nominal, 0.2), paid, GAMMA).values, atol=2e-6
        )


def test_factors_stay_exact_for_a_reward_on_arrival():
    rng = np.random.default_rng(0)
    model, corners = factor_model(rng)
    rewards, policy = rng.normal(size=(3, 2, 1)) + rng.normal(size=3), random_policy(rng, 3, 2)
    expected = min(policy_values(corner, rewards, policy).mean() for corner in corners)
    assert robust.evaluate(model, rewards, policy, GAMMA).value == pytest.approx(expected, abs=1e-6)
    assert robust.solve(model, rewards, GAMMA).exact


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["factors", "vertices", "product"])
def test_extensions(seed, kind):
    rng = np.random.default_rng(seed)
    inner, corners = factor_model(rng)
    if kind != "factors":
        others = np.array([random_kernel(rng, 3, 2) for _ in corners])
        hull = robust.Polytope(others)
        inner = hull if kind == "vertices" else robust.Product([([0, 2], inner), ([1], hull)])
        changed = slice(None) if kind == "vertices" else 1
        corners[:, changed] = others[:, changed]
    rewards = rng.normal(size=(3, 2, 3) if seed or kind == "factors" else (3, 2))
    check_against(
        hull_backup(corners),
        robust.Extension(inner),
        rewards,
        random_policy(rng, 3, 2),
        lambda kernel: all(in_hull(corners[:, state], kernel[state]) for state in range(3)),
    )


def test_the_extension_of_a_global_ball_gives_each_state_the_whole_radius():
    rng = np.random.default_rng(0)
    nominal, rewards = random_kernel(rng), rng.normal(size=(4, 3))
    solution = robust.solve(robust.Extension(robust.L1Ball(nominal, 0.4, "none")), rewards, GAMMA)
    assert solution.exact
    np.testing.assert_allclose(
        solution.values, robust.solve(robust.L1Ball(nominal, 0.4, "s"), rewards, GAMMA).values
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rectangularity", ["sa", "s"])
def test_a_polytope_of_inequalities_equals_the_ball_it_describes(seed, rectangularity):
    rng = np.random.default_rng(seed)
    nominal, rewards = random_kernel(rng, 2, 3, holes=0), rng.normal(size=(2, 3, 2))
    sizes = (2, 3) if rectangularity == "s" else (6, 1)
    signs = np.array(list(itertools.product([-2, 2], repeat=sizes[1])))
    rows = np.kron(np.eye(sizes[0]), signs).reshape(-1, 2, 3, 1) * [1, 0]
    polytope = robust.Polytope(inequalities=(rows, 0.3 + (rows * nominal).sum((1, 2, 3))))
    ball = robust.L1Ball(nominal, 0.3, rectangularity)
    for options in ({}, {"nature": "max"}, {"action_mask": [[1, 0, 1], [1, 1, 0]]}):
        solution = robust.solve(polytope, rewards, GAMMA, **options)
        assert solution.exact
        np.testing.assert_allclose(
            solution.values, robust.solve(ball, rewards, GAMMA, **options).values, atol=2e-6
        )


def test_a_product_of_factor_models_is_exact_for_plain_rewards():
    rng = np.random.default_rng(0)
    (first, firsts), (second, seconds) = factor_model(rng, 4), factor_model(rng, 4)
    product = robust.Product([([0, 3], first), ([1, 2], second)])
    corners = np.array(
        [np.where(np.array([1, 0, 0, 1])[:, None, None], a, b) for a in firsts for b in seconds]
    )
    rewards = rng.normal(size=(4, 2))
    check_against(
        hull_backup(corners),
        product,
        rewards,
        random_policy(rng, 4, 2),
        lambda kernel: in_hull(corners, kernel),
    )


def assert_brackets(uncertainty, members, rewards, policy, start):
    """No sampled member beats the lower bound, and none does clearly better than the search."""
    sampled = np.array([policy_values(member, rewards, policy) @ start for member in members])
    worst, best = (
        robust.evaluate(uncertainty, rewards, policy, GAMMA, start, nature=side) for side in ("min", "max")
    )
    assert worst.lower - 1e-6 <= sampled.min()
    assert sampled.max() <= best.upper + 1e-6
    assert worst.upper <= sampled.min() + 1e-3
    assert best.lower >= sampled.max() - 1e-3
    kernel = worst.transitions
    kernel = kernel.weights @ kernel.factors if isinstance(kernel, tabular.LowRank) else kernel
    assert policy_values(kernel, rewards, policy) @ start == pytest.approx(worst.upper, abs=1e-6)
    return kernel


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["r", "xi-eta", "vertices"])
def test_bounds_where_dynamic_programming_fails(seed, kind):
    rng = np.random.default_rng(seed)
    uncertainty, corners = factor_model(rng, uncertain_weights=kind == "xi-eta")
    if kind == "vertices":
        corners = np.array([random_kernel(rng, 3, 2) for _ in range(4)])
        uncertainty = robust.Polytope(corners)
    mixtures = [] if kind == "xi-eta" else np.tensordot(rng.dirichlet(np.full(4, 0.4), 300), corners, 1)
    rewards, policy = rng.normal(size=(3, 2, 3)), random_policy(rng, 3, 2)
    kernel = assert_brackets(uncertainty, [*corners, *mixtures], rewards, policy, rng.dirichlet(np.ones(3)))
    assert in_hull(corners, kernel)
    assert kind == "vertices" or np.linalg.matrix_rank(kernel.reshape(6, 3), 1e-9) <= 2


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["l1", "weighted", "kl"])
def test_global_balls_against_a_grid(seed, kind):
    rng = np.random.default_rng(seed)
    nominal, weights = (
        random_kernel(rng, 2, 1, holes=0),
        rng.uniform(0.3, 2, (2, 1, 2)) ** (kind == "weighted"),
    )
    rewards, radius = rng.normal(size=(2, 1, 2) if seed % 2 else (2, 1)), [0.05, 0.3, 0.6][seed % 3]
    ball = (
        robust.KLBall(nominal, radius, "none")
        if kind == "kl"
        else robust.L1Ball(nominal, radius, "none", weights=weights)
    )

    def distance(kernels):
        rows = kl(kernels, nominal) if kind == "kl" else (weights * abs(kernels - nominal)).sum(-1)
        return rows.sum((-1, -2))

    grid = np.array(list(itertools.product(np.linspace(0, 1, 41), repeat=2)))
    grid = np.stack([grid, 1 - grid], -1)[:, :, None]
    kernel = assert_brackets(
        ball, [nominal, *grid[distance(grid) <= radius]], rewards, np.ones((2, 1)), np.array([0.3, 0.7])
    )
    assert distance(kernel) <= radius + 1e-9


@pytest.mark.parametrize("keep_support", [True, False])
def test_the_global_l1_bounds_close_in_as_states_are_added(keep_support):
    rng = np.random.default_rng(0)
    nominal, rewards, policy = random_kernel(rng, 60), rng.random((60, 3)), random_policy(rng, 60)
    result = robust.evaluate(robust.L1Ball(nominal, 0.2, "none", keep_support), rewards, policy, GAMMA)
    assert not result.exact
    assert 0 < result.upper - result.lower < 0.01 * (result.upper - result.state_bounds.mean())
    assert abs(result.transitions - nominal).sum() <= 0.2 + 1e-9
    with pytest.raises(ValueError, match="only known to lie between"):
        _ = result.value


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sign", [1, -1])
def test_solve_brackets_the_optimum_over_a_segment(seed, sign):
    rng = np.random.default_rng(seed)
    ends, rewards = (
        np.array([random_kernel(rng, 2, 2, holes=0) for _ in range(2)]),
        3 * rng.normal(size=(2, 2, 2)),
    )
    solution = robust.solve(
        robust.Polytope(ends), rewards, GAMMA, next_state=True, nature="min" if sign > 0 else "max"
    )
    members = [x * ends[0] + (1 - x) * ends[1] for x in np.linspace(0, 1, 41)]

    def guaranteed(policy):
        return sign * np.min([sign * policy_values(member, rewards, policy) for member in members], 0)

    policies = [
        np.array([[x, 1 - x], [y, 1 - y]]) for x, y in itertools.product(np.linspace(0, 1, 5), repeat=2)
    ]
    optimum = np.max([guaranteed(policy) for policy in [solution.policy, *policies]], 0)
    assert (solution.lower <= optimum + 1e-4).all()
    assert (optimum <= solution.upper + 1e-4).all()
    assert solution.exact == (solution.lower == solution.upper).all()
    np.testing.assert_array_equal(solution.values, solution.lower if sign > 0 else solution.upper)

import itertools

import numpy as np
import pytest
from robust_oracles import deterministic_policies, random_kernel, random_policy, two_state_factors

from rdf_agents import robust


def played(kernels, rewards, policies, final=0.0, gamma=1.0):
    values = np.zeros(len(rewards)) + final
    for kernel, policy in reversed(list(zip(kernels, policies, strict=True))):
        values = (policy * (rewards + gamma * kernel @ values)).sum(-1)
    return values


def model(seed):
    rng = np.random.default_rng(seed)
    weights, ends = rng.dirichlet(np.ones(2), (2, 2)), np.sort(rng.random((2, 2)))
    ends = np.stack([ends, 1 - ends], -1)
    corners = [weights @ np.array(rows) for rows in itertools.product(*ends)]
    return (
        rng,
        robust.Factors(weights, robust.Intervals(ends.min(1), ends.max(1))),
        corners,
        rng.normal(size=(2, 2)),
    )


@pytest.mark.parametrize("seed", range(3))
def test_d_rectangular_against_every_sequence(seed):
    rng, factors, corners, rewards = model(seed)
    final, policy = 3 * rng.normal(size=2), random_policy(rng, 2, 2)

    def worst(policies):
        return np.min(
            [
                played(kernels, rewards, policies, final, 0.8)
                for kernels in itertools.product(corners, repeat=3)
            ],
            0,
        )

    solution = robust.solve_horizon(factors, rewards, 3, 0.8, final_values=final)
    assert solution.exact
    plans = itertools.product(deterministic_policies(2, 2), repeat=3)
    np.testing.assert_allclose(solution.lower, np.max([worst(plan) for plan in plans], 0), atol=1e-12)
    fixed = robust.solve_horizon(factors, rewards, 3, 0.8, final_values=final, policy=policy)
    np.testing.assert_allclose(fixed.upper, worst([policy] * 3), atol=1e-12)
    kernels = [np.matmul(*fixed.transitions(step)) for step in range(3)]
    np.testing.assert_allclose(played(kernels, rewards, [policy] * 3, final, 0.8), fixed.lower, atol=1e-12)


def test_one_kernel_for_all_steps_gives_bounds():
    """State 1 is the worse at the last step and the better before it, so nature would like to switch."""
    anywhere = robust.Intervals(np.zeros((2, 1, 2)), np.ones((2, 1, 2)))
    rewards, final = np.array([[0.0], [1.0]]), np.array([2.0, 0.0])
    solution = robust.solve_horizon(anywhere, rewards, 3, final_values=final, stationary=True)
    grid = [
        np.array([[[x, 1 - x]], [[y, 1 - y]]]) for x, y in itertools.product(np.linspace(0, 1, 21), repeat=2)
    ]
    truth = np.min([played([kernel] * 3, rewards, [1] * 3, final) for kernel in grid], 0)
    assert not solution.exact
    assert (solution.lower < truth - 0.1).any()
    assert (solution.lower <= truth).all()
    assert (truth <= solution.upper + 1e-12).all()


def test_next_state_rewards_on_factors_give_bounds():
    factors, rewards = two_state_factors()
    solution = robust.solve_horizon(factors, rewards, 1)
    assert not solution.exact
    assert solution.lower.tolist() == [0, 0]
    assert solution.upper.sum() == pytest.approx(1)


@pytest.mark.parametrize("deviations", [0, 1, 2, 3])
@pytest.mark.parametrize("seed", range(2))
def test_k_rectangular_against_the_game_tree(seed, deviations):
    rng = np.random.default_rng(seed)
    nominal, rewards = random_kernel(rng, 2, 2, holes=0), rng.normal(size=(2, 2, 2))

    def tree(reward, steps, state, left):
        def q_value(action):
            chance = nominal[state, action, 0]
            moves = [(chance, left)] + [
                (np.clip(chance + shift, 0, 1), left - 1) for shift in (-0.2, 0.2) if left
            ]
            later = (
                x * tree(reward, steps - 1, 0, j) + (1 - x) * tree(reward, steps - 1, 1, j) for x, j in moves
            )
            return reward[state, action] + min(later)

        return max(map(q_value, range(2))) if steps else 0.0

    options = {"deviations": deviations, "next_state": False}
    ball = robust.L1Ball(nominal, 0.4)
    solution = robust.solve_horizon(ball, rewards, 3, **options)
    assert solution.policy.shape == (2, 3, deviations + 1, 2, 2)
    np.testing.assert_allclose(
        solution.lower, [[tree(r, 3, s, deviations) for s in range(2)] for r in rewards], atol=1e-12
    )
    replayed = robust.solve_horizon(ball, rewards[0], 3, policy=solution.policy[0], **options)
    np.testing.assert_allclose(replayed.values, solution.values[0], atol=1e-12)
    np.testing.assert_allclose(replayed.transitions(0, deviations_left=0), nominal)
    assert deviations < 3 or not np.allclose(replayed.transitions(0), nominal)


def test_a_long_horizon_approaches_the_discounted_optimum():
    rng = np.random.default_rng(0)
    ball, rewards = robust.L1Ball(random_kernel(rng), 0.5, "s"), rng.normal(size=(4, 3))
    rules = {"action_mask": ~np.eye(4, 3, dtype=bool), "terminal": [0, 1, 0, 0]}
    solution = robust.solve_horizon([ball] * 40, rewards, 40, 0.6, **rules)
    np.testing.assert_allclose(solution.lower, robust.solve(ball, rewards, 0.6, **rules).values, atol=1e-6)

"""Faults that users of other solvers have reported, and bad input."""

import tracemalloc

import numpy as np
import pytest
from robust_oracles import GAMMA, random_kernel, random_policy
from scipy import sparse

from rdf_agents import robust

RNG = np.random.default_rng(0)
NOMINAL, REWARDS, POLICY = random_kernel(RNG, holes=0), RNG.normal(size=(4, 3)), random_policy(RNG)
BALL = robust.L1Ball(NOMINAL, 0.2)
EACH_BALL = pytest.mark.parametrize("ball", [robust.L1Ball, robust.KLBall])
EACH_SHAPE = pytest.mark.parametrize("rectangularity", ["sa", "s"])


def cycle(states):
    return sparse.csr_array((np.ones(states), (np.arange(states), (np.arange(states) + 1) % states)))


@EACH_SHAPE
@pytest.mark.parametrize("gamma", [0.99, 0.99999])
def test_values_are_not_off_by_a_constant(rectangularity, gamma):
    solution = robust.solve(robust.L1Ball(NOMINAL, 0.2, rectangularity), np.ones((4, 3)), gamma)
    np.testing.assert_allclose(solution.values, 1 / (1 - gamma), rtol=1e-9)


def test_the_iteration_cap_is_loud():
    with pytest.raises(robust.ConvergenceError, match="Raise max_iterations"):
        robust.solve(BALL, REWARDS, GAMMA, max_iterations=1)
    with pytest.raises(robust.ConvergenceError, match="Raise max_iterations"):
        robust.evaluate(BALL, REWARDS, POLICY, GAMMA, max_iterations=1)


@pytest.mark.parametrize(
    "build",
    [
        lambda rows: robust.L1Ball(rows, 0.2),
        lambda rows: robust.L1Ball(rows, 0.2, "s", keep_support=False),
        lambda rows: robust.KLBall(rows, 0.2),
        lambda rows: robust.Intervals(rows / 2, rows),
        lambda rows: robust.confidence_set(rows * 50),
    ],
)
def test_sparse_input_stays_sparse(build):
    def peak(states):
        rows, rewards = cycle(states), np.arange(states)[:, None] % 7
        tracemalloc.start()
        solution = robust.solve(build(rows), rewards, 0.5)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert sparse.issparse(solution.transitions)
        return most

    robust.solve(build(cycle(3)), np.arange(3)[:, None], 0.5)
    assert peak(20_000) < 12 * peak(2_000)


@EACH_BALL
@EACH_SHAPE
def test_ties_do_not_cycle(ball, rectangularity):
    same_actions = np.repeat(NOMINAL[:, :1], 3, 1)
    for rewards in (np.zeros((4, 3)), np.repeat(REWARDS[:, :1], 3, 1), np.outer([1, 0, 0, 1], [1, 1, 1])):
        assert robust.solve(ball(same_actions, 0.3, rectangularity), rewards, 0.999).iterations <= 12


def test_a_chain_that_never_mixes():
    rewards = np.random.default_rng(0).normal(size=(500, 1))
    nominal = cycle(500)[np.random.default_rng(1).permutation(500)]
    values = robust.solve(robust.L1Ball(nominal, 0.1), rewards, 0.9999).values
    np.testing.assert_allclose(
        values, np.linalg.solve(np.eye(500) - 0.9999 * nominal, rewards[:, 0]), atol=1e-6
    )


@EACH_BALL
@EACH_SHAPE
def test_negative_rewards_only_shift_the_values(ball, rectangularity):
    high, low = (
        robust.solve(ball(NOMINAL, 0.2, rectangularity), REWARDS + shift, GAMMA) for shift in (10, -10)
    )
    np.testing.assert_allclose(high.values - low.values, 20 / (1 - GAMMA), atol=2e-6)
    np.testing.assert_allclose(high.policy, low.policy, atol=1e-5)


def test_nature_minimises_unless_told_otherwise():
    coin, rewards = robust.L1Ball(np.full((2, 1, 2), 0.5), 0.4), np.tile([0.0, 1.0], (2, 1, 1))
    assert robust.solve(coin, rewards, 0.0).values[0] == pytest.approx(0.3)
    assert robust.solve(coin, rewards, 0.0, nature="max").values[0] == pytest.approx(0.7)
    assert robust.evaluate(coin, rewards, [[1], [1]], 0.0, nature="max").value == pytest.approx(0.7)


@pytest.mark.parametrize("excess", [2e-16, -2e-16, 1e-7])
def test_a_row_that_misses_one_by_rounding_is_accepted(excess):
    rows = np.tile([0.5, 0.5 + excess], (2, 1, 1))
    assert (rows.sum(-1) != 1).all()
    for uncertainty in (robust.L1Ball(rows, 0.1), robust.Intervals(rows, rows), robust.Polytope([rows])):
        np.testing.assert_allclose(
            robust.solve(uncertainty, [[1], [1]], 0.999).values, 1000, atol=1e-6, rtol=0
        )


def test_duplicate_entries_add_up_and_leave_the_input_alone():
    halves = np.repeat(NOMINAL.ravel() / 2, 2), np.tile(np.repeat(np.arange(4), 2), 12), np.arange(0, 97, 8)
    given = sparse.csr_array(halves)
    np.testing.assert_allclose(
        robust.solve(robust.L1Ball(given, 0.2), REWARDS, GAMMA).values,
        robust.solve(BALL, REWARDS, GAMMA).values,
    )
    assert given.nnz == 96
    with pytest.raises(ValueError, match="sums to 2 at state 0, action 0"):
        robust.L1Ball(sparse.csr_array((2 * halves[0], *halves[1:])), 0.2)


def test_rewards_of_two_possible_meanings_draw_a_warning():
    ball, rewards = robust.L1Ball(np.full((2, 2, 2), 0.5), 0.1), np.ones((2, 2, 2))
    with pytest.warns(UserWarning, match="next_state"):
        assert robust.solve(ball, rewards, GAMMA).values.shape == (2, 2)
    assert robust.solve(ball, rewards, GAMMA, next_state=True).values.shape == (2,)


def changed(array, value, place=(2, 1)):
    array = np.array(array, float)
    array[place] = value
    return array


ENTRY = changed(np.zeros((1, 4, 3, 4)), 1, (0, 2, 1, 0))
COLUMN = changed(np.zeros((1, 4, 3, 4)), 1, (0, slice(None), 0, 0))
BAD_INPUT = [
    (lambda: robust.L1Ball(NOMINAL, changed(np.ones((4, 3)), -0.1)), "-0.1 at state 2, action 1"),
    (lambda: robust.KLBall(NOMINAL, [0, 0, np.nan, 0], "s"), "nan at state 2"),
    (lambda: robust.LInfBall(NOMINAL, -1), "radius is -1"),
    (lambda: robust.L1Ball(NOMINAL, [0.1] * 3), r"array of shape \(4, 3\)"),
    (lambda: robust.L1Ball(NOMINAL, 0.1, "r"), "pass 'sa', 's' or 'none'"),
    (lambda: robust.L1Ball(changed(NOMINAL, 0), 0.1), "sums to 0 at state 2, action 1"),
    (lambda: robust.L1Ball(changed(NOMINAL, [-1, 1, 1, 0]), 0.1), "state 2, action 1, next state 0"),
    (lambda: robust.L1Ball(NOMINAL[:, :, :3], 0.1), "shape"),
    (lambda: robust.L1Ball(NOMINAL, 0.1, weights=changed(NOMINAL, 0)), "weights is 0.0 at state 2, action 1"),
    (lambda: robust.KLBall(NOMINAL, 0.1, keep_support=False), "infinite divergence"),
    (lambda: robust.Intervals(NOMINAL, changed(NOMINAL, 0)), "cross at state 2, action 1"),
    (lambda: robust.Intervals(changed(NOMINAL, 0.3), NOMINAL + 1), "empty at state 2, action 1"),
    (lambda: robust.Intervals(0 * NOMINAL, changed(NOMINAL, 0)), "empty at state 2, action 1"),
    (lambda: robust.LInfBall(cycle(5000), 0.1, keep_support=False), "limit for sparse input"),
    (
        lambda: robust.Factors(changed(NOMINAL, [1.5, -0.5, 0, 0]), NOMINAL[:, 0]),
        r"weights\[2, 1, 1\] is -0.5",
    ),
    (lambda: robust.Factors(NOMINAL, NOMINAL[0]), r"pass \(states, actions, rank\)"),
    (lambda: robust.Polytope(inequalities=(ENTRY, [-0.1])), "empty.*state 2, action 1"),
    (lambda: robust.Polytope(equalities=(COLUMN, [5])), "empty.*join states"),
    (lambda: robust.Polytope(np.broadcast_to(0.01, (2, 100, 5, 100))), "limit for a polytope is 2,000"),
    (lambda: robust.Polytope(np.broadcast_to(NOMINAL, (2000, 4, 3, 4))), "limit is 1,024"),
    (lambda: robust.Polytope(inequalities=(np.ones((500, 4, 3, 4)), np.full(500, 20))), "limit is 5,000"),
    (lambda: robust.Product([([0, 1], BALL), ([1, 2, 3], BALL)]), "State 1 is listed 2 times"),
    (lambda: robust.solve(robust.L1Ball(NOMINAL.reshape(12, 4), 0.1), REWARDS, GAMMA), "dense 2-D"),
    (lambda: robust.solve(BALL, REWARDS, 1.0), "solve_horizon"),
    (lambda: robust.solve(BALL, REWARDS.T, GAMMA), "rewards has shape"),
    (lambda: robust.solve(BALL, changed(REWARDS, np.nan), GAMMA), r"rewards\[2, 1\] is nan"),
    (lambda: robust.solve(robust.L1Ball(NOMINAL, 0.1, "s"), REWARDS, GAMMA, 0.1), "temperature"),
    (lambda: robust.evaluate(BALL, REWARDS, 2 * POLICY, GAMMA), "policy"),
    (lambda: robust.evaluate(BALL, REWARDS, POLICY, GAMMA, [1, 1, 0, 0]), "start sums to 2"),
    (
        lambda: robust.evaluate(BALL, REWARDS, POLICY, GAMMA, action_mask=changed(POLICY, 0)),
        "action 1 in state 2",
    ),
    (
        lambda: robust.solve_horizon(robust.L1Ball(NOMINAL, 0.1, "s"), REWARDS, 3, deviations=1),
        "sa-rectangular",
    ),
    (lambda: robust.confidence_set(NOMINAL), "whole numbers"),
    (lambda: robust.confidence_set(ENTRY[0], 1.0), "strictly between"),
    (
        lambda: robust.confidence_set(ENTRY[0], support=1 - ENTRY[0]),
        "state 2, action 1, next state 0, which support",
    ),
]


@pytest.mark.parametrize(("call", "message"), BAD_INPUT, ids=[message for _, message in BAD_INPUT])
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

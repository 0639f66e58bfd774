"""``solve`` and ``evaluate`` against linear programs, brute force and closed forms."""

import itertools

import numpy as np
import pytest
import torch
from scipy import optimize, sparse, special

from rdf_agents import tabular


def problem(states, actions, seed=0, rewards=3):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 0.3), (states, actions))
    return transitions, rng.normal(size=(rewards, states, actions))


def linear_program(transitions, rewards, gamma):
    states, actions, _ = transitions.shape
    constraints = gamma * transitions.reshape(-1, states) - np.repeat(np.eye(states), actions, axis=0)
    values = optimize.linprog(np.ones(states), constraints, -rewards.ravel(), bounds=(None, None)).x
    # HiGHS drops tiny coefficients, so take its policy and compute that one's values exactly.
    policy = np.eye(actions)[(rewards + gamma * transitions @ values).argmax(1)]
    return policy_values(transitions, rewards, policy, gamma)


def policy_values(transitions, rewards, policy, gamma):
    chain = np.einsum("sa,sat->st", policy, transitions)
    return np.linalg.solve(np.eye(len(chain)) - gamma * chain, (policy * rewards).sum(1))


FORMS = {
    "dense": lambda transitions: transitions,
    "torch": torch.from_numpy,
    "sparse": lambda transitions: sparse.csr_matrix(transitions.reshape(-1, len(transitions))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("states", "actions"), [(1, 1), (1, 3), (7, 1), (12, 3), (60, 2), (140, 2)])
@pytest.mark.parametrize("gamma", [0.0, 0.9, 0.999])
def test_optimum_matches_a_linear_program(form, states, actions, gamma):
    transitions, rewards = problem(states, actions, rewards=2)
    solution = tabular.solve(FORMS[form](transitions), rewards, gamma)
    for values, policy, reward in zip(solution.values, solution.policy, rewards, strict=True):
        expected = linear_program(transitions, reward, gamma)
        np.testing.assert_allclose(np.asarray(values), expected, atol=2e-6)
        np.testing.assert_allclose(policy_values(transitions, reward, np.asarray(policy), gamma), expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("states", [9, 140])
def test_soft_optimum_is_a_fixed_point_and_evaluate_matches_an_inverse(form, states):
    transitions, rewards = problem(states, 3)
    solution = tabular.solve(FORMS[form](transitions), rewards, 0.95, temperature=0.3, tol=1e-9)
    values, policy = np.asarray(solution.values), np.asarray(solution.policy)
    q = rewards + 0.95 * np.einsum("sat,wt->wsa", transitions, values)
    np.testing.assert_allclose(values, 0.3 * special.logsumexp(q / 0.3, -1), atol=1e-8)
    np.testing.assert_allclose(policy, special.softmax(q / 0.3, -1), atol=1e-7)
    expected = [policy_values(transitions, *pair, 0.95) for pair in zip(rewards, policy, strict=True)]
    found = tabular.evaluate(FORMS[form](transitions), rewards, policy, 0.95)
    np.testing.assert_allclose(np.asarray(found), expected, atol=1e-6)


@pytest.mark.parametrize("states", [10, 150])
def test_low_rank_and_stacked_models_match_separate_dense_solves(states):
    rng = np.random.default_rng(1)
    weights, factors = rng.dirichlet(np.ones(3), (2, states, 2)), rng.dirichlet(np.ones(states), (2, 3))
    dense, rewards = weights @ factors[:, None], rng.random((4, states, 2))
    expected = np.stack([tabular.solve(model, rewards, 0.9, 0.1).values for model in dense])
    for stack in (dense, tabular.LowRank(weights, factors)):
        np.testing.assert_allclose(tabular.solve(stack, rewards, 0.9, 0.1).values, expected, atol=2e-6)


@pytest.mark.parametrize("mixing", ["fast", "slow"])
@pytest.mark.parametrize("terminal", [None, np.arange(60) % 20 == 0])
@pytest.mark.parametrize("count", [21, 40])
def test_many_sparse_rewards_match_the_dense_solver(mixing, terminal, count):
    transitions, rewards = problem(60, 3, rewards=count)
    distance = np.abs(np.arange(60)[:, None, None] - np.arange(60))
    transitions = (transitions + 1e-3) * (distance <= (60 if mixing == "fast" else 1))
    transitions /= transitions.sum(-1, keepdims=True)
    options = {"terminal": terminal, "action_mask": np.arange(180).reshape(60, 3) % 5 > 0}
    found, expected = (
        tabular.solve(FORMS[form](transitions), rewards, 0.99, **options) for form in ("sparse", "dense")
    )
    np.testing.assert_allclose(found.q_values, expected.q_values, atol=2e-6)
    assert found.iterations <= 2


@pytest.mark.parametrize("width", [2, 140])
@pytest.mark.parametrize("terminal", [None, np.arange(140) % 20 == 0])
def test_a_shortlist_of_actions_does_not_change_the_optimum(width, terminal):
    transitions, rewards = problem(140, 30, rewards=2)
    transitions = (transitions + 1e-3) * (np.abs(np.arange(140)[:, None, None] - np.arange(140)) < width)
    transitions /= transitions.sum(-1, keepdims=True)
    options = {"terminal": terminal, "action_mask": np.arange(4200).reshape(140, 30) % 7 > 0}
    found, expected = (
        tabular.solve(FORMS[form](transitions), rewards, 0.99, **options) for form in ("dense", "sparse")
    )
    np.testing.assert_allclose(found.q_values, expected.q_values, atol=2e-6)


def test_large_factorisations_are_right_on_several_threads():
    ring, threads = np.roll(np.eye(200), 1, axis=1)[:, None], torch.get_num_threads()
    rewards = np.eye(200)[:4, :, None]
    torch.set_num_threads(2)
    try:
        values = tabular.evaluate(ring, rewards, np.ones((200, 1)), 0.99)
    finally:
        torch.set_num_threads(threads)
    steps = (np.arange(4)[:, None] - np.arange(200)) % 200
    np.testing.assert_allclose(values, 0.99**steps / (1 - 0.99**200), atol=1e-6)


def test_a_warm_start_converges_where_a_reward_is_all_zero():
    transitions, rewards = problem(24, 3, rewards=2)
    init = tabular.solve(transitions, rewards, 0.999)
    found = tabular.solve(transitions, rewards * [[[1]], [[0]]], 0.999, init=init)
    np.testing.assert_allclose(found.values, init.values * [[1], [0]], atol=1e-6)


def test_undiscounted_states_with_no_later_reward_keep_their_entropy_and_gradient():
    chain = np.eye(3)[[[1, 1], [2, 2], [2, 2]]]
    rewards = torch.tensor([[1.0, 0], [0, 0], [0, 0]], dtype=torch.float64, requires_grad=True)
    values = tabular.solve(chain, rewards, 1.0, temperature=1.0).values
    assert values[0].item() == pytest.approx(np.log(np.e + 1) + np.log(2))
    np.testing.assert_allclose(torch.autograd.grad(values[0], rewards)[0][1], 0.5)


def test_slowly_mixing_sparse_ring_has_its_closed_form():
    states = np.arange(3000)
    ring = sparse.csr_array((np.ones(3000), (states, (states + 1) % 3000)))
    values = tabular.solve(ring, (states == 0)[:, None], 0.999).values
    np.testing.assert_allclose(values, 0.999 ** (-states % 3000) / (1 - 0.999**3000), atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_undiscounted_problem_that_ends_matches_brute_force(form, seed):
    transitions, (rewards,) = problem(5, 2, seed, rewards=1)
    transitions[-1], rewards[-1] = np.eye(5)[-1], 0
    every = [np.eye(2)[list(choice)] for choice in itertools.product(range(2), repeat=4)]
    best = np.max([policy_values(transitions[:4, :, :4], rewards[:4], policy, 1) for policy in every], axis=0)
    solution = tabular.solve(FORMS[form](transitions), rewards, 1.0)
    np.testing.assert_allclose(np.asarray(solution.values), [*best, 0], atol=1e-6)
    found = tabular.evaluate(FORMS[form](transitions), rewards, solution.policy, 1.0)
    np.testing.assert_allclose(np.asarray(found), [*best, 0], atol=1e-6)


def test_undiscounted_tie_does_not_pick_a_loop():
    wait_or_finish = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]])
    solution = tabular.solve(wait_or_finish, [[0, 1.0], [0, 0]], 1.0)
    assert solution.policy[0].tolist() == [0, 1]


def test_mask_and_terminal_states():
    transitions, (rewards,) = problem(6, 3, rewards=1)
    mask, terminal = np.tile([True, True, False], (6, 1)), np.arange(6) == 5
    solution = tabular.solve(transitions, rewards, 0.9, action_mask=mask, terminal=terminal)
    expected = linear_program(transitions[:5, :2, :5], rewards[:5, :2], 0.9)
    np.testing.assert_allclose(solution.values, [*expected, 0], atol=1e-6)
    assert not solution.policy[:, 2].any()


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("states", [8, 140])
def test_scaling_the_rewards_scales_the_values(factor, states):
    transitions, rewards = problem(states, 3)
    expected = tabular.solve(transitions, rewards, 0.95).values
    np.testing.assert_allclose(
        tabular.solve(transitions, factor * rewards, 0.95).values / factor, expected, atol=1e-4
    )


def test_warm_start_needs_one_iteration_and_leaves_the_inputs_alone():
    transitions, rewards = problem(12, 3)
    transitions.flags.writeable = rewards.flags.writeable = False
    first = tabular.solve(transitions, rewards, 0.95, 0.1)
    before = first.values.copy()
    assert tabular.solve(transitions, rewards, 0.95, 0.1, init=first).iterations == 1 < first.iterations
    np.testing.assert_array_equal(first.values, before)


def test_float32_tensors_give_float32_results():
    transitions, rewards = problem(12, 3)
    solution = tabular.solve(torch.tensor(transitions).float(), torch.tensor(rewards).float(), 0.99)
    assert solution.values.dtype == torch.float32
    np.testing.assert_allclose(
        solution.values.numpy(), tabular.solve(transitions, rewards, 0.99).values, rtol=1e-5
    )


def test_failure_to_converge_is_loud():
    transitions, rewards = problem(12, 3)
    with pytest.raises(tabular.ConvergenceError, match="after 1 iterations"):
        tabular.solve(transitions, rewards, 0.99, max_iterations=1)
    with pytest.raises(tabular.ConvergenceError):
        tabular.solve(transitions, rewards, 0.99, init=np.full((3, 12), np.nan))
    with pytest.raises(ValueError, match="never end"):
        tabular.solve(transitions, rewards, 1.0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("entry", "message"),
    [(0.9, r"transitions\[1, 0\] sums to"), (-1, r"\[1, 0, 2\] is -1"), (np.nan, "is nan")],
)
def test_rows_that_are_not_probabilities_are_named(form, entry, message):
    transitions, rewards = problem(4, 2)
    transitions[1, 0, 2] = entry
    with pytest.raises(ValueError, match=message):
        tabular.solve(FORMS[form](transitions), rewards, 0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": np.full((4, 2), np.nan)}, r"rewards\[0, 0\] is nan"),
        ({"rewards": np.zeros((2, 4))}, r"shape \(2, 4\)"),
        ({"gamma": 1.5}, "gamma is 1.5"),
        ({"temperature": -1}, "temperature is -1"),
        ({"action_mask": np.zeros((4, 2))}, "no action in state 0"),
    ],
)
def test_bad_arguments_are_named(change, message):
    transitions, rewards = problem(4, 2)
    with pytest.raises(ValueError, match=message):
        tabular.solve(**{"transitions": transitions, "rewards": rewards, "gamma": 0.9} | change)

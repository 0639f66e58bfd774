"""Cases with known answers, most from other solvers' test suites."""

import json
from pathlib import Path

import numpy as np
import pytest
from robust_oracles import policy_values, two_state_factors
from scipy import sparse

from rdf_agents import robust

FILE = Path(__file__).parents[3] / "shared" / "data" / "robust-cases.json"
if not FILE.exists():
    pytest.skip("../shared/data/robust-cases.json is not beside the repository", allow_module_level=True)
CASES = json.loads(FILE.read_text())["cases"]


def padded(rows, fill):
    """Ragged rows (A, S) as the block of every state."""
    width = max(map(len, rows))
    return np.tile([[*row, *[fill] * (width - len(row))] for row in rows], (width, 1, 1))


def one_backup(rows, outcomes, weights, budget, rectangularity):
    weights = weights and padded(weights, 1)
    ball = robust.L1Ball(padded(rows, 0), budget, rectangularity, weights=weights)
    return robust.solve(ball, padded(outcomes, 0), 0.0, tol=1e-12, next_state=True)


def l1_response(case, p, z, budget, weights=None):
    # The ball scales its nominal to sum to 1, and the case keeps its total.
    total = sum(p)
    found = one_backup([p], [z], weights and [weights], budget / total, "sa").values[0]
    assert total * found == pytest.approx(case["expected"], abs=1e-9)


def s_l1_backup(case, p, z, weights, budget):
    solution = one_backup(p, z, weights, budget, "s")
    assert solution.values[0] == pytest.approx(case["expected"], abs=1e-9)
    if "one_optimal_policy" in case:
        np.testing.assert_allclose(solution.policy[0], case["one_optimal_policy"], atol=1e-8)


def mdp_value(case, transitions, n_states, gamma, l1_budget, rect, nature):
    *place, probabilities, paid = map(np.array, zip(*transitions, strict=True))
    nominal, rewards, listed = np.zeros((3, n_states, place[1].max() + 1, n_states))
    nominal[*place], rewards[*place], listed[*place] = probabilities, paid, 1
    allowed = listed.any(-1)
    terminal = ~allowed.any(-1)
    nominal[~allowed, 0] = 1
    options = {
        "action_mask": allowed | terminal[:, None],
        "terminal": terminal,
        "nature": nature,
        "next_state": True,
    }
    for form in (np.asarray, lambda array: sparse.csr_matrix(array.reshape(-1, n_states))):
        ball = robust.L1Ball(form(nominal), l1_budget, rect, support=form(listed))
        solution = robust.solve(ball, form(rewards), gamma, **options)
        assert solution.exact
        np.testing.assert_allclose(solution.values, case["expected"], atol=1e-6, rtol=0)


def interval_response(case, lower, upper, z, nature):
    bounds = robust.Intervals(padded(lower, 0), padded(upper, 0))
    solution = robust.solve(bounds, padded([z] * len(lower), 0), 0.0, nature=nature)
    np.testing.assert_allclose(solution.q_values[0], case["expected"], atol=1e-12)


def interval_backup(case, lower, upper, V, agent, nature):
    # An agent that minimises is one that maximises the negated rewards.
    sign = 1 if agent == "max" else -1
    rewards = sign * np.broadcast_to(V, np.shape(lower))
    solution = robust.solve(
        robust.Intervals(lower, upper), rewards, 0.0, nature="max" if agent == nature else "min"
    )
    np.testing.assert_allclose(sign * solution.values, case["expected"], atol=1e-12)


def s_polytope_value(case, gamma, model):
    choice, good, bad = range(3)
    vertices = np.zeros((2, 3, 2, 3))
    vertices[:, good, :, good] = vertices[:, bad, :, bad] = 1
    vertices[0, choice, [0, 1], [good, bad]] = vertices[1, choice, [0, 1], [bad, good]] = 1
    polytope, rewards = robust.Polytope(vertices), np.array([[0, 0], [1, 1], [0, 0]])
    solution = robust.solve(polytope, rewards, gamma)
    assert solution.exact
    assert solution.values[choice] == pytest.approx(case["expected"], abs=1e-6)
    np.testing.assert_allclose(solution.policy[choice], case["policy"], atol=1e-8)
    pure = robust.evaluate(polytope, rewards, np.tile(np.eye(2)[:, None], (1, 3, 1)), gamma, [1, 0, 0])
    assert pure.value.max() == pytest.approx(case["best_deterministic"], abs=1e-6)


def nonrect_eval(case, gamma, mu, **given):
    expected = case["expected"]
    if case["id"] == "cut_cube":
        cube = robust.Polytope(
            base=given["P0"], directions=given["directions"], inequalities=([[1, 1, 1]], [2])
        )
        uncertainty, policy, rewards = cube, np.array(given["policy"]), np.outer(given["reward_s"], [1, 1])
        assert robust.solvability_gap(cube, policy, given["V"]) == pytest.approx(expected["ssp_gap"])
    else:
        (uncertainty, rewards), policy = two_state_factors(), np.ones((2, 1))
        corners = [np.tile(row, (2, 1, 1)) for row in np.eye(2)]
        assert min(policy_values(corner, rewards, policy) @ mu for corner in corners) == pytest.approx(
            expected["best_vertex"]
        )
    result = robust.evaluate(uncertainty, rewards, policy, gamma, start=mu)
    assert not result.exact
    assert result.state_bounds @ mu == pytest.approx(expected["dp"], abs=1e-6)
    assert expected["dp"] <= result.lower < expected["true"]
    assert result.upper == pytest.approx(expected["true"], abs=1e-6)
    if "argmin_x" in expected:
        assert result.transitions.factors[0, 0] == pytest.approx(expected["argmin_x"], abs=1e-3)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_known_answer(case):
    globals()[case["kind"]](case, **case["input"])

"""Slow, plain answers that share no code with the solvers."""

import itertools

import numpy as np
from scipy.optimize import linprog, minimize, minimize_scalar
from scipy.special import xlogy

from rdf_agents import robust

GAMMA = 0.9


def random_kernel(rng, states=4, actions=3, holes=0.3):
    kernel = rng.dirichlet(np.ones(states), (states, actions))
    kernel[(rng.random(kernel.shape) < holes) & (kernel < kernel.max(-1, keepdims=True))] = 0
    return kernel / kernel.sum(-1, keepdims=True)


def random_policy(rng, states=4, actions=3):
    return rng.dirichlet(np.ones(actions), states)


def by_next_state(rewards, states):
    return rewards if rewards.ndim == 3 else np.repeat(rewards[..., None], states, -1)


def policy_values(kernel, rewards, policy, gamma=GAMMA):
    income = np.einsum("sa,sat,sat->s", policy, kernel, by_next_state(rewards, len(kernel)))
    return np.linalg.solve(np.eye(len(kernel)) - gamma * np.einsum("sa,sat->st", policy, kernel), income)


def deterministic_policies(states, actions):
    return (np.eye(actions)[list(picks)] for picks in itertools.product(range(actions), repeat=states))


def lp_backup(outcomes, low, high, policy=None, nominal=None, weights=1.0, budgets=()):
    """One state's worst backup, of the best action or of a policy.

    Rows (A, S) lie between low and high. Each budget is a mask (A,) of rows and their L1 radius.
    """
    actions, states = outcomes.shape
    size = outcomes.size
    sums, eye = np.kron(np.eye(actions), np.ones(states)), np.eye(size)
    means = sums * outcomes.ravel()
    means = means if policy is None else (policy @ means)[None]
    rows, limits = [np.hstack([means, 0 * means, -np.ones((len(means), 1))])], [np.zeros(len(means))]
    for sign in (1, -1) if budgets else ():
        rows.append(np.hstack([sign * eye, -eye, np.zeros((size, 1))]))
        limits.append(sign * nominal.ravel())
    for members, radius in budgets:
        costs = (members[:, None] * weights * np.ones(states)).ravel()
        rows.append(np.concatenate([np.zeros(size), costs, [0]])[None])
        limits.append([radius])
    bounds = [*zip(low.ravel(), high.ravel(), strict=True), *[(0, None)] * size, (None, None)]
    equal = np.hstack([sums, np.zeros((actions, size + 1))])
    cost = np.eye(2 * size + 1)[-1]
    return linprog(cost, np.vstack(rows), np.concatenate(limits), equal, np.ones(actions), bounds).fun


def kl(first, second):
    return (xlogy(first, first) - xlogy(first, np.maximum(second, 1e-300))).sum(-1)


def convex_backup(outcomes, nominal, slack, policy=None):
    """As lp_backup, for rows with slack(rows) >= 0, by SLSQP."""

    def rows(x):
        return x[:-1].reshape(outcomes.shape)

    def means(x):
        each = (rows(x) * outcomes).sum(-1)
        return each if policy is None else policy @ each

    constraints = [
        {"type": "ineq", "fun": lambda x: x[-1] - means(x)},
        {"type": "ineq", "fun": lambda x: slack(rows(x))},
        {"type": "eq", "fun": lambda x: rows(x).sum(-1) - 1},
    ]
    bounds = [(1e-12, 1) if mass > 0 else (0, 0) for mass in nominal.ravel()] + [(None, None)]
    first = np.append(nominal, outcomes.max())
    options = {"ftol": 1e-12, "maxiter": 300}
    return minimize(
        lambda x: x[-1], first, method="SLSQP", bounds=bounds, constraints=constraints, options=options
    ).fun


def likelihood_floor(outcomes, nominal, radius):
    """A row's least mean, from the dual: each shift below the outcomes gives a bound, and one is tight."""

    def bound(log_depth):
        shift = outcomes.min() - np.exp(log_depth)
        return shift + np.exp(nominal @ np.log(outcomes - outcomes.min() + np.exp(log_depth)) - radius)

    return -minimize_scalar(lambda log_depth: -bound(log_depth), bounds=(-25, 6), options={"xatol": 1e-7}).fun


def check_against(backup, uncertainty, rewards, policy, is_member, atol=1e-6):
    """Both solvers reach fixed points of backup(state, outcomes, policy), with kernels that attain them."""
    states = uncertainty.states
    paid = by_next_state(rewards, states)
    solution = robust.solve(uncertainty, rewards, GAMMA, tol=1e-8)
    evaluation = robust.evaluate(uncertainty, rewards, policy, GAMMA, tol=1e-8)
    assert solution.exact
    assert evaluation.exact
    for values, chosen in [
        (solution.values, None),
        (solution.values, solution.policy),
        (evaluation.state_bounds, policy),
    ]:
        backed = [
            backup(s, paid[s] + GAMMA * values, None if chosen is None else chosen[s]) for s in range(states)
        ]
        np.testing.assert_allclose(backed, values, atol=atol, rtol=0)
    for result, values, chosen in [
        (solution, solution.values, solution.policy),
        (evaluation, evaluation.state_bounds, policy),
    ]:
        kernel = result.transitions
        assert kernel.min() >= 0
        np.testing.assert_allclose(kernel.sum(-1), 1, atol=1e-12)
        assert is_member(kernel)
        np.testing.assert_allclose(policy_values(kernel, rewards, chosen), values, atol=1e-6)


def two_state_factors():
    """Both states move to (x, 1 - x), and staying put pays 1."""
    model = robust.Factors(np.ones((2, 1, 1)), robust.Intervals([[0, 0]], [[1, 1]]))
    return model, np.eye(2)[:, None]


def cut_cube(limit=2):
    """Three probabilities in [0, 1] whose sum is at most the limit; two belong to state 0."""
    moved = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]], [[0, 0], [1, 1]]])
    directions = moved[..., None] * np.array([-1.0, 1.0])
    base = np.tile([1.0, 0.0], (2, 2, 1))
    return robust.Polytope(base=base, directions=directions, inequalities=([[1, 1, 1]], [limit]))

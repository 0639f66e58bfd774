"""The Riccati recursion against SciPy, brute force and finite differences."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.linalg import block_diag, solve_discrete_are

from rdf_agents import MLE, RDF
from rdf_agents.planners import riccati
from rdf_agents.task.rewards import symmetric_forms
from rdf_gym import CancerEnv

A, B = np.array([[1.0, 0.2], [-0.1, 0.9]]), np.array([[0.0, 0.1], [0.3, 0.2]])


class Regulator(gym.Env):
    """Linear dynamics, with costs on the state and on the action. ``drag`` makes them nonlinear."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-4, 4, (2,), np.float64)
    gamma, preference, deployment = 0.9, 0.5, (0.2, 0.9)

    def __init__(self, drag=0.0):
        self.drag = drag

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 2)
        return self.x, {}

    def step(self, action):
        bases = -np.array([self.x @ self.x, action @ action])
        self.x = A @ self.x + B @ (action / (1 + self.drag * action @ action))
        return self.x, float(bases.mean()), False, False, {"vector_reward": bases}


def scipy_gain(w, gamma):
    a, b, cost = gamma**0.5 * A, gamma**0.5 * B, (1 - w) * np.eye(2)
    value = solve_discrete_are(a, b, w * np.eye(2), cost)
    return -np.linalg.solve(cost + b.T @ value @ b, b.T @ value @ a)


@pytest.mark.parametrize("gamma", [0.9, 1.0])
def test_long_horizon_gives_scipys_gain(gamma):
    rewards = torch.tensor(-block_diag(0, 0.7 * np.eye(2), 0.3 * np.eye(2), np.zeros((2, 2))))
    first = riccati.q_forms(torch.tensor(np.c_[[0, 0], A, B])[None], rewards.expand(1, 300, 7, 7), gamma)[
        0, 0, 0
    ]
    np.testing.assert_allclose(
        -torch.linalg.solve(first[3:, 3:], first[3:, 1:3]).numpy(), scipy_gain(0.7, gamma)
    )


def test_an_agent_learns_the_costs_and_gives_scipys_actions():
    agent = MLE(
        "linear", gym.wrappers.TimeLimit(Regulator(), 30), planner_kwargs={"horizon": 200}, seed=0
    ).learn()
    states = np.array([[0.5, -0.2], [-0.1, 0.8]])
    np.testing.assert_allclose(agent.plan(0.8).predict(states)[0], states @ scipy_gain(0.8, 0.9).T, atol=1e-6)
    assert agent.action_space.contains(agent.plan(1.0).predict(np.array([50.0, 50.0]))[0])


def test_rdf_improves_on_the_mle_with_continuous_actions():
    env = gym.wrappers.TimeLimit(Regulator(drag=0.5), 15)
    fitted = MLE("linear", env, seed=0).learn().evaluate().j_avg
    assert RDF("linear", env, seed=0).learn(60).evaluate().j_avg > fitted + 0.02 * abs(fitted)


@pytest.mark.parametrize("horizon", [1, 2, 7])
def test_costate_shortcut_equals_the_general_recursion(horizon):
    rng = np.random.default_rng(0)
    coefficients, (every, last) = torch.tensor(rng.normal(size=(2, 3, 6)) / 2), rng.normal(size=(2, 2, 9))
    rewards = symmetric_forms(every[:, None] + (np.arange(horizon) == horizon - 1)[:, None] * last[:, None])
    general = 2 * riccati.q_forms(coefficients, torch.tensor(rewards), 0.9)[..., 0, 4:]
    torch.testing.assert_close(
        riccati.action_gains(coefficients, torch.tensor(every), torch.tensor(last), horizon, 0.9), general
    )


def test_gradients_match_finite_differences():
    coefficients = torch.tensor(np.c_[[0.1, -0.2], A, B])[None].requires_grad_()
    rewards = torch.tensor(-block_diag(0, np.eye(2), np.eye(2), np.eye(2))).expand(1, 4, 7, 7)
    every, last = torch.tensor(np.random.default_rng(0).normal(size=(2, 2, 7)))
    assert torch.autograd.gradcheck(lambda matrix: riccati.q_forms(matrix, rewards, 0.9), coefficients)
    assert torch.autograd.gradcheck(
        lambda matrix: riccati.action_gains(matrix, every, last, 5, 0.9), coefficients
    )


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["declared rewards", "learned rewards"])
def test_the_schedule_is_the_best_of_all_in_the_model(wrap):
    agent = MLE("linear", wrap(CancerEnv(horizon=8)), seed=0).learn()
    schedules = np.array(list(itertools.product([0, 1], repeat=8)))
    states, exposure = np.tile([0, 7.13, 41.2, 0, 0], (256, 1)), 0
    for doses in schedules.T:
        states = agent.model.predict(states, doses)
        exposure += states[:, 0]
    planned = np.array([agent.plan(w).table() == "dose" for w in np.linspace(0, 0.4, 21)])
    returns = [
        1.1 * w * (48.33 - states[:, 1:4].sum(1)) - 0.5 * (1 - w) * exposure for w in np.linspace(0, 0.4, 21)
    ]
    np.testing.assert_array_equal(planned, schedules[np.argmax(returns, axis=1)])
    assert len(np.unique(planned, axis=0)) > 2

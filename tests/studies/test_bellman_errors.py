import numpy as np
import pytest

from rdf_agents import DF, MLE, RDF
from rdf_agents.tabular.bounds import q_bounds
from rdf_gym import HypotensionEnv, SyntheticMDPEnv, TabularEnv


def optimal_q(transitions, rewards, gamma):
    q_values = np.zeros(rewards.shape)
    for _ in range(600):
        q_values = rewards + gamma * transitions @ q_values.max(-1)
    return q_values


def equation_2(env, agent, w):
    """By plain linear algebra."""
    rewards, states = env.reward_bases @ [w, 1 - w], np.arange(len(env.start))
    actions = agent.plan(w).predict(states)[0]
    values = np.linalg.solve(
        np.eye(len(states)) - env.gamma * env.transitions[states, actions], rewards[states, actions]
    )
    q_values = rewards + env.gamma * env.transitions @ values
    return np.abs(q_values - rewards - env.gamma * env.transitions @ q_values.max(-1)).sum()


def test_the_bounds_hold_on_100_random_problems():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        states, actions, gamma = rng.integers(2, 12), rng.integers(1, 5), rng.uniform(0.3, 0.95)
        truth, other = rng.dirichlet(np.full(states, rng.choice([0.05, 1])), (2, states, actions))
        model = truth + rng.random() ** 2 * (other - truth)
        rewards = rng.normal(rng.normal(0, 20), 3, (states, actions))
        found = q_bounds(truth, model, rewards, gamma)
        planned = optimal_q(model, rewards, gamma)
        assert found.gap == pytest.approx(np.abs(planned - optimal_q(truth, rewards, gamma)).max(), abs=1e-7)
        error = np.abs(rewards + gamma * truth @ planned.max(-1) - planned).max()
        assert found.bellman_error == pytest.approx(error, abs=1e-7)
        assert found.gap - 1e-7 <= found.bound <= found.loose_bound + 1e-7


def test_a_model_that_hopes_in_vain_meets_both_bounds():
    # Every step truly leads to the state that pays 0, and the model says to the one that pays 1.
    truth, model = np.tile([1.0, 0], (2, 1, 1)), np.tile([0, 1.0], (2, 1, 1))
    found = q_bounds(truth, model, [[[0], [1]], [[-7], [-5]]], 0.5)
    np.testing.assert_allclose(found, [[0.5, 1], [1, 2], [1, 2], [2, 4]])


def test_an_agents_bounds():
    env = SyntheticMDPEnv()
    assert MLE("tabular", env).learn().q_bounds().gap.max() < 1e-6
    agent = MLE("low-rank", env, seed=0).learn()
    rewards = env.reward_bases @ [0.3, 0.7]
    planned, best = (optimal_q(p, rewards, 0.9) for p in (agent.model.probabilities(), env.transitions))
    assert agent.q_bounds([0.3]).gap[0] == pytest.approx(np.abs(planned - best).max())
    with pytest.raises(ValueError, match="over the model's states"):
        MLE("tabular", HypotensionEnv()).learn().q_bounds()


def test_equation_2_as_the_objective(tmp_path):
    env, weights = SyntheticMDPEnv(), np.linspace(0, 1, 6)
    options = {"objective": "bellman", "n_preferences": 6, "seed": 0}
    fitted = MLE("low-rank", env, seed=0).learn()
    focused, robust = DF("low-rank", env, **options).learn(60), RDF("low-rank", env, **options).learn(200)
    assert equation_2(env, focused, 0.2) < 0.5 * equation_2(env, fitted, 0.2)
    before, after = (np.mean([equation_2(env, agent, w) for w in weights]) for agent in (fitted, robust))
    assert after < 0.8 * before
    assert robust.archive.best(0.95).j_avg == pytest.approx(-after, abs=1e-4)
    assert robust.archive.best(0.95).j_learning == pytest.approx(robust.evaluate().j_learning)
    robust.save(tmp_path / "model")
    assert RDF.load(tmp_path / "model").settings.objective == "bellman"


def test_theorem_1s_error_as_the_objective_with_masked_actions():
    env = SyntheticMDPEnv(n_actions=3)
    mask = np.arange(3) != np.arange(20)[:, None] % 4
    env = TabularEnv(env.transitions, env.reward_bases, env.start, 0.9, action_mask=mask)
    options = {"n_preferences": 6, "n_chains": 2, "seed": 0}
    before = MLE("low-rank", env, **options).learn().q_bounds().bellman_error
    agent = RDF("low-rank", env, objective="model-bellman", delta=None, **options).learn(200)
    assert agent.q_bounds().bellman_error.mean() < 0.8 * before.mean()
    assert agent.tradeoff[-1].j_avg == pytest.approx(-agent.q_bounds().bellman_error.mean())


def test_objectives_that_cannot_work():
    with pytest.raises(ValueError, match="objective is 'td'"):
        RDF("linear", "rdf_gym/Cancer-v0", objective="td")
    with pytest.raises(ValueError, match="needs planner='vi'"):
        RDF("linear", "rdf_gym/Cancer-v0", objective="bellman").learn()

"""What the three agents learn, scored against the truth."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch

from rdf_agents import DF, MLE, RDF, Preferences, tabular
from rdf_agents.models import Model
from rdf_agents.returns import ExactReturns
from rdf_gym import CancerEnv, SyntheticMDPEnv, TabularEnv, collect


def random_env(states, actions, bases, gamma=0.9, rewards=None, seed=0, dtype=np.float64, **options):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 0.3), (states, actions)).astype(dtype)
    paid = (
        rng.normal(size=(states, actions, bases))
        if rewards is None
        else np.full((states, actions, bases), rewards)
    )
    return TabularEnv(transitions, paid.astype(dtype), np.ones(states) / states, gamma, **options)


def test_cancer_model_is_near_optimal_and_still_predicts(cancer_agent):
    evaluation, logs = cancer_agent.evaluate(), collect(CancerEnv(), 50, seed=1)
    assert 17.6838 - evaluation.j_avg < 0.1
    assert evaluation.j_learning >= 0.95 * 17.298935
    misses = cancer_agent.model.predict(logs.observation, logs.action) - logs.next_observation
    assert np.sqrt(np.mean(misses[:, 0] ** 2)) < 0.05
    assert cancer_agent.model.table().loc["concentration", "dose"] == pytest.approx(0.76, abs=0.05)


def test_evaluate_reports_what_the_deployed_policy_earns(cancer_agent):
    env, policy, total = CancerEnv(preference=0.613), cancer_agent.plan(0.613), 0
    observation, _ = env.reset()
    for _ in range(30):
        observation, reward, *_ = env.step(policy.predict(observation)[0])
        total += reward
    assert cancer_agent.evaluate([0.613]).returns == pytest.approx([total])


def test_each_objective_wins_on_its_own_measure(synthetic):
    mle, df, rdf = (kind("low-rank", synthetic, seed=0).learn(200).evaluate() for kind in (MLE, DF, RDF))
    assert df.j_learning > mle.j_learning
    assert rdf.j_scaled > max(mle.j_scaled, df.j_scaled, 0.98)


def test_the_full_table_is_already_optimal(synthetic):
    agent = MLE("tabular", synthetic).learn()
    np.testing.assert_allclose(agent.model.probabilities(), synthetic.unwrapped.transitions, atol=1e-9)
    assert agent.evaluate().j_scaled == pytest.approx(1)


def test_a_large_masked_table_keeps_the_rows_in_use_and_stops_at_the_optimum():
    mask = np.arange(130 * 5).reshape(130, 5) % 3 == 0
    env = random_env(130, 5, 2, action_mask=mask)
    agent = RDF("tabular", env, seed=0).learn()
    assert (len(agent.model.theta), agent.num_timesteps) == (130 * mask.sum(), 1)
    assert agent.evaluate().j_scaled == pytest.approx(1)
    np.testing.assert_allclose(agent.model.probabilities()[mask], env.transitions[mask], atol=1e-9)


def test_max_norm_binds_and_the_mle_is_the_best_fit_within_it(synthetic):
    options = {"model_kwargs": {"max_norm": 3.0}, "seed": 0}
    mle, rdf = MLE("tabular", synthetic, **options).learn(), RDF("tabular", synthetic, **options).learn(100)
    assert rdf.model.theta.norm() <= 3 + 1e-9
    assert rdf.evaluate().j_avg > mle.evaluate().j_avg
    logits = mle.model.theta.detach().view(20, 2, 20)
    downhill = torch.tensor(synthetic.unwrapped.transitions) - logits.softmax(-1)
    torch.testing.assert_close(3 * downhill / downhill.norm(), logits, atol=1e-3, rtol=0)


def test_low_rank_mle_recovers_a_low_rank_truth():
    rng = np.random.default_rng(0)
    transitions = rng.dirichlet(np.ones(2), (8, 2)) @ rng.dirichlet(np.ones(8), 2)
    agent = MLE("low-rank", TabularEnv(transitions, np.ones((8, 2)), np.ones(8) / 8, 0.9), seed=0).learn()
    np.testing.assert_allclose(agent.model.probabilities(), transitions, atol=2e-3)


@pytest.mark.parametrize("factor", [1e3, 1e-3])
def test_the_units_of_reward_do_not_matter(synthetic, factor):
    env = synthetic.unwrapped
    other = TabularEnv(env.transitions, factor * env.reward_bases, env.start, env.gamma, env.preference)
    first, second = (RDF("low-rank", each, seed=0).learn(40).evaluate().returns for each in (env, other))
    np.testing.assert_allclose(second / factor, first, rtol=1e-6)


def test_rollout_gradient_agrees_with_the_exact_one():
    env, weights = random_env(4, 2, 2, gamma=0.5, max_episode_steps=20), np.array([[0.3, 0.7]])
    gradients = []
    for estimator in ("exact", "rollouts"):
        agent = MLE("tabular", env, estimator=estimator, seed=0).learn()
        returns, thetas = agent._own_problem().returns, agent.model.current().requires_grad_()
        if not isinstance(returns, ExactReturns):
            returns.groups = 4000
        estimate = returns.estimate(agent.planner.plan(thetas, weights, np.ones(1)), weights)
        gradients.append(torch.autograd.grad(estimate.sum(), thetas)[0])
    assert (gradients[0] - gradients[1]).norm() < 0.1 * gradients[0].norm()


@pytest.mark.parametrize("multiplier", [None, 2.0])
def test_the_constraint_holds_and_the_tradeoff_is_a_front(multiplier):
    env = random_env(12, 3, 2, seed=7, preference=1.0, deployment=(0.0, 0.1))
    agent = RDF("low-rank", env, delta=1.0, multiplier=multiplier, seed=0).learn(200)
    focused = DF("low-rank", env, seed=0).learn(50).evaluate().j_learning
    assert agent.evaluate().j_learning >= focused - 1e-9
    assert len(agent.tradeoff) > (multiplier is None)
    for better, other in itertools.pairwise(agent.tradeoff):
        assert better.j_learning > other.j_learning
        assert better.j_avg < other.j_avg
    agent.select(agent.tradeoff[-1])
    assert agent.evaluate().j_avg == pytest.approx(agent.tradeoff[-1].j_avg)


def test_more_than_two_bases():
    env = SyntheticMDPEnv(n_bases=4, mdp_seed=1)
    fresh = Preferences(samples=np.random.default_rng(0).dirichlet(np.ones(4), 50))
    mle, rdf = (kind("low-rank", env, seed=0).learn(100).evaluate(fresh).j_scaled for kind in (MLE, RDF))
    assert rdf > mle + 0.01


def test_an_undiscounted_problem_that_ends():
    env = SyntheticMDPEnv(n_states=6)
    env = TabularEnv(env.transitions, env.reward_bases, env.start, 1.0)
    best = tabular.solve(env.transitions, env.reward_bases.mean(-1), 1.0).values @ env.start
    assert RDF("tabular", env, seed=0).learn(10).evaluate().j_learning == pytest.approx(best)


@pytest.mark.parametrize(
    "edge",
    [
        {"states": 1},
        {"actions": 1},
        {"bases": 1},
        {"bases": 10},
        {"rewards": 0.0},
        {"rewards": -1.0},
        {"gamma": 0.0},
        {"gamma": 0.9999},
        {"dtype": np.float32},
        {"deployment": (0.3, 0.3)},
        {"action_mask": np.arange(12).reshape(4, 3) % 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("model", ["tabular", "low-rank"])
@pytest.mark.filterwarnings("ignore::rdf_agents.ConstraintWarning")
def test_edges_lie_between_the_mle_and_the_optimum(edge, model):
    env = random_env(**{"states": 4, "actions": 3, "bases": 2} | edge)
    mle, rdf = (kind(model, env, delta=None, seed=0).learn(12).evaluate() for kind in (MLE, RDF))
    margin = 1e-6 * (1 + np.abs(rdf.optimum).max())
    assert rdf.j_avg >= mle.j_avg - margin
    assert (rdf.returns <= rdf.optimum + margin).all()
    assert model == "low-rank" or rdf.j_scaled == pytest.approx(1)


def test_the_tables_closed_form_loss_gradient_is_autograds(synthetic):
    agent = MLE("tabular", synthetic).learn()
    model, data = agent.model, agent.problem().data
    thetas = torch.randn(3, len(model.theta), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    found, expected = torch.ones_like(thetas), torch.ones_like(thetas)
    model.add_loss_gradient(found, thetas, data, -2.0)
    Model.add_loss_gradient(model, expected, thetas, data, -2.0)
    torch.testing.assert_close(found, expected)


def test_resuming_on_fresh_samples_loses_nothing(cancer_agent, tmp_path):
    cancer_agent.save(tmp_path / "agent")
    resumed = RDF.load(tmp_path / "agent", env="rdf_gym/Cancer-v0", max_env_steps=5000)
    with pytest.warns(UserWarning, match="No update was made"):
        resumed.learn(1)
    assert resumed.evaluate().j_avg == pytest.approx(cancer_agent.evaluate().j_avg)
    with pytest.raises(ValueError, match="other rewards"):
        RDF.load(tmp_path / "agent", env=gym.make("rdf_gym/Cancer-v0", c2=2.0)).learn(1)
    fitted = MLE.load(tmp_path / "agent", env="rdf_gym/Cancer-v0").learn()
    np.testing.assert_array_equal(fitted.model.current()[0], cancer_agent.archive.fitted.theta)


def test_df_leaves_the_local_optimum_of_dosing_late():
    assert DF("linear", "rdf_gym/Cancer-v0", preference=0.55, seed=0).learn().evaluate().j_learning > 8

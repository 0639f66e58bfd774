"""The ``robust-vi`` planner and ``certify``."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rdf_agents import DF, MLE, RDF, robust
from rdf_gym import SyntheticMDPEnv, collect

ENV = SyntheticMDPEnv(n_states=6, mdp_seed=3)


@pytest.mark.parametrize("kind", [MLE, DF, RDF])
@pytest.mark.parametrize("model", ["tabular", "low-rank"])
def test_robust_vi_deploys_the_robust_policy_of_its_model(kind, model, tmp_path):
    kind(model, ENV, "robust-vi", planner_kwargs={"radius": 0.5}, seed=0).learn(12).save(tmp_path / "agent")
    agent = kind.load(tmp_path / "agent")
    ball = robust.L1Ball(agent.model.probabilities(), 0.5)
    expected = robust.solve(ball, ENV.reward_bases @ [0.7, 0.3], ENV.gamma).policy.argmax(-1)
    assert agent.plan(0.7).predict(np.arange(5))[0].tolist() == expected[:5].tolist()


@pytest.mark.parametrize("ball", ["l1", "kl"])
def test_gradients_pass_through_the_planner(ball):
    agent = MLE(
        "low-rank", collect(ENV, 100, seed=0), "robust-vi", planner_kwargs={"ball": ball}, seed=0
    ).learn()
    thetas = (agent.model.current() / 4).requires_grad_()

    def policy(thetas):
        return (
            type(agent.planner)(agent.model, ball=ball)
            .plan(thetas, np.array([[0.4, 0.6]]), np.array([5.0]))
            .policy
        )

    assert torch.autograd.gradcheck(policy, thetas, eps=1e-4, atol=1e-3)


def test_the_certificate_holds_at_every_preference_and_tightens():
    weights, gaps = [0.0, 0.5, 1.0], []
    for episodes in (20, 500, 10_000):
        agent = MLE("tabular", collect(ENV, episodes, seed=episodes), seed=0).learn()
        gaps.append(agent.evaluate(weights, ENV).returns - [agent.certify(w) for w in weights])
    assert (np.array(gaps) > 0).all()
    assert (np.diff(np.mean(gaps, axis=1)) < 0).all()
    assert (gaps[-1] < 0.4 * gaps[0]).all()
    assert agent.certify(0.5, confidence=0.5) > agent.certify(0.5, confidence=0.999)
    assert "Markov" in str(agent.certify(0.5))


def test_rewards_of_the_next_state_in_an_explored_environment():
    agent = MLE("tabular", gym.make("FrozenLake-v1"), max_env_steps=40_000, seed=0).learn()
    assert 0.05 < agent.certify(1.0) < 0.542026


def test_known_transitions_give_the_exact_return_and_continuous_models_are_refused():
    agent = MLE("low-rank", ENV, seed=0).learn()
    assert agent.certify(0.3) == pytest.approx(agent.evaluate([0.3]).j_avg)
    with pytest.raises(ValueError, match="finitely many states"):
        MLE("linear", "rdf_gym/Cancer-v0").learn().certify(0.5)

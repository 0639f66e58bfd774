"""Learning from logs, and what it claims, against the truth."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rdf_agents import DF, MLE, RDF, RangeEvalCallback, tabular
from rdf_agents.returns.logged import cwpdis
from rdf_agents.returns.logged.fitted import _fading_sums
from rdf_gym import CancerEnv, HypotensionEnv, TabularEnv, Trajectories, collect

BEHAVIOUR = np.array([[0.8, 0.2], [0.6, 0.4], [0.4, 0.6]])


def ward(effect):
    """Three grades of illness. Treatment raises the chance of improving by ``effect``."""
    transitions = np.zeros((3, 2, 3))
    for state, action in np.ndindex(3, 2):
        better = 0.15 + effect * action
        np.add.at(
            transitions[state, action],
            [max(state - 1, 0), state, min(state + 1, 2)],
            [better, 0.8 - better, 0.2],
        )
    return TabularEnv(transitions, np.tile([[3.0], [2.0], [0.0]], 2), np.ones(3) / 3, 0.9)


def true_gain(env, agent):
    taken = np.eye(2)[agent.predict(np.arange(3))[0]]
    values = tabular.evaluate(
        env.transitions, env.reward_bases[..., 0], np.stack([taken, BEHAVIOUR]), env.gamma
    )
    return (values[0] - values[1]) @ env.start


def stays(env, count, seed):
    return collect(env, count, BEHAVIOUR, lengths=(3, 30), seed=seed)


def test_cwpdis_matches_a_case_worked_by_hand():
    # Three episodes: the second is censored after one step, and the third terminates there.
    ratios = torch.tensor([[2.0, 1.0, 1.0], [0.5, 1.0, 1.0]], dtype=torch.float64)
    rewards = torch.tensor([[1.0, 4.0, 2.0], [6.0, 0.0, 0.0]], dtype=torch.float64)
    present = torch.tensor([[True, True, True], [True, False, True]])
    expected = (2 * 1 + 1 * 4 + 1 * 2) / 4 + 0.5 * (1 * 6 + 1 * 0) / 2
    assert cwpdis(ratios.log(), rewards, present, 0.5).item() == pytest.approx(expected)


@pytest.mark.parametrize("ratio", [30.0, 1 / 30])
def test_cwpdis_does_not_overflow_in_1000_steps(ratio):
    logs = torch.full((1000, 2), np.log(ratio), dtype=torch.float64)
    logs[0, 0] += np.log(3)
    rewards = torch.tensor([1.0, 0.0], dtype=torch.float64).expand(1000, 2)
    assert cwpdis(logs, rewards, torch.ones(1000, 2, dtype=torch.bool), 1.0).item() == pytest.approx(750)


def test_fading_sums_stop_at_the_end_of_each_episode():
    sums = _fading_sums(np.array([[1.0], [2], [4], [8], [16]]), np.array([0, 1, 2, 0, 1]), 0.5)
    np.testing.assert_allclose(sums[:, 0], [2, 2, 0, 8, 0], atol=1e-12)


@pytest.mark.parametrize(("effect", "fewest", "most"), [(0.0, 0, 5), (0.15, 55, 60)])
def test_claims_and_intervals_are_calibrated(effect, fewest, most):
    env, claims, covered = ward(effect), 0, 0
    for seed in range(60):
        agent = MLE("tabular", stays(env, 1000, seed), seed=seed).learn()
        evaluation = agent.evaluate()
        claims += evaluation.reliable and evaluation.gain > 0
        covered += evaluation.gain_interval[0] <= true_gain(env, agent) <= evaluation.gain_interval[1]
    assert fewest <= claims <= most
    assert covered >= 53


def test_the_papers_objective_invents_a_gain_that_the_default_does_not():
    logs = collect(TabularEnv(*_idle_world()), 300, lengths=10, seed=0)
    paper = DF("tabular", logs, estimator="cwpdis", seed=0).learn()
    default = DF("tabular", logs, seed=0).learn()
    assert paper.training_gain() > 0.2
    assert default.evaluate().gain_interval[0] < 0 < default.evaluate().gain_interval[1]
    assert not paper.evaluate().reliable


def _idle_world():
    rng = np.random.default_rng(0)
    return (
        rng.dirichlet(np.ones(8), (8, 1)).repeat(2, 1),
        rng.random((8, 1)).repeat(2, 1),
        np.ones(8) / 8,
        0.9,
    )


def test_rdf_beats_a_restricted_mle_in_truth_and_says_so(tmp_path):
    env, callback = HypotensionEnv(), RangeEvalCallback(eval_freq=200)
    logs = collect(env, 4000, seed=50)
    mle = MLE("low-rank", logs, seed=0).learn()
    rdf = RDF("low-rank", logs, tensorboard_log=tmp_path, seed=0).learn(callback=callback)
    assert rdf.evaluate(env=env).j_avg > mle.evaluate(env=env).j_avg + 15
    assert callback.evaluations[-1].reliable
    assert "synthetic" in str(callback.evaluations[-1])


def test_the_mle_stays_unless_validation_shows_better():
    logs = collect(TabularEnv(*_idle_world()), 300, lengths=10, seed=1)
    mle, guarded = (kind("low-rank", logs, seed=0).learn(60) for kind in (MLE, DF))
    free = DF("low-rank", logs, estimator_kwargs={"guard": False}, seed=0).learn(60)
    assert torch.equal(guarded.model.theta, mle.model.theta)
    assert not torch.equal(free.model.theta, mle.model.theta)


def test_only_test_patients_reach_a_report(tmp_path):
    logs = collect(HypotensionEnv(), 1000, seed=0)
    agent = MLE("tabular", logs, seed=0).learn()
    agent.save(tmp_path / "agent")
    whole, coma = agent.evaluate(), agent.evaluate(subgroup="coma")
    assert whole.diagnostics.patients == pytest.approx(1000 * 2439 / 5939, abs=3)
    assert MLE.load(tmp_path / "agent", logs).evaluate().gain == whole.gain
    assert coma.preferences.tolist() == [[0.25, 0.75]]
    assert coma.diagnostics.patients < 0.6 * logs.subgroup("coma").n_patients
    assert MLE.load(tmp_path / "agent").evaluate([0.25], logs.subgroup("coma")).gain == coma.gain


def test_logs_with_the_bases_swapped_are_refused():
    logs = collect(HypotensionEnv(), 50, seed=0)
    with pytest.raises(ValueError, match="reward_names in another order"):
        MLE("tabular", logs).learn().evaluate(env=logs.declare(reward_names=logs.reward_names[::-1]))


def test_too_few_patients_give_words_in_place_of_a_number():
    evaluation = RDF("tabular", stays(ward(0.1), 6, 0), seed=0).learn(10).evaluate()
    assert (evaluation.gain, evaluation.gain_interval, evaluation.reliable) == (None, None, False)
    assert np.isnan(evaluation.j_avg)
    assert str(evaluation).startswith("No estimate")


def test_rare_and_absent_actions_stay_in_the_space_but_are_never_planned():
    rng, spaces = np.random.default_rng(0), {"observation_space": gym.spaces.Discrete(1)}
    actions, zeros = rng.choice(4, 5000, p=[0.6, 0.39, 0.01, 0]), np.zeros(5000, int)
    logs = Trajectories.from_arrays(
        np.arange(5000) // 10,
        zeros,
        actions,
        1.0 * actions,
        zeros,
        zeros,
        **spaces,
        action_space=gym.spaces.Discrete(4),
    )
    agent = RDF("tabular", logs, seed=0).learn(5)
    assert agent.task.action_mask.tolist() == [[True, True, False, False]]
    assert agent.predict(0)[0] == 1
    assert agent.evaluate().j_avg == pytest.approx(1 / (1 - 0.99), rel=0.01)


def test_the_replay_environment_is_learned_from_its_logs():
    agent = MLE("tabular", gym.make("rdf_gym/MimicReplay-v0", n_stays=100), seed=0).learn()
    assert agent.evaluate().diagnostics.patients < 50


def test_continuous_logs():
    env = CancerEnv(horizon=3, start_variation=0.05)
    agent = RDF("linear", collect(env, 3000, (0.5, 0.5), seed=0), seed=0).learn(20)
    assert agent.evaluate().j_avg == pytest.approx(agent.evaluate(env=env).j_avg, rel=0.05)


def test_undiscounted_logs_that_never_end_are_refused():
    with pytest.raises(ValueError, match="no logged episode terminates"):
        MLE("tabular", stays(ward(0), 50, 0), gamma=1).learn()

"""The agents as Stable-Baselines3 algorithms."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rdf_agents import DF, MLE, RDF, RangeEvalCallback


class Counter(callbacks.BaseCallback):
    def __init__(self, stop_at=None, error=None):
        super().__init__()
        self.stop_at, self.error = stop_at, error

    def _on_step(self):
        if self.n_calls == self.stop_at and self.error:
            raise self.error
        return self.n_calls != self.stop_at


@pytest.mark.parametrize(("kind", "expected"), [(MLE, 1), (DF, 23), (RDF, 23)])
def test_every_update_is_one_timestep(synthetic, kind, expected):
    counter, every_fifth = Counter(), Counter()
    agent = kind("low-rank", synthetic).learn(23, [counter, callbacks.EveryNTimesteps(5, every_fifth)])
    assert (counter.n_calls, every_fifth.n_calls, agent.num_timesteps) == (expected, expected // 5, expected)


def test_a_habitual_million_steps_stop_once_nothing_improves():
    env = gym.make("rdf_gym/SyntheticMDP-v0", n_states=3)
    assert DF("tabular", env, n_chains=1).learn(1e6).num_timesteps < 10_000


@pytest.mark.filterwarnings("ignore:rich is experimental")
def test_stock_callbacks_and_the_progress_bar(synthetic, tmp_path):
    stop = callbacks.StopTrainingOnRewardThreshold(11.9)
    evaluation = callbacks.EvalCallback(
        Monitor(gym.make("rdf_gym/Cancer-v0")),
        stop,
        n_eval_episodes=1,
        eval_freq=10,
        best_model_save_path=tmp_path,
    )
    checkpoints = callbacks.CheckpointCallback(10, tmp_path)
    agent = RDF("linear", make_vec_env("rdf_gym/Cancer-v0", 2), seed=0)
    agent.learn(200, [checkpoints, evaluation], progress_bar=True)
    assert agent.num_timesteps < 200
    assert RDF.load(tmp_path / "rl_model_10_steps").num_timesteps == 10
    best = RDF.load(tmp_path / "best_model")
    assert evaluate_policy(best, agent.get_env(), 1)[0] == pytest.approx(evaluation.best_mean_reward)


def test_a_period_longer_than_the_run_is_pointed_out(synthetic):
    with pytest.warns(UserWarning, match="eval_freq=10000"):
        RDF("low-rank", synthetic).learn(5, callbacks.EvalCallback(Monitor(synthetic)))


def test_range_callback_keeps_the_best_over_all_preferences(synthetic, tmp_path):
    patience = callbacks.StopTrainingOnNoModelImprovement(3)
    callback = RangeEvalCallback(eval_freq=5, best_model_save_path=tmp_path, callback_after_eval=patience)
    agent = RDF("low-rank", synthetic, seed=0).learn(400, callback)
    assert len(callback.evaluations) == agent.num_timesteps // 5 < 80
    best = max(evaluation.j_avg for evaluation in callback.evaluations)
    assert RDF.load(tmp_path / "best_model", synthetic).evaluate().j_avg == best == callback.best_mean_reward


def test_ctrl_c_leaves_the_best_model_so_far(synthetic, tmp_path):
    agent = RDF("low-rank", synthetic, seed=0)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(400, Counter(60, KeyboardInterrupt))
    agent.save(tmp_path / "partial")
    stopped = RDF("low-rank", synthetic, seed=0).learn(400, Counter(60))
    assert RDF.load(tmp_path / "partial", synthetic).evaluate().j_avg == stopped.evaluate().j_avg
    assert stopped.evaluate().j_avg > MLE("low-rank", synthetic, seed=0).learn().evaluate().j_avg


def test_resuming_counts_on_and_never_loses_ground(synthetic, tmp_path):
    first = RDF("low-rank", synthetic, delta=None, seed=0).learn(10)
    first.save(tmp_path / "first")
    resumed = RDF.load(tmp_path / "first", synthetic).learn(60, reset_num_timesteps=False)
    assert resumed.num_timesteps == 70
    assert resumed.evaluate().j_avg > first.evaluate().j_avg


@pytest.mark.parametrize(("model", "name"), [("linear", "Cancer"), ("low-rank", "SyntheticMDP")])
def test_a_seed_fixes_the_result_and_leaves_global_streams_alone(model, name, tmp_path):
    def streams():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = streams()
    first, again, other = (RDF(model, f"rdf_gym/{name}-v0", seed=seed).learn(20) for seed in (1, 1, 2))
    first.save(tmp_path / "agent")
    RDF.load(tmp_path / "agent")
    assert torch.equal(first.model.theta, again.model.theta)
    assert not torch.equal(first.model.theta, other.model.theta)
    assert streams() == before


def test_tensorboard_gets_scalars_hyperparameters_and_the_figure(synthetic, tmp_path):
    RDF("low-rank", synthetic, tensorboard_log=tmp_path, seed=0).learn(40)
    events = EventAccumulator(str(tmp_path / "RDF_1")).Reload()
    names = ("multiplier", "constraint_slack", "temperature", "prediction_error")
    assert {f"train/{name}" for name in names} <= set(events.Tags()["scalars"])
    for name in ("return/j_avg", "return/j_learning"):
        assert {event.step for event in events.Scalars(name)} == {10, 20, 30, 40}
    assert events.Tags()["images"] == ["return/by_preference"]
    assert events.PluginTagToContent("hparams")


def test_predict_takes_one_observation_or_a_batch(synthetic):
    agent = MLE("tabular", synthetic).learn()
    actions, state = agent.predict(np.arange(20))
    assert state is None
    assert [agent.predict(observation)[0] for observation in range(20)] == actions.tolist()
    for bad in (-1, 20, 0.5):
        with pytest.raises(ValueError, match="outside the space"):
            agent.predict(bad)
    with pytest.raises(ValueError, match=r"reset\(\)\[0\]"):
        agent.predict(synthetic.reset())


def test_predict_and_plan_name_bad_input(cancer_agent):
    with pytest.raises(ValueError, match="NaN"):
        cancer_agent.predict(np.full(5, np.nan))
    with pytest.raises(ValueError, match=r"shape \(4,\)"):
        cancer_agent.predict(np.zeros(4))
    with pytest.raises(ValueError, match=r"sums to 0\.9"):
        cancer_agent.plan([0.5, 0.4])


def test_an_untrained_agent_refuses_to_predict(synthetic):
    with pytest.raises(RuntimeError, match="no model yet"):
        RDF("low-rank", synthetic).predict(0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"planner": "vi"}, "planner='lqr'"),
        ({"model": "tabular"}, "finitely many observations.*model='linear'"),
        ({"model": "cubic"}, "model is 'cubic'"),
        ({"preference": [0.7, 0.7]}, "sums to 1.4"),
        ({"preference": float("nan")}, "preference is nan"),
        ({"delta": 95}, "delta is 95"),
        ({"deployment": (0, 2)}, "high end is 2"),
        ({"model_kwargs": {"rank": 2}}, "model_kwargs has 'rank'"),
        ({"estimator": "cwpdis"}, "pass 'rollouts'"),
    ],
)
def test_bad_arguments_fail_at_construction(change, message):
    with pytest.raises(ValueError, match=message):
        RDF(**{"model": "linear", "env": "rdf_gym/Cancer-v0"} | change)


def test_normalised_observations_are_refused():
    with pytest.raises(ValueError, match="VecNormalize"):
        RDF("linear", VecNormalize(make_vec_env("rdf_gym/Cancer-v0")))


def test_models_have_a_labelled_table_and_a_plot(cancer_agent, synthetic):
    low_rank = MLE("low-rank", synthetic, seed=0).learn().model
    weights, factors = low_rank.parts()
    np.testing.assert_allclose(weights @ factors, low_rank.table())
    for model in (low_rank, cancer_agent.model):
        np.testing.assert_array_equal(model.plot().axes[0].images[0].get_array(), model.table())

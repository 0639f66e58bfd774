import dataclasses
import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rdf_agents import MLE, RDF
from rdf_agents.studies import compare, reproduce
from rdf_agents.studies.findings import findings
from rdf_agents.studies.paper.markov import dependence
from rdf_agents.studies.references import references
from rdf_agents.studies.report import render
from rdf_gym import HypotensionEnv, SyntheticMDPEnv, TabularEnv, collect

SMALL = {"seeds": 1, "deltas": [], "oracle": 0, "updates": 4, "n_preferences": 3, "jobs": 1}


def test_the_table_holds_what_a_lone_agent_does_in_plain_episodes(dosing):
    table = pd.read_csv(dosing[1] / "results.csv")
    rows = table.query("method == 'RDF' and seed == 4 and phase == 'deployment'")
    env = gym.make("rdf_gym/Cancer-v0")
    agent = RDF("linear", env, n_preferences=11, seed=4).learn(30)
    for w, found in zip(rows["weight on shrinkage"], rows["return"], strict=True):
        policy, (observation, _), total = agent.plan(w), env.reset(), 0
        for _ in range(30):
            observation, *_, info = env.step(policy.predict(observation)[0])
            total += info["vector_reward"] @ [w, 1 - w]
        assert found == pytest.approx(total)
    assert json.loads(rows.settings.iloc[0]).items() >= {"delta": 0.95, "updates": 30}.items()
    assert json.loads(rows.versions.iloc[0])["numpy"] == np.__version__


def test_references_regret_and_differences(dosing):
    study = dosing[0]
    summary = study.summary
    # The optimum is from a search of all 2^30 schedules.
    assert summary.j_avg["optimum"] == pytest.approx(17.7621, abs=1e-4)
    trivial = summary.j_learning[["always wait", "always dose"]]
    np.testing.assert_allclose(trivial, [-13.982136, 11.870085], atol=1e-6)
    np.testing.assert_allclose(summary.regret + summary.j_avg, 17.7621, atol=1e-4)
    np.testing.assert_allclose(summary.scaled[["always wait", "optimum"]], [0, 1], atol=1e-12)
    robust, fitted = (study.returns[name][:, 1:].mean(1) for name in ("RDF", "MLE"))
    interval = stats.ttest_rel(robust, fitted).confidence_interval()
    np.testing.assert_allclose(study.differences.loc["MLE", "j_avg"][["low", "high"]], interval)
    assert summary.j_avg_se["RDF"] == pytest.approx(stats.sem(robust))
    assert (study.returns["DF-Oracle"] >= study.returns["DF"] - 1e-9).all()
    shown = study.shown["RDF"]
    np.testing.assert_allclose((shown.bases * study.points.weights).sum(1), shown.returns)
    np.testing.assert_allclose(1.1 * (48.33 - shown.course[:, -1, 1:].sum(1)), shown.bases[:, 0])


def test_a_tie_is_called_a_tie():
    # With the full table, the MLE is the truth.
    study = compare("synthetic", model="tabular", **SMALL | {"seeds": 2})
    assert "RDF ties with MLE" in findings(study)[0]
    np.testing.assert_allclose(study.summary.j_learning[["optimum", "random"]], [117.084218, 69.214602])


def test_the_optimum_of_the_plane():
    summary = compare("world2d", **SMALL | {"n_preferences": 11, "updates": 1}).summary
    np.testing.assert_allclose(summary.loc["optimum", ["j_learning", "j_avg"]], [26.09, 93.25], atol=0.01)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (SyntheticMDPEnv(n_bases=3), {}),
        (gym.make("FrozenLake-v1", max_episode_steps=12), {"max_env_steps": 400, "gamma": 0.9}),
        (gym.make("Pendulum-v1", max_episode_steps=3), {"updates": 1, "max_env_steps": 4000}),
        (collect("rdf_gym/Cancer-v0", 40, seed=0), {"updates": 1}),
    ],
    ids=["three bases", "outside", "continuous actions", "continuous logs"],
)
def test_other_kinds_of_task(task, options):
    study = compare(task, **SMALL | options)
    assert {"MLE", "DF", "RDF"} < set(study.summary.index)
    assert study.shown["RDF"].errors
    assert findings(study)[0] in str(study)


def test_logs_are_scored_in_the_truth_and_estimated_on_held_out_patients():
    env = HypotensionEnv()
    logs = collect(env, 300, seed=0)
    study = compare(logs, truth=env, **SMALL)
    agent = RDF("tabular", logs, n_preferences=3, seed=0).learn(4)
    assert study.summary.j_avg["RDF"] == pytest.approx(agent.evaluate(env=env).j_avg)
    held_out = study.held_out.set_index(["method", "group"]).gain
    assert held_out["RDF", "all patients"] == pytest.approx(agent.evaluate().gain)
    assert "synthetic" in findings(study)[-1]


def test_the_logged_behaviour_keeps_the_actions_that_plans_may_not_take():
    env = HypotensionEnv()
    agent, policy = MLE("tabular", env).learn(), env.behaviour[env.observed]
    chain, paid = (np.einsum("sa,sax->sx", policy, array) for array in (env.transitions, env.reward_bases))
    expected = env.start @ np.linalg.solve(np.eye(len(chain)) - env.gamma * chain, paid)
    found = references(agent.task, agent.problem().returns, env, np.eye(2))
    np.testing.assert_allclose(found["logged behaviour"], expected)


def test_too_few_patients_give_no_estimate_and_no_course():
    study = compare(collect("rdf_gym/SyntheticMDP-v0", 3, seed=0), **SMALL | {"updates": 1})
    assert "cannot say" in findings(study)[0]
    assert study.table["return"].isna().all()
    assert not any(outcome.course.size for outcome in study.shown.values())
    assert "too few patients" in render(study)


def test_bad_requests_name_the_cause(tmp_path):
    for options, message in (
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": [1, 1]}, "all different"),
        ({"seed": 1}, "pass seeds"),
        ({"deltas": [2]}, "a delta is 2"),
        ({"jobs": 0}, "jobs is 0"),
    ):
        with pytest.raises(ValueError, match=message):
            compare("cancer", **options)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="would be lost"):
        compare("cancer", out=tmp_path)
    with pytest.raises(ValueError, match="pass one of synthetic"):
        reproduce("figure", tmp_path)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        reproduce("icu", tmp_path, mimic=tmp_path / "absent")


@pytest.mark.parametrize("memory", [0.0, 0.2])
def test_the_markov_check_finds_the_memory_that_was_put_in(memory):
    # The hidden state is (previous, present), and an ill hour raises the chance of another two hours on.
    transitions = np.zeros((4, 1, 4))
    for previous, present in np.ndindex(2, 2):
        ill = 0.3 + memory * previous
        transitions[2 * previous + present, 0, 2 * present : 2 * present + 2] = 1 - ill, ill
    logs = collect(TabularEnv(transitions, np.ones((4, 1)), np.eye(4)[0], 0.9), 400, lengths=40, seed=0)
    seen = dataclasses.replace(
        logs, observation=logs.observation % 2, next_observation=logs.next_observation % 2
    )
    estimate, low, high = dependence(seen, 0, 0, np.array([False, True])).difference
    assert low < memory < high < low + 0.06
    assert estimate == pytest.approx(memory, abs=0.03)
    assert dependence(seen.select(np.arange(400) < 10), 0, 0, np.array([False, True])) is None

"""An agent that meets other logs than those it learned from."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from rdf_agents import MLE, RDF
from rdf_gym import Trajectories, collect


def ward(best_action=0, patients=200, name=int):
    rng, rows = np.random.default_rng(best_action), 4 * patients
    action = rng.integers(2, size=rows)
    return pd.DataFrame(
        {
            "patient": np.repeat([name(1000 + 7 * index) for index in range(patients)], 4),
            "step": np.tile(np.arange(4), patients),
            "map": rng.uniform(50, 90, rows),
            "action": action,
            "r1": (action == best_action) + rng.normal(size=rows),
            "r2": rng.normal(size=rows),
        }
    )


def read(table, threshold=70):
    return Trajectories.from_table(table, bins={"map": [threshold]}, gamma=0.8)


@pytest.mark.parametrize("name", [int, "P{}".format])
def test_no_patient_of_training_reaches_the_test_part_of_a_filtered_table(name, tmp_path):
    table = ward(name=name)
    agent, dropped = MLE("tabular", read(table), seed=0).learn(), table.patient.unique()[::3]
    table[~table.patient.isin(dropped)].to_csv(tmp_path / "rest.csv", index=False)
    read(tmp_path / "rest.csv").to_parquet(tmp_path / "rest.parquet")
    selected = read(table).select(np.arange(200) % 3 > 0)
    expected = agent.evaluate(env=selected)
    for logs in (read(tmp_path / "rest.csv"), Trajectories.from_table(tmp_path / "rest.parquet")):
        assert agent.evaluate(env=logs).gain == pytest.approx(expected.gain)
    assert expected.diagnostics.patients < agent.evaluate().diagnostics.patients


def test_the_spelling_of_a_number_does_not_change_a_patients_lot():
    lots = [sorted(read(ward(name=name)).lot) for name in (int, float, "{:,}".format)]
    assert lots[0] == lots[1] == lots[2]


def test_other_bins_are_refused():
    agent = MLE("tabular", read(ward()), seed=0).learn()
    with pytest.raises(ValueError, match="other state_names"):
        agent.evaluate(env=read(ward(), threshold=60))


@pytest.mark.parametrize("kind", [MLE, RDF])
def test_learning_from_new_logs_fits_them(kind, tmp_path):
    kind("tabular", read(ward(0)), seed=0).learn(3).save(tmp_path / "agent")
    same, new = (kind.load(tmp_path / "agent", env=read(ward(best))) for best in (0, 1))
    task = same.task
    assert same.learn(3).task is task
    assert new.learn(3).plan(1.0).predict([0, 1])[0].tolist() == [1, 1]


def test_another_delta_deploys_only_what_passes_validation(tmp_path):
    logs = read(ward())
    RDF("low-rank", logs, model_kwargs={"rank": 1}, seed=0).learn(10).save(tmp_path / "agent")
    with pytest.raises(ValueError, match="must pass validation"):
        RDF.load(tmp_path / "agent", delta=0.5)
    agent = RDF.load(tmp_path / "agent", env=logs, delta=0.5)
    assert agent.num_timesteps == 10
    np.testing.assert_array_equal(agent.model.current()[0], agent.archive.fitted.theta)


def test_resuming_keeps_the_validated_model(tmp_path):
    logs = collect("rdf_gym/Hypotension-v0", 1500, seed=0)
    for seed in (3, 9):
        agent = RDF("low-rank", logs, seed=seed).learn(200)
        agent.save(tmp_path / "agent")
        resumed = RDF.load(tmp_path / "agent", env=logs).learn(0)
        np.testing.assert_array_equal(resumed.model.current(), agent.model.current())


def test_the_split_of_training_follows_the_model(tmp_path):
    logs, path = read(ward()), tmp_path / "agent"
    agent = MLE("tabular", logs, seed=0).learn()
    agent.save(path)
    other = MLE("tabular", logs, seed=5)
    other.set_parameters(path)
    simulated = MLE.load(path, env=agent.as_env())
    assert other.evaluate().gain == simulated.evaluate(env=logs).gain == agent.evaluate().gain
    with pytest.raises(ValueError, match="trained with split"):
        MLE.load(path, env=logs, estimator_kwargs={"split": (1, 1, 8)}).evaluate()


def test_saving_never_replaces_a_zip_of_other_things(tmp_path):
    with zipfile.ZipFile(tmp_path / "ward.zip", "w") as export:
        export.writestr("ward.csv", "rows")
    with pytest.raises(FileExistsError, match="would be lost"):
        MLE("tabular", read(ward())).learn().save(tmp_path / "ward")
    assert zipfile.Path(tmp_path / "ward.zip", "ward.csv").read_text() == "rows"

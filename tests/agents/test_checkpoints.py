import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

from rdf_agents import MLE, RDF
from rdf_agents.agents import checkpoint
from rdf_gym import collect

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = json.loads((FIXTURES / "format-1-expected.json").read_text())


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.fixture
def saved(cancer_agent, tmp_path):
    cancer_agent.save(tmp_path / "agent")
    return tmp_path / "agent.zip"


def rewrite(path, **members):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (contents | members).items():
            archive.writestr(name, data)


def manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(checkpoint.MANIFEST))


@pytest.mark.parametrize("name", FORMAT_1)
def test_files_of_format_1_give_the_actions_that_they_gave(name):
    agent, expected = RDF.load(FIXTURES / f"format-1-{name}"), FORMAT_1[name]
    assert agent.plan(0.85).predict(expected["observations"])[0].tolist() == expected["actions"]
    assert agent.model.theta.abs().sum().item() == pytest.approx(expected["sum"])
    assert [candidate.j_avg for candidate in agent.tradeoff] == expected["tradeoff"]


def test_round_trip_without_pickle_or_an_environment(cancer_agent, monkeypatch):
    for module, name in (
        (pickle, "loads"),
        (pickle, "load"),
        (pickle, "dump"),
        (cloudpickle, "dumps"),
        (torch, "load"),
    ):
        monkeypatch.setattr(module, name, None)
    file = io.BytesIO()
    cancer_agent.save(file)
    loaded = RDF.load(file)
    assert str(loaded.plan(0.57)) == str(cancer_agent.plan(0.57))
    assert loaded.model.table().equals(cancer_agent.model.table())
    assert [c.j_avg for c in loaded.tradeoff] == [c.j_avg for c in cancer_agent.tradeoff]
    with pytest.raises(RuntimeError, match="no environment"):
        loaded.evaluate()


@pytest.mark.parametrize("name", ["delta_0.95", "plain", "with.zip"])
def test_a_name_loads_as_it_was_saved(cancer_agent, tmp_path, name):
    cancer_agent.save(tmp_path / "new folder" / name)
    assert torch.equal(RDF.load(tmp_path / "new folder" / name).model.theta, cancer_agent.model.theta)


def test_the_file_holds_neither_the_truth_nor_the_logs(synthetic, tmp_path):
    logs = collect(synthetic, 300, seed=0)
    for source in (synthetic, logs):
        RDF("low-rank", source, seed=0).learn(10).save(tmp_path / "agent")
        with np.load(tmp_path / "agent.zip") as members:
            sizes = [members[name].size for name in members if name != checkpoint.MANIFEST]
        assert max(sizes) < min(synthetic.unwrapped.transitions.size, logs.n_episodes)


def test_parameters_move_between_agents(synthetic, tmp_path):
    trained = RDF("low-rank", synthetic, seed=0).learn(20)
    trained.save(tmp_path / "agent")
    for source in (trained.get_parameters(), tmp_path / "agent"):
        other = RDF("low-rank", synthetic)
        other.set_parameters(source)
        assert other.evaluate().j_avg == trained.evaluate().j_avg


def test_a_failed_save_leaves_the_old_file(cancer_agent, saved, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match=r"Could not write .*agent.zip: No space left"):
        cancer_agent.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_any_damage_is_refused_or_harmless(cancer_agent, saved):
    whole, rng, refused = saved.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=150):
        flipped = whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :]
        for data in (whole[:place], flipped):
            try:
                loaded = RDF.load(io.BytesIO(data))
            except checkpoint.CheckpointError:
                refused += 1
            else:
                assert loaded.model.table().equals(cancer_agent.model.table())
    assert refused > 200


def test_a_pickle_inside_is_never_run(saved, tmp_path):
    array = io.BytesIO()
    np.save(array, np.array([Trap(tmp_path / "ran")]), allow_pickle=True)
    for data in (array.getvalue(), pickle.dumps(Trap(tmp_path / "ran"))):
        rewrite(saved, **{"0.npy": data})
        with pytest.raises(checkpoint.CheckpointError, match="damaged"):
            RDF.load(saved)
    assert not (tmp_path / "ran").exists()


def test_newer_foreign_missing_and_oversized_files_are_named(saved, tmp_path, monkeypatch):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "ppo")
    with pytest.raises(checkpoint.CheckpointError, match="did not write it"):
        RDF.load(tmp_path / "ppo")
    with pytest.raises(FileNotFoundError, match="no checkpoint at"):
        RDF.load(tmp_path / "absent")
    rewrite(saved, **{checkpoint.MANIFEST: json.dumps(manifest(saved) | {"format": 99})})
    with pytest.raises(checkpoint.CheckpointError, match=r"format 99.*upgrade"):
        RDF.load(saved)
    monkeypatch.setattr(checkpoint, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(checkpoint.CheckpointError, match="unpacks to"):
        RDF.load(saved)


def test_load_refuses_a_misspelt_keyword_and_another_environment(saved, synthetic):
    with pytest.raises(TypeError, match="detla"):
        RDF.load(saved, detla=0.9)
    with pytest.raises(ValueError, match="the model needs"):
        MLE.load(saved, synthetic)

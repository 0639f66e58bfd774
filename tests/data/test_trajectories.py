import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rdf_gym import Trajectories, collect

ROWS = {
    "episode": ["b", "a", "b", "a", "b"],
    "observation": [0, 1, 2, 0, 1],
    "action": [1, 0, 1, 1, 0],
    "reward_bases": [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]],
    "next_observation": [2, 0, 1, 2, 2],
    "terminated": [0, 0, 0, 1, 0],
    "observation_space": Discrete(3),
    "action_space": Discrete(3),
}


def build(**changes):
    return Trajectories.from_arrays(**ROWS | changes)


def assert_same(first, second):
    np.testing.assert_equal(vars(first), vars(second))
    assert first.observation.dtype == second.observation.dtype


def test_interleaved_episodes_are_sorted_and_keep_their_order():
    logs = build()
    assert (logs.episode.tolist(), logs.step.tolist()) == ([0, 0, 1, 1, 1], [0, 1, 0, 1, 2])
    assert logs.reward_bases[:, 0].tolist() == [3, 7, 1, 5, 9]
    assert logs.terminated.tolist() == [False, True, False, False, False]
    assert (len(logs), logs.n_episodes, logs.n_patients, logs.action_space.n) == (5, 2, 2, 3)
    assert repr(logs) == "Trajectories(5 steps, 2 episodes, 2 patients, bases ['basis 0', 'basis 1'])"


def test_the_arrays_are_copied():
    action = np.array(ROWS["action"])
    logs = build(episode=[0] * 5, terminated=[0] * 5, action=action)
    assert not np.shares_memory(logs.action, action)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"action": [0, 1]}, r"action has shape \(2,\)"),
        ({"action": [0, 1, 7734, 0, 0]}, r"action\[2\] is outside"),
        ({"observation": [0, 0.7734, 0, 0, 0]}, r"observation\[1\] is not a whole"),
        ({"next_observation": [0, 0, 0, -7734, 0]}, r"next_observation\[3\]"),
        ({"reward_bases": [0, 7734, np.nan, 0, 0]}, r"reward_bases\[2\] is missing"),
        ({"reward_bases": ["Smith"] * 5}, "reward_bases must be"),
        ({"terminated": [1, 0, 0, 0, 0]}, r"terminated\[0\] is true, but"),
        ({"terminated": [0, 0, 0, 7734, 0]}, "neither true nor false"),
        ({"patient": [7734, 1, 2, 1, 2]}, r"patient\[2\] changes"),
        ({"episode": [7734, np.nan, 1, 1, 1]}, r"episode\[1\] is missing"),
        ({"episode": ["Smith", None, "a", "a", "a"]}, "missing or mixed"),
        ({"episode": []}, "empty"),
        ({"observation_space": Box(0, 1, (1,))}, "outside the bounds"),
        ({"action_space": Box(0, 1)}, "Discrete"),
        ({"action_names": ["one"]}, "3 names"),
        ({"gamma": 2}, "gamma"),
    ],
)
def test_bad_arrays_name_the_field_and_no_value(refused, changes, cause):
    with refused(cause, ("7734", "Smith")):
        build(**changes)


def many(patients, stays_each=2):
    episode = np.repeat(np.arange(patients * stays_each), 2)
    zeros = np.zeros(len(episode))
    groups = {"odd": (episode % 2, [1])}
    steps = dict.fromkeys(("observation", "action", "next_observation", "terminated"), zeros)
    return build(**steps, episode=episode, reward_bases=episode, patient=episode % patients, subgroups=groups)


def test_a_split_deals_whole_patients_in_the_papers_proportions():
    logs = many(5939)
    parts = logs.split(seed=1)
    assert [part.n_patients for part in parts] == [2000, 1500, 2439]
    assert len(np.unique(np.concatenate([part.patient for part in parts]))) == 5939
    assert sorted(np.concatenate([part.reward_bases[:, 0] for part in parts])) == sorted(
        logs.reward_bases[:, 0]
    )
    assert np.array_equal(parts[1].episode, np.repeat(np.arange(3000), 2))
    assert (parts[2].subgroup("odd").reward_bases % 2 == 1).all()
    assert_same(parts[0], logs.split(seed=1)[0])
    assert not np.array_equal(parts[0].patient, logs.split(seed=2)[0].patient)


def test_no_part_of_a_split_is_empty():
    assert [part.n_patients for part in many(3).split((98, 1, 1))] == [1, 1, 1]
    with pytest.raises(ValueError, match="there are 2"):
        many(2).split()
    with pytest.raises(ValueError, match="selects no episode"):
        build().select([False, False])


@pytest.mark.parametrize("name", ["Hypotension", "Cancer"])
def test_parquet_keeps_everything(tmp_path, name):
    logs = collect(f"rdf_gym/{name}-v0", 12).split()[2].declare(reward_names=["it's \\ é", '=1+"2"'])
    logs.to_parquet(tmp_path / "l'ogs [1].parquet")
    assert_same(Trajectories.from_table(tmp_path / "l'ogs [1].parquet"), logs)
    assert Trajectories.from_table(tmp_path / "l'ogs [1].parquet", gamma=0.5).gamma == 0.5


def test_parquet_keeps_unbounded_float32_grids(tmp_path):
    grids = np.random.default_rng(0).normal(size=(5, 2, 3))
    logs = build(observation=grids, next_observation=-grids, observation_space=Box(-np.inf, np.inf, (2, 3)))
    logs.to_parquet(tmp_path / "logs.parquet")
    assert_same(Trajectories.from_table(tmp_path / "logs.parquet"), logs)


def test_a_failed_write_leaves_the_older_file(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    path = tmp_path / "logs.parquet"
    path.write_text("older")
    monkeypatch.setattr(type(path), "replace", fail)
    with pytest.raises(OSError, match="disk full"):
        build().to_parquet(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("older", [path])


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
@pytest.mark.parametrize("in_infos", [False, True])
def test_minari_datasets_keep_bases_and_time_outs(tmp_path, monkeypatch, in_infos):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    bases = np.array([[0.0, 0], [1, 2], [3, 4]])
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=[0, 1, 2],
            actions=[1, 0],
            rewards=[1.5, 3.5],
            terminations=[False, ended],
            truncations=[False, not ended],
            infos={"vector_reward": bases} if in_infos else {},
        )
        for ended in (True, False)
    ]
    minari.create_dataset_from_buffers(
        "toy-v0", episodes, observation_space=Discrete(3), action_space=Discrete(4)
    )
    logs = Trajectories.from_minari("toy-v0", gamma=0.9)
    assert logs.reward_bases.tolist() == 2 * ([[1, 2], [3, 4]] if in_infos else [[1.5], [3.5]])
    assert logs.terminated.tolist() == [False, True, False, False]
    assert (logs.next_observation.tolist(), logs.action_space.n, logs.gamma) == ([1, 2, 1, 2], 4, 0.9)


def test_missing_extras_name_their_command(monkeypatch):
    from rdf_gym.envs import sepsis

    monkeypatch.setitem(sys.modules, "minari", None)
    monkeypatch.setitem(sys.modules, "icu_sepsis", None)
    monkeypatch.setattr(sepsis, "_load_tables", sepsis._load_tables.__wrapped__)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'rdf-rl\[minari\]'"):
        Trajectories.from_minari("toy-v0")
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'rdf-rl\[sepsis\]'"):
        gym.make("rdf_gym/IcuSepsis-v0")


def test_importing_loads_no_heavy_library():
    heavy = {"duckdb", "pandas", "scipy", "numba", "torch", "matplotlib"}
    script = f"import sys, rdf_gym; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

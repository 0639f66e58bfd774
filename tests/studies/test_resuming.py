import shlex
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from rdf_agents.studies import Study, compare, runs
from rdf_agents.studies.export import KEPT
from rdf_agents.studies.fingerprint import fingerprint, versions
from rdf_gym import SyntheticMDPEnv

OPTIONS = {"seeds": 2, "deltas": [], "oracle": 1, "updates": 10}
COMMAND = shlex.split("compare cancer --seeds 2 --deltas '' --oracle 1 --updates 10 --jobs 1")


@pytest.fixture(scope="module")
def serial():
    return compare("cancer", jobs=1, **OPTIONS).table


@pytest.fixture
def trained(monkeypatch):
    """The runs that were trained and not read. No report is drawn."""
    log, perform = [], runs.perform
    monkeypatch.setattr(runs, "perform", lambda *arguments: log.append(arguments[2]) or perform(*arguments))
    monkeypatch.setattr(Study, "save", lambda *_: None)
    return log


def test_processes_give_the_same_numbers(serial):
    pd.testing.assert_frame_equal(compare("cancer", jobs=2, **OPTIONS).table, serial, check_exact=True)


def test_a_cluster_gives_the_same_numbers(serial):
    distributed = pytest.importorskip("distributed", reason="pip install 'rdf-rl[dask]'")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        found = compare("cancer", scheduler=cluster.scheduler_address, **OPTIONS).table
        assert len(cluster.scheduler.workers) == 2
        assert cluster.scheduler.n_tasks > 10
    pd.testing.assert_frame_equal(found, serial, check_exact=True)


def test_a_killed_command_resumes_to_the_same_numbers(serial, trained, tmp_path):
    with subprocess.Popen([sys.executable, "-m", "rdf_agents", *COMMAND, "--out", tmp_path]) as process:
        while process.poll() is None and len(list(tmp_path.glob(f"{KEPT}/*.json"))) < 3:
            time.sleep(0.01)
        process.kill()
    kept = list(tmp_path.glob(f"{KEPT}/*.json"))
    assert 3 <= len(kept) < 10
    kept[0].write_text(kept[0].read_text()[:100])
    found = compare("cancer", jobs=1, out=tmp_path, **OPTIONS).table
    assert len(trained) == 10 - len(kept) + 1
    pd.testing.assert_frame_equal(found, serial, check_exact=True)


def test_only_what_changed_is_trained_again(trained, tmp_path, monkeypatch):
    def agents(env, **changes):
        trained.clear()
        options = {"seeds": 1, "deltas": [], "oracle": 0, "updates": 2, "n_preferences": 2}
        compare(env, jobs=1, out=tmp_path, **options | changes)
        return [run.agent for run in trained]

    env, everything = SyntheticMDPEnv(n_states=4), ["MLE", "DF", "DF", "RDF"]
    assert agents(env) == everything
    assert agents(SyntheticMDPEnv(n_states=4)) == []
    assert agents(env, delta=0.5) == ["RDF"]
    assert agents(env, updates=3) == everything[1:]
    assert agents(env, seeds=2) == everything
    assert agents(env, gamma=0.5) == everything
    env.reward_bases[0, 0, 0] += 1e-9
    assert agents(env) == everything
    monkeypatch.setitem(versions(), "code", "edited")
    assert agents(env) == everything


def test_a_users_code_is_part_of_the_fingerprint(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_rewards.py").write_text("def bases(*_): return 1")
    function = __import__("own_rewards").bases
    before = fingerprint(function)
    (tmp_path / "own_rewards.py").write_text("def bases(*_): return 2")
    assert fingerprint(function) != before

    def scripted(source):
        exec(f"class Env:\n    def step(self): return {source}", scope := {"__name__": "__main__"})
        return fingerprint(scope["Env"]())

    assert scripted(1) == scripted(1) != scripted(2)
    assert len({fingerprint(lambda *_, size=size: size) for size in np.arange(3)}) == 3


def test_a_worker_with_other_code_refuses():
    with pytest.raises(RuntimeError, match="another version of code"):
        runs.perform(b"", "", None, versions() | {"code": "other"})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ModuleNotFoundError, match=r"rdf-rl\[dask\]"):
        compare("cancer", scheduler=object())

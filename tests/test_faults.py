"""Kills, full disks and memory caps, each in a process of its own."""

import signal
import subprocess
import sys

import pytest

pytest.importorskip("resource")

WRITERS = """
import os, resource, signal, sys
import rdf_gym
from rdf_agents import MLE

logs = rdf_gym.collect("rdf_gym/Hypotension-v0", 300, seed=0)
writers = {"agent.zip": MLE("tabular", logs, seed=0).learn().save, "logs.parquet": logs.to_parquet}
"""
# A limit on the size of files fails a write as a full disk does, or kills the process in the middle of it.
FULL_DISK = """
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
for name, write in writers.items():
    try:
        write(name)
    except OSError as error:
        print(error, flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
writers["agent.zip"]("agent.zip")
"""
MEMORY_CAP = """
import io, resource, struct, zipfile
import gymnasium as gym
from rdf_agents import RDF, Preferences


class Huge(gym.Env):
    action_space = gym.spaces.Discrete(10)

    def __init__(self, states):
        self.observation_space = gym.spaces.Discrete(states)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


bomb = io.BytesIO()
with zipfile.ZipFile(bomb, "w") as archive:
    for name in ("rdf-rl.json", "0.npy", "1.npy"):
        archive.writestr(name, "")
        archive.getinfo(name).file_size = 0 if name.endswith("json") else 3 << 30

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20), resource.RLIM_INFINITY))
for attempt in (
    lambda: RDF("tabular", Huge(50_000)),
    lambda: RDF("low-rank", Huge(10**12)),
    lambda: Preferences([0, 0]).points(10**10),
    lambda: gym.make("rdf_gym/SyntheticMDP-v0", n_states=10**6),
    lambda: RDF.load(bomb),
):
    try:
        attempt()
    except ValueError as error:
        print(error)
"""


def run(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_a_full_disk_or_a_kill_leaves_the_previous_file_whole(tmp_path):
    files = [tmp_path / "agent.zip", tmp_path / "logs.parquet"]
    for file in files:
        file.write_text("the previous file")
    result = run(WRITERS + FULL_DISK, tmp_path)
    assert result.returncode == -signal.SIGXFSZ, result.stderr
    assert result.stdout.splitlines() == [f"Could not write {file}: File too large." for file in files]
    assert [file.read_text() for file in files] == ["the previous file"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_limits_are_refused_under_a_memory_cap(tmp_path):
    result = run(MEMORY_CAP, tmp_path)
    expected = [
        "25,000,000,000 entries",
        "1,000,000,000,000 observations",
        "to 100,000",
        "200,000,000",
        "unpacks to",
    ]
    assert len(result.stdout.splitlines()) == len(expected), result.stderr
    for line, part in zip(result.stdout.splitlines(), expected, strict=True):
        assert part in line

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from rdf_agents import RDF
from rdf_agents.cli import main
from rdf_gym import collect

DEMO = Path(__file__).parents[2] / "shared" / "data" / "mimic-iv-demo"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Gives the exit status, which is the message after an error, and what was printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["rdf-rl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return command


def test_train_then_plan_in_another_process(run):
    status, printed = run(
        "train", "cancer", "--updates", 40, "--with", "c2=1", "--delta", 0.9, "--out", "model"
    )
    assert status == 0
    assert "j_avg" in printed
    command = [sys.executable, "-m", "rdf_agents", "plan", "model", "--preference", "0.6"]
    planned = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert planned.strip() == str(RDF.load("model").plan(0.6))
    assert RDF.load("model").delta == 0.9


def test_default_names_never_overwrite(run):
    for rank in (2, 3):
        assert run("train", "synthetic", "--agent", "MLE", "--rank", rank)[0] == 0
    assert [RDF.load(f"runs/synthetic-mle-{number}").model.rank for number in (1, 2)] == [2, 3]


def test_a_spreadsheet_is_the_whole_path(run):
    logs = collect("rdf_gym/Hypotension-v0", 200, seed=0)
    columns = {"Case": logs.episode, "Hour": logs.step, "MAP": 74.5 - 10 * (logs.observation // 6 % 2)}
    columns |= {
        "Drug": logs.action // 2,
        "Pressure": logs.reward_bases[:, 0],
        "Cost": -0.5 * (logs.action // 2),
    }
    pd.DataFrame(columns).to_csv("logs.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    layout = ["episode=case", "bins.map=70", "action=drug", "reward=pressure,cost"]
    status, printed = run(
        "train", "logs.csv", *(f"--with={pair}" for pair in layout), "--updates", 20, "--out", "m"
    )
    assert status == 0
    assert "95% interval" in printed
    assert "< 70: " in run("plan", "m", "--preference", "0.9,0.1")[1]


@pytest.mark.skipif(not DEMO.is_dir(), reason="the open MIMIC-IV demo is not beside the repository")
def test_the_open_demo_gives_a_wide_interval_or_none(run):
    assert "45 stays kept" in run("extract-mimic", DEMO, "--out", "cohort.csv")[1]
    for agent in ("mle", "df", "rdf"):
        status, printed = run("train", "cohort.csv", "--agent", agent, "--updates", 20)
        assert status == 0
        assert "Not reliable" in printed or "No estimate" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train cancr", "pass one of synthetic"),
        ("train absent.csv", "absent.csv"),
        ("train cancer --preference 0.5,0.6", "sums to 1.1"),
        ("train cancer --planner vi", "planner='lqr'"),
        ("train cancer --with c3=1", "c3"),
        ("train cancer --set delta", "KEY=VALUE"),
        ("train cancer --out notes.txt", "would be lost"),
        ("train cancer --out notes.txt/model", "notes.txt"),
        ("plan absent", "no checkpoint"),
        ("plan notes.txt", "damaged or is no checkpoint"),
        ("extract-mimic . --out cohort.csv", "patients"),
    ],
)
def test_a_mistake_gets_one_line(run, arguments, message):
    Path("notes.txt").write_text("keep")
    status, _ = run(*arguments.split())
    assert status.startswith("Error: ")
    assert message in status
    assert "\n" not in status
    assert Path("notes.txt").read_text() == "keep"

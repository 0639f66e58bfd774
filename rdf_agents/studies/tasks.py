"""The tasks that the command line knows by name."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rdf_agents.task.finite import Grid
from rdf_gym import Trajectories

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq")
CANCER_UNITS = dict.fromkeys(("shrinkage", "proliferative", "quiescent", "damaged"), "mm") | {
    "concentration": "doses",
    "step": "months",
}


class Preset(NamedTuple):
    """An environment, with the restricted model that makes it a test of the method."""

    env_id: str
    model: str
    settings: Mapping[str, Any] = {}
    # Of bases and features, for the axes of figures.
    units: Mapping[str, str] = {}


PRESETS = {
    "synthetic": Preset("rdf_gym/SyntheticMDP-v0", "low-rank"),
    # With 0.95, only models that fall off the cliff are feasible.
    "world2d": Preset("rdf_gym/World2D-v0", "shared-step", {"delta": 0.85}),
    "cancer": Preset("rdf_gym/Cancer-v0", "linear", units=CANCER_UNITS),
    "hypotension": Preset("rdf_gym/Hypotension-v0", "low-rank"),
    "sepsis": Preset("rdf_gym/IcuSepsis-v0", "low-rank", {"model_kwargs": {"rank": 4}}),
    "mimic": Preset("rdf_gym/MimicReplay-v0", "tabular"),
}


def open_task(task: str, **options: Any) -> Any:
    """The environment or logs for a preset's name, a Gymnasium id, a table of logs or a MIMIC-IV folder.

    :param options: for ``gym.make`` or ``Trajectories.from_table``.
    """
    path = Path(task).expanduser()
    if task not in PRESETS and task not in gym.registry:
        if path.exists() or path.suffix.lower() in TABLE_SUFFIXES:
            return Trajectories.from_table(path, **options)
        if find_spec("mo_gymnasium"):
            import_module("mo_gymnasium")
    try:
        return gym.make(
            PRESETS[task].env_id if task in PRESETS else task, disable_env_checker=True, **options
        )
    except gym.error.DependencyNotInstalled:
        raise
    except gym.error.Error as error:
        raise ValueError(
            f"task is {task!r}; pass one of {', '.join(PRESETS)}, a Gymnasium id, or a table of logs. {error}"
        ) from None


def agent_arguments(task: str, env: Any, **given: Any) -> dict[str, Any]:
    """The keywords of an agent for ``env``: those ``given``, and for the rest the task's usual ones."""
    usual: dict[str, Any] = {"model": "tabular" if Grid.of(env.observation_space) else "linear"}
    if task in PRESETS:
        usual = {"model": PRESETS[task].model, **PRESETS[task].settings}
    if given.get("model", usual["model"]) != usual["model"]:
        usual.pop("model_kwargs", None)
    return {"env": env} | usual | given

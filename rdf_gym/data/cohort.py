"""The extracted MIMIC-IV cohort as ``Trajectories``."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rdf_gym.data import columns, icu, levels
from rdf_gym.data.extraction import extract_mimic
from rdf_gym.data.layout import TableLayout
from rdf_gym.data.ordering import sorted_rows
from rdf_gym.data.table import Table
from rdf_gym.data.trajectories import Trajectories

_NEEDED = ("stay_id", "subject_id", "hour", "map", "gcs", "state", "action")


def load_cohort(path: str | PathLike, options: dict[str, Any]) -> Trajectories:
    """See ``Trajectories.from_mimic``."""
    if Path(path).expanduser().is_dir():
        with TemporaryDirectory(prefix="rdf-rl-") as folder:
            return load_cohort(extract_mimic(path, Path(folder) / "cohort.parquet", **options).path, {})
    if options:
        raise ValueError(f"{sorted(options)} apply to a MIMIC-IV folder, and {path} is not a folder.")
    return read_cohort(Table(path, _NEEDED))


def is_cohort(table: Table) -> bool:
    """Whether this is ``extract_mimic``'s table, though perhaps short of a column or two."""
    rewarded = columns.find(table, TableLayout(), "reward")
    return not rewarded and sum(name not in table for name in icu.COHORT_COLUMNS) <= 2


def read_cohort(table: Table) -> Trajectories:
    columns.require(table, _NEEDED)
    stay, patient = columns.identifiers(table, "stay_id"), columns.identifiers(table, "subject_id")
    order = sorted_rows(table, stay, "hour", check=True)
    hour, pressure, gcs = (columns.numbers(table, name, order) for name in ("hour", "map", "gcs"))
    goes_on = np.diff(stay[order]) == 0
    opens = np.append(True, ~goes_on)
    table.refuse("hour", order[opens & (hour != 0)], "step 0 of its stay is missing")
    if not goes_on.any():
        raise ValueError(f"Every stay of {table.subject} has one hour, so there is no step to learn from.")
    state = levels.discrete(table, [("state", order)], icu.STATE_NAMES, "the 24 states").codes
    action = levels.discrete(table, [("action", order)], icu.ACTION_NAMES, "the 4 actions").codes
    # An hour's treatment may precede its measurements, so it answers the state of the hour before.
    now = np.flatnonzero(goes_on)
    logs = Trajectories.from_arrays(
        stay[order[now]],
        state[now],
        action[now + 1],
        icu.BASES[state[now], action[now + 1]],
        state[now + 1],
        np.zeros(len(now), dtype=bool),
        observation_space=Discrete(icu.N_STATES),
        action_space=Discrete(icu.N_ACTIONS),
        patient=patient[order[now]],
        subgroups=icu.subgroups(pressure[now], gcs[now]),
        reward_names=icu.REWARD_NAMES,
        state_names=icu.STATE_NAMES,
        action_names=icu.ACTION_NAMES,
        gamma=icu.GAMMA,
        preference=icu.PREFERENCE,
        deployment=icu.DEPLOYMENT,
    )
    return replace(logs, lot=columns.lots(table, "subject_id")[order[now]])

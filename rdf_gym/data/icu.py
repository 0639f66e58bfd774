"""The hypotension task of Sharma et al., section 8.2, shared by its logs and its environments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# The levels of oxygenation, mean arterial pressure (MAP), Glasgow Coma Scale (GCS) and creatinine.
# Level 0 is healthy, and state = 12 * O2 + 6 * MAP + 3 * GCS + creatinine.
LEVEL_NAMES = (
    ("O2 ok", "O2 low"),
    ("MAP ok", "MAP low"),
    ("GCS ok", "GCS low"),
    ("creatinine ok", "creatinine high", "creatinine very high"),
)
SHAPE = tuple(map(len, LEVEL_NAMES))
LEVELS = np.array(list(np.ndindex(SHAPE)))
STATE_NAMES = tuple(", ".join(map(tuple.__getitem__, LEVEL_NAMES, levels)) for levels in LEVELS)
ACTION_NAMES = ("none", "bolus", "vasopressor", "both")
REWARD_NAMES = ("pressure and kidneys", "lungs and brain")
N_STATES, N_ACTIONS = len(STATE_NAMES), len(ACTION_NAMES)

# (S, A, K), paid on the state being left whatever the action.
BASES = np.repeat(60.0 - 10 * (LEVELS[:, None, [1, 0]] + LEVELS[:, None, [3, 2]]), N_ACTIONS, axis=1)

# The paper gives no discount. This one looks about 33 hours ahead, within a record of 72.
GAMMA = 0.97
PREFERENCE = 1.0
DEPLOYMENT = (0.0, 1.0)
MIN_SUPPORT = 0.03

COHORT_COLUMNS = (
    "stay_id",
    "subject_id",
    "hour",
    "map",
    "gcs",
    "pf",
    "creatinine",
    "vaso",
    "bolus",
    "state",
    "action",
)


class Group(NamedTuple):
    """A test of the first hour's MAP and GCS, and the preference that suits those who meet it."""

    admits: Callable[[Any, Any], Any]
    preference: float


# Later hours depend on the treatment, so a group chosen by them would bias the comparison of policies.
SUBGROUPS = {
    "coma": Group(lambda pressure, gcs: gcs < 8, 0.25),
    "acute hypotension": Group(lambda pressure, gcs: pressure < 65, 0.75),
}


def subgroups(pressure: Any, gcs: Any) -> dict[str, tuple[Any, float]]:
    """For each subgroup, which of these readings meet its test, and its preference."""
    return {name: (group.admits(pressure, gcs), group.preference) for name, group in SUBGROUPS.items()}


def group_preference(subgroup: str | None, preference: Any) -> Any:
    """The preference given, or else the subgroup's, or else the task's."""
    if subgroup is not None and subgroup not in SUBGROUPS:
        raise ValueError(f"subgroup is {subgroup!r}; pass one of {list(SUBGROUPS)}, or None.")
    if preference is not None:
        return preference
    return PREFERENCE if subgroup is None else SUBGROUPS[subgroup].preference

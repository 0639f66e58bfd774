"""Which column of a table holds what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import gymnasium as gym

USUAL_NAMES = {
    "episode": ("episode", "episode_id", "stay_id", "stay", "icustay_id", "trajectory", "trajectory_id"),
    "patient": ("patient", "patient_id", "subject_id", "subject"),
    "step": ("step", "t", "timestep", "time_step", "hour", "time", "day", "week", "month", "visit"),
    "observation": ("state", "observation", "obs"),
    "action": ("action", "treatment"),
    "reward": ("reward", "reward_bases", "rewards"),
    "terminated": ("terminated", "terminal"),
}


@dataclass(frozen=True)
class TableLayout:
    """The options of ``Trajectories.from_table``. A column left out is sought under its usual names.

    :param episode: the column, or columns, that tell episodes apart; failing those, the patient's.
    :param step: the column of evenly spaced numbers or ISO times that orders an episode's rows.
    :param observation: one column of states, or several of measurements.
    :param action: one column, or several whose combinations are the actions.
    :param reward: one column for each reward basis.
    :param next_observation: columns to match ``observation``; by default its names after ``next_``.
        Without them the next row supplies it, and a censored episode's last row supplies nothing else.
    :param terminated: the column that is true where nothing can follow; False if there is none.
    :param patient: the column that says whose episode it is.
    :param bins: ``{column: thresholds}``. A value at a threshold belongs to the level above it.
    :param state_names: every state, in order. The column holds these names or their indices.
    :param action_names: the same for actions, so that an action never logged stays in the space.
    :param observation_space: by default ``Discrete`` for labels, bins or one column of whole numbers,
        and otherwise an unbounded ``Box``.
    :param action_space: by default the smallest ``Discrete`` that holds the actions.
    :param subgroups: ``{column: preference}``, for columns that are true on an episode's first row.
    :param action_row: ``"next"`` where a row's action came before its measurements, as in hourly summaries.
    :param check_steps: False allows uneven steps, and takes the rows as they come if there is no step column.
    :param decimal: ``"."`` or ``","``; needed only where every number could be read both ways.
    :param encoding: of a CSV file, such as ``"cp1252"`` or ``"utf-16"``.
    """

    episode: str | Sequence[str] | None = None
    step: str | None = None
    observation: str | Sequence[str] | None = None
    action: str | Sequence[str] | None = None
    reward: str | Sequence[str] | None = None
    next_observation: str | Sequence[str] | None = None
    terminated: str | Literal[False] | None = None
    patient: str | None = None
    bins: Mapping[str, float | Sequence[float]] = field(default_factory=dict)
    state_names: Sequence[Any] | None = None
    action_names: Sequence[Any] | None = None
    observation_space: gym.Space | None = None
    action_space: gym.Space | None = None
    subgroups: Mapping[str, Any] = field(default_factory=dict)
    action_row: Literal["same", "next"] = "same"
    check_steps: bool = True
    decimal: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        for name, example in (("bins", "bins.map=65,70"), ("subgroups", "subgroups.coma=0.9")):
            if not isinstance(getattr(self, name), Mapping):
                raise ValueError(f"{name} must be a dictionary by column; on the command line, {example}.")
        if self.action_row not in ("same", "next"):
            raise ValueError(f"action_row is {self.action_row!r}; pass 'same' or 'next'.")

    def named(self, role: str) -> list[str]:
        """The columns that the user gave for a role."""
        given = getattr(self, role)
        return [given] if isinstance(given, str) else list(given or ())

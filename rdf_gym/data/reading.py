"""From a table with one row a step to ``Trajectories``."""

import re
from dataclasses import fields, replace
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rdf_gym.data import cohort, columns, levels, parquet
from rdf_gym.data.layout import USUAL_NAMES, TableLayout
from rdf_gym.data.ordering import sorted_rows
from rdf_gym.data.sources import plain
from rdf_gym.data.table import Table
from rdf_gym.data.trajectories import Trajectories

# The data's own extremes are some patient's values, so they must not become the bounds of a space.
_UNBOUNDED = float(np.finfo(np.float32).max)


def read_table(source: Any, options: dict[str, Any]) -> Trajectories:
    """See ``Trajectories.from_table``."""
    of_layout = [field.name for field in fields(TableLayout)]
    known = {*of_layout, *signature(Trajectories.declare).parameters} - {"self"}
    for name in options.keys() - known:
        raise TypeError(f"from_table has no option {name!r}; its options are {sorted(known)}.")
    layout = TableLayout(**{key: options[key] for key in of_layout if options.get(key) is not None})
    declared = {key: value for key, value in options.items() if key not in of_layout}
    landmarks = {plain(name) for role, usual in USUAL_NAMES.items() for name in layout.named(role) or usual}
    as_written = replace(layout, decimal=None, encoding="utf-8") == TableLayout()
    if as_written and isinstance(source, (str, PathLike)) and Path(source).expanduser().is_dir():
        return Trajectories.from_mimic(source).declare(**declared)
    table = Table(source, landmarks, layout.decimal, layout.encoding)
    if as_written and parquet.KEY in table.metadata:
        return parquet.restore(table).declare(**declared)
    if as_written and cohort.is_cohort(table):
        return cohort.read_cohort(table).declare(**declared)
    return _read_steps(table, layout).declare(**declared)


def _read_steps(table: Table, layout: TableLayout) -> Trajectories:
    acted = columns.find(table, layout, "action", required=True)
    paid = columns.find(table, layout, "reward", required=True)
    observed, successors = _observation_columns(table, layout, acted)
    owner = columns.find(table, layout, "patient")
    keys = columns.find(table, layout, "episode", required=not owner) or owner
    step = columns.find(table, layout, "step", required=layout.check_steps and not successors)
    episode = columns.identifiers(table, *keys)
    patient = columns.identifiers(table, owner[0]) if owner else episode
    order = sorted_rows(table, episode, step[0] if step else None, layout.check_steps)

    last = np.append(np.diff(episode[order]) != 0, True)
    changed = ~last & (np.roll(patient[order], -1) != patient[order])
    table.refuse(keys[0], order[changed], "its episode has two patients; add their column to episode=")
    ended = _terminated(table, layout, order, last)
    following = np.where(last, order, np.roll(order, -1))
    if layout.action_row == "next":
        kept, ended = ~last, np.roll(ended, -1)
    else:
        kept = ~last | ended | bool(successors)
    if not kept.any():
        raise ValueError(f"Every episode of {table.subject} has one row, so none has a next observation.")
    rows, following = order[kept], following[kept]

    after = [(name, rows) for name in successors] or [(name, following) for name in observed]
    both, described = _observations(
        table, layout, [[(a, rows), b] for a, b in zip(observed, after, strict=True)]
    )
    observation, successor = np.split(both, 2)
    if successors and layout.check_steps:
        broken = (successor[:-1] != observation[1:]).reshape(len(rows) - 1, both[0].size).any(axis=1)
        problem = "the next row of its episode starts elsewhere; a row is missing or out of order"
        table.refuse(successors[0], rows[:-1][broken & (np.diff(episode[rows]) == 0)], problem)
    action_rows = following if layout.action_row == "next" else rows
    actions = _levels(table, layout, [[(name, action_rows)] for name in acted], "action_names")
    action_space, action_names = _space(actions, layout.action_space, "action")
    opening = np.flatnonzero(np.diff(episode[rows], prepend=-1))
    lengths = np.diff(opening, append=len(rows))
    logs = Trajectories.from_arrays(
        episode[rows],
        observation,
        actions.codes,
        np.column_stack([columns.numbers(table, name, rows) for name in paid]),
        successor,
        ended[kept],
        patient=patient[rows],
        action_space=action_space,
        action_names=action_names,
        reward_names=[re.sub(r"(?i)^rewards?[\s_-]+(?=\D)", "", name) for name in paid],
        subgroups={
            name: (columns.flags(table, name, rows[opening]).repeat(lengths), preference)
            for name, preference in layout.subgroups.items()
        },
        **described,
    )
    return replace(logs, lot=columns.lots(table, *owner[:1] or keys)[rows])


def _observation_columns(table: Table, layout: TableLayout, acted: list[str]) -> tuple[list[str], list[str]]:
    """The columns of the observation, and those of the next one if the table has them."""
    binned = [name for name in layout.bins if plain(name) not in map(plain, acted)]
    layout = replace(layout, observation=layout.named("observation") or binned)
    observed = columns.find(table, layout, "observation", required=True)
    for name in binned:
        if plain(name) not in map(plain, observed):
            raise ValueError(f"bins names {name!r}, which is not among the observation's columns {observed}.")
    usual = [own for name in observed for own in (f"next_{name}", f"{name}_next") if own in table]
    successors = columns.find(table, layout, "next_observation") or usual
    if successors and len(successors) != len(observed):
        raise ValueError(
            f"The next observation has the columns {successors}; it needs one for each of {observed}."
        )
    return observed, successors


def _terminated(table: Table, layout: TableLayout, order: np.ndarray, last: np.ndarray) -> np.ndarray:
    found = [] if layout.terminated is False else columns.find(table, layout, "terminated")
    if not found:
        if layout.terminated is None and "done" in table:
            raise ValueError(
                f"{table.subject} has a column 'done'. Pass terminated='done' if it marks true ends, such as "
                "death, or terminated=False if it marks where the records stop."
            )
        return np.zeros(len(order), dtype=bool)
    ended = columns.flags(table, found[0], order)
    table.refuse(found[0], order[ended & ~last], "the episode has terminated, but later rows continue it")
    return ended


def _observations(
    table: Table, layout: TableLayout, parts: list[levels.Parts]
) -> tuple[np.ndarray, dict[str, Any]]:
    """The observations and then their successors (2 N, ...), with their space and names."""
    names, space = [part[0][0] for part in parts], layout.observation_space
    labelled = layout.state_names is not None or any(_thresholds(layout, name) is not None for name in names)
    if isinstance(space, Box) and labelled:
        raise ValueError("bins and state_names make discrete states; leave out the Box observation_space.")
    if not (labelled or isinstance(space, Discrete) or any(levels.is_text(table, name) for name in names)):
        values = np.column_stack(
            [np.concatenate([columns.numbers(table, *cells) for cells in part]) for part in parts]
        )
        if space is not None or len(names) > 1 or (values != np.rint(values)).any():
            space = space or Box(-_UNBOUNDED, _UNBOUNDED, (len(names),), np.float64)
            return values, {"observation_space": space, "observation_names": names}
    states = _levels(table, layout, parts, "state_names")
    space, state_names = _space(states, space, "observation")
    return states.codes, {"observation_space": space, "state_names": state_names}


def _levels(table: Table, layout: TableLayout, parts: list[levels.Parts], option: str) -> levels.Levels:
    names, given = [part[0][0] for part in parts], getattr(layout, option)
    each = [
        levels.discrete(table, part, given if len(parts) == 1 else None, option)
        if _thresholds(layout, name) is None
        else levels.binned(table, part, _thresholds(layout, name))
        for name, part in zip(names, parts, strict=True)
    ]
    joint = levels.combined(names, each)
    return joint if given is None else joint._replace(names=given)


def _thresholds(layout: TableLayout, name: str) -> Any:
    return {plain(column): edges for column, edges in layout.bins.items()}.get(plain(name))


def _space(found: levels.Levels, given: Any, role: str) -> tuple[Any, list[str] | None]:
    if given is not None and found.names is not None and given != Discrete(found.size):
        raise ValueError(
            f"{role}_space is {given}, but {found.size} levels are named; list every name instead."
        )
    return given or Discrete(found.size), found.names

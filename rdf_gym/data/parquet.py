"""``Trajectories`` as a Parquet file: plain columns, with the spaces and names as JSON in the footer."""

import json
from dataclasses import replace
from inspect import signature
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Discrete

from rdf_gym.data import database
from rdf_gym.data.table import Table
from rdf_gym.data.trajectories import Trajectories

KEY = b"rdf_gym"
FORMAT = 1
_DECLARED = [name for name in signature(Trajectories.declare).parameters if name != "self"]
_PLAIN = ("episode", "step", "patient", "lot", "action", "terminated")


def write_parquet(logs: Trajectories, path: str | PathLike) -> None:
    """See ``Trajectories.to_parquet``."""
    target = database.writable(path)
    if not database.is_parquet(target):
        raise ValueError(
            f"path is {target.name!r}; end it with .parquet, by which from_table knows the format."
        )
    space = logs.observation_space
    bounds = (
        {"low": space.low, "high": space.high, "dtype": space.dtype.name} if isinstance(space, Box) else None
    )
    footer = {
        "format": FORMAT,
        "box": bounds,
        "n_states": getattr(space, "n", None),
        "n_actions": logs.action_space.n,
        "n_bases": len(logs.reward_names),
        "subgroups": {name: group.preference for name, group in logs.subgroups.items()},
        "declared": {name: getattr(logs, name) for name in _DECLARED},
    }
    cells = {name: getattr(logs, name) for name in _PLAIN}
    wide = {
        "observation": logs.observation,
        "next_observation": logs.next_observation,
        "reward": logs.reward_bases,
    }
    for stem, array in wide.items():
        cells.update(zip(_names(stem, array.shape[1:]), array.reshape(len(logs), -1).T, strict=True))
    for index, group in enumerate(logs.subgroups.values()):
        cells[f"subgroup_{index}"] = group.episodes[logs.episode]
    text = database.literal(json.dumps(footer, default=_listed))
    with database.connect() as connection:
        connection.register("steps", pd.DataFrame(cells))
        options = f"FORMAT parquet, KV_METADATA {{{KEY.decode()}: encode({text})}}"
        database.write_atomically(connection, "FROM steps", target, options)


def restore(table: Table) -> Trajectories:
    """The logs that ``write_parquet`` wrote."""
    footer = json.loads(table.metadata[KEY])
    if footer["format"] != FORMAT:
        raise ValueError(f"{table.subject} is in format {footer['format']}, not {FORMAT}; upgrade rdf-rl.")
    space: Any
    if box := footer["box"]:
        space = Box(
            np.array(box["low"], box["dtype"]), np.array(box["high"], box["dtype"]), dtype=box["dtype"]
        )
    else:
        space = Discrete(footer["n_states"])
    order = np.lexsort((table.stored("step"), table.stored("episode")))

    def read(stem: str, shape: tuple[int, ...] = ()) -> np.ndarray:
        return np.column_stack([table.stored(name)[order] for name in _names(stem, shape)]).reshape(
            -1, *shape
        )

    groups = enumerate(footer["subgroups"].items())
    logs = Trajectories.from_arrays(
        read("episode"),
        read("observation", space.shape),
        read("action"),
        read("reward", (footer["n_bases"],)),
        read("next_observation", space.shape),
        read("terminated"),
        observation_space=space,
        action_space=Discrete(footer["n_actions"]),
        subgroups={name: (read(f"subgroup_{index}"), weights) for index, (name, weights) in groups},
        **footer["declared"],
    )
    # Parts of a split, saved apart, must not come back sharing codes.
    return replace(logs, patient=read("patient").astype(np.int64), lot=read("lot").astype(np.int16))


def _names(stem: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{stem}_{index}" for index in range(np.prod(shape))] if shape else [stem]


def _listed(value: Any) -> Any:
    if not isinstance(value, (np.ndarray, np.generic)):
        raise ValueError(
            f"A {type(value).__name__} cannot be saved; declare deployment as (low, high) or 'simplex'."
        )
    return value.tolist()

"""Checks of logged arrays. Unlike ``rdf_gym.checks``, they never quote a value."""

import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike

# So few that a lot names nobody.
LOTS = 1024
_GOLDEN = 0x9E3779B97F4A7C15


def checked_steps(
    owners: tuple[ArrayLike, ArrayLike | None],
    observed: tuple[ArrayLike, ArrayLike, Any],
    taken: tuple[ArrayLike, Any],
    reward_bases: ArrayLike,
    terminated: ArrayLike,
) -> tuple[dict[str, Any], np.ndarray]:
    """The per-step fields and spaces of ``Trajectories``, and the input row (N,) of each sorted row."""
    (episode, patient), (observation, successor, space), (action, action_space) = owners, observed, taken
    check_spaces(space, action_space)
    episode, labels = _codes("episode", episode, None)
    count = len(episode)
    owner, labels = (episode, labels) if patient is None else _codes("patient", patient, count)
    columns = {
        "episode": episode,
        "patient": owner,
        "lot": lots(map(str, labels.tolist()))[owner],
        "observation": _members("observation", observation, space, count),
        "action": _members("action", action, action_space, count),
        "reward_bases": _bases(reward_bases, count),
        "next_observation": _members("next_observation", successor, space, count),
        "terminated": flags("terminated", terminated, count),
    }
    order = np.argsort(episode, kind="stable")
    columns = {name: column.take(order, axis=0) for name, column in columns.items()}
    columns["step"] = positions(columns["episode"])
    continues = columns["step"][1:] > 0
    for row in order[:-1][continues & columns["terminated"][:-1]][:1]:
        raise ValueError(f"terminated[{row}] is true, but its episode goes on; start a new episode there.")
    for row in order[1:][continues & (np.diff(columns["patient"]) != 0)][:1]:
        raise ValueError(f"patient[{row}] changes within an episode; give each episode one patient.")
    return {**columns, "observation_space": space, "action_space": action_space}, order


def lots(identifiers: Iterable[str]) -> np.ndarray:
    """A lot (M,) below LOTS that depends on each identifier alone, and not on who else is in the logs.

    Steps of the golden ratio spread consecutive numbers evenly.
    """

    def lot(text: str) -> int:
        # Spreadsheets write one number as 1037, 1037.0 or 1,037.
        grouped = re.fullmatch(r"\d{1,3}([,.\s]\d{3})+", text)
        whole = re.fullmatch(r"(-?\d{1,40})([.,]0*)?", re.sub(r"\D", "", text) if grouped else text)
        return (int(whole[1]) if whole else zlib.crc32(text.encode())) * _GOLDEN % 2**64 * LOTS >> 64

    return np.fromiter(map(lot, identifiers), np.int16)


def positions(episode: np.ndarray) -> np.ndarray:
    """Each row's place (N,) within its episode, for sorted codes (N,)."""
    lengths = np.bincount(episode)
    return np.arange(len(episode)) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def flags(name: str, values: ArrayLike, count: int) -> np.ndarray:
    """``count`` booleans, from booleans or from 0 and 1."""
    array = _numbers(name, values)
    _check_shape(name, array, (count,))
    _refuse(name, (array != 0) & (array != 1), "is neither true nor false")
    return array.astype(bool)


def check_spaces(observation_space: Any, action_space: Any) -> None:
    def counts_from_zero(space: Any) -> bool:
        return isinstance(space, Discrete) and space.start == 0

    if not (counts_from_zero(observation_space) or isinstance(observation_space, Box)):
        raise ValueError(f"observation_space is {observation_space}; pass a Box, or a Discrete from 0.")
    if not counts_from_zero(action_space):
        raise ValueError(f"action_space is {action_space}; pass a Discrete from 0, binning doses if need be.")


def _codes(name: str, labels: ArrayLike, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Codes (N,) into the distinct labels, and those."""
    try:
        array = np.asarray(labels)
        distinct, codes = np.unique(array, return_inverse=True)
    except (TypeError, ValueError):
        raise ValueError(f"{name} has missing or mixed labels; pass all numbers or all text.") from None
    if not array.size:
        raise ValueError(f"{name} is empty; pass at least one step.")
    _check_shape(name, array, (count or array.size,))
    _refuse(name, array != array, "is missing")
    return codes.astype(np.int64, copy=False), distinct


def _members(name: str, values: ArrayLike, space: Any, count: int) -> np.ndarray:
    array = _numbers(name, values)
    if array.shape == (count,) and space.shape == (1,):
        array = array[:, None]
    _check_shape(name, array, (count, *space.shape))
    if array.dtype.kind == "f" and space.dtype.kind != "f":
        _refuse(name, array != np.rint(array), "is not a whole number")
    if isinstance(space, Discrete):
        _refuse(name, (array < 0) | (array >= space.n), f"is outside the space, 0 to {space.n - 1}")
        return array.astype(np.int64, copy=False)
    # A float32 space rounds its bounds, so compare at its precision.
    with np.errstate(over="ignore"):
        array = array.astype(space.dtype, copy=False) if space.dtype.kind == "f" else array
    outside = (array < space.low) | (array > space.high) | np.isinf(array)
    _refuse(name, outside, "is outside the bounds of observation_space")
    return array.astype(space.dtype, copy=False)


def _bases(reward_bases: ArrayLike, count: int) -> np.ndarray:
    bases = _numbers("reward_bases", reward_bases)
    if bases.ndim not in (1, 2) or len(bases) != count or not bases.size:
        raise ValueError(f"reward_bases has shape {bases.shape}; pass ({count}, bases), one row a step.")
    return bases.reshape(count, -1).astype(np.float64, copy=False)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    array = None
    # NumPy's own error quotes the value.
    with suppress(TypeError, ValueError):
        given = np.asarray(values)
        array = given if given.dtype.kind in "biuf" else given.astype(np.float64)
    if array is None:
        raise ValueError(f"{name} must be a rectangular array of numbers.")
    _refuse(name, ~np.isfinite(array), "is missing or infinite")
    return array


def _check_shape(name: str, array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; pass {shape}.")


def _refuse(name: str, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        rows = np.unique(np.nonzero(np.atleast_1d(wrong))[0])
        raise ValueError(f"{name}[{rows[0]}] {problem} (rows at fault: {len(rows):,}).")

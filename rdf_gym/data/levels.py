"""Turning columns of labels, whole numbers or binned measurements into named states and actions."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from rdf_gym.checks import finite_array
from rdf_gym.data import columns
from rdf_gym.data.table import Table

MAX_LEVELS = 100_000

# The cells to read: a column and its rows. Several parts share one set of levels.
Parts = Sequence[tuple[str, np.ndarray]]


class Levels(NamedTuple):
    """Codes for the cells of all parts, joined; how many levels there are; and their names, if any."""

    codes: np.ndarray
    size: int
    names: list[str] | None


def is_text(table: Table, name: str) -> bool:
    """Whether the column holds words. A single number makes it numeric, so that a typo is no new level."""
    if np.isfinite(table.numbers(name)).any():
        return False
    return not all(set(text) <= set("0123456789.,+- ") for text in table.labels(name)[1])


def binned(table: Table, parts: Parts, thresholds: Any) -> Levels:
    name = parts[0][0]
    edges = np.atleast_1d(finite_array(f"bins[{name!r}]", thresholds))
    if edges.ndim != 1 or not edges.size or (np.diff(edges) <= 0).any():
        raise ValueError(f"bins[{name!r}] is {thresholds!r}; pass one or more increasing thresholds.")
    middle = [f"{low:g} ≤ {name} < {high:g}" for low, high in pairwise(edges)]
    names = [f"{name} < {edges[0]:g}", *middle, f"{name} ≥ {edges[-1]:g}"]
    return Levels(edges.searchsorted(_numbers(table, parts), "right"), len(names), names)


def discrete(table: Table, parts: Parts, names: Sequence[Any] | None, option: str) -> Levels:
    """Levels from labels or from indices. ``option`` is the argument that lists their ``names``."""
    if isinstance(names, str) or (names is not None and len(set(map(str, names))) < max(len(names), 1)):
        raise ValueError(f"{option} is {names!r}; pass a list of distinct names.")
    labels = None if names is None else [str(name) for name in names]
    numeric = labels is not None and all(map(_is_number, labels))
    if is_text(table, parts[0][0]) or (labels and not numeric and _mentions(table, parts[0][0], labels)):
        return _from_words(table, parts, labels, option)
    values = _numbers(table, parts)
    if labels and numeric:
        known = np.array(labels, dtype=float)
        order = known.argsort()
        codes = order[known[order].searchsorted(values).clip(max=len(known) - 1)]
        _refuse(table, parts, known[codes] != values, f"the value is not among {option}")
        return Levels(codes, len(labels), labels)
    limit = len(labels) if labels else MAX_LEVELS
    problem = (
        f"the value is no whole number from 0 to {limit - 1:,}; list the levels in {option}, or pass bins"
    )
    _refuse(table, parts, (values != np.rint(values)) | (values < 0) | (values >= limit), problem)
    return Levels(values.astype(np.int64), limit if labels else int(values.max()) + 1, labels)


def combined(names: Sequence[str], levels: Sequence[Levels]) -> Levels:
    """Every combination of several columns' levels, the first column changing slowest."""
    if len(levels) == 1:
        return levels[0]
    sizes = [level.size for level in levels]
    if math.prod(sizes) > MAX_LEVELS:
        raise ValueError(
            f"The columns {list(names)} combine into {math.prod(sizes):,} levels, and the limit is "
            f"{MAX_LEVELS:,}; use fewer columns, or fewer bins."
        )
    words = [
        [word if name in word else f"{name} = {word}" for word in level.names or map(str, range(level.size))]
        for name, level in zip(names, levels, strict=True)
    ]
    codes = np.ravel_multi_index([level.codes for level in levels], sizes)
    return Levels(np.asarray(codes), math.prod(sizes), [", ".join(choice) for choice in product(*words)])


def _from_words(table: Table, parts: Parts, names: list[str] | None, option: str) -> Levels:
    read = [(codes[rows], texts) for name, rows in parts for codes, texts in [table.labels(name)]]
    _refuse(table, parts, np.concatenate([codes for codes, _ in read]) < 0, "the cell is empty")
    if names is None:
        names = sorted({texts[code] for codes, texts in read for code in np.unique(codes)}, key=str.casefold)
        if len(set(map(_loosely, names))) < len(names):
            raise ValueError(
                f"{table.subject}, column {parts[0][0]!r}: some labels differ only in case, spacing "
                f"or a full stop; spell them alike, or list them in {option}."
            )
        if len(names) > MAX_LEVELS:
            raise ValueError(f"Column {parts[0][0]!r} has over {MAX_LEVELS:,} labels; group them.")
    exact = {name: index for index, name in enumerate(names)}
    folded = {_loosely(name): index for name, index in exact.items()}
    found = [
        np.array([exact.get(text, folded.get(_loosely(text), -1)) for text in texts], dtype=int)[codes]
        for codes, texts in read
    ]
    _refuse(table, parts, np.concatenate(found) < 0, f"the label is not among {option}")
    return Levels(np.concatenate(found), len(names), names)


def _loosely(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".,;\0").split())


def _mentions(table: Table, name: str, labels: list[str]) -> bool:
    return not set(labels).isdisjoint(table.labels(name)[1])


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()


def _numbers(table: Table, parts: Parts) -> np.ndarray:
    return np.concatenate([columns.numbers(table, name, rows) for name, rows in parts])


def _refuse(table: Table, parts: Parts, wrong: np.ndarray, problem: str) -> None:
    for name, rows in parts:
        table.refuse(name, rows[wrong[: len(rows)]], problem)
        wrong = wrong[len(rows) :]

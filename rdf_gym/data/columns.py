"""Finding a table's columns, and reading them as identifiers, numbers and flags."""

import re
from collections.abc import Iterable

import numpy as np

from rdf_gym.data import arrays
from rdf_gym.data.layout import USUAL_NAMES, TableLayout
from rdf_gym.data.sources import plain
from rdf_gym.data.table import Table

_FLAGS = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), 1) | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "f", "no", "n"), 0
)


def find(table: Table, layout: TableLayout, role: str, required: bool = False) -> list[str]:
    """The columns of a role: those given, or else those with a usual name."""
    columns = layout.named(role) or _usual(table, role)
    require(table, columns)
    if required and not columns:
        raise ValueError(
            f"{table.subject} has no {role} column ({', '.join(USUAL_NAMES[role])}); "
            f"name it with {role}=. {table.listing()}"
        )
    return columns


def require(table: Table, names: Iterable[str]) -> None:
    for name in names:
        if name not in table:
            raise ValueError(f"{table.subject} has no column {name!r}. {table.listing()}")


def identifiers(table: Table, *names: str) -> np.ndarray:
    """Codes (rows,) that follow the order of the identifiers in these columns."""
    joint = np.zeros(len(table), dtype=np.int64)
    for name in names:
        codes, texts = table.labels(name)
        table.refuse(name, np.flatnonzero(codes < 0), "the cell is empty; fill it in or delete the row")
        joint = np.unique(joint * len(texts) + codes, return_inverse=True)[1]
    return joint


def lots(table: Table, *names: str) -> np.ndarray:
    """The lots (rows,) of the identifiers in these columns."""
    joint = np.zeros(len(table), dtype=np.int64)
    for name in names:
        codes, texts = table.labels(name)
        joint = (31 * joint + arrays.lots(texts)[codes]) % arrays.LOTS
    return joint.astype(np.int16)


def numbers(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Finite floats from these rows."""
    values = table.numbers(name)[rows]
    problem = (
        "the cell is empty or not a number; write numbers without units or thousands separators, "
        "and pass decimal=',' or decimal='.' if the mark is in doubt"
    )
    table.refuse(name, rows[~np.isfinite(values)], problem)
    return values


def flags(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Booleans from these rows."""
    codes, texts = table.labels(name)
    values = np.array([*(_FLAGS.get(text.casefold(), -1) for text in texts), -1])[codes[rows]]
    table.refuse(name, rows[values < 0], "the cell must be true or false, yes or no, or 1 or 0")
    return values == 1


def _usual(table: Table, role: str) -> list[str]:
    names = USUAL_NAMES.get(role, ())
    exact = [own for name in names for own in table.header if plain(own) == name]
    if role not in ("observation", "reward"):
        return exact[:1]
    family = [own for own in table.header if re.fullmatch(rf"({'|'.join(names)})(_.+|\d+)", plain(own))]
    if role == "observation":
        return exact[:1] or _by_number(family)
    if exact and family:
        raise ValueError(f"{table.subject} has the columns {exact + family}; name the bases with reward=.")
    return exact[:1] or _by_number(
        family or [own for own in table.header if re.fullmatch(r"r_?\d+", plain(own))]
    )


def _by_number(names: list[str]) -> list[str]:
    """Numbered columns in the order of their numbers; others as the table has them."""
    endings = [re.findall(r"\d+$", name) for name in names]
    if not all(endings) or len({plain(name.rstrip("0123456789")) for name in names}) > 1:
        return names
    return [name for _, name in sorted(zip((int(digits) for (digits,) in endings), names, strict=True))]

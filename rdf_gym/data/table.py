"""The cells of a user's table, read as numbers, times or labels."""

import math
import re
import unicodedata
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rdf_gym.data.sources import open_source, plain

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "?"}
# A number with a decimal comma, unless that comma could also group thousands.
_DECIMAL_COMMA = re.compile(r"^[-+−]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?$", re.I | re.M)


class Table:
    """A DataFrame, CSV or Parquet file without its title rows and blank rows. Names ignore letter case.

    :param landmarks: plain names of columns, by which the header is told from a title.
    :param decimal: the decimal mark, or None to take it from the numbers that leave no doubt.
    """

    def __init__(
        self, source: Any, landmarks: Collection[str], decimal: str | None = None, encoding: str = "utf-8"
    ) -> None:
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal is {decimal!r}; pass '.' or ','.")
        self.subject, self.header, frame, self.metadata = open_source(source, landmarks, encoding)
        self._decimal = decimal
        blank = np.arange(len(frame))
        for _, column in frame.items():
            codes, texts = _distinct(column.iloc[blank])
            blank = blank[np.array([not text for text in texts])[codes]]
        self._frame = frame.drop(index=frame.index[blank]) if len(blank) else frame
        self._cells: dict[int, tuple[np.ndarray, list[str]]] = {}
        if not len(self):
            raise ValueError(f"{self.subject} has a header but no rows.")

    def __len__(self) -> int:
        return len(self._frame)

    def __contains__(self, name: str) -> bool:
        return plain(name) in map(plain, self.header)

    def listing(self) -> str:
        """A sentence that lists the columns, unless numbers among them suggest a patient's row."""
        if any(math.isfinite(_number(name)) for name in self.header):
            return "Its header holds numbers, so it may be a row of data."
        return f"Its columns are {self.header}."

    def stored(self, name: str) -> np.ndarray:
        """The column (rows,) as the source holds it."""
        return self._frame.iloc[:, self._index(name)].to_numpy()

    def numbers(self, name: str) -> np.ndarray:
        """The column (rows,) as floats, with NaN for whatever is not a number."""
        index = self._index(name)
        column = self._frame.iloc[:, index]
        if column.dtype.kind == "m":
            return column.dt.total_seconds().to_numpy()
        # A float32 goes by its digits, or 1.9 would fall short of a threshold at 1.9.
        if column.dtype.kind in "biu" or column.dtype == np.float64:
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        codes, texts = self._texts(index)
        if column.dtype.kind == "O" and self._decimal_comma:
            # A point could now only group thousands, so it is made unreadable.
            texts = [text.replace(".", "!").replace(",", ".") for text in texts]
        return np.array([_number(text) for text in texts])[codes]

    def seconds(self, name: str) -> np.ndarray:
        """The column (rows,) of ISO dates or times as seconds, with NaN for anything else."""
        codes, texts = self._texts(self._index(name))
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        return (times - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()[codes]

    def labels(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Codes (rows,), with -1 for a missing value, and their texts: numbers by size, then words."""
        codes, texts = self._texts(self._index(name))
        known = sorted({text for text in texts if text.casefold() not in _MISSING}, key=_natural)
        code_of = {text: code for code, text in enumerate(known)}
        return np.array([code_of.get(text, -1) for text in texts])[codes], known

    def refuse(self, name: str, rows: np.ndarray, problem: str) -> None:
        """Raise if there are any ``rows`` (indices), naming the first."""
        if len(rows):
            others = len(np.unique(rows)) - 1
            place = f"row {self._frame.index[rows.min()]}" + f" (and {others:,} more)" * bool(others)
            raise ValueError(f"{self.subject}, column {name!r}, {place}: {problem}.")

    def _index(self, name: str) -> int:
        found = [index for index, own in enumerate(self.header) if plain(own) == plain(name)]
        if len(found) != 1:
            raise ValueError(f"{self.subject} has {len(found) or 'no'} columns named {name!r}; it needs one.")
        return found[0]

    def _texts(self, index: int) -> tuple[np.ndarray, list[str]]:
        if index not in self._cells:
            self._cells[index] = _distinct(self._frame.iloc[:, index])
        return self._cells[index]

    @cached_property
    def _decimal_comma(self) -> bool:
        if self._decimal:
            return self._decimal == ","
        textual = [index for index, dtype in enumerate(self._frame.dtypes) if dtype.kind == "O"]
        columns = ("\n".join(self._texts(index)[1]) for index in textual)
        return any("," in text and _DECIMAL_COMMA.search(text) for text in columns)


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes (rows,) into the column's distinct cells as tidy text. The last, for no value, is empty."""
    codes, cells = pd.factorize(column)
    return codes, [*(unicodedata.normalize("NFC", str(cell)).strip() for cell in np.asarray(cells)), ""]


def _number(text: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return math.nan


def _natural(text: str) -> tuple[float, str]:
    number = _number(text)
    return math.inf if math.isnan(number) else number, text

"""The cells of a user's table, by column name."""

import re
from collections.abc import Collection
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rdf_gym.data.database import Connection, file_literal, identifier, is_parquet, literal, run

MAX_TITLE_ROWS = 50
_BLANKS = "('', 'na', 'n/a', '#n/a', 'nan', 'null', '<na>', '-', '?')"
_SPACE = r"[\s\x{a0}\x{202f}\x{200b}\x{feff}]"
_DECIMAL_COMMA = r"[-+−]?\d*,\d+([eE][-+]?\d+)?"
_THOUSANDS = r"[-+−]?[1-9]\d{0,2},\d{3}"


def plain(name: Any) -> str:
    """A column's name without its letter case, and with underscores between its words."""
    return re.sub(r"[\s_\-\ufeff]+", "_", str(name).casefold()).strip("_")


class Table:
    """A DataFrame, CSV or Parquet file, without its title rows and blank rows.

    :param landmarks: names of which the header holds at least one. They tell it from a title.
    :param decimal: the decimal mark, or None to take it from the numbers that leave no doubt.
    """

    def __init__(
        self,
        connection: Connection,
        source: Any,
        landmarks: Collection[str],
        decimal: str | None,
        encoding: str,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal is {decimal!r}; pass '.' or ','.")
        self._connection, self._decimal = connection, decimal
        self.metadata: dict[bytes, bytes] = {}
        self.header: list[str] = []
        if isinstance(source, pd.DataFrame):
            self.subject = "the DataFrame"
            self._load_frame(source)
        elif isinstance(source, (str, PathLike)):
            path = Path(source).expanduser()
            self.subject = path.name
            self._load_file(path, encoding)
        else:
            raise TypeError(f"The table is a {type(source).__name__}; pass a DataFrame or a file's path.")
        self._types = {name: kind for name, kind, *_ in self._run("DESCRIBE cells").fetchall()}
        if not {plain(name) for name in self.header} & set(landmarks):
            self._find_header(landmarks)
        self._run("DELETE FROM cells WHERE " + " AND ".join(map(self._is_blank, self._types)))
        self._rows = self._fetch("rowid + 1")
        if not len(self._rows):
            raise ValueError(f"{self.subject} has a header but no rows.")

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, name: str) -> bool:
        return plain(name) in map(plain, self.header)

    def numbers(self, name: str) -> np.ndarray:
        """The column (rows,) as floats, with NaN for whatever is not a number."""
        return self._fetch(f"coalesce({self._number(self._column(name))}, 'NaN')")

    def seconds(self, name: str) -> np.ndarray:
        """The column (rows,) of ISO dates or times as seconds, with NaN for anything else."""
        text = self._text(self._column(name))
        time = f"CASE WHEN regexp_matches({text}, '^\\d{{4}}') THEN epoch(TRY_CAST({text} AS TIMESTAMP)) END"
        return self._fetch(f"coalesce({time}, 'NaN')")

    def labels(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Codes (rows,), -1 for a blank, and their texts: numbers by size, then words."""
        column = self._column(name)
        codes, cells = pd.factorize(self._fetch(f"coalesce({column}::VARCHAR, '')"))
        self._connection.register("distinct_cells", pd.DataFrame({"cell": cells}, dtype=object))
        text = self._text("cell")
        rank = f"dense_rank() OVER (ORDER BY lower({text}) IN {_BLANKS}, TRY_CAST({text} AS DOUBLE), {text})"
        query = f"SELECT cell, {text}, {rank} - 1, lower({text}) IN {_BLANKS} FROM distinct_cells"
        ranked = self._run(query).fetchall()
        code_of = {cell: -1 if blank else code for cell, _, code, blank in ranked}
        texts = {code: text for _, text, code, blank in ranked if not blank}
        return np.array([code_of[cell] for cell in cells])[codes], [texts[code] for code in sorted(texts)]

    def refuse(self, name: str, rows: np.ndarray, problem: str) -> None:
        """Raise if there are any ``rows`` (indices), naming the first."""
        if len(rows):
            more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            row = self._rows[rows.min()]
            raise ValueError(f"{self.subject}, column {name!r}, row {row}{more}: {problem}.")

    def _load_frame(self, frame: pd.DataFrame) -> None:
        named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(named_levels) if named_levels else frame
        self.header = [str(name) for name in frame.columns]
        if not self.header:
            raise ValueError("The DataFrame has no columns.")
        self._connection.register("frame", frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1))
        self._run("CREATE TABLE cells AS FROM frame")

    def _load_file(self, path: Path, encoding: str) -> None:
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {path}.")
        if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise ValueError(f"{path.name} is a workbook; save its sheet as CSV.")
        file = file_literal(path)
        if is_parquet(path):
            self._run(f"CREATE TABLE cells AS FROM read_parquet({file}, hive_partitioning = false)")
            self.header = self._connection.table("cells").columns
            self.metadata = dict(self._run(f"SELECT key, value FROM parquet_kv_metadata({file})").fetchall())
            return
        self._run(
            f"CREATE TABLE cells AS FROM read_csv({file}, encoding = {literal(encoding)}, header = false, "
            "skip = 0, all_varchar = true, null_padding = true, quote = '\"', escape = '\"', comment = '', "
            "parallel = false, hive_partitioning = false)"
        )

    def _find_header(self, landmarks: Collection[str]) -> None:
        top = self._run(f"FROM cells LIMIT {MAX_TITLE_ROWS}").fetchall()
        for index, row in enumerate(top):
            names = [str(cell or "").strip() for cell in row]
            if sum(map(bool, names)) > 1 and {plain(name) for name in names} & set(landmarks):
                self.header = names
                self._run(f"DELETE FROM cells WHERE rowid <= {index}")
                return
        # Without a header the first row is a patient's, so the names found cannot be shown.
        raise ValueError(
            f"{self.subject} has no header with any of the columns {sorted(landmarks)}; "
            "add a header row, or name your columns with episode= and action=."
        )

    def _column(self, name: str) -> str:
        found = [
            column for column, own in zip(self._types, self.header, strict=True) if plain(own) == plain(name)
        ]
        if len(found) != 1:
            raise ValueError(f"{self.subject} has {len(found) or 'no'} columns named {name!r}; it needs one.")
        return identifier(found[0])

    def _is_text(self, column: str) -> bool:
        return any(identifier(name) == column and kind == "VARCHAR" for name, kind in self._types.items())

    def _is_blank(self, name: str) -> str:
        return f"coalesce({self._text(identifier(name))}, '') = ''"

    def _text(self, column: str) -> str:
        return f"regexp_replace({column}::VARCHAR, '^{_SPACE}+|{_SPACE}+$', '', 'g')"

    def _number(self, column: str) -> str:
        if not self._is_text(column):
            return f"TRY_CAST({column} AS DOUBLE)"
        # With a decimal comma a point could only group thousands, so it is made unreadable.
        marks = "translate({}, ',.−', '.!-')" if self._decimal_comma else "replace({}, '−', '-')"
        as_is, trimmed = marks.format(column), marks.format(self._text(column))
        return f"coalesce(TRY_CAST({as_is} AS DOUBLE), TRY_CAST({trimmed} AS DOUBLE))"

    @cached_property
    def _decimal_comma(self) -> bool:
        if self._decimal:
            return self._decimal == ","
        texts = [identifier(name) for name, kind in self._types.items() if kind == "VARCHAR"]
        certain = " OR ".join(
            f"(contains({cell}, ',') AND regexp_full_match(trim({cell}), '{_DECIMAL_COMMA}') "
            f"AND NOT regexp_full_match(trim({cell}), '{_THOUSANDS}'))"
            for cell in texts
        )
        return bool(self._run(f"SELECT 1 FROM cells WHERE {certain} LIMIT 1").fetchall())

    def _fetch(self, expression: str) -> np.ndarray:
        return np.asarray(self._run(f"SELECT {expression} AS value FROM cells").fetchnumpy()["value"])

    def _run(self, query: str) -> Connection:
        return run(self._connection, self.subject, query)

"""Opening a DataFrame, CSV or Parquet file, and finding its header below any title rows."""

import csv
import gzip
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rdf_gym.data import database

MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t|"


class Source(NamedTuple):
    """``frame`` is indexed by the row numbers that the user sees. ``metadata`` is a Parquet footer's."""

    subject: str
    header: list[str]
    frame: pd.DataFrame
    metadata: dict[bytes, bytes]


def plain(name: Any) -> str:
    """A column's name without its letter case, and with underscores between its words."""
    return re.sub(r"[\s_\-\ufeff]+", "_", str(name).casefold()).strip("_")


def open_source(source: Any, landmarks: Collection[str], encoding: str) -> Source:
    """``landmarks`` are plain names of columns. The row that holds most of them is the header."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("The DataFrame", source, landmarks, {})
    if not isinstance(source, (str, PathLike)):
        raise TypeError(f"The table is a {type(source).__name__}; pass a DataFrame or a file's path.")
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise ValueError(f"{path.name} is a workbook; save its sheet as CSV.")
    if database.is_parquet(path):
        return _from_parquet(path, landmarks)
    try:
        return _from_csv(path, landmarks, encoding)
    except UnicodeError:
        cause = f"its text is not {encoding}; save it as UTF-8, or pass encoding='cp1252' or 'utf-16'"
    except (EOFError, gzip.BadGzipFile):
        cause = "it is cut short, or not compressed by gzip"
    except (pd.errors.ParserError, csv.Error) as error:
        line = re.search(r"in line (\d+)", str(error))
        cause = (
            f"row {line[1]} has more cells than the header" if line else "a quotation mark is never closed"
        )
    # Raised out here, the new error keeps no link to the old one, which holds the file's text.
    raise ValueError(f"Cannot read {path.name}: {cause}.")


def _from_csv(path: Path, landmarks: Collection[str], encoding: str) -> Source:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding) as text:
        top = [line.lstrip("\ufeff") for line in islice(text, MAX_TITLE_ROWS)]
        splits = [next(csv.reader([line], delimiter=mark), []) for line in top for mark in SEPARATORS]
        line, mark = divmod(_header_index(path.name, splits, landmarks), len(SEPARATORS))
        text.seek(0)
        # Titles become blank lines: a quotation mark in one cannot mislead, and rows keep their numbers.
        for _ in range(line):
            text.readline()
        body = io.BytesIO(("\n" * line + text.read()).encode())
    cells = pd.read_csv(
        body,
        sep=SEPARATORS[mark],
        skiprows=line,
        header=None,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
    )
    cells.index += line + 1
    return Source(path.name, _names(cells.iloc[0]), cells.iloc[1:], {})


def _from_parquet(path: Path, landmarks: Collection[str]) -> Source:
    file = database.file_literal(path)
    with database.connect() as connection:
        footer = database.run(connection, path.name, f"SELECT key, value FROM parquet_kv_metadata({file})")
        metadata = dict(footer.fetchall())
        query = f"CREATE TABLE cells AS FROM read_parquet({file}, hive_partitioning = false)"
        database.run(connection, path.name, query)
        return _from_frame(path.name, connection.table("cells").df(), landmarks, metadata)


def _from_frame(subject: str, frame: pd.DataFrame, landmarks: Collection[str], metadata: dict) -> Source:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    frame = frame.set_axis(range(1, len(frame) + 1))
    rows = [frame.columns, *frame.head(MAX_TITLE_ROWS).to_numpy(dtype=object)]
    index = _header_index(subject, rows, landmarks)
    return Source(subject, _names(rows[index]), frame.iloc[index:], metadata)


def _header_index(subject: str, rows: Sequence[Any], landmarks: Collection[str]) -> int:
    scores = [(len({*map(plain, row)} & {*landmarks}), -index) for index, row in enumerate(rows)]
    found, index = max(scores, default=(0, 0))
    if not found:
        # Without a header the first row is a patient's, so it cannot be shown.
        raise ValueError(
            f"{subject} has no header with the expected columns, separated by commas, semicolons or tabs. "
            "Add one, or name your columns with episode=, step=, observation=, action= and reward=."
        )
    return -index


def _names(row: Any) -> list[str]:
    return [str(name).strip().lstrip("\ufeff") for name in row]

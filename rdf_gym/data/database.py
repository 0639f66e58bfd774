"""DuckDB, set up so that rows stay out of error messages and out of the working folder."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from rdf_gym.files import replacing

Connection = duckdb.DuckDBPyConnection

# DuckDB's own messages quote the row at fault, so they are matched and never passed on.
_CAUSES = {
    "Invalid unicode|not utf-8 encoded": "its text is not UTF-8",
    "Out of Memory": "memory or temporary disk space ran out",
    "Conversion Error|convert": "a value does not suit its column",
    "Expected Number of Columns": "a row has another number of cells than the header",
    "unterminated quote": "a quotation mark is never closed",
    "sniffing": "its rows share no separator and number of cells, or a quotation mark is never closed",
    "gzip|magic bytes|too small": "it is cut short, or not in the format that its name says",
    "Repeated identifier": "an identifier is repeated with other details",
    "Permission denied": "permission was denied",
}


@contextmanager
def connect(**settings: Any) -> Iterator[Connection]:
    """A private database. What it spills to disk is deleted when the block ends."""
    with TemporaryDirectory(prefix="rdf-rl-") as spill:
        config = {"temp_directory": spill, "autoinstall_known_extensions": False, **settings}
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar_print = false")
            yield connection


def run(connection: Connection, subject: str, query: str, parameters: Any = None) -> Connection:
    """Execute a query that reads ``subject``. A failure names the cause and quotes no row."""
    try:
        return connection.execute(query, parameters)
    except duckdb.Error as error:
        message, kind = str(error), type(error).__name__
    # Raised out here, the new error keeps no link to the old one.
    head = re.sub(r"(?s)Original Line:[^\n]*|Possible (fixes|Solution).*", "", message)
    cause = next((cause for sign, cause in _CAUSES.items() if re.search(sign, head, re.I)), kind)
    column = re.search(r'(?:from source column |converting column ")(\w+)', head)
    place = f", column {column[1]!r}" if column else ""
    raise ValueError(f"Cannot read {subject}{place}: {cause}.")


def file_literal(path: Path) -> str:
    """SQL for exactly this file, whatever quotes or wildcards its name holds."""
    return literal(glob.escape(str(path.resolve())))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def writable(path: str | PathLike) -> Path:
    """``path``, once it is known that a file can go there."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; name the file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist; create it first.")
    return target


def write_atomically(connection: Connection, query: str, target: Path, options: str) -> None:
    """Write a query's rows beside ``target``, then move them into its place."""
    with replacing(target) as draft:
        try:
            connection.execute(f"COPY ({query}) TO {literal(str(draft))} ({options})")
        except duckdb.IOException as error:
            raise OSError(str(error).rpartition(": ")[2].partition('"')[0]) from None

"""Copying the few rows of a large event table that bear a wanted item.

Over nine rows in ten are of no use. Skipping them unparsed, while another thread decompresses, is what
makes the extraction faster than a CSV reader alone.
"""

import csv
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip, isal_zlib

from rdf_gym.compiling import compiler
from rdf_gym.memory import reuse_freed_blocks

BLOCK_BYTES = 1 << 20
MAX_ROW_BYTES = 1 << 21
_QUOTE, _NEWLINE, _RETURN, _ZERO, _NINE = b'"\n\r09'


def sieve(source: Path, target: Path, items: Sequence[int], report: Callable[[float], Any]) -> None:
    """Write the header, and the rows whose ``itemid`` is among ``items``. Every row's cells are counted."""
    reuse_freed_blocks()
    wanted = np.zeros(max(items) + 1, dtype=bool)
    wanted[list(items)] = True
    size = source.stat().st_size
    with source.open("rb") as raw, target.open("wb") as copy:
        stream = igzip.GzipFile(fileobj=raw) if source.suffix == ".gz" else raw
        try:
            header = stream.readline(MAX_ROW_BYTES)
            separator, column, n_columns = _layout(source.name, header)
            copy.write(header)
            rest, rows_before = b"", 1
            with closing(_blocks(stream)) as blocks:
                for block in blocks:
                    text = np.frombuffer(rest + block, np.uint8)
                    marks = np.flatnonzero((text == separator) | (text == _NEWLINE) | (text == _QUOTE))
                    kept, used, rows, ragged = _keep_rows(text, marks, column, n_columns, wanted)
                    rest, rows_before = text[used:].tobytes(), rows_before + rows
                    if ragged or len(rest) > MAX_ROW_BYTES:
                        break
                    copy.write(kept.data)
                    report(raw.tell() / size)
        except (EOFError, igzip.BadGzipFile, isal_zlib.IsalError):  # type: ignore[misc]
            raise ValueError(
                f"Cannot read {source.name}: it is cut short or damaged; download it again."
            ) from None
    if rest:
        cause = "has another number of cells than the header" if ragged else "never closes a quotation mark"
        raise ValueError(f"Cannot read {source.name}: row {rows_before + 1} {cause}.")


def _layout(name: str, header: bytes) -> tuple[int, int, int]:
    """The separator's byte, the index of ``itemid``, and the number of columns."""
    line = header.decode("utf-8-sig", "replace").lower().splitlines()[:1]
    for separator in ",;\t|":
        columns = [column.strip() for column in next(csv.reader(line, delimiter=separator), [])]
        if "itemid" in columns and header.endswith(b"\n"):
            return ord(separator), columns.index("itemid"), len(columns)
    raise ValueError(f"Cannot read {name}: its first line must be the header, as in the download.")


def _blocks(stream: BufferedIOBase) -> Generator[bytes, None, None]:
    """The stream's bytes, each block read while the last is in use, and then a final line end."""
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(stream.read, BLOCK_BYTES)
        while block := ahead.result():
            ahead = reader.submit(stream.read, BLOCK_BYTES)
            yield block
    yield b"\n"


@compiler(nogil=True)
def _keep_rows(
    text: np.ndarray, marks: np.ndarray, item_column: int, n_columns: int, wanted: np.ndarray
) -> tuple[np.ndarray, int, int, bool]:
    """The wanted rows' bytes, the bytes and rows passed, and whether it stopped at a ragged row.

    ``marks`` holds the places of the separators, line ends and quotation marks in ``text``.
    """
    kept = np.empty(len(text), np.uint8)
    size = rows = row_start = cell_start = column = 0
    quoted = keep = False
    closed_at = -2
    for at in marks:
        byte = text[at]
        if byte == _QUOTE:
            # A quotation mark opens a cell or doubles a closing one. Elsewhere it is an inch sign.
            if quoted:
                quoted, closed_at = False, at
            else:
                quoted = at == cell_start or at == closed_at + 1
        elif not quoted:
            if column == item_column:
                keep = _may_be_wanted(text, cell_start, at, wanted)
            column, cell_start = column + 1, at + 1
            if byte == _NEWLINE:
                if column != n_columns and at - row_start > 1:
                    return kept[:size], row_start, rows, True
                if keep:
                    kept[size : size + cell_start - row_start] = text[row_start:cell_start]
                    size += cell_start - row_start
                rows, row_start, column, keep = rows + 1, cell_start, 0, False
    return kept[:size], row_start, rows, False


@compiler(inline="always")
def _may_be_wanted(text: np.ndarray, start: int, end: int, wanted: np.ndarray) -> bool:
    """A cell that is not plain digits is kept, for DuckDB to read or to refuse."""
    item = 0
    for at in range(start, end):
        if _ZERO <= text[at] <= _NINE:
            item = 10 * item + text[at] - _ZERO
        elif text[at] != _QUOTE and text[at] != _RETURN:
            return True
    return 0 <= item < len(wanted) and wanted[item]

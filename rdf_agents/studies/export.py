"""Writing a study's files."""

from pathlib import Path
from typing import Any

import pandas as pd

from rdf_gym.files import replacing

# The folder of finished runs, which also marks a folder as a study's.
KEPT = "finished-runs"
FILES = (
    "results.csv",
    "summary.csv",
    "differences.csv",
    "models.csv",
    "policies.csv",
    "held-out.csv",
    "report.html",
)


def claim(folder: Path) -> Path:
    """Make a study's folder, unless that would put a file from elsewhere at risk."""
    folder = folder.expanduser()
    if not (folder / KEPT).is_dir():
        for name in FILES:
            if (folder / name).exists():
                raise FileExistsError(
                    f"{folder / name} is not a study's, and would be lost; pass another folder."
                )
        (folder / KEPT).mkdir(parents=True)
    return folder


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """A CSV file without the index, in which no name can pass for a formula."""
    words = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{name: table[name].map(_inert) for name in words}).rename(columns=_inert)
    with replacing(path) as draft:
        # With both line ends declared, the writer quotes a name that holds either.
        safe.to_csv(draft, index=False, lineterminator="\r\n")


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and (
        cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if risky else cell

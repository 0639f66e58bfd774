"""``extract_mimic`` and its report. DuckDB loads only once it is called."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rdf_gym.checks import check_count
from rdf_gym.data.rules import CohortRules

# Called with the name of a stage and the fraction of that stage that is done.
Progress = Callable[[str, float], Any]


@dataclass(frozen=True)
class Extraction:
    """What an extraction kept, removed and filled in. It holds counts only.

    ``removed`` maps each rule, in the order applied, to the stays that it removed. ``filled`` maps each
    variable to its numbers of hours that were ``measured``, or filled ``forward``, ``backward`` or with
    the ``median``.
    """

    path: Path
    stays_read: int
    removed: dict[str, int]
    stays: int
    patients: int
    hours: int
    filled: dict[str, dict[str, int]]

    def __str__(self) -> str:
        lines = [f"{self.stays_read:>9,} stays read"]
        lines += [f"{count:>9,} removed: {rule}" for rule, count in self.removed.items()]
        lines += [
            f"{self.stays:>9,} stays kept, of {self.patients:,} patients, with {self.hours:,} hours",
            "",
        ]
        lines.append(f"{'hours':<10}" + "".join(f"{source:>10}" for source in self.filled["map"]))
        for variable, counts in self.filled.items():
            lines.append(f"{variable:<10}" + "".join(f"{count:>10,}" for count in counts.values()))
        return "\n".join(lines)


def extract_mimic(
    folder: str | PathLike,
    out: str | PathLike,
    *,
    progress: Progress | None = None,
    memory_mb: int = 1000,
    threads: int | None = None,
    **rules: Any,
) -> Extraction:
    """Write the hypotension cohort, one row an hour, from MIMIC-IV 2.2 or 3.1 as downloaded.

    :param folder: holds ``hosp`` and ``icu``, or their tables, as csv.gz, csv or Parquet.
    :param out: ends in ``.csv``, ``.csv.gz`` or ``.parquet``. A failure leaves an older file as it was.
    :param progress: called with each stage's name and its fraction done, from 0 to 1.
    :param memory_mb: what DuckDB may hold before it spills to the system's temporary folder.
    :param threads: by default one for each core, as far as ``memory_mb`` allows.
    :param rules: fields of ``CohortRules``.
    """
    from rdf_gym.data.mimic import extract

    checked = CohortRules(**rules)
    memory_mb = check_count("memory_mb", memory_mb, 250)
    threads = None if threads is None else check_count("threads", threads)
    report = progress or (lambda stage, fraction: None)
    return extract(Path(folder).expanduser(), out, checked, report, memory_mb, threads)

"""Running the SQL of the MIMIC-IV extraction."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rdf_gym.data import database, icu
from rdf_gym.data.database import Connection
from rdf_gym.data.extraction import Extraction, Progress
from rdf_gym.data.rules import CohortRules
from rdf_gym.data.sieve import sieve

# Each table's module and the columns that the SQL reads. The script of the same name reads it once.
TABLES = {
    "patients": ("hosp", "subject_id anchor_age anchor_year"),
    "icustays": ("icu", "subject_id stay_id intime outtime"),
    "chartevents": ("icu", "stay_id charttime itemid valuenum"),
    "labevents": ("hosp", "subject_id specimen_id charttime itemid value valuenum"),
    "inputevents": ("icu", "stay_id starttime endtime itemid amount amountuom"),
}
VARIABLES = ("map", "gcs", "pf", "creatinine")
SOURCES = ("measured", "forward", "backward", "median")
_FORMATS = {".parquet": "FORMAT parquet", ".csv": "FORMAT csv", ".csv.gz": "FORMAT csv, COMPRESSION gzip"}
# A thread's read buffers cannot spill, so many cores would exhaust a small allowance.
_MB_PER_THREAD = 125
# Roughly how much of a table's time the sieve takes.
_SIEVE_SHARE = 0.875


def extract(
    folder: Path,
    out: str | PathLike,
    rules: CohortRules,
    progress: Progress,
    memory_mb: int,
    threads: int | None,
) -> Extraction:
    """See ``extract_mimic``."""
    target = database.writable(out)
    form = next((form for suffix, form in _FORMATS.items() if target.name.lower().endswith(suffix)), None)
    if form is None:
        raise ValueError(f"out is {target.name!r}; end it with one of {list(_FORMATS)}.")
    paths = _find_tables(folder)
    if target.exists() and any(map(target.samefile, paths.values())):
        raise ValueError(f"out is {target}, one of the tables to read; write the cohort elsewhere.")
    threads = threads or min(os.cpu_count() or 1, memory_mb // _MB_PER_THREAD)
    settings = {"memory_limit": f"{memory_mb}MB", "threads": threads, "preserve_insertion_order": False}
    with database.connect(**settings) as connection:
        connection.execute("SET enable_progress_bar = true")
        for name, value in asdict(rules).items():
            connection.execute(f"SET VARIABLE {name} = ?", [value if name == "fill" else float(value)])
        for name, path in paths.items():
            _check_columns(connection, name, path)

        connection.execute(_script("items"))
        for name in ("patients", "icustays", "chartevents"):
            _read_table(connection, name, paths[name], progress)
        stays_read, removed = _count_removed(connection, rules)
        for name in ("labevents", "inputevents"):
            _read_table(connection, name, paths[name], progress)
        for name in ("measurements", "hours"):
            _run_script(connection, name, "the cohort", partial(progress, name))
        filled = _count_filled(connection)
        query = f"SELECT {', '.join(icu.COHORT_COLUMNS)} FROM scored ORDER BY stay_id, hour"
        connection.execute("SET preserve_insertion_order = true")
        database.write_atomically(connection, query, target, form)
        totals = "SELECT count(*), count(DISTINCT subject_id), sum(n_hours) FROM cohort"
        stays, patients, hours = connection.execute(totals).fetchall()[0]
    return Extraction(target, stays_read, removed, stays, patients, hours, filled)


def _find_tables(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}; pass the one that holds hosp and icu.")
    found = {}
    for name, (module, _) in TABLES.items():
        places = (place / f"{name}{suffix}" for place in (folder / module, folder) for suffix in _FORMATS)
        if path := next(filter(Path.is_file, places), None):
            found[name] = path
    if missing := [f"{module}/{name}" for name, (module, _) in TABLES.items() if name not in found]:
        raise FileNotFoundError(f"{folder} lacks {', '.join(missing)} (as {' or '.join(_FORMATS)}).")
    return found


def _reader(path: Path) -> str:
    """The SQL that reads a file. Text is cast later, and only in the columns that are used."""
    csv = "read_csv({}, header = true, all_varchar = true, quote = '\"', escape = '\"', comment = '', "
    reader = "read_parquet({}, " if database.is_parquet(path) else csv
    return reader.format(database.file_literal(path)) + "hive_partitioning = false)"


def _check_columns(connection: Connection, name: str, path: Path) -> None:
    described = database.run(connection, path.name, f"DESCRIBE FROM {_reader(path)}").fetchall()
    present = {column.lower() for column, *_ in described}
    if missing := [column for column in TABLES[name][1].split() if column not in present]:
        raise ValueError(f"{path.name} lacks the columns {missing}.")


def _read_table(connection: Connection, name: str, path: Path, progress: Progress) -> None:
    items = [
        item for (item,) in connection.execute("SELECT itemid FROM items WHERE source = ?", [name]).fetchall()
    ]
    readable, share = path, 0.0
    progress(name, 0.0)
    with TemporaryDirectory(prefix="rdf-rl-") as folder:
        if items and not database.is_parquet(path):
            readable, share = Path(folder) / "rows.csv", _SIEVE_SHARE
            sieve(path, readable, items, lambda done: progress(name, share * done))
        database.run(connection, path.name, f"CREATE VIEW {name} AS FROM {_reader(readable)}")
        _run_script(connection, name, path.name, lambda done: progress(name, share + (1 - share) * done))


def _script(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


def _run_script(connection: Connection, name: str, subject: str, report: Callable[[float], Any]) -> None:
    done = 0.0
    report(done)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(database.run, connection, subject, _script(name))
        try:
            while wait([job], timeout=0.2).not_done:
                done = max(done, min(connection.query_progress() / 100, 0.99))
                report(done)
        finally:
            # After Ctrl-C or an error in the hook, do not wait for the whole table.
            while not job.done():
                connection.interrupt()
                wait([job], timeout=0.05)
    job.result()
    report(1.0)


def _count_removed(connection: Connection, rules: CohortRules) -> tuple[int, dict[str, int]]:
    counts = "SELECT count(*), count_if(long_enough), count_if(long_enough AND of_age) FROM stays"
    read, long_enough, of_age = (count or 0 for count in connection.execute(counts).fetchall()[0])
    kept = connection.execute("SELECT count(*) FROM cohort").fetchall()[0][0]
    removed = {
        f"shorter than {rules.min_stay_hours:g} hours": read - long_enough,
        f"not aged {rules.min_age:g} to {rules.max_age:g}": long_enough - of_age,
        f"fewer than {rules.min_low_readings} readings of MAP below {rules.low_map:g}": of_age - kept,
    }
    if not kept:
        reasons = "; ".join(f"{rule}: {count:,}" for rule, count in removed.items())
        raise ValueError(f"None of the {read:,} stays is in the cohort ({reasons}).")
    return read, removed


def _count_filled(connection: Connection) -> dict[str, dict[str, int]]:
    filled = {variable: dict.fromkeys(SOURCES, 0) for variable in VARIABLES}
    counts = "SELECT variable::VARCHAR, source::VARCHAR, count(*) FROM filled GROUP BY ALL"
    for variable, source, count in connection.execute(counts).fetchall():
        filled[variable][source] = count
    if missing := [variable for variable in VARIABLES if not filled[variable]["measured"]]:
        raise ValueError(f"No stay of the cohort has a valid measurement of {missing}, so it has no median.")
    return filled

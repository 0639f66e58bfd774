"""Time and peak memory of the MIMIC-IV extraction, beside the same rules in chunked pandas.

    python benchmarks/extraction.py [--rows 40000000] [--format csv.gz] [--folder KEPT]

It generates MIMIC-shaped files, runs each method in a process of its own, and checks that both write
the same table. Pandas reads only the columns that it needs, and parses times only in the rows it keeps.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# The proportions of MIMIC-IV 3.1.
CHART_ROWS_PER_STAY, LAB_SHARE, INPUT_SHARE = 4600, 0.365, 0.025
CHUNK_ROWS = 1_000_000
MAP, GCS, FIO2 = [220052, 225312, 220181], [220739, 223900, 223901], 223835
PO2, SPECIMEN, LAB_FIO2, CREATININE = 50821, 52033, 50816, 50912
FLUIDS = [225158, 225828]
PRESSORS = [221906, 221662, 222315, 221289, 229617, 221749, 229630, 229631, 229632, 229709, 229764]

SETUP = """
CREATE MACRO draw(i, salt) AS (hash(hash(i) // 7, hash(salt)) % 1000003) / 1000003;
CREATE MACRO pick(i, salt, items) AS items[1 + floor(draw(i, salt) * len(items))::INTEGER];
CREATE MACRO admitted(s) AS TIMESTAMP '2150-01-01' + to_seconds((draw(s, 1) * 3e8)::BIGINT);
CREATE MACRO minutes(s) AS 600 + 9000 * draw(s, 2);
CREATE MACRO moment(s, i) AS
    date_trunc('minute', admitted(s) + to_minutes((draw(i, 3) * minutes(s))::BIGINT));
"""
TABLES = {
    "hosp/patients": """SELECT 10000000 + i AS subject_id, 'F' AS gender,
        (18 + 70 * draw(i, 4))::INTEGER AS anchor_age, 2150 AS anchor_year FROM range({stays}) t(i)""",
    "icu/icustays": """SELECT 10000000 + i AS subject_id, 20000000 + i AS hadm_id, 30000000 + i AS stay_id,
        admitted(i) AS intime, admitted(i) + to_minutes(minutes(i)::BIGINT) AS outtime
        FROM range({stays}) t(i)""",
    "icu/chartevents": """SELECT 10000000 + s AS subject_id, 20000000 + s AS hadm_id, 30000000 + s AS stay_id,
        1000 + i // 500 % 90000 AS caregiver_id, moment(s, i // 20) AS charttime, charttime AS storetime,
        itemid,
        CASE WHEN kind > 0.6 THEN pick(i, 8, ['Clear', 'Alert, calm', '2" gauze'])
            ELSE n::VARCHAR END AS value,
        CASE WHEN kind <= 0.6 THEN n END AS valuenum, 'mmHg' AS valueuom, 0 AS warning
        FROM (SELECT i, i * {stays} // {rows} AS s, draw(i, 5) AS kind,
            CASE WHEN kind < 0.022 THEN pick(i, 6, {map}) WHEN kind < 0.037 THEN pick(i, 6, {gcs})
                WHEN kind < 0.04 THEN 223835 ELSE 226000 + (2000 * draw(i, 6))::INTEGER END AS itemid,
            round(CASE WHEN itemid IN {gcs} THEN 3 + draw(i, 7) + (itemid = 223901)::INTEGER
                ELSE 55 + 20 * draw(s, 9) + 30 * draw(i, 7) END)::INTEGER AS n FROM range({rows}) t(i))""",
    "hosp/labevents": """SELECT i AS labevent_id, 10000000 + s AS subject_id, NULL::BIGINT AS hadm_id,
        i // 8 AS specimen_id, itemid, moment(s, i // 8) AS charttime, charttime AS storetime,
        CASE WHEN itemid = 52033 THEN pick(i, 8, ['ART.', 'ART.', 'VEN.']) ELSE n::VARCHAR END AS value,
        CASE WHEN itemid <> 52033 THEN n END AS valuenum, 'mg/dL' AS valueuom, 0.4 AS ref_range_lower,
        1.1 AS ref_range_upper, 'ROUTINE' AS priority,
        CASE WHEN i % 9 = 0 THEN 'See "note", below' END AS comments
        FROM (SELECT i, (i // 8 * 8) * {stays} // {labs} AS s, draw(i // 8, 5) AS kind,
            CASE WHEN kind < 0.04 AND i % 8 < 2 + (kind < 0.01)::INTEGER THEN [50821, 52033, 50816][1 + i % 8]
                WHEN kind > 0.8 AND i % 8 = 0 THEN 50912 ELSE 51000 + i % 500 END AS itemid,
            round(CASE WHEN itemid = 50912 THEN 0.5 + 5 * draw(i, 7) ** 3
                ELSE 50 + 90 * draw(i, 7) END, 1) AS n FROM range({labs}) t(i))""",
    "icu/inputevents": """SELECT 10000000 + s AS subject_id, 20000000 + s AS hadm_id, 30000000 + s AS stay_id,
        moment(s, i) AS starttime, starttime + to_minutes((1 + 300 * draw(i, 5) ** 3)::BIGINT) AS endtime,
        CASE WHEN draw(i, 4) < 0.3 THEN pick(i, 6, {given}) ELSE 225798 END AS itemid,
        500 * draw(i, 7) AS amount, 'ml' AS amountuom, i AS orderid, '01-Drips' AS ordercategoryname,
        'FinishedRunning' AS statusdescription
        FROM (SELECT i, i * {stays} // {inputs} AS s FROM range({inputs}) t(i))""",
}


def generate(folder: Path, rows: int, suffix: str) -> None:
    import duckdb

    sizes = {
        "stays": rows // CHART_ROWS_PER_STAY,
        "labs": int(rows * LAB_SHARE),
        "inputs": int(rows * INPUT_SHARE),
    }
    with duckdb.connect() as connection:
        connection.execute(SETUP)
        for name, query in TABLES.items():
            path = folder / f"{name}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            text = query.format(rows=rows, map=MAP, gcs=GCS, given=4 * FLUIDS + PRESSORS, **sizes)
            connection.execute(f"COPY ({text}) TO ?", [str(path)])


def with_duckdb(folder: Path, suffix: str, out: Path) -> None:
    from rdf_gym import extract_mimic

    extract_mimic(folder, out)


def with_pandas(folder: Path, suffix: str, out: Path) -> None:
    import numpy as np
    import pandas as pd

    hour = pd.Timedelta(hours=1)

    def read(name: str, columns: str, items: list[int] | None = None) -> pd.DataFrame:
        types = {"value": object, "amountuom": object}
        with pd.read_csv(
            folder / f"{name}.{suffix}", usecols=columns.split(), dtype=types, chunksize=CHUNK_ROWS
        ) as chunks:
            table = pd.concat(chunk[chunk.itemid.isin(items)] if items else chunk for chunk in chunks)
        times = [column for column in table if column.endswith("time")]
        return table.assign(**{column: pd.to_datetime(table[column], format="ISO8601") for column in times})

    def percent(values: pd.Series) -> pd.Series:
        return values.where(values.between(21, 100), (100 * values).where(values.between(0.21, 1)))

    def hourly(rows: pd.DataFrame, how: str) -> pd.Series:
        rows = rows.dropna(subset="valuenum").join(stays[["intime"]], on="stay_id", how="inner")
        rows = rows.sort_values(["charttime", "valuenum"]) if how == "last" else rows
        return rows.groupby(
            ["stay_id", ((rows.charttime - rows.intime) // hour).rename("hour")]
        ).valuenum.agg(how)

    stays = read("icu/icustays", "subject_id stay_id intime outtime")
    stays = stays.merge(read("hosp/patients", "subject_id anchor_age anchor_year")).set_index("stay_id")
    age = stays.anchor_age + stays.intime.dt.year - stays.anchor_year
    owners, stays = stays.subject_id, stays[(stays.outtime - stays.intime >= 24 * hour) & age.between(18, 80)]
    stays = stays.assign(end=np.minimum(stays.outtime, stays.intime + 72 * hour))

    chart = read("icu/chartevents", "stay_id charttime itemid valuenum", [*MAP, *GCS, FIO2])
    pressures = chart[chart.itemid.isin(MAP) & chart.valuenum.between(0, 300, "neither")]
    low = pressures[pressures.valuenum < 65].join(stays, on="stay_id", how="inner")
    counts = low[low.charttime.between(low.intime, low.end, "left")].groupby("stay_id").size()
    stays = stays.loc[counts.index[counts >= 7]]
    grid = stays.index.repeat((stays.end - stays.intime) // hour).to_frame(index=False)
    grid = pd.MultiIndex.from_frame(grid.assign(hour=grid.groupby("stay_id").cumcount()))

    parts = chart[chart.itemid.isin(GCS) & chart.stay_id.isin(stays.index)]
    parts = parts.groupby(["stay_id", "charttime", "itemid"]).valuenum.max().unstack()
    gcs = parts.groupby("stay_id").ffill().sum(axis=1, skipna=False).rename("valuenum").reset_index()

    columns = "subject_id specimen_id charttime itemid value valuenum"
    labs = read("hosp/labevents", columns, [PO2, SPECIMEN, LAB_FIO2, CREATININE])
    labs = labs.merge(stays.subject_id.reset_index())
    arterial = labs.specimen_id[(labs.itemid == SPECIMEN) & (labs.value == "ART.")]
    gases = labs[(labs.itemid == PO2) & labs.specimen_id.isin(arterial)].sort_values("charttime")
    charted = chart[chart.itemid == FIO2].join(owners, on="stay_id")
    charted = charted.assign(fio2=percent(charted.valuenum))[["subject_id", "charttime", "fio2"]].dropna()
    charted = charted.sort_values(["charttime", "fio2"])
    gases = pd.merge_asof(gases, charted, on="charttime", by="subject_id", tolerance=4 * hour)
    own = percent(labs[labs.itemid == LAB_FIO2].groupby("specimen_id").valuenum.max())
    gases["valuenum"] *= 100 / gases.specimen_id.map(own).fillna(gases.fio2)
    creatinine = labs[(labs.itemid == CREATININE) & labs.valuenum.between(0, 150, "right")]

    sources = {
        "map": (pressures, "mean"),
        "gcs": (gcs, "last"),
        "pf": (gases, "last"),
        "creatinine": (creatinine, "last"),
    }
    seen = pd.DataFrame({name: hourly(*source).reindex(grid).round(9) for name, source in sources.items()})
    table = seen.groupby("stay_id").ffill().groupby("stay_id").bfill().fillna(seen.median())

    given = read("icu/inputevents", "stay_id starttime endtime itemid amount amountuom", FLUIDS + PRESSORS)
    given = given[given.amount > 0].join(stays.intime, on="stay_id", how="inner").reset_index(drop=True)
    given["hour"] = (given.starttime - given.intime) // hour
    ml = (given.amount * np.where(given.amountuom == "L", 1000, 1)).round()
    boluses = given[given.itemid.isin(FLUIDS) & (ml >= 250) & (given.endtime - given.starttime <= hour)]
    drips = given[given.itemid.isin(PRESSORS)]
    drips = drips.loc[drips.index.repeat(np.ceil((drips.endtime - drips.intime) / hour - drips.hour).clip(1))]
    drips = drips.assign(hour=drips.hour.to_numpy() + drips.groupby(level=0).cumcount().to_numpy())
    for name, rows in (("vaso", drips), ("bolus", boluses)):
        table[name] = grid.isin(pd.MultiIndex.from_frame(rows[["stay_id", "hour"]])).astype(int)
    kidneys = (table.creatinine > 1.9).astype(int) + (table.creatinine > 4.9)
    table["state"] = 12 * (table.pf < 200) + 6 * (table["map"] < 70) + 3 * (table.gcs < 12) + kidneys
    table["action"] = 2 * table.vaso + table.bolus
    table = table.reset_index()
    table.insert(1, "subject_id", table.stay_id.map(owners))
    table.to_csv(out, index=False)


METHODS = {"duckdb": with_duckdb, "pandas": with_pandas}


def run_job(job: str, folder: Path, options: argparse.Namespace) -> None:
    """Do one job in this process, imports included, and print what it cost."""
    began = time.perf_counter()
    if job == "generate":
        generate(folder, options.rows, options.format)
    else:
        METHODS[job](folder, options.format, folder / f"{job}.csv")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": time.perf_counter() - began, "cpu": time.process_time(), "peak": peak}))


def compare(folder: Path, options: argparse.Namespace) -> None:
    def cost(job: str) -> dict[str, float]:
        arguments = [
            f"--job={job}",
            f"--folder={folder}",
            f"--rows={options.rows}",
            f"--format={options.format}",
        ]
        return json.loads(subprocess.check_output([sys.executable, __file__, *arguments]).splitlines()[-1])

    folder = folder / f"{options.rows}-{options.format}"
    if not (folder / "complete").exists():
        print("Generating the files...", flush=True)
        cost("generate")
        (folder / "complete").touch()
    costs = {method: cost(method) for method in METHODS}

    # A child's peak starts from its parent's size, so pandas is loaded only now.
    import pandas as pd

    ours, theirs = (pd.read_csv(folder / f"{method}.csv") for method in METHODS)
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=0, atol=1e-6)
    print(f"{options.rows:,} chart rows as {options.format}; both give the same {len(ours):,} hours")
    print(f"{'':8}{'seconds':>10}{'CPU s':>10}{'peak MB':>10}")
    for method, used in costs.items():
        print(f"{method:8}{used['seconds']:>10.1f}{used['cpu']:>10.1f}{used['peak'] / 1e6:>10.0f}")
    print(f"speed-up {costs['pandas']['seconds'] / costs['duckdb']['seconds']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=40_000_000, help="chart rows, at least 100000")
    parser.add_argument("--format", choices=("csv.gz", "csv"), default="csv.gz")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    parser.add_argument("--job", choices=("generate", *METHODS), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rows < 100_000:
        parser.error("--rows must be at least 100000, or the cohort may be empty")
    if options.job:
        run_job(options.job, options.folder, options)
    elif options.folder:
        compare(options.folder, options)
    else:
        with TemporaryDirectory() as folder:
            compare(Path(folder), options)


if __name__ == "__main__":
    main()

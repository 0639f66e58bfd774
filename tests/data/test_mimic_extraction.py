import gzip
from functools import partial

import numpy as np
import pandas as pd
import pytest
from mimic_files import (
    CREATININE,
    CUFF,
    EYE,
    FIO2,
    MOTOR,
    NOREPINEPHRINE,
    SALINE,
    STAY,
    SUBJECT,
    VERBAL,
    Hospital,
)

from rdf_gym import Trajectories, extract_mimic
from rdf_gym.data import sieve

SECRETS = (STAY, SUBJECT, "2150-03", "Smith")


@pytest.fixture
def hospital():
    return Hospital()


@pytest.fixture
def extract(hospital, tmp_path):
    def run(**options):
        report = extract_mimic(hospital.write(tmp_path), tmp_path / "cohort.csv", **options)
        return pd.read_csv(report.path), report

    return run


@pytest.fixture
def folder(hospital, tmp_path):
    return hospital.write(tmp_path / "it's mimic [3.1]")


def test_the_open_demo_gives_the_expected_cohort(open_demo, tmp_path):
    report = extract_mimic(open_demo[0], tmp_path / "cohort.csv")
    pd.testing.assert_frame_equal(pd.read_csv(report.path), pd.read_csv(open_demo[1]), rtol=0, atol=1e-6)
    assert (report.stays_read, *report.removed.values()) == (140, 23, 19, 53)
    assert (report.stays, report.patients, report.hours) == (45, 36, 2732)
    assert len(Trajectories.from_table(open_demo[1])) == 2732 - 45


def test_each_rule_removes_its_stays(hospital, extract):
    kept = {
        1: {"hours": 24},
        2: {"age": 18},
        3: {"age": 80},
        4: {"age": 16, "anchor_year": 2148},
        5: {"hours": 99},
    }
    short = {6: {"hours": 23.99}, 7: {"hours": None}}
    aged = {8: {"age": 17}, 9: {"age": 79, "anchor_year": 2148}, 10: {"age": 91}}
    steady = {11: {"low": 6}, 12: {"low": 6, "hours": 99}}
    for stay, details in (kept | short | aged | steady).items():
        hospital.admit(stay, stay, **details)
    hospital.admit(13, SUBJECT, start=500, hours=25.9)
    for hours, item, value in [(-1, CUFF, 50), (30, CUFF, 50), (1, CUFF, 65), (1, CUFF, 0), (1, 224322, 50)]:
        hospital.chart(hours, item, value, stay=11)
    hospital.chart(72, CUFF, 50, stay=12)
    table, report = extract()
    assert table.groupby("stay_id").size().to_dict() == {1: 24, 2: 30, 3: 30, 4: 30, 5: 72, 13: 25, STAY: 30}
    assert (report.stays_read, *report.removed.values(), report.patients) == (14, 2, 3, 2, 6)
    assert "3 removed: not aged 18 to 80" in str(report)
    assert not [secret for secret in SECRETS if str(secret) in f"{report} {report!r}"]


def test_pressure_is_the_mean_of_valid_readings_in_the_elapsed_hour(hospital, extract):
    for hours, item, value in [(1, 220052, 60), (1, 225312, 90), (1.99, CUFF, 60), (2, CUFF, 69.9)]:
        hospital.chart(hours, item, value)
    for hours, item, value in [
        (1, CUFF, -27),
        (1, CUFF, 300),
        (1, CUFF, None),
        (1, 224322, 99),
        (-0.5, CUFF, 99),
    ]:
        hospital.chart(hours, item, value)
    table, _ = extract()
    assert table["map"][:3].tolist() == [60, 70, 69.9]
    assert table.state[:3].tolist() == [6, 0, 6]


def test_gcs_carries_its_parts_and_scores_intubation_as_one(hospital, extract):
    hospital.rows["chartevents"] = [row for row in hospital.rows["chartevents"] if row["itemid"] != MOTOR]
    hospital.chart(-9, MOTOR, 5)
    hospital.chart(2.1, VERBAL, 3)
    hospital.chart(2.5, VERBAL, 1, text="No Response-ETT")
    hospital.chart(20, EYE, 1)
    hospital.chart(22, VERBAL, 5)
    hospital.chart(22, MOTOR, 6)
    table, _ = extract()
    assert table.gcs[[0, 2, 19, 20, 22]].tolist() == [14, 10, 10, 7, 12]
    assert (table.state[[0, 2, 22]] - 6).tolist() == [0, 3, 0]


def test_the_ratio_needs_arterial_blood_and_a_valid_fio2(hospital, extract):
    hospital.admit(2, SUBJECT, start=-5, hours=4.9)
    hospital.chart(-1, FIO2, 80, stay=2)
    hospital.gas(1, 80)  # FiO2 from the stay before
    hospital.gas(2, 70, fio2=0.35)  # the specimen's own comes first, as a fraction
    hospital.gas(3, 40, fio2=50, kind="VEN.")
    hospital.gas(4, 40, fio2=50, kind=None)
    hospital.gas(5, 90)  # no FiO2 in four hours, which is not room air
    hospital.chart(6, FIO2, 0.4)
    hospital.chart(7, FIO2, 4)  # litres a minute
    hospital.chart(8, 220224, 55)  # a charted copy
    hospital.gas(10, 100, fio2=20)  # an invalid FiO2 gives way to one exactly four hours old
    hospital.gas(11, 60)
    hospital.chart(11.1, FIO2, 100)  # too late
    table, report = extract()
    assert table.pf[:12].tolist() == [300, 100, *[200] * 8, 250, 250]
    assert (table.state[:3] // 12).tolist() == [0, 1, 0]
    assert report.filled["pf"]["measured"] == 4


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_creatinine_is_the_last_in_serum_in_every_format(hospital, tmp_path, suffix):
    for hours, value in [
        (1.1, 9),
        (1.5, 1.9),
        (2, 1.91),
        (3, 4.9),
        (4, 5),
        (5, 151),
        (5, 0),
        (-1, 8),
        (30, 8),
    ]:
        hospital.lab(hours, CREATININE, value)
    for item in (52024, 51081, 51082):
        hospital.lab(6, item, 1.0)
    hospital.chart(6, 220615, 1.0)
    hospital.lab(6, CREATININE, 1.0, subject=5)
    report = extract_mimic(hospital.write(tmp_path, suffix), tmp_path / f"cohort.{suffix}")
    logs = Trajectories.from_mimic(report.path)
    assert (logs.observation[:8] % 3).tolist() == [0, 0, 1, 1, 2, 2, 2, 2]
    assert report.filled["creatinine"] == {"measured": 5, "forward": 25, "backward": 0, "median": 0}


def test_vasopressors_count_in_every_hour_that_they_overlap(hospital, extract):
    hospital.give(-3, 2, NOREPINEPHRINE, 1, "mg")
    hospital.give(-3, 0, NOREPINEPHRINE, 1, "mg")
    hospital.give(3.9, 4.1, 222315, 1, "units")
    drugs = (221289, 221662, 221749, 229630, 229631, 229632, 229617, 229709, 229764)
    for hour, item in enumerate(drugs, 10):
        hospital.give(hour, hour + 1 / 60, item, 0.1, "mg")
    for item, amount in [(221653, 1), (221986, 1), (229789, 1), (NOREPINEPHRINE, 0), (NOREPINEPHRINE, -1)]:
        hospital.give(6, 8, item, amount, "mg")
    hospital.give(29.5, 200, NOREPINEPHRINE, 1, "mg")
    table, _ = extract()
    assert np.flatnonzero(table.action == 2).tolist() == [0, 1, 3, 4, *range(10, 19), 29]


def test_a_bolus_is_large_quick_and_crystalloid(hospital, extract):
    hospital.give(1.5, 2.5, SALINE, 249.99999)
    hospital.give(3, 3 + 1 / 60, 225828, 0.5, "L")
    hospital.give(3, 4, NOREPINEPHRINE, 1, "mg")
    hospital.give(5, 5 + 1 / 60, SALINE, 100)  # an antibiotic's diluent
    hospital.give(6, 7.1, SALINE, 1000)  # an infusion
    hospital.give(-0.2, 0.3, SALINE, 500)
    for item in (220864, 225168, 226364):  # albumin, blood, a total from theatre
        hospital.give(9, 9.5, item, 500)
    table, _ = extract()
    assert table.action[table.action > 0].to_dict() == {1: 1, 3: 3}


@pytest.mark.parametrize(("fill", "early", "backward"), [("both", 7.0, 4), ("forward", 3.0, 0)])
def test_gaps_are_filled_and_counted(hospital, extract, fill, early, backward):
    hospital.admit(1, 1)
    hospital.admit(2, 2)
    hospital.lab(4, CREATININE, 7, subject=1)
    hospital.lab(9, CREATININE, 3, subject=1)
    table, report = extract(fill=fill)
    assert table.creatinine.tolist() == [early] * 4 + [7] * 5 + [3] * 21 + [3] * 30 + [1] * 30
    counts = {"measured": 3, "forward": 53, "backward": backward, "median": 34 - backward}
    assert report.filled["creatinine"] == counts


def test_thresholds_are_options(hospital, extract):
    hospital.admit(1, 1, hours=12, age=85, low=2)
    hospital.give(1, 3, SALINE, 100)
    cohort = {"min_stay_hours": 12, "max_age": 90, "min_low_readings": 2, "window_hours": 20}
    levels = {"pf_threshold": 301, "map_threshold": 60, "gcs_threshold": 16, "creatinine_high": 0.5}
    table, _ = extract(**cohort, **levels, bolus_ml=100, bolus_minutes=120)
    assert (len(table), set(table.state), table.bolus.sum()) == (32, {16}, 1)


def test_a_step_pairs_an_hour_with_the_next_hours_action(hospital, tmp_path):
    hospital.chart(1, CUFF, 80)
    hospital.chart(2, MOTOR, 1)
    hospital.give(1, 2, NOREPINEPHRINE, 1, "mg")
    hospital.admit(1, SUBJECT, start=100, low=0)
    for item, value in [(EYE, 1), (VERBAL, 1), (MOTOR, 5), (CUFF, 90)]:
        hospital.chart(100, item, value, stay=1)
    logs = Trajectories.from_mimic(hospital.write(tmp_path), min_low_readings=0)
    acute, coma = logs.subgroup("acute hypotension"), logs.subgroup("coma")
    assert (len(logs), logs.n_patients, logs.terminated.any(), logs.synthetic) == (58, 1, False, False)
    assert (acute.observation[:3].tolist(), acute.next_observation[:2].tolist()) == ([6, 0, 3], [0, 3])
    assert acute.action[:2].tolist() == [2, 0]
    assert acute.reward_bases[:3].tolist() == [[50, 60], [60, 60], [60, 50]]
    assert (coma.n_episodes, coma.observation[0], coma.preference.tolist()) == (1, 3, [0.25, 0.75])


def test_a_saved_cohort_is_checked(extract, refused):
    table, _ = extract()
    clean = Trajectories.from_table(table)
    assert np.array_equal(Trajectories.from_table(table[::-1].rename(columns=str.upper)).step, clean.step)
    for broken, cause in [
        (table.drop(index=5), "step 5"),
        (table[1:], "step 0"),
        (table.drop(columns="gcs"), "gcs"),
    ]:
        with refused(cause, SECRETS):
            Trajectories.from_table(broken)


def test_progress_rises_to_one_in_each_stage(extract):
    stages = {}
    extract(progress=lambda stage, done: stages.setdefault(stage, []).append(done))
    assert len(stages) == 7
    assert all(seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1) for seen in stages.values())


def test_an_interruption_leaves_the_older_file(folder, tmp_path):
    def interrupt(stage, done):
        if stage == "hours":
            raise KeyboardInterrupt

    out = tmp_path / "cohort.csv"
    out.write_text("older")
    with pytest.raises(KeyboardInterrupt):
        extract_mimic(folder, out, progress=interrupt)
    assert (out.read_text(), set(tmp_path.iterdir())) == ("older", {folder, out})


@pytest.mark.parametrize(
    ("table", "old", "new", "cause"),
    [
        ("icu/chartevents", "valuenum", "other", r"chartevents.csv lacks the columns \['valuenum'\]"),
        ("icu/chartevents", ",,60\n", ",,Smith\n", "column 'valuenum': a value does not suit"),
        ("icu/chartevents", ",220181,", ",Smith,", "column 'itemid': a value does not suit"),
        ("icu/icustays", "2150-03-01", "Smith", "column 'intime'"),
        ("hosp/patients", "subject_id,anchor_age,anchor_year\n", "", "lacks the columns"),
        ("hosp/patients", ",50,2150\n", f",50,2150\n{SUBJECT},51,2150\n", "repeated"),
        ("hosp/labevents", ",50912,2150", ",51082,2150", r"measurement of \['creatinine'\]"),
        ("hosp/patients", ",50,", ",90,", "None of the 1 stays .* not aged 18 to 80: 1"),
    ],
)
def test_faults_are_named_without_their_rows(folder, tmp_path, refused, table, old, new, cause):
    path = folder / f"{table}.csv"
    path.write_text(path.read_text().replace(old, new))
    with refused(cause, SECRETS):
        extract_mimic(folder, tmp_path / "cohort.csv")
    assert not (tmp_path / "cohort.csv").exists()


def test_bad_requests_are_refused_before_any_reading(folder, tmp_path):
    run = partial(extract_mimic, folder, progress=lambda *_: pytest.fail("reading began"))
    with pytest.raises(ValueError, match="end it with"):
        run(tmp_path / "cohort.xlsx")
    with pytest.raises(ValueError, match="one of the tables"):
        run(folder / "icu" / "icustays.csv")
    with pytest.raises(ValueError, match="max_age"):
        run(tmp_path / "cohort.csv", max_age=10)
    with pytest.raises(FileNotFoundError, match="create it first"):
        run(tmp_path / "absent" / "cohort.csv")
    (folder / "hosp" / "labevents.csv").unlink()
    with pytest.raises(FileNotFoundError, match="lacks hosp/labevents"):
        run(tmp_path / "cohort.csv")


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_the_sieve_follows_quotes_across_blocks(tmp_path, monkeypatch, block):
    rows = [
        '1,5,"a,""\n2,5,b"\r\n',
        '2,6,"x\n3,5,y"\n',
        '3,6,2" gauze\n',
        '4,"5",3" tape\n',
        "\n",
        "5,55,5\n",
        "6,5,",
    ]
    (tmp_path / "in.csv").write_bytes(("a,ItemID,c\n" + "".join(rows)).encode())
    monkeypatch.setattr(sieve, "BLOCK_BYTES", block)
    sieve.sieve(tmp_path / "in.csv", tmp_path / "out.csv", [5], lambda done: None)
    assert (tmp_path / "out.csv").read_bytes().decode() == f"a,ItemID,c\n{rows[0]}{rows[3]}{rows[6]}\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b"itemid,b\n" + b"1,Smith\n" * 99)[:-9], "cut short"),
        (gzip.compress(b"itemid,b\n1,2\n1,Smith,3\n1,2\n"), "row 3 has another number of cells"),
        (gzip.compress(b'itemid,b\n1,"Smith\n1,2\n'), "row 2 never closes"),
    ],
    ids=["truncated", "ragged", "unclosed"],
)
def test_a_damaged_download_is_refused(tmp_path, refused, data, cause):
    (tmp_path / "in.csv.gz").write_bytes(data)
    with refused(cause, SECRETS):
        sieve.sieve(tmp_path / "in.csv.gz", tmp_path / "out.csv", [5], lambda done: None)


@pytest.mark.parametrize("table", ["hosp/patients", "icu/icustays"])
def test_a_truncated_small_table_is_refused(hospital, tmp_path, refused, table):
    for stay in range(300):
        hospital.admit(stay, stay, low=0)
    path = hospital.write(tmp_path, "csv.gz") / f"{table}.csv.gz"
    text = gzip.decompress(path.read_bytes())
    stored = gzip.compress(text, compresslevel=0)
    path.write_bytes(stored[: stored.index(b"\n", len(stored) // 2) + 1])
    with refused("cut short", SECRETS):
        extract_mimic(tmp_path, tmp_path / "cohort.csv")

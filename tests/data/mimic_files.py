"""Invented files in the shape of MIMIC-IV. Times are given in hours after admission."""

from datetime import datetime, timedelta

import duckdb
import pandas as pd

ADMISSION = datetime(2150, 3, 1, 10, 20, 30)
STAY, SUBJECT = 39999901, 19999901
CUFF, EYE, VERBAL, MOTOR, FIO2 = 220181, 220739, 223900, 223901, 223835
CREATININE, SALINE, NOREPINEPHRINE = 50912, 225158, 221906


def at(hours):
    return None if hours is None else str(ADMISSION + timedelta(hours=hours))


class Hospital:
    """Starts with one stay of 30 hours that is just in the cohort and has every variable at hour 0."""

    def __init__(self):
        self.rows = {name: [] for name in ("patients", "icustays", "chartevents", "labevents", "inputevents")}
        self.admit(STAY, SUBJECT)
        for item, score in ((EYE, 4), (VERBAL, 5), (MOTOR, 6)):
            self.chart(0, item, score)
        self.gas(0, 150, fio2=50)
        self.lab(0, CREATININE, 1.0)

    def admit(self, stay, subject, hours=30, age=50, anchor_year=2150, low=7, start=0):
        if all(row["subject_id"] != subject for row in self.rows["patients"]):
            self.rows["patients"].append(
                {"subject_id": subject, "anchor_age": age, "anchor_year": anchor_year}
            )
        outtime = None if hours is None else at(start + hours)
        self.rows["icustays"].append(
            {"subject_id": subject, "stay_id": stay, "intime": at(start), "outtime": outtime}
        )
        for _ in range(low):
            self.chart(start, CUFF, 60, stay)

    def chart(self, hours, item, number, stay=STAY, text=None):
        row = {"stay_id": stay, "caregiver_id": 7, "charttime": at(hours), "storetime": at(hours + 5)}
        self.rows["chartevents"].append(row | {"itemid": item, "value": text, "valuenum": number})

    def lab(self, hours, item, number, specimen=None, text="___", subject=SUBJECT):
        row = {
            "subject_id": subject,
            "hadm_id": None,
            "specimen_id": specimen or 10**7 + len(self.rows["labevents"]),
        }
        row |= {"itemid": item, "charttime": at(hours), "value": text, "valuenum": number}
        self.rows["labevents"].append(row | {"comments": 'He said "see, below"\n1,2,50912,3'})

    def gas(self, hours, po2, fio2=None, kind="ART."):
        specimen = 1 + len(self.rows["labevents"])
        self.lab(hours, 50821, po2, specimen)
        if kind:
            self.lab(hours, 52033, None, specimen, kind)
        if fio2:
            self.lab(hours, 50816, fio2, specimen)

    def give(self, start, end, item, amount, unit="ml"):
        row = {"stay_id": STAY, "starttime": at(start), "endtime": at(end), "itemid": item}
        self.rows["inputevents"].append(row | {"amount": amount, "amountuom": unit, "rate": None})

    def write(self, folder, suffix="csv"):
        self.give(0, 1, 225798, 1, "dose")
        for name, rows in self.rows.items():
            path = folder / ("hosp" if name in ("patients", "labevents") else "icu") / f"{name}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            table = pd.DataFrame(rows[::-1])
            if suffix == "parquet":
                times = {column: "datetime64[us]" for column in table if column.endswith("time")}
                numbers = {"valuenum": "float32"} if "valuenum" in table else {}
                duckdb.from_df(table.astype(times | numbers)).write_parquet(str(path))
            else:
                table.to_csv(path, index=False)
        return folder

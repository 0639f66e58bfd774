"""The options of the MIMIC-IV extraction."""

from dataclasses import dataclass, fields
from typing import Literal

from rdf_gym.checks import check_count, check_number

MAX_WINDOW_HOURS = 8760


@dataclass(frozen=True)
class CohortRules:
    """Who is in the cohort and how its hours are scored. The defaults follow Sharma et al., section 8.

    :param min_stay_hours: shorter stays are removed.
    :param min_age: in the year of admission to the ICU; included, as is ``max_age``.
    :param window_hours: only this much of a stay is used.
    :param min_low_readings: how many readings of MAP in the window must be below ``low_map`` (mmHg).
    :param pf_threshold: oxygenation is low below this PaO2 / FiO2.
    :param map_threshold: MAP is low below this hourly mean.
    :param gcs_threshold: GCS is low below this sum.
    :param creatinine_high: creatinine (mg/dL) is high above this; likewise ``creatinine_very_high``.
    :param fio2_hours: how long a charted FiO2 stays valid.
    :param bolus_ml: a bolus is at least this much fluid, given within ``bolus_minutes``.
    :param fill: ``"both"`` fills gaps forward and then backward, which shows early hours a later
        measurement; ``"forward"`` does not. What remains takes the cohort's median.
    """

    min_stay_hours: float = 24
    min_age: float = 18
    max_age: float = 80
    window_hours: int = 72
    low_map: float = 65
    min_low_readings: int = 7
    pf_threshold: float = 200
    map_threshold: float = 70
    gcs_threshold: float = 12
    creatinine_high: float = 1.9
    creatinine_very_high: float = 4.9
    fio2_hours: float = 4
    bolus_ml: float = 250
    bolus_minutes: float = 60
    fill: Literal["both", "forward"] = "both"

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is float:
                check_number(field.name, getattr(self, field.name))
        check_number("min_stay_hours", self.min_stay_hours, 2)
        check_number("max_age", self.max_age, self.min_age)
        check_number("creatinine_very_high", self.creatinine_very_high, self.creatinine_high)
        check_count("window_hours", self.window_hours, 2, MAX_WINDOW_HOURS)
        check_count("min_low_readings", self.min_low_readings, 0)
        if self.fill not in ("both", "forward"):
            raise ValueError(f"fill is {self.fill!r}; pass 'both' or 'forward'.")

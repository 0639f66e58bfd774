-- One value for each stay, variable and hour in which that variable was measured.
CREATE TYPE variable_name AS ENUM ('map', 'gcs', 'pf', 'creatinine');
CREATE TABLE readings (stay_id BIGINT, variable variable_name, charttime TIMESTAMP, number DOUBLE);

INSERT INTO readings
SELECT stay_id, 'map', charttime, number
FROM pressures
SEMI JOIN cohort USING (stay_id);

-- An intubated patient keeps the verbal score of 1 that was charted.
INSERT INTO readings
WITH assessments AS (
    SELECT stay_id, charttime,
        max(number) FILTER (meaning = 'eye' AND number BETWEEN 1 AND 4) AS eye,
        max(number) FILTER (meaning = 'verbal' AND number BETWEEN 1 AND 5) AS verbal,
        max(number) FILTER (meaning = 'motor' AND number BETWEEN 1 AND 6) AS motor
    FROM chart
    SEMI JOIN cohort USING (stay_id)
    WHERE meaning IN ('eye', 'verbal', 'motor')
    GROUP BY stay_id, charttime
)
SELECT stay_id, 'gcs', charttime,
    last_value(eye IGNORE NULLS) OVER so_far
    + last_value(verbal IGNORE NULLS) OVER so_far
    + last_value(motor IGNORE NULLS) OVER so_far
FROM assessments
WHERE coalesce(eye, verbal, motor) IS NOT NULL
WINDOW so_far AS (PARTITION BY stay_id ORDER BY charttime);

-- Without a known FiO2 there is no ratio: room air is not assumed.
INSERT INTO readings
WITH gases AS (
    SELECT stay_id, subject_id,
        max(charttime) FILTER (meaning = 'po2') AS charttime,
        max(number) FILTER (meaning = 'po2' AND number > 0) AS pao2,
        max(fio2_percent(number)) FILTER (meaning = 'fio2') AS fio2
    FROM labs
    WHERE specimen_id IS NOT NULL
    GROUP BY stay_id, subject_id, specimen_id
    HAVING bool_or(arterial) AND pao2 IS NOT NULL
),
charted AS (
    SELECT subject_id, charttime, max(fio2_percent(number)) AS fio2
    FROM chart
    WHERE meaning = 'fio2' AND fio2_percent(number) IS NOT NULL
    GROUP BY subject_id, charttime
)
SELECT gases.stay_id, 'pf', gases.charttime, 100 * pao2 / coalesce(
    gases.fio2,
    CASE WHEN epoch(gases.charttime - charted.charttime) <= 3600 * getvariable('fio2_hours') THEN charted.fio2 END
)
FROM gases
ASOF LEFT JOIN charted ON gases.subject_id = charted.subject_id AND gases.charttime >= charted.charttime;

INSERT INTO readings
SELECT stay_id, 'creatinine', charttime, number
FROM labs
WHERE meaning = 'creatinine' AND number > 0 AND number <= 150;

CREATE TABLE observed AS
SELECT stay_id, variable, hour_of(charttime, intime) AS hour,
    -- Of two last values at one time the larger wins, so that the order of the rows cannot matter.
    round(CASE WHEN variable = 'map' THEN avg(number) ELSE max((charttime, number))[2] END, 9) AS number
FROM readings
JOIN cohort USING (stay_id)
WHERE number IS NOT NULL AND charttime >= intime AND hour_of(charttime, intime) < n_hours
GROUP BY stay_id, variable, hour;

DROP TABLE readings;
DROP TABLE chart;

-- The one pass over the largest table. Rows before admission stay, for GCS and FiO2 to carry in.
CREATE TABLE chart AS
WITH wanted AS (
    SELECT stay_id::BIGINT AS stay_id, charttime::TIMESTAMP AS charttime, meaning,
        measured(valuenum) AS number
    FROM chartevents
    JOIN items ON items.itemid = chartevents.itemid::INTEGER AND source = 'chartevents'
)
SELECT stay_id, subject_id, charttime, meaning, number
FROM wanted
JOIN stays USING (stay_id)
-- FiO2 charted just before a transfer still holds after it, so every stay's is kept.
WHERE number IS NOT NULL AND (meaning = 'fio2' OR (long_enough AND of_age AND charttime < window_end));

CREATE VIEW pressures AS
SELECT stay_id, charttime, number
FROM chart
WHERE meaning = 'map' AND number > 0 AND number < 300;

CREATE TABLE cohort AS
WITH low AS (
    SELECT stay_id, count(*) AS readings
    FROM pressures
    JOIN stays USING (stay_id)
    WHERE number < getvariable('low_map') AND charttime >= intime
    GROUP BY stay_id
)
SELECT stay_id, subject_id, intime, window_end, n_hours
FROM stays
LEFT JOIN low USING (stay_id)
WHERE long_enough AND of_age AND coalesce(readings, 0) >= getvariable('min_low_readings');

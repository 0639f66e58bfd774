CREATE TYPE source_name AS ENUM ('measured', 'forward', 'backward', 'median');

CREATE TABLE filled AS
WITH medians AS (
    SELECT variable, median(number) AS middle FROM observed GROUP BY variable
),
firsts AS (
    SELECT stay_id, variable, arg_min(number, hour) AS later
    FROM observed
    WHERE getvariable('fill') = 'both'
    GROUP BY stay_id, variable
),
grid AS (
    SELECT stay_id, hour, variable, middle
    FROM (SELECT stay_id, unnest(range(n_hours))::INTEGER AS hour FROM cohort), medians
)
SELECT grid.stay_id, grid.hour, grid.variable, coalesce(latest.number, later, middle) AS number,
    CASE
        WHEN latest.hour = grid.hour THEN 'measured'
        WHEN latest.hour IS NOT NULL THEN 'forward'
        WHEN later IS NOT NULL THEN 'backward'
        ELSE 'median'
    END::source_name AS source
FROM grid
ASOF LEFT JOIN observed AS latest
    ON grid.stay_id = latest.stay_id AND grid.variable = latest.variable AND grid.hour >= latest.hour
LEFT JOIN firsts ON grid.stay_id = firsts.stay_id AND grid.variable = firsts.variable;

CREATE TABLE scored AS
WITH wide AS (
    SELECT stay_id, hour,
        max(number) FILTER (variable = 'map') AS map,
        max(number) FILTER (variable = 'gcs') AS gcs,
        max(number) FILTER (variable = 'pf') AS pf,
        max(number) FILTER (variable = 'creatinine') AS creatinine
    FROM filled
    GROUP BY stay_id, hour
)
SELECT stay_id, subject_id, hour, map, gcs, pf, creatinine,
    coalesce(treatments.vaso, 0) AS vaso,
    coalesce(treatments.bolus, 0) AS bolus,
    12 * (pf < getvariable('pf_threshold'))::INTEGER
    + 6 * (map < getvariable('map_threshold'))::INTEGER
    + 3 * (gcs < getvariable('gcs_threshold'))::INTEGER
    + (creatinine > getvariable('creatinine_high'))::INTEGER
    + (creatinine > getvariable('creatinine_very_high'))::INTEGER AS state,
    coalesce(2 * treatments.vaso + treatments.bolus, 0) AS action
FROM wide
JOIN cohort USING (stay_id)
LEFT JOIN treatments USING (stay_id, hour);

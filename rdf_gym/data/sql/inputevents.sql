CREATE TABLE treatments AS
WITH wanted AS (
    SELECT stay_id::BIGINT AS stay_id, starttime::TIMESTAMP AS starttime, endtime::TIMESTAMP AS endtime,
        meaning = 'fluid' AS is_fluid, amount::DOUBLE AS amount,
        CASE lower(amountuom::VARCHAR) WHEN 'ml' THEN 1 WHEN 'cm3' THEN 1 WHEN 'l' THEN 1000 END AS ml_per_unit
    FROM inputevents
    JOIN items ON items.itemid = inputevents.itemid::INTEGER AND source = 'inputevents'
),
spans AS (
    SELECT stay_id, is_fluid, n_hours, hour_of(starttime, intime) AS first_hour,
        -- A bolus counts in the hour that it starts. An infusion that stops on the hour misses the next.
        CASE WHEN is_fluid THEN first_hour
            ELSE greatest(first_hour, hour_of(endtime - INTERVAL 1 MICROSECOND, intime))
        END AS last_hour
    FROM wanted
    JOIN cohort USING (stay_id)
    WHERE starttime IS NOT NULL AND amount > 0 AND (
        NOT is_fluid OR (
            round(amount * ml_per_unit) >= getvariable('bolus_ml')
            AND epoch(endtime - starttime) <= 60 * getvariable('bolus_minutes')
        )
    )
)
SELECT stay_id, hour, bool_or(NOT is_fluid)::INTEGER AS vaso, bool_or(is_fluid)::INTEGER AS bolus
FROM (SELECT *, unnest(range(greatest(first_hour, 0), least(last_hour + 1, n_hours))) AS hour FROM spans)
GROUP BY stay_id, hour;

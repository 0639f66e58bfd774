CREATE TABLE stays AS
WITH typed AS (
    SELECT DISTINCT
        stay_id::BIGINT AS stay_id,
        subject_id::BIGINT AS subject_id,
        intime::TIMESTAMP AS intime,
        outtime::TIMESTAMP AS outtime
    FROM icustays
)
SELECT
    stay_id,
    subject_id,
    intime,
    least(outtime, intime + to_hours(getvariable('window_hours')::INTEGER)) AS window_end,
    least(getvariable('window_hours'), floor(epoch(outtime - intime) / 3600))::INTEGER AS n_hours,
    -- A stay without an end, or without a patient, fails its rule.
    coalesce(epoch(outtime - intime) >= 3600 * getvariable('min_stay_hours'), false) AS long_enough,
    coalesce(year(intime) - birth_year BETWEEN getvariable('min_age') AND getvariable('max_age'), false) AS of_age
FROM typed
LEFT JOIN births USING (subject_id);

SELECT error('Repeated identifier') FROM stays GROUP BY stay_id HAVING count(*) > 1;

-- Elapsed time, not boundaries of the clock: hour h is [h, h + 1) after admission.
CREATE MACRO hour_of(moment, intime) AS floor(epoch(moment - intime) / 3600)::INTEGER;

-- Rounding undoes float32 storage, which would lift a creatinine of 4.9 over its threshold.
CREATE MACRO measured(number) AS round(number::DOUBLE, 4);

-- FiO2 is entered as a fraction or in percent. What lies between is probably litres a minute.
CREATE MACRO fio2_percent(number) AS CASE
    WHEN number BETWEEN 0.21 AND 1 THEN round(100 * number, 2)
    WHEN number BETWEEN 21 AND 100 THEN number
END;

-- Laboratory rows name no stay, and often no admission, so they are matched by patient and time.
CREATE TABLE labs AS
WITH wanted AS (
    SELECT subject_id::BIGINT AS subject_id, specimen_id::BIGINT AS specimen_id,
        charttime::TIMESTAMP AS charttime, itemid::INTEGER AS itemid, measured(valuenum) AS number,
        itemid::INTEGER = 52033 AND value::VARCHAR = 'ART.' AS arterial
    FROM labevents
    WHERE itemid::INTEGER IN (
        50821,  -- PO2, of any kind of blood
        52033,  -- the kind of blood in the specimen
        50816,  -- FiO2
        50912   -- creatinine in serum
    )
)
SELECT stay_id, subject_id, specimen_id, charttime, itemid, number, arterial
FROM wanted
JOIN cohort USING (subject_id)
-- A specimen's kind and FiO2 count whatever time they bear.
WHERE itemid IN (52033, 50816) OR (charttime >= intime AND charttime < window_end);

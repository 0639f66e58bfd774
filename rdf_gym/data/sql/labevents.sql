-- Laboratory rows name no stay, and often no admission, so they are matched by patient and time.
CREATE TABLE labs AS
WITH wanted AS (
    SELECT subject_id::BIGINT AS subject_id, specimen_id::BIGINT AS specimen_id,
        charttime::TIMESTAMP AS charttime, meaning, measured(valuenum) AS number,
        meaning = 'specimen' AND value::VARCHAR = 'ART.' AS arterial
    FROM labevents
    JOIN items ON items.itemid = labevents.itemid::INTEGER AND source = 'labevents'
)
SELECT stay_id, subject_id, specimen_id, charttime, meaning, number, arterial
FROM wanted
JOIN cohort USING (subject_id)
-- A specimen's kind and FiO2 count whatever time they bear.
WHERE meaning IN ('specimen', 'fio2') OR (charttime >= intime AND charttime < window_end);

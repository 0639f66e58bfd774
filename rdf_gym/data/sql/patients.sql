-- Dates are shifted for each patient; the anchor gives the age in one shifted year.
CREATE TABLE births AS
SELECT DISTINCT subject_id::BIGINT AS subject_id, anchor_year::INTEGER - anchor_age::INTEGER AS birth_year
FROM patients;

SELECT error('Repeated identifier') FROM births GROUP BY subject_id HAVING count(*) > 1;

-- Items are chosen by id: labels mislead, as with the "Creatinine, Serum" that is filed under urine.
CREATE TYPE meaning_name AS ENUM (
    'map', 'eye', 'verbal', 'motor', 'fio2', 'po2', 'specimen', 'creatinine', 'fluid', 'vasopressor'
);
CREATE TABLE items (source VARCHAR, meaning meaning_name, itemid INTEGER);

INSERT INTO items VALUES
    ('chartevents', 'map', 220052),          -- arterial line
    ('chartevents', 'map', 225312),          -- arterial line
    ('chartevents', 'map', 220181),          -- cuff
    ('chartevents', 'eye', 220739),
    ('chartevents', 'verbal', 223900),
    ('chartevents', 'motor', 223901),
    ('chartevents', 'fio2', 223835),
    ('labevents', 'po2', 50821),             -- of any kind of blood
    ('labevents', 'specimen', 52033),        -- the kind of blood
    ('labevents', 'fio2', 50816),
    ('labevents', 'creatinine', 50912),
    ('inputevents', 'fluid', 225158),        -- saline
    ('inputevents', 'fluid', 225828),        -- lactated Ringer's
    ('inputevents', 'vasopressor', 221906),  -- norepinephrine
    ('inputevents', 'vasopressor', 221662),  -- dopamine
    ('inputevents', 'vasopressor', 222315),  -- vasopressin
    ('inputevents', 'vasopressor', 221289),  -- epinephrine
    ('inputevents', 'vasopressor', 229617),  -- epinephrine, pushed
    ('inputevents', 'vasopressor', 221749),  -- phenylephrine, and its three variants
    ('inputevents', 'vasopressor', 229630),
    ('inputevents', 'vasopressor', 229631),
    ('inputevents', 'vasopressor', 229632),
    ('inputevents', 'vasopressor', 229709),  -- angiotensin II
    ('inputevents', 'vasopressor', 229764);  -- angiotensin II

"""The store's tables, as the steps that take an empty file to the current format.

The facts are:

- `meaning`: the step, phase, time zone and unit of the readings.
- `clock`: the state of the `FeedClock`.
- `arrived`: the Unix time at which a post last brought a real reading for the clock's last hour.
- `posts`: how many posts have been stored, which numbers the next.
- `model`: the digest of the model file that last served.
- `watched`, `webhook`: the files that have been read, and the alerts that have been delivered.
"""

# A slot is one row, so that a step of 10,000 sensors is one write and a day is 288 reads.
_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE sensors (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE readings (
    slot INTEGER PRIMARY KEY,
    present INTEGER NOT NULL,
    floats BLOB NOT NULL  -- little-endian float32 by position; NaN, or cut short, where missing
);
CREATE TABLE forecasts (slot INTEGER PRIMARY KEY, arrow BLOB NOT NULL);
CREATE TABLE alerts (
    sensor TEXT, kind TEXT, raised INTEGER, expected INTEGER, probability REAL,
    started INTEGER, latest INTEGER, ended INTEGER,
    PRIMARY KEY (sensor, kind, raised)
);
CREATE INDEX alerts_by_end ON alerts (ended);
"""

_FORMAT_2 = """
-- Laid out like the readings: when in its slot each was stamped, and which post brought it.
CREATE TABLE seconds (slot INTEGER PRIMARY KEY, present INTEGER NOT NULL, floats BLOB NOT NULL);
CREATE TABLE origins (slot INTEGER PRIMARY KEY, present INTEGER NOT NULL, floats BLOB NOT NULL);

-- The rows of a `Known` from each source, in the order in which they last changed.
CREATE TABLE known (source TEXT NOT NULL UNIQUE, arrow BLOB NOT NULL);

ALTER TABLE alerts ADD COLUMN seen INTEGER;
UPDATE alerts SET seen = latest WHERE started IS NOT NULL;

ALTER TABLE forecasts ADD COLUMN kept_until INTEGER;
UPDATE forecasts SET kept_until = slot + 86400 / (
    SELECT json_extract(json, '$.step') FROM facts WHERE name = 'meaning'
);
CREATE INDEX forecasts_by_term ON forecasts (kept_until);

UPDATE facts SET name = 'clock', json = '{"now": ' || json || ', "reached": ' || json || '}'
WHERE name = 'now';
"""

MIGRATIONS = (_FORMAT_1, _FORMAT_2)
FORMAT = len(MIGRATIONS)

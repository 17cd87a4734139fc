-- Version 2.

-- Keys that are accepted as soon as they come.
CREATE TABLE expected (
    id TEXT PRIMARY KEY,
    fingerprint BLOB NOT NULL
) STRICT, WITHOUT ROWID;

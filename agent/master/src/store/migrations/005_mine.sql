-- Version 5.

-- The mine. An entry is MessagePack, in the form in which its minion sent it.
CREATE TABLE mine (
    minion TEXT NOT NULL,
    name TEXT NOT NULL,
    entry BLOB NOT NULL,
    PRIMARY KEY (minion, name)
) STRICT;
CREATE INDEX mine_by_name ON mine (name, minion);

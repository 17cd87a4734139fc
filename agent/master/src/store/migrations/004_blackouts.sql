-- Version 4.

-- The blackout in each minion's last pillar that rendered, as a MessagePack map.
CREATE TABLE blackouts (
    id TEXT PRIMARY KEY,
    policy BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- Version 1. Times are microseconds since 1970; values are MessagePack.

CREATE TABLE master (
    store_id BLOB NOT NULL,
    -- When the master last ran, which is when the minions connected to it were last seen.
    alive INTEGER NOT NULL
) STRICT;

CREATE TABLE keys (
    id TEXT NOT NULL,
    key BLOB NOT NULL,
    state INTEGER NOT NULL,
    -- The last job number given to this key.
    epoch INTEGER NOT NULL,
    count INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    address TEXT,
    version TEXT NOT NULL,
    target TEXT NOT NULL,
    -- Why its connection ended; 0 while it has one.
    cause INTEGER NOT NULL,
    PRIMARY KEY (id, key)
) STRICT, WITHOUT ROWID;

-- Apart from the keys, whose rows change with every job.
CREATE TABLE grains (
    id TEXT PRIMARY KEY,
    grains BLOB NOT NULL
) STRICT;

CREATE TABLE jobs (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Shared by the batches of one Salt job, and by the functions of a compound command.
    jid TEXT NOT NULL,
    -- Empty for a job that is known only from a result that a minion brought.
    function TEXT NOT NULL,
    created INTEGER NOT NULL,
    lapses INTEGER NOT NULL,
    origin BLOB,
    details BLOB NOT NULL,
    call BLOB NOT NULL
) STRICT;
CREATE INDEX jobs_by_jid ON jobs (jid);

-- A job's minions that have no outcome yet. The last three are null until it is sent.
CREATE TABLE runs (
    job INTEGER NOT NULL,
    minion TEXT NOT NULL,
    epoch INTEGER,
    count INTEGER,
    boot BLOB,
    PRIMARY KEY (job, minion)
) STRICT, WITHOUT ROWID;

CREATE TABLE results (
    arrival INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER NOT NULL,
    minion TEXT NOT NULL,
    status INTEGER NOT NULL,
    retcode INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (job, minion)
) STRICT;
CREATE INDEX results_in_order ON results (job);

-- Long bodies on their way in, so that they take no memory. Emptied at each start.
CREATE TABLE chunks (
    peer INTEGER NOT NULL,
    start INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (peer, start)
) STRICT;

-- The rest is the bridge's, and empty without one. A Salt master is named by its address.

-- One row: a second copy of the secret that the keys below were derived from.
CREATE TABLE salt_bridge (
    secret BLOB NOT NULL
) STRICT;

CREATE TABLE salt_keys (
    id TEXT NOT NULL,
    key BLOB NOT NULL,
    identity BLOB NOT NULL,
    PRIMARY KEY (id, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE salt_masters (
    master TEXT PRIMARY KEY,
    pin TEXT,
    seen BLOB
) STRICT;

CREATE TABLE salt_accepted (
    id TEXT NOT NULL,
    key BLOB NOT NULL,
    master TEXT NOT NULL,
    PRIMARY KEY (id, key, master)
) STRICT, WITHOUT ROWID;

-- A command from Salt is a job for each of its functions: those from `first` to before `past`.
CREATE TABLE salt_jobs (
    job INTEGER PRIMARY KEY,
    master TEXT NOT NULL,
    first INTEGER NOT NULL,
    past INTEGER NOT NULL,
    -- What its return must repeat. Only on the first.
    receipt BLOB
) STRICT;

-- The results that Salt has yet to get.
CREATE TABLE salt_debts (
    minion TEXT NOT NULL,
    job INTEGER NOT NULL,
    PRIMARY KEY (minion, job)
) STRICT, WITHOUT ROWID;
CREATE INDEX salt_debts_by_job ON salt_debts (job);

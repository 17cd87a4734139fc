-- Version 8: the record, which outlives the job history.

CREATE TABLE absences (
    minion TEXT NOT NULL,
    ended INTEGER NOT NULL,
    began INTEGER NOT NULL,
    -- Why the connection ended, as the master saw it.
    cause INTEGER NOT NULL,
    -- The minion's own account: why it left, and what kept it away.
    departure INTEGER NOT NULL,
    obstacle INTEGER NOT NULL,
    PRIMARY KEY (minion, ended)
) STRICT, WITHOUT ROWID;

-- How many absences each minion has lost to its bound, and when it last lost one.
CREATE TABLE dropped_absences (
    minion TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    time INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Each minion's last highstate that ran its states.
CREATE TABLE highstates (
    minion TEXT PRIMARY KEY,
    time INTEGER NOT NULL,
    jid TEXT NOT NULL,
    is_test INTEGER NOT NULL,
    -- How many states it had, and how many of them failed, changed something, or would have.
    states INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    would_change INTEGER NOT NULL,
    -- A list of three lists, with the ids of those states. It may lack some, or be no bytes at all.
    names BLOB NOT NULL,
    -- A map of those states as the minion returned them. The same goes for it.
    details BLOB NOT NULL
) STRICT;

-- A later highstate that ran none, as when the tree does not render.
CREATE TABLE highstate_errors (
    minion TEXT PRIMARY KEY,
    time INTEGER NOT NULL,
    jid TEXT NOT NULL,
    error TEXT NOT NULL
) STRICT;

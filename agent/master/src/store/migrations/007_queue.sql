-- Version 7.

-- The jobs that run one after another on each minion. Every rollout is among them.
CREATE TABLE queued (
    job INTEGER PRIMARY KEY
) STRICT;
-- Earlier versions kept no such mark, but only a queued job is likely to wait for over a minute.
INSERT INTO queued
SELECT place FROM jobs WHERE place IN (SELECT job FROM runs) AND lapses - created > 60000000;

CREATE TABLE rollouts (
    job INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL,
    -- In milliseconds.
    batch_wait INTEGER NOT NULL,
    max_failures INTEGER,
    -- When it gives up on the minions that have not started, even if they are connected.
    ends INTEGER NOT NULL,
    -- 0 while it runs, 1 when it is paused, and 2 when its failures have stopped it.
    state INTEGER NOT NULL,
    -- Those that count towards `max_failures`.
    failures INTEGER NOT NULL,
    -- When a minion last finished, which is when the latest wait between batches began.
    last_finish INTEGER NOT NULL
) STRICT;

-- The minions that went away with a rollout's job, and have been counted as failures.
CREATE TABLE lost_runs (
    job INTEGER NOT NULL,
    minion TEXT NOT NULL,
    PRIMARY KEY (job, minion)
) STRICT, WITHOUT ROWID;

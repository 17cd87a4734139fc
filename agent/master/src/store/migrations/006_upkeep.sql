-- Version 6.

-- It counts the commits. The file `store.db.mark` repeats it, so that lost ones are noticed.
ALTER TABLE master ADD COLUMN commits INTEGER NOT NULL DEFAULT 0;

-- These two find what the history gives up next.
CREATE INDEX jobs_by_age ON jobs (lapses);
CREATE INDEX long_results ON results (arrival) WHERE length(body) > 1024;

-- The blackout in the last pillar from that Salt master, as a MessagePack map. It is empty if there
-- was none, and null until a pillar has come.
ALTER TABLE salt_accepted ADD COLUMN blackout BLOB;
UPDATE salt_accepted
SET blackout = coalesce((SELECT policy FROM blackouts WHERE blackouts.id = salt_accepted.id), x'');

-- Tries in a row that were lost or broke off, with no checkpoint between them.
ALTER TABLE jobs RENAME COLUMN lost_leases TO faults;

-- A job's place in the queue. After a fault it lies ahead, and the job waits until then.
ALTER TABLE jobs ADD COLUMN due_at TEXT NOT NULL DEFAULT '';
UPDATE jobs SET due_at = submitted_at;
CREATE INDEX jobs_in_line ON jobs (due_at, seq) WHERE status = 'queued';

-- False once an old job's log and conversation have been removed.
ALTER TABLE jobs ADD COLUMN has_history INTEGER NOT NULL DEFAULT 1;
CREATE INDEX jobs_with_history ON jobs (ended_at)
WHERE has_history AND status IN ('done', 'failed', 'cancelled');

-- The snapshots that jobs name.
CREATE VIEW snapshots (job, store, tree, is_exposed) AS
SELECT job, sources ->> '$.base.store', sources ->> '$.base.tree', 0 FROM inputs
UNION ALL
SELECT job, sources ->> '$.holdout.store', sources ->> '$.holdout.tree', 0 FROM inputs
UNION ALL
SELECT job, sources ->> '$.exposed.store', sources ->> '$.exposed.tree', 1 FROM inputs;
CREATE INDEX inputs_by_base ON inputs (sources ->> '$.base.store');
CREATE INDEX inputs_by_holdout ON inputs (sources ->> '$.holdout.store');
CREATE INDEX inputs_by_exposed ON inputs (sources ->> '$.exposed.store');

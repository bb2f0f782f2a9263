-- The job that this one was made from, and how.
ALTER TABLE jobs ADD COLUMN follows INTEGER REFERENCES jobs;
ALTER TABLE jobs ADD COLUMN relation TEXT CHECK (relation IN ('retry', 'revision', 'rebase', 'after'));
-- Equal for requests that ask for the same revision or rebase.
ALTER TABLE jobs ADD COLUMN wish TEXT;
CREATE INDEX jobs_by_follows ON jobs (follows) WHERE follows IS NOT NULL;
CREATE INDEX jobs_by_wish ON jobs (wish) WHERE wish IS NOT NULL;

-- The job whose result is this one's base, and whether that is still to come.
ALTER TABLE jobs ADD COLUMN builds_on INTEGER REFERENCES jobs;
ALTER TABLE jobs ADD COLUMN is_waiting INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_waiting ON jobs (builds_on) WHERE is_waiting;

-- The branch that has commit_id.
ALTER TABLE jobs ADD COLUMN branch TEXT NOT NULL DEFAULT '';
UPDATE jobs SET branch = 'agentloop/' || id WHERE commit_id != '';
CREATE INDEX jobs_by_branch ON jobs (branch) WHERE branch != '';

-- An attempt is a row of its own, which workers lease and people do not see. Until its job has
-- ended, that job is spread: it is never leased, and its state follows from its attempts.
ALTER TABLE jobs ADD COLUMN attempt_of INTEGER REFERENCES jobs;
ALTER TABLE jobs ADD COLUMN is_spread INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_attempt ON jobs (attempt_of) WHERE attempt_of IS NOT NULL;

DROP TRIGGER count_new_job;
DROP TRIGGER count_changed_job;
CREATE TRIGGER count_new_job AFTER INSERT ON jobs WHEN NEW.attempt_of IS NULL
BEGIN UPDATE status_counts SET jobs = jobs + 1 WHERE status = NEW.status; END;
CREATE TRIGGER count_changed_job AFTER UPDATE OF status ON jobs WHEN NEW.attempt_of IS NULL
BEGIN UPDATE status_counts SET jobs = jobs + (status = NEW.status) - (status = OLD.status); END;

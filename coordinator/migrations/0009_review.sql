-- A NEEDS_REVIEW that a person has accepted is done. SQLite's manual gives this way to change a
-- CHECK without copying the table.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema
SET sql = replace(
    sql,
    'CHECK ((status = ''done'') = (outcome IS ''PASSED''))',
    'CHECK ((status = ''done'') = (outcome IS ''PASSED'') OR outcome IS ''NEEDS_REVIEW'')'
)
WHERE name = 'jobs';
PRAGMA writable_schema = RESET;

-- A person has dealt with the job as it stands.
ALTER TABLE jobs ADD COLUMN is_seen INTEGER NOT NULL DEFAULT 0;
UPDATE jobs SET is_seen = 1
WHERE branch IN (SELECT branch FROM publications)
   OR seq IN (SELECT follows FROM jobs WHERE relation != 'after');
CREATE TRIGGER resumed_job_is_unseen AFTER UPDATE OF status ON jobs
WHEN NEW.is_seen AND NEW.status = 'queued'
BEGIN UPDATE jobs SET is_seen = 0 WHERE seq = NEW.seq; END;

ALTER TABLE jobs ADD COLUMN is_called_off INTEGER
AS (status = 'cancelled' OR cleared IS 'discarded');
-- Good work comes back for review when what was to take its place has been called off.
CREATE TRIGGER called_off_job_gives_place_back AFTER UPDATE OF status, cleared ON jobs
WHEN NEW.relation != 'after' AND NEW.attempt_of IS NULL AND NEW.is_called_off > OLD.is_called_off
BEGIN
    UPDATE jobs SET is_seen = 0
    WHERE seq = NEW.follows AND outcome IN ('PASSED', 'NEEDS_REVIEW') AND NOT EXISTS (
        SELECT 1 FROM jobs WHERE follows = NEW.follows AND relation != 'after'
                             AND attempt_of IS NULL AND NOT is_called_off);
END;

-- What the job needs a person for, if anything.
ALTER TABLE jobs ADD COLUMN attention TEXT AS (CASE
    WHEN attempt_of IS NOT NULL OR trial_run IS NOT NULL THEN NULL
    WHEN is_seen OR NOT has_history OR cleared IS 'discarded' THEN NULL
    WHEN status = 'done' OR (status = 'needs_human' AND outcome = 'NEEDS_REVIEW') THEN 'review'
    WHEN status IN ('failed', 'needs_human', 'held') THEN 'stopped'
END);
CREATE INDEX jobs_by_attention ON jobs (attention, seq) WHERE attention IS NOT NULL;

-- A search reads this in place of the far larger table.
CREATE INDEX jobs_by_words ON jobs (seq, lower(id || ' ' || goal)) WHERE attempt_of IS NULL;

-- Rises with each new answer. Of the old ones, only those that came after the job's end count.
ALTER TABLE questions ADD COLUMN answer_number INTEGER NOT NULL DEFAULT 0;
UPDATE questions SET answer_number = 1 WHERE EXISTS (
    SELECT 1 FROM events JOIN jobs ON seq = events.job
    WHERE events.job = questions.job AND kind = 'ANSWERED' AND at > ended_at
      AND message GLOB 'question ' || question_id || ':*'
);
CREATE INDEX questions_open ON questions (job)
WHERE human_answer IS NULL AND (sensitive OR advisor_answer IS NULL);

-- All of which `detail` is a part, deflated.
ALTER TABLE events ADD COLUMN whole_lines INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN whole BLOB;

-- Browsers that are signed in, by the hash of their secrets, and that of the token that let them in.
CREATE TABLE sessions (
    secret_hash TEXT PRIMARY KEY,
    token_hash  TEXT NOT NULL,
    expires_at  TEXT NOT NULL
) STRICT, WITHOUT ROWID;

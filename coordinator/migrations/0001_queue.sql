-- Times are RFC 3339 in UTC with milliseconds, so they sort as text.

CREATE TABLE jobs (
    seq            INTEGER PRIMARY KEY,
    id             TEXT NOT NULL UNIQUE,
    request_key    TEXT NOT NULL,
    submitted_at   TEXT NOT NULL,
    goal           TEXT NOT NULL,
    limits         TEXT NOT NULL,
    needs          TEXT NOT NULL,
    is_repo        INTEGER NOT NULL,
    strategy       INTEGER NOT NULL REFERENCES strategies,
    trial          TEXT,
    trial_run      INTEGER REFERENCES runs,

    status         TEXT NOT NULL DEFAULT 'queued'
                   CHECK (status IN ('queued', 'running', 'held', 'done', 'failed', 'needs_human', 'cancelled')),
    outcome        TEXT,
    reason         TEXT NOT NULL DEFAULT '',
    hold_requested INTEGER NOT NULL DEFAULT 0,
    lost_leases    INTEGER NOT NULL DEFAULT 0,
    ended_at       TEXT,

    -- The latest lease. It stays after it ends, so that a repeated last call is recognised.
    lease_token    TEXT UNIQUE,
    worker_id      TEXT,
    worker_session TEXT,
    worker_name    TEXT,

    progress       TEXT NOT NULL DEFAULT '{}',

    -- Above zero while the result file or the branch lags behind this row.
    unpublished    INTEGER NOT NULL DEFAULT 0,
    commit_id      TEXT NOT NULL DEFAULT '',
    delivered      INTEGER NOT NULL DEFAULT 0,
    delivery_error TEXT NOT NULL DEFAULT '',
    cleared        TEXT CHECK (cleared IN ('pruned', 'discarded')),

    CHECK ((outcome IS NOT NULL) = (status IN ('done', 'failed', 'needs_human'))),
    CHECK ((status = 'done') = (outcome IS 'PASSED')),
    CHECK ((ended_at IS NOT NULL) = (outcome IS NOT NULL OR status = 'cancelled')),
    CHECK (status != 'running' OR (lease_token IS NOT NULL AND worker_id IS NOT NULL)),
    CHECK (NOT hold_requested OR status = 'running')
) STRICT;
CREATE INDEX jobs_by_status ON jobs (status, seq);
CREATE INDEX jobs_by_run ON jobs (trial_run) WHERE trial_run IS NOT NULL;
CREATE INDEX jobs_to_publish ON jobs (seq) WHERE unpublished > 0;

CREATE TRIGGER final_statuses_stay BEFORE UPDATE OF status, outcome ON jobs
WHEN OLD.status IN ('done', 'failed', 'cancelled')
BEGIN SELECT RAISE(ABORT, 'the job has already ended'); END;

CREATE TRIGGER rounds_never_fall BEFORE UPDATE OF progress ON jobs
WHEN coalesce(NEW.progress ->> 'rounds', 0) < coalesce(OLD.progress ->> 'rounds', 0)
BEGIN SELECT RAISE(ABORT, 'a checkpoint may not go back'); END;

CREATE TABLE status_counts (status TEXT PRIMARY KEY, jobs INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO status_counts VALUES
    ('queued', 0), ('running', 0), ('held', 0), ('done', 0), ('failed', 0), ('needs_human', 0), ('cancelled', 0);
CREATE TRIGGER count_new_job AFTER INSERT ON jobs
BEGIN UPDATE status_counts SET jobs = jobs + 1 WHERE status = NEW.status; END;
CREATE TRIGGER count_changed_job AFTER UPDATE OF status ON jobs
BEGIN UPDATE status_counts SET jobs = jobs + (status = NEW.status) - (status = OLD.status); END;

-- The large parts of a job, kept apart so that lists and state changes do not move them.
CREATE TABLE inputs (
    job          INTEGER PRIMARY KEY REFERENCES jobs,
    spec_id      TEXT NOT NULL,
    spec_json    TEXT NOT NULL,
    sources      TEXT NOT NULL,
    -- The files are on this machine, and the submitter may have the coordinator touch them.
    home_is_here INTEGER NOT NULL,
    traceparent  TEXT NOT NULL
) STRICT;

CREATE TABLE checkpoints (
    job     INTEGER PRIMARY KEY REFERENCES jobs,
    format  INTEGER NOT NULL,
    state   BLOB NOT NULL,
    lessons TEXT NOT NULL
) STRICT;

CREATE TABLE edits (
    job        INTEGER NOT NULL REFERENCES jobs,
    path       TEXT NOT NULL,
    executable INTEGER NOT NULL,
    content    BLOB,
    PRIMARY KEY (job, path)
) STRICT;

-- A row is written before its call is made, with an estimated cost, and corrected when the reply has come.
CREATE TABLE calls (
    job         INTEGER NOT NULL REFERENCES jobs,
    key         TEXT NOT NULL UNIQUE,
    lease_token TEXT NOT NULL,
    worker_id   TEXT NOT NULL,
    day         TEXT NOT NULL,
    model       TEXT NOT NULL,
    settled     INTEGER NOT NULL DEFAULT 0,
    input       INTEGER NOT NULL DEFAULT 0,
    output      INTEGER NOT NULL DEFAULT 0,
    cache_read  INTEGER NOT NULL DEFAULT 0,
    cache_write INTEGER NOT NULL DEFAULT 0,
    cost        REAL CHECK (cost >= 0),
    estimated   INTEGER NOT NULL DEFAULT 1
) STRICT;
CREATE INDEX calls_by_job ON calls (job);
CREATE INDEX calls_unsettled ON calls (day) WHERE NOT settled;

-- The sums of `calls`, so that a cap is tested without reading the day's rows.
CREATE TABLE daily_usage (
    day         TEXT NOT NULL,
    model       TEXT NOT NULL,
    calls       INTEGER NOT NULL DEFAULT 0 CHECK (calls >= 0),
    input       INTEGER NOT NULL DEFAULT 0,
    output      INTEGER NOT NULL DEFAULT 0,
    cache_read  INTEGER NOT NULL DEFAULT 0,
    cache_write INTEGER NOT NULL DEFAULT 0,
    cost        REAL NOT NULL DEFAULT 0,
    unpriced    INTEGER NOT NULL DEFAULT 0,
    estimated   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (day, model)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER sum_reserved_call AFTER INSERT ON calls
BEGIN
    INSERT INTO daily_usage (day, model, calls, cost, unpriced, estimated)
    VALUES (NEW.day, NEW.model, 1, coalesce(NEW.cost, 0), NEW.cost IS NULL, 1)
    ON CONFLICT DO UPDATE SET
        calls = calls + 1, cost = cost + excluded.cost, unpriced = unpriced + excluded.unpriced, estimated = estimated + 1;
END;

CREATE TRIGGER sum_settled_call AFTER UPDATE ON calls
BEGIN
    UPDATE daily_usage SET
        input = input + NEW.input, output = output + NEW.output,
        cache_read = cache_read + NEW.cache_read, cache_write = cache_write + NEW.cache_write,
        cost = cost + coalesce(NEW.cost, 0) - coalesce(OLD.cost, 0),
        unpriced = unpriced + (NEW.cost IS NULL) - (OLD.cost IS NULL),
        estimated = estimated + NEW.estimated - OLD.estimated
    WHERE day = NEW.day AND model = NEW.model;
END;

CREATE TRIGGER sum_refunded_call AFTER DELETE ON calls
BEGIN
    UPDATE daily_usage SET
        calls = calls - 1, cost = cost - coalesce(OLD.cost, 0), unpriced = unpriced - (OLD.cost IS NULL),
        estimated = estimated - 1
    WHERE day = OLD.day AND model = OLD.model;
END;

CREATE TABLE questions (
    job            INTEGER NOT NULL REFERENCES jobs,
    question_id    INTEGER NOT NULL,
    asked_at       TEXT NOT NULL,
    round_number   INTEGER NOT NULL,
    question       TEXT NOT NULL,
    sensitive      INTEGER NOT NULL,
    advisor_answer TEXT,
    human_answer   TEXT,
    -- The answer last seen in pending_questions.json, which tells a new one typed there from a stale one.
    answer_in_file TEXT,
    PRIMARY KEY (job, question_id),
    UNIQUE (job, question)
) STRICT;

CREATE TABLE events (
    sequence INTEGER PRIMARY KEY,
    at       TEXT NOT NULL,
    job      INTEGER REFERENCES jobs,
    kind     TEXT NOT NULL,
    message  TEXT NOT NULL,
    detail   TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX events_by_job ON events (job, sequence);

-- A row stays after its line has left the file, so that a lesson that a person deleted does not come back.
CREATE TABLE lessons (file TEXT NOT NULL, lesson TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (file, lesson)) STRICT;

-- The lessons of jobs that have not been counted yet.
CREATE TABLE exposures (
    job      INTEGER NOT NULL REFERENCES jobs,
    lesson   TEXT NOT NULL,
    exposure TEXT NOT NULL CHECK (exposure IN ('shown', 'with', 'without')),
    PRIMARY KEY (job, lesson)
) STRICT, WITHOUT ROWID;

CREATE TABLE strategies (version INTEGER PRIMARY KEY, content TEXT NOT NULL UNIQUE) STRICT;
INSERT INTO strategies VALUES (1, '{"note": "Built in."}');

CREATE TABLE runs (
    run_id     INTEGER PRIMARY KEY,
    key        TEXT NOT NULL,
    label      TEXT NOT NULL,
    strategy   INTEGER NOT NULL REFERENCES strategies,
    size       INTEGER NOT NULL,
    started_at TEXT NOT NULL
) STRICT;

CREATE TABLE held_out_uses (goal TEXT NOT NULL, request_key TEXT NOT NULL, PRIMARY KEY (goal, request_key)) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
    token_id    TEXT PRIMARY KEY,
    secret_hash TEXT NOT NULL UNIQUE,
    kind        TEXT NOT NULL CHECK (kind IN ('operator', 'invitation', 'worker')),
    name        TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    expires_at  TEXT,
    revoked     INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE workers (worker_id TEXT PRIMARY KEY, info TEXT NOT NULL, last_seen TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Small facts about the service, as JSON.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

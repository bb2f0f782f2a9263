-- A job's conversation, as JSON that only workers read. Rows are only ever added.
CREATE TABLE transcript (
    job   INTEGER NOT NULL REFERENCES jobs,
    place INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (job, place)
) STRICT;

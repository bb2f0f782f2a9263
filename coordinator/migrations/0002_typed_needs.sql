-- A job's needs were a list of phrases, such as `the OS windows`. They become an object.
-- What follows `the label ` is already a JSON string, so it is moved without being decoded.
UPDATE jobs SET needs = json_object(
    'os', (SELECT substr(value, 8) FROM json_each(jobs.needs) WHERE value GLOB 'the OS *'),
    'labels', json('[' || coalesce((
        SELECT group_concat(substr(value, 11), ',' ORDER BY key)
        FROM json_each(jobs.needs) WHERE value GLOB 'the label *'
    ), '') || ']'),
    'sandbox', json(iif('a sandbox' IN (SELECT value FROM json_each(jobs.needs)), 'true', 'false')),
    'python', json(iif('Python' IN (SELECT value FROM json_each(jobs.needs)), 'true', 'false'))
);

-- How the job ended, for an event of the kind ENDED. The job's own row cannot say, because a job
-- that is resumed ends again.
ALTER TABLE events ADD COLUMN outcome TEXT;
UPDATE events SET outcome = substr(message, 1, instr(message, ':') - 1) WHERE kind = 'ENDED';

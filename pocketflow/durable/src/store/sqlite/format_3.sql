-- Turns format version 2 into version 3.

-- The release that wrote version 2 names `lease_token` in every claim and write, and would not keep
-- the columns below. With that column renamed, such a process that has the file open fails instead.
ALTER TABLE runs RENAME COLUMN lease_token TO lease_id;

-- The version of the flow that wrote the piece.
ALTER TABLE pieces ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
UPDATE pieces SET version = ifnull((SELECT version FROM runs JOIN steps ON step = last_step WHERE run = pieces.run), 1);

-- Every driver now takes answers.
ALTER TABLE runs DROP COLUMN by_worker;

-- A run's signals and answers are numbered together. Each has its number, its time, any `once` key
-- and whether its sender could not check it, in `signals` and in the gate that holds it.
ALTER TABLE runs ADD COLUMN last_message INTEGER NOT NULL DEFAULT 0;
ALTER TABLE signals ADD COLUMN number INTEGER NOT NULL DEFAULT 0;
ALTER TABLE signals ADD COLUMN once TEXT;
ALTER TABLE signals ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE gates ADD COLUMN number INTEGER;
ALTER TABLE gates ADD COLUMN sent INTEGER;
ALTER TABLE gates ADD COLUMN once TEXT;
ALTER TABLE gates ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 0;

-- What gates hold is older than what is queued, and was sent before any deadline.
UPDATE signals SET number = signal;
UPDATE gates SET number = rowid - (SELECT max(rowid) + 1 FROM gates),
    sent = ifnull((SELECT min(CAST(updated AS INTEGER), ifnull(due - 1, updated)) FROM runs WHERE run = gates.run), 0)
WHERE answer IS NOT NULL;
UPDATE runs SET last_message = 1 + ifnull((SELECT max(signal) FROM signals WHERE run = runs.run), 0)
WHERE run IN (SELECT run FROM signals UNION SELECT run FROM gates WHERE answer IS NOT NULL);

DROP INDEX signals_by_name;
CREATE INDEX signals_by_name ON signals (run, name, number);

-- The newest messages that will never be used. Each has the name of a `signal`, as JSON, or the
-- `path` of the gate that it answered.
CREATE TABLE set_aside (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    signal TEXT,
    path TEXT,
    sent INTEGER NOT NULL,
    refusal TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (run, number)
) STRICT;

-- The number of the step that took the signal, so that forks from there on have its key. If a run
-- has no signal left, its last step is late enough.
ALTER TABLE deliveries ADD COLUMN step INTEGER;
UPDATE deliveries SET step = (
    SELECT CAST(number AS INTEGER) FROM runs JOIN steps ON step = last_step WHERE run = deliveries.run)
WHERE NOT EXISTS (SELECT 1 FROM signals WHERE run = deliveries.run AND name = deliveries.name)
    AND NOT EXISTS (SELECT 1 FROM gates WHERE run = deliveries.run AND question = deliveries.name AND answer IS NOT NULL);

-- The options that a run was enqueued with, as a JSON object.
ALTER TABLE runs ADD COLUMN options TEXT;
-- Whether its last driver had begun to shut down.
ALTER TABLE runs ADD COLUMN draining INTEGER NOT NULL DEFAULT 0;

-- The id of the run that it is a fork of.
ALTER TABLE runs ADD COLUMN forked_from TEXT;

-- If a run has been trimmed, it has no step before this number.
ALTER TABLE runs ADD COLUMN first_step INTEGER;
-- The number of the step that was in flight. Older rows do not say, and go with the first that does.
ALTER TABLE tape ADD COLUMN step INTEGER;

-- The chunks that trimmed steps have added, and that a run's first step still needs.
CREATE TABLE inherited_chunks (
    run INTEGER NOT NULL,
    chunk INTEGER NOT NULL,
    PRIMARY KEY (run, chunk)
) STRICT, WITHOUT ROWID;

-- What a run has told, in batches, for those who follow it.
CREATE TABLE events (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    step INTEGER NOT NULL,
    lines BLOB NOT NULL,
    UNIQUE (run, number)
) STRICT;

-- How long the step took, in microseconds.
ALTER TABLE steps ADD COLUMN took INTEGER;

-- Every 64th step names its run, so that any step is a few links from one in this index. Links must
-- count down, so that one damaged run cannot stop the migration.
ALTER TABLE steps ADD COLUMN milestone_of INTEGER;
WITH RECURSIVE history (run, step, previous, number) AS (
    SELECT runs.run, step, previous, number FROM runs JOIN steps ON step = last_step WHERE number >= 64
    UNION ALL
    SELECT history.run, steps.step, steps.previous, steps.number
    FROM history JOIN steps ON steps.step = history.previous AND steps.number = history.number - 1
)
UPDATE steps SET milestone_of = history.run FROM history WHERE steps.step = history.step AND history.number % 64 = 0;
CREATE INDEX milestones ON steps (milestone_of, number) WHERE milestone_of IS NOT NULL;

-- It leaves out the runs that have a driver, so that a step need not write it.
CREATE INDEX runs_by_age ON runs (flow, status, updated) WHERE driver IS NULL;
CREATE INDEX gates_by_question ON gates (run, question_id) WHERE awaits = 'answer';

-- Whose turn it is when a worker takes the run. It is empty for a run with no group.
ALTER TABLE runs ADD COLUMN group_name TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_turn ON runs (flow, status, group_name, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX runs_by_group ON runs (flow, group_name) WHERE group_name != '';

-- The use of each limit that processes share. From `review_at` on, a row is checked for whether it can go.
CREATE TABLE limits (
    name TEXT PRIMARY KEY,
    review_at INTEGER NOT NULL,
    state TEXT NOT NULL
) STRICT;
CREATE INDEX limits_by_review ON limits (review_at);

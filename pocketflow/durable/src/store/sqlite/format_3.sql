-- Turns format version 2 into version 3.

-- The release that wrote version 2 names `lease_token` in every claim and write, and would not keep
-- the columns below. With that column renamed, such a process that has the file open fails instead.
ALTER TABLE runs RENAME COLUMN lease_token TO lease_id;

-- The version of the flow that wrote the piece.
ALTER TABLE pieces ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
UPDATE pieces SET version = ifnull((SELECT version FROM runs JOIN steps ON step = last_step WHERE run = pieces.run), 1);

-- Every driver now takes answers.
ALTER TABLE runs DROP COLUMN by_worker;

-- The options that a run was enqueued with, as a JSON object.
ALTER TABLE runs ADD COLUMN options TEXT;
-- Whether its last driver had begun to shut down.
ALTER TABLE runs ADD COLUMN draining INTEGER NOT NULL DEFAULT 0;

-- The rest is reserved, and stays empty in this release.

-- Whose turn it is when a worker takes the run.
ALTER TABLE runs ADD COLUMN group_name TEXT;
-- The number of its oldest step, if earlier ones have been removed.
ALTER TABLE runs ADD COLUMN first_step INTEGER;

-- When its answer or signal was sent.
ALTER TABLE gates ADD COLUMN answered INTEGER;

-- A signal's `once` key, and why it was set aside.
ALTER TABLE signals ADD COLUMN once TEXT;
ALTER TABLE signals ADD COLUMN refusal TEXT;

-- What a run has told, in batches, for those who follow it.
CREATE TABLE events (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    step INTEGER NOT NULL,
    lines BLOB NOT NULL,
    UNIQUE (run, number)
) STRICT;

-- The use of a limit that processes share, as JSON. `group_name` is empty unless each group has its own.
CREATE TABLE limits (
    name TEXT NOT NULL,
    group_name TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (name, group_name)
) STRICT, WITHOUT ROWID;

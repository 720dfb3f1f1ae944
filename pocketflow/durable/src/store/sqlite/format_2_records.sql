-- More of version 2: spending, recordings and graphs.

-- Each is a JSON object from names to numbers, or NULL for none.
ALTER TABLE runs ADD COLUMN spent TEXT;
ALTER TABLE runs ADD COLUMN budget TEXT;

-- What a run has recorded between two of its writes.
CREATE TABLE tape (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    restarts INTEGER NOT NULL,
    lines BLOB NOT NULL
) STRICT;

CREATE INDEX tape_by_run ON tape (run, number);

-- The graph of each flow, from the build that last began to start or drive its runs.
CREATE TABLE flows (
    flow TEXT PRIMARY KEY,
    graph TEXT NOT NULL
) STRICT, WITHOUT ROWID;

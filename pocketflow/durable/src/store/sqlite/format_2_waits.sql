-- More of version 2: waits, the worker's queue, and tags. New times are nanoseconds since 1970.

-- Since when a 'ready' run has been so, or when a 'paused' one is due. While the run has a driver
-- it is NULL, unless an answer has come that the driver does not know of.
ALTER TABLE runs ADD COLUMN ready_at INTEGER;
ALTER TABLE runs ADD COLUMN created INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN updated INTEGER NOT NULL DEFAULT 0;
-- The kind, path and attempts of the error whose text is in `message`.
ALTER TABLE runs ADD COLUMN failure TEXT;
ALTER TABLE runs ADD COLUMN by_worker INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN deaths INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN queued_signals INTEGER NOT NULL DEFAULT 0;

-- The times of steps are in microseconds. They are kept in range, and links must count down, so
-- that one damaged run cannot stop the migration.
UPDATE runs SET (created, updated) = (
    WITH RECURSIVE history (previous, number, time) AS (
        SELECT previous, number, time FROM steps WHERE step = runs.last_step
        UNION ALL
        SELECT steps.previous, steps.number, steps.time
        FROM history JOIN steps ON step = history.previous AND steps.number < history.number
    )
    SELECT ifnull(min(time), 0) * 1000, ifnull(max(time), 0) * 1000
    FROM history WHERE time BETWEEN 0 AND 9000000000000000
);
UPDATE runs SET ready_at = updated WHERE status = 'ready' AND driver IS NULL;

CREATE INDEX runs_by_status ON runs (flow, status);
CREATE INDEX runs_by_readiness ON runs (flow, status, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX runs_without_timer ON runs (flow) WHERE status = 'paused' AND ready_at IS NULL;
CREATE INDEX runs_by_driver ON runs (flow, driver) WHERE driver IS NOT NULL;

-- The version of the flow that wrote the state.
ALTER TABLE steps ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- 'answer', 'signal' or 'time'. The `question` of a signal is its name, as JSON.
ALTER TABLE gates ADD COLUMN awaits TEXT NOT NULL DEFAULT 'answer';
ALTER TABLE gates ADD COLUMN due INTEGER;
ALTER TABLE gates ADD COLUMN expired INTEGER NOT NULL DEFAULT 0;

CREATE INDEX open_timers ON gates (run, due)
    WHERE due IS NOT NULL AND answer IS NULL AND expired = 0;
CREATE INDEX open_signals ON gates (run, question)
    WHERE awaits = 'signal' AND answer IS NULL AND expired = 0;

-- The signals that no gate has taken yet. `name` is JSON, as in `gates`.
CREATE TABLE signals (
    signal INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    name TEXT NOT NULL,
    sent INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    value TEXT NOT NULL
) STRICT;

CREATE INDEX signals_by_name ON signals (run, name);

-- The keys of `once`.
CREATE TABLE deliveries (
    run INTEGER NOT NULL,
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    UNIQUE (run, name, key)
) STRICT;

CREATE TABLE tags (
    run INTEGER NOT NULL,
    flow TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (run, key)
) STRICT;

CREATE INDEX tags_by_value ON tags (flow, key, value, run);

-- A row has the time of the next try and the whole pause before it, or else the failure of the last.
CREATE TABLE tries (
    run INTEGER NOT NULL,
    owner BLOB NOT NULL,
    key BLOB NOT NULL,
    failed INTEGER NOT NULL,
    next_at INTEGER,
    pause INTEGER,
    message TEXT,
    failure TEXT,
    UNIQUE (run, owner, key)
) STRICT;

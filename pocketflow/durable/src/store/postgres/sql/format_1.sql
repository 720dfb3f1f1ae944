-- The tables of format version 1. Every schema begins with these, so they never change.
-- Times are nanoseconds since 1970. In text, NUL is U+0001 "0", and U+0001 is U+0001 "1".

-- The search path skips a schema that the role may not use. Naming it makes that an error.
CREATE TABLE pocketflow.format (version integer NOT NULL);
INSERT INTO pocketflow.format VALUES (1);

-- A store that drives runs. Once it has expired it is never renewed.
CREATE TABLE drivers (
    driver bigint PRIMARY KEY,
    expires timestamptz NOT NULL
);

-- The last batch of writes from each of a store's connections, so that a repeat does nothing.
CREATE TABLE receipts (
    lane bigint PRIMARY KEY,
    batch bigint NOT NULL,
    replies text NOT NULL,
    written timestamptz NOT NULL
) WITH (fillfactor = 10);

-- Names may be longer than an index allows, so the indexes have their digests. `name_key` is of
-- both the flow and the id, so that looking a run up fits no index that begins with the flow.
CREATE TABLE runs (
    run bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    flow_key uuid NOT NULL,
    name_key uuid NOT NULL UNIQUE,
    flow text NOT NULL,
    id text NOT NULL,
    key uuid NOT NULL,
    status text NOT NULL,
    message text,
    failure text,
    last_step bigint NOT NULL,
    driver bigint,
    by_worker boolean NOT NULL DEFAULT false,
    lease_token bigint NOT NULL,
    ready_at bigint,
    created bigint NOT NULL,
    updated bigint NOT NULL,
    deaths integer NOT NULL DEFAULT 0,
    queued_signals integer NOT NULL DEFAULT 0,
    spent text,
    budget text
) WITH (fillfactor = 80);

-- To the planner all indexes of a small table are alike, and it keeps its choice as the table grows.
-- So each index writes `run` in a way of its own, which only the queries that are meant for it use.
CREATE INDEX runs_by_status ON runs (flow_key, status, (run + 0));
CREATE INDEX runs_by_readiness ON runs (flow_key, status, ready_at, run) WHERE ready_at IS NOT NULL;
CREATE INDEX runs_without_timer ON runs (flow_key, (run - 0)) WHERE status = 'paused' AND ready_at IS NULL;
CREATE INDEX runs_by_driver ON runs (flow_key, (run * 1)) WHERE driver IS NOT NULL;

CREATE TABLE steps (
    run bigint,
    number bigint,
    path text NOT NULL,
    action text NOT NULL,
    time bigint NOT NULL,
    stage text NOT NULL,
    version bigint NOT NULL,
    root bytea NOT NULL,
    depth integer NOT NULL,
    next_chunk bigint NOT NULL,
    checksum bigint NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE chunks (
    run bigint,
    number bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE pieces (
    run bigint,
    owner uuid,
    key uuid,
    path text NOT NULL,
    stage text NOT NULL,
    checksum bigint NOT NULL,
    data bytea NOT NULL,
    input bytea NOT NULL,
    PRIMARY KEY (run, owner, key)
);

CREATE TABLE gates (
    run bigint,
    owner uuid,
    key uuid,
    place bigint GENERATED ALWAYS AS IDENTITY,
    question_id text NOT NULL,
    path text NOT NULL,
    awaits text NOT NULL,
    question text NOT NULL,
    due bigint,
    answer text,
    expired boolean NOT NULL,
    PRIMARY KEY (run, owner, key)
);

CREATE TABLE signals (
    run bigint,
    name_key uuid,
    signal bigint GENERATED ALWAYS AS IDENTITY,
    name text NOT NULL,
    sent bigint NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (run, name_key, signal)
);

CREATE TABLE deliveries (
    run bigint,
    delivery_key uuid,
    PRIMARY KEY (run, delivery_key)
);

CREATE TABLE tags (
    run bigint,
    key text,
    value text NOT NULL,
    tag_key uuid NOT NULL,
    PRIMARY KEY (run, key)
);

CREATE INDEX tags_by_value ON tags (tag_key, (run + 0));

CREATE TABLE tries (
    run bigint,
    owner uuid,
    key uuid,
    failed bigint NOT NULL,
    next_at bigint,
    pause bigint,
    message text,
    failure text,
    PRIMARY KEY (run, owner, key)
);

-- What a run has recorded between two of its writes.
CREATE TABLE tape (
    run bigint,
    number bigint,
    restarts boolean NOT NULL,
    lines bytea NOT NULL,
    PRIMARY KEY (run, number)
);

-- The graph of each flow, from the build that last began to start or drive its runs.
CREATE TABLE flows (
    flow_key uuid PRIMARY KEY,
    flow text NOT NULL,
    graph text NOT NULL
);

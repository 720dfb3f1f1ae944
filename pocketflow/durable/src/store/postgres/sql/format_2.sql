-- Turns format version 1 into version 2, but for the new functions.

-- Version 1 had the rules of a run in these. Without them, a process of that release can neither
-- write nor renew its lease.
DO $drop$ DECLARE
    old text := (
        SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = 'pocketflow'::regnamespace AND proname = ANY (string_to_array(
            'abandon apply awaited_signals beyond carry_out carry_out_apart condition count_runs create_run '
            'delete_runs digest direction enrol find free_runs_of glance has_tags history info insert_step '
            'is_alive is_driven is_open is_strict later lock_lane look matches matching matching_timed name_key '
            'not_asked purge put_gate put_marks read_committed read_run read_tape ready_runs refuse refuse_tags '
            'release_run renew renew_lease run_fields save_answer shut_out_driver standing tag_key tags_of '
            'tidy_up time_now unpause write_as_driver write_batch write_from_outside', ' ')));
BEGIN
    IF old IS NOT NULL THEN EXECUTE 'DROP ROUTINE ' || old; END IF;
END $drop$;

-- Every write begins at `receipts`, so one that is under way ends before any table changes.
LOCK TABLE receipts, runs, gates, signals, deliveries;

-- The runs that are already here keep the keys that they have used.
ALTER TABLE runs ADD COLUMN key_scheme integer NOT NULL DEFAULT 2;
ALTER TABLE runs ALTER COLUMN key_scheme SET DEFAULT 3;

-- The version of the flow that wrote the piece.
ALTER TABLE pieces ADD COLUMN version bigint NOT NULL DEFAULT 1;
UPDATE pieces p SET version = s.version FROM runs r, steps s
WHERE r.run = p.run AND s.run = r.run AND s.number = r.last_step AND s.version <> 1;

-- Every driver now takes answers.
ALTER TABLE runs DROP COLUMN by_worker;

-- Each write draws a new `revision` at random. A count would come round again after a failover.
-- `saves` counts the writes of the run's drivers, so that one notices if some of its own are lost.
ALTER TABLE runs ADD COLUMN revision bigint NOT NULL DEFAULT 0, ADD COLUMN saves bigint NOT NULL DEFAULT 0;

-- A writer that keeps losing the race for a run takes the next turn, which others then wait for.
ALTER TABLE runs ADD COLUMN turn_of bigint, ADD COLUMN turn_ends timestamptz;

-- Gates and signals are now numbered within their run, since a sequence can fall behind its rows.
-- Answers are numbered together with signals.
ALTER TABLE gates ALTER COLUMN place DROP IDENTITY;
ALTER TABLE signals ALTER COLUMN signal DROP IDENTITY;
DO $places$ BEGIN
    EXECUTE format('ALTER TABLE runs ADD COLUMN last_place bigint NOT NULL DEFAULT %s',
        coalesce((SELECT max(place) FROM gates), 0));
END $places$;
ALTER TABLE runs ALTER COLUMN last_place SET DEFAULT 0, ADD COLUMN last_message bigint NOT NULL DEFAULT 0;

-- Each signal and answer has its number, its time, any `once` key and whether its sender could not
-- check it, in `signals` and in the gate that holds it.
ALTER TABLE signals ADD COLUMN once text, ADD COLUMN unchecked boolean NOT NULL DEFAULT false;
ALTER TABLE gates ADD COLUMN number bigint, ADD COLUMN sent bigint, ADD COLUMN once text,
    ADD COLUMN unchecked boolean NOT NULL DEFAULT false;

-- What gates hold is older than what is queued, and was sent before any deadline.
UPDATE gates SET number = place - (SELECT max(place) + 1 FROM gates),
    sent = least((SELECT updated FROM runs WHERE run = gates.run), due - 1)
WHERE answer IS NOT NULL;
UPDATE runs SET last_message = 1 + coalesce((SELECT max(signal) FROM signals WHERE run = runs.run), 0)
WHERE run IN (SELECT run FROM signals UNION SELECT run FROM gates WHERE answer IS NOT NULL);

-- The newest messages that will never be used. Each has the name of a `signal`, as JSON, or the
-- `path` of the gate that it answered.
CREATE TABLE set_aside (
    run bigint,
    number bigint,
    signal text,
    path text,
    sent bigint NOT NULL,
    refusal text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (run, number)
);

-- The number of the step that took the signal, so that forks from there on have its key. If a run
-- has no signal left, its last step is late enough.
ALTER TABLE deliveries ADD COLUMN step bigint;
UPDATE deliveries SET step = last_step FROM runs WHERE runs.run = deliveries.run AND queued_signals = 0
    AND NOT EXISTS (SELECT FROM gates WHERE run = runs.run AND awaits = 'signal' AND answer IS NOT NULL);

-- The options that a run was enqueued with, as a JSON object, and whether its last driver had begun to shut down.
ALTER TABLE runs ADD COLUMN options text, ADD COLUMN draining boolean NOT NULL DEFAULT false;

-- The id of the run that it is a fork of.
ALTER TABLE runs ADD COLUMN forked_from text;

-- For the inspector's search. A whole id may be longer than an index allows. As in version 1, each
-- index writes a column in a way of its own, which keeps other queries off it.
CREATE INDEX runs_by_id ON runs ((left(id, 400) COLLATE "C"), (run | 0));

-- If a run has been trimmed, it has no step before this number.
ALTER TABLE runs ADD COLUMN first_step bigint;
-- The number of the step that was in flight. Older rows do not say, and go with the first that does.
ALTER TABLE tape ADD COLUMN step bigint;

-- What a run has told, in batches, for those who follow it.
CREATE TABLE events (
    run bigint,
    number bigint,
    step bigint NOT NULL,
    lines bytea NOT NULL,
    PRIMARY KEY (run, number)
);

-- How long the step took, in microseconds.
ALTER TABLE steps ADD COLUMN took bigint;

-- Whose turn it is when a worker takes a run. It is empty for a run with no group.
ALTER TABLE runs ADD COLUMN group_name text COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX runs_by_turn ON runs (flow_key, status, group_name, (ready_at + 0), run) WHERE ready_at + 0 IS NOT NULL;
CREATE INDEX runs_by_group ON runs (flow_key, group_name, (run / 1)) WHERE group_name <> '';

-- An index of `updated` itself would make every step write to all of the table's indexes.
ALTER TABLE runs ADD COLUMN idle_since bigint GENERATED ALWAYS AS (CASE WHEN driver IS NULL THEN updated END) STORED;
CREATE INDEX runs_by_age ON runs (flow_key, status, idle_since) WHERE idle_since IS NOT NULL;

CREATE INDEX gates_by_question ON gates (question_id) WHERE awaits = 'answer';

-- The use of each limit that processes share. From `review_at` on, a row is checked for whether it
-- can go. `revision` and the turn are as in `runs`.
CREATE TABLE limits (
    name_key uuid PRIMARY KEY,
    name text NOT NULL,
    review_at bigint NOT NULL,
    revision bigint NOT NULL,
    turn_of bigint,
    turn_ends timestamptz,
    state text NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX limits_by_review ON limits (review_at);

-- Whoever could use the store before can use the new tables too.
DO $grants$ DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = 'runs'::regclass
    LOOP
        EXECUTE format('GRANT %s ON set_aside, events, limits TO %s', granted.privilege_type, granted.grantee);
    END LOOP;
END $grants$;

UPDATE format SET version = 2;

-- The writes. A call `c` is a JSON object, and its reply is one too. A reply with `refused` has
-- changed nothing that users can see.

CREATE FUNCTION refuse(reason text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT ('{"refused":"' || reason || '"}')::jsonb
$$;

CREATE FUNCTION not_asked(c jsonb) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('refused', 'not_asked', 'question', c->'answered'->'question_id')
$$;

CREATE FUNCTION create_run(c jsonb, blobs bytea[], now bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    r runs;
    s jsonb;
BEGIN
    INSERT INTO runs (flow_key, name_key, flow, id, key, status, last_step, driver, lease_token, ready_at, created, updated)
    VALUES (digest(c->>'flow'), name_key(c->>'flow', c->>'id'), c->>'flow', c->>'id', (c->>'key')::uuid, 'ready',
        (c->'steps'->-1->>'number')::bigint, (c->>'driver')::bigint, (c->>'new_token')::bigint,
        CASE WHEN c->>'driver' IS NULL THEN now END, now, now)
    ON CONFLICT DO NOTHING RETURNING * INTO r;
    IF NOT found THEN RETURN refuse('exists'); END IF;
    FOR s IN SELECT jsonb_array_elements(c->'steps') LOOP
        PERFORM insert_step(r.run, s, blobs, (c->>'blobs')::integer, now);
    END LOOP;
    PERFORM put_marks(r, c);
    RETURN '{}';
END $$;

-- Frees a run, with the status in `c` unless it has been cancelled meanwhile.
CREATE FUNCTION release_run(r runs, c jsonb, now bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    status_ text := c->>'status';
    wake_at bigint;
BEGIN
    DELETE FROM gates USING jsonb_array_elements(c->'withdrawn') id
    WHERE run = r.run AND owner = (id->>0)::uuid AND key = (id->>1)::uuid;
    UPDATE gates SET answer = NULL FROM jsonb_array_elements(c->'reopened') id
    WHERE run = r.run AND owner = (id->>0)::uuid AND key = (id->>1)::uuid;
    PERFORM put_gate(r, gate, false, now) FROM jsonb_array_elements(c->'put') gate;
    IF status_ = 'failed' THEN
        DELETE FROM tries WHERE run = r.run;
    ELSIF status_ = 'paused' THEN
        SELECT min(due) INTO wake_at FROM gates g WHERE run = r.run AND is_open(g);
        -- While a run has a driver, `ready_at` says that an answer has come.
        IF wake_at <= now OR r.ready_at IS NOT NULL OR awaited_signals(r) <> '{}' THEN status_ := 'ready'; END IF;
    END IF;
    IF r.status = 'ready' THEN
        UPDATE runs SET status = status_, message = c->>'message', failure = c->>'failure', driver = NULL, updated = now,
            ready_at = CASE WHEN status_ = 'ready' THEN now ELSE wake_at END,
            deaths = CASE WHEN status_ = 'ready' THEN deaths ELSE 0 END
        WHERE run = r.run;
    ELSE
        UPDATE runs SET driver = NULL WHERE run = r.run;
    END IF;
    RETURN jsonb_build_object('wake_at', wake_at, 'is_ready', status_ <> c->>'status');
END $$;

-- The writes of a run's driver. They are saved even if the run is cancelled, since they are paid for.
CREATE FUNCTION write_as_driver(r runs, c jsonb, blobs bytea[], now bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    at integer := c->'blobs';
    reply jsonb := '{}';
    owners uuid[];
BEGIN
    CASE c->>'op'
    WHEN 'step' THEN
        IF (c->'step'->>'number')::bigint <> r.last_step + 1 THEN RETURN refuse('lost'); END IF;
        PERFORM insert_step(r.run, c->'step', blobs, at, now);
        IF (c->'is_last')::boolean AND r.status = 'ready' THEN
            UPDATE runs SET last_step = last_step + 1, updated = now, deaths = 0,
                status = 'finished', driver = NULL, ready_at = NULL
            WHERE run = r.run;
        ELSE
            UPDATE runs SET last_step = last_step + 1, updated = now, deaths = 0 WHERE run = r.run;
        END IF;
        IF (c->'has_work')::boolean THEN
            DELETE FROM pieces WHERE run = r.run;
            DELETE FROM gates WHERE run = r.run;
            DELETE FROM tries WHERE run = r.run;
        END IF;
    WHEN 'piece' THEN
        owners := ARRAY[(c->>'key')::uuid];
        WHILE owners <> '{}' LOOP
            WITH no_gates AS (DELETE FROM gates WHERE run = r.run AND owner = ANY (owners)),
                no_tries AS (DELETE FROM tries WHERE run = r.run AND owner = ANY (owners)),
                owned AS (DELETE FROM pieces WHERE run = r.run AND owner = ANY (owners) RETURNING key)
            SELECT ARRAY(SELECT key FROM owned) INTO owners;
        END LOOP;
        -- An empty input leaves the saved one as it is.
        INSERT INTO pieces AS p VALUES (r.run, (c->>'owner')::uuid, (c->>'key')::uuid, c->>'path', c->>'stage',
            (c->>'checksum')::bigint, blobs[at], blobs[at + 1])
        ON CONFLICT (run, owner, key) DO UPDATE SET (path, stage, checksum, data, input) = (
            excluded.path, excluded.stage, excluded.checksum, excluded.data,
            CASE WHEN excluded.input = '' THEN p.input ELSE excluded.input END);
        IF r.deaths > 0 AND (c->'is_progress')::boolean THEN
            UPDATE runs SET deaths = 0 WHERE run = r.run;
        END IF;
    WHEN 'gate' THEN
        SELECT jsonb_build_object('due', due, 'answer', answer, 'expired', expired, 'now', now)
        INTO reply FROM put_gate(r, c->'gate', true, now);
    WHEN 'tries' THEN
        INSERT INTO tries VALUES (r.run, (c->>'owner')::uuid, (c->>'key')::uuid, (c->>'failed')::bigint,
            later(now, (c->>'wait')::bigint), (c->>'wait')::bigint, c->>'message', c->>'failure')
        ON CONFLICT (run, owner, key) DO UPDATE SET (failed, next_at, pause, message, failure)
            = (excluded.failed, excluded.next_at, excluded.pause, excluded.message, excluded.failure);
    WHEN 'spent' THEN
        UPDATE runs SET spent = c->>'spent' WHERE run = r.run;
    WHEN 'release' THEN
        reply := release_run(r, c, now);
    END CASE;
    IF c ? 'tape' THEN
        INSERT INTO tape SELECT r.run, (t->>0)::bigint, (t->1)::boolean, blobs[at + (t->>2)::integer]
        FROM jsonb_array_elements(c->'tape') t;
    END IF;
    RETURN CASE WHEN r.status = 'cancelled' THEN '{"is_cancelled":true}' ELSE reply END;
END $$;

-- The writes of anyone else. A `token` is the run's as the caller read it.
CREATE FUNCTION write_from_outside(r runs, c jsonb, blobs bytea[], now bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    op text := c->>'op';
    new_token bigint := c->>'new_token';
    refusal jsonb;
BEGIN
    IF r.lease_token <> (c->>'token')::bigint THEN RETURN refuse('stale'); END IF;
    IF op = 'send' AND EXISTS (SELECT FROM deliveries WHERE run = r.run AND delivery_key = digest(c->>'once')) THEN
        RETURN '{}';
    END IF;
    IF op IN ('answer', 'send', 'wake') AND r.status IN ('finished', 'cancelled') THEN RETURN refuse(r.status); END IF;
    IF c ? 'tags' THEN
        refusal := refuse_tags(r, c);
        IF refusal IS NOT NULL THEN RETURN refusal; END IF;
    END IF;
    CASE op
    WHEN 'claim' THEN
        IF (c->'was_marked')::boolean THEN
            -- The old driver may have written since the run was read. Shut it out, then read again.
            IF NOT is_driven(r) THEN PERFORM shut_out_driver(r, new_token); END IF;
            RETURN refuse('stale');
        END IF;
        IF c->>'answered' IS NOT NULL AND NOT save_answer(r, c->'answered', now) THEN RETURN not_asked(c); END IF;
        UPDATE runs SET status = 'ready', message = NULL, failure = NULL, driver = (c->>'driver')::bigint,
            by_worker = (c->'by_worker')::boolean, lease_token = new_token, updated = now,
            deaths = CASE WHEN (c->'afresh')::boolean THEN 0 ELSE deaths END,
            ready_at = CASE WHEN c->>'driver' IS NULL THEN least(ready_at, now) END
        WHERE run = r.run;
        IF (c->'afresh')::boolean THEN DELETE FROM tries WHERE run = r.run; END IF;
    WHEN 'abandon' THEN
        IF r.driver IS NOT NULL THEN PERFORM abandon(r, now); END IF;
    WHEN 'edit' THEN
        IF (c->'step'->>'number')::bigint <> r.last_step + 1 OR r.status = 'finished' OR is_driven(r)
            OR EXISTS (SELECT FROM gates WHERE run = r.run AND answer IS NOT NULL) THEN
            RETURN refuse('stale');
        END IF;
        PERFORM shut_out_driver(r, new_token);
        PERFORM insert_step(r.run, c->'step', blobs, (c->>'blobs')::integer, now);
        UPDATE runs SET last_step = last_step + 1, updated = now, deaths = 0 WHERE run = r.run;
        DELETE FROM tries WHERE run = r.run;
        PERFORM unpause(r, now);
    WHEN 'tag' THEN
        NULL;
    WHEN 'answer' THEN
        IF NOT (r.by_worker AND is_driven(r)) THEN RETURN refuse('stale'); END IF;
        IF NOT save_answer(r, c->'answered', now) THEN RETURN not_asked(c); END IF;
        UPDATE runs SET ready_at = now WHERE run = r.run;
    WHEN 'send' THEN
        IF r.queued_signals >= (c->>'max_signals')::integer THEN
            RETURN jsonb_build_object('refused', 'signals', 'count', r.queued_signals + 1);
        END IF;
        INSERT INTO deliveries SELECT r.run, digest(c->>'once') WHERE c->>'once' IS NOT NULL;
        INSERT INTO signals (run, name_key, name, sent, value) VALUES (r.run, digest(c->>'name'), c->>'name', now, c->>'value');
        UPDATE runs SET queued_signals = queued_signals + 1 WHERE run = r.run;
        IF EXISTS (SELECT FROM gates g WHERE run = r.run AND awaits = 'signal' AND question = c->>'name' AND is_open(g)) THEN
            PERFORM unpause(r, now);
        END IF;
    WHEN 'wake' THEN
        UPDATE gates SET due = least(due, now) WHERE (run, owner, key) = (
            SELECT run, owner, key FROM gates g WHERE run = r.run AND due IS NOT NULL AND is_open(g)
            ORDER BY due, place LIMIT 1);
        IF NOT found THEN RETURN refuse('no_timer'); END IF;
        PERFORM unpause(r, now);
    WHEN 'cancel' THEN
        IF r.status = 'finished' THEN RETURN refuse('finished'); END IF;
        UPDATE runs SET status = 'cancelled', message = 'by request', failure = NULL, ready_at = NULL, updated = now
        WHERE run = r.run;
        -- A live driver keeps its lease, so as to save what it has.
        IF is_driven(r) THEN RETURN '{"is_driven":true}'; END IF;
        PERFORM shut_out_driver(r, new_token);
    WHEN 'delete' THEN
        IF is_driven(r) THEN RETURN refuse('busy'); END IF;
        PERFORM delete_runs(ARRAY[r.run]);
    END CASE;
    IF c ? 'tags' THEN PERFORM put_marks(r, c); END IF;
    RETURN '{}';
END $$;

-- Frees the runs that a closing store has failed to free, each of which would else count a death.
CREATE FUNCTION free_runs_of(number bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    r runs;
BEGIN
    FOR r IN SELECT * FROM runs WHERE driver = number FOR UPDATE SKIP LOCKED LOOP
        PERFORM abandon(r, r.updated);
    END LOOP;
END $$;

-- Deletes one page of a query. It passes over runs that are being written, so it waits for no lock.
CREATE FUNCTION purge(q jsonb, now bigint) RETURNS jsonb LANGUAGE plpgsql SET enable_bitmapscan = off AS $$
DECLARE
    page bigint[] := ARRAY(SELECT matching(q, now));
    doomed bigint[] := ARRAY(
        SELECT run FROM runs r WHERE run = ANY (page) AND matches(r, q, now) AND NOT is_driven(r)
        FOR UPDATE SKIP LOCKED);
BEGIN
    PERFORM delete_runs(doomed);
    RETURN jsonb_build_object('seen', cardinality(page), 'last', page[cardinality(page)], 'deleted', cardinality(doomed));
END $$;

CREATE FUNCTION carry_out(c jsonb, blobs bytea[], clock bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    r runs;
BEGIN
    IF c->>'op' = 'create' THEN RETURN create_run(c, blobs, time_now(clock)); END IF;
    IF c->>'op' = 'purge' THEN RETURN purge(c, time_now(clock)); END IF;
    SELECT * INTO r FROM runs WHERE name_key = name_key(c->>'flow', c->>'id') FOR UPDATE;
    IF NOT c ? 'lease' THEN
        RETURN CASE WHEN found THEN write_from_outside(r, c, blobs, time_now(clock)) ELSE refuse('not_found') END;
    ELSIF r.lease_token = (c->>'lease')::bigint AND is_driven(r) THEN
        RETURN write_as_driver(r, c, blobs, time_now(clock));
    END IF;
    RETURN refuse('lost');
END $$;

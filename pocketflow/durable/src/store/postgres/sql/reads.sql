-- The functions that a client calls fix their planner settings, so that no plan depends on how
-- small a table was when it was last analysed.

CREATE FUNCTION run_fields(r runs, now bigint) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT to_jsonb(r) || jsonb_build_object('standing', standing(r, now), 'is_driven', is_driven(r), 'now', now)
$$;

CREATE FUNCTION tags_of(number bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_agg(ARRAY[key, value]) FROM tags WHERE run = number);
END $$;

-- One snapshot of a run. The first row has the run and the root of its state; any others are pieces.
CREATE FUNCTION read_run(q jsonb, clock bigint) RETURNS TABLE (fields text, bytes bytea, first_bytes bytea)
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r runs;
    s steps;
    wants jsonb := q->'wants';
    found_fields jsonb;
BEGIN
    SELECT * INTO r FROM runs WHERE name_key = name_key(q->>'flow', q->>'id');
    IF NOT found THEN RETURN; END IF;
    found_fields := run_fields(r, time_now(clock));
    IF wants ? 'idle' AND (found_fields->'is_driven')::boolean THEN wants := '[]'; END IF;
    SELECT * INTO s FROM steps WHERE run = r.run AND number = coalesce((q->>'step')::bigint, r.last_step);
    IF found THEN
        found_fields := found_fields || jsonb_build_object('step', to_jsonb(s) - 'root');
    END IF;
    IF wants ? 'tags' THEN
        found_fields := found_fields || jsonb_build_object('tags', tags_of(r.run));
    END IF;
    IF wants ? 'waits' THEN
        found_fields := found_fields || jsonb_build_object(
            'gates', (SELECT jsonb_agg(g ORDER BY place) FROM gates g WHERE run = r.run),
            'tries', (SELECT jsonb_agg(t) FROM tries t WHERE run = r.run),
            'signals', awaited_signals(r));
    END IF;
    RETURN QUERY VALUES (found_fields::text, s.root, NULL::bytea);
    IF wants ? 'pieces' THEN
        RETURN QUERY SELECT row_to_json(p)::text, data, input
        FROM pieces, LATERAL (SELECT owner, key, path, stage, checksum) p WHERE run = r.run;
    END IF;
END $$;

CREATE FUNCTION glance(r runs, now bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN run_fields(r, now) || jsonb_build_object(
        'tags', tags_of(r.run),
        'stage', (SELECT stage FROM steps WHERE run = r.run AND number = r.last_step),
        'gates', (SELECT jsonb_agg(g ORDER BY place) FROM gates g
                  WHERE r.status NOT IN ('finished', 'cancelled') AND run = r.run AND is_open(g)));
END $$;

CREATE FUNCTION info(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY SELECT glance(r, time_now(clock)) FROM runs r
    WHERE name_key = name_key(q->>'flow', q->>'id');
END $$;

CREATE FUNCTION history(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY SELECT json_build_object('number', number, 'path', path, 'action', action, 'time', time)::text
    FROM steps WHERE run = (SELECT run FROM runs WHERE name_key = name_key(q->>'flow', q->>'id')) ORDER BY number;
END $$;

-- An empty row if there is such a run, and then the rows of its recording.
CREATE FUNCTION read_tape(q jsonb, clock bigint) RETURNS TABLE (number_ bigint, restarts_ boolean, lines_ bytea)
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    run_ bigint := (SELECT run FROM runs WHERE name_key = name_key(q->>'flow', q->>'id'));
    first_ bigint;
BEGIN
    IF run_ IS NULL THEN RETURN; END IF;
    RETURN NEXT;
    IF (q->'since_restart')::boolean THEN
        SELECT number INTO first_ FROM tape WHERE run = run_ AND restarts ORDER BY number DESC LIMIT 1;
    END IF;
    RETURN QUERY SELECT number, restarts, lines FROM tape WHERE run = run_ AND number >= coalesce(first_, 0) ORDER BY number;
END $$;

-- How each of the named runs stands, in their order.
CREATE FUNCTION look(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    now bigint := time_now(clock);
BEGIN
    RETURN QUERY SELECT coalesce((
        SELECT json_build_object(
            'standing', standing(r, now), 'is_driven', is_driven(r), 'lease_token', lease_token,
            'needs_input', status = 'paused' AND EXISTS (
                SELECT FROM gates g WHERE run = r.run AND awaits <> 'time' AND is_open(g)))::text
        FROM runs r WHERE name_key = name_key(name->>0, name->>1)), 'null')
    FROM jsonb_array_elements(q) WITH ORDINALITY AS names (name, place) ORDER BY place;
END $$;

-- A page of the queue that workers take from, and how long it is until the next paused run is due.
CREATE FUNCTION ready_runs(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET enable_sort = off AS $$
DECLARE
    now bigint := time_now(clock);
    flow_ uuid := digest(q->>'flow');
    after_time bigint := coalesce((q->'after'->>0)::bigint, 0);
    after_run bigint := coalesce((q->'after'->>1)::bigint, 0);
    page bigint := q->'limit';
BEGIN
    RETURN NEXT json_build_object(
        'runs', (SELECT json_agg(found_runs ORDER BY ready_at, place) FROM (
            (SELECT id, run, last_step, deaths + 1 AS deaths, 0 AS ready_at, 0 AS place FROM runs
            WHERE q->>'after' IS NULL AND flow_key = flow_ AND driver IS NOT NULL AND status || '' = 'ready'
                AND driver NOT IN (SELECT driver FROM drivers WHERE expires > clock_timestamp())
            ORDER BY run * 1)
            UNION ALL (
                -- A 'ready' run is so whatever the clock says, which may have been set back.
                SELECT queued.* FROM (VALUES ('ready', 9223372036854775807), ('paused', now)) AS kinds (kind, latest),
                LATERAL (
                    SELECT id, run, last_step, deaths, ready_at, run AS place FROM runs
                    WHERE flow_key = flow_ AND status = kind AND ready_at <= latest
                        AND (ready_at, run) > (after_time, after_run) AND driver IS NULL
                    ORDER BY ready_at, run LIMIT page) queued
                ORDER BY ready_at, place LIMIT page)) found_runs),
        'next_due_in', (SELECT ready_at - now FROM runs WHERE flow_key = flow_ AND status = 'paused' AND ready_at > now
                        ORDER BY ready_at, run LIMIT 1));
END $$;

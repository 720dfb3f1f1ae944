-- The queue that workers take from.

-- A page of it, and how long it is until the next paused run is due.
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
            (SELECT id, group_name, run, last_step, deaths + (NOT draining)::integer AS deaths, 0 AS ready_at, 0 AS place FROM runs
            WHERE q->>'after' IS NULL AND flow_key = flow_ AND driver IS NOT NULL AND status || '' = 'ready'
                AND driver NOT IN (SELECT driver FROM drivers WHERE expires > clock_timestamp())
            ORDER BY run * 1)
            UNION ALL (
                -- A 'ready' run is so whatever the clock says, which may have been set back.
                SELECT queued.* FROM (VALUES ('ready', 9223372036854775807), ('paused', now)) AS kinds (kind, latest),
                LATERAL (
                    SELECT id, group_name, run, last_step, deaths, ready_at, run AS place FROM runs
                    WHERE flow_key = flow_ AND status = kind AND ready_at <= latest
                        AND (ready_at, run) > (after_time, after_run) AND driver IS NULL
                    ORDER BY ready_at, run LIMIT page) queued
                ORDER BY ready_at, place LIMIT page)) found_runs),
        'next_due_in', (SELECT ready_at - now FROM runs WHERE flow_key = flow_ AND status = 'paused' AND ready_at > now
                        ORDER BY ready_at, run LIMIT 1));
END $$;

-- The same for the runs that have been ready longest in each of the first groups from some name on.
CREATE FUNCTION group_heads(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET enable_sort = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    now bigint := time_now(clock);
    flow_ uuid := digest(q->>'flow');
    first_group text := q->>'from';
    groups bigint := q->'groups';
    runs_each bigint := q->'runs_each';
BEGIN
    RETURN NEXT json_build_object('runs', (
        SELECT json_agg(heads) FROM (VALUES ('ready', 9223372036854775807), ('paused', now)) AS kinds (kind, latest),
        LATERAL (
            -- It hops from each group to the next, so the length of a group's queue costs nothing.
            WITH RECURSIVE hop AS (
                (SELECT group_name, ready_at FROM runs
                WHERE flow_key = flow_ AND status = kind AND group_name >= first_group AND ready_at + 0 IS NOT NULL
                    AND (SELECT ready_at <= latest FROM runs WHERE flow_key = flow_ AND status = kind AND ready_at IS NOT NULL
                         ORDER BY ready_at, run LIMIT 1)
                ORDER BY group_name, ready_at + 0 LIMIT 1)
                UNION ALL
                SELECT later.* FROM hop, LATERAL (
                    SELECT group_name, ready_at FROM runs
                    WHERE flow_key = flow_ AND status = kind AND group_name > hop.group_name AND ready_at + 0 IS NOT NULL
                    ORDER BY group_name, ready_at + 0 LIMIT 1) later)
            SELECT group_name FROM hop WHERE ready_at <= latest LIMIT groups) waiting,
        LATERAL (
            SELECT id, group_name, run, last_step, deaths, ready_at, run AS place FROM runs
            WHERE flow_key = flow_ AND status = kind AND group_name = waiting.group_name AND ready_at + 0 <= latest AND driver IS NULL
            ORDER BY ready_at + 0, run LIMIT runs_each) heads));
END $$;

-- The flows that have a ready run, a run whose driver has died, or one that is due `within` some time.
CREATE FUNCTION flows_with_work(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET enable_sort = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    soon bigint := time_now(clock) + (q->>'within')::bigint;
BEGIN
    RETURN QUERY WITH RECURSIVE hop AS (
        (SELECT flow_key, flow, status, ready_at FROM runs WHERE ready_at IS NOT NULL ORDER BY flow_key, status, ready_at, run LIMIT 1)
        UNION ALL
        SELECT later.* FROM hop, LATERAL (
            SELECT flow_key, flow, status, ready_at FROM runs WHERE ready_at IS NOT NULL AND (flow_key, status) > (hop.flow_key, hop.status)
            ORDER BY flow_key, status, ready_at, run LIMIT 1) later)
    SELECT to_json(flow)::text FROM hop WHERE status = 'ready' OR ready_at <= soon
    UNION SELECT to_json(flow)::text FROM (
        SELECT flow FROM runs WHERE driver IS NOT NULL AND status || '' = 'ready'
            AND driver NOT IN (SELECT driver FROM drivers WHERE expires > clock_timestamp())
        ORDER BY flow_key, run * 1) orphans;
END $$;

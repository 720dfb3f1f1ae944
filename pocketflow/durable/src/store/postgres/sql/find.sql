-- Finding runs by status, tag and group. Each query follows an index, and stops when its page is full.

-- Whether a run matches the query, leaving tags aside.
CREATE FUNCTION matches(r runs, q jsonb, now bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN r.updated >= (q->>'before')::bigint OR r.group_name <> q->>'group' THEN false
                WHEN r.status = 'ready' AND is_alive(r.driver) THEN q->'conditions' ? 'running'
                WHEN r.status = 'paused' AND r.ready_at <= now THEN q->'conditions' ? 'ready'
                ELSE q->'conditions' ? r.status END
$$;

-- The first matches among the paused runs whose timer is as `part` says, and perhaps a few others.
-- No index has both a run's timer and its place in the order. So few such runs are best sorted,
-- and many are best picked from all the paused runs. This tries both, in growing turns.
CREATE FUNCTION matching_timed(q jsonb, now bigint, part text, beyond text, direction text) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    paused text := $s$FROM runs r WHERE flow_key = $5 AND status = 'paused'$s$;
    by_time text := format('%s AND %s ORDER BY ready_at, run', paused, part);
    flow_ uuid := digest(q->>'flow');
    after bigint := q->>'after';
    page bigint := q->>'limit';
    most bigint := greatest(least(page, 1::bigint << 60), 16);
    is_many boolean;
    seen bigint;
    picked bigint[];
    candidate record;
BEGIN
    WHILE page IS NOT NULL LOOP
        most := most * 4;
        EXECUTE format('SELECT true %s LIMIT 1 OFFSET $4', by_time) INTO is_many USING q, now, after, most, flow_;
        EXIT WHEN is_many IS NULL;
        seen := 0;
        picked := '{}';
        FOR candidate IN EXECUTE format(
            'SELECT run, matches(r, $1, $2) %s AND run + 0 %s ORDER BY run + 0 %s LIMIT $4', paused, beyond, direction)
        USING q, now, after, most, flow_ LOOP
            seen := seen + 1;
            IF candidate.matches THEN picked := picked || candidate.run; END IF;
            EXIT WHEN cardinality(picked) >= page;
        END LOOP;
        IF cardinality(picked) >= page OR seen < most THEN
            RETURN QUERY SELECT unnest(picked);
            RETURN;
        END IF;
    END LOOP;
    -- The offset keeps the cursor out of the inner query, where it could bring in another index.
    RETURN QUERY EXECUTE format(
        'SELECT run FROM (SELECT run, r %s OFFSET 0) timed WHERE run %s AND matches(r, $1, $2)', by_time, beyond)
    USING q, now, after, page, flow_;
END $$;

-- The numbers of the runs that match, in the query's order. With sorting discouraged, the planner
-- takes the index that has the order, however few runs it expects.
CREATE FUNCTION matching(q jsonb, now bigint) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET enable_sort = off AS $$
DECLARE
    -- These put a query in its order, with its cursor as $3.
    direction text := CASE WHEN (q->'newest_first')::boolean THEN 'DESC' ELSE 'ASC' END;
    beyond text := CASE direction WHEN 'DESC' THEN '< coalesce($3, 9223372036854775807)' ELSE '> coalesce($3, 0)' END;
    wants_ready boolean := q->'conditions' ? 'ready';
    wants_paused boolean := q->'conditions' ? 'paused';
    sources text;
BEGIN
    IF q->'tags' <> '[]' THEN
        sources := format(
            '(SELECT run FROM tags t WHERE tag_key = $6 AND run + 0 %s
              AND (SELECT matches(r, $1, $2) AND $1->''tags'' <@ (
                       SELECT jsonb_agg(jsonb_build_object(''key'', key, ''value'', value)) FROM tags WHERE run = r.run)
                   FROM runs r WHERE r.run = t.run)
              ORDER BY run + 0 %s LIMIT $4)',
            beyond, direction);
    ELSIF q->>'group' <> '' THEN
        sources := format(
            $s$(SELECT run FROM runs r WHERE flow_key = $5 AND group_name = $1->>'group' AND group_name <> ''
                AND run / 1 %s AND matches(r, $1, $2) ORDER BY run / 1 %s LIMIT $4)$s$, beyond, direction);
    ELSE
        SELECT string_agg(format(
            '(SELECT run FROM runs r WHERE flow_key = $5 AND %s AND %s %s AND matches(r, $1, $2)
              ORDER BY %2$s %4$s LIMIT $4)', part, place, beyond, direction), ' UNION ')
        INTO sources FROM (VALUES
            -- Each way to write `run` fits one index's order, and keeps a query off the others.
            (q->'conditions' ? 'running', 'driver IS NOT NULL', 'run * 1'),
            (wants_ready, $s$status = 'ready'$s$, 'run + 0'),
            (wants_paused AND wants_ready, $s$status = 'paused'$s$, 'run + 0'),
            (wants_paused AND NOT wants_ready, $s$status = 'paused' AND ready_at IS NULL$s$, 'run - 0'),
            (q->'conditions' ? 'finished', $s$status = 'finished'$s$, 'run + 0'),
            (q->'conditions' ? 'failed', $s$status = 'failed'$s$, 'run + 0'),
            (q->'conditions' ? 'cancelled', $s$status = 'cancelled'$s$, 'run + 0')
        ) AS parts (is_wanted, part, place) WHERE is_wanted;
        IF wants_ready <> wants_paused THEN
            sources := sources || format(' UNION SELECT matching_timed($1, $2, %L, %L, %L)',
                CASE WHEN wants_ready THEN 'ready_at <= $2' ELSE 'ready_at > $2' END, beyond, direction);
        END IF;
    END IF;
    RETURN QUERY EXECUTE format('SELECT run FROM (%s) sources ORDER BY run %s LIMIT $4', sources, direction)
    USING q, now, (q->>'after')::bigint, (q->>'limit')::bigint, digest(q->>'flow'),
        digest(to_json(ARRAY[q->>'flow', q->'tags'->0->>'key', q->'tags'->0->>'value'])::text);
END $$;

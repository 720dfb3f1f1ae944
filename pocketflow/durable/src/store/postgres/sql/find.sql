-- Finding runs in the ways that `search.rs` gives.

-- Whether a run matches the query, leaving tags aside.
CREATE FUNCTION matches(r runs, q jsonb, now bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN r.updated >= (q->>'before')::bigint OR r.group_name <> q->>'group' THEN false
                WHEN r.status = 'ready' AND is_alive(r.driver) THEN q->'conditions' ? 'running'
                WHEN r.status = 'paused' AND r.ready_at <= now THEN q->'conditions' ? 'ready'
                ELSE q->'conditions' ? r.status END
$$;

-- The numbers of the runs that match, in the query's order. With sorting discouraged, the planner
-- takes the index that has the order, however few runs it expects.
CREATE FUNCTION matching(q jsonb, now bigint) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET enable_sort = off AS $$
DECLARE
    -- These put a query in its order, with its cursor as $3.
    direction text := CASE WHEN (q->'newest_first')::boolean THEN 'DESC' ELSE 'ASC' END;
    beyond text := CASE direction WHEN 'DESC' THEN '< coalesce($3, 9223372036854775807)' ELSE '> coalesce($3, 0)' END;
    is_match text := 'matches(r, $1, $2)' || CASE WHEN q->'tags' = '[]' THEN '' ELSE $s$
        AND $1->'tags' <@ (SELECT jsonb_agg(jsonb_build_object('key', key, 'value', value)) FROM tags WHERE run = (r).run)$s$ END;
    page bigint := q->>'limit';
    most bigint := greatest(least(coalesce(page, 0), 1::bigint << 40), 16);
    ways text[];
    way text;
    picked bigint[];
BEGIN
    -- A source that has more than $6 rows to read gives a null. Each way to write `run` fits one
    -- index's order, and keeps a query off the others.
    ways := ARRAY(
        SELECT string_agg(format(CASE WHEN is_in_order AND page IS NOT NULL
            THEN '(SELECT CASE WHEN seen <= $6 THEN run END FROM (
                       SELECT *, row_number() OVER () AS seen FROM (
                           SELECT run, %1$s AS r FROM %2$s AND %3$s %4$s ORDER BY %3$s %5$s OFFSET 0) s) s
                   WHERE CASE WHEN seen > $6 THEN true ELSE %6$s END LIMIT $4)'
            ELSE '(SELECT unnest(CASE WHEN (SELECT true FROM %2$s ORDER BY %3$s LIMIT 1 OFFSET $6) THEN ''{NULL}'' ELSE ARRAY(
                       SELECT run FROM (SELECT run, %1$s AS r FROM %2$s ORDER BY %3$s OFFSET 0) s WHERE run %4$s AND %6$s) END))' END,
            CASE kind WHEN 'tag' THEN '(SELECT r FROM runs r WHERE r.run = tags.run)' ELSE 'runs' END,
            CASE kind WHEN 'tag' THEN 'tags WHERE ' ELSE 'runs WHERE flow_key = $5 AND ' END || part,
            place, beyond, direction, is_match), ' UNION ')
        FROM jsonb_to_recordset(q->'sources') s (way integer, kind text, status text, tag integer, is_in_order boolean)
        JOIN LATERAL (VALUES
            ('driven', 'driver IS NOT NULL', 'run * 1'),
            ('status', format('status = %L', status), 'run + 0'),
            ('untimed', $s$status = 'paused' AND ready_at IS NULL$s$, 'run - 0'),
            ('due', $s$status = 'paused' AND ready_at <= $2$s$, 'ready_at, run'),
            ('not_due', $s$status = 'paused' AND ready_at > $2$s$, 'ready_at, run'),
            ('old', format($s$status = %L AND idle_since < ($1->>'before')::bigint$s$, status), 'idle_since'),
            ('group', $s$group_name = $1->>'group' AND group_name <> ''$s$, 'run / 1'),
            ('tag', format('tag_key = %L', digest(
                to_json(ARRAY[q->>'flow', q->'tags'->tag->>'key', q->'tags'->tag->>'value'])::text)), 'run + 0')
        ) parts (kind, part, place) USING (kind)
        GROUP BY s.way ORDER BY s.way);
    IF cardinality(ways) = 1 THEN most := 1::bigint << 60; END IF;
    LOOP
        most := most * 4;
        FOREACH way IN ARRAY ways LOOP
            EXECUTE format('SELECT ARRAY(SELECT * FROM (%s) sources ORDER BY 1 %s NULLS FIRST LIMIT $4)', way, direction) INTO picked
            USING q, now, (q->>'after')::bigint, page, digest(q->>'flow'), most;
            IF cardinality(picked) = 0 OR picked[1] IS NOT NULL THEN
                RETURN QUERY SELECT unnest(picked);
                RETURN;
            END IF;
        END LOOP;
    END LOOP;
END $$;

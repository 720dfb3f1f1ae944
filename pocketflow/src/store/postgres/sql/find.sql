-- Finding runs by status and tag. Each query follows an index, and stops when its page is full.

CREATE FUNCTION has_tags(number bigint, pairs jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM jsonb_array_elements(pairs) pair
        WHERE NOT EXISTS (SELECT FROM tags WHERE run = number AND key = pair->>0 AND value = pair->>1));
END $$;

CREATE FUNCTION matches(r runs, q jsonb, now bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN q->'conditions' ? condition(r, now) AND (q->>'before' IS NULL OR r.updated < (q->>'before')::bigint)
                THEN q->'tags' = '[]' OR has_tags(r.run, q->'tags')
                ELSE false END
$$;

-- The numbers of the runs that match, in the query's order.
CREATE FUNCTION matching(q jsonb, now bigint) RETURNS SETOF bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_reversed boolean := q->'newest_first';
    direction text := CASE WHEN is_reversed THEN 'DESC' ELSE 'ASC' END;
    beyond text := CASE WHEN is_reversed THEN '< coalesce($3, 9223372036854775807)' ELSE '> coalesce($3, 0)' END;
    sources text;
BEGIN
    IF q->'tags' <> '[]' THEN
        sources := format(
            '(SELECT run FROM tags t WHERE tag_key = $6 AND run %s
              AND (SELECT matches(r, $1, $2) FROM runs r WHERE r.run = t.run) ORDER BY run %s LIMIT $4)',
            beyond, direction);
    ELSE
        SELECT string_agg(format(
            '(SELECT run FROM runs r WHERE flow_key = $5 AND %s AND run + %s %s AND matches(r, $1, $2)
              ORDER BY run + %2$s %4$s LIMIT $4)', part, zero, beyond, direction), ' UNION ')
        INTO sources FROM (VALUES
            -- Adding '0 + 0' keeps a query off `runs_by_status`, where another index is far smaller.
            ('running', 'driver IS NOT NULL', '0 + 0'),
            ('ready', $s$status = 'ready'$s$, '0'),
            ('ready', $s$status = 'paused' AND ready_at <= $2$s$, '0 + 0'),
            ('paused', $s$status = 'paused'$s$, '0'),
            ('finished', $s$status = 'finished'$s$, '0'),
            ('failed', $s$status = 'failed'$s$, '0'),
            ('cancelled', $s$status = 'cancelled'$s$, '0')
        ) AS parts (name, part, zero) WHERE q->'conditions' ? name;
    END IF;
    RETURN QUERY EXECUTE format('SELECT run FROM (%s) sources ORDER BY run %s LIMIT $4', sources, direction)
    USING q, now, (q->>'after')::bigint, (q->>'limit')::bigint, digest(q->>'flow'),
        tag_key(q->>'flow', q->'tags'->0->>0, q->'tags'->0->>1);
END $$;

CREATE FUNCTION find(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off AS $$
DECLARE
    now bigint := time_now(clock);
BEGIN
    RETURN QUERY SELECT (SELECT glance(r, now) FROM runs r WHERE run = number)
    FROM matching(q, now) WITH ORDINALITY AS page (number, place) ORDER BY place;
END $$;

CREATE FUNCTION count_runs(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off AS $$
BEGIN
    RETURN QUERY SELECT json_build_object('count', count(*))::text FROM matching(q, time_now(clock));
END $$;

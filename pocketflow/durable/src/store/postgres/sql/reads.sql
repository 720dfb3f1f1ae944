-- Reading runs. `OFFSET 0` keeps a subquery a lookup by its key, whatever the planner believes.

-- The numbers of all the chunks in a state's tree. It is null if any of them is missing.
CREATE FUNCTION chunks_of(run_ bigint, list bytea, depth integer) RETURNS bigint[] LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    tree bigint[] := '{}';
    numbers bigint[];
    number_ bigint := 0;
    shift integer := 0;
    is_whole boolean;
BEGIN
    FOR round IN 1 .. least(depth, 32) LOOP
        numbers := '{}';
        FOR place IN 0 .. coalesce(length(list), 0) - 1 LOOP
            number_ := number_ | ((get_byte(list, place) & 127)::bigint << shift);
            shift := shift + 7;
            IF get_byte(list, place) < 128 THEN
                numbers := array_append(numbers, number_);
                number_ := 0;
                shift := 0;
            END IF;
        END LOOP;
        SELECT string_agg(CASE WHEN round < depth THEN c.bytes END, ''::bytea ORDER BY n.place), count(*) = cardinality(numbers)
        INTO list, is_whole
        FROM unnest(numbers) WITH ORDINALITY n (number, place),
            LATERAL (SELECT bytes FROM chunks WHERE run = run_ AND chunks.number = n.number OFFSET 0) c;
        IF NOT is_whole THEN RETURN NULL; END IF;
        tree := tree || numbers;
    END LOOP;
    RETURN tree;
END $$;

-- One snapshot of the runs that `q` has the `names` of, or that match its query `find`. The first
-- row is about the store. Each other row is a run or a part of one, with that run's place in the
-- list. What may be large has a row of its own, since a row can hold only so much.
CREATE FUNCTION read_runs(q jsonb, clock bigint)
RETURNS TABLE (place_ bigint, kind_ text, fields_ text, bytes_ bytea, more_bytes_ bytea)
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    now bigint := time_now(clock);
    sought jsonb := q->'find';
    wants jsonb := q->'wants';
    small integer := q->'small';
    numbers bigint[];
    has_signals boolean;
    is_busy boolean;
BEGIN
    IF q ? 'among' THEN
        -- Those of these runs that match, in this order. They may be of any of the `flows`.
        numbers := ARRAY(
            SELECT kept.run FROM jsonb_array_elements_text(q->'among') WITH ORDINALITY n (number, place), LATERAL (
                SELECT run FROM runs r WHERE run = n.number::bigint AND q->'flows' ? flow AND matches(r, sought, now)
                    AND sought->'tags' <@ coalesce((
                        SELECT jsonb_agg(jsonb_build_object('key', key, 'value', value)) FROM tags WHERE run = r.run), '[]')
                OFFSET 0) kept
            ORDER BY n.place LIMIT (sought->>'limit')::bigint);
    ELSIF q ? 'find' THEN
        numbers := ARRAY(SELECT matching(sought, now));
    ELSE
        SELECT array_agg(r.run ORDER BY n.place), bool_or(r.queued_signals > 0), bool_or(wants ? 'idle' AND is_alive(r.driver))
        INTO numbers, has_signals, is_busy
        FROM jsonb_array_elements(q->'names') WITH ORDINALITY n (name, place) LEFT JOIN LATERAL (
            SELECT run, queued_signals, driver FROM runs
            WHERE name_key = digest(to_json(ARRAY[name->>0, name->>1])::text) OFFSET 0) r ON true;
    END IF;
    place_ := coalesce(cardinality(numbers), 0);
    kind_ := 'store';
    fields_ := json_build_object('now', now, 'is_busy', is_busy,
        'lock_timeout', (extract(epoch FROM current_setting('lock_timeout')::interval) * 1000)::bigint);
    RETURN NEXT;
    IF is_busy THEN RETURN; END IF;

    RETURN QUERY SELECT n.place, 'run', json_build_object(
            'row', r.whole, 'is_driven', is_alive(r.driver), 'path', s.path,
            'stage', CASE WHEN wants ? 'stage' THEN s.stage END,
            'step', CASE WHEN wants ? 'state' AND s.number IS NOT NULL THEN json_build_object(
                'number', s.number, 'action', s.action, 'version', s.version, 'depth', s.depth,
                'next_chunk', s.next_chunk, 'checksum', s.checksum) END,
            'tags', (SELECT json_agg(ARRAY[key, value]) FROM tags WHERE run = n.number),
            'tries', CASE WHEN wants ? 'tries' THEN (SELECT json_agg(t) FROM tries t WHERE run = n.number) END,
            'deliveries', CASE WHEN q->'names'->(n.place::integer - 1)->2 <> '[]' THEN (
                SELECT json_agg(once) FROM jsonb_array_elements_text(q->'names'->(n.place::integer - 1)->2) once
                WHERE (SELECT true FROM deliveries WHERE run = n.number AND delivery_key = digest(once))) END)::text,
        CASE WHEN wants ? 'state' THEN s.root END, NULL::bytea
    FROM unnest(numbers) WITH ORDINALITY n (number, place),
        LATERAL (SELECT runs AS whole, driver, last_step FROM runs WHERE run = n.number OFFSET 0) r
        LEFT JOIN LATERAL (
            SELECT * FROM steps WHERE run = n.number AND steps.number = coalesce((q->>'step')::bigint, r.last_step)
            OFFSET 0) s ON true;

    IF wants ? 'chunks' THEN
        RETURN QUERY SELECT n.place, 'chunk', c.number::text, c.bytes, NULL::bytea
        FROM unnest(numbers) WITH ORDINALITY n (number, place),
            LATERAL (SELECT chunks_of(run, root, depth) AS tree FROM steps WHERE run = n.number AND steps.number = coalesce(
                (q->>'step')::bigint, (SELECT last_step FROM runs WHERE run = n.number)) OFFSET 0) s,
            LATERAL (SELECT * FROM chunks WHERE run = n.number AND chunks.number = ANY (s.tree) OFFSET 0) c;
    END IF;

    IF wants ?| '{gates, open_gates, small_gates}' THEN
        RETURN QUERY SELECT n.place, 'gate', json_build_object(
                'owner', owner, 'key', key, 'question_id', question_id, 'path', path, 'awaits', awaits, 'due', due,
                'expired', expired, 'is_answered', answer IS NOT NULL, 'is_whole', is_whole,
                'number', g.number, 'sent', sent, 'once', once, 'unchecked', unchecked)::text,
            CASE WHEN is_whole OR awaits = 'signal' THEN textsend(question) END, CASE WHEN is_whole THEN textsend(answer) END
        FROM unnest(numbers) WITH ORDINALITY n (number, place), LATERAL (
            -- A gate that is asked for comes whole, after any other copy of it.
            SELECT *, is_asked OR NOT wants ? 'small_gates' OR octet_length(question) + coalesce(octet_length(answer), 0) <= small AS is_whole
            FROM ((SELECT *, false AS is_asked FROM gates WHERE run = n.number AND (NOT wants ? 'open_gates' OR answer IS NULL AND NOT expired)
                      LIMIT (q->'names'->(n.place::integer - 1)->>5)::integer)
                  UNION ALL SELECT named.*, true
                      FROM jsonb_to_recordset(q->'names'->(n.place::integer - 1)->4) id (owner uuid, key uuid),
                          LATERAL (SELECT * FROM gates WHERE run = n.number AND owner = id.owner AND key = id.key OFFSET 0) named
                  UNION ALL SELECT *, true FROM gates WHERE question_id = q->>'question' AND awaits = 'answer' AND run + 0 = n.number
            ) found ORDER BY found.place, is_asked OFFSET 0) g;
    END IF;

    -- The oldest few of each name. A run may ask for a name, and then gets those `after` some number,
    -- of which the first has its value however large that is.
    IF has_signals AND wants ? 'signals' THEN
        RETURN QUERY SELECT n.place, 'signal', json_build_object('name', names.name, 'newest', names.newest, 'after', names.after,
                'number', s.signal, 'sent', s.sent, 'once', s.once, 'unchecked', s.unchecked)::text,
            CASE WHEN octet_length(s.value) <= small OR s.rank = 1 AND names.is_asked THEN textsend(s.value) END, NULL::bytea
        FROM unnest(numbers) WITH ORDINALITY n (number, place),
            LATERAL (SELECT queued.*, asked ? name AS is_asked, (asked->>name)::bigint AS after
                     FROM (SELECT name_key, min(name) AS name, max(signal) AS newest FROM signals
                           WHERE run = n.number GROUP BY name_key) queued,
                         (SELECT q->'names'->(n.place::integer - 1)->3 AS asked) a OFFSET 0) names
            LEFT JOIN LATERAL (
                SELECT *, row_number() OVER (ORDER BY signal) AS rank FROM signals
                WHERE run = n.number AND name_key = names.name_key AND signal > coalesce(names.after, -9223372036854775807)
                ORDER BY signal LIMIT (q->>'signals_of_a_name')::integer) s ON true;
    END IF;

    -- The newest messages, newest first.
    IF wants ? 'inbox' THEN
        RETURN QUERY SELECT n.place, 'message',
            json_build_object('signal', m.signal, 'path', m.path, 'sent', m.sent, 'refusal', m.refusal)::text,
            textsend(m.value), NULL::bytea
        FROM unnest(numbers) WITH ORDINALITY n (number, place),
            LATERAL (SELECT run FROM runs WHERE run = n.number AND last_message > 0 OFFSET 0) r,
            LATERAL (
                SELECT number, signal, path, sent, refusal, value FROM set_aside WHERE run = r.run
                UNION ALL SELECT signal, name, NULL, sent, NULL, value FROM signals WHERE run = r.run
                UNION ALL SELECT number, CASE awaits WHEN 'signal' THEN question END, path, sent, NULL, answer
                    FROM gates WHERE run = r.run AND answer IS NOT NULL
                ORDER BY 1 DESC LIMIT (q->>'inbox_length')::integer) m;
    END IF;

    IF wants ? 'pieces' THEN
        RETURN QUERY SELECT n.place, 'piece',
            json_build_object('owner', owner, 'key', key, 'path', path, 'stage', stage, 'checksum', checksum, 'version', version)::text,
            data, input
        FROM unnest(numbers) WITH ORDINALITY n (number, place), LATERAL (SELECT * FROM pieces WHERE run = n.number OFFSET 0) p;
    END IF;
END $$;

-- How each of the named runs stands, in their order. It gives all that version 1 did, so that a `wait` in a
-- process of that release ends with an error, and does not hang.
CREATE FUNCTION look(q jsonb, clock bigint) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    now bigint := time_now(clock);
BEGIN
    RETURN QUERY SELECT coalesce((
        SELECT json_build_object(
            'standing', CASE WHEN status = 'paused' AND ready_at <= now THEN 'ready' ELSE status END,
            'is_driven', is_alive(driver), 'lease_token', lease_token, 'last_message', last_message, 'revision', revision,
            'needs_input', status = 'paused' AND EXISTS (
                SELECT FROM gates WHERE run = r.run AND awaits <> 'time' AND question_id <> '' AND answer IS NULL AND NOT expired))::text
        FROM runs r WHERE name_key = digest(to_json(ARRAY[name->>0, name->>1])::text)), 'null')
    FROM jsonb_array_elements(q) WITH ORDINALITY AS names (name, place) ORDER BY place;
END $$;

-- Starts a run, or queues a signal, in the caller's own transaction. `submit.rs` makes the request,
-- and has decided all that it can without seeing the run.
--
-- The rest of `send`'s rule has to be here too, since the library is not there to ask. A test
-- compares the two. It leaves `flows` to the run's first driver, so as to lock no row that runs share.
CREATE FUNCTION submit(request text) RETURNS text
LANGUAGE plpgsql SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    head text[] := regexp_match(left(request, 100), '^(pocketflow[.]([1-9][0-9]{0,8})[.])(?:([0-9a-f]{64})[.])?');
    body text := substr(request, length(head[1]) + 66);
    blobs bytea[];
    q jsonb;
    s jsonb;
    now bigint;
    named uuid;
    fresh uuid;
    revision_ bigint;
    turn bigint;
    broken text;
    r runs;
    outcome text := 'sent';
BEGIN
    IF head[2] <> '1' THEN
        RAISE feature_not_supported USING MESSAGE = format(
            'the request has format version %s, and this schema reads only version 1; connect once with the newer pocketflow', head[2]);
    ELSIF (head[3] = encode(sha256(convert_to(body, 'UTF8')), 'hex')) IS NOT true THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the request is damaged, or did not come from `to_request`';
    END IF;
    blobs := ARRAY(SELECT decode(part, 'base64') FROM unnest(string_to_array(body, '.')) part);
    q := convert_from(blobs[cardinality(blobs)], 'UTF8');
    s := q->'signal';
    named := digest(to_json(ARRAY[q->>'flow', q->>'id'])::text);

    IF s IS NOT NULL THEN
        -- A stream of signals must not keep the run from a writer that has taken the next turn.
        turn := (SELECT turn_of FROM runs WHERE name_key = named);
        WHILE turn = (SELECT turn_of FROM runs WHERE name_key = named AND turn_ends > clock_timestamp()) LOOP
            PERFORM pg_sleep(0.002);
        END LOOP;
        SELECT * INTO r FROM runs WHERE name_key = named FOR UPDATE;
    END IF;
    now := time_now((q->>'clock')::bigint);
    -- These are drawn here, since one request may be submitted many times.
    fresh := digest(concat_ws(' ', head[3], txid_current(), time_now(NULL), r.revision));
    revision_ := ('x' || left(replace(fresh::text, '-', ''), 16))::bit(64)::bigint;

    IF r.run IS NULL AND q ? 'new' THEN
        -- Under a stricter isolation, `ON CONFLICT` would fail for a run that is newer than the snapshot.
        BEGIN
            INSERT INTO runs (flow_key, name_key, flow, id, key, status, last_step, lease_token, ready_at,
                created, updated, budget, revision, options, group_name)
            SELECT digest(flow), named, flow, id, fresh, status, last_step, revision_, now,
                now, now, budget, revision_, options, coalesce(group_name, '')
            FROM jsonb_populate_recordset(NULL::runs, q->'new') RETURNING * INTO r;
        EXCEPTION WHEN unique_violation THEN
            GET STACKED DIAGNOSTICS broken = CONSTRAINT_NAME;
            IF broken <> 'runs_name_key_key' THEN RAISE; END IF;
        END;
        IF r.run IS NOT NULL THEN
            outcome := 'started';
            INSERT INTO steps SELECT r.run, number, path, action, now, stage, version, blobs[root], depth, next_chunk, checksum
            FROM jsonb_to_recordset(q->'steps') step (number bigint, path text, action text,
                stage text, version bigint, root integer, depth integer, next_chunk bigint, checksum bigint);
            INSERT INTO chunks SELECT r.run, number + n, blobs[bytes + n]
            FROM jsonb_to_recordset(q->'chunks') c (number bigint, bytes integer, count integer), generate_series(0, count - 1) n;
            INSERT INTO tags SELECT r.run, key, value, digest(to_json(ARRAY[flow, key, value])::text)
            FROM jsonb_to_recordset(q->'tags') t (flow text, key text, value text);
        ELSIF s IS NULL THEN
            RETURN 'exists';
        ELSE
            SELECT * INTO r FROM runs WHERE name_key = named FOR UPDATE;
            IF NOT found THEN
                RAISE serialization_failure USING MESSAGE = format(
                    '%s was made by another transaction, and this one cannot see it', q->>'run');
            END IF;
            now := time_now((q->>'clock')::bigint);
        END IF;
    END IF;
    IF s IS NULL THEN RETURN outcome; END IF;

    -- A signal that cannot be queued is an error, so that no caller commits in the belief that it was.
    IF r.run IS NULL THEN
        RAISE no_data_found USING MESSAGE = format('%s does not exist', q->>'run');
    ELSIF EXISTS (SELECT FROM deliveries WHERE run = r.run AND delivery_key = digest(s->>'delivery')) THEN
        RETURN 'repeated';
    ELSIF r.status IN ('finished', 'cancelled') THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('%s %s, and takes no signal',
            q->>'run', CASE r.status WHEN 'finished' THEN 'has finished' ELSE 'was cancelled' END);
    ELSIF r.queued_signals >= (s->>'most_queued')::integer THEN
        RAISE program_limit_exceeded USING MESSAGE = format('%s cannot have %s queued signals; the limit is %s',
            q->>'run', r.queued_signals + 1, s->>'most_queued');
    END IF;
    IF r.status = 'paused' AND EXISTS (
        SELECT FROM gates WHERE run = r.run AND answer IS NULL AND NOT expired AND (
            awaits = 'signal' AND question = s->>'name'
            OR s->'takers' ?| string_to_array(regexp_replace(path, '[[][0-9]+[]]', '', 'g'), '/')))
    THEN
        r.status := 'ready';
        r.ready_at := least(r.ready_at, now);
        r.updated := now;
    END IF;
    -- With the new revision, a driver that is about to pause the run reads it again, and finds the signal.
    UPDATE runs SET status = r.status, ready_at = r.ready_at, updated = r.updated, revision = revision_,
        queued_signals = queued_signals + 1, last_message = last_message + 1
    WHERE run = r.run;
    INSERT INTO signals VALUES (r.run, digest(s->>'name'), r.last_message + 1, s->>'name', now,
        convert_from(blobs[(s->>'value')::integer], 'UTF8'), s->>'once');
    INSERT INTO deliveries SELECT r.run, digest(s->>'delivery') WHERE s->>'delivery' IS NOT NULL;
    RETURN outcome;
END $$;

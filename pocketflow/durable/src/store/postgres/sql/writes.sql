-- The conditional write.
--
-- `b` is a batch. It has `runs` to change, each with the revision that it must still have, and `new`
-- runs to make. Its other lists are rows for the other tables. Each row has its run's `call`, which
-- counts through those two lists, and names its bytes by their place in `blobs`. The reply has the
-- number of each run, or null if nothing of it was written. For a `purge` it has how many runs were
-- seen, the last one's number, and how many were deleted. There is one statement for each list
-- that the batch has, however long it is.
--
-- A run that is locked is refused, as one that has changed is, so that it holds up no other.
--
-- It is a procedure for two reasons. Only that can lower a stricter default isolation within one
-- statement, as a setting of the session would not get through a pooler. And it commits by itself,
-- since the server would else keep its locks until a client that may hang has sent its next message.
CREATE PROCEDURE write_runs(
    lane_ bigint, batch_ bigint, b jsonb, blobs bytea[], INOUT reply text, INOUT now bigint)
LANGUAGE plpgsql AS $$
DECLARE
    numbers bigint[];
    changes jsonb[];
    refused integer;
    made bigint[];
    is_number_taken boolean;
    page bigint[];
    doomed bigint[];
    setting text;
    usual_timeout text;
    fork record;
    trimmed record;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    -- The client must hear the warning about a commit that no standby has confirmed.
    setting := set_config('search_path', 'pocketflow, pg_temp', true) || set_config('client_min_messages', 'warning', true)
        || set_config('enable_seqscan', 'off', true) || set_config('enable_bitmapscan', 'off', true)
        || set_config('jit', 'off', true) || set_config('plan_cache_mode', 'force_generic_plan', true);

    -- A client whose connection is cut cannot tell whether its batch was committed. So it sends the
    -- batch again, waits for the first try however long that takes, and gets its reply.
    IF NOT pg_try_advisory_xact_lock(lane_) THEN
        setting := current_setting('lock_timeout');
        PERFORM set_config('lock_timeout', '0', true);
        PERFORM pg_advisory_xact_lock(lane_);
        PERFORM set_config('lock_timeout', setting, true);
    END IF;
    SELECT replies INTO reply FROM receipts WHERE lane = lane_ AND batch >= batch_;
    IF found THEN
        -- A repeat writes too, so that its commit waits for the standby to have the first one.
        UPDATE receipts SET written = now() WHERE lane = lane_;
    ELSE
        -- These two may wait for another's insert, so they come before any lock, and in one order.
        IF b ? 'drivers' THEN
            INSERT INTO drivers SELECT d.driver, clock_timestamp() + d.milliseconds * interval '1 ms'
            FROM jsonb_to_recordset(b->'drivers') d (driver bigint, milliseconds bigint)
            WHERE (SELECT true FROM drivers WHERE driver = d.driver) IS NULL ORDER BY d.driver ON CONFLICT DO NOTHING;
        END IF;
        IF b ? 'new' THEN
            -- An open transaction may have submitted one of these ids, and must not hold up the other
            -- runs. After the error, the client sends each of them by itself.
            usual_timeout := current_setting('lock_timeout');
            IF b ? 'runs' OR jsonb_array_length(b->'new') > 1 THEN SET LOCAL lock_timeout = '500ms'; END IF;
            FOR attempt IN 1 .. 5 LOOP
                INSERT INTO runs (flow_key, name_key, flow, id, key, status, last_step, driver, lease_token, ready_at,
                    created, updated, budget, revision, options, group_name, queued_signals, last_message)
                SELECT digest(flow), named, flow, id, key, status, last_step, driver, lease_token, ready_at,
                    created, updated, budget, revision, options, coalesce(group_name, ''), queued_signals, last_message
                FROM (SELECT *, digest(to_json(ARRAY[flow, id])::text) AS named
                      FROM jsonb_populate_recordset(NULL::runs, b->'new') OFFSET 0) n
                WHERE (SELECT true FROM runs WHERE name_key = named) IS NULL
                ORDER BY flow COLLATE "C", id COLLATE "C" ON CONFLICT DO NOTHING;
                SELECT array_agg(CASE WHEN r.revision = (n.new->>'revision')::bigint THEN r.run END ORDER BY n.place),
                    bool_or(r.run IS NULL) INTO made, is_number_taken
                FROM jsonb_array_elements(b->'new') WITH ORDINALITY n (new, place) LEFT JOIN LATERAL (
                    SELECT run, revision FROM runs
                    WHERE name_key = digest(to_json(ARRAY[n.new->>'flow', n.new->>'id'])::text) OFFSET 0) r ON true;
                EXIT WHEN NOT is_number_taken;
                IF attempt = 5 THEN RAISE 'the sequence of `pocketflow.runs` gives numbers that are taken'; END IF;
                -- Once may be a run that was just deleted. Twice is a sequence that is behind its
                -- rows, as after logical replication.
                IF attempt > 1 THEN
                    setting := pg_get_serial_sequence('runs', 'run');
                    PERFORM setval(setting, greatest(nextval(setting), (SELECT max(run) FROM runs)));
                END IF;
            END LOOP;
            PERFORM set_config('lock_timeout', usual_timeout, true);
        END IF;

        -- A driver that saves step after step would never leave others the time to read and write.
        -- The wait for its lock is too short to count as a deadlock.
        IF b ? 'turns' THEN
            setting := current_setting('lock_timeout');
            BEGIN
                SET LOCAL lock_timeout = '500ms';
                UPDATE runs r SET turn_ends = clock_timestamp() + interval '1 s', turn_of = (
                    SELECT turn FROM jsonb_to_recordset(b->'turns') t (number bigint, turn bigint) WHERE number = r.run LIMIT 1)
                WHERE run = ANY (ARRAY(SELECT (t->>'number')::bigint FROM jsonb_array_elements(b->'turns') t))
                    AND (turn_ends > clock_timestamp()) IS NOT true;
            EXCEPTION WHEN lock_not_available THEN NULL;
            END;
            PERFORM set_config('lock_timeout', setting, true);
        END IF;
        IF b ? 'runs' THEN
            -- The client may also have counted on a live driver, and on `once` keys being new.
            numbers := ARRAY(
                SELECT (SELECT run FROM runs WHERE run = c.number AND revision = c.was
                        AND (turn_of IS NULL OR turn_of = c.turn OR turn_ends < clock_timestamp())
                        AND (c.alive IS NULL OR (SELECT true FROM drivers WHERE driver = c.alive AND expires > clock_timestamp()))
                        FOR UPDATE SKIP LOCKED)
                FROM jsonb_to_recordset(b->'runs') c (number bigint, was bigint, turn bigint, alive bigint));
            IF b ? 'assumed_new' THEN
                FOR refused IN SELECT call FROM jsonb_to_recordset(b->'assumed_new') d (call integer, once text)
                    WHERE (SELECT true FROM deliveries WHERE run = numbers[call] AND delivery_key = digest(once))
                LOOP
                    numbers[refused] := NULL;
                END LOOP;
            END IF;
            -- Taking each from `b` would copy the whole list every time.
            changes := ARRAY(SELECT c->'columns' FROM jsonb_array_elements(b->'runs') c);
            UPDATE runs r SET turn_of = NULL, turn_ends = NULL, (status, message, failure, last_step, driver, lease_token, ready_at, updated, deaths,
                queued_signals, spent, budget, revision, saves, last_place, last_message, options, draining, group_name, first_step) = (
                SELECT status, message, failure, last_step, driver, lease_token, ready_at, updated, deaths,
                    queued_signals, spent, budget, revision, saves, last_place, last_message, options, draining, group_name, first_step
                FROM jsonb_populate_record(r, changes[array_position(numbers, r.run)]))
            WHERE run = ANY (numbers);
        END IF;
        numbers := numbers || made;

        -- Each row comes after its run's newest, and has at least the number that it asks for.
        IF b ? 'events' THEN
            INSERT INTO events SELECT numbers[call], place + greatest(least_number, (
                SELECT number + 1 FROM events WHERE run = numbers[call] ORDER BY number DESC LIMIT 1)), step, blobs[lines]
            FROM jsonb_to_recordset(b->'events') e (call integer, place bigint, least_number bigint, step bigint, lines integer)
            WHERE numbers[call] IS NOT NULL;
        END IF;
        IF b ? 'steps' THEN
            INSERT INTO steps SELECT numbers[call], number, path, action, "time", stage, version, blobs[root], depth, next_chunk, checksum, took
            FROM jsonb_to_recordset(b->'steps') s (call integer, number bigint, path text, action text, "time" bigint,
                stage text, version bigint, root integer, depth integer, next_chunk bigint, checksum bigint, took bigint)
            WHERE numbers[call] IS NOT NULL;
        END IF;
        IF b ? 'chunks' THEN
            INSERT INTO chunks SELECT numbers[call], number + n, blobs[bytes + n]
            FROM jsonb_to_recordset(b->'chunks') c (call integer, number bigint, bytes integer, count integer),
                generate_series(0, count - 1) n
            WHERE numbers[call] IS NOT NULL;
        END IF;

        -- Removals come first. The client has left out any row that a later one would remove.
        IF b ? 'cleared_runs' THEN
            doomed := ARRAY(SELECT numbers[call::integer] FROM jsonb_array_elements_text(b->'cleared_runs') call);
            WITH no_pieces AS (DELETE FROM pieces WHERE run = ANY (doomed)),
                no_gates AS (DELETE FROM gates WHERE run = ANY (doomed))
            DELETE FROM tries WHERE run = ANY (doomed);
        END IF;
        IF b ? 'cleared_tries' THEN
            DELETE FROM tries WHERE run = ANY (ARRAY(
                SELECT numbers[call::integer] FROM jsonb_array_elements_text(b->'cleared_tries') call));
        END IF;
        -- Rows are found first and then changed by their address, which leaves the planner no join
        -- to get wrong. The lock on their run keeps them in place.
        IF b ? 'cleared_owners' THEN
            WITH owners AS (SELECT numbers[call] AS run, owner FROM jsonb_to_recordset(b->'cleared_owners') o (call integer, owner uuid)),
                no_pieces AS (DELETE FROM pieces WHERE ctid = ANY (ARRAY(
                    SELECT unnest(ARRAY(SELECT ctid FROM pieces WHERE run = o.run AND owner = o.owner)) FROM owners o))),
                no_gates AS (DELETE FROM gates WHERE ctid = ANY (ARRAY(
                    SELECT unnest(ARRAY(SELECT ctid FROM gates WHERE run = o.run AND owner = o.owner)) FROM owners o)))
            DELETE FROM tries WHERE ctid = ANY (ARRAY(
                SELECT unnest(ARRAY(SELECT ctid FROM tries WHERE run = o.run AND owner = o.owner)) FROM owners o));
        END IF;
        IF b ? 'removed_gates' THEN
            DELETE FROM gates WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM gates WHERE run = numbers[call] AND owner = g.owner AND key = g.key)
                FROM jsonb_to_recordset(b->'removed_gates') g (call integer, owner uuid, key uuid)));
        END IF;
        IF b ? 'moved_gates' THEN
            FOR n IN 0 .. jsonb_array_length(b->'moved_gates') - 1 LOOP
                UPDATE gates SET due = (b->'moved_gates'->n->>'due')::bigint
                WHERE run = numbers[(b->'moved_gates'->n->>'call')::integer]
                    AND owner = (b->'moved_gates'->n->>'owner')::uuid AND key = (b->'moved_gates'->n->>'key')::uuid;
            END LOOP;
        END IF;

        IF b ? 'pieces' THEN
            INSERT INTO pieces AS old SELECT numbers[call], owner, key, path, stage, checksum, blobs[data], blobs[input], version
            FROM jsonb_to_recordset(b->'pieces') p (
                call integer, owner uuid, key uuid, path text, stage text, checksum bigint, data integer, input integer, version bigint)
            WHERE numbers[call] IS NOT NULL
            -- An empty input leaves the saved one as it is.
            ON CONFLICT (run, owner, key) DO UPDATE SET (version, path, stage, checksum, data, input) = (
                excluded.version, excluded.path, excluded.stage, excluded.checksum, excluded.data,
                CASE WHEN excluded.input = '' THEN old.input ELSE excluded.input END);
        END IF;
        IF b ? 'gates' THEN
            INSERT INTO gates SELECT numbers[call], owner, key, place, question_id, path, awaits,
                convert_from(blobs[question], 'UTF8'), due, convert_from(blobs[answer], 'UTF8'), expired, number, sent, once, unchecked
            FROM jsonb_to_recordset(b->'gates') g (call integer, owner uuid, key uuid, place bigint, question_id text, path text,
                awaits text, question integer, due bigint, answer integer, expired boolean,
                number bigint, sent bigint, once text, unchecked boolean)
            WHERE numbers[call] IS NOT NULL
            ON CONFLICT (run, owner, key) DO UPDATE SET (question_id, path, awaits, question, due, answer, expired,
                number, sent, once, unchecked) = (
                excluded.question_id, excluded.path, excluded.awaits, excluded.question, excluded.due, excluded.answer,
                excluded.expired, excluded.number, excluded.sent, excluded.once, excluded.unchecked);
        END IF;
        IF b ? 'tries' THEN
            INSERT INTO tries SELECT numbers[call], owner, key, failed, next_at, pause, message, failure
            FROM jsonb_to_recordset(b->'tries') t (
                call integer, owner uuid, key uuid, failed bigint, next_at bigint, pause bigint, message text, failure text)
            WHERE numbers[call] IS NOT NULL
            ON CONFLICT (run, owner, key) DO UPDATE SET (failed, next_at, pause, message, failure)
                = (excluded.failed, excluded.next_at, excluded.pause, excluded.message, excluded.failure);
        END IF;
        IF b ? 'taken_signals' THEN
            DELETE FROM signals WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM signals WHERE run = numbers[call] AND name_key = digest(s.name) AND signal = s.number)
                FROM jsonb_to_recordset(b->'taken_signals') s (call integer, name text, number bigint)));
        END IF;
        IF b ? 'signals' THEN
            INSERT INTO signals SELECT numbers[call], digest(name), number, name, sent, convert_from(blobs[value], 'UTF8'), once, unchecked
            FROM jsonb_to_recordset(b->'signals') s (
                call integer, number bigint, name text, sent bigint, value integer, once text, unchecked boolean)
            WHERE numbers[call] IS NOT NULL;
        END IF;
        IF b ? 'set_aside' THEN
            INSERT INTO set_aside SELECT numbers[call], number, signal, path, sent, refusal, convert_from(blobs[value], 'UTF8')
            FROM jsonb_to_recordset(b->'set_aside') s (
                call integer, number bigint, signal text, path text, sent bigint, refusal text, value integer)
            WHERE numbers[call] IS NOT NULL ON CONFLICT DO NOTHING;
            DELETE FROM set_aside WHERE ctid = ANY (ARRAY(
                SELECT unnest(ARRAY(SELECT ctid FROM set_aside WHERE run = numbers[call] ORDER BY number DESC OFFSET s.kept))
                FROM (SELECT DISTINCT * FROM jsonb_to_recordset(b->'set_aside') s (call integer, kept integer)) s));
        END IF;
        IF b ? 'postponed_deliveries' THEN
            UPDATE deliveries SET step = step + 1 WHERE ctid = ANY (ARRAY(
                SELECT unnest(ARRAY(SELECT ctid FROM deliveries WHERE run = numbers[call] AND step > d.after))
                FROM jsonb_to_recordset(b->'postponed_deliveries') d (call integer, after bigint)));
        END IF;
        IF b ? 'freed_deliveries' THEN
            DELETE FROM deliveries WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM deliveries WHERE run = numbers[call] AND delivery_key = digest(d.once))
                FROM jsonb_to_recordset(b->'freed_deliveries') d (call integer, once text)));
        END IF;
        IF b ? 'deliveries' THEN
            INSERT INTO deliveries SELECT numbers[call], digest(once), step
            FROM jsonb_to_recordset(b->'deliveries') d (call integer, once text, step bigint) WHERE numbers[call] IS NOT NULL
            ON CONFLICT (run, delivery_key) DO UPDATE SET step = excluded.step;
        END IF;
        IF b ? 'forks' THEN
            FOR fork IN SELECT * FROM jsonb_to_recordset(b->'forks') f (call integer, origin bigint) LOOP
                UPDATE runs SET forked_from = (SELECT id FROM runs WHERE run = fork.origin) WHERE run = numbers[fork.call];
            END LOOP;
            INSERT INTO deliveries SELECT numbers[call], d.delivery_key, d.step
            FROM jsonb_to_recordset(b->'forks') f (call integer, origin bigint, step bigint),
                LATERAL (SELECT * FROM deliveries WHERE run = f.origin AND step <= f.step OFFSET 0) d
            WHERE numbers[call] IS NOT NULL;
        END IF;
        IF b ? 'tags' THEN
            INSERT INTO tags SELECT numbers[call], key, value, digest(to_json(ARRAY[flow, key, value])::text)
            FROM jsonb_to_recordset(b->'tags') t (call integer, flow text, key text, value text) WHERE numbers[call] IS NOT NULL
            ON CONFLICT (run, key) DO UPDATE SET (value, tag_key) = (excluded.value, excluded.tag_key);
        END IF;
        IF b ? 'tape' THEN
            INSERT INTO tape SELECT numbers[call], number, restarts, blobs[lines], step
            FROM jsonb_to_recordset(b->'tape') t (call integer, number bigint, restarts boolean, lines integer, step bigint)
            WHERE numbers[call] IS NOT NULL;
        END IF;
        -- Looking first takes no lock, so that only a new graph can make batches wait for each other.
        IF b ? 'flows' THEN
            INSERT INTO flows SELECT DISTINCT ON (digest(f.flow)) digest(f.flow), f.flow, f.graph
            FROM jsonb_to_recordset(b->'flows') f (calls integer[], flow text, graph text)
            WHERE EXISTS (SELECT FROM unnest(calls) call WHERE numbers[call] IS NOT NULL)
                AND f.graph IS DISTINCT FROM (SELECT graph FROM flows WHERE flow_key = digest(f.flow))
            ORDER BY digest(f.flow) ON CONFLICT (flow_key) DO UPDATE SET graph = excluded.graph;
        END IF;

        -- A step shares chunks only with the one before it. So of the chunks that earlier steps have
        -- added, those which the first kept step lacks are needed by no later one either.
        IF b ? 'trims' THEN
            FOR trimmed IN
                SELECT numbers[call] AS run, first_step, s.next_chunk, chunks_of(numbers[call], s.root, s.depth) AS needed, (
                    SELECT number FROM tape WHERE run = numbers[call] AND step < first_step ORDER BY number DESC LIMIT 1) AS last_old_row
                FROM jsonb_to_recordset(b->'trims') t (call integer, first_step bigint)
                    LEFT JOIN LATERAL (SELECT * FROM steps WHERE run = numbers[call] AND number = first_step OFFSET 0) s ON true
                WHERE numbers[call] IS NOT NULL
            LOOP
                DELETE FROM steps WHERE run = trimmed.run AND number < trimmed.first_step;
                DELETE FROM events WHERE run = trimmed.run AND step < trimmed.first_step;
                -- If that step is damaged, or older than a fork, the chunks are left to a later trim.
                IF trimmed.needed IS NOT NULL THEN
                    DELETE FROM chunks WHERE run = trimmed.run AND number = ANY (ARRAY(
                        SELECT number FROM chunks WHERE run = trimmed.run AND number < trimmed.next_chunk
                        EXCEPT SELECT unnest(trimmed.needed)));
                END IF;
                -- A row may build on those before it, back to one that restarts, so those stay with it.
                IF trimmed.last_old_row IS NOT NULL THEN
                    DELETE FROM tape WHERE run = trimmed.run AND number < CASE
                        WHEN EXISTS (SELECT FROM tape WHERE run = trimmed.run AND number > trimmed.last_old_row)
                        THEN (SELECT number FROM tape WHERE run = trimmed.run AND number <= trimmed.last_old_row + 1 AND restarts
                              ORDER BY number DESC LIMIT 1)
                        ELSE trimmed.last_old_row + 1 END;
                END IF;
            END LOOP;
        END IF;

        doomed := NULL;
        IF b ? 'deleted' THEN
            doomed := ARRAY(SELECT numbers[call::integer] FROM jsonb_array_elements_text(b->'deleted') call);
        ELSIF b ? 'purge' THEN
            -- One page of a query. A run is deleted if it still matches once it is locked.
            now := time_now((b->'purge'->>'clock')::bigint);
            page := ARRAY(SELECT matching(b->'purge', now));
            doomed := ARRAY(
                SELECT run FROM runs r WHERE run = ANY (page) AND matches(r, b->'purge', now) AND is_alive(driver) IS NOT true
                FOR UPDATE SKIP LOCKED);
            IF b->'purge'->'tags' <> '[]' THEN
                doomed := ARRAY(SELECT number FROM unnest(doomed) number WHERE b->'purge'->'tags' <@ (
                    SELECT jsonb_agg(jsonb_build_object('key', key, 'value', value)) FROM tags WHERE run = number));
            END IF;
            numbers := ARRAY[cardinality(page), page[cardinality(page)], cardinality(doomed)];
        END IF;
        IF doomed IS NOT NULL THEN
            WITH no_steps AS (DELETE FROM steps WHERE run = ANY (doomed)),
                no_chunks AS (DELETE FROM chunks WHERE run = ANY (doomed)),
                no_pieces AS (DELETE FROM pieces WHERE run = ANY (doomed)),
                no_gates AS (DELETE FROM gates WHERE run = ANY (doomed)),
                no_tries AS (DELETE FROM tries WHERE run = ANY (doomed)),
                no_signals AS (DELETE FROM signals WHERE run = ANY (doomed)),
                no_set_aside AS (DELETE FROM set_aside WHERE run = ANY (doomed)),
                no_deliveries AS (DELETE FROM deliveries WHERE run = ANY (doomed)),
                no_tags AS (DELETE FROM tags WHERE run = ANY (doomed)),
                no_tape AS (DELETE FROM tape WHERE run = ANY (doomed)),
                no_events AS (DELETE FROM events WHERE run = ANY (doomed))
            DELETE FROM runs WHERE run = ANY (doomed);
        END IF;

        reply := to_json(coalesce(numbers, '{}'));
        INSERT INTO receipts VALUES (lane_, batch_, reply, now())
        ON CONFLICT (lane) DO UPDATE SET (batch, replies, written) = (excluded.batch, excluded.replies, excluded.written);
    END IF;
    now := time_now(NULL);
    -- A timeout would cut short this commit's wait for a standby, but not that of the server's own.
    IF current_setting('statement_timeout') = '0' THEN COMMIT; END IF;
END $$;

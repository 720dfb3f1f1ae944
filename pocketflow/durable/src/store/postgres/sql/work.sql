-- What the writes share. The caller holds the lock on the run's row.

-- `s` describes the step. Its root is a blob, counted from `at`, and its new chunks follow that.
CREATE FUNCTION insert_step(number_ bigint, s jsonb, blobs bytea[], at integer, now bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    root_at integer := at + (s->>'root')::integer;
    added integer := s->'added_chunks';
    next_ bigint := s->'next_chunk';
BEGIN
    INSERT INTO steps VALUES (
        number_, (s->>'number')::bigint, s->>'path', s->>'action', now, s->>'stage', (s->>'version')::bigint,
        blobs[root_at], (s->>'depth')::integer, next_, (s->>'checksum')::bigint);
    IF added > 0 THEN
        INSERT INTO chunks SELECT number_, next_ - added + n - 1, blobs[root_at + n] FROM generate_series(1, added) n;
    END IF;
END $$;

-- Gives a refusal if the run would have more tags than the call allows.
CREATE FUNCTION refuse_tags(r runs, c jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF c->'tags' = '[]' THEN RETURN NULL; END IF;
    RETURN (SELECT jsonb_build_object('refused', 'tags', 'count', count(*))
            FROM (SELECT key FROM tags WHERE run = r.run UNION SELECT pair->>0 FROM jsonb_array_elements(c->'tags') pair) keys
            HAVING count(*) > (c->>'max_tags')::integer);
END $$;

CREATE FUNCTION put_marks(r runs, c jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Looking first takes no lock, so that only a new graph can make claims wait for each other.
    IF c ? 'graph' AND NOT EXISTS (SELECT FROM flows WHERE flow_key = r.flow_key AND graph = c->>'graph') THEN
        INSERT INTO flows VALUES (r.flow_key, r.flow, c->>'graph')
        ON CONFLICT (flow_key) DO UPDATE SET graph = excluded.graph;
    END IF;
    IF c->>'budget' IS NOT NULL THEN UPDATE runs SET budget = c->>'budget' WHERE run = r.run; END IF;
    IF c->'tags' = '[]' THEN RETURN; END IF;
    INSERT INTO tags SELECT r.run, pair->>0, pair->>1, tag_key(r.flow, pair->>0, pair->>1)
    FROM jsonb_array_elements(c->'tags') pair
    ON CONFLICT (run, key) DO UPDATE SET value = excluded.value, tag_key = excluded.tag_key;
END $$;

-- Saves a driver's gate, keeping the due time and any ending that the store has for it. If it
-- `settles`, a signal that was sent in time or else the due time may end it.
CREATE FUNCTION put_gate(r runs, j jsonb, settles boolean, now bigint) RETURNS gates LANGUAGE plpgsql AS $$
DECLARE
    g gates := jsonb_populate_record(NULL::gates, j);
    old gates;
    oldest signals;
BEGIN
    SELECT * INTO old FROM gates WHERE run = r.run AND owner = g.owner AND key = g.key
        AND awaits = g.awaits AND (awaits <> 'signal' OR question = g.question);
    g.due := coalesce(g.due, later(now, (j->>'due_after')::bigint));
    IF g.due IS NOT NULL THEN g.due := coalesce(old.due, g.due); END IF;
    IF old.question_id = g.question_id AND NOT is_open(old) THEN
        g.answer := old.answer;
        g.expired := old.expired;
    ELSIF g.due <= now THEN
        g.answer := NULL;
    END IF;
    IF settles AND is_open(g) AND g.awaits = 'signal' THEN
        SELECT * INTO oldest FROM signals WHERE run = r.run AND name_key = digest(g.question) ORDER BY signal LIMIT 1;
        IF found AND (g.due IS NULL OR now < g.due OR oldest.sent < g.due) THEN
            g.answer := oldest.value;
            DELETE FROM signals WHERE run = r.run AND name_key = oldest.name_key AND signal = oldest.signal;
            UPDATE runs SET queued_signals = queued_signals - 1 WHERE run = r.run;
        END IF;
    END IF;
    IF settles AND is_open(g) AND g.due <= now THEN g.expired := true; END IF;
    INSERT INTO gates (run, owner, key, question_id, path, awaits, question, due, answer, expired)
    VALUES (r.run, g.owner, g.key, g.question_id, g.path, g.awaits, g.question, g.due, g.answer, g.expired)
    ON CONFLICT (run, owner, key) DO UPDATE SET (question_id, path, awaits, question, due, answer, expired)
        = (g.question_id, g.path, g.awaits, g.question, g.due, g.answer, g.expired);
    RETURN g;
END $$;

-- Gives false if the question is no longer open, or is due.
CREATE FUNCTION save_answer(r runs, j jsonb, now bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    UPDATE gates g SET answer = j->>'answer'
    WHERE run = r.run AND owner = (j->>'owner')::uuid AND key = (j->>'key')::uuid
        AND question_id = j->>'question_id' AND is_open(g) AND (due IS NULL OR now < due);
    RETURN found;
END $$;

-- Takes a run from a driver that has expired, if it has one, and counts the death. Whoever has
-- read the run before must read it again.
CREATE FUNCTION shut_out_driver(r runs, token bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs SET deaths = deaths + (driver IS NOT NULL)::integer, driver = NULL, lease_token = token,
        ready_at = CASE WHEN status = 'ready' AND driver IS NOT NULL THEN updated ELSE ready_at END
    WHERE run = r.run;
END $$;

-- Frees a run whose driver was dropped, which is no death.
CREATE FUNCTION abandon(r runs, now bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs SET driver = NULL, ready_at = CASE WHEN status = 'ready' THEN now ELSE ready_at END WHERE run = r.run;
END $$;

-- Makes a paused run ready. One that is due already keeps its place in the queue.
CREATE FUNCTION unpause(r runs, now bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs SET status = 'ready', ready_at = least(ready_at, now), updated = now
    WHERE run = r.run AND r.status = 'paused';
END $$;

CREATE FUNCTION delete_runs(numbers bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM steps WHERE run = ANY (numbers);
    DELETE FROM chunks WHERE run = ANY (numbers);
    DELETE FROM pieces WHERE run = ANY (numbers);
    DELETE FROM gates WHERE run = ANY (numbers);
    DELETE FROM tries WHERE run = ANY (numbers);
    DELETE FROM signals WHERE run = ANY (numbers);
    DELETE FROM deliveries WHERE run = ANY (numbers);
    DELETE FROM tags WHERE run = ANY (numbers);
    DELETE FROM tape WHERE run = ANY (numbers);
    DELETE FROM runs WHERE run = ANY (numbers);
END $$;

-- Each request is one call, and so one round trip and one transaction. No client can
-- hold a lock while it hangs, and plans are cached without prepared statements.

CREATE FUNCTION digest(name text) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT encode(substr(sha256(textsend(name)), 1, 16), 'hex')::uuid
$$;

CREATE FUNCTION name_key(flow text, id text) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT digest(to_json(ARRAY[flow, id])::text)
$$;

CREATE FUNCTION tag_key(flow text, key text, value text) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT digest(to_json(ARRAY[flow, key, value])::text)
$$;

-- Only tests give a `clock`.
CREATE FUNCTION time_now(clock bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(clock, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint * 1000)
$$;

CREATE FUNCTION later(since bigint, wait bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT since + CASE WHEN wait > 9223372036854775807 - since THEN 9223372036854775807 - since ELSE wait END
$$;

CREATE FUNCTION is_alive(number bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM drivers WHERE driver = number AND expires > clock_timestamp());
END $$;

CREATE FUNCTION is_driven(r runs) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT r.driver IS NOT NULL AND is_alive(r.driver)
$$;

-- A paused run is ready once it is due.
CREATE FUNCTION standing(r runs, now bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN r.status = 'paused' AND r.ready_at <= now THEN 'ready' ELSE r.status END
$$;

CREATE FUNCTION condition(r runs, now bigint) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN r.status = 'ready' AND is_driven(r) THEN 'running' ELSE standing(r, now) END
$$;

CREATE FUNCTION is_open(g gates) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT g.answer IS NULL AND NOT g.expired
$$;

-- The names, as JSON, that have a signal queued and an open gate that waits for it.
CREATE FUNCTION awaited_signals(r runs) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT question FROM gates g
        WHERE r.queued_signals > 0 AND run = r.run AND awaits = 'signal' AND is_open(g)
            AND EXISTS (SELECT FROM signals WHERE run = r.run AND name_key = digest(question)));
END $$;

-- Gives false if the driver has expired.
CREATE FUNCTION renew(number bigint, milliseconds bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO pocketflow.drivers AS d VALUES (number, clock_timestamp() + milliseconds * interval '1 ms')
    ON CONFLICT (driver) DO UPDATE SET expires = excluded.expires WHERE d.expires > clock_timestamp();
    RETURN found;
END $$;

-- No function but `submit` holds a rule of a run. Those are in the library, which reads rows, decides, and
-- writes if the run is still as it was read.
--
-- Each request is one call, and so one round trip and one transaction. Plans are cached without
-- prepared statements. Each function that a client calls fixes its planner settings, so that no
-- plan depends on how small a table was when it was last analysed.

-- A key of several names is the digest of their JSON array.
CREATE FUNCTION digest(name text) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT encode(substr(sha256(convert_to(name, 'UTF8')), 1, 16), 'hex')::uuid
$$;

-- Only tests give a `clock`.
CREATE FUNCTION time_now(clock bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(clock, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint * 1000)
$$;

-- It is null for a run with no driver.
CREATE FUNCTION is_alive(number bigint) RETURNS boolean LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN EXISTS (SELECT FROM drivers WHERE driver = number AND expires > clock_timestamp());
END $$;

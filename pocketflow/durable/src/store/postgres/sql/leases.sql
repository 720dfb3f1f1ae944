-- Leases. These are procedures for the same reasons as `write_runs`.

-- `now` is null if the driver has expired. If another `backend` answers than last time, commits may
-- have been lost, so `marked` lists the runs that name the driver.
CREATE PROCEDURE keep_lease(number bigint, milliseconds bigint, INOUT backend text,
    INOUT now bigint DEFAULT NULL, INOUT marked text DEFAULT '[]') LANGUAGE plpgsql AS $$
DECLARE
    this_backend text := pg_backend_pid() || ' ' || extract(epoch FROM pg_postmaster_start_time());
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    INSERT INTO pocketflow.drivers AS d VALUES (number, clock_timestamp() + milliseconds * interval '1 ms')
    ON CONFLICT (driver) DO UPDATE SET expires = excluded.expires WHERE d.expires > clock_timestamp()
    RETURNING pocketflow.time_now(NULL) INTO now;
    IF backend <> this_backend THEN
        SET LOCAL jit = off;
        SET LOCAL enable_seqscan = off;
        backend := this_backend;
        marked := to_json(ARRAY(
            SELECT json_build_object('flow', flow, 'id', id, 'lease_token', lease_token) FROM pocketflow.runs WHERE driver = number));
    END IF;
    IF current_setting('statement_timeout') = '0' THEN COMMIT; END IF;
END $$;

-- Removes the rows of a store that is closing, and those that any store left more than a day ago.
-- It frees the runs that still name the store, each of which would else count a death.
CREATE PROCEDURE end_lease(number bigint, lanes bigint[], new_revision bigint) LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    IF number IS NOT NULL THEN
        SET LOCAL jit = off;
        SET LOCAL enable_seqscan = off;
        UPDATE pocketflow.runs SET driver = NULL, revision = new_revision,
            ready_at = CASE WHEN status = 'ready' THEN updated ELSE ready_at END
        WHERE run = ANY (ARRAY(SELECT run FROM pocketflow.runs WHERE driver = number FOR UPDATE SKIP LOCKED));
        SET LOCAL enable_seqscan = on;
    END IF;
    DELETE FROM pocketflow.drivers WHERE driver = number OR expires < now() - interval '1 day';
    DELETE FROM pocketflow.receipts WHERE lane = ANY (lanes) OR written < now() - interval '1 day';
    IF current_setting('statement_timeout') = '0' THEN COMMIT; END IF;
END $$;

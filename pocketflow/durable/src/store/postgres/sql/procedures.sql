-- What a client calls in order to write.
--
-- Each commits by itself. The server would otherwise keep its locks until it had sent the reply and
-- read the client's next message, which a client that hangs can put off for good.
--
-- Row locks keep writes apart, so each write must see what the last holder of its lock committed.
-- Under a stricter default than READ COMMITTED it would fail instead. Only a procedure can change
-- the level within one statement, and a setting of the session would not get through a pooler.

CREATE PROCEDURE read_committed() LANGUAGE plpgsql AS $$
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
END $$;

CREATE FUNCTION is_strict() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT current_setting('transaction_isolation') <> 'read committed'
$$;

CREATE PROCEDURE write_batch(
    lane bigint, batch bigint, calls jsonb, blobs bytea[], apart boolean, clock bigint, INOUT replies text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    IF pocketflow.is_strict() THEN CALL pocketflow.read_committed(); END IF;
    replies := pocketflow.apply(lane, batch, calls, blobs, apart, clock);
    COMMIT;
END $$;

CREATE PROCEDURE renew_lease(number bigint, milliseconds bigint, INOUT is_renewed boolean DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    IF pocketflow.is_strict() THEN CALL pocketflow.read_committed(); END IF;
    is_renewed := pocketflow.renew(number, milliseconds);
    COMMIT;
END $$;

-- Removes the rows of a store that is closing, and those that any store left more than a day ago.
CREATE PROCEDURE tidy_up(number bigint, lanes bigint[]) LANGUAGE plpgsql AS $$
BEGIN
    IF pocketflow.is_strict() THEN CALL pocketflow.read_committed(); END IF;
    IF number IS NOT NULL THEN PERFORM pocketflow.free_runs_of(number); END IF;
    DELETE FROM pocketflow.drivers WHERE driver = number OR expires < now() - interval '1 day';
    DELETE FROM pocketflow.receipts WHERE lane = ANY (lanes) OR written < now() - interval '1 day';
    COMMIT;
END $$;

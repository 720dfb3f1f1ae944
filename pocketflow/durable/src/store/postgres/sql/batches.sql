-- Carrying out a batch of writes exactly once.

-- Makes sure that a store's first claim is by a driver which exists.
CREATE FUNCTION enrol(c jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_alive((c->>'driver')::bigint) THEN
        PERFORM renew((c->>'driver')::bigint, (c->>'lease_milliseconds')::bigint);
    END IF;
END $$;

-- An error undoes only this call, and becomes its reply. That costs a subtransaction.
CREATE FUNCTION carry_out_apart(c jsonb, blobs bytea[], clock bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN carry_out(c, blobs, clock);
EXCEPTION
    -- A deadlock is no fault of the call, and the client sends the batch again.
    WHEN transaction_rollback THEN RAISE;
    WHEN OTHERS THEN RETURN jsonb_build_object('error', SQLERRM);
END $$;

-- Waits for an earlier try of the batch however long that takes, since only it knows the replies.
CREATE FUNCTION lock_lane(lane bigint) RETURNS void LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(lane);
END $$;

-- A client whose connection is cut cannot tell whether its batch was committed. So it sends the
-- batch again, and then gets the replies of the first time.
CREATE FUNCTION apply(lane_ bigint, batch_ bigint, calls jsonb, blobs bytea[], apart boolean, clock bigint) RETURNS text
LANGUAGE plpgsql SET search_path = pocketflow, pg_temp SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    gathered jsonb[] := '{}';
    replies_ text;
BEGIN
    IF NOT pg_try_advisory_xact_lock(lane_) THEN PERFORM lock_lane(lane_); END IF;
    SELECT replies INTO replies_ FROM receipts WHERE lane = lane_ AND batch >= batch_;
    IF found THEN RETURN replies_; END IF;
    -- A store's lanes share its driver. One that waited for it with a run locked could deadlock.
    FOR n IN 0 .. jsonb_array_length(calls) - 1 LOOP
        IF calls->n->>'driver' IS NOT NULL THEN PERFORM enrol(calls->n); END IF;
    END LOOP;
    FOR n IN 0 .. jsonb_array_length(calls) - 1 LOOP
        gathered[n + 1] := CASE WHEN apart THEN carry_out_apart(calls->n, blobs, clock)
                                ELSE carry_out(calls->n, blobs, clock) END;
    END LOOP;
    replies_ := to_json(gathered);
    INSERT INTO receipts VALUES (lane_, batch_, replies_, now())
    ON CONFLICT (lane) DO UPDATE SET (batch, replies, written) = (excluded.batch, excluded.replies, excluded.written);
    RETURN replies_;
END $$;

-- What only PostgreSQL needs, because its writers work side by side. docs/reference/store.md explains it.
-- Every lock is advisory and ends with its transaction, so that a pooler may pass the connection on.
-- The keys: (1381255236, 0) the store, (…, 2) item ids, and (1381255237, n) an owner.

CREATE TABLE rethread_format (format integer NOT NULL);

CREATE VIEW sqlite_sequence AS
SELECT 'items' AS name, CASE WHEN is_called THEN last_value ELSE 0 END AS seq FROM items_id_seq;

-- A row for each recent transaction, by which a host learns whether a commit that it got no answer to took place.
CREATE TABLE receipts (writer integer NOT NULL, at timestamptz NOT NULL, number bigint NOT NULL);
CREATE INDEX receipts_by_writer ON receipts (writer, at);

-- Opens each write, and returns the store's format. `owner_key` is 0 for a write that may concern any owner.
CREATE FUNCTION begin_writing(owner_key integer, milliseconds integer, receipt bigint) RETURNS integer
LANGUAGE plpgsql AS $$ BEGIN
    PERFORM set_config('lock_timeout', milliseconds::text, TRUE),
        set_config('idle_in_transaction_session_timeout', '60s', TRUE);  -- or a host that lost power keeps its locks
    IF owner_key = 0 THEN
        PERFORM pg_advisory_xact_lock(1381255236, 0);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(1381255236, 0);
        PERFORM pg_advisory_xact_lock(1381255237, owner_key);
    END IF;
    -- Nobody waits for this one. It shows `log_settled_through` that our entries will come after that id.
    PERFORM pg_advisory_xact_lock_shared((21076::bigint << 48) + last_value - (NOT is_called)::integer)
    FROM changes_id_seq;
    DELETE FROM receipts WHERE writer = owner_key AND at < now() - interval '10 minutes';
    INSERT INTO receipts VALUES (owner_key, clock_timestamp(), receipt);
    RETURN (SELECT format FROM rethread_format);
END $$;

CREATE FUNCTION log_settled_through() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    newest bigint := (SELECT last_value - (NOT is_called)::integer FROM changes_id_seq);  -- before the locks are read
BEGIN
    RETURN least(newest, (
        SELECT min(((classid::bigint & 65535) << 32) + objid::bigint) FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = 21076
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ));
END $$;

-- A batch's ids are consecutive, as in SQLite, and taken at once.
CREATE FUNCTION claim_item_ids(wanted bigint, at_least bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(1381255236, 2);
        newest := (SELECT seq FROM sqlite_sequence);
        PERFORM setval('items_id_seq', greatest(newest + wanted, at_least))
        WHERE greatest(newest + wanted, at_least) > newest;
        RAISE SQLSTATE 'RT000';  -- undoing this block frees the lock now, and leaves the sequence as it is
    EXCEPTION WHEN SQLSTATE 'RT000' THEN
        RETURN newest;
    END;
END $$

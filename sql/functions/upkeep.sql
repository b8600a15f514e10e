-- Look after gcsearch's own tables. All run with the caller's rights.

-- Rewrite a table that is a tenth or more empty, which gives the space back to the file system.
-- False if the table was in use for too long. CLUSTER does the work of VACUUM FULL inside a
-- transaction, where a limit on waiting holds even behind a pooler. The limit outlasts
-- deadlock_timeout's default, after which autovacuum gives way.
CREATE OR REPLACE FUNCTION gcsearch.shrink(target regclass)
RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '2s' SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    needed bigint;
BEGIN
    -- One at a time: two that had both read the table would each wait for the other to let go.
    PERFORM pg_advisory_xact_lock(hashtextextended('gcsearch shrink', target::oid::bigint));
    EXECUTE format('SELECT coalesce(sum(32 + %s), 0) FROM %s', (
        SELECT string_agg(format('coalesce(pg_column_size(%I), 0)', attname), ' + ')
        FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT attisdropped), target)
    INTO needed;
    IF needed < 0.9 * (pg_table_size(target) - 64 * 1024) THEN
        EXECUTE format('CLUSTER %s USING %I', target, (
            SELECT conname FROM pg_constraint WHERE conrelid = target AND contype = 'p'));
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Analyze the tables that have doubled since the planner last saw them. Autovacuum would, but only
-- a minute or so after the bulk load that the next search follows, and never for a new collection
-- beside a much larger one. The planner would take that for a single row, and nest its loops.
CREATE OR REPLACE FUNCTION gcsearch.refresh_statistics(collection integer)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass;
    plan json;
    slots bigint := (SELECT sum(images) FROM gcsearch.segments WHERE collection_id = collection);
    underrated boolean;
BEGIN
    EXECUTE format('EXPLAIN (FORMAT json) SELECT FROM gcsearch.images WHERE collection_id = %s',
        collection) INTO plan;
    -- ANALYZE samples 30,000 rows, so it can miss a collection that has a tiny share of them.
    underrated := slots > 10 * (plan #>> '{0, Plan, Plan Rows}')::numeric + 100
        AND slots > (SELECT reltuples / 1000 FROM pg_class WHERE oid = 'gcsearch.images'::regclass);
    FOR target IN
        SELECT oid FROM pg_class
        WHERE oid = ANY ('{gcsearch.images, gcsearch.labels, gcsearch.scores, gcsearch.patches,
                gcsearch.patch_weights}'::regclass[])
            AND pg_has_role(relowner, 'USAGE')
            AND (underrated
                OR pg_relation_size(oid) / current_setting('block_size')::integer > 2 * relpages + 8)
    LOOP
        EXECUTE format('ANALYZE (SKIP_LOCKED) %s', target);
    END LOOP;
END $$;

-- A writer holds its collection before anything else, so that a drop waits instead of deadlocking.
-- One that saw only some images would take the others for removed, and lose their postings.
CREATE OR REPLACE FUNCTION gcsearch.hold_collection(collection integer)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF row_security_active('gcsearch.images') THEN
        RAISE 'row-level security hides images from this role, so only the owner of gcsearch''s '
            'tables may index, train or compact' USING ERRCODE = 'insufficient_privilege';
    END IF;
    PERFORM FROM gcsearch.collections WHERE id = collection FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'The collection was removed while gcsearch worked on it.' USING ERRCODE = 'no_data_found';
    END IF;
END $$;

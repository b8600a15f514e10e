-- From the application's writes to the worker.

-- A change as the queue holds it: none for a NULL key, and cut short for one that would not fit
-- in an index. The limit is that of gcsearch.records.names.
CREATE OR REPLACE FUNCTION gcsearch.entry(row_key text, row_change text)
RETURNS TABLE (key text, change text) LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN octet_length(row_key) > 2400 THEN left(row_key, 600) ELSE row_key END,
        CASE WHEN octet_length(row_key) > 2400 AND row_change <> 'removed'
            THEN 'oversized' ELSE row_change END
    WHERE row_key IS NOT NULL
$$;

-- The trigger on attached tables, and the only function that runs with its owner's rights. All it
-- does is append to the queue, which takes no lock that another writer or a worker could hold.
CREATE OR REPLACE FUNCTION gcsearch.enqueue() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    collection integer := TG_ARGV[0];
    part text := TG_ARGV[1];
    kind text := CASE part WHEN 'delete' THEN 'removed' WHEN 'label' THEN 'reread' ELSE 'written' END;
    watched record := gcsearch.watched_column(collection, 'key');
    key_column name := gcsearch.column_name(watched.relation, watched.number);
    old_key text;
    new_key text;
BEGIN
    IF part = 'truncate' THEN
        INSERT INTO gcsearch.queue (collection_id, change) VALUES (collection, 'truncated');
    ELSIF key_column IS NULL THEN
        -- A snapshot from before the table was attached cannot see which column it is.
        INSERT INTO gcsearch.queue (collection_id, change)
        SELECT collection, 'rescan' UNION ALL SELECT collection, 'truncated' WHERE part <> 'insert';
    ELSIF TG_LEVEL = 'STATEMENT' THEN
        EXECUTE format(
            'INSERT INTO gcsearch.queue (collection_id, key, change) '
            'SELECT $1, e.* FROM changed, gcsearch.entry(changed.%I::text, $2) e', key_column)
        USING collection, kind;
    ELSE
        EXECUTE format('SELECT ($1).%1$I::text, ($2).%1$I::text', key_column)
        INTO old_key, new_key USING OLD, NEW;
        INSERT INTO gcsearch.queue (collection_id, key, change)
        SELECT collection, e.* FROM gcsearch.entry(
            CASE part WHEN 'delete' THEN old_key ELSE new_key END, kind) e;
        IF part = 'key' THEN
            INSERT INTO gcsearch.queue (collection_id, key, change, detail)
            SELECT collection, e.*, to_jsonb((SELECT key FROM gcsearch.entry(new_key, kind)))
            FROM gcsearch.entry(old_key, 'removed') e;
        END IF;
    END IF;
    RETURN NULL;
END $$;

-- Firing a trigger needs no right to its function. Putting it on another table does.
REVOKE EXECUTE ON FUNCTION gcsearch.enqueue() FROM PUBLIC;

-- The attached table, if the caller may read all of it: a row that a worker could not see would
-- be taken for deleted.
CREATE OR REPLACE FUNCTION gcsearch.readable_table(
    collection integer,
    OUT relation regclass, OUT key_column name, OUT image_column name, OUT label_column name)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT * INTO relation, key_column, image_column, label_column
    FROM gcsearch.attached_table(collection);
    IF relation IS NULL THEN
        RAISE '%', gcsearch.attachment_problem(collection) USING ERRCODE = 'no_data_found';
    ELSIF NOT gcsearch.reads_all_rows(relation) THEN
        RAISE 'row-level security hides rows of % from the worker''s role. Give that role BYPASSRLS, '
            'or run: CREATE POLICY gcsearch_worker ON % FOR SELECT TO % USING (true)',
            relation, relation, quote_ident(current_user) USING ERRCODE = 'insufficient_privilege';
    ELSIF row_security_active('gcsearch.queue') THEN
        RAISE 'where a table has row-level security, the worker must own the schema gcsearch'
            USING ERRCODE = 'insufficient_privilege';
    END IF;
END $$;

-- Turns what happened to the whole table, or to its partitions, into entries for each key.
CREATE OR REPLACE FUNCTION gcsearch.spread_table_changes(collection integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    source record := gcsearch.readable_table(collection);
    files oid[] := gcsearch.partition_files(source.relation);
    known_files oid[];
    changes text[];
    since timestamptz;
BEGIN
    SELECT partition_files INTO known_files FROM gcsearch.attachments a
    WHERE collection_id = collection AND (partition_files <> files OR EXISTS (
        SELECT FROM gcsearch.queue q WHERE q.collection_id = collection AND q.key IS NULL))
    FOR NO KEY UPDATE OF a;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    WITH taken AS (
        DELETE FROM gcsearch.queue WHERE collection_id = collection AND key IS NULL RETURNING *)
    SELECT coalesce(array_agg(DISTINCT change), '{}'), coalesce(min(queued_at), '-infinity')
    INTO changes, since FROM taken;

    -- Queued keys count as known: a worker may be about to store what it read of them earlier.
    EXECUTE format($sql$
        INSERT INTO gcsearch.queue (collection_id, key, change, queued_at)
        SELECT $1, key, 'removed', $2 FROM (
            SELECT key FROM gcsearch.images WHERE collection_id = $1 AND attached
            UNION SELECT key FROM gcsearch.failures WHERE collection_id = $1
            UNION SELECT key FROM gcsearch.queue WHERE collection_id = $1 AND key IS NOT NULL) known
        WHERE NOT EXISTS (SELECT FROM %s t WHERE t.%I::text COLLATE "C" = known.key AND NOT $3)
        $sql$, source.relation, source.key_column)
    USING collection, since, 'truncated' = ANY (changes);
    EXECUTE format($sql$
        INSERT INTO gcsearch.queue (collection_id, key, change, queued_at)
        SELECT $1, e.*, $2 FROM %s t, gcsearch.entry(t.%I::text, 'reread') e
        WHERE t.%I IS NOT NULL AND ($3 OR t.tableoid = ANY ($4))
        $sql$, source.relation, source.key_column, source.image_column)
    USING collection, since, 'rescan' = ANY (changes), ARRAY(
        SELECT relid FROM pg_partition_tree(source.relation)
        WHERE level > 0 AND pg_relation_filenode(relid) <> ALL (known_files));
    UPDATE gcsearch.attachments SET partition_files = files WHERE collection_id = collection;
END $$;

-- The rows that have these keys and an image. One of `reference` and `content` is NULL.
CREATE OR REPLACE FUNCTION gcsearch.read_rows(collection integer, keys text[])
RETURNS TABLE (key text, reference text, content bytea, labels text[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    source record := gcsearch.readable_table(collection);
    statement text := format('SELECT $1, %s, %s %s AND t.%I IS NOT NULL',
        format(CASE gcsearch.column_type(source.relation, source.image_column)
            WHEN 'bytea'::regtype THEN 'NULL::text, t.%I::bytea' ELSE 't.%I::text, NULL::bytea' END,
            source.image_column),
        CASE WHEN source.label_column IS NULL THEN '''{}''::text[]' ELSE format(
            CASE (SELECT typcategory FROM pg_catalog.pg_type
                WHERE oid = gcsearch.column_type(source.relation, source.label_column))
            WHEN 'A' THEN 'ARRAY(SELECT unnest(t.%I)::text)' ELSE 'ARRAY[t.%I::text]' END,
            source.label_column) END,
        gcsearch.row_with_key(source.relation, source.key_column), source.image_column);
    wanted text;
BEGIN
    FOREACH wanted IN ARRAY keys LOOP
        RETURN QUERY EXECUTE statement USING wanted;
    END LOOP;
END $$;

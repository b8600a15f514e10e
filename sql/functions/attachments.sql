-- Attach and detach an application's table.

-- A column's name now, even for a transaction whose snapshot is older than a rename.
CREATE OR REPLACE FUNCTION gcsearch.column_name(relation oid, number integer)
RETURNS name LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT (pg_identify_object_as_address('pg_class'::regclass, relation, number)).object_names[3]
$$;

-- The column that a collection's key, image or label trigger watches. PostgreSQL records it as a
-- dependency of the trigger's condition.
CREATE OR REPLACE FUNCTION gcsearch.watched_column(
    collection integer, part text, OUT relation regclass, OUT number integer)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    SELECT t.tgrelid, watched.refobjsubid INTO relation, number
    FROM pg_catalog.pg_depend ours
    JOIN pg_catalog.pg_trigger t ON t.oid = ours.objid
    JOIN pg_catalog.pg_depend watched USING (classid, objid)
    WHERE ours.refclassid = 'pg_proc'::regclass AND ours.refobjid = 'gcsearch.enqueue'::regproc
        AND t.tgname = format('gcsearch_%s_%s', collection, part)::name AND t.tgparentid = 0
        AND watched.refobjsubid > 0;
END $$;

-- The type of a column or, if that is a domain, its base type.
CREATE OR REPLACE FUNCTION gcsearch.column_type(relation oid, column_name name)
RETURNS regtype LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT coalesce(nullif(t.typbasetype, 0), t.oid)
        FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
        WHERE a.attrelid = relation AND a.attname = column_name AND a.attnum > 0);
END $$;

-- What a collection is attached to. All NULL if the table, or its key or image column, is gone.
CREATE OR REPLACE FUNCTION gcsearch.attached_table(
    collection integer,
    OUT relation regclass, OUT key_column name, OUT image_column name, OUT label_column name)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    SELECT k.relation, gcsearch.column_name(k.relation, k.number),
        gcsearch.column_name(i.relation, i.number), gcsearch.column_name(l.relation, l.number)
    INTO relation, key_column, image_column, label_column
    FROM gcsearch.watched_column(collection, 'key') k
    JOIN gcsearch.watched_column(collection, 'image') i USING (relation),
    gcsearch.watched_column(collection, 'label') l;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.partition_files(relation regclass)
RETURNS oid[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    -- pg_partition_tree would lock every partition.
    RETURN ARRAY(
        WITH RECURSIVE tree (member) AS (
            SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = relation
            UNION ALL
            SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = member)
        SELECT (SELECT relfilenode FROM pg_catalog.pg_class WHERE oid = member) FROM tree ORDER BY 1);
END $$;

-- Names are plain text, not SQL: `products`, `shop.products`, `My "best" photos`.
CREATE OR REPLACE FUNCTION gcsearch.table_named(wanted text)
RETURNS regclass LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation regclass := (
        SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relname = wanted AND pg_table_is_visible(c.oid) OR n.nspname || '.' || c.relname = wanted
        ORDER BY c.relname = wanted DESC LIMIT 1);
BEGIN
    IF relation IS NULL THEN
        RAISE 'There is no table %: write its name as it is stored, without SQL''s quotes, and as '
            'schema.table if it is not on the search path.', quote_literal(wanted)
            USING ERRCODE = 'no_data_found';
    END IF;
    RETURN relation;
END $$;

-- Why a table cannot be attached by these columns, or NULL.
CREATE OR REPLACE FUNCTION gcsearch.objection(
    relation regclass, key_column name, image_column name, label_column name, has_folders boolean)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN c.relkind NOT IN ('r', 'p') OR c.relpersistence <> 'p' THEN
            'it is not an ordinary, logged table: attach the table that holds the rows'
        WHEN c.relkind = 'r' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = relation)
        THEN 'other tables inherit from it, and writes to them would go unseen: attach those'
        WHEN missing.name IS NOT NULL THEN format('it has no column %L; it has %s', missing.name, (
            SELECT string_agg(quote_literal(attname), ', ' ORDER BY attnum) FROM pg_catalog.pg_attribute
            WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped))
        WHEN key.typcategory <> 'S' AND key.oid <> ALL ('{int2, int4, int8, uuid}'::regtype[]) THEN
            format('the key is of type %s: use a text, integer or uuid column', key.oid::regtype)
        WHEN image.typcategory <> 'S' AND image.oid <> 'bytea'::regtype THEN
            format('the image is of type %s: use a text or bytea column', image.oid::regtype)
        WHEN image.oid = 'bytea'::regtype AND has_folders THEN
            'its images are bytea, not paths: name no folders'
        -- A partitioned table's unique indexes must also hold the column that it is split by.
        WHEN NOT EXISTS (
            SELECT FROM pg_catalog.pg_index x
            JOIN pg_catalog.pg_attribute a ON a.attrelid = x.indrelid AND a.attnum = x.indkey[0]
            WHERE x.indrelid = relation AND a.attname = key_column AND x.indisvalid
                AND x.indpred IS NULL AND (c.relkind = 'p' OR x.indisunique AND x.indnkeyatts = 1))
        THEN format('the key %L has no unique index: add one, or use the primary key', key_column)
        WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN
            format('it belongs to %s: connect as a member of that role', c.relowner::regrole)
    END
    FROM pg_catalog.pg_class c
    LEFT JOIN pg_catalog.pg_type key ON key.oid = gcsearch.column_type(relation, key_column)
    LEFT JOIN pg_catalog.pg_type image ON image.oid = gcsearch.column_type(relation, image_column)
    LEFT JOIN unnest(ARRAY[key_column, image_column, label_column]) missing (name)
        ON missing.name IS NOT NULL AND gcsearch.column_type(relation, missing.name) IS NULL
    WHERE c.oid = relation
$$;

-- Keeps the index and the labels, for `attach` to take up again.
CREATE OR REPLACE FUNCTION gcsearch.drop_triggers(collection text DEFAULT 'default')
RETURNS void LANGUAGE sql AS $$
    SELECT gcsearch.drop_triggers_of(gcsearch.collection_id(collection))
$$;

-- While this waits for its lock the table's writers wait behind it, so it gives up soon.
CREATE OR REPLACE FUNCTION gcsearch.drop_triggers_of(collection integer)
RETURNS void LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_catalog.pg_trigger
        WHERE tgfoid = 'gcsearch.enqueue'::regproc AND tgparentid = 0
            AND starts_with(tgname, format('gcsearch_%s_', collection))
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.create_triggers(
    collection integer, relation regclass, key_column name, image_column name, label_column name)
RETURNS void LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    -- A statement's trigger is far cheaper, but misses rows written through a parent or partition.
    by_row boolean := (
        SELECT relkind = 'p' OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = relation)
        FROM pg_catalog.pg_class WHERE oid = relation);
    is_bytea boolean := gcsearch.column_type(relation, image_column) = 'bytea'::regtype;
    differs constant text :=
        'FOR EACH ROW WHEN (OLD.%1$I::text COLLATE "C" IS DISTINCT FROM NEW.%1$I::text COLLATE "C")';
    statement text;
BEGIN
    FOR statement IN
        SELECT format(
            'CREATE TRIGGER %I AFTER %s ON %s %s EXECUTE FUNCTION gcsearch.enqueue(%L, %L)',
            format('gcsearch_%s_%s', collection, part), event, relation, scope, collection, part)
        FROM (VALUES
            ('insert', 'INSERT',
                CASE WHEN by_row THEN 'FOR EACH ROW' ELSE 'REFERENCING NEW TABLE AS changed' END),
            ('delete', 'DELETE',
                CASE WHEN by_row THEN 'FOR EACH ROW' ELSE 'REFERENCING OLD TABLE AS changed' END),
            ('truncate', 'TRUNCATE', ''),
            ('key', 'UPDATE', format(differs, key_column)),
            -- Comparing bytea reads both images, so it is done only where an UPDATE names them.
            ('image', CASE WHEN is_bytea THEN format('UPDATE OF %I', image_column) ELSE 'UPDATE' END,
                format(CASE WHEN is_bytea THEN 'FOR EACH ROW WHEN (OLD.%1$I IS DISTINCT FROM NEW.%1$I)'
                    ELSE differs END, image_column)),
            ('label', 'UPDATE', CASE WHEN label_column IS NOT NULL THEN format(differs, label_column) END)
        ) wanted (part, event, scope)
        WHERE scope IS NOT NULL
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

-- Attaching again changes the columns or folders, and has every row read anew.
CREATE OR REPLACE FUNCTION gcsearch.attach(
    collection integer, relation regclass, key_column name, image_column name, label_column name,
    folders bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    objection text :=
        gcsearch.objection(relation, key_column, image_column, label_column, folders <> '{}');
    was_attached boolean;
    former record;
BEGIN
    PERFORM FROM gcsearch.collections WHERE id = collection FOR NO KEY UPDATE;
    was_attached := EXISTS (SELECT FROM gcsearch.attachments WHERE collection_id = collection);
    former := gcsearch.attached_table(collection);
    IF (former.relation, former.key_column) <> (relation, key_column) THEN
        objection := format('the collection follows %s by %L: detach it, or choose another collection',
            former.relation, former.key_column);
    END IF;
    IF objection IS NOT NULL THEN
        RAISE 'Cannot attach %, as %.', relation, objection USING ERRCODE = 'invalid_parameter_value';
    END IF;

    INSERT INTO gcsearch.attachments (collection_id, folders) VALUES (collection, folders)
    ON CONFLICT (collection_id) DO UPDATE SET folders = excluded.folders;
    IF was_attached AND former.image_column IS DISTINCT FROM image_column THEN
        INSERT INTO gcsearch.queue (collection_id, change) VALUES (collection, 'truncated');
    END IF;
    INSERT INTO gcsearch.queue (collection_id, change) VALUES (collection, 'rescan');
    PERFORM gcsearch.drop_triggers_of(collection);
    PERFORM gcsearch.create_triggers(collection, relation, key_column, image_column, label_column);
    -- A new partition copies the triggers, with its creator's rights.
    IF (SELECT relkind = 'p' FROM pg_catalog.pg_class WHERE oid = relation) THEN
        EXECUTE format('GRANT EXECUTE ON FUNCTION gcsearch.enqueue() TO %s',
            (SELECT relowner::regrole FROM pg_catalog.pg_class WHERE oid = relation));
    END IF;
    PERFORM gcsearch.follow_row_security();
EXCEPTION WHEN lock_not_available THEN
    RAISE 'A long transaction is using %: attach it when that has ended.', relation
        USING ERRCODE = 'lock_not_available';
END $$;

-- Deleting an attachment, or its collection, is what detaches the table.
CREATE OR REPLACE FUNCTION gcsearch.detach() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- The slow part first: dropping a trigger locks the table until the commit.
    DELETE FROM gcsearch.images WHERE collection_id = OLD.collection_id AND attached;
    DELETE FROM gcsearch.failures WHERE collection_id = OLD.collection_id;
    DELETE FROM gcsearch.queue WHERE collection_id = OLD.collection_id;
    PERFORM gcsearch.drop_triggers_of(OLD.collection_id);
    DELETE FROM gcsearch.queue WHERE collection_id = OLD.collection_id;
    PERFORM gcsearch.follow_row_security();
    RETURN NULL;
EXCEPTION WHEN lock_not_available THEN
    RAISE 'A long transaction is using the attached table: detach it when that has ended.'
        USING ERRCODE = 'lock_not_available';
END $$;

CREATE OR REPLACE TRIGGER detach AFTER DELETE ON gcsearch.attachments
FOR EACH ROW EXECUTE FUNCTION gcsearch.detach();

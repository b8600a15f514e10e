-- Which images of an attached table a caller gets to see.

-- Whether row-level security leaves the caller every row: it does not apply, or a policy says so.
CREATE OR REPLACE FUNCTION gcsearch.reads_all_rows(relation regclass)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF NOT row_security_active(relation) THEN
        RETURN true;
    END IF;
    RETURN (
        SELECT bool_or(polpermissive AND open) AND bool_and(polpermissive OR open)
        FROM pg_catalog.pg_policy, LATERAL (SELECT pg_get_expr(polqual, polrelid) = 'true') p (open)
        WHERE polrelid = relation AND polcmd IN ('r', '*') AND EXISTS (
            SELECT FROM unnest(polroles) role WHERE role = 0 OR pg_has_role(role, 'USAGE'))
    ) IS TRUE;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.reads_keys(relation regclass, key_column name)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT has_column_privilege(relation, key_column, 'SELECT')
        AND has_schema_privilege(relnamespace, 'USAGE')
    FROM pg_catalog.pg_class WHERE oid = relation
$$;

-- A key as a number or a UUID. Unlike a cast, these give NULL for a key that is neither.
CREATE OR REPLACE FUNCTION gcsearch.as_bigint(key text)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN key !~ '^-?[0-9]{1,19}$' THEN NULL
        WHEN key::numeric BETWEEN -9223372036854775808 AND 9223372036854775807 THEN key::bigint END
$$;

CREATE OR REPLACE FUNCTION gcsearch.as_uuid(key text)
RETURNS uuid LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN key ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN key::uuid END
$$;

-- FROM and WHERE clauses that find, by index, the row `t` whose key reads as the text $1.
CREATE OR REPLACE FUNCTION gcsearch.row_with_key(relation regclass, key_column name)
RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT format(
            'FROM %1$s t WHERE t.%2$I OPERATOR(%3$s.=) %4$s AND t.%2$I::text COLLATE "C" = $1',
            relation, key_column, typnamespace::regnamespace, CASE
                WHEN typcategory = 'S' THEN format('$1::%s.%I', typnamespace::regnamespace, typname)
                WHEN typcategory = 'N' THEN 'gcsearch.as_bigint($1)'
                ELSE 'gcsearch.as_uuid($1)' END)
        FROM pg_catalog.pg_type WHERE oid = gcsearch.column_type(relation, key_column));
END $$;

-- Whether rows may have gone without a trigger's naming them.
CREATE OR REPLACE FUNCTION gcsearch.lost_track(attachment gcsearch.attachments, relation regclass)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN attachment.partition_files <> '{}'
        AND NOT attachment.partition_files <@ gcsearch.partition_files(relation);
END $$;

-- {collection id: a query that tells whether the caller may see the key $1}, for the collections
-- in which that is not so for every key. Evaluated once for each statement that needs it.
CREATE OR REPLACE FUNCTION gcsearch.row_tests()
RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS $$
BEGIN
    RETURN (
        SELECT jsonb_object_agg(a.collection_id, CASE
            WHEN gcsearch.reads_keys(t.relation, t.key_column)
            THEN format('SELECT EXISTS (SELECT %s)', gcsearch.row_with_key(t.relation, t.key_column))
            ELSE 'SELECT false' END)
        FROM gcsearch.attachments a, gcsearch.attached_table(a.collection_id) t
        WHERE CASE WHEN t.relation IS NULL THEN true
            ELSE gcsearch.lost_track(a, t.relation) OR row_security_active(t.relation) AND NOT (
                gcsearch.reads_all_rows(t.relation) AND gcsearch.reads_keys(t.relation, t.key_column))
            END);
END $$;

-- Runs with the caller's rights, so the table's own policies decide.
CREATE OR REPLACE FUNCTION gcsearch.passes(test text, key text)
RETURNS boolean LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED COST 50 AS $$
DECLARE
    passed boolean;
BEGIN
    EXECUTE test INTO passed USING key;
    RETURN passed;
END $$;

-- The queue is mostly empty when these two are planned, and may be huge when they run: the settings
-- and the `+ 0` leave the planner only the right index.
CREATE OR REPLACE FUNCTION gcsearch.queued_collections()
RETURNS integer[] LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- Under row-level security, finding the caller's first entry could take a test of each.
    RETURN ARRAY(
        SELECT a.collection_id FROM gcsearch.attachments a
        WHERE row_security_active('gcsearch.queue') OR (
            SELECT min(q.id) FROM gcsearch.queue q WHERE q.collection_id = a.collection_id) > 0);
END $$;

CREATE OR REPLACE FUNCTION gcsearch.is_outdated(collection integer, image_key text)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10 SET enable_seqscan = off AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM gcsearch.queue
        WHERE key = image_key AND collection_id + 0 = collection AND change IN ('written', 'removed')
    ) OR EXISTS (
        SELECT FROM gcsearch.queue
        WHERE key IS NULL AND collection_id + 0 = collection AND change = 'truncated');
END $$;

-- Why images may have to be hidden in this statement, or NULL if none has to be.
CREATE OR REPLACE FUNCTION gcsearch.doubts()
RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS $$
BEGIN
    RETURN nullif(jsonb_strip_nulls(jsonb_build_object(
        'queued', nullif(gcsearch.queued_collections(), '{}'), 'tests', gcsearch.row_tests())), '{}');
END $$;

CREATE OR REPLACE FUNCTION gcsearch.is_hidden(doubts jsonb, collection integer, key text)
RETURNS boolean LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED COST 60 AS $$
BEGIN
    IF (doubts -> 'queued' @> to_jsonb(collection)) IS TRUE AND gcsearch.is_outdated(collection, key) THEN
        RETURN true;
    END IF;
    RETURN NOT gcsearch.passes(doubts -> 'tests' ->> collection::text, key);
END $$;

-- The images that results may name. This tests keys itself, rather than leave it to the policies
-- below, because those do not bind the schema's owner, whom the attached table's policies may.
-- Every search plans this condition, so it is kept short. Without doubts, it calls nothing.
CREATE OR REPLACE VIEW gcsearch.live_images WITH (security_invoker) AS
SELECT i.* FROM gcsearch.images i
WHERE NOT i.attached OR gcsearch.is_hidden((SELECT gcsearch.doubts()), i.collection_id, i.key) IS NOT TRUE;

-- Gives the tables that name images a policy, or takes it away.
CREATE OR REPLACE FUNCTION gcsearch.set_row_security(wanted boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    may_see constant text :=
        'gcsearch.passes((SELECT gcsearch.row_tests()) ->> collection_id::text, key) IS NOT FALSE';
    ours record;
BEGIN
    FOR ours IN
        SELECT c.oid::regclass AS relation, CASE
            WHEN c.relname = 'images' THEN 'NOT attached OR ' || may_see
            -- Not EXISTS, for which the planner may test every image beforehand.
            WHEN c.relname = 'scores'
                THEN '(SELECT true FROM gcsearch.images i WHERE i.revision = scores.revision)'
            WHEN a.attname = 'key' THEN may_see
            ELSE 'EXISTS (SELECT FROM gcsearch.images i WHERE i.id = image_id)' END AS condition
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'gcsearch'::regnamespace AND c.relkind = 'r'
            AND a.attname IN ('key', 'image_id') AND c.relrowsecurity <> wanted
        -- Scores first, as a search takes them. The queue last, as the application's writes need it.
        ORDER BY c.relname <> 'scores', c.relname = 'queue', c.oid
    LOOP
        IF wanted THEN
            EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY; '
                'CREATE POLICY readable_rows ON %1$s USING (%2$s)', ours.relation, ours.condition);
        ELSE
            EXECUTE format('ALTER TABLE %1$s DISABLE ROW LEVEL SECURITY; '
                'DROP POLICY readable_rows ON %1$s', ours.relation);
        END IF;
    END LOOP;
END $$;

-- Gives our tables row-level security from when an attached table has it until none is attached.
-- It is not always on, as it fails backups by roles that cannot bypass it and rules out some plans.
-- Readers take the tables in any order, so an attempt lets go well before one of them would be
-- cancelled for a deadlock.
CREATE OR REPLACE FUNCTION gcsearch.follow_row_security(attempts integer DEFAULT 20)
RETURNS void LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    wanted boolean := EXISTS (
        SELECT FROM gcsearch.attachments a, gcsearch.attached_table(a.collection_id) t
        JOIN pg_catalog.pg_class c ON c.oid = t.relation WHERE c.relrowsecurity);
BEGIN
    IF NOT wanted AND EXISTS (SELECT FROM gcsearch.attachments) THEN
        RETURN;
    END IF;
    FOR attempt IN 1..attempts LOOP
        BEGIN
            PERFORM gcsearch.set_row_security(wanted);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            IF attempt = attempts THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END $$;

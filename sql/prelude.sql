-- Starts every migration, in its transaction. A second migration waits here for the first.
SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended('gcsearch schema', 0));

SELECT pg_catalog.set_config('gcsearch.callers_path', pg_catalog.current_setting('search_path'), true);
SET LOCAL search_path = pg_catalog, pg_temp;

-- Searches and writes queue up behind a migration that waits for a lock, so it gives up soon.
SELECT set_config('gcsearch.callers_patience', current_setting('lock_timeout'), true);
SET LOCAL lock_timeout = '2s';

-- Functions call one another across files, so their order must not matter.
SELECT set_config('gcsearch.callers_checks', current_setting('check_function_bodies'), true);
SET LOCAL check_function_bodies = off;

DO $$
DECLARE
    pgvector pg_extension;
BEGIN
    IF current_setting('server_version_num')::integer < 150000 THEN
        RAISE 'gcsearch needs PostgreSQL 15 or later, and this server runs %: upgrade it.',
            current_setting('server_version') USING ERRCODE = 'GC001';
    END IF;

    -- IF NOT EXISTS would ask for the right to create even where there is nothing to create.
    IF to_regnamespace('gcsearch') IS NULL THEN
        IF NOT has_database_privilege(current_database(), 'CREATE') THEN
            RAISE 'Role % may not create a schema. Have an administrator run: '
                'CREATE SCHEMA gcsearch AUTHORIZATION %;', quote_ident(current_user),
                quote_ident(current_user) USING ERRCODE = 'GC001';
        END IF;
        CREATE SCHEMA gcsearch;
        COMMENT ON SCHEMA gcsearch IS 'Created by gcsearch';
    ELSIF NOT (has_schema_privilege('gcsearch', 'CREATE') AND has_schema_privilege('gcsearch', 'USAGE'))
    THEN
        RAISE 'Role % may not create tables in the schema gcsearch. Connect as its owner, or have '
            'an administrator run: GRANT USAGE, CREATE ON SCHEMA gcsearch TO %;',
            quote_ident(current_user), quote_ident(current_user) USING ERRCODE = 'GC001';
    END IF;

    IF NOT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') THEN
        RAISE 'This server lacks pgvector: install version 0.8 or later on it.' USING ERRCODE = 'GC001';
    END IF;
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'vector') THEN
        BEGIN
            EXECUTE format('CREATE EXTENSION vector SCHEMA %s',
                coalesce(to_regnamespace('public'), 'gcsearch'));
        EXCEPTION WHEN insufficient_privilege THEN
            RAISE 'pgvector is not enabled in database %, and role % may not enable it. Have an '
                'administrator run: CREATE EXTENSION vector;', quote_ident(current_database()),
                quote_ident(current_user) USING ERRCODE = 'GC001';
        END;
    END IF;
    SELECT * INTO pgvector FROM pg_extension WHERE extname = 'vector';
    IF regexp_match(pgvector.extversion, '^(\d+)\.(\d+)')::integer[] < '{0,8}' THEN
        RAISE 'gcsearch needs pgvector 0.8 or later, and this database has %. Install a newer one '
            'on the server, and have an administrator run: ALTER EXTENSION vector UPDATE;',
            pgvector.extversion USING ERRCODE = 'GC001';
    END IF;
    IF NOT has_schema_privilege(pgvector.extnamespace, 'USAGE') THEN
        RAISE 'Role % may not use pgvector. Have an administrator run: '
            'GRANT USAGE ON SCHEMA % TO %;', quote_ident(current_user),
            pgvector.extnamespace::regnamespace, quote_ident(current_user) USING ERRCODE = 'GC001';
    END IF;
    -- pgvector may live in any schema. Functions that use it say SET search_path FROM CURRENT.
    PERFORM set_config(
        'search_path', format('pg_catalog, %s, pg_temp', pgvector.extnamespace::regnamespace), true);

    IF to_regclass('gcsearch.migrations') IS NULL THEN
        CREATE TABLE gcsearch.migrations (
            version integer PRIMARY KEY,
            applied_at timestamptz NOT NULL DEFAULT now()
        );
    END IF;
END $$;

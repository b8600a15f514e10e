CREATE EXTENSION IF NOT EXISTS vector;
CREATE SCHEMA IF NOT EXISTS gcsearch;
CREATE TABLE IF NOT EXISTS gcsearch.migrations (
    version integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- pgvector may live in any schema. Functions that use it say SET search_path FROM CURRENT.
SELECT set_config('gcsearch.callers_path', current_setting('search_path'), true);
SELECT set_config('search_path', format('pg_catalog, %s, pg_temp', extnamespace::regnamespace), true)
FROM pg_catalog.pg_extension WHERE extname = 'vector';

-- Functions call one another across files, so their order must not matter.
SELECT set_config('gcsearch.callers_checks', current_setting('check_function_bodies'), true);
SET LOCAL check_function_bodies = off;

-- name: lock
SELECT pg_advisory_xact_lock(hashtextextended('gcsearch schema', 0))

-- name: installed
SELECT EXISTS (
    SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'gcsearch' AND tablename = 'migrations')

-- name: version
SELECT coalesce(max(version), 0) FROM gcsearch.migrations

-- name: read_committed
-- Writers pass over each other's locks and reread, which a stricter default would turn into errors.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED

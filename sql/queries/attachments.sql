-- name: attach
SELECT gcsearch.attach(
    %(collection)s, gcsearch.table_named(%(table)s), %(key)s::text::name, %(image)s::text::name,
    %(label)s::text::name, %(folders)s::bytea[])

-- name: backfill
-- Left to the worker if row-level security hides rows from this role.
SELECT gcsearch.spread_table_changes(%(collection)s) FROM gcsearch.attached_table(%(collection)s)
WHERE gcsearch.reads_all_rows(relation) AND NOT row_security_active('gcsearch.queue')

-- name: describe
SELECT relation::text AS table, key_column::text, image_column::text, label_column::text, folders,
    gcsearch.column_type(relation, image_column) = 'bytea'::regtype AS is_bytea
FROM gcsearch.attachments, gcsearch.attached_table(collection_id) WHERE collection_id = %(collection)s

-- name: images
SELECT id FROM gcsearch.images WHERE collection_id = %(collection)s AND attached

-- name: detach
DELETE FROM gcsearch.attachments WHERE collection_id = %(collection)s

-- name: backlog
SELECT * FROM gcsearch.backlog(%(collection)s)

-- name: collections
SELECT name FROM gcsearch.collections c JOIN gcsearch.attachments a ON a.collection_id = c.id
WHERE %(only)s::text IS NULL OR name = %(only)s ORDER BY id

-- name: follow_row_security
-- The application's writes wait behind this, and a worker tries again each second.
DO $$ BEGIN
    PERFORM gcsearch.follow_row_security(attempts => 1);
EXCEPTION WHEN lock_not_available THEN
END $$

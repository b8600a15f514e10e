-- name: by_keys
SELECT id, key, revision, digest, width, height, blank, path, file_size, file_mtime_ns, attached
FROM gcsearch.images WHERE collection_id = %(collection)s AND key = ANY (%(keys)b::text[])

-- name: live_by_keys
SELECT id, key, revision, width, height, attached
FROM gcsearch.live_images WHERE collection_id = %(collection)s AND key = ANY (%(keys)b::text[])

-- name: upsert
-- Locks in key order, which keeps two writers from deadlocking. An image is `fresh` if it took the
-- revision offered here, that is, if its content is new.
WITH arrivals AS MATERIALIZED (
    SELECT nextval('gcsearch.revisions') AS revision, * FROM unnest(
        %(keys)b::text[], %(digests)b::bytea[], %(widths)b::integer[], %(heights)b::integer[],
        %(blanks)b::boolean[], %(paths)s::bytea[], %(sizes)s::bigint[], %(mtimes)s::bigint[]
    ) AS arrival (key, digest, width, height, blank, path, size, mtime_ns)
), written AS (
    INSERT INTO gcsearch.images AS stored
        (collection_id, revision, key, digest, width, height, blank, path, file_size, file_mtime_ns)
    SELECT %(collection)s, * FROM arrivals ORDER BY key
    ON CONFLICT (collection_id, key) DO UPDATE SET
        revision = CASE stored.digest WHEN excluded.digest
            THEN stored.revision ELSE excluded.revision END,
        (digest, width, height, blank, path, file_size, file_mtime_ns) = (
            excluded.digest, excluded.width, excluded.height, excluded.blank,
            excluded.path, excluded.file_size, excluded.file_mtime_ns)
    RETURNING id, key, revision
)
SELECT *, revision IN (SELECT revision FROM arrivals) AS fresh FROM written

-- name: touch
-- Those that still hold the given content, with their files brought up to date.
WITH held AS (
    SELECT i.id, i.key, a.path, a.size, a.mtime_ns
    FROM unnest(
        %(keys)b::text[], %(digests)b::bytea[],
        %(paths)s::bytea[], %(sizes)s::bigint[], %(mtimes)s::bigint[]
    ) AS a (key, digest, path, size, mtime_ns)
    JOIN gcsearch.images i USING (key, digest) WHERE i.collection_id = %(collection)s
    ORDER BY i.key FOR NO KEY UPDATE OF i
), touched AS (
    UPDATE gcsearch.images i SET (path, file_size, file_mtime_ns) = (h.path, h.size, h.mtime_ns)
    FROM held h WHERE i.id = h.id
        AND (i.path, i.file_size, i.file_mtime_ns) IS DISTINCT FROM (h.path, h.size, h.mtime_ns)
)
SELECT id, key FROM held

-- name: drop_pictures
DELETE FROM gcsearch.pictures WHERE image_id = ANY (%(ids)b::bigint[])

-- name: copy_pictures
COPY gcsearch.pictures (image_id, jpeg, checksum, fingerprint) FROM STDIN (FORMAT binary)

-- name: pictures
SELECT image_id, jpeg FROM gcsearch.pictures WHERE image_id = ANY (%(ids)b::bigint[])

-- name: clear_failures
DELETE FROM gcsearch.failures WHERE collection_id = %(collection)s AND key = ANY (%(keys)b::text[])

-- name: record_failures
INSERT INTO gcsearch.failures (collection_id, key, cause)
SELECT DISTINCT ON (1, 2) %(collection)s, left(key, 600), cause
FROM unnest(%(keys)b::text[], %(causes)b::text[]) failure (key, cause) ORDER BY 1, 2
ON CONFLICT (collection_id, key) DO UPDATE SET cause = excluded.cause

-- name: failures
SELECT key, cause FROM gcsearch.failures WHERE collection_id = %(collection)s ORDER BY key

-- name: at_or_under
SELECT id, key, width, height, attached FROM gcsearch.live_images
WHERE collection_id = %(collection)s
    AND (path = %(path)s OR substring(path FOR length(%(prefix)s::bytea)) = %(prefix)s)
    -- For the index. '0' is the byte after '/'.
    AND substring(path FOR 1000) BETWEEN substring(%(path)s::bytea FOR 1000)
        AND substring(rtrim(%(path)s::bytea, '/') || '0'::bytea FOR 1000)
ORDER BY key

-- name: files
SELECT id, key, width, height, path FROM gcsearch.live_images WHERE collection_id = %(collection)s

-- name: removal
SELECT key, (SELECT count(*) FROM gcsearch.labels l WHERE l.image_id = i.id) AS labels
FROM gcsearch.images i WHERE id = ANY (%(ids)b::bigint[]) ORDER BY key

-- name: delete
DELETE FROM gcsearch.images WHERE id IN (
    SELECT id FROM gcsearch.images WHERE id = ANY (%(ids)b::bigint[]) ORDER BY key FOR UPDATE)

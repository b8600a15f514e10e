-- name: remember_folder
INSERT INTO gcsearch.folders (collection_id, path, label, label_from_folder)
VALUES (%(collection)s, %(path)s, %(label)s, %(label_from_folder)s)
ON CONFLICT (collection_id, sha256(path)) DO UPDATE
SET (label, label_from_folder) = (excluded.label, excluded.label_from_folder)
WHERE excluded.label IS NOT NULL OR excluded.label_from_folder

-- name: folders
SELECT path, label, label_from_folder FROM gcsearch.folders
WHERE collection_id = %(collection)s ORDER BY path

-- name: forget_folders
DELETE FROM gcsearch.folders f WHERE collection_id = %(collection)s AND EXISTS (
    SELECT FROM unnest(%(prefixes)s::bytea[]) prefix
    WHERE substring(f.path || '/'::bytea FOR length(prefix)) = prefix)

-- name: stored
-- The images read from files: all, or those whose paths start with one of the prefixes.
SELECT path, file_size, file_mtime_ns, id FROM gcsearch.images i
WHERE collection_id = %(collection)s AND path IS NOT NULL AND NOT attached AND (
    %(prefixes)s::bytea[] IS NULL OR EXISTS (
        SELECT FROM unnest(%(prefixes)s::bytea[]) prefix
        WHERE substring(i.path FOR length(prefix)) = prefix))

-- name: identities
SELECT id, key, digest, path, file_size FROM gcsearch.images
WHERE id = ANY (%(ids)b::bigint[]) ORDER BY path, key

-- name: park
-- Frees keys for a moment, so that files may swap names.
UPDATE gcsearch.images SET key = gen_random_uuid()::text WHERE id = ANY (%(ids)b::bigint[])

-- name: displace
DELETE FROM gcsearch.images WHERE collection_id = %(collection)s AND key = ANY (%(keys)b::text[])

-- name: move
UPDATE gcsearch.images i SET (key, path, file_size, file_mtime_ns) = (m.key, m.path, m.size, m.mtime_ns)
FROM unnest(
    %(ids)b::bigint[], %(keys)b::text[], %(paths)b::bytea[], %(sizes)b::bigint[], %(mtimes)b::bigint[]
) m (id, key, path, size, mtime_ns)
WHERE i.id = m.id

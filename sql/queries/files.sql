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
-- The images that were read from files.
SELECT path, file_size, file_mtime_ns, id FROM gcsearch.images
WHERE collection_id = %(collection)s AND path IS NOT NULL AND NOT attached

-- name: stored_like
-- Those whose files had one of the paths, as far as the index holds them, or one of the sizes.
SELECT path, file_size, file_mtime_ns, id FROM gcsearch.images
WHERE collection_id = %(collection)s AND path IS NOT NULL AND NOT attached AND id IN (
    SELECT id FROM gcsearch.images WHERE path IS NOT NULL AND substring(path FOR 1000) IN (
        SELECT substring(given FOR 1000) FROM unnest(%(paths)b::bytea[]) given)
    UNION ALL
    SELECT id FROM gcsearch.images
    WHERE path IS NOT NULL AND file_size IN (SELECT unnest(%(sizes)b::bigint[])))

-- name: marked_wrong
SELECT i.key, l.name FROM gcsearch.labels l JOIN gcsearch.images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s AND NOT l.present

-- name: identities
SELECT id, key, digest, path, file_size FROM gcsearch.images
WHERE id = ANY (%(ids)b::bigint[]) ORDER BY path, key

-- name: park
-- Frees the keys that change for a moment, so that files may swap names.
UPDATE gcsearch.images i SET key = gen_random_uuid()::text
FROM unnest(%(ids)b::bigint[], %(keys)b::text[]) m (id, key)
WHERE i.id = m.id AND i.key <> m.key RETURNING m.id, m.key

-- name: set_aside
UPDATE gcsearch.images SET
    key = key || format(' (overwritten %%s)', revision),
    path = path || convert_to(format(' (overwritten %%s)', revision), 'UTF8')
WHERE collection_id = %(collection)s AND key = ANY (%(keys)b::text[]) RETURNING id

-- name: move
UPDATE gcsearch.images i SET (key, path, file_size, file_mtime_ns) = (m.key, m.path, m.size, m.mtime_ns)
FROM unnest(
    %(ids)b::bigint[], %(keys)b::text[], %(paths)b::bytea[], %(sizes)b::bigint[], %(mtimes)b::bigint[]
) m (id, key, path, size, mtime_ns)
WHERE i.id = m.id

-- name: create
INSERT INTO gcsearch.collections (name, features, features_version)
VALUES (%(name)s, %(features)s, %(version)s)
ON CONFLICT (name) DO NOTHING

-- name: find
SELECT id, name, features, features_version FROM gcsearch.collections WHERE name = %(name)s

-- name: get
SELECT id, name, features, features_version FROM gcsearch.collections
WHERE id = (SELECT gcsearch.collection_id(%(name)s))

-- name: names
SELECT name FROM gcsearch.collections ORDER BY name

-- name: hold
-- Taken before any other lock, so that dropping the collection waits instead of deadlocking.
SELECT FROM gcsearch.collections WHERE id = %(collection)s FOR KEY SHARE

-- name: delete
DELETE FROM gcsearch.collections WHERE id = %(collection)s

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

-- name: counts
SELECT
    (SELECT count(*) FROM gcsearch.images WHERE collection_id = %(collection)s) AS images,
    (SELECT count(*) FROM gcsearch.segments WHERE collection_id = %(collection)s) AS segments,
    (SELECT count(*) FROM gcsearch.models WHERE collection_id = %(collection)s AND NOT retired)
        AS models

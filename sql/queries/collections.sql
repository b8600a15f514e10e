-- name: create
INSERT INTO gcsearch.collections (name, features, features_version, network)
VALUES (%(name)s, %(features)s, %(version)s, %(network)s::jsonb)
ON CONFLICT (name) DO NOTHING

-- name: move_weights
UPDATE gcsearch.collections SET network = %(network)s::jsonb WHERE id = %(collection)s

-- name: find
SELECT id, name, features, features_version, network FROM gcsearch.collections
WHERE name = %(name)s

-- name: get
SELECT id, name, features, features_version, network FROM gcsearch.collections
WHERE id = (SELECT gcsearch.collection_id(%(name)s))

-- name: names
SELECT name FROM gcsearch.collections ORDER BY name

-- name: hold
SELECT gcsearch.hold_collection(%(collection)s)

-- name: delete
DELETE FROM gcsearch.collections WHERE id = %(collection)s

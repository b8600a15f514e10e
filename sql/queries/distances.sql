-- name: state
SELECT s.*, EXISTS (
    SELECT FROM gcsearch.patch_backlog b WHERE b.collection_id = %(collection)s) AS behind
FROM (SELECT) one LEFT JOIN gcsearch.patch_sets s ON s.collection_id = %(collection)s

-- name: start
INSERT INTO gcsearch.patch_sets (collection_id, version, counts, usual_scale, temperature, voters)
VALUES (%(collection)s, %(version)s, %(counts)s, %(usual_scale)s, %(temperature)s, %(voters)s)
ON CONFLICT DO NOTHING

-- name: backlog
SELECT image_id FROM gcsearch.patch_backlog WHERE collection_id = %(collection)s ORDER BY image_id

-- name: hold_pictures
-- Passes over those that are being replaced or removed: waiting for them could deadlock.
SELECT p.image_id, p.jpeg FROM gcsearch.pictures p JOIN gcsearch.patch_backlog USING (image_id)
WHERE p.image_id = ANY (%(ids)b::bigint[]) ORDER BY p.image_id FOR KEY SHARE OF p SKIP LOCKED

-- name: write_patches
WITH written AS (
    INSERT INTO gcsearch.patches (image_id, collection_id, embedding, features)
    SELECT id, %(collection)s, ('x' || encode(embedding, 'hex'))::varbit, features
    FROM unnest(%(ids)b::bigint[], %(embeddings)b::bytea[], %(features)b::bytea[])
        given (id, embedding, features)
    ORDER BY id ON CONFLICT DO NOTHING RETURNING image_id
)
DELETE FROM gcsearch.patch_backlog WHERE image_id IN (SELECT image_id FROM written)

-- name: write_weights
-- Leaves out the images that have gone, or are going, or whose content is no longer `digests`.
INSERT INTO gcsearch.patch_weights (image_id, scale, levels)
SELECT given.id, given.scale, given.levels
FROM unnest(%(ids)b::bigint[], %(digests)s::bytea[], %(scales)b::float8[], %(levels)b::bytea[])
    given (id, digest, scale, levels)
JOIN gcsearch.patches p ON p.image_id = given.id
JOIN gcsearch.images i ON i.id = given.id AND i.digest = coalesce(given.digest, i.digest)
ORDER BY given.id FOR KEY SHARE OF p SKIP LOCKED
ON CONFLICT (image_id) DO UPDATE SET (scale, levels) = (excluded.scale, excluded.levels)

-- name: write_tuning
UPDATE gcsearch.patch_sets
SET (usual_scale, temperature, voters, cost, near, probes)
    = (%(usual_scale)s, %(temperature)s, %(voters)s, %(cost)s, %(near)s, %(probes)b::bigint[])
WHERE collection_id = %(collection)s

-- name: images
-- In an order that follows from their content, so that the same images train the same weights.
SELECT i.id, i.key, i.digest, ARRAY(
    SELECT l.name FROM gcsearch.labels l WHERE l.image_id = i.id AND l.present) AS labels
FROM gcsearch.live_images i JOIN gcsearch.patches p ON p.image_id = i.id
WHERE i.collection_id = %(collection)s ORDER BY i.digest, i.key COLLATE "C"

-- name: patches
SELECT image_id, features, substring(varbit_send(embedding) FROM 5) AS embedding
FROM gcsearch.patches WHERE image_id = ANY (%(ids)b::bigint[])

-- name: image
SELECT id, width, height FROM gcsearch.images
WHERE id = (SELECT gcsearch.image_id(%(key)s, %(collection)s))

-- name: shortlist
SELECT gcsearch.shortlist(gcsearch.patched_collection_id(%(name)s), %(among)b::text[],
    %(but)s::bigint, %(labelled)s, ('x' || %(embedding)s)::varbit, %(k)s::bigint)

-- name: classmates
SELECT gcsearch.classmates(%(collection)s::integer, %(among)b::text[], %(but)s::bigint,
    ('x' || %(embedding)s)::varbit, %(ranked)b::bigint[])

-- name: weighted
SELECT w.*, i.key, i.path, ARRAY(
    SELECT l.name FROM gcsearch.labels l WHERE l.image_id = i.id AND l.present
    ORDER BY l.name COLLATE "C") AS labels
FROM gcsearch.weighted_patches(%(ids)b::bigint[]) w JOIN gcsearch.live_images i ON i.id = w.image_id
WHERE i.id = ANY (%(ids)b::bigint[])

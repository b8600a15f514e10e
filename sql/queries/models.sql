-- name: lock_name
SELECT pg_advisory_xact_lock(hashtextextended('gcsearch model ' || %(name)s, %(collection)s))
FROM gcsearch.hold_collection(%(collection)s)

-- name: require
SELECT gcsearch.model_id(%(name)s, %(collection)s)

-- name: retire
UPDATE gcsearch.models SET retired = true, retired_at = now()
WHERE collection_id = %(collection)s AND name = %(name)s AND NOT retired

-- name: delete_retired
-- Never in the transaction that retired it: SKIP LOCKED does not skip a row that was updated and
-- then deleted, so every add would wait for that transaction.
DELETE FROM gcsearch.models WHERE id IN (
    SELECT id FROM gcsearch.models WHERE collection_id = %(collection)s AND retired_at <> now()
    FOR UPDATE SKIP LOCKED)

-- name: insert
INSERT INTO gcsearch.models (
    collection_id, name, booster, examples, negatives,
    stump_dims, stump_values, biases, radii, midpoint, spread, threshold)
VALUES (
    %(collection)s, %(name)s, %(booster)s, %(examples)s, %(negatives)s,
    %(dims)s, %(values)s, %(biases)s, %(radii)s, %(midpoint)s, %(spread)s, %(threshold)s)
RETURNING id

-- name: insert_contexts
INSERT INTO gcsearch.contexts
SELECT * FROM jsonb_populate_recordset(NULL::gcsearch.contexts, %(contexts)s)

-- name: insert_adders
INSERT INTO gcsearch.adders
SELECT * FROM jsonb_populate_recordset(NULL::gcsearch.adders, %(adders)s)

-- name: read
SELECT * FROM gcsearch.whole_models WHERE id = ANY (%(ids)s::integer[])

-- name: read_current
SELECT * FROM gcsearch.whole_models WHERE id = (SELECT gcsearch.model_id(%(name)s, %(collection)s))

-- name: hold_current
-- Held so that a retraining cannot delete them while their scores are being written.
SELECT id FROM gcsearch.models WHERE collection_id = %(collection)s AND NOT retired
ORDER BY id FOR KEY SHARE SKIP LOCKED

-- name: summaries
SELECT m.name, m.examples, m.negatives, m.booster, count(*) AS contexts,
    cardinality(m.stump_dims) AS lists, m.threshold, m.trained_at
FROM gcsearch.models m JOIN gcsearch.contexts c ON c.model_id = m.id
JOIN gcsearch.collections owner ON owner.id = m.collection_id
WHERE owner.name = %(collection)s AND NOT m.retired
    AND (%(name)s::text IS NULL OR m.name = %(name)s)
GROUP BY m.id ORDER BY m.name

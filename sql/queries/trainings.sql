-- name: take_turn
-- One worker chooses at a time, so that no two train the same model.
SELECT pg_advisory_xact_lock(hashtextextended('gcsearch trainings', 0))

-- name: claim
-- All the requests for one model that no longer wait for images or labels queued before them.
WITH ready AS (
    SELECT r.id, r.collection_id, r.name, c.name AS collection
    FROM gcsearch.trainings r JOIN gcsearch.collections c ON c.id = r.collection_id
    WHERE r.error IS NULL AND (%(only)s::text IS NULL OR c.name = %(only)s)
        AND NOT EXISTS (
            SELECT FROM gcsearch.trainings leased
            WHERE (leased.collection_id, leased.name) = (r.collection_id, r.name)
                AND leased.error IS NULL AND leased.due_at > clock_timestamp())
        AND NOT EXISTS (
            SELECT FROM gcsearch.queue q
            WHERE q.collection_id = r.collection_id AND q.retries = 0 AND q.queued_at <= r.queued_at)
)
UPDATE gcsearch.trainings r SET due_at = clock_timestamp() + %(lease)s, claims = claims + 1
FROM ready
WHERE r.id = ready.id
    AND (r.collection_id, r.name) = (SELECT collection_id, name FROM ready ORDER BY id LIMIT 1)
RETURNING r.id, r.name, r.claims, r.collection_id, ready.collection

-- name: extend
UPDATE gcsearch.trainings
SET due_at = clock_timestamp() + %(lease)s, claims = claims - %(hand_back)s::integer
WHERE collection_id = %(collection)s AND id = ANY (%(ids)b::bigint[]) AND error IS NULL

-- name: finish
-- Only the latest outcome is kept, and only if it is an error.
WITH earlier AS (
    DELETE FROM gcsearch.trainings WHERE collection_id = %(collection)s AND name = %(name)s
        AND (error IS NOT NULL OR id = ANY (%(ids)b::bigint[]))
)
INSERT INTO gcsearch.trainings (collection_id, name, due_at, error)
SELECT id, %(name)s, clock_timestamp(), %(error)s::text FROM gcsearch.collections
WHERE id = %(collection)s AND %(error)s::text IS NOT NULL

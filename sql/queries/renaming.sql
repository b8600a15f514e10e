-- name: renew_images
UPDATE gcsearch.images i SET revision = DEFAULT FROM gcsearch.images former
WHERE i.id = ANY (%(ids)b::bigint[]) AND former.id = i.id
RETURNING former.revision AS old, i.revision AS new

-- name: segments_with
SELECT DISTINCT g.id FROM gcsearch.segments g, unnest(g.revisions) revision
WHERE g.collection_id = %(collection)s AND revision IN (SELECT unnest(%(revisions)b::bigint[]))

-- name: hold_segments
-- Waits for a merge, but not for a training.
SELECT id, edition, revisions FROM gcsearch.segments WHERE id = ANY (%(segments)b::bigint[])
ORDER BY id FOR NO KEY UPDATE

-- name: renew_segment
WITH ledger AS (
    UPDATE gcsearch.scored_segments SET edition = edition + 1
    WHERE model_id = ANY (%(models)s::integer[]) AND segment_id = %(segment)s AND edition = %(edition)s
)
UPDATE gcsearch.segments SET edition = edition + 1, revisions = %(revisions)b WHERE id = %(segment)s

-- name: renew_scores
UPDATE gcsearch.scores s SET revision = i.revision, key = i.key
FROM unnest(%(old)b::bigint[], %(new)b::bigint[]) renewal (old, new)
JOIN gcsearch.images i ON i.revision = renewal.new
WHERE s.model_id = ANY (%(models)s::integer[]) AND s.revision = renewal.old

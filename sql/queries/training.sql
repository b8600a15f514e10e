-- name: examples
SELECT i.id, i.key, l.regions
FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s AND l.name = %(name)s AND l.present
ORDER BY i.key COLLATE "C"

-- name: negatives
-- The images that may serve as negatives, with gcsearch.records.learning.Evidence, in an order that
-- follows from their content alone. A copy of an example is never among them.
WITH examples AS (
    SELECT i.digest FROM gcsearch.labels l JOIN gcsearch.images i ON i.id = l.image_id
    WHERE i.collection_id = %(collection)s AND l.name = %(name)s AND l.present
    UNION
    SELECT digest FROM gcsearch.images WHERE id = ANY (%(examples)b::bigint[])
), evidence AS (
    SELECT image_id, max(CASE WHEN name = %(name)s THEN 2 ELSE 1 END) AS evidence
    FROM gcsearch.labels WHERE present <> (name IS NOT DISTINCT FROM %(name)s)
    GROUP BY image_id
)
SELECT i.id, g.id AS segment, slot.number::integer - 1 AS slot, coalesce(e.evidence, 0) AS evidence
FROM gcsearch.segments g, unnest(g.revisions) WITH ORDINALITY slot (revision, number)
JOIN gcsearch.live_images i ON i.revision = slot.revision
LEFT JOIN evidence e ON e.image_id = i.id
WHERE g.collection_id = %(collection)s AND NOT i.blank
    AND i.digest NOT IN (SELECT digest FROM examples)
    AND (%(among)s::text[] IS NULL OR i.key IN (SELECT unnest(%(among)s::text[])))
ORDER BY i.digest, i.key COLLATE "C"

-- name: places
SELECT g.id AS segment, array_agg(i.id) AS images, array_agg(slot.number::integer - 1) AS slots
FROM gcsearch.segments g, unnest(g.revisions) WITH ORDINALITY slot (revision, number)
JOIN gcsearch.images i ON i.revision = slot.revision
WHERE g.collection_id = %(collection)s AND i.id = ANY (%(ids)b::bigint[]) AND NOT i.blank
GROUP BY g.id

-- name: examples
SELECT i.id, i.key, l.regions
FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s AND l.name = %(name)s AND l.present
ORDER BY i.key COLLATE "C" LIMIT %(limit)s

-- name: sampled_examples
-- Up to so many with regions and as many without. The order of digests is as good as random.
WITH labelled AS NOT MATERIALIZED (
    SELECT i.id, i.key COLLATE "C", i.digest, l.regions
    FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
    WHERE i.collection_id = %(collection)s AND l.name = %(name)s AND l.present
)
(SELECT * FROM labelled WHERE regions <> '[]' ORDER BY digest, key LIMIT %(sample)s)
UNION ALL
(SELECT * FROM labelled WHERE regions = '[]' ORDER BY digest, key LIMIT %(sample)s)
ORDER BY key

-- name: negatives
-- Images that may serve as negatives, with gcsearch.records.learning.Evidence, in an order that
-- follows from their content alone: a sample of the labelled ones, and all that lie in the segments
-- which a sample shows to be richest. Only the latter have a segment and a slot.
-- The subqueries keep the plan sound for a collection that the statistics have never seen.
WITH eligible AS NOT MATERIALIZED (
    SELECT i.id, i.revision, i.key COLLATE "C", i.digest FROM gcsearch.live_images i
    WHERE i.collection_id = (SELECT %(collection)s::integer) AND NOT i.blank
        AND (%(among)b::text[] IS NULL OR i.key = ANY (%(among)b::text[]))
        -- A copy of an example is never a negative.
        AND i.digest NOT IN (
            SELECT digest FROM gcsearch.images WHERE id = ANY (%(examples)b::bigint[]))
        AND NOT EXISTS (
            SELECT FROM gcsearch.images copy
            WHERE copy.collection_id = i.collection_id AND copy.digest = i.digest
                AND (SELECT present FROM gcsearch.labels WHERE image_id = copy.id AND name = %(name)s)
            OFFSET 0)
), wrong AS (
    SELECT * FROM eligible
    WHERE id IN (SELECT image_id FROM gcsearch.labels WHERE name = %(name)s AND NOT present)
    ORDER BY digest, key LIMIT %(sample)s
), others AS (
    SELECT * FROM eligible
    WHERE id IN (SELECT image_id FROM gcsearch.labels WHERE name IS DISTINCT FROM %(name)s AND present)
    ORDER BY digest, key LIMIT %(sample)s
), need AS (
    SELECT count(*) < %(enough)s AS unlabelled FROM others
), sample AS (
    TABLE wrong UNION TABLE others UNION
    (SELECT * FROM eligible WHERE (SELECT unlabelled FROM need) ORDER BY digest, key LIMIT %(sample)s)
), tally AS (
    SELECT id, count(*) AS sampled
    FROM (SELECT id, unnest(revisions) AS revision FROM gcsearch.segments
        WHERE collection_id = %(collection)s) slots
    WHERE revision IN (SELECT revision FROM sample) GROUP BY id
), ranked AS (
    SELECT id, sum(images) OVER (ORDER BY sampled DESC NULLS LAST, id) AS filled
    FROM gcsearch.segments LEFT JOIN tally USING (id) WHERE collection_id = %(collection)s
), placed AS (
    SELECT slot.revision, g.id AS segment, slot.number::integer - 1 AS slot
    FROM gcsearch.segments g, unnest(g.revisions) WITH ORDINALITY slot (revision, number)
    WHERE g.id = ANY (ARRAY(SELECT id FROM ranked WHERE filled <= %(slots)s))
)
SELECT i.id, placed.segment, placed.slot, known.evidence
FROM eligible i LEFT JOIN placed USING (revision), LATERAL (
    SELECT coalesce(max(CASE WHEN name = %(name)s THEN 2 ELSE 1 END), 0) AS evidence
    FROM gcsearch.labels WHERE image_id = i.id AND present <> (name IS NOT DISTINCT FROM %(name)s)
) known
WHERE i.revision = ANY (ARRAY(SELECT revision FROM placed UNION SELECT revision FROM sample))
    AND (known.evidence > 0 OR placed.segment IS NOT NULL AND (SELECT unlabelled FROM need))
ORDER BY i.digest, i.key

-- name: places
SELECT g.id AS segment, array_agg(i.id) AS images, array_agg(slot.number::integer - 1) AS slots
FROM gcsearch.segments g, unnest(g.revisions) WITH ORDINALITY slot (revision, number)
JOIN gcsearch.images i ON i.revision = slot.revision
WHERE g.collection_id = %(collection)s AND i.id = ANY (%(ids)b::bigint[]) AND NOT i.blank
GROUP BY g.id

-- name: upsert
-- Saying again that an object is present, without regions, keeps the regions marked before.
-- Images are locked in key order, as by every other writer.
INSERT INTO gcsearch.labels AS stored (image_id, name, present, regions)
SELECT image_id, name, present, regions
FROM jsonb_populate_recordset(NULL::gcsearch.labels, %(labels)s)
JOIN gcsearch.images i ON i.id = image_id ORDER BY i.key, name FOR KEY SHARE OF i
ON CONFLICT (image_id, name) DO UPDATE SET
    present = excluded.present,
    regions = CASE WHEN excluded.present AND excluded.regions = '[]'
        THEN stored.regions ELSE excluded.regions END

-- name: delete
DELETE FROM gcsearch.labels WHERE name = %(name)s AND image_id = ANY (%(ids)b::bigint[])

-- name: queued_keys
-- What was done to the whole table counts only for stored keys: another name may be a folder's.
SELECT DISTINCT wanted.key FROM unnest(%(keys)b::text[]) wanted (key)
WHERE %(collection)s = ANY ((SELECT gcsearch.queued_collections())::integer[])
    AND gcsearch.is_queued(%(collection)s, wanted.key) AND (
        EXISTS (SELECT FROM gcsearch.queue WHERE key = wanted.key AND collection_id = %(collection)s)
        OR EXISTS (
            SELECT FROM gcsearch.images WHERE key = wanted.key AND collection_id = %(collection)s))

-- name: request
SELECT gcsearch.request_label(key, %(label)s, %(collection)s) FROM unnest(%(keys)b::text[]) key

-- name: of_images
SELECT i.key, i.width, i.height, l.name, l.present, l.regions
FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s
    AND (%(keys)s::text[] IS NULL OR i.key = ANY (%(keys)s::text[]))
ORDER BY i.key COLLATE "C", l.name

-- name: counts
SELECT l.name, count(*) FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s AND l.present
GROUP BY l.name ORDER BY l.name

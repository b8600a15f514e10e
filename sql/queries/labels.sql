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

-- name: of_images
SELECT i.key, i.width, i.height, l.name, l.present, l.regions
FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s
    AND (%(keys)s::text[] IS NULL OR i.key = ANY (%(keys)s::text[]))
ORDER BY i.key COLLATE "C", l.name

-- name: counts
SELECT l.name, count(*) FROM gcsearch.labels l JOIN gcsearch.images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s AND l.present
GROUP BY l.name ORDER BY l.name

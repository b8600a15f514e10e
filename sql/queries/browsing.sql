-- name: page
-- Keyset paging: the last page costs what the first does.
SELECT id, key, revision, width, height FROM gcsearch.live_images
WHERE collection_id = %(collection)s AND id > %(after)s
    AND (%(containing)s::text = '' OR strpos(lower(key), lower(%(containing)s)) > 0)
    AND (%(label)s::text IS NULL OR id = ANY (ARRAY(
        SELECT image_id FROM gcsearch.labels
        WHERE name = %(label)s AND present = coalesce(%(present)s, present))))
ORDER BY id LIMIT %(limit)s

-- name: image
SELECT id, key, revision, width, height, path, digest FROM gcsearch.live_images
WHERE collection_id = %(collection)s AND id = %(id)s

-- name: hold_image
-- So that two changes of its labels take turns.
SELECT id, width, height FROM gcsearch.images
WHERE id = (SELECT gcsearch.image_id(%(key)s, %(collection)s)) FOR NO KEY UPDATE

-- name: tallies
SELECT l.name, count(*) FILTER (WHERE l.present) AS present,
    count(*) FILTER (WHERE NOT l.present) AS absent
FROM gcsearch.labels l JOIN gcsearch.live_images i ON i.id = l.image_id
WHERE i.collection_id = %(collection)s
GROUP BY l.name ORDER BY l.name

-- name: unsure
-- Walks the index on scores from the threshold, upward and downward.
WITH model AS (
    SELECT id, threshold FROM gcsearch.models
    WHERE id = (SELECT gcsearch.model_id(%(model)s, %(collection)s))
), unlabelled AS NOT MATERIALIZED (
    SELECT i.key, i.path, s.score, s.box
    FROM gcsearch.scores s JOIN gcsearch.live_images i USING (revision)
    WHERE s.model_id = (SELECT id FROM model) AND s.rank = 0 AND NOT i.blank AND NOT EXISTS (
        SELECT FROM gcsearch.labels l WHERE l.image_id = i.id AND l.name = %(model)s)
)
SELECT near.*, score >= threshold AS match FROM model, (
    (SELECT * FROM unlabelled WHERE score >= (SELECT threshold FROM model)
        ORDER BY score, key LIMIT %(limit)s)
    UNION ALL
    (SELECT * FROM unlabelled WHERE score < (SELECT threshold FROM model)
        ORDER BY score DESC, key LIMIT %(limit)s)) near
ORDER BY abs(score - threshold), key LIMIT %(limit)s

-- name: count
SELECT count(*) FROM gcsearch.search(%(model)s, %(collection)s) WHERE score >= %(min_score)s

-- name: histogram
SELECT least(floor(score * %(bins)s), %(bins)s - 1)::integer AS bin, count(*)
FROM gcsearch.search(%(model)s, %(collection)s) GROUP BY bin

-- name: for_applications
SELECT key, score, box
FROM gcsearch.search({model}, {collection})
WHERE {condition}
ORDER BY score DESC, key
LIMIT 20;

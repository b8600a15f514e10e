-- name: insert
INSERT INTO gcsearch.segments (collection_id, points, revisions, sizes, positions)
VALUES (%(collection)s, %(points)s, %(revisions)b, %(sizes)b, %(positions)b)
RETURNING id

-- name: copy_postings
COPY gcsearch.postings (segment_id, dim, value, hits) FROM STDIN (FORMAT binary)

-- name: header
SELECT points, revisions, edition, sizes,
    CASE WHEN %(positions)s THEN positions ELSE '' END AS positions
FROM gcsearch.segments WHERE id = %(segment)s

-- name: await_lists
-- Does any waiting that `lists` would, in a statement that Ctrl-C can interrupt.
LOCK gcsearch.postings IN ACCESS SHARE MODE

-- name: lists
SELECT hits FROM gcsearch.lists(%(segment)s, %(dims)s::smallint[], %(values)s::smallint[])

-- name: members
-- Where the collection's images are, or only those with the given keys.
SELECT g.id AS segment, array_agg(slot.number::integer - 1) AS slots, array_agg(i.key) AS keys,
    array_agg(i.path) FILTER (WHERE %(paths)s) AS paths, array_agg(i.blank) AS blanks
FROM gcsearch.segments g, unnest(g.revisions) WITH ORDINALITY slot (revision, number)
JOIN gcsearch.live_images i ON i.revision = slot.revision
WHERE g.collection_id = %(collection)s AND (SELECT gcsearch.say_if_behind(%(collection)s))
    AND (%(keys)s::text[] IS NULL OR i.key IN (SELECT unnest(%(keys)s::text[])))
    -- For a few keys, this spares the join with every other segment's images.
    AND (coalesce(cardinality(%(keys)s::text[]), 100) >= 100 OR g.revisions && ARRAY(
        SELECT revision FROM gcsearch.images
        WHERE collection_id = %(collection)s AND key = ANY (%(keys)s::text[])))
GROUP BY g.id ORDER BY g.id

-- name: claim_small
-- Passes over segments that another transaction is merging or scoring.
SELECT id, images FROM gcsearch.segments
WHERE collection_id = %(collection)s AND images >= %(least)s AND images < %(below)s
    AND %(crowd)s <= (
        SELECT count(*) FROM gcsearch.segments
        WHERE collection_id = %(collection)s AND images >= %(least)s AND images < %(below)s)
ORDER BY id FOR UPDATE SKIP LOCKED

-- name: slots
SELECT slot.revision, EXISTS (SELECT FROM gcsearch.images i WHERE i.revision = slot.revision) AS live
FROM gcsearch.segments g, unnest(g.revisions) WITH ORDINALITY slot (revision, number)
WHERE g.id = %(segment)s ORDER BY slot.number

-- name: delete
DELETE FROM gcsearch.segments WHERE id = ANY (%(segments)s::bigint[])

-- name: spread
SELECT gcsearch.spread_table_changes(%(collection)s)

-- name: due
SELECT key, claims FROM gcsearch.queue
WHERE collection_id = %(collection)s AND key IS NOT NULL AND due_at <= statement_timestamp()
ORDER BY id LIMIT %(limit)s FOR UPDATE SKIP LOCKED

-- name: claim
-- Every entry for these keys, also those that another worker has leased.
WITH entries AS (
    SELECT q.id, q.key, q.claims, q.retries, q.change
    FROM unnest(%(keys)b::text[]) wanted (key),
    LATERAL (SELECT * FROM gcsearch.queue WHERE key = wanted.key OFFSET 0) q
    WHERE q.collection_id = %(collection)s
), leased AS (
    UPDATE gcsearch.queue SET due_at = clock_timestamp() + %(lease)s, claims = claims + 1
    WHERE collection_id = %(collection)s AND id = ANY (ARRAY(
        SELECT id FROM gcsearch.queue
        WHERE collection_id = %(collection)s AND id = ANY (ARRAY(SELECT id FROM entries))
            AND (due_at <= statement_timestamp() OR claims = 0)
        FOR UPDATE SKIP LOCKED))
    RETURNING id
)
SELECT *, id IN (SELECT id FROM leased) AS leased FROM entries ORDER BY id

-- name: extend
-- Renews a lease or, with a length of zero, ends it.
UPDATE gcsearch.queue
SET due_at = clock_timestamp() + %(lease)s, claims = claims - %(hand_back)s::integer
WHERE collection_id = %(collection)s AND id = ANY (ARRAY(
    SELECT id FROM gcsearch.queue
    WHERE collection_id = %(collection)s AND id = ANY (%(ids)b::bigint[]) AND claims > 0
    FOR UPDATE SKIP LOCKED))

-- name: read_rows
SELECT * FROM gcsearch.read_rows(%(collection)s, %(keys)b::text[])

-- name: hold_attachment
SELECT true FROM gcsearch.attachments WHERE collection_id = %(collection)s FOR KEY SHARE

-- name: hold
-- Those of a claim's entries that no other worker has finished.
SELECT id, key, change, retries FROM gcsearch.queue
WHERE collection_id = %(collection)s AND id = ANY (%(ids)b::bigint[]) ORDER BY id FOR UPDATE

-- name: pass_on_labels
-- A row whose key has changed keeps its labels: they are queued for the key that it has now.
WITH RECURSIVE finished AS (
    SELECT * FROM gcsearch.queue WHERE collection_id = %(collection)s AND id = ANY (%(ids)b::bigint[])
), first_removals AS (
    SELECT DISTINCT ON (key) * FROM finished WHERE change = 'removed' ORDER BY key, id
), renames (first_key, first_id, queued_at, id, key) AS (
    SELECT key, id, queued_at, id, detail #>> '{}' FROM first_removals WHERE detail IS NOT NULL
    UNION ALL
    SELECT r.first_key, r.first_id, r.queued_at, later.id, later.detail #>> '{}'
    FROM renames r, LATERAL (
        SELECT id, detail FROM gcsearch.queue q
        WHERE q.key = r.key AND q.change = 'removed' AND q.id > r.id
            AND q.collection_id + 0 = %(collection)s  -- by the index on keys, not along the queue
        ORDER BY id LIMIT 1) later
)
INSERT INTO gcsearch.queue (collection_id, key, change, detail, queued_at)
SELECT %(collection)s, r.key, 'label', carried.label, r.queued_at
FROM (SELECT DISTINCT ON (first_key) * FROM renames ORDER BY first_key, id DESC) r, LATERAL (
    SELECT 0, jsonb_build_object('name', l.name, 'present', l.present, 'regions', l.regions)
    FROM gcsearch.images i JOIN gcsearch.labels l ON l.image_id = i.id
    WHERE i.collection_id = %(collection)s AND i.key = r.first_key
        AND NOT (l.name = ANY (i.row_labels) AND l.present AND l.regions = '[]')
    UNION ALL
    SELECT id, detail FROM finished WHERE key = r.first_key AND change = 'label' AND id < r.first_id
) carried (id, label)
WHERE r.key IS NOT NULL ORDER BY carried.id

-- name: delete_images
-- Apart from those that still hold the content given beside their key.
DELETE FROM gcsearch.images WHERE id IN (
    SELECT i.id FROM unnest(%(keys)b::text[], %(digests)b::bytea[]) kept (key, digest)
    JOIN gcsearch.images i ON i.collection_id = %(collection)s AND i.key = kept.key
    WHERE i.attached AND i.digest IS DISTINCT FROM kept.digest
    ORDER BY i.key FOR UPDATE OF i)
RETURNING key

-- name: adopt
-- Marks stored images as their rows', and follows the label column where it has changed.
WITH stored AS (
    SELECT i.id, r.path, i.row_labels AS former, ARRAY(SELECT jsonb_array_elements_text(r.labels)) AS names
    FROM unnest(%(keys)b::text[], %(digests)b::bytea[], %(paths)b::bytea[], %(labels)s::jsonb[])
        r (key, digest, path, labels)
    JOIN gcsearch.images i ON i.collection_id = %(collection)s AND i.key = r.key AND i.digest = r.digest
), dropped AS (
    DELETE FROM gcsearch.labels l USING stored s
    WHERE l.image_id = s.id AND l.present AND l.name = ANY (s.former) AND l.name <> ALL (s.names)
), added AS (
    INSERT INTO gcsearch.labels (image_id, name, present)
    SELECT id, name, true FROM stored, unnest(names) name WHERE name <> ALL (former)
    ON CONFLICT (image_id, name) DO UPDATE SET present = true
)
UPDATE gcsearch.images i SET attached = true, row_labels = s.names, path = s.path
FROM stored s WHERE i.id = s.id
RETURNING i.key

-- name: put_labels
-- In the order in which they were asked for. `fits` is false where a box misses the image.
SELECT key, gcsearch.put_label(image, detail) AS fits FROM (
    SELECT q.key, i.id AS image, q.detail
    FROM gcsearch.queue q JOIN gcsearch.images i USING (collection_id, key)
    WHERE q.collection_id = %(collection)s AND q.id = ANY (%(ids)b::bigint[]) AND q.change = 'label'
    ORDER BY q.id) in_order

-- name: finish
DELETE FROM gcsearch.queue WHERE collection_id = %(collection)s AND id = ANY (%(ids)b::bigint[])

-- name: retry
UPDATE gcsearch.queue
SET claims = 0, retries = retries + 1, due_at = clock_timestamp() + interval '1 s' * 2 ^ least(retries, 12)
WHERE collection_id = %(collection)s AND id = ANY (%(ids)b::bigint[])

-- name: has_work
-- Anything but the wait for a retry: what another worker holds may yet come back.
SELECT EXISTS (
    SELECT FROM gcsearch.queue q
    WHERE q.collection_id = c.id AND (claims > 0 OR due_at <= statement_timestamp())
) OR EXISTS (SELECT FROM gcsearch.trainings r WHERE r.collection_id = c.id AND error IS NULL)
AS has_work, c.name
FROM gcsearch.collections c WHERE %(only)s::text IS NULL OR c.name = %(only)s

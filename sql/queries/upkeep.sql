-- name: counts
SELECT i.images, g.slots - i.images AS removed, g.segments, m.models
FROM (SELECT count(*) AS images FROM gcsearch.images WHERE collection_id = %(collection)s) i,
    (SELECT count(*) AS segments, coalesce(sum(images), 0) AS slots
        FROM gcsearch.segments WHERE collection_id = %(collection)s) g,
    (SELECT count(*) AS models
        FROM gcsearch.models WHERE collection_id = %(collection)s AND NOT retired) m

-- name: sizes
-- pg_column_size reads a large value's length, not the value.
SELECT
    (SELECT coalesce(sum(pg_column_size(g.positions) + (
            SELECT sum(pg_column_size(p.hits)) FROM gcsearch.postings p WHERE p.segment_id = g.id
        )), 0)::bigint
        FROM gcsearch.segments g WHERE g.collection_id = %(collection)s) AS postings,
    (SELECT coalesce(sum(pg_column_size(p.jpeg)), 0)
        FROM gcsearch.pictures p JOIN gcsearch.images i ON i.id = p.image_id
        WHERE i.collection_id = %(collection)s) AS pictures,
    (SELECT coalesce(sum(pg_column_size(s.*)), 0)
        FROM gcsearch.scores s JOIN gcsearch.models m ON m.id = s.model_id
        WHERE m.collection_id = %(collection)s) AS scores

-- name: on_disk
SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_catalog.pg_class
WHERE relnamespace = 'gcsearch'::regnamespace AND relkind = 'r'

-- name: fill
SELECT g.id, g.images AS slots,
    (SELECT count(*) FROM gcsearch.images i WHERE i.revision = ANY (g.revisions)) AS live
FROM gcsearch.segments g WHERE g.collection_id = %(collection)s ORDER BY g.id

-- name: claim_segments
SELECT id FROM gcsearch.segments WHERE id = ANY (%(segments)s::bigint[])
ORDER BY id FOR UPDATE SKIP LOCKED

-- name: delete_orphans
-- What a merge leaves of a model that it could not hold, and a repair of the images it renewed.
WITH ledger AS (
    DELETE FROM gcsearch.scored_segments WHERE (model_id, segment_id) IN (
        SELECT model_id, segment_id FROM gcsearch.scored_segments d
        WHERE model_id = ANY (%(models)s::integer[])
            AND NOT EXISTS (SELECT FROM gcsearch.segments g WHERE g.id = d.segment_id)
        FOR UPDATE SKIP LOCKED)
)
DELETE FROM gcsearch.scores WHERE (model_id, revision, rank) IN (
    SELECT model_id, revision, rank FROM gcsearch.scores s
    WHERE model_id = ANY (%(models)s::integer[])
        AND NOT EXISTS (SELECT FROM gcsearch.images i WHERE i.revision = s.revision)
    FOR UPDATE SKIP LOCKED)

-- name: shrink
SELECT gcsearch.shrink(%(table)s::regclass)

-- name: refresh_statistics
SELECT gcsearch.refresh_statistics(%(collection)s)

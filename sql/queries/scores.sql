-- name: insert
-- A merged segment brings images that have their scores already.
WITH ledger AS (
    INSERT INTO gcsearch.scored_segments (model_id, segment_id, edition)
    VALUES (%(model)s, %(segment)s, %(edition)s)
    ON CONFLICT (model_id, segment_id) DO UPDATE SET edition = excluded.edition
)
INSERT INTO gcsearch.scores (model_id, revision, rank, key, score, box, parts)
SELECT m.id, o.revision, o.rank, i.key, gcsearch.score(o.votes, m.midpoint, m.spread, i.blank),
    ARRAY[o.x, o.y, o.width, o.height], o.parts
FROM unnest(
    %(revisions)b::bigint[], %(ranks)b::integer[], %(votes)b::integer[],
    %(xs)b::integer[], %(ys)b::integer[], %(widths)b::integer[], %(heights)b::integer[],
    %(parts)b::bytea[]) o (revision, rank, votes, x, y, width, height, parts)
JOIN gcsearch.images i ON i.revision = o.revision AND (o.rank = 0 OR NOT i.blank)
JOIN gcsearch.models m ON m.id = %(model)s
-- ON CONFLICT alone would wait for an open removal. OFFSET 0 keeps this a look-up for each row.
WHERE NOT EXISTS (
    SELECT FROM gcsearch.scores s
    WHERE (s.model_id, s.revision, s.rank) = (m.id, o.revision, o.rank) OFFSET 0)
ON CONFLICT DO NOTHING

-- name: delete
WITH ledger AS (
    DELETE FROM gcsearch.scored_segments
    WHERE model_id = ANY (%(models)s::integer[]) AND segment_id = ANY (%(segments)s::bigint[])
)
DELETE FROM gcsearch.scores WHERE (model_id, revision, rank) IN (
    SELECT model_id, revision, rank FROM gcsearch.scores
    WHERE model_id = ANY (%(models)s::integer[]) AND revision = ANY (%(revisions)b::bigint[])
    FOR UPDATE SKIP LOCKED)

-- name: claim_model
-- Whoever holds this stores the model's missing scores; others need not wait for that.
SELECT pg_try_advisory_xact_lock(hashtextextended('gcsearch scores', %(model)s))

-- name: models_behind
SELECT id FROM gcsearch.models m
WHERE collection_id = %(collection)s AND NOT retired
    AND EXISTS (SELECT FROM gcsearch.unscored_segments(m.id))
ORDER BY id FOR KEY SHARE SKIP LOCKED

-- name: hold_unscored
-- Held so that no merge takes them away while they are read.
SELECT id FROM gcsearch.segments WHERE id IN (SELECT gcsearch.unscored_segments(%(model)s))
ORDER BY id FOR KEY SHARE SKIP LOCKED

-- name: search
SELECT s.*, (
    SELECT i.path FROM gcsearch.images i
    WHERE i.collection_id = (SELECT gcsearch.collection_id(%(collection)s)) AND i.key = s.key)
FROM (
    SELECT * FROM gcsearch.search(%(model)s, %(collection)s)
    WHERE score >= %(min_score)s AND (match OR NOT %(only_matches)s)
    ORDER BY score DESC, key LIMIT %(limit)s OFFSET %(offset)s) s
ORDER BY s.score DESC, s.key

-- name: locate
SELECT * FROM gcsearch.locate(%(model)s, %(key)s, %(collection)s)

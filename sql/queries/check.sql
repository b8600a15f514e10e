-- name: sees_only_some
SELECT row_security_active('gcsearch.images') AND gcsearch.row_tests() ? %(collection)s::text

-- name: misplaced
-- Each image belongs in exactly one slot.
SELECT i.key, i.revision, count(slot.revision) AS slots
FROM gcsearch.images i LEFT JOIN (
    SELECT unnest(revisions) FROM gcsearch.segments WHERE collection_id = %(collection)s
) slot (revision) USING (revision)
WHERE i.collection_id = %(collection)s
GROUP BY i.id HAVING count(slot.revision) <> 1

-- name: next_segment
SELECT id, revisions FROM gcsearch.segments
WHERE collection_id = %(collection)s AND id > %(after)s ORDER BY id LIMIT 1

-- name: members
SELECT i.key, i.revision, p.fingerprint, coalesce(sha256(p.jpeg) = p.checksum, false) AS pictured
FROM gcsearch.images i LEFT JOIN gcsearch.pictures p ON p.image_id = i.id
WHERE i.revision = ANY (%(revisions)b::bigint[])

-- name: current_models
SELECT * FROM gcsearch.whole_models WHERE collection_id = %(collection)s AND NOT retired ORDER BY id

-- name: misscored
-- A segment that is not noted as scored is no damage: a search computes its scores on the spot.
SELECT i.key, i.revision
FROM unnest(%(revisions)b::bigint[], %(votes)b::integer[]) due (revision, votes)
JOIN gcsearch.images i USING (revision)
JOIN gcsearch.models m ON m.id = %(model)s
LEFT JOIN gcsearch.scores s ON (s.model_id, s.revision, s.rank) = (m.id, i.revision, 0)
WHERE EXISTS (SELECT FROM gcsearch.segments WHERE id = %(segment)s) AND coalesce(
    s.key <> i.key OR abs(s.score - gcsearch.score(due.votes, m.midpoint, m.spread, i.blank)) > 1e-12,
    %(segment)s NOT IN (SELECT gcsearch.unscored_segments(%(model)s)))

-- name: forget_scores
WITH ledger AS (
    DELETE FROM gcsearch.scored_segments d USING gcsearch.segments g
    WHERE g.id = d.segment_id AND g.revisions && %(revisions)b::bigint[]
)
DELETE FROM gcsearch.scores
WHERE model_id = ANY (%(models)s::integer[]) AND revision = ANY (%(revisions)b::bigint[])

-- name: sound_pictures
SELECT i.revision, i.width, i.height, p.jpeg
FROM gcsearch.images i JOIN gcsearch.pictures p ON p.image_id = i.id
WHERE i.revision = ANY (%(revisions)b::bigint[]) AND sha256(p.jpeg) = p.checksum
ORDER BY i.key FOR UPDATE OF i

-- name: renew
-- A new revision masks the damaged slot and its scores.
WITH renewed AS (
    UPDATE gcsearch.images i SET revision = DEFAULT, blank = given.blank
    FROM unnest(%(revisions)b::bigint[], %(blanks)b::boolean[], %(fingerprints)b::bigint[])
        WITH ORDINALITY given (revision, blank, fingerprint, slot)
    WHERE i.revision = given.revision
    RETURNING i.id, i.revision, given.fingerprint, given.slot
), noted AS (
    UPDATE gcsearch.pictures p SET fingerprint = r.fingerprint FROM renewed r WHERE p.image_id = r.id
)
SELECT revision FROM renewed ORDER BY slot

-- name: forget_content
-- So that the next add or sync reads the image again, instead of finding it unchanged.
UPDATE gcsearch.images SET digest = sha256(digest), file_mtime_ns = NULL WHERE id IN (
    SELECT id FROM gcsearch.images WHERE revision = ANY (%(revisions)b::bigint[])
    ORDER BY key FOR UPDATE)

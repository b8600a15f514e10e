-- name: record_training
INSERT INTO gcsearch.training_sets (model_id, digests) VALUES (%(model)s, %(digests)b::bytea[])

-- name: digests
SELECT DISTINCT digest FROM gcsearch.images WHERE id = ANY (%(ids)b::bigint[])

-- name: stored_model
SELECT m.*, t.digests
FROM gcsearch.whole_models m JOIN gcsearch.training_sets t ON t.model_id = m.id
WHERE m.id = (SELECT gcsearch.model_id(%(name)s, %(collection)s))

-- name: truths
-- One row per distinct content, with the keys of its copies. `present` is what their labels say of
-- the object: false where they have only other labels, and null where they have none.
SELECT i.digest, array_agg(DISTINCT i.key) AS keys,
    bool_or(l.name = %(name)s AND l.present)
        FILTER (WHERE l.name = %(name)s OR l.present) AS present,
    min(i.width) AS width, min(i.height) AS height,
    jsonb_path_query_array(jsonb_agg(l.regions) FILTER (WHERE l.name = %(name)s), '$[*][*]') AS regions
FROM gcsearch.live_images i LEFT JOIN gcsearch.labels l ON l.image_id = i.id
WHERE i.collection_id = %(collection)s
GROUP BY i.digest ORDER BY i.digest

-- name: compiled
-- Every image's score, computed from the posting lists that the model names.
WITH contexts (context, view, gain, floor, dims, levels, weights) AS (VALUES
    -- A stump adds its weight where a descriptor's level in its dim is at least its level.
    {contexts}
), biases (view, scale, bias) AS (VALUES
    {biases}
), best AS MATERIALIZED (
    -- Each context's best sum over the descriptors of each scale, for a whole segment at once. The
    -- sums are bit-sliced and unsigned: a negative weight counts where its stump does not fire.
    -- context_sums looks each stump up in gcsearch.postings.
    SELECT g.id AS segment, c.context, c.view, c.gain, c.floor,
        (SELECT sum(least(weight, 0)) FROM unnest(c.weights) weight) AS least_sum,
        gcsearch.context_responses(
            gcsearch.context_sums(g.id, c.dims::smallint[], c.levels::smallint[], c.weights),
            0, g.points, (g.images + 7) / 8 * 8) AS slices
    FROM gcsearch.segments g, contexts c
    WHERE g.collection_id = gcsearch.collection_id({collection})
), totals AS (
    -- Add up the contexts of each view, such as the object and its mirror image, at each scale.
    SELECT g.revisions[slot] AS revision, b.bias + sum(c.gain * greatest(c.floor, c.least_sum + (
        SELECT sum(get_bit(slice, b.scale * ((g.images + 7) / 8 * 8) + slot - 1) << (place::integer - 1))
        FROM unnest(c.slices) WITH ORDINALITY bits (slice, place)))) AS votes
    FROM best c JOIN biases b USING (view) JOIN gcsearch.segments g ON g.id = c.segment,
        generate_series(1, g.images) slot
    GROUP BY 1, b.view, b.scale, b.bias
)
SELECT key, score, score >= {threshold} AS match
FROM (
    SELECT i.key, gcsearch.score(max(t.votes)::integer, {midpoint}, {spread}, i.blank) AS score
    FROM totals t JOIN gcsearch.live_images i USING (revision) GROUP BY i.key, i.blank) scored
ORDER BY score DESC, key;

-- Similar images and classification. Python shares the shortlist with SQL, and then computes the
-- same distances and the same vote in gcsearch/distances. None of this writes.

-- The collection's id, if every image in it has patches.
CREATE OR REPLACE FUNCTION gcsearch.patched_collection_id(collection text)
RETURNS integer LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    owner_id integer := gcsearch.collection_id(collection);
BEGIN
    PERFORM gcsearch.say_if_behind(owner_id);
    IF EXISTS (SELECT FROM gcsearch.patch_backlog b WHERE b.collection_id = owner_id) THEN
        RAISE 'Collection % has images that are not yet described for similarity: run '
            '`gcsearch prepare-similar` on it once, as a role that may write.',
            quote_literal(collection) USING ERRCODE = 'no_data_found';
    END IF;
    RETURN owner_id;
END $$;

-- The features of some images with the weights in force: their own, or else equal ones.
CREATE OR REPLACE FUNCTION gcsearch.weighted_patches(images bigint[])
RETURNS TABLE (image_id bigint, features bytea, scale double precision, levels bytea)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.image_id, p.features, coalesce(w.scale, s.usual_scale), coalesce(
        w.levels, decode(repeat('01', (SELECT sum(n)::integer FROM unnest(s.counts) n)), 'hex'))
    FROM gcsearch.patches p JOIN gcsearch.patch_sets s USING (collection_id)
    LEFT JOIN gcsearch.patch_weights w USING (image_id)
    WHERE p.image_id = ANY (images)
$$;

-- The images that a query may return. A null `among` or `but` rules nothing out.
CREATE OR REPLACE FUNCTION gcsearch.candidates(
    owner_id integer, among text[], but bigint, labelled boolean)
RETURNS TABLE (image_id bigint, embedding bit) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.image_id, p.embedding
    FROM gcsearch.patches p JOIN gcsearch.live_images i ON i.id = p.image_id
    WHERE p.collection_id = owner_id AND (but IS NULL OR p.image_id <> but)
        AND (among IS NULL OR i.collection_id = owner_id AND i.key = ANY (among))
        AND (NOT labelled OR EXISTS (
            SELECT FROM gcsearch.labels l WHERE l.image_id = p.image_id AND l.present))
$$;

-- The candidates worth matching in full for k results, or all of them if k is null.
CREATE OR REPLACE FUNCTION gcsearch.shortlist(
    owner_id integer, among text[], but bigint, labelled boolean, query bit, k bigint)
RETURNS bigint[] LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    wanted bigint := 200 + 2 * least(k, 1e12);
    callers_scan text := current_setting('hnsw.iterative_scan', true);
    ids bigint[] := '{}';
BEGIN
    IF k IS NULL THEN
        RETURN ARRAY(SELECT c.image_id FROM gcsearch.candidates(owner_id, among, but, labelled) c);
    END IF;
    -- Where few images are labelled, the index would mostly pass over others, and a scan is faster.
    IF NOT labelled OR EXISTS (SELECT FROM gcsearch.labels OFFSET 5000) THEN
        -- Not a SET clause, which only a superuser may give before pgvector is loaded.
        PERFORM set_config('hnsw.iterative_scan', 'relaxed_order', true);
        ids := ARRAY(
            SELECT c.image_id FROM gcsearch.candidates(owner_id, among, but, labelled) c
            ORDER BY c.embedding <~> query LIMIT wanted);
        PERFORM set_config('hnsw.iterative_scan', callers_scan, true);
    END IF;
    IF cardinality(ids) < wanted THEN
        -- The index may also have given up early. It serves the operator, but not this function.
        -- An array of the labelled images spares a walk through all the others.
        ids := ARRAY(
            SELECT c.image_id FROM gcsearch.candidates(owner_id, among, but, false) c
            WHERE NOT labelled
                OR c.image_id = ANY (ARRAY(SELECT l.image_id FROM gcsearch.labels l WHERE l.present))
            ORDER BY hamming_distance(c.embedding, query), c.image_id LIMIT wanted);
    END IF;
    RETURN ids;
END $$;

-- The first n labels among images that are ranked nearest first.
CREATE OR REPLACE FUNCTION gcsearch.contenders(ranked bigint[], n integer)
RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT l.name FROM unnest(ranked) WITH ORDINALITY r (image_id, place)
    JOIN gcsearch.labels l ON l.image_id = r.image_id AND l.present
    WHERE l.image_id = ANY (ranked)
    GROUP BY l.name ORDER BY min(r.place), l.name COLLATE "C" LIMIT n
$$;

-- Further candidates with the contenders' labels. The embedding finds some image of the right class
-- far more surely than it finds the nearest ones. Of a large class, the shortlist has enough.
CREATE OR REPLACE FUNCTION gcsearch.classmates(
    owner_id integer, among text[], but bigint, query bit, ranked bigint[])
RETURNS bigint[] LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path FROM CURRENT SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT mate.image_id FROM gcsearch.contenders(ranked, 12) label, LATERAL (
            SELECT member.image_id FROM (
                SELECT c.* FROM gcsearch.labels l
                JOIN gcsearch.candidates(owner_id, among, but, false) c USING (image_id)
                WHERE l.name = label AND l.present LIMIT 200) member
            ORDER BY hamming_distance(member.embedding, query), member.image_id LIMIT 20) mate
        EXCEPT SELECT unnest(ranked));
END $$;

-- The distance from each of some stored images to the features of a query. The statement is made
-- for the query, since least() over constants runs several times faster than min() over rows.
CREATE OR REPLACE FUNCTION gcsearch.distances_to(query bytea, counts integer[], images bigint[])
RETURNS TABLE (image_id bigint, distance double precision) LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    dims integer := length(query) / (SELECT sum(n) FROM unnest(counts) n);
    feature text := (
        SELECT string_agg(format('get_byte(p.features, m * %s + %s)', dims, d), ', ' ORDER BY d)
        FROM generate_series(0, dims - 1) d);
    first integer := 0;
    n_features integer;
    sums text[];
BEGIN
    FOREACH n_features IN ARRAY counts LOOP
        sums := sums || format(
            '(SELECT coalesce(sum(level * least(%s)), 0) FROM (
                SELECT get_byte(p.levels, m) AS level, ARRAY[%s]::vector AS v
                FROM generate_series(%s, %s) m WHERE get_byte(p.levels, m) > 0 OFFSET 0) used)',
            (SELECT string_agg(format('v <-> %L::vector', ARRAY(
                SELECT get_byte(query, m * dims + d) FROM generate_series(0, dims - 1) d
                ORDER BY d)::vector), ', ')
            FROM generate_series(first, first + n_features - 1) m),
            feature, first, first + n_features - 1);
        first := first + n_features;
    END LOOP;
    -- Concatenating reads the stored features once, rather than for each byte.
    RETURN QUERY EXECUTE format(
        'SELECT p.image_id, p.scale * (%s) FROM (
            SELECT image_id, features || %L AS features, scale, levels
            FROM gcsearch.weighted_patches($1) OFFSET 0) p',
        array_to_string(sums, ' + '), '') USING images;
END $$;

-- The stored images that were matched in full against one of them, in no order.
CREATE OR REPLACE FUNCTION gcsearch.neighbours(
    of_key text, collection text, among text[], labelled boolean, k bigint)
RETURNS TABLE (image_id bigint, key text, distance double precision)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner_id integer := gcsearch.patched_collection_id(collection);
    image bigint := gcsearch.image_id(of_key, collection);
    counts integer[] := (SELECT s.counts FROM gcsearch.patch_sets s WHERE s.collection_id = owner_id);
    query record;
BEGIN
    SELECT p.embedding, p.features || '' AS features INTO STRICT query
    FROM gcsearch.patches p WHERE p.image_id = image;
    RETURN QUERY
        WITH shortlisted AS (
            SELECT d.*, (SELECT i.key FROM gcsearch.live_images i WHERE i.id = d.image_id) AS key
            FROM gcsearch.distances_to(query.features, counts,
                gcsearch.shortlist(owner_id, among, image, labelled, query.embedding, k)) d)
        SELECT s.image_id, s.key, s.distance FROM shortlisted s
        UNION ALL
        SELECT d.image_id, (SELECT i.key FROM gcsearch.live_images i WHERE i.id = d.image_id), d.distance
        FROM gcsearch.distances_to(query.features, counts,
            gcsearch.classmates(owner_id, among, image, query.embedding, ARRAY(
                SELECT s.image_id FROM shortlisted s ORDER BY s.distance, s.key COLLATE "C"))) d;
END $$;

-- The k other images nearest to a stored one, nearest first; all if k is null.
CREATE OR REPLACE FUNCTION gcsearch.similar_to(
    key text, k bigint DEFAULT 20, collection text DEFAULT 'default',
    among text[] DEFAULT NULL, exact boolean DEFAULT false)
RETURNS TABLE (key text, distance double precision) LANGUAGE sql STABLE ROWS 20 AS $$
    SELECT n.key, n.distance
    FROM gcsearch.neighbours(
        similar_to.key, collection, among, false, CASE WHEN exact IS NOT TRUE THEN k END) n
    ORDER BY n.distance, n.key COLLATE "C" LIMIT k
$$;

-- The likeliest label of a stored image, going by the other images' labels. The numbers are those
-- of voting.py, and the exponent is bounded because exp() raises an error where it underflows.
CREATE OR REPLACE FUNCTION gcsearch.classify(
    key text, collection text DEFAULT 'default', exact boolean DEFAULT false)
RETURNS TABLE (label text, confidence double precision, neighbours text[])
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    tuning gcsearch.patch_sets;
BEGIN
    SELECT * INTO tuning FROM gcsearch.patch_sets s
    WHERE s.collection_id = gcsearch.collection_id(collection);
    RETURN QUERY
        WITH ranked AS (
            SELECT n.*, row_number() OVER (ORDER BY n.distance, n.key COLLATE "C") AS place
            FROM gcsearch.neighbours(
                classify.key, collection, NULL, true, CASE WHEN exact IS NOT TRUE THEN 0 END) n
        ), votes AS (
            SELECT c.name, v.distance, v.keys
            FROM gcsearch.contenders(ARRAY(SELECT r.image_id FROM ranked r ORDER BY r.place), 6) c (name),
            LATERAL (
                SELECT avg(r.distance) AS distance, array_agg(r.key ORDER BY r.place) AS keys
                FROM (
                    SELECT * FROM ranked r WHERE (
                        SELECT l.present FROM gcsearch.labels l
                        WHERE l.image_id = r.image_id AND l.name = c.name)
                    ORDER BY r.place LIMIT tuning.voters) r) v
        )
        SELECT best.name, 1 / (
            SELECT sum(exp(greatest(least((best.distance - rival.distance) / tuning.temperature, 500), -500)))
            FROM (SELECT v.distance FROM votes v UNION ALL SELECT 1.1) rival), best.keys
        FROM votes best ORDER BY best.distance, best.name COLLATE "C" LIMIT 1;
    IF NOT FOUND THEN
        RAISE 'Collection % has no labelled image to go by: label examples of each class.',
            quote_literal(collection) USING ERRCODE = 'no_data_found';
    END IF;
END $$;

-- What applications call, and the look-ups behind it. None of it writes.

CREATE OR REPLACE FUNCTION gcsearch.collection_id(collection text)
RETURNS integer LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    found_id integer;
BEGIN
    SELECT c.id INTO found_id FROM gcsearch.collections c WHERE c.name = collection;
    IF NOT FOUND THEN
        RAISE 'There is no collection named %: add images to create it.', quote_nullable(collection)
            USING ERRCODE = 'no_data_found';
    END IF;
    RETURN found_id;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.model_id(model text, collection text)
RETURNS integer LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    found_id integer;
BEGIN
    SELECT m.id INTO found_id
    FROM gcsearch.collections c JOIN gcsearch.models m ON m.collection_id = c.id
    WHERE c.name = collection AND m.name = model AND NOT m.retired;
    IF NOT FOUND THEN
        PERFORM gcsearch.collection_id(collection);
        RAISE 'Collection % has no model named %: label some examples and train it.',
            quote_literal(collection), quote_nullable(model) USING ERRCODE = 'no_data_found';
    END IF;
    RETURN found_id;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.image_id(key text, collection text)
RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    owner_id integer := gcsearch.collection_id(collection);
    found_id bigint := (
        SELECT i.id FROM gcsearch.live_images i
        WHERE i.collection_id = owner_id AND i.key = image_id.key);
BEGIN
    IF found_id IS NULL THEN
        RAISE 'Collection % has no image with the key %.',
            quote_literal(collection), quote_nullable(key) USING ERRCODE = 'no_data_found';
    END IF;
    RETURN found_id;
END $$;

-- The exponent is bounded because exp() raises an error where it would overflow or underflow.
CREATE OR REPLACE FUNCTION gcsearch.score(
    votes integer, midpoint double precision, spread double precision, blank boolean)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN blank THEN 0
        ELSE 1 / (1 + exp(greatest(least((midpoint - votes) / spread, 500), -500))) END
$$;

CREATE OR REPLACE FUNCTION gcsearch.segment_scores(model integer, segments bigint[])
RETURNS TABLE (revision bigint, key text, score double precision, match boolean)
LANGUAGE sql STABLE PARALLEL RESTRICTED AS $$
    SELECT i.revision, i.key, s.score, s.score >= m.threshold
    FROM gcsearch.votes(model, segments) v
    JOIN gcsearch.live_images i ON i.revision = v.revision
    JOIN gcsearch.models m ON m.id = model,
    LATERAL (SELECT gcsearch.score(v.votes, m.midpoint, m.spread, i.blank)) s (score)
$$;

-- Every image's score, computed from the postings now.
CREATE OR REPLACE FUNCTION gcsearch.scan(model text, collection text DEFAULT 'default')
RETURNS TABLE (key text, score double precision, match boolean)
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS $$
DECLARE
    version integer := gcsearch.model_id(model, collection);
    owner_id integer := gcsearch.collection_id(collection);
    segments bigint[] := ARRAY(SELECT g.id FROM gcsearch.segments g WHERE g.collection_id = owner_id);
BEGIN
    PERFORM gcsearch.say_if_behind(owner_id);
    RETURN QUERY SELECT s.key, s.score, s.match FROM gcsearch.segment_scores(version, segments) s;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.unscored_segments(model integer)
RETURNS SETOF bigint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT g.id FROM gcsearch.models m JOIN gcsearch.segments g USING (collection_id)
    WHERE m.id = model AND NOT EXISTS (
        SELECT FROM gcsearch.scored_segments d
        WHERE d.model_id = model AND d.segment_id = g.id AND d.edition = g.edition)
$$;

-- Scores that are not stored yet, because a writer and a training committed unseen by each other.
-- Nearly always empty, which the first statement finds out.
CREATE OR REPLACE FUNCTION gcsearch.unstored_scores(model text, collection text)
RETURNS TABLE (
    model_id integer, rank integer, revision bigint, key text, score double precision, box integer[])
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED ROWS 1 AS $$
DECLARE
    version integer;
    segments bigint[];
BEGIN
    SELECT m.id, ARRAY(SELECT * FROM gcsearch.unscored_segments(m.id)) INTO version, segments
    FROM gcsearch.collections c JOIN gcsearch.models m ON m.collection_id = c.id
    WHERE c.name = collection AND m.name = model AND NOT m.retired;
    IF NOT FOUND THEN
        PERFORM gcsearch.model_id(model, collection);  -- Raises, even if no stored row is read.
    ELSIF segments <> '{}' THEN
        RETURN QUERY
            SELECT version, 0, s.revision, s.key, s.score, NULL::integer[]
            FROM gcsearch.segment_scores(version, segments) s
            WHERE NOT EXISTS (
                SELECT FROM gcsearch.scores stored
                WHERE stored.model_id = version AND stored.revision = s.revision);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION gcsearch.threshold(model text, collection text)
RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    version integer := gcsearch.model_id(model, collection);
BEGIN
    RETURN (SELECT m.threshold FROM gcsearch.models m WHERE m.id = version);
END $$;

-- True, or an error. The usual collection, which is not attached, costs a single statement.
CREATE OR REPLACE FUNCTION gcsearch.is_searchable(collection text)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM FROM gcsearch.collections c LEFT JOIN gcsearch.attachments a ON a.collection_id = c.id
    WHERE c.name = collection AND a.collection_id IS NULL;
    RETURN FOUND OR gcsearch.say_if_behind(gcsearch.collection_id(collection));
END $$;

-- Every image's score and box. The planner inlines this into the caller's query and picks the
-- index on scores or the one on keys. It can only while there is no SET clause, no ORDER BY, and
-- no condition inside the UNION ALL. OFFSET 0 keeps a subquery there: the planner can push a join
-- condition into a union with one of those, but not with a bare function call.
-- Planning this takes longer than running it, so all else is left to PL/pgSQL, which keeps its plans.
CREATE OR REPLACE FUNCTION gcsearch.search(model text, collection text DEFAULT 'default')
RETURNS TABLE (key text, score double precision, match boolean, box integer[])
LANGUAGE sql STABLE PARALLEL RESTRICTED AS $$
    SELECT s.key, s.score, s.score >= (SELECT gcsearch.threshold(model, collection)), s.box
    FROM (
        SELECT model_id, rank, revision, key, score, box FROM gcsearch.scores
        UNION ALL
        (SELECT * FROM gcsearch.unstored_scores(model, collection) OFFSET 0)) s
    JOIN gcsearch.live_images i ON i.revision = s.revision
    WHERE s.model_id = (SELECT gcsearch.model_id(model, collection)) AND s.rank = 0
        AND (SELECT gcsearch.is_searchable(collection))
$$;

-- The objects found in one image, best first. parts: [{"context": c, "x": x, "y": y}, ...]
-- As in search, an image whose scores are not stored yet has its score but no box.
CREATE OR REPLACE FUNCTION gcsearch.locate(model text, key text, collection text DEFAULT 'default')
RETURNS TABLE (score double precision, match boolean, box integer[], parts jsonb)
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED ROWS 2 AS $$
DECLARE
    version integer := gcsearch.model_id(model, collection);
    image bigint := gcsearch.image_id(key, collection);
BEGIN
    RETURN QUERY
        SELECT s.score, s.score >= m.threshold, s.box, (
            SELECT coalesce(jsonb_agg(jsonb_build_object(
                'context', get_byte(s.parts, at) * 256 + get_byte(s.parts, at + 1),
                'x', round(get_byte(s.parts, at + 2) / 255.0 * i.width),
                'y', round(get_byte(s.parts, at + 3) / 255.0 * i.height)) ORDER BY at), '[]')
            FROM generate_series(0, length(s.parts) - 1, 4) at)
        FROM gcsearch.images i
        JOIN gcsearch.scores s ON s.model_id = version AND s.revision = i.revision
        JOIN gcsearch.models m ON m.id = version
        WHERE i.id = image
        ORDER BY s.rank;
    IF NOT FOUND THEN
        RETURN QUERY
            SELECT s.score, s.match, NULL::integer[], NULL::jsonb
            FROM gcsearch.images i
            JOIN gcsearch.segments g ON g.collection_id = i.collection_id AND i.revision = ANY (g.revisions),
            gcsearch.segment_scores(version, ARRAY[g.id]) s
            WHERE i.id = image AND s.revision = i.revision;
    END IF;
END $$;

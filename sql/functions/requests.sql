-- Label, train and watch the worker's progress from SQL. All of it runs with the caller's rights.

-- `label` is {"name", "present"} with either "boxes" in pixels, and optionally their "outlines", or
-- "regions" as they are stored.
-- A NULL "present" takes the label off. Returns false, and does nothing, if a box misses the image.
CREATE OR REPLACE FUNCTION gcsearch.put_label(image bigint, label jsonb)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    marked jsonb;
    fits boolean;
BEGIN
    SELECT bool_and(x0 < x1 AND y0 < y1),
        jsonb_agg(jsonb_build_object('box', ARRAY[x0, y0, x1 - x0, y1 - y0], 'outline', ARRAY(
            SELECT to_jsonb(ARRAY(
                SELECT ARRAY[least(greatest(point[0]::float8 / i.width, 0), 1),
                    least(greatest(point[1]::float8 / i.height, 0), 1)]
                FROM jsonb_array_elements(ring) point))
            FROM jsonb_array_elements(label -> 'outlines' -> (place::integer - 1)) ring)))
    INTO fits, marked
    FROM gcsearch.images i, jsonb_array_elements(label -> 'boxes') WITH ORDINALITY b (box, place),
    LATERAL (
        SELECT greatest(box[0]::float8 / i.width, 0), greatest(box[1]::float8 / i.height, 0),
            least((box[0]::float8 + box[2]::float8) / i.width, 1),
            least((box[1]::float8 + box[3]::float8) / i.height, 1)) corners (x0, y0, x1, y1)
    WHERE i.id = image;
    IF NOT fits THEN
        RETURN false;
    ELSIF label ->> 'present' IS NULL THEN
        DELETE FROM gcsearch.labels WHERE image_id = image AND name = label ->> 'name';
    ELSE
        INSERT INTO gcsearch.labels AS stored (image_id, name, present, regions)
        VALUES (image, label ->> 'name', (label -> 'present')::boolean,
            coalesce(marked, label -> 'regions', '[]'))
        ON CONFLICT (image_id, name) DO UPDATE SET
            present = excluded.present,
            regions = CASE WHEN excluded.present AND excluded.regions = '[]'
                THEN stored.regions ELSE excluded.regions END;
    END IF;
    RETURN true;
END $$;

-- As gcsearch.records.names.check_name.
CREATE OR REPLACE FUNCTION gcsearch.checked_name(name text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (name ~ '[^[:space:]]' AND octet_length(name) <= 800) IS NOT TRUE THEN
        RAISE 'A label or model name cannot be empty, or longer than 800 bytes.'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN CASE getdatabaseencoding() WHEN 'UTF8' THEN normalize(name) ELSE name END;
END $$;

-- Whether the worker has yet to read the row with this key, and the caller may know that.
CREATE OR REPLACE FUNCTION gcsearch.is_queued(collection integer, image_key text)
RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN octet_length(image_key) <= 2400
        AND EXISTS (
            SELECT FROM gcsearch.queue
            WHERE (key = image_key OR key IS NULL) AND collection_id + 0 = collection)
        AND gcsearch.passes(gcsearch.row_tests() ->> collection::text, image_key) IS NOT FALSE;
END $$;

-- Labels the image now or, if the worker has yet to read its row, when it does.
CREATE OR REPLACE FUNCTION gcsearch.request_label(image_key text, label jsonb, collection text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    owner_id integer := gcsearch.collection_id(collection);
BEGIN
    IF gcsearch.is_queued(owner_id, image_key) THEN
        INSERT INTO gcsearch.queue (collection_id, key, change, detail)
        VALUES (owner_id, image_key, 'label', label);
    ELSIF NOT gcsearch.put_label(gcsearch.image_id(image_key, collection), label) THEN
        RAISE 'A box of % lies outside image %.', label -> 'boxes', quote_literal(image_key)
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
END $$;

-- Says that an image holds an object or, with present => false, that a hit is wrong.
-- `box` is ARRAY[x, y, width, height] in pixels, or an array of those.
CREATE OR REPLACE FUNCTION gcsearch.label(
    name text, key text, box double precision[] DEFAULT NULL, present boolean DEFAULT true,
    collection text DEFAULT 'default')
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    boxes jsonb := coalesce(to_jsonb(CASE array_ndims(box) WHEN 1 THEN ARRAY[box] ELSE box END), '[]');
BEGIN
    IF present IS NULL OR NOT present AND boxes <> '[]' THEN
        RAISE 'present is true or false, and an image without the object cannot have a box around it.'
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF array_ndims(box) > 2 OR array_length(box, array_ndims(box)) <> 4
        OR boxes @? 'lax $[*][2, 3] ? (@ <= 0)'
        OR EXISTS (SELECT FROM unnest(box) number WHERE (abs(number) < 1e9) IS NOT TRUE)
    THEN
        RAISE 'A box is x, y and a positive width and height, not %.', box
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM gcsearch.request_label(key, jsonb_build_object(
        'name', gcsearch.checked_name(name), 'present', present, 'boxes', boxes), collection);
END $$;

CREATE OR REPLACE FUNCTION gcsearch.unlabel(name text, key text, collection text DEFAULT 'default')
RETURNS void LANGUAGE sql AS $$
    SELECT gcsearch.request_label(
        key, jsonb_build_object('name', gcsearch.checked_name(name)), collection)
$$;

-- Asks the worker to train a model, once it has done what was queued before.
CREATE OR REPLACE FUNCTION gcsearch.train(name text, collection text DEFAULT 'default')
RETURNS void LANGUAGE sql AS $$
    INSERT INTO gcsearch.trainings (collection_id, name)
    VALUES (gcsearch.collection_id(collection), gcsearch.checked_name(name))
$$;

-- Asks the worker to read a row's image again: its file was overwritten, or has turned up.
CREATE OR REPLACE FUNCTION gcsearch.reread(key text, collection text DEFAULT 'default')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM gcsearch.attachments WHERE collection_id = gcsearch.collection_id(collection);
    IF NOT FOUND THEN
        RAISE 'Collection % is not attached to a table.', quote_literal(collection)
            USING ERRCODE = 'no_data_found';
    END IF;
    INSERT INTO gcsearch.queue (collection_id, key, change)
    SELECT gcsearch.collection_id(collection), e.* FROM gcsearch.entry(reread.key, 'reread') e;
END $$;

-- Why a collection no longer follows its table, or NULL.
CREATE OR REPLACE FUNCTION gcsearch.attachment_problem(collection integer)
RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN t.relation IS NULL THEN
                'The attached table or its triggers were dropped: attach it again, or detach it.'
            WHEN (SELECT count(*) FROM pg_catalog.pg_trigger
                WHERE tgrelid = t.relation AND tgenabled IN ('O', 'A')
                    AND starts_with(tgname, format('gcsearch_%s_', collection))
                ) < 4 + num_nonnulls(t.image_column, t.label_column)
            THEN format('Triggers on %s are disabled or missing: attach it again.', t.relation)
        END
        FROM gcsearch.attachments a, gcsearch.attached_table(a.collection_id) t
        WHERE a.collection_id = collection);
END $$;

-- How far results are from the attached table and the requested trainings. `queued` and `retrying`
-- count images; `failed` ones, with those retrying, are in gcsearch.failures.
CREATE OR REPLACE FUNCTION gcsearch.backlog(collection text DEFAULT 'default')
RETURNS TABLE (
    caught_up boolean, queued bigint, retrying bigint, failed bigint,
    training text[], failed_training jsonb, problem text)
LANGUAGE sql STABLE AS $$
    SELECT q.queued = 0 AND NOT q.whole AND q.retrying = 0 AND t.training = '{}' AND p.problem IS NULL
        AND NOT EXISTS (
            SELECT FROM gcsearch.attachments a WHERE a.collection_id = c.id AND a.partition_files
                <> gcsearch.partition_files((gcsearch.attached_table(c.id)).relation)),
        q.queued, q.retrying, (
            SELECT count(*) FROM gcsearch.failures f WHERE f.collection_id = c.id AND NOT EXISTS (
                SELECT FROM gcsearch.queue q WHERE q.collection_id = c.id AND q.key = f.key)),
        t.training, t.failed_training, p.problem
    FROM gcsearch.collection_id(collection) c (id), gcsearch.attachment_problem(c.id) p (problem),
    LATERAL (
        SELECT count(key) FILTER (WHERE retries = 0), count(key) FILTER (WHERE retries > 0),
            count(key) < count(*)
        FROM (SELECT key, min(retries) AS retries FROM gcsearch.queue WHERE collection_id = c.id
            GROUP BY key) by_key) q (queued, retrying, whole),
    LATERAL (
        SELECT coalesce(array_agg(DISTINCT name) FILTER (WHERE error IS NULL), '{}'),
            coalesce(jsonb_object_agg(name, error) FILTER (WHERE error IS NOT NULL), '{}')
        FROM gcsearch.trainings r WHERE collection_id = c.id AND (error IS NULL OR NOT EXISTS (
            SELECT FROM gcsearch.models m
            WHERE m.collection_id = c.id AND m.name = r.name AND m.trained_at > r.due_at))
    ) t (training, failed_training)
$$;

-- A condition that each search tests once: an error if its results cannot be right, a warning if
-- they may be wrong, a notice if they lag, and otherwise true.
CREATE OR REPLACE FUNCTION gcsearch.say_if_behind(collection integer)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    attachment gcsearch.attachments;
    source record;
    problem text;
BEGIN
    SELECT * INTO attachment FROM gcsearch.attachments a WHERE a.collection_id = collection;
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    source := gcsearch.attached_table(collection);
    problem := gcsearch.attachment_problem(collection);
    IF source.relation IS NULL THEN
        RAISE '%', problem USING ERRCODE = 'no_data_found';
    ELSIF gcsearch.lost_track(attachment, source.relation)
        AND NOT gcsearch.reads_keys(source.relation, source.key_column)
    THEN
        RAISE 'the partitions of % have changed, and until the worker has seen that, searching '
            'needs SELECT on it', source.relation USING ERRCODE = 'insufficient_privilege';
    ELSIF problem IS NOT NULL THEN
        RAISE WARNING '%', problem USING ERRCODE = 'GC002';
    ELSIF NOT row_security_active('gcsearch.queue') AND collection = ANY (gcsearch.queued_collections())
        OR attachment.partition_files <> gcsearch.partition_files(source.relation)
    THEN
        RAISE NOTICE 'Some rows of % are not searched yet: see gcsearch.backlog().', source.relation
            USING ERRCODE = 'GC002';
    END IF;
    RETURN true;
END $$;

-- Run a model over posting lists. gcsearch/boosting/scan.py gives the same integers.

-- One index look-up per stump; no other list is touched.
CREATE OR REPLACE FUNCTION gcsearch.lists(segment bigint, dims smallint[], "values" smallint[])
RETURNS TABLE (stump integer, hits varbit) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT wanted.stump::integer, (
        SELECT p.hits FROM gcsearch.postings p
        WHERE p.segment_id = segment AND p.dim = wanted.dim AND p.value = wanted.value)
    FROM unnest(dims, "values") WITH ORDINALITY wanted (dim, value, stump)
$$;

-- The lists that a view's adders give, by their numbers. NULL where an input is missing.
CREATE OR REPLACE FUNCTION gcsearch.shared_lists(model integer, model_view integer, segment bigint)
RETURNS varbit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    shared varbit[];
    adder record;
    inputs refcursor;
    first varbit;
    second varbit;
    third varbit;
    differ varbit;
BEGIN
    OPEN inputs NO SCROLL FOR
        SELECT l.hits FROM (
            SELECT array_agg(m.stump_dims[s] ORDER BY a.parity, at) AS dims,
                array_agg(m.stump_values[s] ORDER BY a.parity, at) AS "values"
            FROM gcsearch.adders a JOIN gcsearch.models m ON m.id = a.model_id,
                unnest(a.inputs) WITH ORDINALITY input (s, at)
            WHERE a.model_id = model AND a.view = model_view) stumps,
        gcsearch.lists(segment, stumps.dims, stumps.values) l;
    FOR adder IN
        SELECT * FROM gcsearch.adders WHERE model_id = model AND view = model_view ORDER BY parity
    LOOP
        FETCH inputs INTO first;
        FETCH inputs INTO second;
        FETCH inputs INTO third;
        second := coalesce(second, shared[adder.inputs[2]]);
        third := coalesce(third, shared[adder.inputs[3]]);
        differ := coalesce(first, shared[adder.inputs[1]]) # second;
        shared[adder.parity] := differ # third;
        shared[adder.parity + 1] := (differ | second)
            # (differ & CASE WHEN adder.subtracts THEN third ELSE shared[adder.parity] END);
    END LOOP;
    CLOSE inputs;
    RETURN shared;
END $$;

-- A context's sum for each descriptor, less the least that it can be: slices of [descriptor][slot].
-- A term without a dim is the list of that number among the `shared` ones.
CREATE OR REPLACE FUNCTION gcsearch.context_sums(
    segment bigint, dims smallint[], "values" smallint[], weights integer[],
    lists integer[] DEFAULT NULL, shared varbit[] DEFAULT NULL)
RETURNS varbit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    terms refcursor;
    sums varbit[];
BEGIN
    OPEN terms NO SCROLL FOR
        SELECT l.hits, lists[l.stump], weights[l.stump]
        FROM gcsearch.lists(segment, dims, "values") l ORDER BY 3;
    sums := gcsearch.sliced_sum(terms, shared);
    IF sums IS NULL THEN
        RAISE 'Segment % lacks a posting list.', segment
            USING ERRCODE = 'data_corrupted', HINT = 'Run: gcsearch check --repair';
    END IF;
    RETURN sums;
END $$;

-- For each image, the best of a context's sums at each scale: slices of [scale][slot].
CREATE OR REPLACE FUNCTION gcsearch.context_responses(
    sums varbit[], at_least integer, points integer[], width integer)
RETURNS varbit[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    responses varbit[];
    best varbit[];
    skipped integer := 0;
    row_count integer;
BEGIN
    FOREACH row_count IN ARRAY points LOOP
        best := gcsearch.sliced_max(sums, width, skipped, row_count, at_least);
        FOR place IN 1 .. cardinality(best) LOOP
            responses[place] := coalesce(responses[place], B'') || best[place];
        END LOOP;
        skipped := skipped + row_count;
    END LOOP;
    RETURN responses;
END $$;

-- The integer likelihood of each slot of a segment, under one view of a model. This is the unit
-- of a parallel scan, and its COST tells the planner that two are worth starting a worker for.
CREATE OR REPLACE FUNCTION gcsearch.view_votes(model_id integer, view integer, segment_id bigint)
RETURNS integer[] LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10000000 AS $$
#variable_conflict use_variable
DECLARE
    biases integer[];  -- by scale
    points integer[];
    images integer;
    width integer;
    context record;
    terms refcursor;
    shared varbit[];
    slices varbit[];
    addends varbit[] := '{}';  -- each [scale][slot]
    weights integer[] := '{}';
    base integer;  -- what the unsigned sums lack
    zeros varbit;
    vote integer;
    votes integer[];
BEGIN
    SELECT s.points, s.images, (s.images + 7) / 8 * 8 INTO STRICT points, images, width
    FROM gcsearch.segments s WHERE s.id = segment_id;
    SELECT array_agg(bias), min(bias) - 1 INTO biases, base
    FROM gcsearch.models m, unnest(m.biases[view + 1:view + 1]) bias WHERE m.id = model_id;

    zeros := repeat('0', cardinality(points) * width)::varbit;
    -- Once glibc has freed a large block, it keeps up to twice as much for reuse. Otherwise it
    -- returns each context's memory to the system and faults it back in, for a twentieth of the time.
    PERFORM length(zeros::bit(16777216));
    FOR scale IN 1 .. cardinality(points) LOOP
        addends[scale] :=
            overlay(zeros PLACING ~substring(zeros FOR width) FROM (scale - 1) * width + 1);
        weights[scale] := biases[scale] - base;
    END LOOP;

    shared := gcsearch.shared_lists(model_id, view, segment_id);
    FOR context IN
        SELECT c.gain, c.floor, c.lists, c.list_weights AS weights, t.*
        FROM gcsearch.models m JOIN gcsearch.contexts c ON c.model_id = m.id, LATERAL (
            SELECT array_agg(m.stump_dims[s]) AS dims, array_agg(m.stump_values[s]) AS "values",
                sum(least(w, 0))::integer AS least_sum, sum(greatest(w, 0))::integer AS most_sum
            FROM unnest(c.lists, c.list_weights) term (s, w)) t
        WHERE m.id = model_id AND c.view = view
    LOOP
        slices := gcsearch.context_responses(
            gcsearch.context_sums(
                segment_id, context.dims, context."values", context.weights, context.lists, shared),
            greatest(least(context.floor, context.most_sum) - context.least_sum, 0), points, width);
        FOR place IN 1 .. cardinality(slices) LOOP
            addends[cardinality(addends) + 1] := slices[place];
            weights := weights || (context.gain << (place - 1));
        END LOOP;
        base := base
            + context.gain * (context.least_sum + greatest(context.floor - context.most_sum, 0));
    END LOOP;

    OPEN terms NO SCROLL FOR
        SELECT NULL::varbit, at, weights[at] FROM generate_subscripts(weights, 1) at;
    slices := gcsearch.sliced_sum(terms, addends);
    slices := gcsearch.sliced_max(slices, width, 0, cardinality(points), 0);
    FOR slot IN 1 .. images LOOP
        vote := 0;
        FOR place IN REVERSE cardinality(slices) .. 1 LOOP
            vote := 2 * vote + get_bit(slices[place], slot - 1);
        END LOOP;
        votes[slot] := base + vote;
    END LOOP;
    RETURN votes;
END $$;

-- The integer likelihood of every image in the segments, removed ones included.
-- A parallel scan of a table shares out pages, and one page lists dozens of segments. A Parallel
-- Append shares out the branches of a UNION ALL, so this writes a branch for each unit of work.
-- Each gives a single row, so that no worker waits for a busy leader to empty its queue.
CREATE OR REPLACE FUNCTION gcsearch.votes(model integer, segments bigint[])
RETURNS TABLE (revision bigint, votes integer)
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET jit = off AS $$
DECLARE
    batch_size constant integer := 64;  -- bounds the size of a plan, and its memory
    units text;
BEGIN
    FOR start IN 1 .. cardinality(segments) BY batch_size LOOP
        SELECT string_agg(
            format('SELECT %1$s::bigint, * FROM gcsearch.view_votes($1, %2$s, %1$s)', g.id, view - 1),
            ' UNION ALL ' ORDER BY g.images DESC)
        INTO units
        FROM gcsearch.segments g, gcsearch.models m, generate_subscripts(m.biases, 1) view
        WHERE g.id = ANY (segments[start:start + batch_size - 1]) AND m.id = model;
        RETURN QUERY EXECUTE format($query$
            WITH unit (segment, votes) AS MATERIALIZED (%s)
            SELECT slot.revision, max(slot.votes)
            FROM unit JOIN gcsearch.segments g ON g.id = unit.segment,
                unnest(g.revisions, unit.votes) slot (revision, votes)
            GROUP BY slot.revision$query$, units) USING model;
    END LOOP;
END $$;

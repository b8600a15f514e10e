-- Run a model over posting lists. gcsearch/boosting/scan.py gives the same integers.

-- One index look-up per stump; no other list is touched.
CREATE OR REPLACE FUNCTION gcsearch.lists(segment bigint, dims smallint[], "values" smallint[])
RETURNS TABLE (stump integer, hits varbit) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT wanted.stump::integer, (
        SELECT p.hits FROM gcsearch.postings p
        WHERE p.segment_id = segment AND p.dim = wanted.dim AND p.value = wanted.value)
    FROM unnest(dims, "values") WITH ORDINALITY wanted (dim, value, stump)
$$;

-- For each image, the best sum of one context at each scale: slices of [scale][slot].
CREATE OR REPLACE FUNCTION gcsearch.context_responses(
    lists varbit[], terms integer[], weights integer[], at_least integer,
    points integer[], width integer)
RETURNS varbit[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    sums varbit[] := gcsearch.sliced_sum(lists, terms, weights);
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

-- The integer likelihood of every image in a segment, removed ones included.
CREATE OR REPLACE FUNCTION gcsearch.segment_votes(model_id integer, segment_id bigint)
RETURNS TABLE (revision bigint, votes integer)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1000 COST 10000 AS $$
#variable_conflict use_variable
DECLARE
    model gcsearch.models;
    context record;
    points integer[];
    revisions bigint[];
    width integer;
    scales integer;
    stump integer;
    hits varbit;
    lists varbit[];  -- at -stump, the complement: a negative weight votes where it does not fire
    responses varbit[];
    addends varbit[] := '{}';  -- each [view][scale][slot]
    weights integer[] := '{}';
    offsets integer[];  -- [view][scale]: what the unsigned sums lack
    lowest integer;
    totals varbit[];
    zeros varbit;
BEGIN
    SELECT * INTO STRICT model FROM gcsearch.models m WHERE m.id = model_id;
    SELECT s.points, s.revisions, (s.images + 7) / 8 * 8 INTO STRICT points, revisions, width
    FROM gcsearch.segments s WHERE s.id = segment_id;
    scales := cardinality(points);
    offsets := model.biases;
    zeros := repeat('0', cardinality(offsets) * width)::varbit;

    FOR stump, hits IN
        SELECT * FROM gcsearch.lists(segment_id, model.stump_dims, model.stump_values)
    LOOP
        IF hits IS NULL THEN
            RAISE 'Segment % lacks a posting list.', segment_id
                USING ERRCODE = 'data_corrupted', HINT = 'Run: gcsearch check --repair';
        END IF;
        lists[stump] := substring(hits FROM 1);  -- reads it from the TOAST table, once
    END LOOP;

    FOR context IN
        SELECT c.view, c.gain, c.floor, t.*
        FROM gcsearch.contexts c, LATERAL (
            SELECT array_agg(CASE WHEN w < 0 THEN -s ELSE s END) AS terms,
                array_agg(abs(w)) AS weights,
                sum(least(w, 0))::integer AS least_sum, sum(greatest(w, 0))::integer AS most_sum
            FROM unnest(c.stumps, c.weights) term (s, w)) t
        WHERE c.model_id = model_id
    LOOP
        FOREACH stump IN ARRAY context.terms LOOP
            IF lists[stump] IS NULL THEN
                lists[stump] := ~lists[-stump];
            END IF;
        END LOOP;
        responses := gcsearch.context_responses(
            lists, context.terms, context.weights,
            greatest(least(context.floor, context.most_sum) - context.least_sum, 0), points, width);
        FOR place IN 1 .. cardinality(responses) LOOP
            addends[cardinality(weights) + 1] :=
                overlay(zeros PLACING responses[place] FROM context.view * scales * width + 1);
            weights := weights || (context.gain << (place - 1));
        END LOOP;
        FOR scale IN 1 .. scales LOOP
            offsets[context.view + 1][scale] := offsets[context.view + 1][scale] + context.gain
                * (context.least_sum + greatest(context.floor - context.most_sum, 0));
        END LOOP;
    END LOOP;

    lowest := (SELECT min(o) FROM unnest(offsets) o);
    FOR i IN 0 .. cardinality(offsets) - 1 LOOP
        addends[cardinality(weights) + 1] :=
            overlay(zeros PLACING ~substring(zeros FOR width) FROM i * width + 1);
        weights := weights || (offsets[i / scales + 1][i % scales + 1] - lowest);
    END LOOP;
    totals := gcsearch.sliced_max(
        gcsearch.sliced_sum(addends, ARRAY(SELECT generate_subscripts(weights, 1)), weights),
        width, 0, cardinality(offsets), 0);

    FOR slot IN 1 .. cardinality(revisions) LOOP
        revision := revisions[slot];
        votes := 0;
        FOR place IN REVERSE cardinality(totals) .. 1 LOOP
            votes := 2 * votes + get_bit(totals[place], slot - 1);
        END LOOP;
        votes := votes + lowest;
        RETURN NEXT;
    END LOOP;
END $$;

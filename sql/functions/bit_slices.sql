-- Arithmetic on many small numbers at once. An array of bit strings holds one number at each bit
-- position: its first element has all their lowest bits, its second all their next, and so on.

-- The sum, at each position, of the non-negative weights[i] for which lists[terms[i]] is set.
CREATE OR REPLACE FUNCTION gcsearch.sliced_sum(lists varbit[], terms integer[], weights integer[])
RETURNS varbit[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    slices varbit[];
    carries varbit[];
    addends varbit[];
    total varbit;
    differ varbit;
    term integer;
    reach bigint := (SELECT sum(weight) FROM unnest(weights) weight);
    place integer := 0;
BEGIN
    -- Column by column, as on paper: each adder takes two more bits and sends one to the next.
    WHILE reach >> place > 0 LOOP
        addends := carries;
        carries := '{}';
        FOR i IN 1 .. cardinality(terms) LOOP
            IF weights[i] >> place & 1 = 1 THEN
                addends[coalesce(cardinality(addends), 0) + 1] := lists[terms[i]];
            END IF;
        END LOOP;
        total := coalesce(addends[1], lists[terms[1]] # lists[terms[1]]);
        term := 2;
        WHILE term < cardinality(addends) LOOP
            differ := addends[term] # addends[term + 1];
            carries[term / 2] := (addends[term] & addends[term + 1]) | (differ & total);
            total := total # differ;
            term := term + 2;
        END LOOP;
        IF term = cardinality(addends) THEN
            carries[term / 2] := total & addends[term];
            total := total # addends[term];
        END IF;
        place := place + 1;
        slices[place] := total;
    END LOOP;
    RETURN slices;
END $$;

-- The column-wise maximum of `row_count` rows of `width` numbers, skipping `skipped` rows, and of
-- `at_least`, which must fit the slices.
CREATE OR REPLACE FUNCTION gcsearch.sliced_max(
    slices varbit[], width integer, skipped integer, row_count integer, at_least integer)
RETURNS varbit[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    zeros varbit := substring(slices[1] FOR width) << width;
    best varbit[];
    slice varbit;
    leading_rows varbit;
    bits varbit;
    half integer;
BEGIN
    -- From the top bit down: a row stays in the lead unless it lacks a bit that another leader has.
    FOR place IN REVERSE cardinality(slices) .. 1 LOOP
        slice := substring(slices[place] FROM skipped * width + 1 FOR row_count * width)
            || CASE at_least >> (place - 1) & 1 WHEN 1 THEN ~zeros ELSE zeros END;
        bits := coalesce(slice & leading_rows, slice);
        WHILE length(bits) > width LOOP
            half := (length(bits) / width + 1) / 2 * width;  -- odd halves overlap by a row
            bits := substring(bits FOR half) | substring(bits FROM length(bits) - half + 1);
        END LOOP;
        best[place] := bits;
        EXIT WHEN place = 1;
        bits := ~bits;
        WHILE length(bits) < length(slice) LOOP
            bits := bits || substring(bits FOR length(slice) - length(bits));
        END LOOP;
        bits := bits | slice;
        leading_rows := coalesce(leading_rows & bits, bits);
    END LOOP;
    RETURN best;
END $$;

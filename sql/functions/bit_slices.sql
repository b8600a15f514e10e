-- Arithmetic on many small numbers at once. An array of bit strings holds one number at each bit
-- position: its first element has all their lowest bits, its second all their next, and so on.

-- The sum, at each position, of the weights whose bits are set; NULL if any bits are missing.
-- A negative weight adds its size where its bits are clear, so that the sum has no sign.
-- `terms` gives (bits, subscript, weight), negative weights first; where it has no bits, they are
-- `held` at that subscript. Taking them one at a time keeps the work in the processor's cache.
CREATE OR REPLACE FUNCTION gcsearch.sliced_sum(terms refcursor, held varbit[])
RETURNS varbit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    slices varbit[] := '{NULL}';
    waiting varbit[];  -- by place: bits to be added as soon as there are more, as an adder takes three
    inverted boolean := true;
    reach bigint := 0;
    bits varbit;
    subscript integer;
    weight integer;
    place integer;
    carry varbit;
    differ varbit;
BEGIN
    LOOP
        FETCH terms INTO bits, subscript, weight;
        -- An adder turns complements into complements. So the negative terms go in as they are,
        -- and only the few bits that they leave are inverted.
        IF inverted AND (weight > 0 OR weight IS NULL) THEN
            FOR place IN 1 .. cardinality(slices) LOOP
                slices[place] := ~slices[place];
                waiting[place] := ~waiting[place];
            END LOOP;
            inverted := false;
        END IF;
        EXIT WHEN bits IS NULL AND held[subscript] IS NULL;
        weight := abs(weight);
        reach := reach + weight;
        WHILE weight > 0 LOOP
            place := bit_count((weight # (weight - 1))::bit(32));  -- of the weight's lowest bit
            weight := weight & (weight - 1);
            -- Used only once below, as each use reads it from the TOAST table.
            carry := coalesce(bits, held[subscript]);
            WHILE waiting[place] IS NOT NULL LOOP
                differ := slices[place] # waiting[place];
                slices[place] := differ # carry;
                carry := (differ | waiting[place]) # (differ & slices[place]);
                waiting[place] := NULL;
                place := place + 1;
            END LOOP;
            IF slices[place] IS NULL THEN
                slices[place] := carry;
            ELSE
                waiting[place] := carry;
            END IF;
        END LOOP;
    END LOOP;
    CLOSE terms;
    IF weight IS NOT NULL THEN
        RETURN NULL;
    END IF;

    -- Add what still waits. NULL stands for zeros, and costs no operation.
    bits := slices[cardinality(slices)];
    carry := NULL;
    place := 1;
    WHILE reach >> (place - 1) > 0 LOOP
        differ := coalesce(waiting[place] # carry, waiting[place], carry);
        carry := CASE WHEN waiting[place] IS NULL OR carry IS NULL THEN differ & slices[place]
            ELSE (waiting[place] & carry) | (differ & slices[place]) END;
        slices[place] := coalesce(slices[place] # differ, slices[place], differ, bits # bits);
        place := place + 1;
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

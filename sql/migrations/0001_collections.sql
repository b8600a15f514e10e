CREATE TABLE gcsearch.collections (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    features text NOT NULL,
    features_version integer NOT NULL,
    network jsonb  -- gcsearch.records.network.NetworkSettings, for the neural features
);

-- An image takes a new revision whenever its content or its key changes. Postings and scores name
-- revisions, so removing or replacing an image masks them at once, without rewriting either.
CREATE SEQUENCE gcsearch.revisions;

CREATE TABLE gcsearch.images (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES gcsearch.collections ON DELETE CASCADE,
    key text NOT NULL,
    revision bigint NOT NULL UNIQUE DEFAULT nextval('gcsearch.revisions'),
    digest bytea NOT NULL,
    width integer NOT NULL,
    height integer NOT NULL,
    blank boolean NOT NULL,  -- has no descriptors, and scores zero
    path bytea,
    file_size bigint,
    file_mtime_ns bigint,
    UNIQUE (collection_id, key)
);
-- Finds an image's copies, and gives training a sample that depends on content alone.
CREATE INDEX ON gcsearch.images (collection_id, digest);
-- These find a folder's images and a moved file. A whole path can be too long for a B-tree.
CREATE INDEX ON gcsearch.images (substring(path FOR 1000)) WHERE path IS NOT NULL;
CREATE INDEX ON gcsearch.images (file_size) WHERE path IS NOT NULL;

-- The working-size copy, so that training and display never need the original. Replacing an image
-- deletes its row here, and with it whatever else was computed from the old pixels.
CREATE TABLE gcsearch.pictures (
    image_id bigint PRIMARY KEY REFERENCES gcsearch.images ON DELETE CASCADE,
    jpeg bytea NOT NULL,
    checksum bytea NOT NULL,  -- sha256(jpeg)
    fingerprint bigint NOT NULL  -- of its postings, as they were first made
);
ALTER TABLE gcsearch.pictures ALTER jpeg SET STORAGE EXTERNAL;

CREATE TABLE gcsearch.labels (
    image_id bigint REFERENCES gcsearch.images ON DELETE CASCADE,
    name text,
    present boolean NOT NULL,
    -- [{"box": [x, y, width, height], "outline": [[[x, y], ...], ...]}, ...] in fractions of the
    -- image, which stay true when it is replaced by a resized copy
    regions jsonb NOT NULL DEFAULT '[]',
    PRIMARY KEY (image_id, name)
);
CREATE INDEX ON gcsearch.labels (name, present);

CREATE TABLE gcsearch.failures (
    collection_id integer REFERENCES gcsearch.collections ON DELETE CASCADE,
    key text,
    cause text NOT NULL,
    PRIMARY KEY (collection_id, key)
);

-- Each add writes segments of its own, and small ones are merged later. Their lists never change.
CREATE TABLE gcsearch.segments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES gcsearch.collections ON DELETE CASCADE,
    images integer NOT NULL GENERATED ALWAYS AS (cardinality(revisions)) STORED,
    points integer[] NOT NULL,  -- descriptors per image at each scale
    revisions bigint[] NOT NULL,  -- by slot
    edition integer NOT NULL DEFAULT 0,  -- counts the renamings that changed `revisions`
    sizes bytea NOT NULL,  -- [slot][width, height] as big-endian int32
    positions bytea NOT NULL  -- [slot][descriptor][x, y] or [x, y, w, h], in 255ths of the image
);
ALTER TABLE gcsearch.segments ALTER positions SET STORAGE EXTERNAL;
CREATE INDEX ON gcsearch.segments (collection_id, images);

-- hits: [descriptor][slot], set where the descriptor's level in dim is >= value. Each descriptor's
-- row of slots is filled up to whole bytes with bits that belong to no image.
CREATE TABLE gcsearch.postings (
    segment_id bigint REFERENCES gcsearch.segments ON DELETE CASCADE,
    dim smallint,
    value smallint,
    hits varbit NOT NULL,
    PRIMARY KEY (segment_id, dim, value)
);
ALTER TABLE gcsearch.postings ALTER hits SET STORAGE EXTERNAL;

-- One row per version. Retraining retires the old one, which is deleted once no writer holds it.
-- The numbers are those of gcsearch.records.learning.Model.
CREATE TABLE gcsearch.models (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES gcsearch.collections ON DELETE CASCADE,
    name text NOT NULL,
    retired boolean NOT NULL DEFAULT false,
    retired_at timestamptz,
    trained_at timestamptz NOT NULL DEFAULT now(),
    booster text NOT NULL,
    examples integer NOT NULL,
    negatives integer NOT NULL,
    stump_dims smallint[] NOT NULL,
    stump_values smallint[] NOT NULL,
    biases integer[] NOT NULL,  -- [view][scale]
    radii real[] NOT NULL,
    midpoint double precision NOT NULL,
    spread double precision NOT NULL CHECK (spread > 0),
    threshold double precision NOT NULL
);
CREATE UNIQUE INDEX ON gcsearch.models (collection_id, name) WHERE NOT retired;

CREATE TABLE gcsearch.contexts (
    model_id integer REFERENCES gcsearch.models ON DELETE CASCADE,
    context integer,
    view integer NOT NULL,
    stumps integer[] NOT NULL,  -- subscripts of the model's stump_dims and stump_values
    weights integer[] NOT NULL,
    floor integer NOT NULL,
    gain integer NOT NULL CHECK (gain > 0),
    box real[] NOT NULL,
    lists integer[] NOT NULL,  -- the same sum in fewer terms, with the lists of gcsearch.adders
    list_weights integer[] NOT NULL,
    PRIMARY KEY (model_id, context)
);

-- Additions that several contexts of a view share, which an SQL scan does once: see
-- gcsearch/db/adders.py. Lists are numbered: the model's stumps, then each parity and its carry.
CREATE TABLE gcsearch.adders (
    model_id integer REFERENCES gcsearch.models ON DELETE CASCADE,
    view integer,
    parity integer,
    inputs integer[] NOT NULL,
    subtracts boolean NOT NULL,
    PRIMARY KEY (model_id, view, parity)
);

-- The content that a model learned from, which an evaluation must not count as held out.
CREATE TABLE gcsearch.training_sets (
    model_id integer PRIMARY KEY REFERENCES gcsearch.models ON DELETE CASCADE,
    digests bytea[] NOT NULL
);

CREATE VIEW gcsearch.whole_models AS
SELECT m.*, (
    SELECT json_agg(c ORDER BY c.context) FROM (
        SELECT context, view, stumps, weights, floor, gain, box
        FROM gcsearch.contexts WHERE model_id = m.id) c
) AS contexts
FROM gcsearch.models m;

-- One row per object found. An image's best has rank 0, and its score is the image's.
CREATE TABLE gcsearch.scores (
    model_id integer REFERENCES gcsearch.models ON DELETE CASCADE,
    rank integer,
    revision bigint,
    key text NOT NULL,  -- a copy, so that a search looks up only the images that pass its filter
    score double precision NOT NULL,
    box integer[] NOT NULL,
    parts bytea NOT NULL,  -- [context, x, y] of each match: big-endian int16, then 255ths
    PRIMARY KEY (model_id, revision, rank)
);
CREATE INDEX scores_by_score ON gcsearch.scores (model_id, score DESC)
    INCLUDE (revision, key, box) WHERE rank = 0;
CREATE INDEX scores_by_key ON gcsearch.scores (model_id, key);

-- So that a removed image leaves no key behind. Results do not depend on it, so it waits for nobody.
CREATE FUNCTION gcsearch.delete_scores() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM gcsearch.scores WHERE (model_id, revision, rank) IN (
        SELECT s.model_id, s.revision, s.rank
        FROM removed i JOIN gcsearch.models m USING (collection_id)
        JOIN gcsearch.scores s ON s.model_id = m.id AND s.key = i.key
        FOR KEY SHARE OF m SKIP LOCKED FOR UPDATE OF s SKIP LOCKED);
    RETURN NULL;
EXCEPTION WHEN serialization_failure THEN  -- A retraining, since the caller's snapshot.
    RETURN NULL;
END $$;

CREATE TRIGGER delete_scores AFTER DELETE ON gcsearch.images REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION gcsearch.delete_scores();

-- The segments whose scores are stored. A search computes the others on the spot. Segments are
-- not referenced, since two cascades into one table could deadlock a merge with a retraining.
CREATE TABLE gcsearch.scored_segments (
    segment_id bigint,
    model_id integer REFERENCES gcsearch.models ON DELETE CASCADE,
    edition integer NOT NULL,  -- of the segment, as it was read
    PRIMARY KEY (model_id, segment_id)
);

-- The folders that were added, and how: `sync` looks for new files in them.
CREATE TABLE gcsearch.folders (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES gcsearch.collections ON DELETE CASCADE,
    path bytea NOT NULL,
    label text,
    label_from_folder boolean NOT NULL
);
CREATE UNIQUE INDEX ON gcsearch.folders (collection_id, sha256(path));

-- A collection has a row here from its first use of similar, classify or train-distances on.
-- Until then it has no patches, and pays nothing for them.
CREATE TABLE gcsearch.patch_sets (
    collection_id integer PRIMARY KEY REFERENCES gcsearch.collections ON DELETE CASCADE,
    version integer NOT NULL,
    counts integer[] NOT NULL,  -- features per image, of each kind
    -- The next five are those of gcsearch.records.patches.Tuning. The last two need a training.
    usual_scale double precision NOT NULL,
    temperature double precision NOT NULL CHECK (temperature > 0),
    voters integer NOT NULL CHECK (voters > 0),
    cost double precision,
    near double precision,
    probes bigint[] NOT NULL DEFAULT '{}'  -- the images that later ones are set against
);

CREATE TABLE gcsearch.patches (
    image_id bigint PRIMARY KEY REFERENCES gcsearch.pictures ON DELETE CASCADE,
    collection_id integer NOT NULL,
    embedding bit(8192) NOT NULL,
    features bytea NOT NULL  -- [feature][dim], kind after kind
);
ALTER TABLE gcsearch.patches ALTER embedding SET STORAGE PLAIN, ALTER features SET STORAGE EXTERNAL;
CREATE INDEX ON gcsearch.patches (collection_id);
CREATE INDEX patches_by_embedding ON gcsearch.patches USING hnsw (embedding bit_hamming_ops);

-- Feature m weighs scale * levels[m]. Every training puts unrelated images at a distance of about
-- 1, so weights that an add derived from the training before stay comparable.
CREATE TABLE gcsearch.patch_weights (
    image_id bigint PRIMARY KEY REFERENCES gcsearch.patches ON DELETE CASCADE,
    scale double precision NOT NULL,
    levels bytea NOT NULL
);

-- The pictures without patches, so that a query can tell at once that it would miss none.
CREATE TABLE gcsearch.patch_backlog (
    image_id bigint PRIMARY KEY REFERENCES gcsearch.pictures ON DELETE CASCADE,
    collection_id integer NOT NULL
);
CREATE INDEX ON gcsearch.patch_backlog (collection_id, image_id);

INSERT INTO gcsearch.patch_backlog
SELECT i.id, i.collection_id FROM gcsearch.pictures p JOIN gcsearch.images i ON i.id = p.image_id;

CREATE FUNCTION gcsearch.extend_patch_backlog() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO gcsearch.patch_backlog
    SELECT p.image_id, (SELECT i.collection_id FROM gcsearch.images i WHERE i.id = p.image_id)
    FROM new_pictures p;
    RETURN NULL;
END $$;

CREATE TRIGGER extend_patch_backlog AFTER INSERT ON gcsearch.pictures
REFERENCING NEW TABLE AS new_pictures
FOR EACH STATEMENT EXECUTE FUNCTION gcsearch.extend_patch_backlog();

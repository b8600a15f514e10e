-- An application's table that a collection follows. Which table, and which of its columns, is read
-- from its triggers (gcsearch.attached_table), so that renames and restores need no bookkeeping.
CREATE TABLE gcsearch.attachments (
    collection_id integer PRIMARY KEY REFERENCES gcsearch.collections ON DELETE CASCADE,
    folders bytea[] NOT NULL,  -- the only places that its paths may lead to
    -- No trigger fires when a partition comes, goes or is truncated, but this list changes. It is
    -- only ever compared, so other numbers after a restore cost no more than a second look.
    partition_files oid[] NOT NULL DEFAULT '{}'
);

ALTER TABLE gcsearch.images
    ADD attached boolean NOT NULL DEFAULT false,  -- stands for a row of the attached table
    ADD row_labels text[] NOT NULL DEFAULT '{}';  -- what that row's label column held

-- What the worker has yet to do. The application's writes append to it, so it has no foreign key
-- and no natural unique key: either could make them wait or fail.
CREATE TABLE gcsearch.queue (
    id bigint GENERATED ALWAYS AS IDENTITY,
    collection_id integer NOT NULL,
    key text,  -- NULL for the whole table
    -- written, removed: the stored image is out of date, and is hidden until this entry goes
    -- reread: the image or the label column may have changed
    -- label: `detail` is a label to put on the image once it is stored
    -- oversized: `key` is the start of one that is too long to index
    -- truncated, rescan: about the whole table; the worker turns them into entries for each key
    change text NOT NULL,
    detail jsonb,  -- with `removed`, the key that the row has now, if it was only renamed
    queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at timestamptz NOT NULL DEFAULT '-infinity',  -- when a lease or the wait for a retry ends
    claims integer NOT NULL DEFAULT 0,  -- leases that were taken and not handed back
    retries integer NOT NULL DEFAULT 0,
    PRIMARY KEY (collection_id, id)
);
CREATE INDEX ON gcsearch.queue (key);

-- Trainings that SQL callers asked for. A row goes when its model is stored, and stays if it failed.
CREATE TABLE gcsearch.trainings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES gcsearch.collections ON DELETE CASCADE,
    name text NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at timestamptz NOT NULL DEFAULT '-infinity',
    claims integer NOT NULL DEFAULT 0,
    error text
);

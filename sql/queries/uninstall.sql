-- name: objects
-- What bears one of our names in our schema, and each object of the application that needs it.
-- Triggers that call our functions are ours, whoever's table they are on.
WITH RECURSIVE named (class, id) AS (
    SELECT tableoid, oid FROM pg_catalog.pg_class
    WHERE relnamespace = 'gcsearch'::regnamespace AND relname = ANY (%(relations)s::text[])
    UNION ALL
    SELECT tableoid, oid FROM pg_catalog.pg_proc
    WHERE pronamespace = 'gcsearch'::regnamespace AND proname = ANY (%(functions)s::text[])
    UNION ALL
    SELECT tableoid, oid FROM pg_catalog.pg_type
    WHERE typnamespace = 'gcsearch'::regnamespace AND typname = ANY (%(types)s::text[])
), ours AS (
    SELECT * FROM named
    UNION
    SELECT d.classid, d.objid
    FROM ours JOIN pg_catalog.pg_depend d ON (d.refclassid, d.refobjid) = (ours.class, ours.id)
    WHERE d.deptype IN ('a', 'i') OR (d.classid, d.refclassid) = (
        'pg_catalog.pg_trigger'::regclass, 'pg_catalog.pg_proc'::regclass)
)
SELECT
    ARRAY(
        SELECT format('DROP %%s IF EXISTS %%s CASCADE;', o.type, o.identity)
        FROM named, pg_identify_object(class, id, 0) o ORDER BY o.type, id DESC) AS drops,
    ARRAY(
        SELECT DISTINCT
            regexp_replace(pg_describe_object(d.classid, d.objid, d.objsubid), '^rule _RETURN on ', '')
        FROM ours JOIN pg_catalog.pg_depend d ON (d.refclassid, d.refobjid) = (ours.class, ours.id)
        WHERE (d.classid, d.objid) NOT IN (SELECT * FROM ours) ORDER BY 1) AS dependents

-- name: swap_lock_timeout
SELECT former, set_config('lock_timeout', %(timeout)s, true)
FROM (SELECT current_setting('lock_timeout') OFFSET 0) setting (former)

-- name: drop_schema
-- One that an administrator made stays, and so does one that holds anything else.
DO $$ BEGIN
    IF obj_description('gcsearch'::regnamespace, 'pg_namespace') = 'Created by gcsearch' THEN
        DROP SCHEMA gcsearch;
    END IF;
EXCEPTION WHEN dependent_objects_still_exist THEN
END $$

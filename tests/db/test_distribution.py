"""The rules by which Citus would accept `segments` and `postings`, distributed by segment."""

SEGMENT_COLUMNS = {"gcsearch.segments": "id", "gcsearch.postings": "segment_id"}


def test_every_unique_key_starts_with_the_segment(sql):
    keys = sql(
        "SELECT indrelid::regclass::text, pg_get_indexdef(indexrelid, 1, false) FROM pg_index "
        "WHERE indisunique AND indrelid = ANY (%s::regclass[])",
        list(SEGMENT_COLUMNS),
    )
    assert set(keys) == set(SEGMENT_COLUMNS.items())


def test_foreign_keys_stay_within_a_segment_or_lead_to_the_reference_table(sql):
    references = sql(
        "SELECT conrelid::regclass::text, confrelid::regclass::text FROM pg_constraint "
        "WHERE contype = 'f' AND ARRAY[conrelid, confrelid]::regclass[] && %s::regclass[]",
        list(SEGMENT_COLUMNS),
    )
    assert sorted(references) == [
        ("gcsearch.postings", "gcsearch.segments"),
        ("gcsearch.segments", "gcsearch.collections"),
    ]

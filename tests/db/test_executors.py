"""SQL, numba and plain NumPy must give the same integers."""

from dataclasses import replace

import numpy as np
import psycopg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gcsearch.boosting.postings import every_stump, merge, pack
from gcsearch.boosting.scan import votes
from gcsearch.db import models, segments
from gcsearch.db.segments import SEGMENT_IMAGES
from gcsearch.db.transaction import Transaction
from gcsearch.parallel import batched
from gcsearch.records.descriptors import Constellation
from gcsearch.records.learning import Model

DIMS, LEVELS = 12, 3
SHOW_PLANS = """
    LOAD 'auto_explain';
    SET auto_explain.log_min_duration = 0;
    SET auto_explain.log_nested_statements = on;
    SET auto_explain.log_analyze = on;
    SET auto_explain.log_level = notice
"""


def random_image(rng, scales):
    points = tuple(rng.integers(1, 8, scales).tolist())
    levels = rng.integers(0, LEVELS + 1, (sum(points), DIMS), np.uint8)
    return Constellation(levels, rng.integers(0, 256, (sum(points), 2), np.uint8), points)


def random_model(rng, scales, heaviest):
    stumps = every_stump(DIMS, LEVELS)
    stumps = stumps[np.sort(rng.choice(len(stumps), rng.integers(1, 30), replace=False))]
    views = rng.integers(1, 4)
    contexts = views + rng.integers(0, 5)
    weights = rng.integers(-heaviest, heaviest + 1, (contexts, len(stumps)))
    # Like the first context in part, so that they share additions.
    weights = np.where(rng.random(weights.shape) < rng.random(), weights[0], weights)
    weights *= rng.random(weights.shape) < rng.random()
    weights[~weights.any(axis=1), 0] = rng.choice([-1, 1])
    return Model(
        stumps,
        weights.astype(np.int8),
        floors=rng.integers(-4 * heaviest, 4 * heaviest, contexts, np.int32),
        gains=rng.integers(1, 9, contexts, np.int32),
        views=np.arange(contexts, dtype=np.int32) % np.int32(views),
        biases=rng.integers(-20, 20, (views, scales), np.int32),
        radii=np.ones(scales, np.float32),
        boxes=np.ones((contexts, 4), np.float32),
        midpoint=0.0,
        spread=10.0,
        threshold=0.5,
    )


def reference_votes(image, model):
    """Equations 2, 4 and 5 of the paper, on one image's own descriptors."""
    fires = image.levels[:, model.stumps[:, 0]] >= model.stumps[:, 1]
    sums = fires.astype(int) @ model.weights.T.astype(int)
    best = [at_scale.max(axis=0) for at_scale in np.split(sums, np.cumsum(image.points)[:-1])]
    responses = np.maximum(best, model.floors) * model.gains
    return max(
        (responses[:, model.views == view].sum(axis=1) + biases).max()
        for view, biases in enumerate(model.biases)
    )


def store(tx, images, model, segment_images=SEGMENT_IMAGES):
    """Gives the ids of the model and the segments. An image's revision is its index."""
    tx.run("collections.create", name="random", features="random", version=1, network=None)
    collection = tx.row("collections.find", name="random").id
    model_id = models.replace(tx, collection, "m", model, booster="", examples=0, negatives=0)
    written = []
    for revisions in batched(range(len(images)), segment_images):
        segment = pack([images[at] for at in revisions], [(9, 9)] * len(revisions), LEVELS)
        written.append(segments.write(tx, collection, revisions, segment).roster.segment)
    return model_id, written


def sql_votes(connection, model_id, segment_ids):
    query = "SELECT votes FROM gcsearch.votes(%s, %s::bigint[]) ORDER BY revision"
    return [vote for (vote,) in connection.execute(query, [model_id, segment_ids])]


@pytest.fixture
def connection(url):
    with psycopg.connect(url) as connection:
        yield connection


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    size=st.integers(0, 70),
    scales=st.integers(1, 4),
    heaviest=st.sampled_from([1, 4, 7, 127]),
)
@example(seed=0, size=0, scales=2, heaviest=4)
@example(seed=1, size=1, scales=2, heaviest=4)
@example(seed=2, size=SEGMENT_IMAGES + 1, scales=3, heaviest=7)
def test_all_executors_agree(connection, seed, size, scales, heaviest):
    rng = np.random.default_rng(seed)
    images = [random_image(rng, scales) for _ in range(size)]
    model = random_model(rng, scales, heaviest)
    with connection.transaction(force_rollback=True):
        tx = Transaction(connection)
        model_id, segment_ids = store(tx, images, model)
        in_sql = sql_votes(connection, model_id, segment_ids)
        stored = models.read_current(tx, "random", "m")
        fetched = [segments.read(tx, one, stored.stumps).postings for one in segment_ids]
    expected = [reference_votes(image, model) for image in images]
    assert in_sql == expected
    assert [vote for segment in fetched for vote in votes(segment, stored)] == expected


def test_sql_gives_the_same_votes_through_adders_of_adders(connection):
    rng = np.random.default_rng(0)
    images = [random_image(rng, 2) for _ in range(40)]
    model = random_model(rng, 2, 1)
    model = replace(
        model,
        stumps=every_stump(DIMS, LEVELS),
        weights=np.tile(rng.choice([-1, 1], DIMS * LEVELS), (len(model.views), 1)).astype(np.int8),
        floors=np.full_like(model.floors, -100),
        views=np.zeros_like(model.views),
        biases=model.biases[:1],
    )
    model_id, segment_ids = store(Transaction(connection), images, model)
    nested = "SELECT DISTINCT subtracts FROM gcsearch.adders WHERE %s < ANY (inputs)"
    assert len(connection.execute(nested, [len(model.stumps)]).fetchall()) == 2
    expected = [reference_votes(image, model) for image in images]
    assert sql_votes(connection, model_id, segment_ids) == expected


@pytest.mark.parametrize(
    ("setting", "workers"),
    [
        ("RESET max_parallel_workers_per_gather", 2),
        ("SET max_parallel_workers_per_gather = 4", 4),
        ("SET max_parallel_workers = 0", 0),
    ],
)
def test_workers_share_a_scan_and_give_the_same_integers(connection, setting, workers):
    rng = np.random.default_rng(3)
    images = [random_image(rng, 2) for _ in range(200)]
    model = random_model(rng, 2, 4)
    model_id, segment_ids = store(Transaction(connection), images, model, segment_images=2)
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    connection.execute(f"{setting}; {SHOW_PLANS}")
    if workers:
        connection.execute("SET parallel_leader_participation = off")

    in_sql = sql_votes(connection, model_id, segment_ids)

    assert in_sql == [reference_votes(image, model) for image in images]
    plans = [plan for plan in notices if "Parallel Append" in plan]
    assert len(plans) == 2  # The 100 segments make two batches.
    assert f"Workers Launched: {workers}" in plans[0]


def test_a_missing_list_is_an_error_and_no_score(connection):
    rng = np.random.default_rng(4)
    model = random_model(rng, 2, 4)
    model_id, segment_ids = store(Transaction(connection), [random_image(rng, 2)], model)
    stump = model.stumps[np.flatnonzero(model.weights[-1])[-1]].tolist()
    connection.execute("DELETE FROM gcsearch.postings WHERE (dim, value) = (%s, %s)", stump)
    with pytest.raises(psycopg.errors.DataCorrupted, match="lacks a posting list"):
        sql_votes(connection, model_id, segment_ids)


@given(seed=st.integers(0, 2**32), sizes=st.lists(st.integers(1, 40), min_size=1, max_size=4))
def test_merging_keeps_each_image_as_it_was(seed, sizes):
    rng = np.random.default_rng(seed)
    groups = [[random_image(rng, 2) for _ in range(size)] for size in sizes]
    keep = [rng.random(size) < rng.choice([0.5, 1]) for size in sizes]
    keep[0][0] = True
    model = random_model(rng, 2, 4)

    merged = merge([pack(group, [(9, 9)] * len(group), LEVELS) for group in groups], keep)

    images = [image for group in groups for image in group]
    kept = [image for image, stays in zip(images, np.concatenate(keep), strict=True) if stays]
    assert votes(merged, model).tolist() == [reference_votes(image, model) for image in kept]
    assert_array_equal(merged.positions[:, 0], [image.positions[0] for image in kept])

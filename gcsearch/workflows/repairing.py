"""Mend what a check finds: postings from the stored pictures, and scores from the postings."""

import sys

from gcsearch.boosting.fingerprints import fingerprints
from gcsearch.boosting.postings import pack
from gcsearch.db import segments
from gcsearch.db.transaction import Transaction
from gcsearch.imaging.decode import decode
from gcsearch.parallel import batched, map_ahead
from gcsearch.records.results import Progress
from gcsearch.records.upkeep import Checkup
from gcsearch.workflows.checking import Diagnosis, Part, diagnose
from gcsearch.workflows.collections import Store
from gcsearch.workflows.merging import merge_small_segments
from gcsearch.workflows.scoring import catch_up, hold_models, score_segment

_BATCH_IMAGES = 256


def check(store: Store, repair: bool, progress: Progress) -> Checkup:
    """Find damage and, if asked, repair it and look again."""
    before = after = diagnose(store, progress)
    if repair and (before.faults or before.broken):
        _mend(store, before, progress)
        after = diagnose(store, progress)
    elif repair:
        catch_up(store)
    left = after.damage()
    return Checkup(after.images, left, sorted(set(before.damage()) - set(left)))


def _mend(store: Store, found: Diagnosis, progress: Progress) -> None:
    batches = list(batched(found.revisions(Part.POSTINGS), _BATCH_IMAGES))
    for done, revisions in enumerate(batches, 1):
        with store.connector.transaction() as tx:
            _describe_again(tx, store, revisions)
        progress("Repairing", done, len(batches))
    with store.connector.transaction() as tx:
        tx.run("collections.hold", collection=store.id)
        tx.run("check.forget_content", revisions=found.revisions(Part.PICTURE))
        tx.run("segments.delete", segments=found.broken)
        held = tx.column("models.hold_current", collection=store.id)
        tx.run("check.forget_scores", models=held, revisions=found.revisions(Part.SCORES))
    merge_small_segments(store)
    catch_up(store)


def _describe_again(tx: Transaction, store: Store, revisions: list[int]) -> None:
    tx.run("collections.hold", collection=store.id)
    images = tx.rows("check.sound_pictures", revisions=revisions)
    if not images:
        return
    features = store.features
    described = list(
        map_ahead(lambda i: features.describe(decode(i.jpeg, sys.maxsize).pixels), images)
    )
    segment = pack(described, [(image.width, image.height) for image in images], features.levels)
    renewed = tx.column(
        "check.renew",
        revisions=[image.revision for image in images],
        blanks=[not any(constellation.points) for constellation in described],
        fingerprints=fingerprints(segment).tolist(),
    )
    score_segment(tx, segments.write(tx, store.id, renewed, segment), hold_models(tx, store))

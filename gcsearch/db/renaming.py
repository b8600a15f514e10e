"""Carry the postings and scores of renamed images over to their new keys."""

from gcsearch.db.transaction import Transaction


def renew(tx: Transaction, collection: int, ids: list[int]) -> None:
    """Give new revisions to the images whose keys ``tx`` has changed.

    A training that ``tx`` cannot see stores the old ones. They match no image, and their segments
    count as unscored, since the edition has moved on.
    """
    renewed: dict[int, int] = dict(tx.rows("renaming.renew_images", ids=ids))
    old, new = list(renewed), list(renewed.values())
    models = tx.column("models.hold_current", collection=collection)
    # A merge may move them into another segment until theirs is held.
    while found := tx.column("renaming.segments_with", collection=collection, revisions=old):
        for segment in tx.rows("renaming.hold_segments", segments=found):
            tx.run(
                "renaming.renew_segment",
                models=models,
                segment=segment.id,
                edition=segment.edition,
                revisions=[renewed.get(revision, revision) for revision in segment.revisions],
            )
    # Last, so that it sees the scores of every segment that was just noted as scored.
    tx.run("renaming.renew_scores", models=models, old=old, new=new)

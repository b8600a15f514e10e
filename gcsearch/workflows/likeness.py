"""Find an image's nearest neighbours, and its label from theirs."""

import os
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from gcsearch.db.distances import read_weighted
from gcsearch.db.transaction import Transaction
from gcsearch.distances import voting
from gcsearch.distances.matching import Targets
from gcsearch.errors import NotFoundError, UnreadableImageError
from gcsearch.imaging.decode import decode, read_file
from gcsearch.imaging.folders import Problem, key_for
from gcsearch.parallel import batched, map_ahead
from gcsearch.records.likeness import Classification, Classifications, Neighbour
from gcsearch.records.results import Failure, Progress
from gcsearch.workflows.adding import Entry, list_images
from gcsearch.workflows.collections import Store
from gcsearch.workflows.patching import patch_features
from gcsearch.workflows.queries import Query, described

_BATCH = 1024


def similar(
    store: Store, query: Query, limit: int | None, among: list[str] | None, exact: bool
) -> list[Neighbour]:
    """The nearest stored images, apart from the query itself."""
    with store.connector.transaction() as tx:
        return _neighbours(tx, store, query, None if exact else limit, among, False)[:limit]


def classify(store: Store, query: Query, path: str | None, exact: bool) -> Classification:
    """Let the nearest labelled images vote."""
    with store.connector.transaction() as tx:
        near = _neighbours(tx, store, query, None if exact else 0, None, True)
        state = tx.row("distances.state", collection=store.id)
    distances = np.array([one.distance for one in near])
    ranked = voting.contenders(distances, [one.labels for one in near], state.voters)
    if not ranked:
        raise NotFoundError(
            f"Collection {store.name!r} has no labelled image to go by: "
            "label examples of each class."
        )
    voters = tuple(near[at] for at in ranked[0].voters)
    confidence = voting.confidence(ranked, state.temperature)
    return Classification(path, ranked[0].label, confidence, voters)


def classify_files(
    store: Store, roots: Sequence[str], exact: bool, progress: Progress
) -> Classifications:
    """Classify every image at or under the roots. Unreadable ones are skipped and reported."""
    entries, area = list_images(roots), store.features.working_area

    def read(entry: Entry) -> Query | Failure:
        if isinstance(entry, Problem):
            return Failure(key_for(entry.path), entry.cause)
        try:
            return Query(described(store, decode(read_file(entry.path), area).pixels))
        except UnreadableImageError as error:
            return Failure(key_for(entry.path), str(error))

    outcome = Classifications([], [])
    with closing(map_ahead(read, entries)) as queries:
        for done, (entry, query) in enumerate(zip(entries, queries, strict=True), 1):
            if isinstance(query, Failure):
                outcome.failures.append(query)
            else:
                outcome.results.append(classify(store, query, entry.path, exact))
            progress("Classifying", done, len(entries))
    return outcome


def _neighbours(
    tx: Transaction,
    store: Store,
    query: Query,
    k: int | None,
    among: list[str] | None,
    labelled: bool,
) -> list[Neighbour]:
    """What ``gcsearch.neighbours`` gives in SQL, nearest first."""
    kind = patch_features(store)
    target = Targets(query.patches.features[None], kind.counts)
    scope = {
        "among": among,
        "but": query.image_id,
        "embedding": query.patches.embedding.tobytes().hex(),
    }
    matched: dict[int, Neighbour] = {}

    def match(images: list[int]) -> list[int]:
        for ids in batched(images, _BATCH):
            rows, features, weights = read_weighted(tx, kind, ids)
            distances = target.weighted_from(features, weights)[:, 0].tolist()
            for row, distance in zip(rows, distances, strict=True):
                path = row.path and os.fsdecode(row.path)
                matched[row.image_id] = Neighbour(row.key, path, distance, tuple(row.labels))
        return sorted(matched, key=lambda image: (matched[image].distance, matched[image].key))

    ranked = match(
        tx.value("distances.shortlist", name=store.name, labelled=labelled, k=k, **scope)
    )
    if k is not None:
        ranked = match(
            tx.value("distances.classmates", collection=store.id, ranked=ranked, **scope)
        )
    return [matched[image] for image in ranked]

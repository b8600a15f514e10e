"""Keep a collection's patches complete, from its first use of them on."""

import sys
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from gcsearch.db.distances import read_patches, write_patches, write_weights
from gcsearch.db.transaction import Transaction
from gcsearch.distances.blur import BlurPatches
from gcsearch.distances.matching import Targets
from gcsearch.distances.scales import scaled_equally, untrained_scale
from gcsearch.distances.voting import UNTRAINED_TEMPERATURE, UNTRAINED_VOTERS
from gcsearch.errors import InputError, ServerError
from gcsearch.imaging.decode import decode
from gcsearch.parallel import batched, map_ahead
from gcsearch.records.descriptors import RegionFeatures
from gcsearch.records.patches import Patches, PatchFeatures
from gcsearch.records.results import Progress
from gcsearch.workflows.collections import Store

_BATCH = 1024
_WRITTEN_TOGETHER = 64


def patch_features(store: Store) -> PatchFeatures:
    """The kind of patches that a collection has."""
    if store.network and isinstance(store.features, RegionFeatures):
        return store.features.patch_features
    return BlurPatches()


def prepare(store: Store, progress: Progress) -> int:
    """Describe the images that lack patches, and count them. Writes nothing if there are none."""
    with store.connector.transaction() as tx:
        state = _state(tx, store)
        if state.version is not None and not state.behind:
            return 0
    try:
        with store.connector.transaction() as tx:
            _start(tx, store)
    except ServerError as error:
        raise ServerError(
            f"Collection {store.name!r} needs `gcsearch prepare-similar` once. {error}"
        ) from error
    with store.connector.transaction() as tx:
        backlog = tx.column("distances.backlog", collection=store.id)
    job = partial(map, partial(_describe_stored, store))
    with closing(store.connector.executor.run(job, batched(backlog, _BATCH), share=1)) as counts:
        for done in accumulate(counts):
            progress("Describing patches", done, len(backlog))
    with store.connector.transaction() as tx:
        tx.run("upkeep.refresh_statistics", collection=store.id)
    return len(backlog)


def describe_pictures(tx: Transaction, store: Store, jpegs: Mapping[int, bytes]) -> None:
    """Give pictures their patches and weights, if their collection has come to use those."""
    if jpegs and _state(tx, store).version is not None:
        describe = partial(describe_jpeg, patch_features(store))
        # Indexing the embeddings is the slower part, so the cores describe more meanwhile.
        with closing(map_ahead(describe, jpegs.values(), 2 * _WRITTEN_TOGETHER)) as described:
            for some in batched(zip(jpegs, described, strict=True), _WRITTEN_TOGETHER):
                store_patches(tx, store, dict(some))


def store_patches(tx: Transaction, store: Store, by_image: Mapping[int, Patches]) -> None:
    """Write the patches of one or more images, with equal weights."""
    if (state := _state(tx, store)).version is None:
        _start(tx, store)
        state = _state(tx, store)
    kind = patch_features(store)
    patches = Patches(*map(np.array, zip(*by_image.values(), strict=True)))
    write_patches(tx, store.id, list(by_image), patches)
    _, probes = read_patches(tx, kind, state.probes)
    if len(probes.features):
        targets = Targets(probes.features, kind.counts)
        weights = scaled_equally(patches.features, targets, state.near, state.usual_scale)
        write_weights(tx, list(by_image), weights)


def describe_jpeg(kind: PatchFeatures, jpeg: bytes) -> Patches:
    """The patches of a working-size copy."""
    return kind.describe(decode(jpeg, sys.maxsize).pixels)


def _describe_stored(store: Store, ids: list[int]) -> int:
    with store.connector.transaction() as tx:
        describe_pictures(tx, store, dict(tx.rows("distances.hold_pictures", ids=ids)))
    return len(ids)


def _start(tx: Transaction, store: Store) -> None:
    kind = patch_features(store)
    tx.run(
        "distances.start",
        collection=store.id,
        version=kind.version,
        counts=list(kind.counts),
        usual_scale=untrained_scale(kind),
        temperature=UNTRAINED_TEMPERATURE,
        voters=UNTRAINED_VOTERS,
    )


def _state(tx: Transaction, store: Store) -> Any:
    state = tx.row("distances.state", collection=store.id)
    if state.version is not None and state.version != patch_features(store).version:
        raise InputError(
            f"Collection {store.name!r} has patches of version {state.version}, and this release "
            f"computes version {patch_features(store).version}: add its images to a new collection."
        )
    return state

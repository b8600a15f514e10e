"""Patches and their weights, between arrays and rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcsearch.db.transaction import Transaction
from gcsearch.records.patches import EMBEDDING_BITS, Patches, PatchFeatures, Weights


def write_patches(tx: Transaction, collection: int, ids: Sequence[int], patches: Patches) -> None:
    """Store the patches of images whose pictures this transaction holds."""
    tx.run(
        "distances.write_patches",
        collection=collection,
        ids=list(ids),
        embeddings=[row.tobytes() for row in patches.embedding],
        features=[row.tobytes() for row in patches.features],
    )


def write_weights(
    tx: Transaction, ids: Sequence[int], weights: Weights, digests: Sequence[bytes] = ()
) -> None:
    """Store weights, except for images that have gone or no longer have the given content."""
    tx.run(
        "distances.write_weights",
        ids=list(ids),
        digests=list(digests),
        scales=weights.scales.tolist(),
        levels=[row.tobytes() for row in weights.levels],
    )


def read_patches(
    tx: Transaction, kind: PatchFeatures, ids: Sequence[int]
) -> tuple[NDArray[np.intp], Patches]:
    """Which of the images still exist, as increasing indices into ``ids``, and their patches."""
    by_id = {row.image_id: row for row in tx.rows("distances.patches", ids=list(ids))}
    found = np.flatnonzero([image in by_id for image in ids])
    rows = [by_id[ids[at]] for at in found.tolist()]
    embeddings = _stacked((row.embedding for row in rows), EMBEDDING_BITS // 8)
    return found, Patches(_features(rows, kind), embeddings)


def read_weighted(
    tx: Transaction, kind: PatchFeatures, ids: Sequence[int]
) -> tuple[list[Any], NDArray[np.uint8], Weights]:
    """Rows of image_id, key, path and labels in no order, with features and weights to match."""
    rows = tx.rows("distances.weighted", ids=list(ids))
    levels = _stacked((row.levels for row in rows), sum(kind.counts))
    return rows, _features(rows, kind), Weights(levels, np.array([row.scale for row in rows]))


def _features(rows: Sequence[Any], kind: PatchFeatures) -> NDArray[np.uint8]:
    return _stacked((row.features for row in rows), sum(kind.counts), kind.dims)


def _stacked(values: Iterable[bytes], *shape: int) -> NDArray[np.uint8]:
    return np.frombuffer(bytearray().join(values), np.uint8).reshape(-1, *shape)
